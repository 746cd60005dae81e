"""Versions of the workspace, kept in a store of our own. No repository is needed or touched.

All the work happens in one thread, in the order in which it was asked for. So the event loop never
waits for the disk, and a snapshot is complete before whatever was asked for after it begins.

Start with `Snapshots` below, then `worker.py`, which is what that thread runs. `entries.py` says
what a snapshot is made of, `scan.py` walks the files, and `store.py` keeps them. `origins.py`
notes what the bytes cannot tell: what was moved, and when a file changed.
"""

import asyncio
import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, TypeVar, TypeVarTuple, cast

from msgspec import Struct
from msgspec.structs import replace

from reins.core.actions import Action
from reins.core.errors import ReinsError
from reins.core.events import Began, When
from reins.core.lazy import LazyModule
from reins.core.snapshots import Snapshot

if TYPE_CHECKING:
    from reins.workspace.snapshots import worker
    from reins.workspace.snapshots.store import Store
else:
    worker = LazyModule("reins.workspace.snapshots.worker")  # loaded in the thread, with sqlite3

T = TypeVar("T")
Keys = TypeVarTuple("Keys")

MAX_ANSWERS = 6  # see `recall`


class PendingSnapshot(Struct, eq=False):
    """A snapshot that has been asked for, and is not yet in the log."""

    future: Future[Snapshot]
    when: When
    call_id: str
    jobs: bool  # whether something that the agent started was still running
    task: Began | None  # the task that asked for it

    def snapshot(self) -> Snapshot:
        """The finished snapshot, or one with a gap if it could not be taken."""
        try:
            return replace(self.future.result(), jobs=self.jobs)
        except ReinsError as error:
            return Snapshot(os.urandom(16).hex(), gap=str(error).rstrip("."))


class Snapshots:
    """Takes and reads one project's snapshots. No thread or file is opened until first use."""

    def __init__(self, root: Path, store: Path) -> None:
        self.root = root
        self.closing = Event()
        self.start_is_due = False  # a task has begun, and its first snapshot is not yet asked for
        self.unlogged: deque[PendingSnapshot] = deque()  # oldest first; see `changes/tracking.py`
        self._folder = store
        self._thread = ThreadPoolExecutor(1, "snapshots")
        self._worker: worker.Worker | None = None
        self._answers: dict[object, object] = {}  # the one that was used longest ago first
        self._used = False
        self._closed: Future[None] | None = None
        self._began_task = False
        self._suspended_at = 0.0
        self._command: Action | None = None

    def take(self, start: Snapshot | None = None, named: Sequence[bytes] = ()) -> Future[Snapshot]:
        """Snapshot by the ignore rules of `start`, or by those on disk if this is a task's start.

        The `named` paths are stored too, wherever they are and whatever the rules say.
        """
        self._began_task |= start is None
        suspended_at, self._suspended_at = self._suspended_at, 0.0
        command, self._command = self._command, None
        return self._submit(
            lambda store: self._get_worker().take(store, start, named, command, suspended_at)
        )

    def follow(self, snapshot: Snapshot, at: float) -> None:
        """Have the next snapshot note the moves since this one, which was taken at that time."""
        self._submit(lambda _: self._get_worker().follow(snapshot, at))

    def note_command(self, command: Action) -> None:
        """Have the next snapshot note the files that this command names outside the workspace."""
        self._command = command

    def note_suspension(self, at: float) -> None:
        """Have the next snapshot note what has changed since Reins was stopped, at that time."""
        self._suspended_at = self._suspended_at or at

    async def use(self, work: "Callable[[Store], T]") -> T:
        """Run `work` on the store in the snapshot thread, after all that was asked for before."""
        return await asyncio.wrap_future(self._submit(work))

    async def recall(self, read: "Callable[[Store, *Keys], T]", *keys: *Keys) -> T:
        """As `use`, for an answer that the keys decide. The latest few are remembered.

        One verdict asks about the same two snapshots many times, and a snapshot never changes.
        """
        question = (read, *keys)
        if question in self._answers:
            answer = self._answers.pop(question)
        else:
            answer = await self.use(lambda store: read(store, *keys))
        self._answers[question] = answer
        if len(self._answers) > MAX_ANSWERS:
            del self._answers[next(iter(self._answers))]
        return cast(T, answer)

    def start_closing(self) -> None:
        """Stop any scan under way, and have the store closed. What was scanned is kept."""
        if self._used and not self.closing.is_set():
            self.closing.set()
            self._closed = self._thread.submit(self._close)

    async def close(self) -> None:
        """As `start_closing`, and wait for that to end."""
        self.start_closing()
        if self._closed:
            await asyncio.wrap_future(self._closed)
            self._thread.shutdown()

    def _submit(self, work: "Callable[[Store], T]") -> Future[T]:
        self._used = True
        return self._thread.submit(lambda: self._get_worker().run(work))

    def _get_worker(self) -> "worker.Worker":
        """Call this only in the thread, so that the event loop does not wait for the import."""
        if self._worker is None:
            self._worker = worker.Worker(self.root, self._folder, self.closing)
        return self._worker

    def _close(self) -> None:
        if self._worker:
            self._worker.close(prune=self._began_task)
