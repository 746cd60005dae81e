"""The exact body of every request, in space and time that grow with the log and not with their sum.

A body is cut into pieces, and each different piece is stored once. A request is then stored as
two edits to the pieces of the one before: to its settings, and to its list of messages.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from msgspec.structs import replace

from reins.core.conversation import request_for
from reins.core.events import (
    Briefed,
    Cleared,
    Compacted,
    Events,
    Noted,
    Omitted,
    Replied,
    Requested,
    Rewound,
    Said,
)
from reins.models.factory import request_body

Edit = tuple[int, int, list[int]]  # where, how many pieces to take out, and those to put in
_Source = tuple[Requested, Events]

_MESSAGES = re.compile(rb'"(?:messages|input)":\[')
_TURNS = 2  # no wire format changes a message that is further back than this many replies


class Bodies:
    """Collects the pieces of the request bodies of a session and its subagents."""

    def __init__(self) -> None:
        self._numbers: dict[bytes, int] = {}

    @property
    def pieces(self) -> list[str]:
        return [piece.decode() for piece in self._numbers]

    def edits(self, events: Events) -> list[tuple[Edit, Edit]]:
        """For each request of a log, the edit to the settings and the edit to the messages."""
        edits = []
        settings: list[bytes] = []
        messages: list[bytes] = []
        for earlier, current in _comparisons(events):
            old = messages
            if earlier:
                _, old = _body(*earlier)
            head, new = _body(*current)
            edits.append((self._edit(settings, settings, head), self._edit(messages, old, new)))
        return edits

    def _edit(self, whole: list[bytes], old: list[bytes], new: list[bytes]) -> Edit:
        """Apply to `whole` the edit that turns `old` into `new`. `old` is the end of `whole`."""
        start = _common_prefix_length(old, new)
        end = _common_prefix_length(old[start:][::-1], new[start:][::-1])
        added = new[start : len(new) - end]
        at, removed = len(whole) - len(old) + start, len(old) - start - end
        whole[at : at + removed] = added
        return at, removed, [self._numbers.setdefault(p, len(self._numbers)) for p in added]


def _comparisons(events: Events) -> Iterator[tuple[_Source | None, _Source]]:
    """For each request, the one before it and itself, each with the events to build it from.

    If it only extends the one before, then only the end can differ, and the last few turns stand
    in for the history in both. Otherwise it is built whole, to be compared with the whole.
    """
    frame = list(events[:1])  # the session's id and its brief are in every body
    turns: list[int] = []  # the replies that end a turn, since a result or a message follows
    reply = 0  # a reply that nothing follows yet
    last = start = 0  # the request before, and the first of its last turns; 0 if there is none
    for index, event in enumerate(events):
        if type(event) is Requested:
            earlier = events[last]
            if start and type(earlier) is Requested and _extends(event, earlier):
                old, new = ([*frame, *events[start:end]] for end in (last, index))
                yield (earlier, old), (event, new)
            else:
                yield None, (event, events[:index])
            last, start = index, 0
            if len(turns) >= _TURNS:
                start = turns[-_TURNS]
        elif type(event) is Replied and not event.aside:
            if event.reply.calls:
                turns.append(index)
                reply = 0
            else:
                reply = index
        elif reply and type(event) in (Said, Noted):
            turns.append(reply)
            reply = 0
        elif type(event) in (Compacted, Rewound):
            turns, reply, start = [], 0, 0
        elif type(event) in (Briefed, Cleared, Omitted):  # the turns stay, but are written anew
            start = 0
            if type(event) is not Cleared:
                frame.append(event)


def _extends(request: Requested, earlier: Requested) -> bool:
    """Whether the messages that they share are written in the same way in both."""
    return (
        earlier.prompt is None
        and request.prompt is None
        and earlier.model == request.model
        and replace(earlier.sampling, max_output=0) == replace(request.sampling, max_output=0)
    )


def _body(request: Requested, before: Events) -> tuple[list[bytes], list[bytes]]:
    """The pieces before the messages, and from there on."""
    body = request_body(request.model, request_for(request, before))
    found = _MESSAGES.search(body)
    at = found.end() if found else 0
    return _split(body[:at]), _split(body[at:])


@lru_cache(maxsize=4)  # the settings are nearly always the same
def _split(data: bytes) -> list[bytes]:
    """Split after each string that ends a field, so a text is one piece wherever it stands."""
    return data.replace(b'",', b'"\0,').replace(b'"}', b'"\0}').split(b"\0")


def _common_prefix_length(old: list[bytes], new: list[bytes]) -> int:
    if old == new:
        return len(old)
    differing = (n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differing, min(len(old), len(new)))
