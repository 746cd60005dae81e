"""Shows, reverts and re-applies the agent's changes: diff, undo and redo."""

import asyncio
import os
import sys
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from reins.changes import report, staged, tracking
from reins.changes.history import display_path, history
from reins.changes.patch import patch
from reins.changes.restore import Plan, apply, plan
from reins.changes.spans import CHECK_CALL_ID, Span, is_undone, spans, undone
from reins.core.errors import ReinsError
from reins.core.events import Began, Events, Snapped, Undone, every, latest
from reins.core.snapshots import Reversal, Snapshot
from reins.core.text import shorten
from reins.run import Run
from reins.workspace.snapshots import Snapshots
from reins.workspace.snapshots.entries import ABSENT, Change, digest
from reins.workspace.snapshots.repository import current_head
from reins.workspace.snapshots.store import Store


class UndoUnit(Struct, frozen=True):
    """Events whose changes are undone as one: a task, or all since a rewind's point."""

    reversal: Reversal  # says which events they are; the outcome is filled in later
    spans: list[Span]
    head: str  # the project's commit before the first of the changes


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
            unit = _make_unit(events, spans(events, now), 0, sys.maxsize, undone(events))
        else:
            unit = _last_task(store, events, now)
        return "".join(_diff(store, unit)) if unit else ""

    return await snapshots.use(work)


async def undo(
    run: Run,
    *,
    redo: bool = False,
    dry_run: bool = False,
    background: bool = False,  # also revert the changes that are not certainly the agent's
    force: bool = False,  # although the project's HEAD has moved
) -> Reversal:
    """Revert the latest task whose changes still stand, or take back the latest undo."""
    await tracking.wait_for_snapshots(run)
    if not latest(Snapped, run.events):
        return Reversal(0, redo)
    snapshots, now = _snapshots(run), None
    if not dry_run:
        await _log_all_spans(run)
    events = list(run.events)
    if dry_run:
        now = await _closing_snapshot(snapshots, events)

    def work(store: Store) -> Reversal:
        if redo:
            return _redo(store, run.root, events, dry_run, force)
        unit = _last_task(store, events, now)
        if background:
            unit = _background_leftovers(events, now, unit) or unit
        if not unit:
            return Reversal(0)
        return _revert(store, run.root, unit, dry_run, background, force)

    return await _record(run, await snapshots.use(work))


async def revert_since(run: Run, seq: int) -> Reversal:
    """Revert what the agent changed from this event on: for a rewind, or a new attempt."""
    await _log_all_spans(run)
    events = run.events
    unit = _make_unit(events, spans(events), seq, events[-1].seq + 1, undone(events))
    if not unit.spans and not unit.reversal.gap:
        return Reversal(0)
    reversal = await _snapshots(run).use(lambda store: _revert(store, run.root, unit))
    return await _record(run, reversal)


def _snapshots(run: Run) -> Snapshots:
    if not run.snapshots:
        raise ReinsError(
            "This agent has no tools that change files. Use `reins diff` or `reins undo`."
        )
    return run.snapshots


def _open_span_start(events: Events) -> Snapshot | None:
    """The log's last snapshot, if something of the agent's may have written since."""
    last = latest(Snapped, events)
    if last and (last.when == "before" or last.snapshot.jobs):
        return last.snapshot
    return None


async def _closing_snapshot(snapshots: Snapshots, events: Events) -> Snapshot | None:
    """Take a snapshot, without logging it, if the log's last span is still open."""
    if last := _open_span_start(events):
        return await asyncio.wrap_future(snapshots.take(last))
    return None


async def _log_all_spans(run: Run) -> None:
    """Log a snapshot if the last span is still open, so that the log holds every change."""
    await tracking.wait_for_snapshots(run)
    if _open_span_start(run.events):
        await tracking.snapshot_now(run)


async def _record(run: Run, reversal: Reversal) -> Reversal:
    """Log an undo or redo that took effect, and tell the model of it."""
    reversal = await staged.with_staged(run.root, run.events, reversal)
    if reversal.task and not reversal.dry_run:
        run.record(Undone(reversal))
        run.note("undo", report.note(reversal))
        await _log_all_spans(run)  # so that a job's later changes are told from the undo's
    return reversal


def _make_unit(
    events: Events, all_spans: list[Span], start: int, until: int, undos: list[Reversal]
) -> UndoUnit:
    """Gather the changes of the events from seq `start` up to `until`."""
    befores = [
        event.snapshot
        for event in every(Snapped, events)
        if event.when == "before"
        and event.call_id != CHECK_CALL_ID
        and start <= event.seq < until
        and not is_undone(event.seq, undos)
    ]
    gap = next((snapshot.gap for snapshot in befores if snapshot.gap and not snapshot.named), "")
    prompt = next((shorten(e.prompt, 60) for e in every(Began, events) if e.seq == start), "")
    inside = [span for span in all_spans if start <= span.seq < until]
    head = ""
    if befores:
        head = befores[0].head
    elif inside:
        head = next((e.snapshot.head for e in every(Snapped, events) if e.seq == inside[0].seq), "")
    return UndoUnit(Reversal(start, gap=gap, prompt=prompt, until=until), inside, head)


