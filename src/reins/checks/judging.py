"""Runs the checks that a verdict needs and that the session has not recorded yet.

A check is run up to three times: on the files as they are; with the original tests, if it passed
with changed ones; and on the files as the task found them, to tell whether a failure is old.
"""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from reins.changes import tracking
from reins.checks import originals
from reins.checks.feedback import objection
from reins.checks.files import is_test_file
from reins.checks.footer import footer_lines
from reins.checks.running import check_artifacts, compile_patterns, run_command, run_function
from reins.checks.selection import changed_by_task, choose_check
from reins.checks.swap import SwapError
from reins.core import verdict
from reins.core.actions import Decision, Question
from reins.core.errors import Stop
from reins.core.events import Checked, Decided, Noted
from reins.core.evidence import Basis, CheckRun, Conclusion
from reins.core.messages import Call
from reins.core.registry import action_of
from reins.core.verdict import Check, Finding
from reins.run import Run

INFERRED_SECONDS = 120.0  # the time limit for a check that Reins picked itself
MAX_SECONDS = 3_600.0  # for a declared check, or one that the user asks for


class _Permission(Struct, frozen=True):
    """Whether a check may run, for how long, and under which decision of the policy."""

    check: Check
    seconds: float
    decision: Decision | None = None
    refusal: str = ""  # why it may not run; empty if it may


def warm_up(root: Path, command: str) -> None:
    """Load the modules and compile the patterns that reading this command's output will need."""
    compile_patterns(root, command)


async def review(run: Run) -> Noted | None:
    """Check the model's answer. Return a note for the model if the check objects to it."""
    return objection(run, await run_missing_checks(run, on_request=False))


async def conclusion(run: Run, stop: Stop) -> Conclusion:
    """Build the verdict, the exit code and the footer from the runs that are already recorded."""
    changed = await changed_by_task(run)
    finding = await _current_finding(run, await choose_check(run, changed))
    code = verdict.exit_code(run.events, stop, finding, no_check=run.options.no_check)
    lines = footer_lines(run.events, finding, changed, no_check=run.options.no_check)
    shown = finding.now or finding.stale
    return Conclusion(finding.verdict, code, shown, tuple(changed), lines)


async def run_missing_checks(run: Run, *, on_request: bool) -> Finding:
    """Choose the check, make the runs that its verdict still needs, and return the finding.

    With `on_request` the check is run afresh, even if only prose has changed.
    """
    changed, tried = await changed_by_task(run), set[Check]()
    finding = Finding("not_run")
    if on_request:
        await tracking.snapshot_now(run)  # the user may have added tests since
    # If an inferred check turns out to have no runner or no tests, the next candidate is chosen.
    while (check := await choose_check(run, changed, on_request=on_request)) and check not in tried:
        tried.add(check)
        finding = await _run_missing(run, check, on_request)
    if finding.check == check:
        return finding
    return await _current_finding(run, check)


async def _current_finding(run: Run, check: Check | None) -> Finding:
    """What the recorded runs of `check` say about the files as they are now."""
    if check is None:
        return Finding("not_run")
    start, now = await tracking.start_snapshot(run), await tracking.snapshot_now(run)
    allow = run.options.allow_test_changes
    return verdict.find(run.events, check, now, start, allow_test_changes=allow)


async def _run_missing(run: Run, check: Check, on_request: bool) -> Finding:
    """Make and record those of one check's three runs that are needed."""
    finding, permission = await _current_finding(run, check), None

    async def run_on(basis: Basis) -> CheckRun:
        nonlocal permission
        permission = permission or await _get_permission(run, check, on_request)
        return await _run_once(run, permission, basis)

    async def record(result: CheckRun) -> Finding:
        run.record(Checked(result))
        return await _current_finding(run, check)

    rerun = on_request or not await _is_reusable(run, finding.now)
    if rerun:
        finding = await record(await run_on("current"))
    if rerun and finding.now is None:  # it rewrote code, as a formatter does, so try once more
        finding = await record(await run_on("current"))
    now = finding.now
    if now is None or now.tree is None:
        return finding

    unknown_before = finding.before is None or finding.before.indirect
    if now.altered and not run.options.allow_test_changes and (rerun or not finding.original):
        original = await run_on("original_tests")
        if permission and permission.refusal:
            return await record(replace(original, indirect=True))
        if original.status != "passed" and unknown_before:
            finding = await record(await run_on("task_start"))
        all_new = await _all_tests_are_new(run, now, original, finding.before)
        return await record(replace(original, all_new=all_new))
    if now.status == "failed" and check.source != "declared" and unknown_before and finding.changed:
        return await record(await run_on("task_start"))
    return finding


