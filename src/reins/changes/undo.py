"""Diff, undo and redo."""

import asyncio
import os
import sys
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from reins.changes import report, tracking
from reins.changes.history import history, shown
from reins.changes.patch import patch
from reins.changes.restore import Plan, apply, plan
from reins.changes.spans import CHECK, Span, covered, spans, undone
from reins.core.errors import ReinsError
from reins.core.events import Began, Events, Snapped, Undone, every, latest
from reins.core.snapshots import Reversal, Snapshot
from reins.core.text import shorten
from reins.run import Run
from reins.workspace.snapshots import Snapshots
from reins.workspace.snapshots.entries import ABSENT, Change, digest
from reins.workspace.snapshots.store import Store
from reins.workspace.snapshots.take import current_head


class Stretch(Struct, frozen=True):
    """Events whose changes are undone as one: a task, or all since a rewind's point."""

    blank: Reversal  # says which events they are
    spans: list[Span]
    head: str  # the project's commit before the first of the changes


async def diff(run: Run, *, whole_session: bool = False) -> str:
    """What the next undo would revert, or all that the session changed and that still stands."""
    await tracking.settle(run)
    return await diff_of(_snapshots(run), list(run.events), whole_session=whole_session)


async def diff_of(snapshots: Snapshots, events: Events, *, whole_session: bool = False) -> str:
    """As `diff`, from a log that another process may have open."""
    if not latest(Snapped, events):
        return ""
    now = await _closing_snapshot(snapshots, events)

    def work(store: Store) -> str:
        whole = _stretch(events, spans(events, now), 0, sys.maxsize, undone(events))
        stretch = whole if whole_session else _last_task(store, events, now)
        return "".join(_diff(store, stretch)) if stretch else ""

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
    await tracking.settle(run)
    if not latest(Snapped, run.events):
        return Reversal(0, redo)
    if not dry_run:
        await _log_all_spans(run)
    events, snapshots = list(run.events), _snapshots(run)
    now = await _closing_snapshot(snapshots, events) if dry_run else None

    def work(store: Store) -> Reversal:
        if redo:
            return _redo(store, run.root, events, dry_run, force)
        stretch = _last_task(store, events, now)
        if background:
            stretch = _left_behind(events, now, stretch) or stretch
        if not stretch:
            return Reversal(0)
        return _revert(store, run.root, stretch, dry_run, background, force)

    return await _record(run, await snapshots.use(work))


async def revert_since(run: Run, seq: int) -> Reversal:
    """Revert what the agent changed from this event on: for a rewind, or a new attempt."""
    await _log_all_spans(run)
    events = run.events
    stretch = _stretch(events, spans(events), seq, events[-1].seq + 1, undone(events))
    if not stretch.spans and not stretch.blank.gap:
        return Reversal(0)
    reversal = await _snapshots(run).use(lambda store: _revert(store, run.root, stretch))
    return await _record(run, reversal)


def _snapshots(run: Run) -> Snapshots:
    if not run.snapshots:
        raise ReinsError(
            "This agent has no tools that change files. Use `reins diff` or `reins undo`."
        )
    return run.snapshots


def _open_span(events: Events) -> Snapshot | None:
    """The log's last snapshot, if something of the agent's may have written since."""
    last = latest(Snapped, events)
    return last.snapshot if last and (last.when == "before" or last.snapshot.jobs) else None


async def _closing_snapshot(snapshots: Snapshots, events: Events) -> Snapshot | None:
    last = _open_span(events)
    return await asyncio.wrap_future(snapshots.take(last)) if last else None


async def _log_all_spans(run: Run) -> None:
    await tracking.settle(run)
    if _open_span(run.events):
        await tracking.look(run)


async def _record(run: Run, reversal: Reversal) -> Reversal:
    if reversal.task and not reversal.dry_run:
        run.record(Undone(reversal))
        run.note("undo", report.note(reversal))
        await _log_all_spans(run)  # so that a job's later changes are told from the undo's
    return reversal


def _stretch(
    events: Events, standing: list[Span], start: int, until: int, gone: list[Reversal]
) -> Stretch:
    befores = [
        event.snapshot
        for event in every(Snapped, events)
        if event.when == "before"
        and event.call_id != CHECK
        and start <= event.seq < until
        and not covered(event.seq, gone)
    ]
    gap = next((snapshot.gap for snapshot in befores if snapshot.gap and not snapshot.named), "")
    prompt = next((shorten(e.prompt, 60) for e in every(Began, events) if e.seq == start), "")
    inside = [span for span in standing if start <= span.seq < until]
    earlier = (e.snapshot for e in every(Snapped, events) if inside and e.seq == inside[0].seq)
    head = next((snapshot.head for snapshot in (*befores[:1], *earlier)), "")
    return Stretch(Reversal(start, gap=gap, prompt=prompt, until=until), inside, head)


