"""Turns spans (see `spans.py`) into the net changes that the agent made to each path."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from reins.changes.spans import Span
from reins.workspace.snapshots.entries import Change, compare

if TYPE_CHECKING:
    from reins.workspace.snapshots.store import Store

# A change that goes on from the one before is merged with it. So a path has several only if
# someone else changed it in between.
History = dict[bytes, list[Change]]


def history(store: "Store", spans: Iterable[Span], *, background: bool = False) -> History:
    """Return each path's net changes over the spans. `background` includes the doubtful ones."""
    return merge(c for _, changes in by_span(store, spans, background) for c in changes)


def by_span(
    store: "Store", spans: Iterable[Span], background: bool, checks: bool = False
) -> Iterator[tuple[Span, list[Change]]]:
    """Each span with its changes. Without `checks`, a check's count only on top of the agent's."""
    touched: set[bytes] = set()
    for span in spans:
        changes = _changes_in(store, span, background)
        if span.kind == "check" and not checks:
            changes = [change for change in changes if change.path in touched]
        touched.update(change.path for change in changes)
        yield span, changes


def _changes_in(store: "Store", span: Span, background: bool) -> list[Change]:
    """The changes in one span that are certainly the agent's; with `background`, all of them."""
    if not (span.certain or background or span.artifacts):
        return []
    changes = list(compare(store.listing, span.old, span.new))
    if background:
        return changes
    doubtful = span.shared.union(store.listing(span.suspended))
    return [
        change
        for change in changes
        if (span.certain or change.path in span.artifacts) and change.path not in doubtful
    ]


def merge(changes: Iterable[Change]) -> History:
    """Join changes, which are given oldest first, into the net changes of each path."""
    found: History = {}
    for change in changes:
        _add(found.setdefault(change.path, []), change)
    net: History = {}
    for path, steps in sorted(found.items()):
        if real := [change for change in steps if change.old != change.new]:
            net[path] = real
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
