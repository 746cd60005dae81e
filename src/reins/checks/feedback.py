"""Writes the note that sends the model back to work when a check contradicts its answer.

A declared check is the user's definition of done, so the model gets several tries. An inferred one
is our guess, so it objects at most once, and never about failures that were there before.
"""

from reins.checks.footer import join_names
from reins.core.events import Noted, every
from reins.core.verdict import Finding, current_attempt
from reins.run import Run

RETRIES = 3
_HOW_TO_GIVE_UP = "If you cannot, start your answer with BLOCKED: and say why."


def objection(run: Run, finding: Finding) -> Noted | None:
    """The note for the model, or None if there is no objection or it has been told enough."""
    check, now = finding.check, finding.now
    if check is None or now is None or run.mode == "plan":  # a plan can fix nothing
        return None
    earlier_objections = [note.objection for note in every(Noted, current_attempt(run.events))]
    retries = run.options.check_retries
    if retries is None:
        retries = RETRIES

    if (
        finding.verdict == "tests_changed"
        and finding.failed_before
        and "tests_changed" not in earlier_objections
    ):
        output = finding.original.output if finding.original else ""
        text = (
            f"The check passes only because of your changes to {join_names(now.altered)}. With the "
            f"originals, `{check.command}` does not pass:\n{output}\n"
            "Put them back and fix the code, or say why they were wrong."
        )
        return Noted("check", text, objection="tests_changed")
    if finding.verdict != "failed":
        return None
    if check.source != "declared":
        if finding.only_old_failures:
            return None
        retries = min(retries, 1)
    if earlier_objections.count("check_failed") >= retries:
        return None
    lines = [f"Not done: the check `{check.command}` fails.", now.output]
    if check.source != "declared" and finding.old_failures:
        lines.append(
            f"These failed before your change; leave them: {join_names(finding.old_failures)}."
        )
    lines.append(f"Fix the cause, without weakening tests. {_HOW_TO_GIVE_UP}")
    return Noted("check", "\n".join(lines), objection="check_failed")
