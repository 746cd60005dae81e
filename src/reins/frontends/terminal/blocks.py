"""Draws a message, a call, a question or a verdict as rows that fit a given width."""

from pathlib import Path
from typing import TYPE_CHECKING

from rich.text import Text

from reins.core.actions import Outcome, Query, Question
from reins.core.events import Ended, Events
from reins.core.evidence import CheckRun, Conclusion
from reins.core.history import subject
from reins.core.lazy import LazyModule
from reins.core.messages import Call
from reins.core.registry import kind_of_tool
from reins.core.spend import spent
from reins.core.text import count, dollars, shorten
from reins.frontends.check_words import setting_of, status_of, tone_of
from reins.frontends.terminal.paint import (
    ACCENT,
    BAD,
    DIM,
    GOOD,
    WARNING,
    clip,
    first_rows,
    fold,
    line,
    wrap,
)
from reins.frontends.trace import gist_of

if TYPE_CHECKING:
    from reins.frontends.terminal import diffs
else:
    diffs = LazyModule("reins.frontends.terminal.diffs")

VERDICTS = {
    "verified": ("✓ verified", GOOD),
    "failed": ("✗ failed", BAD),
    "tests_changed": ("! tests changed", WARNING),
    "not_run": ("○ not verified", WARNING),
    "stale": ("○ stale", WARNING),
}
_TONES = {"good": GOOD, "bad": BAD, "warn": WARNING, "": DIM}
TAIL_ROWS = 5
_MESSAGE_END_LINES = 4
_MAX_DIFF_LINES = 32  # with the header's two
_NAME_COLUMN = 19


def message(text: str, width: int) -> list[Text]:
    """Draw what the user said. Of a long message, only both ends: a paste lies between them."""
    lines = list(map(_cut_long_line, text.strip("\n").split("\n")))
    lead = ("› ", f"bold {ACCENT}")
    if (hidden := len(lines) - 2 * _MESSAGE_END_LINES) < 3:
        return wrap(("\n".join(lines), "bold"), width, lead)
    return [
        *wrap(("\n".join(lines[:_MESSAGE_END_LINES]), "bold"), width, lead),
        line((f"  … {count(hidden, 'more line')}", DIM)),
        *wrap(("\n".join(lines[-_MESSAGE_END_LINES:]), "bold"), width, "  "),
    ]


def _cut_long_line(text: str) -> str:
    if len(text) > 1_000:
        return f"{text[:400]} … {text[-400:]}"
    return text


def table(entries: dict[str, str], width: int) -> list[Text]:
    """Draw names with their meanings, in two columns if there is room."""
    rows = []
    for name, about in entries.items():
        if width > 60 and len(name) < _NAME_COLUMN:
            rows += wrap(about, width, (name.ljust(_NAME_COLUMN), ACCENT))
        else:
            rows += wrap(line((name, ACCENT), " ", about), width - 2, "", "  ")
    return rows


def call_line(call: Call, root: Path, width: int, style: str = DIM) -> Text:
    """Draw one row with the tool's name and what the call acts on."""
    about = shorten(subject(call).removeprefix(f"{root}/"), width)
    if kind_of_tool(call.name) == "question":  # its result repeats the questions
        about = ""
    mark = "✗ " if style == BAD else "● "
    return clip(line((mark, style), (call.name, "bold"), " ", about), width)


def result(outcome: Outcome, width: int, *, with_diff: bool = True) -> list[Text]:
    """Draw a call's result in short: a command's last lines, or a summary and a diff's start."""
    if outcome.exit_code is not None and (tail := last_lines(outcome.text, width)):
        earlier = outcome.text.strip("\n").count("\n") + 1 - len(tail)
        if earlier and len(tail) == TAIL_ROWS:
            tail.insert(0, line((f"… {count(earlier, 'more line')} (Ctrl-O)", DIM)))
        return [line(("  └ ", DIM), tail[0]), *(line("    ", row) for row in tail[1:])]
    gist = outcome.text if outcome.refused else gist_of(outcome)
    rows = note(shorten(gist, 4 * width if outcome.is_error else width), width)
    if not (outcome.diff and with_diff):
        return rows
    sources = outcome.diff.removesuffix("\n").split("\n")
    start = "\n".join(source[:1_000] for source in sources[:_MAX_DIFF_LINES])
    rows += diffs.draw(start, width, "    ")
    if (more := len(sources) - _MAX_DIFF_LINES) > 0:
        rows.append(line((f"    … {count(more, 'more line')} (Ctrl-O)", DIM)))
    return rows


def last_lines(output: str, width: int) -> list[Text]:
    """Draw the last lines of a command's output that are not empty, to stand under its call."""
    # A progress bar goes back to the line's start, so only its last state counts.
    texts = [text.rstrip("\r").rpartition("\r")[2] for text in output.split("\n")]
    last = [text[: 2 * width] for text in texts if text.strip()][-TAIL_ROWS:]
    return [clip(line((text, DIM)), width - 4) for text in last]


