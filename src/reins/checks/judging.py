"""Running what the record still lacks for a verdict, and reading the verdict off it.

There are up to three runs: on the files as they are; with the original tests, if a pass came
with changed ones; and on the files as they were, if it matters whether a failure is old.
"""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from reins.changes import tracking
from reins.checks import originals
from reins.checks.feedback import objection
from reins.checks.files import is_test_file
from reins.checks.footer import evidence
from reins.checks.running import compile_patterns, droppings, run_command, run_function
from reins.checks.selection import changed_by_task, choose
from reins.checks.swap import Unswappable
from reins.core import verdict
from reins.core.actions import Decision, Question
from reins.core.errors import Stop
from reins.core.events import Checked, Decided, Noted
from reins.core.evidence import Basis, CheckRun, Conclusion
from reins.core.messages import Call
from reins.core.registry import action_of
from reins.core.verdict import Check, Finding
from reins.run import Run

INFERRED_SECONDS = 120.0
LONGEST_SECONDS = 3_600.0  # for a declared check, or one that the user asks for


class _Leave(Struct, frozen=True):
    """On what terms a check may run."""

    check: Check
    seconds: float
    decision: Decision | None = None
    refusal: str = ""


def prepare(root: Path, command: str) -> None:
    """Load and compile all that judging this command's output will need."""
    compile_patterns(root, command)


async def review(run: Run) -> Noted | None:
    return objection(run, await establish(run, on_request=False))


async def conclusion(run: Run, stop: Stop) -> Conclusion:
    changed = await changed_by_task(run)
    finding = await _find(run, await choose(run, changed))
    code = verdict.exit_code(run.events, stop, finding, no_check=run.options.no_check)
    lines = evidence(run.events, finding, changed, no_check=run.options.no_check)
    shown = finding.now or finding.stale
    return Conclusion(finding.verdict, code, shown, tuple(changed), lines)


async def establish(run: Run, *, on_request: bool) -> Finding:
    """Complete the record. `on_request`: run the check afresh, even after a change to prose."""
    changed, tried = await changed_by_task(run), set[Check]()
    finding = Finding("not_run")
    if on_request:
        await tracking.look(run)  # the user may have added tests since
    # A guess that turns out to have no runner makes way for the next one.
    while (check := await choose(run, changed, on_request=on_request)) and check not in tried:
        tried.add(check)
        finding = await _complete(run, check, on_request)
    return finding if finding.check == check else await _find(run, check)


async def _find(run: Run, check: Check | None) -> Finding:
    if check is None:
        return Finding("not_run")
    start, now = await tracking.task_start(run), await tracking.look(run)
    allow = run.options.allow_test_changes
    return verdict.find(run.events, check, now, start, allow_test_changes=allow)


async def _complete(run: Run, check: Check, on_request: bool) -> Finding:
    finding, leave = await _find(run, check), None

    async def run_on(basis: Basis) -> CheckRun:
        nonlocal leave
        leave = leave or await _seek_leave(run, check, on_request)
        return await _run(run, leave, basis)

    async def record(result: CheckRun) -> Finding:
        run.record(Checked(result))
        return await _find(run, check)

    rerun = on_request or not await _stands(run, finding.now)
    if rerun:
        finding = await record(await run_on("current"))
    if rerun and finding.now is None:  # it rewrote code, as a formatter does; that settles
        finding = await record(await run_on("current"))
    now = finding.now
    if now is None or now.tree is None:
        return finding

    unknown_before = finding.before is None or finding.before.indirect
    if now.altered and not run.options.allow_test_changes and (rerun or not finding.original):
        original = await run_on("original_tests")
        if leave and leave.refusal:
            return await record(replace(original, indirect=True))
        if original.status != "passed" and unknown_before:
            finding = await record(await run_on("task_start"))
        all_new = await _all_new(run, now, original, finding.before)
        return await record(replace(original, all_new=all_new))
    if now.status == "failed" and check.source != "declared" and unknown_before and finding.changed:
        return await record(await run_on("task_start"))
    return finding


async def _stands(run: Run, result: CheckRun | None) -> bool:
    """Whether a run on these very files makes another needless."""
    if result is None or result.indirect or callable(run.options.check):
        return False
    if not verdict.acted_since(run.events, result):
        return True
    start, now = await tracking.task_start(run), await tracking.look(run)
    if result.status != "passed" or not (start and now):
        return False  # what a failure lacked may lie outside the files: a package, a server
    # Nor does the hash cover an ignored file that the model has edited.
    return set(await changed_by_task(run)) <= set(await tracking.differing(run, start, now))


async def _all_new(run: Run, now: CheckRun, original: CheckRun, before: CheckRun | None) -> bool:
    """Whether real tests ran now, where the task began with none for this command to run."""
    start, files = await tracking.task_start(run), await tracking.look(run)
    if not (now.passed and before and start and files):
        return False
    empty = [result.status == "no_tests" for result in (original, before)]
    missing = [verdict.has_no_runner(result) for result in (original, before)]
    if any(missing) and any(map(is_test_file, await tracking.paths(run, start))):
        return False  # a new target or script may run a choice of the old tests
    nothing_ran = all(map(any, zip(empty, missing, strict=True)))
    return nothing_ran and await originals.only_adds(run, start, files, now.altered)


async def _seek_leave(run: Run, check: Check, on_request: bool) -> _Leave:
    """The user's own check just runs. Our guess passes through the policy, and must be quick."""
    if check.source == "declared":
        return _Leave(check, LONGEST_SECONDS)
    seconds = LONGEST_SECONDS if on_request else INFERRED_SECONDS
    took = [r.seconds for r in verdict.runs_in(run.events) if r.command == check.command]
    if (last := next(filter(None, reversed(took)), 0)) >= seconds:
        return _Leave(check, 0, refusal=f"it takes {last:.0f} s or more; `reins check` runs it")
    if "Bash" not in run.tools and not on_request:
        return _Leave(check, 0, refusal="this agent may run no commands; `reins check` runs it")

    call = Call(f"check_{run.events[-1].seq}", "Bash", {"command": check.command})
    action = action_of("Bash", command=check.command, cwd=str(run.root))
    decision = run.permissions.judge(action)
    if decision.effect == "ask" and run.permissions.can_ask:
        decision = await run.permissions.ask_user(Question(call, action, decision, check.command))
    run.record(Decided(call, action, decision))
    refusal = "" if decision.effect == "allow" else f"it was not allowed: {decision.reason}"
    return _Leave(check, seconds, decision, refusal)


async def _run(run: Run, leave: _Leave, basis: Basis) -> CheckRun:
    command, function = leave.check.command, run.options.check
    blank = CheckRun(command, leave.check.source, "unfinished", None, None, basis=basis)
    refusal, stand_ins = leave.refusal, {}
    if basis != "current" and not refusal:
        start, now = await tracking.task_start(run), await tracking.look(run)
        assert start and now  # the first run was tied to a snapshot
        litter = droppings(run.events)
        try:
            if basis == "task_start":
                stand_ins = await originals.task_start_files(run, start, now, litter)
            else:
                stand_ins = await originals.original_tests(run, command, start, now, litter)
        except Unswappable as error:
            refusal = f"it could not run: {error}"
    if refusal:
        now = await tracking.look(run)
        return replace(blank, reason=refusal, tree=now.tree if now and not now.gap else None)
    if callable(function):
        return await run_function(run, blank, function, stand_ins)
    confinement = run.permissions.confinement(leave.decision)
    return await run_command(run, blank, confinement, leave.seconds, stand_ins)
