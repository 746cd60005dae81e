"""Turns spans (see `spans.py`) into the net changes that the agent made to each path."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from reins.changes.spans import Span
from reins.workspace.snapshots.entries import Change, compare

if TYPE_CHECKING:
    from reins.workspace.snapshots.store import Store

# A change that goes on from the one before is merged with it. So a path has several only if
# someone else changed it in between.
History = dict[bytes, list[Change]]


def history(store: "Store", spans: Iterable[Span], *, background: bool = False) -> History:
    """Return each path's net changes over the spans. `background` includes uncertain spans."""
    found: History = {}
    for span in spans:
        if span.certain or background or span.artifacts:
            for change in compare(store.listing, span.old, span.new):
                counts = span.certain or background or change.path in span.artifacts
                if counts and (change.path in found or not span.of_check):
                    _add(found.setdefault(change.path, []), change)
    net: History = {}
    for path, steps in sorted(found.items()):
        if changes := [change for change in steps if change.old != change.new]:
            net[path] = changes
    return net


def _add(steps: list[Change], change: Change) -> None:
    if not steps or steps[-1].new not in (change.old, change.new):
        steps.append(change)
    elif steps[-1].new == change.old:  # or else it is the same write, seen by an overlapping span
        last = steps[-1]
        steps[-1] = Change(change.path, last.old, change.new, last.ignored and change.ignored)


def display_path(path: bytes) -> str:
    """Return a path as text that any log can hold, with bytes that are not UTF-8 escaped."""
    return path.decode(errors="backslashreplace")
