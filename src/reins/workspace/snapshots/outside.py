"""Notes the files outside the workspace that a command names, so that undo can tell if they went.

Only their inodes, sizes and times are noted. None is read.
"""

import glob
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from reins.core.lazy import lazy_pattern
from reins.core.shell.sequence import Command
from reins.workspace.snapshots.capture import capture
from reins.workspace.snapshots.entries import Listing, digest, is_within
from reins.workspace.snapshots.origins import walk

MAX_OUTSIDE_FILES = 500  # for one word of a command
_KERNEL_FOLDERS = (b"/dev", b"/proc", b"/sys")
_SEPARATORS = lazy_pattern(r"""[\s'"(),=<>]+""")  # as in `if=../a`, `<../a` and `open('../a')`


def outside_files(root: Path, commands: Sequence[Command]) -> Listing:
    """The files outside `root` that the commands name, or that are in a folder which they name."""
    found: Listing = {}
    words = {(c.folder, word) for c in commands for word in (*c.words, *c.redirects)}
    for folder, word in words:
        files = (file for path in _paths(folder, word) for file in _files(root, path))
        for file in islice(files, MAX_OUTSIDE_FILES):
            if (entry := capture(digest, file, -1)).kind == "unstored":
                found[file] = entry
    return found


def _paths(folder: str, word: str) -> Iterator[str]:
    """The paths that a word, or a part of it, may stand for."""
    if "\0" not in word:
        word = re.sub(r"\$HOME\b|\$\{HOME\}|^~(?=/|$)", lambda _: str(Path.home()), word)
        yield from glob.iglob(os.path.join(glob.escape(folder), word))
        yield from (os.path.join(folder, part) for part in _SEPARATORS.split(word) if "/" in part)


def _files(root: Path, name: str) -> Iterator[bytes]:
    """The file at a path, or those below it. A folder that is everyone's says nothing."""
    if not os.path.exists(name):
        return
    real = Path(os.path.realpath(name))
    is_shared = root.is_relative_to(real) or real in (Path.home(), Path(tempfile.gettempdir()))
    path = os.fsencode(real)
    if not (is_shared or real.is_relative_to(root) or is_within(path, _KERNEL_FOLDERS)):
        yield path
        yield from (item.path for item in walk([path]))
