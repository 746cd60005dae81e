"""Which events an undo or a diff is about: a task, or all since a rewind's point."""

from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from reins.changes.history import history
from reins.changes.spans import CHECK_CALL_ID, Span, is_undone, spans, undone
from reins.core.events import Began, Events, Snapped, every
from reins.core.snapshots import Reversal, Snapshot
from reins.core.text import shorten
from reins.workspace.snapshots.store import Store


class UndoUnit(Struct, frozen=True):
    """Events whose changes are undone as one."""

    reversal: Reversal  # says which events they are; the outcome is filled in later
    spans: list[Span]
    head: str  # the project's commit before the first of the changes
    earlier: Reversal | None = None  # an undo of the same events, which this one widens


def make_unit(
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


def last_task(store: Store, events: Events, now: Snapshot | None) -> UndoUnit | None:
    """The latest task that changed something, or may have, and has not been undone."""
    all_spans, undos = spans(events, now), undone(events)
    starts = [event.seq for event in every(Began, events)]
    for start, until in reversed(list(pairwise([*starts, events[-1].seq + 1]))):
        unit = make_unit(events, all_spans, start, until, undos)
        # A job that goes on writing must not keep an undone task in the way of older ones.
        include_uncertain = not is_undone(start, undos)
        if unit.reversal.gap or history(store, unit.spans, background=include_uncertain):
            return unit
    return None


def background_leftovers(
    events: Events, now: Snapshot | None, then: UndoUnit | None
) -> UndoUnit | None:
    """The task of the latest undo, if that kept background changes and no later task has any."""
    *earlier, last = undone(events) or [Reversal(0)]
    if not last.background or (then and then.reversal.task > last.task):
        return None
    unit = make_unit(events, spans(events, now, earlier), last.task, last.until, earlier)
    return replace(unit, earlier=last)
