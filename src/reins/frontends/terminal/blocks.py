"""Draws a message, a call, a diff, a question or a verdict as rows that fit a given width."""

import re
from pathlib import Path

from rich.text import Text

from reins.core.actions import Outcome, Question
from reins.core.events import Ended, Events
from reins.core.evidence import CheckRun, Conclusion
from reins.core.history import subject
from reins.core.messages import Call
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

VERDICTS = {
    "verified": ("✓ verified", GOOD),
    "failed": ("✗ failed", BAD),
    "tests_changed": ("! tests changed", WARNING),
    "not_run": ("○ not verified", WARNING),
    "stale": ("○ stale", WARNING),
}
_TONES = {"good": GOOD, "bad": BAD, "warn": WARNING, "": DIM}
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_MAX_MESSAGE_LINES = 30
_MAX_DIFF_LINES = 30
_NAME_COLUMN = 19


def message(text: str, width: int) -> list[Text]:
    """Draw what the user said, cut short if it is long."""
    lines = text.strip("\n").split("\n")
    shown = "\n".join(map(_cut_long_line, lines[:_MAX_MESSAGE_LINES]))
    rows = wrap((shown, "bold"), width, ("› ", f"bold {ACCENT}"))
    if (more := len(lines) - _MAX_MESSAGE_LINES) > 0:
        rows.append(line((f"  … {count(more, 'more line')}", DIM)))
    return rows


def _cut_long_line(text: str) -> str:
    if len(text) > 2_000:
        return text[:2_000] + "…"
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
    mark = "✗ " if style == BAD else "● "
    return clip(line((mark, style), (call.name, "bold"), " ", about), width)


def result(outcome: Outcome, width: int, *, with_diff: bool = True) -> list[Text]:
    """Draw a short summary of a call's result, and the start of its diff."""
    gist = outcome.text
    if not outcome.refused:
        gist = gist_of(outcome)
    lines = outcome.text.count("\n") + 1
    gist = shorten(gist, 4 * width if outcome.is_error else width)
    if outcome.exit_code is not None and lines > 2:
        gist += f" · {count(lines, 'line')}"
    rows = note(gist, width)
    if not (outcome.diff and with_diff):
        return rows
    sources = outcome.diff.removesuffix("\n").split("\n")[2:]
    more = len(sources) - _MAX_DIFF_LINES
    rows += diff([source[:1_000] for source in sources[:_MAX_DIFF_LINES]], width, "    ")
    if more > 0:
        rows.append(line((f"    … {count(more, 'more line')} (Ctrl-O)", DIM)))
    return rows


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
    return rows + diff(outcome.diff.removesuffix("\n").split("\n")[2:], width, "  ")


def note(text: str, width: int, style: str = DIM) -> list[Text]:
    """Draw text that hangs from the row above."""
    return wrap((text, style), width, ("  └ ", DIM))


def diff(hunks: list[str], width: int, margin: str | Text) -> list[Text]:
    """Draw the lines of a unified diff that follow its header, with their numbers in the file."""
    starts: list[int] = []
    for source in hunks:
        if hunk := _HUNK.match(source):
            starts += map(int, hunk.groups())
    digits = len(str(max(starts, default=0) + len(hunks)))
    rows: list[Text] = []
    old = new = 0
    for source in hunks:
        if hunk := _HUNK.match(source):
            old, new = int(hunk[1]), int(hunk[2])
            if rows:
                rows.append(line(margin, ("⋮".rjust(digits), DIM)))
            continue
        sign = source[:1]
        style = {"+": GOOD, "-": BAD}.get(sign, DIM)
        number = {"-": old, "\\": ""}.get(sign, new)
        first = line(margin, (f"{number:>{digits}} ", DIM), (f"{sign} ", style))
        rows += fold(source[1:], style, width, first, line(margin, " " * (digits + 3)))
        if sign in "- ":
            old += 1
        if sign in "+ ":
            new += 1
    return rows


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
    sources = asked.preview.removesuffix("\n").split("\n")
    if action.kind == "edit" and asked.preview.startswith("--- "):
        rows += diff(sources[2:], width, bar)
    elif asked.preview:
        for source in sources:
            rows += fold(source, ACCENT, width, line(bar, "  "), line(bar, ("↪ ", DIM)))
    decision = asked.decision
    why = decision.reason or decision.rule
    for sentence in decision.advice:  # about flags, for a run with nobody to ask
        why = why.replace(sentence, "")
    return rows + wrap((why, DIM), width, bar, bar)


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
