"""`reins context`: what fills the model's window."""

import argparse
import json

from reins.core.breakdown import KINDS, NAMES, Piece, breakdown, totals
from reins.core.conversation import prompt_for
from reins.core.events import Cleared, Compacted, Events, Requested, every, latest
from reins.core.model import ModelInfo
from reins.core.text import count, printable
from reins.core.tokens import estimate_prompt, size_limits
from reins.frontends.flags import add_session_flags, root_of
from reins.sessions.store import read_session

_BAR_WIDTH = 30
_MAX_ITEMS = 8


def configure(parser: argparse.ArgumentParser) -> None:
    add_session_flags(parser)
    parser.add_argument("--output-format", choices=["text", "json"], default="text")


def main(args: argparse.Namespace) -> int:
    _, events = read_session(root_of(args), args.session)
    if args.output_format == "json":
        print(json.dumps(_as_json(events)))
    else:
        print(render(events))
    return 0


def render(events: Events, model: ModelInfo | None = None, width: int = 120) -> str:
    """Draw the window's contents as a bar chart. `model` defaults to the latest request's."""
    pieces = _pieces(events)
    sizes, model = totals(pieces), model or _latest_model(events)
    used, window = sum(sizes.values()), model.window
    working = size_limits(window, model.max_output).working
    lines = [
        f"About {used:,} of {window:,} tokens ({used / window:.0%}). "
        f"Reins makes room at {working:,}.",
        "",
    ]
    length = max(min(_BAR_WIDTH, width - 32), 1)
    for kind in KINDS:
        share = sizes[kind] / max(used, 1)
        bar = "█" * max(round(share * length), bool(sizes[kind]))
        lines.append(f"{NAMES[kind]:<17}{bar:·<{length}} {sizes[kind]:>9,} {share:>4.0%}")
    if pieces:
        lines += ["", "Largest items:"]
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
    """The items in the window, scaled to add up to the total that the provider's counts give."""
    pieces = breakdown(events)
    scale = estimate_prompt(prompt_for(events), events) / max(sum(p.tokens for p in pieces), 1)
    return [Piece(p.seq, p.kind, p.label, round(p.tokens * scale)) for p in pieces]


def _largest(pieces: list[Piece]) -> list[Piece]:
    return sorted(pieces, key=lambda piece: -piece.tokens)[:_MAX_ITEMS]


def _latest_model(events: Events) -> ModelInfo:
    last = latest(Requested, events)
    if last is None:
        return ModelInfo()
    return ModelInfo(window=last.window, max_output=last.sampling.max_output or last.window)


def _as_json(events: Events) -> dict[str, object]:
    pieces = _pieces(events)
    return {
        "window": _latest_model(events).window,
        "tokens": sum(piece.tokens for piece in pieces),
        "kinds": totals(pieces),
        "largest": [
            {"seq": piece.seq, "kind": piece.kind, "label": piece.label, "tokens": piece.tokens}
            for piece in _largest(pieces)
        ],
    }
