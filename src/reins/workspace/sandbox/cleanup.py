"""Deletes what sandboxed commands leave in the folders that were made for them."""

import os
import shutil
from contextlib import suppress
from pathlib import Path


def remove_tree(folder: Path) -> None:
    """Delete a folder, as far as that is possible, even if parts of it are read-only."""
    shutil.rmtree(folder, ignore_errors=True)
    # Go's cache and the layers' work folders are made without write permission.
    for parent, names, _ in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            with suppress(OSError):
                if not path.is_symlink():
                    path.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)
