"""Versions of the workspace, kept in a store of our own. No repository is needed or touched.

All the work happens in one thread, in the order in which it was asked for. So the event loop never
waits for the disk, and a snapshot is complete before whatever was asked for after it begins.
"""

import asyncio
import os
import zlib
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, TypeVar

from msgspec import DecodeError, Struct
from msgspec.structs import replace

from reins.core.errors import ReinsError
from reins.core.events import Began, When
from reins.core.snapshots import Snapshot

if TYPE_CHECKING:
    from reins.workspace.snapshots.scan import Memos
    from reins.workspace.snapshots.store import Store

T = TypeVar("T")


class PendingSnapshot(Struct, eq=False):
    """A snapshot that has been asked for, and is not yet in the log."""

    future: Future[Snapshot]
    when: When
    call_id: str
    jobs: bool
    task: Began | None

    def snapshot(self) -> Snapshot:
        """The finished snapshot, or one with a gap if it could not be taken."""
        try:
            return replace(self.future.result(), jobs=self.jobs)
        except ReinsError as error:
            return Snapshot(os.urandom(16).hex(), gap=str(error).rstrip("."))


class Snapshots:
    """Making one starts nothing."""

    def __init__(self, root: Path, store: Path) -> None:
        self.root = root
        self.closing = Event()
        self.unlogged: deque[PendingSnapshot] = deque()  # oldest first; see `changes/tracking.py`
        self._folder = store
        self._thread = ThreadPoolExecutor(1, "snapshots")
        self._store: Store | None = None
        self._memos: Memos | None = None
        self._used = False
        self._began_task = False

    def take(self, start: Snapshot | None = None, named: Sequence[bytes] = ()) -> Future[Snapshot]:
        """Snapshot by the ignore rules of `start`, or by those on disk if this is a task's start.

        The `named` paths are stored too, wherever they are and whatever the rules say.
        """
        self._began_task |= start is None

        def work(store: "Store") -> Snapshot:
            from reins.workspace.snapshots.scan import Memos
            from reins.workspace.snapshots.take import take

            self._memos = self._memos or Memos()
            return take(self.root, store, self._memos, self.closing, start, named)

        return self._submit(work)

    async def use(self, work: "Callable[[Store], T]") -> T:
        """Do something with the store, after all that was asked for before."""
        return await asyncio.wrap_future(self._submit(work))

    async def close(self) -> None:
        """Give up a scan that is under way. The next session goes on from where it got to."""
        if self._used and not self.closing.is_set():
            self.closing.set()
            await asyncio.wrap_future(self._thread.submit(self._close))
            self._thread.shutdown()

    def _submit(self, work: "Callable[[Store], T]") -> Future[T]:
        self._used = True
        return self._thread.submit(self._do, work)

    def _do(self, work: "Callable[[Store], T]") -> T:
        import sqlite3

        from reins.workspace.snapshots.store import Store

        try:
            self._store = self._store or Store(self._folder)
            with self._store.locked():
                return work(self._store)
        except (OSError, sqlite3.Error, zlib.error, DecodeError) as error:
            self._drop()  # with whatever it has not written
            advice = "Make room on its disk, or delete it if it is damaged."
            raise ReinsError(
                f"The store {self._folder} cannot be used: {error}. {advice}"
            ) from error

    def _close(self) -> None:
        import sqlite3

        if self._store and self._began_task:
            from reins.workspace.snapshots.prune import prune_daily

            with suppress(OSError, sqlite3.Error, ReinsError):  # it is no reason to fail a task
                prune_daily(self._store)
        self._drop()

    def _drop(self) -> None:
        if self._store:
            self._store.close()
        self._store = self._memos = None