def _last_task(store: Store, events: Events, now: Snapshot | None) -> UndoUnit | None:
    """The latest task that changed something, or may have, and has not been undone."""
    all_spans, undos = spans(events, now), undone(events)
    starts = [event.seq for event in every(Began, events)]
    for start, until in reversed(list(pairwise([*starts, events[-1].seq + 1]))):
        unit = _make_unit(events, all_spans, start, until, undos)
        # A job that goes on writing must not keep an undone task in the way of older ones.
        include_uncertain = not is_undone(start, undos)
        if unit.reversal.gap or history(store, unit.spans, background=include_uncertain):
            return unit
    return None


def _background_leftovers(
    events: Events, now: Snapshot | None, then: UndoUnit | None
) -> UndoUnit | None:
    """The task of the latest undo, if that kept background changes and no later task has any."""
    *earlier, last = undone(events) or [Reversal(0)]
    if not last.background or (then and then.reversal.task > last.task):
        return None
    return _make_unit(events, spans(events, now, earlier), last.task, last.until, earlier)


def _diff(store: Store, unit: UndoUnit) -> Iterator[str]:
    certain = history(store, unit.spans)
    for steps in certain.values():
        yield from (patch(store.get, change) for change in steps)
    for path, steps in history(store, unit.spans, background=True).items():
        if steps != certain.get(path) and not steps[0].is_folder:
            yield f"# {display_path(path)!r} changed during {report.UNCERTAIN_CAUSES}\n"
    if unit.reversal.gap:
        yield f"# What commands changed is not shown: {unit.reversal.gap}.\n"


def _revert(
    store: Store,
    root: Path,
    unit: UndoUnit,
    dry_run: bool = False,
    background: bool = False,
    force: bool = False,
) -> Reversal:
    """Revert a unit's changes, except at paths that someone else changed too."""
    if not force:
        _require_same_head(root, unit.head)
    possible = history(store, unit.spans, background=True)
    chosen = possible if background else history(store, unit.spans)
    wanted = [Change(path, s[0].new, s[0].old) for path, s in chosen.items() if len(s) == 1]
    planned = plan(os.fsencode(root), wanted, digest if dry_run else store.put)
    done = {change.path for change in planned.changes + planned.already}
    uncertain = {
        path
        for path, steps in possible.items()
        if steps != chosen.get(path) and path not in done and not steps[0].is_folder
    }
    shared = {*planned.conflicts, *(path for path, steps in chosen.items() if len(steps) > 1)}
    planned.conflicts = sorted(shared - uncertain)
    reversal = replace(unit.reversal, background=tuple(map(display_path, sorted(uncertain))))
    return _apply_plan(store, root, planned, replace(reversal, dry_run=dry_run))


def _redo(store: Store, root: Path, events: Events, dry_run: bool, force: bool) -> Reversal:
    if not (stack := undone(events)):
        return Reversal(0, redo=True)
    last = stack[-1]
    if not force:
        _require_same_head(root, last.head)
    before, after = store.listing(last.before), store.listing(last.after)
    wanted = [Change(path, after[path], entry) for path, entry in before.items()]
    planned = plan(os.fsencode(root), wanted, digest if dry_run else store.put)
    reversal = Reversal(last.task, True, prompt=last.prompt, dry_run=dry_run, until=last.until)
    return _apply_plan(store, root, planned, reversal)


def _apply_plan(store: Store, root: Path, planned: Plan, reversal: Reversal) -> Reversal:
    """Carry out a plan, unless this is a dry run, and return `reversal` with the outcome."""
    failed: dict[bytes, str] = {}
    if not reversal.dry_run:
        # With those that are done already, so that a redo also takes back an undo that was killed.
        changes = planned.changes + planned.already
        before = store.put_listing({change.path: change.old for change in changes})
        after = store.put_listing({change.path: change.new for change in changes})
        store.commit(before, after)
        failed = apply(store, os.fsencode(root), planned.changes)
        reversal = replace(reversal, before=before, after=after, head=current_head(root))
    parents = {os.path.dirname(change.path) for change in planned.changes}
    listed = {}
    for change in planned.changes:
        if change.path in failed:
            continue
        if not change.is_folder:
            listed[display_path(change.path)] = change
        elif change.path not in parents:  # a folder is named only if nothing in it is
            listed[display_path(change.path) + "/"] = change
    return replace(
        reversal,
        files=tuple(listed),
        removed=tuple(name for name, change in listed.items() if change.new == ABSENT),
        conflicts=tuple(map(display_path, planned.conflicts)),
        left_out=tuple(map(display_path, planned.left_out)),
        failed=tuple(f"{display_path(path)}: {reason}" for path, reason in failed.items()),
    )


def _require_same_head(root: Path, then: str) -> None:
    if (now := current_head(root)) != then:
        raise ReinsError(
            f"The project's HEAD has moved since, from {then[:8] or 'no commit'} to "
            f"{now[:8] or 'no commit'}, so nothing was changed. Use git, or "
            "`reins undo --force` to change the files and leave the commits as they are."
        )
