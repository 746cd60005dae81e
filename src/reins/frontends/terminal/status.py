"""The status line below the input, and the spinner above it."""

from typing import NamedTuple

from rich.text import Text

from reins.agent import Agent, run_of
from reins.core.spend import format_cost, spent
from reins.core.text import shorten
from reins.frontends.terminal.blocks import VERDICTS, duration
from reins.frontends.terminal.paint import ACCENT, BAD, DIM, WARNING, clip, line

_MODE_STYLES = {"sandbox": DIM, "bypassPermissions": BAD}
_SPINNER = "⠋⠙⠸⠴⠦⠇"


class _Fact(NamedTuple):
    text: str
    style: str = DIM


def status_rows(agent: Agent, width: int, is_checking: bool = False) -> list[Text]:
    """Return the status line. On a narrow terminal it takes more rows, so no fact is dropped."""
    spend, model = spent(agent.events), model_label(agent.model_name)
    if effort := run_of(agent).options.effort:
        model += f" ({effort})"
    facts = [
        _Fact(model),
        _Fact(agent.mode, _MODE_STYLES.get(agent.mode, ACCENT)),
    ]
    if spend.usage.input:
        used, room = run_of(agent).context_use
        meter = f"context {used / room:.0%} of {room / 1000:.0f}k"
        facts += [
            _Fact(meter, WARNING if used > 0.75 * room else DIM),
            _Fact(f"cached {spend.usage.cache_read / spend.usage.input:.0%}"),
            _Fact(format_cost(spend)),
        ]
    # While checks run, a gate or the original tests may yet overturn the verdict.
    if not is_checking and (verdict := VERDICTS.get(agent.verdict)):
        facts.append(_Fact(*verdict))
    rows: list[Text] = []
    for fact in facts:
        if rows and (longer := line(rows[-1], (" · ", DIM), fact)).cell_len <= width:
            rows[-1] = longer
        else:
            rows.append(clip(line("  ", fact), width))
    return rows


def model_label(name: str) -> str:
    """Return the model's name without its provider."""
    provider, _, rest = name.partition("/")
    if provider == "script":
        return "script (simulated)"
    return rest or provider


def progress_rows(activity: str, seconds: float, queued: list[str], width: int) -> list[Text]:
    """Return the spinner's row, then the last few messages that wait in the queue."""
    spinner = _SPINNER[int(seconds * 5) % len(_SPINNER)]
    clock = f" · {duration(seconds)} · Esc interrupts"
    rows = [line((f"{spinner} ", ACCENT), activity, (clock, DIM))]
    rows += [line((f"  queued: {shorten(text, width)}", DIM)) for text in queued[-3:]]
    return [clip(row, width) for row in rows]