async def _is_reusable(run: Run, result: CheckRun | None) -> bool:
    """Whether an earlier run on the same files still holds, so that it need not be repeated."""
    if result is None or result.indirect or callable(run.options.check):
        return False
    if not verdict.acted_since(run.events, result):
        return True
    start, now = await tracking.start_snapshot(run), await tracking.snapshot_now(run)
    if result.status != "passed" or not (start and now):
        return False  # what a failure lacked may lie outside the files: a package, a server
    # The snapshot's hash does not cover ignored files, so the model must have edited none.
    return set(await changed_by_task(run)) <= set(await tracking.changed_between(run, start, now))


async def _all_tests_are_new(
    run: Run, now: CheckRun, original: CheckRun, before: CheckRun | None
) -> bool:
    """Whether real tests ran now, where the task began with none for this command to run."""
    start, files = await tracking.start_snapshot(run), await tracking.snapshot_now(run)
    if not (now.passed and before and start and files):
        return False
    runs = (original, before)
    lacked_runner = any(verdict.has_no_runner(result) for result in runs)
    if lacked_runner and any(map(is_test_file, await tracking.paths(run, start))):
        return False  # a new target or script may run a selection of the old tests
    nothing_ran = all(
        result.status == "no_tests" or verdict.has_no_runner(result) for result in runs
    )
    return nothing_ran and await originals.only_adds(run, start, files, now.altered)


async def _get_permission(run: Run, check: Check, on_request: bool) -> _Permission:
    """Decide whether the check may run, and for how long.

    A check that the user declared always may. One that Reins inferred must be quick, and goes
    through the policy like a command of the model's.
    """
    if check.source == "declared":
        return _Permission(check, MAX_SECONDS)
    seconds = MAX_SECONDS if on_request else INFERRED_SECONDS
    took = [r.seconds for r in verdict.runs_in(run.events) if r.command == check.command]
    if (last := next(filter(None, reversed(took)), 0)) >= seconds:
        return _Permission(
            check, 0, refusal=f"it takes {last:.0f} s or more; `reins check` runs it"
        )
    if "Bash" not in run.tools and not on_request:
        return _Permission(
            check, 0, refusal="this agent may run no commands; `reins check` runs it"
        )

    call = Call(f"check_{run.events[-1].seq}", "Bash", {"command": check.command})
    action = action_of("Bash", command=check.command, cwd=str(run.root))
    decision = run.permissions.judge(action)
    if decision.effect == "ask" and run.permissions.can_ask:
        decision = await run.permissions.ask_user(Question(call, action, decision, check.command))
    run.record(Decided(call, action, decision))
    if decision.effect != "allow":
        return _Permission(check, seconds, decision, f"it was not allowed: {decision.reason}")
    return _Permission(check, seconds, decision)


async def _run_once(run: Run, permission: _Permission, basis: Basis) -> CheckRun:
    """Run the check on the version of the files that `basis` names, or say why it cannot run."""
    command, function = permission.check.command, run.options.check
    pending = CheckRun(command, permission.check.source, "unfinished", None, None, basis=basis)
    refusal, substitutes = permission.refusal, {}
    if basis != "current" and not refusal:
        start, now = await tracking.start_snapshot(run), await tracking.snapshot_now(run)
        assert start and now  # the first run was tied to a snapshot
        artifacts = check_artifacts(run.events)
        try:
            if basis == "task_start":
                substitutes = await originals.task_start_files(run, start, now, artifacts)
            else:
                substitutes = await originals.original_tests(run, command, start, now, artifacts)
        except SwapError as error:
            refusal = f"it could not run: {error}"
    if refusal:
        now = await tracking.snapshot_now(run)
        if now and not now.gap:
            pending = replace(pending, tree=now.tree)
        return replace(pending, reason=refusal, obstacle="refused")
    if callable(function):
        return await run_function(run, pending, function, substitutes)
    confinement = run.permissions.confinement(permission.decision)
    return await run_command(run, pending, confinement, permission.seconds, substitutes)
