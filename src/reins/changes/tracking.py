"""Takes snapshots at a task's start and around its calls, logs them, and reads files from them.

With `run.snapshots` None, all of this does nothing.
"""

import asyncio
import os
from collections import deque
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from reins.changes.history import display_path, history
from reins.changes.spans import open_span_start, spans
from reins.changes.suspension import watch_for_suspension
from reins.core.actions import Action
from reins.core.errors import ReinsError
from reins.core.events import (
    Began,
    Decided,
    Replied,
    Snapped,
    When,
    every,
    latest,
    since,
    this_task,
)
from reins.core.snapshots import Snapshot
from reins.core.text import count
from reins.run import Observer, Permit, Run
from reins.workspace.snapshots import PendingSnapshot
from reins.workspace.snapshots.entries import ABSENT, Change, compare, lookup, unignored_paths

if TYPE_CHECKING:
    from reins.workspace.snapshots.store import Store

AFTER_SNAPSHOT_WAIT = 0.03  # seconds


class SnapshotObserver(Observer):
    """Takes a snapshot before and after each call that can write."""

    def around_call(self, permit: Permit) -> AbstractAsyncContextManager[None]:
        if permit.decided.can_write and permit.by != "user":  # the user's own changes stay theirs
            return snapshot_around(permit.run, permit.call_id)
        return nullcontext()


def begin_task(run: Run) -> None:
    """Have the task's first snapshot taken while the first request is out, or when it is needed."""
    if run.top.snapshots:
        if last := open_span_start(run.top.events):
            run.top.snapshots.follow(last.snapshot, last.at)
        run.top.snapshots.start_is_due = True
        run.warm_ups.append(lambda: _request_start(run.top))


def _request_start(top: Run) -> None:
    if top.snapshots and top.snapshots.start_is_due:
        top.snapshots.start_is_due = False
        _request_snapshot(top, "start", None)


@asynccontextmanager
async def snapshot_around(run: Run, call_id: str) -> AsyncIterator[None]:
    """Snapshot just before and just after a call that can write, even if it is cancelled."""
    top = run.top
    if not (snapshots := top.snapshots):
        yield
        return
    start = await start_snapshot(top)
    actions = [e.action for e in every(Decided, since(Replied, run.events)) if e.call.id == call_id]
    named = list(dict.fromkeys(path for each in actions for path in _named_paths(top.root, each)))
    if actions and actions[-1].command:
        snapshots.note_command(actions[-1])
    before = _request_snapshot(top, "before", start, call_id, named)

    def on_resume(suspended_at: float) -> None:
        snapshots.note_suspension(suspended_at)
        _request_snapshot(top, "look", start)  # what changes from here on is the call's again

    try:
        with watch_for_suspension(on_resume):
            await _wait_until_logged(top, before)
            yield
    finally:
        after = _request_snapshot(top, "after", start, call_id, named)
    # The sooner it is taken, the fewer of the user's saves can slip in. A slow one overlaps the
    # next request instead.
    with suppress(TimeoutError):
        async with asyncio.timeout(AFTER_SNAPSHOT_WAIT):
            await _wait_until_logged(top, after)


async def wait_for_snapshots(run: Run) -> None:
    """Wait until the snapshots around calls are in the log. The task's first is not waited for."""
    _request_start(run.top)
    for pending in list(_unlogged(run)):
        if pending.when != "start":
            await _wait_until_logged(run.top, pending)
    _flush(run.top)


async def start_snapshot(run: Run) -> Snapshot | None:
    """Return the snapshot from the start of the latest task, even if another process took it."""
    _request_start(run.top)
    for pending in list(_unlogged(run)):
        if pending.when == "start":
            await _wait_until_logged(run.top, pending)
    for event in this_task(run.top.events):
        if type(event) is Snapped:
            return event.snapshot
    return None


async def snapshot_now(run: Run) -> Snapshot | None:
    """Take a snapshot now and return it. It is logged if it differs from the latest one."""
    if not run.top.snapshots:
        return None
    return await _wait_until_logged(
        run.top, _request_snapshot(run.top, "look", await start_snapshot(run))
    )


async def latest_snapshot(run: Run) -> Snapshot | None:
    """Return the task's latest snapshot, without looking at the files again."""
    if not run.top.snapshots:  # those in the log may be of an earlier process, and long out of date
        return None
    await start_snapshot(run)
    await wait_for_snapshots(run)
    last = latest(Snapped, this_task(run.top.events))
    return last.snapshot if last else None


async def call_snapshots(run: Run, call_id: str) -> tuple[Snapshot | None, Snapshot | None]:
    """Return the snapshots before and after a call; for a read-only call, the present one twice."""
    if not run.top.snapshots:
        return None, None
    await wait_for_snapshots(run)
    after = None
    for event in reversed(this_task(run.top.events)):
        if type(event) is Snapped and event.call_id == call_id:
            if event.when == "before":
                return event.snapshot, after
            after = event.snapshot
    now = await snapshot_now(run)
    return now, now


async def changed_between(
    run: Run, old: Snapshot, new: Snapshot, *, ignored: bool = False
) -> list[str]:
    """The relative paths of the files that differ between two snapshots."""
    if old.gap or new.gap or old.files == new.files or not (snapshots := run.top.snapshots):
        return []
    changes = await snapshots.recall(_file_changes, old.files, new.files)
    return [path for path, is_ignored in changes if ignored or not is_ignored]


