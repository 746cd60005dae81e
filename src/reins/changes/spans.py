"""Who changed the files between one snapshot and the next. This is a function of the log alone."""

import os
from collections.abc import Iterable
from itertools import pairwise

from msgspec import Struct

from reins.core.events import Began, Checked, Event, Events, Snapped, Undone, Withheld, every
from reins.core.snapshots import Reversal, Snapshot

CHECK_CALL_ID = "reins:check"  # in place of a call's id, around a check that Reins runs


class Span(Struct, frozen=True):
    """The time between two snapshots in which the agent changed files, or may have."""

    seq: int  # where it begins
    old: str  # the listings at either end
    new: str
    certain: bool  # not if a background job may be the cause, or the call's end is not on record
    of_check: bool = False  # it counts only for paths that the agent had changed before
    artifacts: frozenset[bytes] = frozenset()  # files that test runs leave; these always count


def spans(
    events: Events, now: Snapshot | None = None, undos: list[Reversal] | None = None
) -> list[Span]:
    """The spans that are not undone, in order. What changed outside them is someone else's doing.

    `now` closes the last one, and `undos` takes the place of the undos in the log.
    """
    for layer in every(Withheld, events):  # what changed there never reached the user's files
        events = [event for event in events if not _is_of_layer(event, layer)]
    marks: list[Snapped | Undone] = [e for e in events if type(e) is Snapped or type(e) is Undone]
    if now:
        marks.append(Snapped(now, "look"))
    ends = _after_snapshots(events)
    runs = (event.run for event in every(Checked, events) if event.run.call_id)
    artifacts = frozenset(os.fsencode(path) for run in runs for path in run.droppings)
    found = []
    running_until = 0  # the seq at which the calls that may write anywhere have all ended
    for first, second in pairwise(marks):
        if not isinstance(first, Snapped):
            continue
        old, end = first.snapshot, ends.get(first.seq)
        if first.call_id == CHECK_CALL_ID:
            if end and old.files and end.snapshot.files:
                found.append(Span(first.seq, old.files, end.snapshot.files, False, True, artifacts))
        elif end and old.named and end.snapshot.named:  # an edit: only the paths that it names
            found.append(Span(first.seq, old.named, end.snapshot.named, True))
        elif end:  # a command, which may write anywhere
            running_until = max(running_until, end.seq)
        if isinstance(second, Snapped) and old.files and second.snapshot.files:
            certain = first.seq < running_until
            killed = first.when == "before" and not end and first.call_id != CHECK_CALL_ID
            if certain or killed or old.jobs:
                found.append(Span(first.seq, old.files, second.snapshot.files, certain))
    if undos is None:
        undos = undone(events)
    return [span for span in found if span.old != span.new and not is_undone(span.seq, undos)]


def _is_of_layer(event: Event, layer: Withheld) -> bool:
    return type(event) is Snapped and layer.since <= event.seq < layer.seq


def is_undone(seq: int, reversals: Iterable[Reversal]) -> bool:
    """Whether one of these undos covers the event with this seq."""
    return any(reversal.task <= seq < reversal.until for reversal in reversals)


def _after_snapshots(events: Events) -> dict[int, Snapped]:
    """The snapshot after each call, by the seq of the one before it."""
    ends = {}
    running: dict[str, int] = {}
    for event in events:
        if type(event) is Began:
            running.clear()
        elif type(event) is Snapped and event.when == "before":
            running[event.call_id] = event.seq
        elif type(event) is Snapped and event.when == "after" and event.call_id in running:
            ends[running.pop(event.call_id)] = event
    return ends


def undone(events: Events) -> list[Reversal]:
    """The undos that have not been redone, the latest last."""
    stack: list[Reversal] = []
    for event in events:
        if type(event) is Undone:
            # A redo takes back the undo of the same events, and a wider undo of them replaces it.
            new = event.reversal
            stack = [old for old in stack if (old.task, old.until) != (new.task, new.until)]
            if not new.redo:
                stack.append(new)
    return stack
