"""A report as JSON or Markdown. Text from the change is always set as code."""

from collections.abc import Iterator

from msgspec import to_builtins

from reins.core.evidence import Verdict
from reins.core.messages import Json
from reins.core.result import evidence_json
from reins.core.text import printable
from reins.frontends.markup import code_block, inline_code
from reins.verify.judging import Report
from reins.verify.wording import advice, edit_lines, nothing_to_judge, output_tail

_MEANINGS: dict[Verdict, str] = {
    "verified": "The check passes with this change.",
    "failed": "The check or a gate fails with this change.",
    "tests_changed": "The check passes, but not with the tests as they were. Review those edits.",
    "not_run": "No check could judge this change.",
}


def as_json(report: Report) -> Json:
    """The keys of a task's result that apply, and the base and the edits to tests."""
    conclusion = report.conclusion
    return {
        "type": "result",
        "subtype": "error_not_verified" if conclusion.exit_code else "success",
        "is_error": conclusion.exit_code != 0,
        "verdict": conclusion.verdict,
        **evidence_json(conclusion.check, conclusion.gates, conclusion.proof, conclusion.referee),
        "changed_files": conclusion.changed_files,
        "evidence": conclusion.evidence,
        "exit_code": conclusion.exit_code,
        "base": report.base.id,
        "test_edits": to_builtins(report.test_edits),
    }


def as_markdown(report: Report) -> str:
    return printable("\n\n".join(_sections(report))) + "\n"


def _sections(report: Report) -> Iterator[str]:
    conclusion = report.conclusion
    if not report.has_code:
        yield "## Reins: nothing to check"
        yield code_block(nothing_to_judge(report))
        return
    yield f"## Reins: {inline_code(conclusion.verdict)}"
    yield f"{_MEANINGS[conclusion.verdict]} Compared with {inline_code(report.base.name)}."
    if conclusion.referee and conclusion.referee.failed:
        yield "The referee wrote tests from the request, and not all of them pass. Review them."
    yield code_block("\n".join([*conclusion.evidence, *advice(report), *report.warnings]))
    if report.test_edits:
        yield "### Edits to existing tests"
        yield code_block("\n".join(edit_lines(report)), "diff")
    if report.output:
        yield "### The end of the output"
        yield code_block("\n".join(output_tail(report)))
