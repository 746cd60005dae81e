"""The runs that settle one check's verdict. Each is made only if the record lacks its answer.

1. Does it pass on the files as they are?
2. If not: does the failure repeat, and was it there when the task began?
3. If tests were changed: does it pass with the original ones too?
"""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from reins.changes import tracking
from reins.checks import originals
from reins.checks.execution import Execution
from reins.checks.files import is_named_as_test, is_test_file
from reins.checks.selection import changed_by_task
from reins.core import verdict
from reins.core.evidence import CheckRun
from reins.core.finding import HANG_MARGIN, took_its_full_time
from reins.core.lazy import LazyModule

if TYPE_CHECKING:
    from reins.checks.scope import fitting
else:
    fitting = LazyModule("reins.checks.scope.fitting")

SLOW_SECONDS = 10.0  # a check that takes longer is repeated only in the part that matters
# A check is taken to hang after this many times as long as it took on other files.
HANG_FACTOR = 10
MIN_HANG_SECONDS = 60.0


async def settle(execution: Execution, *, explain: bool = True) -> None:
    """Make the runs that the verdict still needs. `explain`: also those that explain a failure."""
    run = execution.run
    is_fresh = execution.on_request or not await _is_reusable(execution)
    if is_fresh:
        await _run_on_current_files(execution)
    if is_fresh and execution.finding.now is None:  # it rewrote code, as a formatter does
        await _run_on_current_files(execution)
    now = execution.finding.now
    if now is None or now.tree is None:
        return

    if explain and execution.finding.changed and not execution.function:
        if now.obstacle in ("no_runner", "no_file"):
            await _run_at_start(execution, now, ())
        elif now.status == "failed":
            await _explain_failure(execution, now)

    finding = execution.finding
    if finding.now is None or not finding.now.altered or run.options.allow_test_changes:
        return
    is_green = finding.now.status == "passed" or finding.only_old_failures
    if is_green and (is_fresh or finding.original is None):
        await _run_original_tests(execution, finding.now)


def time_limit(execution: Execution, known: Iterable[CheckRun]) -> float:
    """Seconds after which a run is taken to hang, going by how long the `known` runs took."""
    usual = max((run.seconds for run in known if took_its_full_time(run)), default=0)
    if not usual:
        return execution.seconds
    return min(execution.seconds, max(MIN_HANG_SECONDS, round(usual * HANG_FACTOR)))


async def _is_reusable(execution: Execution) -> bool:
    """Whether an earlier run on the same files still holds, so that it need not be repeated."""
    run, result = execution.run, execution.finding.now
    if result is None or result.indirect or execution.function:
        return False
    if result.call_id and result.incomplete and result.unloaded:
        return False  # in a run of Reins's, pytest goes on past a file that does not load
    if not verdict.acted_since(run.events, result):
        return True
    start, now = await tracking.start_snapshot(run), await tracking.snapshot_now(run)
    if result.status != "passed" or not (start and now):
        return False  # what a failure lacked may lie outside the files: a package, a server
    # The snapshot's hash does not cover ignored files, so the model must have edited none.
    return set(await changed_by_task(run)) <= set(await tracking.changed_between(run, start, now))


async def _run_on_current_files(execution: Execution) -> None:
    async def run_files(files: Sequence[str], seconds: float) -> CheckRun:
        return await execution.start("current", files=files, seconds=seconds)

    async def is_hang(timed_out: CheckRun) -> bool:
        """Whether the same tests ended in good time when the task began."""
        if not execution.finding.changed or timed_out.tree is None:
            return False
        await _run_at_start(execution, timed_out, (), seconds=timed_out.seconds * HANG_MARGIN)
        return replace(execution.finding, now=timed_out).broke_the_check

    def limit() -> float:
        return time_limit(execution, (r for r in execution.finding.at_start if not r.selection))

    if execution.is_capped and not execution.check.gate:
        command, seconds = execution.check.command, execution.seconds
        result = await fitting.run_in_scope(execution.run, command, seconds, run_files, is_hang)
    else:
        result = await run_files((), limit())
        if result.obstacle == "timeout" and await is_hang(result):
            again = await run_files((), limit())  # the first may have been filling a build's cache
            if again.obstacle != "timeout":
                result = again
    await execution.record(result)


async def _explain_failure(execution: Execution, failed: CheckRun) -> None:
    """Find out whether a failure is flaky, and whether it is old."""
    is_slow = failed.seconds > SLOW_SECONDS
    if is_slow:  # most failures of a large suite are old, and those need no second try
        await _run_at_start(execution, failed, failed.failures)
    finding = execution.finding
    if not (finding.only_old_failures or finding.repeats or failed.gate):
        should_repeat = not is_slow
        if execution.can_narrow(tests=finding.new_failures):
            alone = await execution.start("failing_tests", tests=finding.new_failures)
            await execution.record(alone)
            should_repeat = alone.status == "passed"
        # Only the same tests together can clear it: the change may have made one upset another.
        if should_repeat:
            again = await execution.start("current", files=failed.selection)
            await execution.record(
                replace(again, scope=failed.scope, suite_files=failed.suite_files)
            )
    now = execution.finding.now
    if now and now.status == "failed":
        await _run_at_start(execution, now, now.failures)


async def _run_at_start(
    execution: Execution, result: CheckRun, failures: Sequence[str], seconds: float | None = None
) -> None:
    """Run these failures of `result`, or else all its tests, on the files of the task's start."""
    if execution.finding.has_baseline_for(result, failures):
        return
    seconds = seconds or time_limit(execution, [result])
    if execution.can_narrow(tests=failures):
        only_those = await execution.start("task_start", tests=failures, seconds=seconds)
        # A runner may refuse them all if one of the names is of a test that the task added.
        if only_those.status == "passed" or only_those.failures:
            await execution.record(only_those)
            return
    await execution.record(
        await execution.start("task_start", files=result.selection, seconds=seconds)
    )


async def _run_original_tests(execution: Execution, now: CheckRun) -> None:
    """Run the tests as they were on the code as it is; and what fails so, at the task's start."""
    files: Sequence[str] = ()
    if now.seconds > SLOW_SECONDS and await execution.collected(now.altered) == list(now.altered):
        files = now.altered  # no other test can tell the difference
    elif now.selection:
        files = list(dict.fromkeys([*now.selection, *filter(is_named_as_test, now.altered)]))
    original = await execution.start("original_tests", files=files)
    if original.obstacle == "refused":
        await execution.record(replace(original, indirect=True))
        return
    finding = replace(execution.finding, original=original)
    if not finding.originals_hold:
        await _run_at_start(execution, original, finding.fail_with_originals)
    all_new = await _all_tests_are_new(execution, now, original)
    await execution.record(replace(original, all_new=all_new))


async def _all_tests_are_new(execution: Execution, now: CheckRun, original: CheckRun) -> bool:
    """Whether real tests ran now, where the task began with none for this command to run."""
    run = execution.run
    start, files = await tracking.start_snapshot(run), await tracking.snapshot_now(run)
    earlier = verdict.runs_in(verdict.current_attempt(run.events))
    earlier = [r for r in earlier if r.basis == "task_start" and r.command == now.command]
    before = earlier[-1] if earlier else execution.finding.before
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
