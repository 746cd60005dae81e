"""The work of the snapshot thread: opening the store, taking snapshots, and pruning."""

import os
import sqlite3
import time
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import TypeVar

from msgspec import DecodeError
from msgspec.structs import replace

from reins.core.actions import Action
from reins.core.errors import ReinsError
from reins.core.shell.sequence import simple_commands
from reins.core.snapshots import Snapshot
from reins.workspace.snapshots.capture import capture
from reins.workspace.snapshots.entries import compare, digest
from reins.workspace.snapshots.ignore import Rules
from reins.workspace.snapshots.origins import changed_since, find_moves
from reins.workspace.snapshots.outside import outside_files
from reins.workspace.snapshots.prune import prune_daily
from reins.workspace.snapshots.repository import current_head, current_stashes
from reins.workspace.snapshots.scan import Scan, ScanCache, ScanError
from reins.workspace.snapshots.store import Pruned, Store

T = TypeVar("T")


class Worker:
    """Owns the open store and the scan cache. Only the snapshot thread may use it."""

    def __init__(self, root: Path, folder: Path, stop: Event) -> None:
        self._root, self._folder, self._stop = root, folder, stop
        self._store: Store | None = None
        self._cache = ScanCache()
        self._previous = "", 0.0  # the latest snapshot's listing, and when that was complete

    def run(self, work: Callable[[Store], T]) -> T:
        """Run `work` on the store, under its lock. A failure of the store becomes `ReinsError`."""
        try:
            self._store = self._store or Store(self._folder)
            with self._store.locked():
                return work(self._store)
        except (OSError, sqlite3.Error, zlib.error, DecodeError) as error:
            self.close(prune=False)  # which drops whatever it has not written
            advice = "Make room on its disk, or delete it if it is damaged."
            raise ReinsError(
                f"The store {self._folder} cannot be used: {error}. {advice}"
            ) from error

    def follow(self, snapshot: Snapshot, at: float) -> None:
        self._previous = snapshot.files, at

    def take(
        self,
        store: Store,
        start: Snapshot | None,
        named: Sequence[bytes],
        action: Action | None,
        suspended_at: float,
    ) -> Snapshot:
        """Take a snapshot (see `Snapshots.take`), with the evidence of how it came about."""
        snapshot = replace(self._scan(store, start, named), stashes=current_stashes(self._root))
        commands = simple_commands(action.command, action.cwd) if action else []
        if outside := outside_files(self._root, commands):
            snapshot = replace(snapshot, outside=store.put_listing(outside))
            store.commit(snapshot.outside)
        (old, since), self._previous = self._previous, (snapshot.files, time.time())
        if not old or not snapshot.files:
            return snapshot
        try:
            changes = list(compare(store.listing, old, snapshot.files))
        except Pruned:
            return snapshot
        root = os.fsencode(self._root) + b"/"
        if moves := find_moves(root, store, snapshot.files, changes, since):
            snapshot = replace(snapshot, moves=store.put_listing(moves))
        if suspended_at and (doubtful := changed_since(root, changes, suspended_at)):
            snapshot = replace(snapshot, suspended=store.put_listing(doubtful))
        if snapshot.moves or snapshot.suspended:
            store.commit(snapshot.moves, snapshot.suspended)
        return snapshot

    def _scan(self, store: Store, start: Snapshot | None, named: Sequence[bytes]) -> Snapshot:
        """Store the files. If the scan fails, the snapshot's `gap` says why."""
        base = os.fsencode(self._root)
        named_id = ""
        if named:
            listing = {path: capture(store.put, os.path.join(base, path)) for path in named}
            named_id = store.put_listing(listing)
        head = current_head(self._root)

        def with_gap(reason: str) -> Snapshot:
            store.commit(named_id)
            return Snapshot(os.urandom(16).hex(), head=head, named=named_id, gap=reason)

        first = start or Snapshot("")  # at a task's start there are no rules or files to go by
        if first.gap:
            return with_gap(first.gap)
        if Path.home().resolve().is_relative_to(self._root):
            return with_gap("the folder is the home folder, or holds it")
        try:
            rules = Rules(self._root, store, first.rules)
            top = Scan(base, store, self._cache.load(store), rules, first.files, self._stop).run()
        except ScanError as error:
            return with_gap(str(error))
        except RecursionError:
            return with_gap("its folders are nested too deeply")
        rules_id = start.rules if start else rules.save()
        store.commit(top.id, rules_id, named_id)
        tree = top.tree or digest(b"")
        return Snapshot(tree, top.id, rules_id, head, named_id, unstored=top.unstored)

    def close(self, *, prune: bool) -> None:
        """Close the store. The next `run` opens it again."""
        if self._store:
            if prune:
                with suppress(OSError, sqlite3.Error, ReinsError):  # no reason to fail a task
                    prune_daily(self._store)
            self._store.close()
        self._store, self._cache = None, ScanCache()
