"""Walks the workspace, and reads only the files that may have changed since the last walk.

Each folder's names are cached with a stamp for each: a hash of its size, times and inode. While the
stamps hold, a folder costs one `lstat` a file and nothing else, which is also all that `git status`
can do.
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
from reins.workspace.snapshots.capture import (
    MAX_FILE_BYTES,
    MAX_IGNORED_BYTES,
    capture,
    capture_unlisted,
    stat_signature,
)
from reins.workspace.snapshots.entries import ABSENT, Entry, Listing, digest, lookup
from reins.workspace.snapshots.ignore import CACHES, MARKERS, UNLISTED, Rules, Scope
from reins.workspace.snapshots.store import Store

MAX_PATHS = 200_000
MAX_IGNORED_PATHS = 500  # in one ignored folder and those below it
MAX_NEW_BYTES = 1 << 30  # in one snapshot
SMALL_BYTES = 64 << 10  # past half of MAX_NEW_BYTES, only files up to this size are stored

NO_STAMP = 0  # the stamp of something that changed too recently for its times to prove anything
CACHE_VERSION = "2"  # a folder that was cached under another is listed again


class ScanError(Exception):
    """The workspace cannot be hashed. The message says why."""


class FolderState(Struct, array_like=True, gc=False):
    """What the last scan saw in one folder. It is stored as an array: keep the fields' order."""

    stamp: int = NO_STAMP  # of the folder itself, which changes when a name comes or goes
    files: list[bytes] = []  # and links
    folders: list[bytes] = []
    stamps: bytes = b""  # of the files
    subfolders: list[Entry] = []  # what the folders came to
    rules: str = ""  # which rules all this was judged by
    skipped: list[bool] = []  # whether each of the folders is ignored
    id: str = ""  # of the listing
    tree: str = ""  # the hash without ignored files; empty if there are no others
    unstored: int = 0  # how many files that are in the hash, here and below, are not in the store


class ScanCache:
    """The store's `FolderState`s (its `memos` table), kept in memory between scans."""

    def __init__(self) -> None:
        self._version = -1
        self._known: dict[bytes, FolderState] = {}

    def load(self, store: Store) -> dict[bytes, FolderState]:
        """Return the states by folder. They are read again only if another session has written."""
        if (version := store.query_int("PRAGMA data_version")) != self._version:
            decode = msgpack.Decoder(FolderState).decode
            rows = store.db.execute("SELECT path, data FROM memos")
            self._version, self._known = version, {path: decode(data) for path, data in rows}
        return self._known


