"""`reins context`: what fills the model's window."""

import argparse
import json

from reins.core.breakdown import KINDS, NAMES, Piece, breakdown, totals
from reins.core.conversation import prompt_for
from reins.core.events import Cleared, Compacted, Events, Requested, every, latest
from reins.core.model import ModelInfo
from reins.core.text import count, printable
from reins.core.tokens import estimate_prompt, room_in
from reins.frontends.flags import add_session_flags, root_of
from reins.sessions.store import read_session

_BAR = 30
_LARGEST = 8


def configure(parser: argparse.ArgumentParser) -> None:
    add_session_flags(parser)
    parser.add_argument("--output-format", choices=["text", "json"], default="text")


def main(args: argparse.Namespace) -> int:
    _, events = read_session(root_of(args), args.session)
    print(json.dumps(_as_json(events)) if args.output_format == "json" else render(events))
    return 0


def render(events: Events, window: int | None = None, width: int = 120) -> str:
    """By default the window is that of the latest request."""
    pieces = _pieces(events)
    sizes = totals(pieces)
    used, window = sum(sizes.values()), window or _window(events)
    last = latest(Requested, events)
    working = room_in(window, (last and last.sampling.max_output) or window).working
    lines = [
        f"About {used:,} of {window:,} tokens ({used / window:.0%}). "
        f"Reins makes room at {working:,}.",
        "",
    ]
    length = max(min(_BAR, width - 32), 1)
    for kind in KINDS:
        share = sizes[kind] / max(used, 1)
        bar = "█" * max(round(share * length), bool(sizes[kind]))
        lines.append(f"{NAMES[kind]:<17}{bar:·<{length}} {sizes[kind]:>9,} {share:>4.0%}")
    lines += ["", "Largest items:"] if pieces else []
    for piece in _largest(pieces):
        lines.append(f"{piece.tokens:>9,}  {NAMES[piece.kind]:<17}{piece.label} (#{piece.seq})")
    cleared = sum(len(event.stubs) for event in every(Cleared, events))
    if (compactions := len(every(Compacted, events))) or cleared:
        lines += [
            "",
            f"So far: {count(cleared, 'result')} cleared, {count(compactions, 'compaction')}.",
        ]
    return printable("\n".join(lines))


def _pieces(events: Events) -> list[Piece]:
    """Scaled so that they add up to the total that the provider's counts give."""
    pieces = breakdown(events)
    scale = estimate_prompt(prompt_for(events), events) / max(sum(p.tokens for p in pieces), 1)
    return [Piece(p.seq, p.kind, p.label, round(p.tokens * scale)) for p in pieces]


def _largest(pieces: list[Piece]) -> list[Piece]:
    return sorted(pieces, key=lambda piece: -piece.tokens)[:_LARGEST]


def _window(events: Events) -> int:
    last = latest(Requested, events)
    return last.window if last else ModelInfo().window


def _as_json(events: Events) -> dict[str, object]:
    pieces = _pieces(events)
    return {
        "window": _window(events),
        "tokens": sum(piece.tokens for piece in pieces),
        "kinds": totals(pieces),
        "largest": [
            {"seq": piece.seq, "kind": piece.kind, "label": piece.label, "tokens": piece.tokens}
            for piece in _largest(pieces)
        ],
    }
