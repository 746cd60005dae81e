"""Judges a task's work: its check, its gates and its proof.

`review`, `verify` and `check_now` make the runs that the record lacks. `conclusion` only reads it.
"""

from msgspec.structs import replace

from reins.changes import tracking
from reins.checks import feedback, proof
from reins.checks.execution import Execution, current_finding, latest_finding
from reins.checks.footer import footer_lines
from reins.checks.gates import GateFinding, find_gates
from reins.checks.selection import changed_by_task, choose_check
from reins.checks.settling import settle
from reins.core import verdict
from reins.core.errors import Stop
from reins.core.events import Noted
from reins.core.evidence import CheckRun, Conclusion
from reins.core.finding import Check, Finding
from reins.run import Run


async def review(run: Run) -> Noted | None:
    """Judge the model's answer. Return a note for the model if something speaks against it."""
    check, gates = await _settle_all(run, on_request=False)
    finding = check.finding if check else Finding("not_run")
    if objection := feedback.about_failures(run, finding, gates):
        return objection
    if check:  # only now, since work that is sent back will change again
        await proof.complete(check)
    return feedback.about_requirement(run, finding, await proof.find_proof(run, finding))


async def verify(run: Run, *, on_request: bool = True) -> None:
    """Run the check and the gates, and look for proof. `on_request`: afresh, with no time cap."""
    check, _ = await _settle_all(run, on_request=on_request)
    if check:
        await proof.complete(check)


async def check_now(run: Run) -> CheckRun | None:
    """Run the check afresh, and no more than its own verdict needs."""
    explain = bool(run.options.allow_old_failures)
    check = await _settle_check(run, on_request=True, explain=explain)
    return check.finding.now if check else None


async def conclusion(run: Run, stop: Stop) -> Conclusion:
    """Build the verdict, the exit code and the footer from the runs that are already recorded."""
    await tracking.snapshot_now(run)
    changed = await changed_by_task(run)
    finding = await latest_finding(run, await choose_check(run, changed))
    gate_findings = await find_gates(run, finding, changed)
    gates = tuple(each.gate for each in gate_findings)
    found_proof = await proof.find_proof(run, finding)
    shown = finding.stale
    if finding.now:
        new, old = finding.new_failures, finding.old_failures
        shown = replace(finding.now, new_failures=new, old_failures=old)
    return Conclusion(
        verdict.with_gates(finding.verdict, gates),
        verdict.exit_code(run.events, stop, run.options, finding, gates, found_proof),
        shown,
        tuple(changed),
        footer_lines(run.events, run.options, changed, finding, gate_findings, found_proof),
        gates,
        found_proof,
    )


async def _settle_all(run: Run, *, on_request: bool) -> tuple[Execution | None, list[GateFinding]]:
    """Settle the check and then the gates; and both again, if a gate has rewritten the code."""
    for _ in range(2):
        check = await _settle_check(run, on_request=on_request)
        finding = check.finding if check else Finding("not_run")
        gates = await _settle_gates(run, finding, on_request=on_request)
        if not (gates and finding.now) or (await current_finding(run, finding.check)).now:
            break
    return check, gates


async def _settle_check(run: Run, *, on_request: bool, explain: bool = True) -> Execution | None:
    """Choose the check and make the runs that its verdict needs. None if there is no check."""
    await tracking.snapshot_now(run)  # the user may have added tests since
    changed = await changed_by_task(run)
    tried: dict[Check, Execution] = {}
    # If an inferred check turns out to have no runner or no tests, the next candidate is chosen.
    while (check := await choose_check(run, changed, on_request=on_request)) and check not in tried:
        tried[check] = Execution(run, await latest_finding(run, check), on_request=on_request)
        before = len(run.events)
        await settle(tried[check], explain=explain)
        if len(run.events) == before:  # nothing ran, so the choice would be the same
            break
    return tried[check] if check else None


async def _settle_gates(run: Run, main: Finding, *, on_request: bool) -> list[GateFinding]:
    """Make the runs that the binding gates need. One that only is reported starts nothing."""
    gates = []
    for gate in await find_gates(run, main, await changed_by_task(run)):
        if gate.binding:
            execution = Execution(run, gate.finding, on_request=on_request)
            await settle(execution)
            gate = replace(gate, finding=execution.finding)
        gates.append(gate)
    return gates
