"""One walk over the workspace, which reads only what may have changed since the walk before.

Each folder has a memo of the names in it and a stamp for each. While the stamps hold, a folder
costs one `lstat` a file and nothing else, which is also all that `git status` can do.
"""

import os
import shutil
import time
from array import array
from functools import partial
from threading import Event

from msgspec import Struct, msgpack
from msgspec.structs import replace

from reins.workspace.places import state_home
from reins.workspace.snapshots.capture import MAX_FILE_BYTES, MAX_IGNORED_BYTES, capture, signs
from reins.workspace.snapshots.entries import ABSENT, Entry, Listing, digest, lookup
from reins.workspace.snapshots.ignore import CACHES, MARKERS, UNLISTED, Rules, Scope
from reins.workspace.snapshots.store import Store

MAX_PATHS = 200_000
MAX_IGNORED_PATHS = 500  # in one ignored folder and those below it
MAX_NEW_BYTES = 1 << 30  # in one snapshot
SMALL_BYTES = 64 << 10  # past half of that, only files up to this size are stored

UNSURE = 0  # the stamp of something that changed too recently for its times to prove anything
_NOT_LISTED = Entry("unlisted", ignored=True)


class Uncovered(Exception):
    """The workspace cannot be hashed. The message says why."""


class Memo(Struct, array_like=True, gc=False):
    stamp: int = UNSURE  # of the folder itself, which changes when a name comes or goes
    files: list[bytes] = []  # and links
    folders: list[bytes] = []
    stamps: bytes = b""  # of the files
    below: list[Entry] = []  # what the folders came to
    rules: str = ""  # which rules all this was judged by
    skipped: list[bool] = []  # whether each of the folders is ignored
    id: str = ""  # of the listing
    tree: str = ""  # the hash without ignored files; empty if there are no others
    unstored: int = 0  # how many files that are in the hash, here and below, are not in the store


class Memos:
    """The memos in the store, kept at hand for as long as no other session writes to it."""

    def __init__(self) -> None:
        self._version = -1
        self._known: dict[bytes, Memo] = {}

    def current(self, store: Store) -> dict[bytes, Memo]:
        if (version := store.one("PRAGMA data_version")) != self._version:
            decode = msgpack.Decoder(Memo).decode
            rows = store.db.execute("SELECT path, data FROM memos")
            self._version, self._known = version, {path: decode(data) for path, data in rows}
        return self._known