def _file_changes(store: "Store", old: str, new: str) -> list[tuple[str, bool]]:
    """The path of each file that differs between two listings, and whether it is ignored."""
    changes = filter(_is_file_change, compare(store.listing, old, new))
    return [(os.fsdecode(change.path), change.ignored) for change in changes]


async def paths(run: Run, snapshot: Snapshot) -> list[str]:
    """The relative paths of the files in a snapshot's hash."""
    if not (snapshots := run.top.snapshots):
        return []
    return list(await snapshots.recall(_paths_in, snapshot.files))


def _paths_in(store: "Store", listing: str) -> list[str]:
    return list(map(os.fsdecode, unignored_paths(store.listing, listing)))


async def content(run: Run, snapshot: Snapshot, path: str) -> bytes | None:
    """A file as it was in a snapshot; None if it was not there, was a link or was not stored."""

    def work(store: "Store") -> bytes | None:
        entry = lookup(store.listing, snapshot.files, os.fsencode(path))
        return store.get(entry.id) if entry.kind == "file" else None

    if not run.top.snapshots:
        return None
    return await run.top.snapshots.use(work)


async def existing_paths(run: Run, snapshot: Snapshot, names: Iterable[str]) -> set[str]:
    """Those of these paths at which a snapshot has anything, stored or not."""
    if not (wanted := list(names)) or not (snapshots := run.top.snapshots):
        return set()

    def work(store: "Store") -> set[str]:
        load = cache(store.listing)
        return {n for n in wanted if lookup(load, snapshot.files, os.fsencode(n)) != ABSENT}

    return await snapshots.use(work)


async def changed_files(run: Run, *, ignored: bool = False) -> list[str]:
    """What the agent's calls have changed in the latest task.

    Ignored files that a command wrote are mostly build output, so they are listed on request.
    """
    await wait_for_snapshots(run)
    snapshots, task_spans = run.top.snapshots, spans(this_task(run.top.events))
    if not snapshots or not task_spans:
        return []
    found = await snapshots.recall(history, tuple(task_spans))

    def is_listed(change: Change) -> bool:
        return _is_file_change(change) and (ignored or not change.ignored or change.new == ABSENT)

    return [display_path(path) for path, steps in found.items() if any(map(is_listed, steps))]


def _unlogged(run: Run) -> deque[PendingSnapshot]:
    return run.snapshots.unlogged if run.snapshots else deque()


def _is_file_change(change: Change) -> bool:
    return not {change.old.kind, change.new.kind} <= {"absent", "folder", "unlisted"}


def _named_paths(root: Path, action: Action) -> list[bytes]:
    """The file that an edit writes and the folders that it would make; nothing for other calls.

    Only these are put down to the call, whatever another program writes at the same moment.
    """
    if action.kind != "edit":
        return []
    file = Path(os.path.realpath(action.path))
    named = [file, *(folder for folder in file.parents if not os.path.lexists(folder))]
    return [os.fsencode(p.relative_to(root) if p.is_relative_to(root) else p) for p in named]


def _request_snapshot(
    top: Run, when: When, start: Snapshot | None, call_id: str = "", named: Sequence[bytes] = ()
) -> PendingSnapshot:
    """Queue a snapshot without waiting for it. It is logged as soon as it is complete."""
    assert top.snapshots
    future = top.snapshots.take(start, named)
    pending = PendingSnapshot(
        future, when, call_id, top.shell.jobs_running(), latest(Began, top.events)
    )
    top.snapshots.unlogged.append(pending)
    loop = asyncio.get_running_loop()

    def flush() -> None:
        with suppress(ReinsError):  # the log cannot be written; the task's next event says so
            _flush(top)

    def log_it(_: object) -> None:
        with suppress(RuntimeError):  # the loop has closed; the next one to wait logs it
            loop.call_soon_threadsafe(flush)

    future.add_done_callback(log_it)
    return pending


async def _wait_until_logged(top: Run, pending: PendingSnapshot) -> Snapshot:
    if not pending.future.done():
        with suppress(ReinsError):
            await asyncio.shield(asyncio.wrap_future(pending.future))
    _flush(top)
    return pending.snapshot()


def _flush(top: Run) -> None:
    """Log the snapshots that are complete, in the order in which they were taken."""
    queue = _unlogged(top)
    while queue and queue[0].future.done() and top.snapshots and not top.snapshots.closing.is_set():
        pending = queue.popleft()
        snapshot, last = pending.snapshot(), latest(Snapped, this_task(top.events))
        overtaken = pending.when == "start" and pending.task is not latest(Began, top.events)
        if overtaken or (pending.when == "look" and last and _repeats(last, snapshot)):
            continue
        top.record(Snapped(snapshot, pending.when, pending.call_id))
        if pending.when == "before":
            _warn_if_incomplete(top, snapshot)


def _repeats(last: Snapped, new: Snapshot) -> bool:
    return last.when != "before" and replace(last.snapshot, named="", moves="") == new


def _warn_if_incomplete(top: Run, snapshot: Snapshot) -> None:
    """Warn, once a session, about what undo cannot cover. Called just before a write."""
    if snapshot.gap:
        text = f"Undo does not cover commands here, and no work can be verified: {snapshot.gap}."
    elif snapshot.unstored:
        files = count(snapshot.unstored, "file")
        text = f"Undo does not cover {files} here: too large (over 10 MB) or unreadable."
    else:
        return
    top.warn_once(text)
