"""What fills the window, by kind and by item, now or at every request of a session.

A result is stale once it no longer describes the files: the file that it shows has changed, or
the command that it came from has been run again.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Literal, get_args

from msgspec.structs import replace

from reins.core.conversation import events_in_effect
from reins.core.events import (
    Briefed,
    Cleared,
    Compacted,
    Event,
    Events,
    Noted,
    Replied,
    Requested,
    Returned,
    Rewound,
    Said,
)
from reins.core.history import label, subject
from reins.core.messages import Call, ToolResult, UserText, Value
from reins.core.text import shorten
from reins.core.tokens import estimate_message, estimate_text, estimate_tool

Kind = Literal["instructions", "tools", "memory", "messages", "results", "stale"]
KINDS: tuple[Kind, ...] = get_args(Kind)
NAMES: dict[Kind, str] = {kind: kind for kind in KINDS}
NAMES |= {"tools": "tool definitions", "stale": "stale results"}


class Piece(Value, frozen=True):
    """One thing in the context window. Its size is estimated from its text."""

    seq: int  # of the event that it came from
    kind: Kind
    label: str
    tokens: int


def breakdown(events: Events) -> list[Piece]:
    """The pieces that the model would read if it were asked now."""
    return _replay(events_in_effect(events)).all()


def totals(pieces: list[Piece]) -> dict[Kind, int]:
    """The tokens of these pieces, by kind."""
    return {kind: sum(piece.tokens for piece in pieces if piece.kind == kind) for kind in KINDS}


def timeline(events: Events) -> Iterator[tuple[Requested, list[Piece], list[Piece]]]:
    """Each request, with the pieces that came and that went since the one before it."""
    window = _Window()
    for index, event in enumerate(events):
        if type(event) is Requested:
            added = [piece for piece, move in window.moves.items() if move > 0]
            removed = [piece for piece, move in window.moves.items() if move < 0]
            yield event, added, removed
            window.moves.clear()
        elif type(event) is Rewound:
            window.moves.subtract(window.all())
            moves, window = window.moves, _replay(events_in_effect(events[: index + 1]))
            window.moves.update(moves)
        else:
            window.apply(event)


def _replay(events: Events) -> "_Window":
    window = _Window()
    for event in events:
        window.apply(event)
    return window


class _Window:
    """The conversation's pieces, as events arrive."""

    def __init__(self) -> None:
        self.brief: list[Piece] = []
        self.pieces: dict[int, Piece] = {}
        self.moves: Counter[Piece] = Counter()  # 1 for a piece that came, -1 for one that went
        self._calls: dict[str, Call] = {}
        self._pinned: dict[tuple[str, str], int] = {}
        self._latest_results: dict[str, int] = {}  # their seqs, by command
        self._shown: dict[str, tuple[str, list[int]]] = {}  # a file's hash, and results showing it

    def all(self) -> list[Piece]:
        return [*self.brief, *self.pieces.values()]

    def apply(self, event: Event) -> None:
        match event:
            case Briefed():
                self._set_brief(event)
            case Said(message=message):
                name = f"user: {shorten(message.text, 60)}"
                self._put(Piece(event.seq, "messages", name, estimate_message(message)))
            case Replied(reply=reply, aside=False):
                self._calls = {call.id: call for call in reply.calls}
                name = shorten(f"model: {reply.text or ', '.join(map(label, reply.calls))}", 70)
                self._put(Piece(event.seq, "messages", name, estimate_message(reply)))
            case Returned() if event.call_id in self._calls:
                self._add_result(self._calls[event.call_id], event)
            case Noted():
                self._add_note(event)
            case Cleared():
                for seq, stub in event.stubs:
                    if old := self.pieces.get(seq):
                        size = estimate_message(ToolResult("", stub))
                        self._put(Piece(seq, "results", f"cleared: {old.label}", size))
                cleared = {seq for seq, _ in event.stubs}
                self._latest_results = {
                    key: seq for key, seq in self._latest_results.items() if seq not in cleared
                }
                for _, seqs in self._shown.values():
                    seqs[:] = set(seqs) - cleared
            case Compacted(summary=summary):
                for seq in self.pieces.keys() - self._pinned.values():
                    self.moves[self.pieces.pop(seq)] -= 1
                size = estimate_message(UserText(summary.text, summary.media))
                self._put(Piece(event.seq, "messages", "summary", size))

    def _set_brief(self, brief: Briefed) -> None:
        self.moves.subtract(self.brief)
        self.brief = [
            Piece(brief.seq, "instructions", "system prompt", estimate_text(brief.system))
        ]
        self.brief += [Piece(brief.seq, "tools", t.name, estimate_tool(t)) for t in brief.tools]
        self.moves.update(self.brief)

    def _add_note(self, note: Noted) -> None:
        kind: Kind = "messages"
        if note.pinned:
            self._pinned[note.topic, note.source] = note.seq
            kind = "instructions"
            if note.topic == "instructions":  # a file such as AGENTS.md
                kind = "memory"
        elif note.topic == "stale":
            self._mark_stale(self._shown.pop(note.source, ("", []))[1])
        name = f"note: {note.topic}"
        if kind == "memory" and note.source:
            name = note.source
        self._put(Piece(note.seq, kind, name, estimate_message(UserText(note.text))))

    def _add_result(self, call: Call, result: Returned) -> None:
        outcome = result.outcome
        size = estimate_message(ToolResult(call.id, outcome.text, media=outcome.media))
        self._put(Piece(result.seq, "results", label(call, 70), size))
        for path, digest in outcome.seen:
            known, seqs = self._shown.get(path, (digest, []))
            if known != digest:
                self._mark_stale(seqs)
                seqs = []
            seqs.append(result.seq)
            self._shown[path] = digest, seqs
        if outcome.exit_code is not None:
            self._mark_stale([self._latest_results.get(subject(call), -1)])
            self._latest_results[subject(call)] = result.seq

    def _mark_stale(self, seqs: list[int]) -> None:
        for seq in seqs:
            if piece := self.pieces.get(seq):
                self._put(replace(piece, kind="stale"))

    def _put(self, piece: Piece) -> None:
        if old := self.pieces.get(piece.seq):
            self.moves[old] -= 1
        self.pieces[piece.seq] = piece
        self.moves[piece] += 1