class Scan:
    """One walk over the workspace. It stores new content, and updates `cache` as it goes."""

    def __init__(
        self,
        root: bytes,
        store: Store,
        cache: dict[bytes, FolderState],
        rules: Rules,
        start: str,  # the listing at the task's start, if this is a later one
        stop: Event,
    ) -> None:
        self._root, self._store, self._cache = root + b"/", store, cache
        self._rules, self._start, self._stop = rules, start, stop
        self._own_folders = {os.fsencode(folder) + b"/" for folder in (state_home(), store.folder)}
        self._began = time.time_ns()
        self._written = store.written
        self._budget = min(MAX_NEW_BYTES, shutil.disk_usage(store.folder).free // 4)
        self._paths = 0
        self._wait_until = 0

    def run(self) -> FolderState:
        """Scan everything, and return the state of the top folder. Raises `ScanError`."""
        found = self._scan_folder(b"", self._rules.root_scope(), ignored=False)
        if found is None:
            raise ScanError("the folder cannot be read")
        # A file that is not stored is known only by its times, so the next write must not fall
        # in the same tick as the last.
        if (wait := self._wait_until - time.time_ns()) > 0:
            time.sleep(min(wait / 1e9, 2))
        return found[1]

    def _scan_folder(
        self, path: bytes, scope: Scope, ignored: bool
    ) -> tuple[int, FolderState] | None:
        """Return a folder's mode and its current state; None if it is not to be listed."""
        old = self._cache.get(path) or FolderState()
        try:
            info, files, folders, stamps = self._stat_folder(path, old)
        except OSError:
            return None
        if not (MARKERS.isdisjoint(files) and MARKERS.isdisjoint(folders)) and self._is_cache(path):
            return None
        if ignored:
            self._check_limits(0)
            rules = CACHE_VERSION + scope.key + "!"
        else:
            self._check_limits(len(files) + len(folders))
            scope = self._rules.folder_scope(scope, path, files)
            rules = CACHE_VERSION + scope.key
        if rules == old.rules and folders == old.folders:
            skipped = old.skipped
        else:
            skipped = [ignored or scope.ignores(path, name + b"/") for name in folders]
        subfolders = [
            self._scan_subfolder(path, name, scope, skip, ignored)
            for name, skip in zip(folders, skipped, strict=True)
        ]
        seen = (self._stamp(info), files, folders, stamps, subfolders, rules, skipped)
        new = FolderState(*seen, old.id, old.tree, old.unstored)
        if new != old:
            self._update_listing(path, old, new, scope, ignored)
            self._cache[path] = new
            self._store.put_folder_state(path, new.id, msgpack.encode(new))
        return info.st_mode & 0o7777, new

    def _stat_folder(
        self, path: bytes, old: FolderState
    ) -> tuple[os.stat_result, list[bytes], list[bytes], bytes]:
        """Return a folder's stat, the names of its files and folders, and its files' stamps."""
        descriptor = os.open(self._root + path[:-1], os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            info = os.fstat(descriptor)
            files, folders = old.files, old.folders
            if hash(stat_signature(info)) != old.stamp:
                files, folders = self._list_names(path)
            lstat = partial(os.lstat, dir_fd=descriptor)
            try:
                # The one loop that runs for every file of every snapshot, so it stays in C.
                stamps = array("q", map(hash, map(stat_signature, map(lstat, files)))).tobytes()
            except FileNotFoundError:  # one has just gone
                stamps = b""
            return info, files, folders, stamps
        finally:
            os.close(descriptor)

    def _list_names(self, path: bytes) -> tuple[list[bytes], list[bytes]]:
        files: list[bytes] = []
        folders: list[bytes] = []
        with os.scandir(self._root + path) as found:
            for item in found:
                if item.name in CACHES:
                    continue
                if item.is_dir(follow_symlinks=False):
                    folders.append(item.name)
                else:
                    files.append(item.name)
                if len(files) > MAX_PATHS:
                    self._check_limits(len(files))
        return sorted(files), sorted(folders)

    def _scan_subfolder(
        self, path: bytes, name: bytes, scope: Scope, skip: bool, inside: bool
    ) -> Entry:
        path += name + b"/"
        tracked = path in self._rules.tracked
        if (
            name in UNLISTED
            or self._root + path in self._own_folders
            or (skip and not inside and not tracked and _is_large(self._root + path))
            or (found := self._scan_folder(path, scope, skip)) is None
        ):
            return capture_unlisted(self._root + path)
        return Entry("folder", found[0], found[1].id, skip and not tracked)

    def _update_listing(
        self, path: bytes, old: FolderState, new: FolderState, scope: Scope, ignored: bool
    ) -> None:
        """Fill in the listing, hash and stamps of `new`. Only files with a new stamp are read."""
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
            stamp = before.get(name, NO_STAMP)
            if entry.kind == "unstored" and not entry.identity:  # an earlier release cached it
                stamp = NO_STAMP
            if stamp == NO_STAMP or stamp != stamps[index] or skip != entry.ignored:
                entry, stamps[index] = self._scan_file(path + name, skip)
            if entry != ABSENT:
                listing[name] = entry
        unignored = [
            (name, entry.anonymous) for name, entry in listing.items() if not entry.ignored
        ]
        new.unstored = sum(entry.kind == "unstored" for _, entry in unignored)
        for name, entry in zip(new.folders, new.subfolders, strict=True):
            listing[name] = entry
            if not entry.ignored and (child := self._cache[path + name + b"/"]).tree:
                unignored.append((name, Entry("folder", id=child.tree)))
                new.unstored += child.unstored
        new.stamps = stamps.tobytes()
        new.id = self._store.put_listing(listing)
        new.tree = ""
        if unignored:
            new.tree = digest(msgpack.encode(unignored))

    def _scan_file(self, path: bytes, ignored: bool) -> tuple[Entry, int]:
        """Store one file, within the size limits, and return its entry and its stamp."""
        self._check_limits(0)
        if path.rpartition(b"/")[2] == b".git":  # of a submodule or a linked work tree
            return capture_unlisted(self._root + path), NO_STAMP
        try:
            info = os.lstat(self._root + path)
        except OSError:
            return ABSENT, NO_STAMP
        spent = self._store.written - self._written
        if spent <= self._budget // 2:
            limit = MAX_IGNORED_BYTES if ignored else MAX_FILE_BYTES
        elif spent < self._budget:
            limit = SMALL_BYTES
        else:
            limit = 0
        entry = capture(self._store.put, self._root + path, limit)
        if entry.kind == "unstored" and not ignored:
            self._wait_until = max(self._wait_until, _next_tick(info))
        return replace(entry, ignored=ignored and entry != ABSENT), self._stamp(info)

    def _stamp(self, info: os.stat_result) -> int:
        if _next_tick(info) >= self._began:
            return NO_STAMP
        return hash(stat_signature(info))

    def _is_cache(self, path: bytes) -> bool:
        """Whether a folder that holds a marker file is to be skipped as a cache.

        One that was listed at the task's start is not, so that adding a marker cannot hide it.
        """
        return bool(path) and lookup(self._store.listing, self._start, path[:-1]).kind != "folder"

    def _check_limits(self, paths: int) -> None:
        """Count more paths. Raise `ScanError` if there are too many, or the session is ending."""
        self._paths += paths
        if self._paths > MAX_PATHS:
            raise ScanError(f"the folder holds more than {MAX_PATHS:,} files that are not ignored")
        if self._stop.is_set():
            raise ScanError("the session ended first")


def _next_tick(info: os.stat_result) -> int:
    """Return the time from which a new write to this file is sure to get a new timestamp."""
    if info.st_ctime_ns % 10**9 == 0:  # some file systems count whole seconds
        return info.st_ctime_ns + 2 * 10**9
    return info.st_ctime_ns + 20_000_000


def _is_large(folder: bytes) -> bool:
    """Whether a folder holds more than `MAX_IGNORED_PATHS` paths, at any depth."""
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
