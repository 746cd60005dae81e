"""Shows, reverts and re-applies the agent's changes: diff, undo and redo."""

import asyncio
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from reins.changes import journal, report, staged, tracking
from reins.changes.history import display_path, history
from reins.changes.journal import Journal
from reins.changes.patch import patch
from reins.changes.reverting import steps_for
from reins.changes.sessions import mark_shared
from reins.changes.spans import open_span_start, spans, undone, unfinished
from reins.changes.stages import inverse
from reins.changes.units import UndoUnit, background_leftovers, last_task, make_unit
from reins.core.errors import ReinsError
from reins.core.events import Began, Events, Opened, Snapped, Undone, every, latest
from reins.core.snapshots import Reversal, Snapshot
from reins.run import Run
from reins.workspace.snapshots import Snapshots
from reins.workspace.snapshots.repository import current_head
from reins.workspace.snapshots.store import Store

# What is to be done, and a `Reversal` whose `head` is the commit at which that is safe.
Work = tuple[Journal, Reversal]


async def diff(run: Run, *, whole_session: bool = False) -> str:
    """Return the diff of what the next undo would revert, or of the whole session's changes."""
    await tracking.wait_for_snapshots(run)
    return await diff_of(_snapshots(run), list(run.events), whole_session=whole_session)


async def diff_of(snapshots: Snapshots, events: Events, *, whole_session: bool = False) -> str:
    """As `diff`, from a log that another process may have open."""
    if not latest(Snapped, events):
        return ""
    now = await _closing_snapshot(snapshots, events)

    def work(store: Store) -> str:
        unit: UndoUnit | None
        if whole_session:
            unit = make_unit(events, spans(events, now), 0, sys.maxsize, undone(events))
        else:
            unit = last_task(store, events, now)
        if unit and latest(Opened, events):  # a part of a log cannot be told from another session
            unit = replace(unit, spans=mark_shared(store, snapshots.root, events, unit.spans))
        return "".join(_diff(store, unit)) if unit else ""

    return await snapshots.use(work)


async def undo(
    run: Run,
    *,
    redo: bool = False,
    dry_run: bool = False,
    background: bool = False,  # also revert the changes that are not certainly the agent's
    force: bool = False,  # although HEAD has moved, or an unfinished one cannot be finished
) -> Reversal:
    """Revert the latest task whose changes still stand, or take back the latest undo.

    An undo or redo that was left unfinished comes first.
    """
    await tracking.wait_for_snapshots(run)
    if not latest(Snapped, run.events):
        return Reversal(0, redo)
    snapshots, now = _snapshots(run), None
    if not dry_run:
        await _log_all_spans(run)
    events = list(run.events)
    if dry_run:
        now = await _closing_snapshot(snapshots, events)

    def choose(store: Store) -> Work | None:
        if work := _unfinished_work(store, events, redo):
            return work
        if redo:
            stack = undone(events)
            return _taking_back(store, stack[-1]) if stack else None
        unit = last_task(store, events, now)
        if background:
            unit = background_leftovers(events, now, unit) or unit
        return _reverting(store, run.root, events, unit, background) if unit else None

    work = await snapshots.use(choose)
    if not work:
        return await _record(run, Reversal(0, redo))
    return await _record(run, await _perform(run, work, dry_run=dry_run, force=force))


async def revert_since(run: Run, seq: int) -> Reversal:
    """Revert what the agent changed from this event on: for a rewind, or a new attempt."""
    await _log_all_spans(run)
    events = list(run.events)
    unit = make_unit(events, spans(events), seq, events[-1].seq + 1, undone(events))
    if not unit.spans and not unit.reversal.gap:
        return Reversal(0)
    work = await _snapshots(run).use(lambda store: _reverting(store, run.root, events, unit))
    return await _record(run, await _perform(run, work))


