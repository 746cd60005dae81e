"""Hashing files, and writing them atomically."""

import errno
import hashlib
import os
import stat
from contextlib import suppress
from pathlib import Path


def digest(content: bytes) -> str:
    """Return a short hash of some bytes."""
    return hashlib.sha256(content).hexdigest()[:16]


def digest_file(path: Path) -> str:
    """The same as `digest` of its content, without holding that in memory."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def special_file_kind(mode: int) -> str | None:
    """Name the kind of file that a stat mode describes, or return None for a regular file.

    Callers ask before they open a path, since opening a FIFO or a device could block for ever.
    """
    kinds = {
        stat.S_IFREG: None,
        stat.S_IFDIR: "folder",
        stat.S_IFIFO: "FIFO",
        stat.S_IFSOCK: "socket",
    }
    return kinds.get(stat.S_IFMT(mode), "device")


def write_atomically(path: Path, content: bytes) -> None:
    """Write a file so that nobody sees it half written. Symlinks, mode and owner are kept.

    A file with hard links parts from its other names, since one may be in a package cache.
    In a read-only folder, a file has to be written in place instead.
    """
    target = Path(os.path.realpath(path))
    old = target.stat() if target.exists() else None
    if old and not os.access(target.parent, os.W_OK):
        if old.st_nlink > 1:
            reason = "Its folder is read-only, and a write in place would change its hard links too"
            raise PermissionError(errno.EACCES, reason, str(path))
        with target.open("r+b") as file:
            file.write(content)
            file.truncate()
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    unfinished = _temp_path(target)
    unfinished.unlink(missing_ok=True)
    try:
        with unfinished.open("xb") as file:
            if old:
                with suppress(PermissionError):
                    os.fchown(file.fileno(), old.st_uid, old.st_gid)
                os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
            file.write(content)
        unfinished.replace(target)
    finally:
        unfinished.unlink(missing_ok=True)


def discard_unfinished(path: str) -> None:
    """Remove what a write to this path left behind when Reins was killed."""
    _temp_path(Path(os.path.realpath(path))).unlink(missing_ok=True)


def _temp_path(target: Path) -> Path:
    return target.with_name(f".reins-{digest(os.fsencode(target.name))}.tmp")