class Scan:
    def __init__(
        self,
        root: bytes,
        store: Store,
        memos: dict[bytes, Memo],
        rules: Rules,
        start: str,  # the listing at the task's start, if this is a later one
        stop: Event,
    ) -> None:
        self._root, self._store, self._memos = root + b"/", store, memos
        self._rules, self._start, self._stop = rules, start, stop
        self._ours = {os.fsencode(folder) + b"/" for folder in (state_home(), store.folder)}
        self._began = time.time_ns()
        self._written = store.written
        self._budget = min(MAX_NEW_BYTES, shutil.disk_usage(store.folder).free // 4)
        self._paths = 0
        self._wait_until = 0

    def run(self) -> Memo:
        found = self._folder(b"", self._rules.outermost(), ignored=False)
        if found is None:
            raise Uncovered("the folder cannot be read")
        # A file that is not stored is known only by its times, so the next write must not fall
        # in the same tick as the last.
        if (wait := self._wait_until - time.time_ns()) > 0:
            time.sleep(min(wait / 1e9, 2))
        return found[1]

    def _folder(self, path: bytes, scope: Scope, ignored: bool) -> tuple[int, Memo] | None:
        """A folder's mode and its memo, brought up to date; None if it is not to be listed."""
        old = self._memos.get(path) or Memo()
        try:
            info, files, folders, stamps = self._look(path, old)
        except OSError:
            return None
        if not (MARKERS.isdisjoint(files) and MARKERS.isdisjoint(folders)) and self._is_cache(path):
            return None
        self._count(0 if ignored else len(files) + len(folders))
        scope = scope if ignored else self._rules.within(scope, path, files)
        rules = scope.key + "!" * ignored
        if rules == old.rules and folders == old.folders:
            skipped = old.skipped
        else:
            skipped = [ignored or scope.ignores(path, name + b"/") for name in folders]
        below = [
            self._subfolder(path, name, scope, skip, ignored)
            for name, skip in zip(folders, skipped, strict=True)
        ]
        seen = (self._stamp(info), files, folders, stamps, below, rules, skipped)
        new = Memo(*seen, old.id, old.tree, old.unstored)
        if new != old:
            self._describe(path, old, new, scope, ignored)
            self._memos[path] = new
            self._store.put_memo(path, new.id, msgpack.encode(new))
        return info.st_mode & 0o7777, new

    def _look(
        self, path: bytes, old: Memo
    ) -> tuple[os.stat_result, list[bytes], list[bytes], bytes]:
        descriptor = os.open(self._root + path[:-1], os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            info = os.fstat(descriptor)
            files, folders = old.files, old.folders
            if hash(signs(info)) != old.stamp:
                files, folders = self._names(path)
            lstat = partial(os.lstat, dir_fd=descriptor)
            try:
                # The one loop that runs for every file of every snapshot, so it stays in C.
                stamps = array("q", map(hash, map(signs, map(lstat, files)))).tobytes()
            except FileNotFoundError:  # one has just gone
                stamps = b""
            return info, files, folders, stamps
        finally:
            os.close(descriptor)

    def _names(self, path: bytes) -> tuple[list[bytes], list[bytes]]:
        files: list[bytes] = []
        folders: list[bytes] = []
        with os.scandir(self._root + path) as found:
            for item in found:
                if item.name not in CACHES:
                    (folders if item.is_dir(follow_symlinks=False) else files).append(item.name)
                if len(files) > MAX_PATHS:
                    self._count(len(files))
        return sorted(files), sorted(folders)

    def _subfolder(self, path: bytes, name: bytes, scope: Scope, skip: bool, inside: bool) -> Entry:
        path += name + b"/"
        if name in UNLISTED or self._root + path in self._ours:
            return _NOT_LISTED
        tracked = path in self._rules.tracked
        if skip and not inside and not tracked and _is_large(self._root + path):
            return _NOT_LISTED
        if (found := self._folder(path, scope, skip)) is None:
            return _NOT_LISTED
        return Entry("folder", found[0], found[1].id, skip and not tracked)

    def _describe(self, path: bytes, old: Memo, new: Memo, scope: Scope, ignored: bool) -> None:
        """Fill in a memo's listing, hash and stamps, reading only files whose stamp has changed."""
        known = self._store.listing(old.id)
        before = dict(zip(old.files, array("q", old.stamps), strict=True))
        stamps = array("q", new.stamps or bytes(8 * len(new.files)))
        listing: Listing = {}
        for index, name in enumerate(new.files):
            entry = known.get(name, ABSENT)
            if entry != ABSENT and old.rules == new.rules and name in before:
                skip = entry.ignored
            else:
                skip = ignored or scope.ignores(path, name)
                skip = skip and path + name not in self._rules.tracked
            stamp = before.get(name, UNSURE)
            if stamp == UNSURE or stamp != stamps[index] or skip != entry.ignored:
                entry, stamps[index] = self._file(path + name, skip)
            if entry != ABSENT:
                listing[name] = entry
        hashed = [(name, entry) for name, entry in listing.items() if not entry.ignored]
        new.unstored = sum(entry.kind == "unstored" for _, entry in hashed)
        for name, entry in zip(new.folders, new.below, strict=True):
            listing[name] = entry
            if not entry.ignored and (memo := self._memos[path + name + b"/"]).tree:
                hashed.append((name, Entry("folder", id=memo.tree)))
                new.unstored += memo.unstored
        new.stamps = stamps.tobytes()
        new.id = self._store.put_listing(listing)
        new.tree = digest(msgpack.encode(hashed)) if hashed else ""

    def _file(self, path: bytes, ignored: bool) -> tuple[Entry, int]:
        self._count(0)
        if path.rpartition(b"/")[2] == b".git":  # of a submodule or a linked work tree
            return _NOT_LISTED, UNSURE
        try:
            info = os.lstat(self._root + path)
        except OSError:
            return ABSENT, UNSURE
        spent = self._store.written - self._written
        limit = MAX_IGNORED_BYTES if ignored else MAX_FILE_BYTES
        if spent > self._budget // 2:
            limit = SMALL_BYTES if spent < self._budget else 0
        entry = capture(self._store.put, self._root + path, limit)
        if entry.kind == "unstored" and not ignored:
            self._wait_until = max(self._wait_until, _next_tick(info))
        return replace(entry, ignored=ignored and entry != ABSENT), self._stamp(info)

    def _stamp(self, info: os.stat_result) -> int:
        return hash(signs(info)) if _next_tick(info) < self._began else UNSURE

    def _is_cache(self, path: bytes) -> bool:
        """A marker file does not take a folder that the task began with out of sight."""
        return bool(path) and lookup(self._store.listing, self._start, path[:-1]).kind != "folder"

    def _count(self, paths: int) -> None:
        self._paths += paths
        if self._paths > MAX_PATHS:
            raise Uncovered(f"the folder holds more than {MAX_PATHS:,} files that are not ignored")
        if self._stop.is_set():
            raise Uncovered("the session ended first")


def _next_tick(info: os.stat_result) -> int:
    """By when a new write is sure to get a new time. Some file systems count whole seconds."""
    return info.st_ctime_ns + (20_000_000 if info.st_ctime_ns % 10**9 else 2 * 10**9)


def _is_large(folder: bytes) -> bool:
    queue, paths = [folder], 0
    while queue:
        try:
            with os.scandir(queue.pop()) as found:
                for item in found:
                    if (paths := paths + 1) > MAX_IGNORED_PATHS:
                        return True
                    if item.is_dir(follow_symlinks=False) and item.name not in UNLISTED:
                        queue.append(item.path)
        except OSError:
            continue
    return False
