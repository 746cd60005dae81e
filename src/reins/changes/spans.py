"""Who changed the files between one snapshot and the next. This is a function of the log alone."""

import os
import re
import sys
from collections.abc import Iterable
from itertools import pairwise
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from reins.core.events import (
    Began,
    Checked,
    Decided,
    Event,
    Events,
    Snapped,
    Stamped,
    Undoing,
    Undone,
    Withheld,
    every,
    latest,
)
from reins.core.snapshots import Reversal, Snapshot

CHECK_CALL_ID = "reins:check"  # in place of a call's id, around a check that Reins runs
APPLY_CALL_ID = "reins:apply"  # the same, around bringing an attempt's changes to the user's files


class Span(Struct, frozen=True):
    """The time between two snapshots in which the agent changed files, or may have."""

    seq: int  # where it begins
    old: str  # the listings at either end
    new: str
    certain: bool  # not if a background job may be the cause, or the call's end is not on record
    began: float  # Unix times. It began no sooner than this
    ended: float
    kind: Literal["edit", "command", "check", "apply"] = "command"
    command: str = ""  # its text, if the log has it
    moves: str = ""  # as in the `Snapshot` at its end
    suspended: str = ""
    stashes: tuple[tuple[str, ...], tuple[str, ...]] = ((), ())  # git's, at either end
    outside: tuple[str, ...] = ()  # the listings of what its commands name outside the workspace
    artifacts: frozenset[bytes] = frozenset()  # files that test runs leave; these always count
    shared: frozenset[bytes] = frozenset()  # paths that another session may have changed

    def names(self, path: bytes) -> bool:
        """Whether the command has this file's name in it."""
        name = re.escape(os.fsdecode(os.path.basename(path)))
        return bool(re.search(rf"(?<![\w.-]){name}(?![\w.-])", self.command))


def spans(
    events: Events, now: Snapshot | None = None, undos: list[Reversal] | None = None
) -> list[Span]:
    """The spans that are not undone, in order. What changed outside them is someone else's doing.

    `now` closes the last one, and `undos` takes the place of the undos in the log.
    """
    outside = _outside_listings(events)
    for layer in every(Withheld, events):  # what changed there never reached the user's files
        events = [event for event in events if not _is_of_layer(event, layer)]
    marks: list[Stamped] = [e for e in events if type(e) in (Snapped, Undoing, Undone)]
    if now:
        marks.append(Snapped(now, "look", at=sys.maxsize))
    ends = _after_snapshots(events)
    runs = (event.run for event in every(Checked, events) if event.run.call_id)
    artifacts = frozenset(os.fsencode(path) for run in runs for path in run.droppings)
    calls = {event.call.id: event for event in every(Decided, events)}
    # A snapshot is logged some time after it was taken, so the event before it bounds that time.
    asked = {event.seq: earlier.at for earlier, event in pairwise(events) if type(event) is Snapped}

    def between(first: Snapped, last: Snapped, certain: bool) -> Span:
        old, new = first.snapshot, last.snapshot
        span = Span(first.seq, old.files, new.files, certain, asked.get(first.seq, 0), last.at)
        stashes = old.stashes, new.stashes
        return replace(span, moves=new.moves, suspended=new.suspended, stashes=stashes)

    found = []
    running_until = 0  # the seq at which the calls that may write anywhere have all ended
    call: Snapped | None = None  # the snapshot before the latest command
    for first, second in pairwise(marks):
        if not isinstance(first, Snapped):
            continue
        old, end = first.snapshot, ends.get(first.seq)
        if first.call_id == CHECK_CALL_ID:
            if end and old.files and end.snapshot.files:
                found.append(replace(between(first, end, False), kind="check", artifacts=artifacts))
        elif end and old.named and end.snapshot.named:  # an edit: only the paths that it names
            edit = between(first, end, True)
            found.append(
                Span(first.seq, old.named, end.snapshot.named, True, edit.began, end.at, "edit")
            )
        elif first.when == "before":  # a command, which may write anywhere
            running_until = max(running_until, end.seq if end else 0)
            call = first
        if isinstance(second, Snapped) and old.files and second.snapshot.files:
            certain = first.seq < running_until
            killed = first.when == "before" and not end and first.call_id != CHECK_CALL_ID
            if certain or killed:
                span = _with_command(between(first, second, certain), call, calls)
                found.append(replace(span, outside=outside.get(call.seq, ()) if call else ()))
            elif old.jobs:
                found.append(between(first, second, False))
    if undos is None:
        undos = undone(events)
    return [span for span in found if span.old != span.new and not is_undone(span.seq, undos)]


def _with_command(span: Span, before: Snapped | None, calls: dict[str, Decided]) -> Span:
    """Add to a span the text of its command. An applied attempt stands for all the earlier ones."""
    if before and before.call_id == APPLY_CALL_ID:
        commands = (call.action.command for call in calls.values() if call.seq < span.seq)
        return replace(span, kind="apply", command="\n".join(commands))
    if before and before.call_id in calls:
        return replace(span, command=calls[before.call_id].action.command)
    return span


def _outside_listings(events: Events) -> dict[int, tuple[str, ...]]:
    """Each call's `Span.outside`, by the seq of the snapshot before it."""
    found: dict[int, tuple[str, ...]] = {}
    since = 0  # where the latest attempt began
    for event in events:
        if type(event) is Withheld:
            since = event.since
        elif type(event) is Snapped and event.call_id == APPLY_CALL_ID:
            found[event.seq] = tuple({key for seq in found if seq >= since for key in found[seq]})
        elif type(event) is Snapped and event.snapshot.outside:
            found[event.seq] = (event.snapshot.outside,)
    return found


def _is_of_layer(event: Event, layer: Withheld) -> bool:
    return type(event) is Snapped and layer.since <= event.seq < layer.seq


def open_span_start(events: Events) -> Snapped | None:
    """The log's last snapshot, if something of the agent's may have written since."""
    last = latest(Snapped, events)
    if last and (last.when == "before" or last.snapshot.jobs):
        return last
    return None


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
        if type(event) is Undone and not event.reversal.unfinished:
            # A redo takes back the undo of the same events, and a wider undo of them replaces it.
            new = event.reversal
            stack = [old for old in stack if (old.task, old.until) != (new.task, new.until)]
            if not new.redo:
                stack.append(new)
    return stack


def unfinished(events: Events) -> Undoing | Undone | None:
    """The last record of the latest undo or redo that failed or was cut off, if there is one."""
    stack: list[Undoing | Undone] = []
    for event in events:
        if type(event) is Undoing or type(event) is Undone:
            new = event.reversal
            stack = [
                old
                for old in stack
                if not (new.task <= old.reversal.task and old.reversal.until <= new.until)
            ]
            if new.unfinished:
                stack.append(event)
    return stack[-1] if stack else None
