"""A folder's exact state, read without any of Reins's code."""

import os
import stat
from pathlib import Path


def tree_of(root):
    """{relative path: (mode, bytes or a link's target or None for a folder)}"""
    found = {}
    for folder, folders, files in os.walk(root):
        for path in (Path(folder, name) for name in folders + files):
            mode = path.lstat().st_mode
            held = path.read_bytes() if stat.S_ISREG(mode) else None
            found[str(path.relative_to(root))] = (
                mode,
                os.readlink(path) if path.is_symlink() else held,
            )
    return found
