"""What each task of a session changed, and which calls changed each file."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from reins.changes.history import by_span, display_path
from reins.changes.spans import spans
from reins.changes.undo import diff_of
from reins.core.conversation import events_in_effect
from reins.core.errors import ReinsError
from reins.core.events import (
    Began,
    Decided,
    Ended,
    Events,
    Opened,
    Snapped,
    Withheld,
    every,
    latest,
)
from reins.core.history import exchanges, label
from reins.core.text import printable
from reins.frontends.exports.diffs import Diff, FileDiff, parse
from reins.workspace.places import project_state
from reins.workspace.snapshots import Snapshots
from reins.workspace.snapshots.store import Store

Write = tuple[str, str]  # a path, and the id of a call that changed it


def tasks_in(events: Events) -> Iterator[tuple[Began, Events]]:
    """Each task's start, and its events."""
    starts = [(event, index) for index, event in enumerate(events) if type(event) is Began]
    ends = [index for _, index in starts[1:]] + [len(events)]
    for (began, start), end in zip(starts, ends, strict=False):
        last = (index + 1 for index in range(start, end) if type(events[index]) is Ended)
        yield began, events[start : next(last, end)]


async def diffs_of(events: Events, saved: str | None = None) -> dict[int, Diff]:
    """Each task's diff, by the seq of its start. `saved` stands in for the snapshots."""
    opened = latest(Opened, events[:1])
    root = Path(opened.cwd if opened else "")
    store = project_state(root) / "snapshots"
    snapshots, diffs = Snapshots(root, store), {}
    try:
        for began, task in tasks_in(events):
            ended = latest(Ended, task)
            if ended and not ended.conclusion.changed_files:
                continue
            text, writes = saved, list[Write]()
            if text is None and store.exists():
                with suppress(ReinsError):  # old snapshots are pruned
                    text, writes = await _from_snapshots(snapshots, task)
            diffs[began.seq] = _diff(task, text, writes)
    finally:
        await snapshots.close()
    return diffs


async def _from_snapshots(snapshots: Snapshots, task: Events) -> tuple[str, list[Write]]:
    text = await diff_of(snapshots, task, whole_session=True)
    return text, await snapshots.use(lambda store: list(_writes(store, task)))


def _writes(store: Store, task: Events) -> Iterator[Write]:
    """An attempt that was kept counts call by call, although it reached the files all at once."""
    task = [event for event in events_in_effect(task) if type(event) is not Withheld]
    starts = [event for event in every(Snapped, task) if event.when == "before"]
    for span, changes in by_span(store, spans(task), background=False):
        if found := bisect_right(starts, span.seq, key=lambda event: event.seq):
            yield from ((display_path(c.path), starts[found - 1].call_id) for c in changes)


def _diff(task: Events, text: str | None, writes: list[Write]) -> Diff:
    """Without `text`, the diffs that the log has of edits are joined."""
    results = exchanges(events_in_effect(task))  # not those of an attempt that was given up
    edits = {call.id: result.outcome.diff for call, result in results if result.outcome.diff}
    if text is None:
        diff = parse(*edits.values())
        _add_unseen(diff, task)
    else:
        diff = parse(text)
    writes += [(file.path, call_id) for call_id in edits for file in parse(edits[call_id]).files]
    # A patch is decided on file by file, but is named as the model wrote it.
    labels = {call.id: label(call, 60) for call, _ in results}
    decisions = {event.call.id: event for event in every(Decided, task)}
    calls = defaultdict(set)
    for path, call_id in writes:
        if decided := decisions.get(call_id):
            calls[path].add((decided.seq, labels.get(call_id) or label(decided.call, 60)))
    for file in diff.files:
        file.calls = sorted(calls[file.path])
    return diff


def _add_unseen(diff: Diff, task: Events) -> None:
    """Say what a diff that was made from the log alone may lack."""
    if any(d.action.kind != "edit" and not d.decision.read_only for d in every(Decided, task)):
        diff.notes.append(
            "The snapshots are not here, so this has the edits only, not what commands changed."
        )
    if ended := latest(Ended, task):
        shown = {file.path for file in diff.files}
        changed = map(printable, ended.conclusion.changed_files)
        unseen = (path for path in changed if path not in shown)
        diff.files += [FileDiff(path, notes=["Its diff is not in the log."]) for path in unseen]