def check(run: CheckRun, root: Path, width: int) -> list[Text]:
    """Draw a check that Reins ran, in the form of a call and its result."""
    style = _TONES[tone_of(run)]
    words = status_of(run) + setting_of(run)
    if detail := run.reason or ", ".join(run.failures):
        words += f": {shorten(detail, width)}"
    call = Call("", "Gate" if run.gate else "Check", {"command": run.command})
    return [call_line(call, root, width, style), *note(words, width)]


def whole_result(outcome: Outcome, width: int) -> list[Text]:
    """Draw a result and its diff with nothing left out."""
    rows = [line("  ", text) for text in outcome.text.rstrip("\n").split("\n")]
    return rows + diffs.draw(outcome.diff, width, "  ")


def note(text: str, width: int, style: str = DIM) -> list[Text]:
    """Draw text that hangs from the row above."""
    return wrap((text, style), width, ("  └ ", DIM))


def question(asked: Question, root: Path, width: int) -> list[Text]:
    """Draw all that needs approval, however long, and why it does.

    Each row starts with a bar, so that no row can pass for a choice.
    """
    action, bar = asked.action, line(("│ ", WARNING))
    path = action.path.removeprefix(f"{root}/")
    title = line((action.tool, "bold"), " ", path.replace("\n", "\\n"))
    if action.cwd and action.cwd != str(root):
        title = line(title, (f"in {action.cwd}", DIM))
    rows = wrap(title, width, ("? ", f"bold {WARNING}"), bar)
    if action.kind == "edit" and asked.preview.startswith("--- "):
        rows += diffs.draw(asked.preview, width, bar)
    elif asked.preview:
        for source in asked.preview.removesuffix("\n").split("\n"):
            rows += fold((source, ACCENT), width, line(bar, "  "), line(bar, ("↪ ", DIM)))
    decision = asked.decision
    why = decision.reason or decision.rule
    for sentence in decision.advice:  # about flags, for a run with nobody to ask
        why = why.replace(sentence, "")
    return rows + wrap((why, DIM), width, bar, bar)


def query(asked: Query, width: int) -> list[Text]:
    """Draw a question of the model's, with its numbered choices."""
    rows = query_title(asked, width)
    for number, offered in enumerate(asked.choices, 1):
        rows += choice(line(offered.label), offered.description, width, line(f"  {number}  "))
    return rows


def query_title(asked: Query, width: int) -> list[Text]:
    """Draw what the model asks. It says who asks, so that it cannot pass for an approval."""
    topic = f" · {shorten(asked.header, 30)}" if asked.header.strip() else ""
    return [
        clip(line(("? ", f"bold {ACCENT}"), (f"The model asks{topic}", DIM)), width),
        *wrap((asked.text.strip(), "bold"), width, "  "),
    ]


def choice(label: Text, description: str, width: int, lead: Text) -> list[Text]:
    rows = wrap(label, width, lead)
    if description:
        rows += wrap((description, DIM), width, " " * lead.cell_len)
    return rows


def verdict(conclusion: Conclusion, width: int) -> list[Text]:
    """Draw the verdict and its evidence; nothing, if the task changed and checked nothing."""
    if not conclusion.evidence:
        return []
    words, style = VERDICTS[conclusion.verdict]
    if conclusion.verdict == "tests_changed" and conclusion.exit_code == 0:
        words += ": review them"
    elif conclusion.verdict == "verified" and conclusion.referee and conclusion.referee.failed:
        words, style = f"{words}, but not all of the referee's tests pass", WARNING
    elif conclusion.verdict == "verified" and conclusion.exit_code:
        style = WARNING  # a required proof is missing, or the task was stopped
    rows = [line((words, f"bold {style}"))]
    for fact in conclusion.evidence:
        rows += wrap(fact, width, "  ", "    ")
    return rows


def ending(ended: Ended, task: Events, width: int) -> list[Text]:
    """Draw the end of a task: why it stopped, its verdict, and what it took."""
    rows = []
    if ended.stop in ("blocked", "declined"):
        rows = [line((f"■ Stopped: {ended.stop}.", WARNING))]
    elif ended.stop != "answered":
        style = BAD if ended.stop == "error" else WARNING
        rows = first_rows(wrap((ended.text, style), width, ("■ ", style)), 20)
    rows += verdict(ended.conclusion, width)
    if not ended.conclusion.evidence:
        return rows
    spend = spent(task)
    facts = [count(spend.turns, "request"), duration(ended.at - task[0].at)]
    if spend.cost:
        facts.append(dollars(spend.cost))
    return rows + wrap((" · ".join(facts), DIM), width, "  ")


def duration(seconds: float) -> str:
    """Format seconds as "2 min 5 s"."""
    minutes, rest = divmod(round(seconds), 60)
    if minutes:
        return f"{minutes} min {rest} s"
    return f"{rest} s"
