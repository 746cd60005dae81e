"""Reading what is at one path into the store."""

import os
import stat
from collections.abc import Callable
from operator import attrgetter

from reins.workspace.snapshots.entries import ABSENT, Entry, digest

MAX_FILE_BYTES = 10 << 20
MAX_IGNORED_BYTES = 1 << 20

# No write leaves these as they were, unless it falls in the same tick of the file system's clock.
stat_signature = attrgetter("st_ctime_ns", "st_mtime_ns", "st_size", "st_ino", "st_mode")


def capture(put: Callable[[bytes], str], path: bytes, limit: int = MAX_FILE_BYTES) -> Entry:
    """Return the entry for a path, and store its bytes with `put` unless they exceed `limit`.

    A folder is captured without its content. Sockets, pipes and devices count as absent.
    """
    try:
        info = os.lstat(path)
        if stat.S_ISLNK(info.st_mode):
            return Entry("link", id=put(os.readlink(path)))
    except OSError:
        return ABSENT
    mode = stat.S_IMODE(info.st_mode)
    if stat.S_ISDIR(info.st_mode):
        return Entry("folder", mode)
    if not stat.S_ISREG(info.st_mode):
        return ABSENT
    if info.st_size <= limit and (data := _read(path, info.st_size)) is not None:
        return Entry("file", mode, put(data))
    times = digest(repr(stat_signature(info)).encode())
    return Entry("unstored", mode, f"{times}@{info.st_ino}@{info.st_size}@{info.st_mtime_ns}")


def capture_unlisted(path: bytes) -> Entry:
    """Return the entry for a folder that is not looked into."""
    try:
        return Entry("unlisted", id=f"@{os.lstat(path).st_ino}", ignored=True)
    except OSError:
        return Entry("unlisted", ignored=True)


def _read(path: bytes, size: int) -> bytes | None:
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            data = os.read(descriptor, size + 1)
        finally:
            os.close(descriptor)
    except OSError:
        return None
    if len(data) != size:  # it is being written
        return None
    return data
