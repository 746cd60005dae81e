"""The exact body of every request, in space and time that grow with the log and not with their sum.

A body is cut into pieces, and each different piece is stored once. A request is then stored as
two edits to the pieces of the one before: to its settings, and to its list of messages.
"""

import re

from msgspec.structs import replace

from reins.core.conversation import request_for
from reins.core.events import (
    Briefed,
    Cleared,
    Compacted,
    Event,
    Events,
    Replied,
    Requested,
    Rewound,
)
from reins.models import request_body

Edit = tuple[int, int, list[int]]  # where, how many pieces to take out, and those to put in

_MESSAGES = re.compile(rb'"(?:messages|input)":\[')
_REWRITES = (Briefed, Cleared, Compacted, Rewound)
_TURNS = 2  # no wire format changes a message that is further back than this many replies


class Bodies:
    def __init__(self) -> None:
        self._numbers: dict[bytes, int] = {}

    @property
    def pieces(self) -> list[str]:
        return [piece.decode() for piece in self._numbers]

    def edits(self, events: Events) -> list[tuple[Edit, Edit]]:
        """One pair for each request of a log."""
        edits = []
        settings: list[bytes] = []
        messages: list[bytes] = []
        frame: list[Event] = list(events[:1])  # the session's id and brief are in every body
        replies: list[int] = []  # where each is, since the history was last rewritten
        last = 0
        for index, event in enumerate(events):
            if type(event) is Requested:
                earlier = events[last]
                settled = [at for at in replies[-_TURNS - 1 :] if at < last][-_TURNS:]
                if len(settled) == _TURNS and _extends(event, earlier):
                    # Only the end can have changed, so the last turns stand in for the history.
                    assert isinstance(earlier, Requested)
                    _, old = _body(earlier, [*frame, *events[settled[0] : last]])
                    head, new = _body(event, [*frame, *events[settled[0] : index]])
                else:
                    old, (head, new) = messages, _body(event, events[:index])
                edits.append((self._edit(settings, settings, head), self._edit(messages, old, new)))
                last = index
            elif type(event) is Replied and not event.aside:
                replies.append(index)
            elif type(event) in _REWRITES:
                replies = []
                frame += [event] if type(event) is Briefed else []
        return edits

    def _edit(self, whole: list[bytes], old: list[bytes], new: list[bytes]) -> Edit:
        """Do to `whole` what turns `old` into `new`. It ends as `old` does."""
        start = _shared(old, new)
        end = _shared(old[start:][::-1], new[start:][::-1])
        added = new[start : len(new) - end]
        at, removed = len(whole) - len(old) + start, len(old) - start - end
        whole[at : at + removed] = added
        return at, removed, [self._numbers.setdefault(p, len(self._numbers)) for p in added]


def _extends(request: Requested, earlier: Event) -> bool:
    """Whether the messages that they share are written in the same way in both."""
    return (
        isinstance(earlier, Requested)
        and earlier.prompt is None
        and request.prompt is None
        and earlier.model == request.model
        and replace(earlier.sampling, max_output=0) == replace(request.sampling, max_output=0)
    )


def _body(request: Requested, before: Events) -> tuple[list[bytes], list[bytes]]:
    """The pieces before the messages, and from there on."""
    body = request_body(request.model, request_for(request, before))
    found = _MESSAGES.search(body)
    at = found.end() if found else 0
    return _cut(body[:at]), _cut(body[at:])


def _cut(data: bytes) -> list[bytes]:
    """After each string that ends a field, so that a text is one piece wherever it stands."""
    return data.replace(b'",', b'"\0,').replace(b'"}', b'"\0}').split(b"\0")


def _shared(old: list[bytes], new: list[bytes]) -> int:
    if old == new:
        return len(old)
    differing = (n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differing, min(len(old), len(new)))
