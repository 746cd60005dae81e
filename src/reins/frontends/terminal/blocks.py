"""How a message, a call, a diff, a question and a verdict look."""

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
from reins.frontends.terminal.paint import (
    ACCENT,
    BAD,
    DIM,
    GOOD,
    WARNING,
    clip,
    fold,
    head,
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
ANSWERS = ("answered", "blocked", "declined")  # the stops at which the model had the last word
_BASES = {"original_tests": " with the original tests", "task_start": " before the change"}
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_FOR_HEADLESS = " The user can allow it with --allow"  # advice for a run with nobody to ask
_MESSAGE_ROWS = 30
_DIFF_ROWS = 30
_NAME_COLUMN = 19


def message(text: str, width: int) -> list[Text]:
    """What the user said."""
    lines = text.strip("\n").split("\n")
    shown = "\n".join(words[:2_000] + "…" * (len(words) > 2_000) for words in lines[:_MESSAGE_ROWS])
    rows = wrap((shown, "bold"), width, ("› ", f"bold {ACCENT}"))
    more = len(lines) - _MESSAGE_ROWS
    return rows + [line((f"  … {count(more, 'more line')}", DIM))] * (more > 0)


def table(entries: dict[str, str], width: int) -> list[Text]:
    """Names, each with what it means."""
    rows = []
    for name, about in entries.items():
        if width > 60 and len(name) < _NAME_COLUMN:
            rows += wrap(about, width, (name.ljust(_NAME_COLUMN), ACCENT))
        else:
            rows += wrap(line((name, ACCENT), " ", about), width - 2, "", "  ")
    return rows


def call_line(call: Call, root: Path, width: int, style: str = DIM) -> Text:
    about = shorten(subject(call).removeprefix(f"{root}/"), width)
    mark = "✗ " if style == BAD else "● "
    return clip(line((mark, style), (call.name, "bold"), " ", about), width)


def result(outcome: Outcome, width: int, *, with_diff: bool = True) -> list[Text]:
    """A line about it, and what it changed."""
    gist = outcome.text if outcome.refused else gist_of(outcome)
    lines = outcome.text.count("\n") + 1
    size = f" · {count(lines, 'line')}" if outcome.exit_code is not None and lines > 2 else ""
    rows = note(shorten(gist, width * (4 if outcome.is_error else 1)) + size, width)
    if not (outcome.diff and with_diff):
        return rows
    sources = outcome.diff.removesuffix("\n").split("\n")[2:]
    more = len(sources) - _DIFF_ROWS
    rows += diff([source[:1_000] for source in sources[:_DIFF_ROWS]], width, "    ")
    return rows + [line((f"    … {count(more, 'more line')} (Ctrl-O)", DIM))] * (more > 0)


def check(run: CheckRun, root: Path, width: int) -> list[Text]:
    style = {"passed": GOOD, "failed": BAD}.get(run.status, WARNING)
    words = run.status.replace("_", " ") + _BASES.get(run.basis, "")
    if detail := run.reason or ", ".join(run.failures):
        words += f": {shorten(detail, width)}"
    call = Call("", "Check", {"command": run.command})
    return [call_line(call, root, width, style), *note(words, width)]


def whole_result(outcome: Outcome, width: int) -> list[Text]:
    rows = [line("  ", text) for text in outcome.text.rstrip("\n").split("\n")]
    return rows + diff(outcome.diff.removesuffix("\n").split("\n")[2:], width, "  ")


def note(text: str, width: int, style: str = DIM) -> list[Text]:
    """It hangs from the line above."""
    return wrap((text, style), width, ("  └ ", DIM))


def diff(hunks: list[str], width: int, margin: str | Text) -> list[Text]:
    """The lines of a unified diff that follow its header, with their numbers in the file."""
    starts = [int(n) for source in hunks if (at := _HUNK.match(source)) for n in at.groups()]
    digits = len(str(max(starts, default=0) + len(hunks)))
    rows: list[Text] = []
    old = new = 0
    for source in hunks:
        if hunk := _HUNK.match(source):
            old, new = int(hunk[1]), int(hunk[2])
            rows += [line(margin, ("⋮".rjust(digits), DIM))] if rows else []
            continue
        sign = source[:1]
        style = {"+": GOOD, "-": BAD}.get(sign, DIM)
        number = {"-": old, "\\": ""}.get(sign, new)
        first = line(margin, (f"{number:>{digits}} ", DIM), (f"{sign} ", style))
        rows += fold(source[1:], style, width, first, line(margin, " " * (digits + 3)))
        old, new = old + (sign in "- "), new + (sign in "+ ")
    return rows


def question(asked: Question, root: Path, width: int) -> list[Text]:
    """All of it, however long. Each row has a bar, so that no row can pass for a choice."""
    action, bar = asked.action, line(("│ ", WARNING))
    path = action.path.removeprefix(f"{root}/")
    title = line((action.tool, "bold"), " ", path.replace("\n", "\\n"))
    if action.cwd and action.cwd != str(root):
        title = line(title, (f"in {action.cwd}", DIM))
    rows = wrap(title, width, ("? ", f"bold {WARNING}"), bar)
    sources = asked.preview.removesuffix("\n").split("\n") if asked.preview else []
    if action.kind == "edit" and asked.preview.startswith("--- "):
        rows += diff(sources[2:], width, bar)
    else:
        for source in sources:
            rows += fold(source, ACCENT, width, line(bar, "  "), line(bar, ("↪ ", DIM)))
    decision = asked.decision
    why = decision.reason.rsplit(_FOR_HEADLESS, 1)[0] or decision.rule
    return rows + wrap((why, DIM), width, bar, bar)


def verdict(conclusion: Conclusion, width: int) -> list[Text]:
    """Nothing, for a task that changed nothing and has no check."""
    if not conclusion.evidence:
        return []
    words, style = VERDICTS[conclusion.verdict]
    rows = [line((words, f"bold {style}"))]
    return rows + [row for fact in conclusion.evidence for row in wrap(fact, width, "  ", "    ")]


def ending(ended: Ended, task: Events, width: int) -> list[Text]:
    rows = []
    if ended.stop in ("blocked", "declined"):
        rows = [line((f"■ Stopped: {ended.stop}.", WARNING))]
    elif ended.stop != "answered":
        style = BAD if ended.stop == "error" else WARNING
        rows = head(wrap((ended.text, style), width, ("■ ", style)), 20)
    rows += verdict(ended.conclusion, width)
    spend = spent(task)
    facts = [count(spend.turns, "request"), duration(ended.at - task[0].at)]
    facts += [dollars(spend.cost)] if spend.cost else []
    return rows + wrap((" · ".join(facts), DIM), width, "  ") if ended.conclusion.evidence else rows


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"
