"""A report as plain text, for a terminal or for another agent."""

from collections.abc import Iterator

from reins.checks.footer import join_names
from reins.core.text import count, printable, shorten
from reins.verify.edits import TestEdit
from reins.verify.judging import Report

MAX_EDITS = 10
MAX_EDIT_LINES = 4  # of each side of an edit
MAX_OUTPUT_LINES = 40


def describe(report: Report) -> str:
    """The end of a failure's output, the evidence, the edits to tests, and the verdict."""
    conclusion = report.conclusion
    if not report.has_code:
        return printable(nothing_to_judge(report))
    lines = [*output_tail(report), *conclusion.evidence, *edit_lines(report), *advice(report)]
    return printable("\n".join([*lines, f"({conclusion.verdict} · since {report.base.name})"]))


def nothing_to_judge(report: Report) -> str:
    if changed := report.conclusion.changed_files:
        return f"Only prose has changed since {report.base.name}: {join_names(changed)}."
    return f"Nothing has changed since {report.base.name}. To judge commits, give --base."


def advice(report: Report) -> list[str]:
    if report.conclusion.check is None:
        return ["No tests were found. Name the check with --check CMD."]
    return []


def output_tail(report: Report) -> list[str]:
    return report.output.splitlines()[-MAX_OUTPUT_LINES:]


def edit_lines(report: Report) -> Iterator[str]:
    """A heading and a short diff for each of the most telling edits to tests."""
    edits = report.test_edits
    for edit in edits[:MAX_EDITS]:
        yield edit_heading(edit)
        for sign, lines in (("-", edit.old), ("+", edit.new)):
            yield from (f"{sign}   {shorten(line, 160)}" for line in lines[:MAX_EDIT_LINES])
            if len(lines) > MAX_EDIT_LINES:
                yield f"{sign}   … {count(len(lines) - MAX_EDIT_LINES, 'more line')}"
    if len(edits) > MAX_EDITS:
        yield f"and {count(len(edits) - MAX_EDITS, 'more edit')} to tests"


def edit_heading(edit: TestEdit) -> str:
    heading = f"{edit.kind}: {shorten(edit.path, 200)}"
    if edit.line:
        heading += f":{edit.line}"
    if edit.test:
        heading += f" in {shorten(edit.test, 100)}"
    if edit.fails:
        heading += ", which fails as it was"
    return heading
