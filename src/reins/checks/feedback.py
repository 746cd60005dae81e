"""What goes back to the model when a check speaks against its answer.

A declared check is the user's definition of done, so it is strict. An inferred one is our guess,
so it never nags.
"""

from reins.checks.footer import listed
from reins.core.events import Noted, every
from reins.core.verdict import Finding, attempt
from reins.run import Run

RETRIES = 3
_WAY_OUT = "If you cannot, start your answer with BLOCKED: and say why."


def objection(run: Run, finding: Finding) -> Noted | None:
    check, now = finding.check, finding.now
    if check is None or now is None or run.mode == "plan":  # a plan can fix nothing
        return None
    told = [note.objection for note in every(Noted, attempt(run.events))]
    retries = RETRIES if run.options.check_retries is None else run.options.check_retries

    if finding.verdict == "tests_changed" and finding.failed_before and "tests_changed" not in told:
        output = finding.original.output if finding.original else ""
        text = (
            f"The check passes only because of your changes to {listed(now.altered)}. With the "
            f"originals, `{check.command}` does not pass:\n{output}\n"
            "Put them back and fix the code, or say why they were wrong."
        )
        return Noted("check", text, objection="tests_changed")
    if finding.verdict != "failed":
        return None
    if check.source != "declared":
        retries = 0 if finding.only_old_failures else min(retries, 1)
    if told.count("check_failed") >= retries:
        return None
    lines = [f"Not done: the check `{check.command}` fails.", now.output]
    if check.source != "declared" and finding.old_failures:
        lines.append(
            f"These failed before your change; leave them: {listed(finding.old_failures)}."
        )
    lines.append(f"Fix the cause, without weakening tests. {_WAY_OUT}")
    return Noted("check", "\n".join(lines), objection="check_failed")
