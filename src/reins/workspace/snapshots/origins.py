"""What two snapshots cannot tell by their bytes: which paths were moved, and when a file changed.

Only the file system knows, and only until the next change, so it is asked as a snapshot is taken.
"""

import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from reins.workspace.snapshots.entries import ABSENT, Change, Entry, Listing, lineage
from reins.workspace.snapshots.ignore import UNLISTED
from reins.workspace.snapshots.store import Store

TICK = 0.01  # seconds by which a file's times may lag behind the clock
MAX_SEARCHED_PATHS = 200_000

# A listing of moves has, at the path where something arrived, a link to where it came from. If that
# place is in no snapshot, it has one of these.
MOVED_IN = Entry("unstored")  # the file is older than its name
COPIED_IN = Entry("file")  # only its date is: it was unpacked, or moved from another disk


def find_moves(root: bytes, store: Store, new: str, changes: list[Change], since: float) -> Listing:
    """Find the moves that the store alone could not take back, among the changes since a time."""
    moves: Listing = {}
    gone = {c.old.identity[0]: c for c in changes if c.old.identity and not _is_in_place(root, c)}
    if gone:
        for path, inode in _places(root, store, new, changes):
            if inode in gone and _is_same(root + path, gone[inode].old, since):
                moves[path] = Entry("link", id=store.put(gone.pop(inode).path))
                if not gone:
                    break
    known = {change.old.identity[:1] or change.old.id for change in changes}
    files = (change for change in changes if change.new.kind in ("file", "unstored"))
    arrivals = (c.path for c in files if (c.new.identity[:1] or c.new.id) not in known)
    for path in arrivals:
        with suppress(OSError):
            info = os.lstat(root + path)
            is_old = info.st_mtime < since - TICK and info.st_nlink == 1
            if is_old and moves.keys().isdisjoint(lineage(path)):
                moves[path] = MOVED_IN if _birth(root + path) < since - TICK else COPIED_IN
    return moves


def changed_since(root: bytes, changes: list[Change], since: float) -> Listing:
    """Those of the changed paths that may have changed after a time, or whose folder came then."""
    found: Listing = {}
    for change in changes:  # each folder comes before what is in it
        if os.path.dirname(change.path) in found or _touched(root, change.path) >= since - TICK:
            found[change.path] = ABSENT
    return found


def unrestorable(store: Store, top: str, known: dict[str, Listing]) -> Listing:
    """Whatever a listing names but the store does not hold, by its path. `known` is a cache."""
    if top not in known:
        found = known.setdefault(top, {})
        for name, entry in store.listing(top).items():
            if entry.kind == "folder":
                below = unrestorable(store, entry.id, known)
                found.update((name + b"/" + path, inner) for path, inner in below.items())
            elif not entry.restorable:
                found[name] = entry
    return known[top]


def walk(folders: Iterable[bytes]) -> Iterator[os.DirEntry[bytes]]:
    """The entries below some folders, up to a limit, without repositories and dependencies."""

    def entries() -> Iterator[os.DirEntry[bytes]]:
        queue = list(folders)
        while queue:
            if os.path.basename(folder := queue.pop()) not in UNLISTED:
                with suppress(OSError), os.scandir(folder) as found:
                    for item in found:
                        yield item
                        if item.is_dir(follow_symlinks=False):
                            queue.append(item.path)

    return islice(entries(), MAX_SEARCHED_PATHS)


def _places(
    root: bytes, store: Store, new: str, changes: list[Change]
) -> Iterator[tuple[bytes, int]]:
    """The paths to which something may have been moved, with their inodes; the likely first."""
    arrived = (path for c in changes if c.new != ABSENT for path in lineage(c.path))
    for path in dict.fromkeys(arrived):
        with suppress(OSError):
            yield path, os.lstat(root + path).st_ino
    unlisted = [path for path, e in unrestorable(store, new, {}).items() if e.kind == "unlisted"]
    for item in walk(root + path for path in unlisted):
        yield item.path.removeprefix(root), item.inode()


def _is_in_place(root: bytes, change: Change) -> bool:
    try:
        return os.lstat(root + change.path).st_ino == change.old.identity[0]
    except OSError:
        return False


def _is_same(path: bytes, entry: Entry, since: float) -> bool:
    """Whether a path with an entry's inode is that entry, since a deleted file's is used again."""
    try:
        info = os.lstat(path)
        is_untouched = entry.identity[1:] == (info.st_size, info.st_mtime_ns)
        return not stat.S_ISLNK(info.st_mode) and (is_untouched or _birth(path) < since)
    except OSError:
        return False


def _touched(root: bytes, path: bytes) -> float:
    """When a path last changed; if it is gone, when the folder that held it did."""
    for place in (*lineage(path), b""):
        with suppress(OSError):
            return os.lstat(root + place).st_ctime
    return sys.maxsize


def _birth(path: bytes) -> float:
    """When a file was made. Where the file system does not say, when it was last written."""
    info = os.lstat(path)
    if sys.platform == "linux":
        import ctypes  # Python has no statx

        result = ctypes.create_string_buffer(256)
        cwd, no_follow, birth_time = -100, 0x100, 0x800
        with suppress(AttributeError):  # nor has an old C library
            failed = ctypes.CDLL(None).statx(cwd, path, no_follow, birth_time, result)
            if not failed and ctypes.c_uint32.from_buffer(result).value & birth_time:
                seconds = ctypes.c_int64.from_buffer(result, 80).value
                return seconds + ctypes.c_uint32.from_buffer(result, 88).value / 1e9
    return float(getattr(info, "st_birthtime", info.st_mtime))
