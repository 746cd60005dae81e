"""A report as the page that a session has, without the steps."""

from msgspec.structs import replace

from reins.frontends.exports.diffs import parse
from reins.frontends.exports.evidence import Headline, headline, panels
from reins.frontends.exports.tasks import Task
from reins.frontends.viewer import page_of_change
from reins.verify.judging import Report
from reins.verify.wording import advice, edit_lines, nothing_to_judge


def as_html(report: Report) -> str:
    lines = (*report.conclusion.evidence, *advice(report), *report.warnings)
    conclusion = replace(report.conclusion, evidence=lines)
    change = Task(
        prompt=f"The change since {report.base.name}",
        headline=Headline("", "Nothing to check", nothing_to_judge(report)),
        diff=parse(report.diff),
        conclusion=conclusion,
    )
    if report.has_code:
        change.headline, change.panels = headline(conclusion), panels(conclusion)
    if report.test_edits:
        change.details.append(("Edits to existing tests", "\n".join(edit_lines(report))))
    if report.output:
        change.details.append(("The output of what failed", report.output))
    return page_of_change(change)