def _last_task(store: Store, events: Events, now: Snapshot | None) -> Stretch | None:
    """The latest task that changed something, or may have, and has not been undone."""
    standing, gone = spans(events, now), undone(events)
    starts = [event.seq for event in every(Began, events)]
    for start, until in reversed(list(pairwise([*starts, events[-1].seq + 1]))):
        stretch = _stretch(events, standing, start, until, gone)
        # A job that goes on writing must not keep an undone task in the way of older ones.
        doubtful_too = not covered(start, gone)
        if stretch.blank.gap or history(store, stretch.spans, background=doubtful_too):
            return stretch
    return None


def _left_behind(events: Events, now: Snapshot | None, then: Stretch | None) -> Stretch | None:
    """The task of the latest undo, if that kept background changes and no later task has any."""
    *earlier, last = undone(events) or [Reversal(0)]
    if not last.background or (then and then.blank.task > last.task):
        return None
    return _stretch(events, spans(events, now, earlier), last.task, last.until, earlier)


def _diff(store: Store, stretch: Stretch) -> Iterator[str]:
    certain = history(store, stretch.spans)
    for steps in certain.values():
        yield from (patch(store.get, change) for change in steps)
    for path, steps in history(store, stretch.spans, background=True).items():
        if steps != certain.get(path) and not steps[0].of_folder:
            yield f"# {shown(path)!r} changed during {report.DOUBTFUL}\n"
    if stretch.blank.gap:
        yield f"# What commands changed is not shown: {stretch.blank.gap}.\n"


def _revert(
    store: Store,
    root: Path,
    stretch: Stretch,
    dry_run: bool = False,
    background: bool = False,
    force: bool = False,
) -> Reversal:
    if not force:
        _stop_if_moved(root, stretch.head)
    possible = history(store, stretch.spans, background=True)
    chosen = possible if background else history(store, stretch.spans)
    wanted = [Change(path, s[0].new, s[0].old) for path, s in chosen.items() if len(s) == 1]
    planned = plan(os.fsencode(root), wanted, digest if dry_run else store.put)
    done = {change.path for change in planned.changes + planned.already}
    doubtful = {
        path
        for path, steps in possible.items()
        if steps != chosen.get(path) and path not in done and not steps[0].of_folder
    }
    shared = {*planned.conflicts, *(path for path, steps in chosen.items() if len(steps) > 1)}
    planned.conflicts = sorted(shared - doubtful)
    blank = replace(stretch.blank, background=tuple(map(shown, sorted(doubtful))))
    return _carry_out(store, root, planned, replace(blank, dry_run=dry_run))


def _redo(store: Store, root: Path, events: Events, dry_run: bool, force: bool) -> Reversal:
    if not (stack := undone(events)):
        return Reversal(0, redo=True)
    last = stack[-1]
    if not force:
        _stop_if_moved(root, last.head)
    before, after = store.listing(last.before), store.listing(last.after)
    wanted = [Change(path, after[path], entry) for path, entry in before.items()]
    planned = plan(os.fsencode(root), wanted, digest if dry_run else store.put)
    blank = Reversal(last.task, True, prompt=last.prompt, dry_run=dry_run, until=last.until)
    return _carry_out(store, root, planned, blank)


def _carry_out(store: Store, root: Path, planned: Plan, blank: Reversal) -> Reversal:
    failed: dict[bytes, str] = {}
    if not blank.dry_run:
        # With those that are done already, so that a redo also takes back an undo that was killed.
        changes = planned.changes + planned.already
        before = store.put_listing({change.path: change.old for change in changes})
        after = store.put_listing({change.path: change.new for change in changes})
        store.commit(before, after)
        failed = apply(store, os.fsencode(root), planned.changes)
        blank = replace(blank, before=before, after=after, head=current_head(root))
    parents = {os.path.dirname(change.path) for change in planned.changes}
    listed = {
        shown(change.path) + "/" * change.of_folder: change
        for change in planned.changes
        if change.path not in failed and not (change.of_folder and change.path in parents)
    }
    return replace(
        blank,
        files=tuple(listed),
        removed=tuple(name for name, change in listed.items() if change.new == ABSENT),
        conflicts=tuple(map(shown, planned.conflicts)),
        left_out=tuple(map(shown, planned.left_out)),
        failed=tuple(f"{shown(path)}: {reason}" for path, reason in failed.items()),
    )


def _stop_if_moved(root: Path, then: str) -> None:
    if (now := current_head(root)) != then:
        raise ReinsError(
            f"The project's HEAD has moved since, from {then[:8] or 'no commit'} to "
            f"{now[:8] or 'no commit'}, so nothing was changed. Use git, or "
            "`reins undo --force` to change the files and leave the commits as they are."
        )
