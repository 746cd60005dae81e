"""A report for GitHub Actions: the job's summary, marks on the diff, and the step's outputs."""

import os
import re
from collections.abc import Iterator

from reins.core.evidence import line_ranges
from reins.core.text import printable
from reins.frontends.verify.formats import as_markdown
from reins.verify.judging import Report
from reins.verify.wording import MAX_EDITS, edit_heading

MAX_MARKS = 40  # GitHub shows 50 for a job


def publish(report: Report) -> None:
    """Print the marks, and add to the files that the runner names."""
    print(*_marks(report), sep="\n")
    conclusion = report.conclusion
    outputs = {
        "verdict": conclusion.verdict if report.has_code else "no_change",
        "proof": conclusion.proof.status if conclusion.proof else "none",
    }
    _append("GITHUB_STEP_SUMMARY", as_markdown(report))
    _append("GITHUB_OUTPUT", "".join(f"{name}={value}\n" for name, value in outputs.items()))


def as_log_text(text: str) -> str:
    """Text in which the runner finds no command: those start a line with `::`, or hold `##[`."""
    return re.sub(r"(?m)^(?=\s*::)", "| ", text).replace("##[", "## [")


def _marks(report: Report) -> Iterator[str]:
    for edit in report.test_edits[:MAX_EDITS]:
        text = "\n".join([edit_heading(edit), *(f"was: {line}" for line in edit.old[:4])])
        yield _mark(edit.path, edit.line or 1, edit.line or 1, f"Test {edit.kind}", text)
    proof = report.conclusion.proof
    files = (proof.unexercised or ()) if proof else ()
    ranges = [(file.path, *each) for file in files for each in line_ranges(file.lines)]
    for path, first, last in ranges[:MAX_MARKS]:
        yield _mark(path, first, last, "Not tested", "No test ran this changed code.")


def _mark(path: str, first: int, last: int, title: str, text: str) -> str:
    place = f"file={_escape(path, ':,')},line={first},endLine={last}"
    return f"::warning {place},title={title}::{_escape(printable(text[:1_000]))}"


def _escape(text: str, also: str = "") -> str:
    return printable(re.sub(f"[%\r\n{also}]", lambda found: f"%{ord(found[0]):02X}", text))


def _append(variable: str, text: str) -> None:
    if path := os.environ.get(variable):
        with open(path, "a", encoding="utf-8") as file:
            file.write(text)
