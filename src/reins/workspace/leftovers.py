"""Keeps what was built from one version of a file from being taken for another's.

make and cargo rebuild when a source is newer than its output. Python reuses bytecode when the
source has the same size and was written in the same second.
"""

import glob
import os
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from reins.core.lazy import lazy_pattern

_MAX_ENTRIES = 200_000
# Dependencies, and what tools write that nobody runs or ships.
_NO_BUILD = lazy_pattern(
    r"\.git|node_modules|site-packages|__pycache__|\.\w*cache|\.hypothesis|\.nyc_output|htmlcov"
    r"|\.?coverage(\..*)?|.*\.(log|xml)"
)


def outdate_builds(path: Path, other_version: Path) -> None:
    """See that whatever was built from another version of this file is built again."""
    _drop_bytecode(path)
    make_newest(path, other_version)


def make_newest(path: Path, other_version: Path) -> None:
    """Date a file so that nothing built from `other_version` passes for a build of it."""
    with suppress(OSError):
        os.utime(path, follow_symlinks=False)
        if ".py" not in (path.suffix, other_version.suffix):
            return  # make would warn of a time in the future
        mine, other = path.lstat(), other_version.lstat()
        if mine.st_size == other.st_size and int(mine.st_mtime) <= int(other.st_mtime):
            second = int(other.st_mtime) + 1
            os.utime(path, (second, second), follow_symlinks=False)


def _drop_bytecode(source: Path) -> None:
    """Delete what Python and pytest have compiled from a file."""
    cache = source.with_name("__pycache__")
    if source.suffix == ".py" and cache.resolve() == cache:
        with suppress(OSError):
            for compiled in cache.glob(f"{glob.escape(source.stem)}.*.pyc"):
                compiled.unlink()
            cache.rmdir()  # if that has left it empty


def written_since(root: Path, start: float, apart_from: Collection[str]) -> list[str]:
    """The files that were written since `start` and may be a build, or their top two folders."""
    found: set[str] = set()
    folders, seen = [""], 0
    while folders and seen < _MAX_ENTRIES:
        folder = folders.pop()
        with suppress(OSError), os.scandir(root / folder) as entries:
            for entry in entries:
                seen += 1
                path = folder + entry.name
                if _NO_BUILD.fullmatch(entry.name) or path in apart_from:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    folders.append(f"{path}/")
                elif entry.stat(follow_symlinks=False).st_ctime >= start:
                    found.add("".join(re.findall("[^/]+/", path)[:2]) or path)
    return sorted(found)