def _reverting(
    store: Store, root: Path, events: Events, unit: UndoUnit, background: bool = False
) -> Work:
    unit = replace(unit, spans=mark_shared(store, root, events, unit.spans))
    steps, reversal = steps_for(store, os.fsencode(root), unit, background)
    return steps, replace(reversal, head=unit.head)


def _taking_back(store: Store, last: Reversal) -> Work:
    """The opposite of an undo or redo, as far as that got."""
    steps = journal.load(store, last)
    reversal = Reversal(last.task, not last.redo, prompt=last.prompt, until=last.until)
    stages = inverse(steps.done + steps.todo[:1])
    return Journal(stages, begun=steps.begun), replace(reversal, head=last.head)


def _unfinished_work(store: Store, events: Events, redo: bool) -> Work | None:
    """The rest of an unfinished undo or redo; or, asked for the other way, its opposite."""
    if not (event := unfinished(events)):
        return None
    last = event.reversal
    if last.redo == redo:
        reversal = replace(last, unfinished=False, failed=(), conflicts=())
        if not redo:
            reversal = replace(reversal, conflicts=last.conflicts)
        return journal.load(store, last), reversal
    if all(later.seq <= event.seq for later in (*every(Began, events), *every(Undone, events))):
        return _taking_back(store, last)
    return None


async def _perform(run: Run, work: Work, *, dry_run: bool = False, force: bool = False) -> Reversal:
    steps, reversal = work
    snapshots = _snapshots(run)
    head = await snapshots.use(lambda _: current_head(run.root))
    if head != reversal.head and not force:
        raise ReinsError(
            f"The project's HEAD has moved since, from {reversal.head[:8] or 'no commit'} to "
            f"{head[:8] or 'no commit'}, so nothing was changed. Use git, or "
            "`reins undo --force` to change the files and leave the commits as they are."
        )
    reversal = replace(reversal, head=head)
    if dry_run:
        return await snapshots.use(lambda _: journal.preview(run.root, steps, reversal))
    # Only what has been tried before, and so has a journal, can be given up.
    give_up = force and bool(reversal.journal)
    return await journal.carry_out(run, snapshots, steps, reversal, give_up=give_up)


def _snapshots(run: Run) -> Snapshots:
    if not run.snapshots:
        raise ReinsError(
            "This agent has no tools that change files. Use `reins diff` or `reins undo`."
        )
    return run.snapshots


async def _closing_snapshot(snapshots: Snapshots, events: Events) -> Snapshot | None:
    """Take a snapshot, without logging it, if the log's last span is still open."""
    if last := open_span_start(events):
        snapshots.follow(last.snapshot, last.at)
        return await asyncio.wrap_future(snapshots.take(last.snapshot))
    return None


async def _log_all_spans(run: Run) -> None:
    """Log a snapshot if the last span is still open, so that the log holds every change."""
    await tracking.wait_for_snapshots(run)
    if run.snapshots and (last := open_span_start(run.events)):
        run.snapshots.follow(last.snapshot, last.at)
        await tracking.snapshot_now(run)


async def _record(run: Run, reversal: Reversal) -> Reversal:
    """Log an undo or redo that took effect, and tell the model of it."""
    reversal = await staged.with_staged(run.root, run.events, reversal)
    if reversal.task and not reversal.dry_run:
        run.record(Undone(reversal))
        run.note("undo", report.note(reversal))
        await _log_all_spans(run)  # so that a job's later changes are told from the undo's
    return reversal


def _diff(store: Store, unit: UndoUnit) -> Iterator[str]:
    certain = history(store, unit.spans)
    for steps in certain.values():
        yield from (patch(store.get, change) for change in steps)
    for path, steps in history(store, unit.spans, background=True).items():
        if steps != certain.get(path) and not steps[0].is_folder:
            yield f"# {display_path(path)!r} changed during {report.UNCERTAIN_CAUSES}\n"
    if unit.reversal.gap:
        yield f"# What commands changed is not shown: {unit.reversal.gap}.\n"
