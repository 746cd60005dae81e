"""What happened to each path over some spans."""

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
    """With `background`, the spans that are not certain count too."""
    found: History = {}
    for span in spans:
        if span.certain or background or span.litter:
            for change in compare(store.listing, span.old, span.new):
                counts = span.certain or background or change.path in span.litter
                if counts and (change.path in found or not span.of_check):
                    _add(found.setdefault(change.path, []), change)
    net = {path: [c for c in steps if c.old != c.new] for path, steps in sorted(found.items())}
    return {path: steps for path, steps in net.items() if steps}


def _add(steps: list[Change], change: Change) -> None:
    if not steps or steps[-1].new not in (change.old, change.new):
        steps.append(change)
    elif steps[-1].new == change.old:  # or else it is the same write, seen by an overlapping span
        last = steps[-1]
        steps[-1] = Change(change.path, last.old, change.new, last.ignored and change.ignored)


def shown(path: bytes) -> str:
    """A path as text that any log can hold."""
    return path.decode(errors="backslashreplace")
