"""Writes the note that sends the model back to work when something contradicts its answer.

A declared or required check is the user's definition of done, so the model gets several tries. An
inferred one is our guess, so it objects at most once, and never about what failed before.
"""

from collections.abc import Sequence

from reins.checks.footer import describe_run, join_lines, join_names
from reins.checks.gates import GateFinding
from reins.core.events import Noted, Objection, every
from reins.core.evidence import Proof
from reins.core.finding import Finding
from reins.core.verdict import current_attempt, is_strict, lacks_required_proof
from reins.run import Run

RETRIES = 3
_HOW_TO_GIVE_UP = "If you cannot, start your answer with BLOCKED: and say why."


def about_failures(run: Run, finding: Finding, gates: Sequence[GateFinding]) -> Noted | None:
    """A note on a failing check or gate, or on changed tests, unless the model has had enough."""
    if run.mode == "plan":  # a plan can fix nothing
        return None
    check, now = finding.check, finding.now
    is_weakened = finding.verdict == "tests_changed" and finding.changed_a_failing_test
    if check and now and is_weakened and "tests_changed" not in _objections(run):
        output = finding.original.output if finding.original else ""
        text = (
            f"The check passes only because of your changes to {join_names(now.altered)}. With the "
            f"originals, `{check.command}` does not pass:\n{output}\n"
            "Put them back and fix the code, or say why they were wrong."
        )
        return Noted("check", text, objection="tests_changed")

    strict = is_strict(check, run.options)
    lines = []
    if finding.verdict == "failed" and (strict or not finding.only_old_failures):
        leave_old = bool(run.options.allow_old_failures) or not strict
        lines += _failure("check", finding, leave_old)
    for gate in gates:
        if gate.binding and gate.gate.status == "failed":
            lines += _failure("gate", gate.finding, leave_old=True)
            strict = strict or is_strict(gate.finding.check, run.options)
    if not lines or not has_tries_left(run, strict):
        return None
    lines.append(f"Fix the cause, without weakening tests. {_HOW_TO_GIVE_UP}")
    return Noted("check", "\n".join(lines), objection="check_failed")


def about_requirement(run: Run, finding: Finding, proof: Proof | None) -> Noted | None:
    """A note on what --require asks for and the work lacks, unless the model has had enough."""
    if not run.options.require or run.mode == "plan" or not has_tries_left(run, strict=True):
        return None
    if finding.verdict != "verified":
        text = _why_not_verified(finding)
    elif lacks_required_proof(proof, run.options):
        text = _why_no_proof(proof)
    else:
        return None
    return Noted("check", f"Not done: {text} {_HOW_TO_GIVE_UP}", objection="requirement")


def _failure(role: str, finding: Finding, leave_old: bool) -> list[str]:
    assert finding.check and finding.now
    now, old = finding.now, finding.old_failures
    lines = [f"Not done: the {role} `{finding.check.command}` fails.", now.output]
    if now.hint:
        lines.append(f"[{now.hint}]")
    if finding.broke_the_check:
        lines.append(f"It ran to its end before your change. Now {now.reason}")
    if leave_old and old:
        lines.append(f"These failed before your change; leave them: {join_names(old)}.")
    return lines


def _why_not_verified(finding: Finding) -> str:
    check, now = finding.check, finding.now
    if check is None or now is None:
        return "the work must be verified, and no test was found. Add one, and run it."
    if finding.verdict == "tests_changed":
        return (
            f"`{check.command}` must also pass with the original {join_names(now.altered)}, and "
            "does not. Keep what those tests expect working."
        )
    if now.stale_copies:
        return f"the tests load an installed copy in place of {join_names(now.stale_copies)}."
    return f"the work must be verified, and `{check.command}` gave: {describe_run(now)}."


def _why_no_proof(proof: Proof | None) -> str:
    if proof is None:
        return "a test must prove the change, and no code has changed."
    text = "no test is known to fail without your change and pass with it"
    if proof.reason:
        text += f" ({proof.reason})"
    if proof.unexercised:
        text += f". No test ran {join_lines(proof.unexercised)}"
    return f"{text}. Add a test that does, where the project's check collects it."


def _objections(run: Run) -> list[Objection | None]:
    return [note.objection for note in every(Noted, current_attempt(run.events))]


def has_tries_left(run: Run, strict: bool) -> bool:
    retries = run.options.check_retries
    if retries is None:
        retries = RETRIES
    if not strict:
        retries = min(retries, 1)
    return sum(kind in ("check_failed", "requirement") for kind in _objections(run)) < retries
