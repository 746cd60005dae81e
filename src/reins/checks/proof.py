"""Finds the proof: the tests that pass now, and fail on the code that the task began with.

The record often holds it already, as when the model saw a test fail and then fixed the code. If
not, the tests are run as they are on the code as it was.
"""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from reins.changes import tracking
from reins.checks import originals
from reins.checks.commands.comparison import covers
from reins.checks.commands.scripts import expand_steps
from reins.checks.execution import Execution
from reins.checks.files import is_named_as_test
from reins.checks.runners import runner_for
from reins.checks.running import check_artifacts
from reins.checks.selection import test_files_of
from reins.checks.settling import SLOW_SECONDS, time_limit
from reins.core.events import Snapped, every
from reins.core.evidence import CheckRun, Proof
from reins.core.finding import Finding
from reins.core.snapshots import Snapshot
from reins.core.verdict import current_attempt, equivalent_trees, outside_changed_between, runs_in
from reins.run import Run

_NOT_TRIED = Proof("unknown", reason="the tests were not run on the code as it was")


async def complete(execution: Execution) -> None:
    """Run the tests on the original code, unless the record already says how they fare there."""
    run, finding = execution.run, execution.finding
    change = await _Change.of(run, finding)
    is_green = finding.now and (finding.now.status == "passed" or finding.only_old_failures)
    if change is None or not is_green or execution.function or finding.gap:
        return
    now = change.result
    selections: list[tuple[Sequence[str], Sequence[str]]] = [(now.selection, ())]  # files, tests
    if now.seconds > SLOW_SECONDS and (changed := await execution.collected(change.files.tests)):
        # The likeliest places, and far quicker: the tests that the task wrote, then their files.
        selections.insert(0, (changed, ()))
        # Only in Python does a test's source give the name by which its runner selects it.
        added = await change.added_tests([path for path in changed if path.endswith(".py")])
        if execution.can_narrow(tests=added):
            selections.insert(0, ((), added))
    seconds = time_limit(execution, [now, *finding.at_start])  # the task may have fixed a hang
    for files, tests in selections:
        if await change.proof() is _NOT_TRIED:
            ran = await execution.start("original_code", files=files, tests=tests, seconds=seconds)
            if not (tests and ran.unloaded):  # the name may be at fault, and not the old code
                await execution.record(ran)


async def find_proof(run: Run, finding: Finding) -> Proof | None:
    """The proof that the record holds. None if no code changed, or the check did not run."""
    change = await _Change.of(run, finding)
    if change is None:
        return None
    proof = await change.proof()
    is_doubtful = proof.status == "shown" and finding.new_failures  # it may fail by a new name
    if proof is _NOT_TRIED and callable(run.options.check):
        proof = Proof("unknown", reason="the check is a function")
    elif is_doubtful or (proof is _NOT_TRIED and finding.verdict == "failed"):
        proof = Proof("unknown", reason="the check fails")
    elif proof.status == "not_shown" and (left_out := change.tests_left_out()):
        proof = Proof("unknown", reason=f"{left_out[0]} changed, and is not among what ran")
    if change.result.incomplete:  # the tests that it did not reach may run any line
        return proof
    return replace(proof, unexercised=change.result.unexercised)


class _Change:
    """A task's change to the code, and the run of the check on it."""

    def __init__(
        self, run: Run, result: CheckRun, start: Snapshot, now: Snapshot, files: originals.Changes
    ) -> None:
        self.run, self.result, self.start, self.now, self.files = run, result, start, now, files
        self._same_trees = equivalent_trees(run.events, now.tree)

    @classmethod
    async def of(cls, run: Run, finding: Finding) -> "_Change | None":
        """None if no code changed, or the check did not run to its end."""
        result = finding.now
        start, now = await tracking.start_snapshot(run), await tracking.latest_snapshot(run)
        if not (result and start and now) or result.status not in ("passed", "failed"):
            return None
        artifacts = check_artifacts(run.events)
        files = await originals.split_changes(run, result.command, start, now, artifacts)
        return cls(run, result, start, now, files) if files.code else None

    async def proof(self) -> Proof:
        """What the recorded runs on the original code show, or `_NOT_TRIED`."""
        if self.result.stale_copies:
            return Proof("unknown", reason="the tests did not load the changed files")
        proof = _NOT_TRIED
        for before in reversed(await self._runs_on_original_code()):
            is_cut = before.indirect or (before.call_id and before.incomplete)
            is_direct = before.command == self.result.command and not is_cut
            is_whole = is_direct and before.selection in ((), self.result.selection)
            found = await self._compare(before, is_whole)
            if found.status == "shown":
                return found
            if is_whole and proof is _NOT_TRIED:
                proof = found
        return proof

    async def _compare(self, before: CheckRun, is_whole: bool) -> Proof:
        """Compare a run on the original code with the check's run on the present code.

        `is_whole`: it ran the same tests, and all its output was seen.
        """
        result = self.result
        if before.status in ("unfinished", "no_tests"):
            return Proof("unknown", reason=f"on the code as it was, {before.reason}")
        if before.status == "passed":
            return Proof("not_shown")
        if result.status == "failed" and (result.incomplete or not result.failures):
            return Proof("unknown", reason="the check fails")
        if not before.failures:
            if not is_whole or result.status == "failed":
                return _NOT_TRIED
            if before.passed and before.passed == result.passed and not before.incomplete:
                return Proof("not_shown")  # every test passed, and another step of the check failed
            if result.passed is None:
                return Proof("shown", reason="the check names no tests, and failed as a whole")
            reason = "before the change they did not load or compile, so none of them ran"
            return Proof("shown", await self.added_tests(self.files.tests), reason=reason)

        failing_now = {name for r in self._runs_on_present_files() for name in r.failures}
        fixed = [name for name in before.failures if name not in failing_now]
        if not fixed:
            return Proof("not_shown")
        if is_whole and not before.unloaded and _count(before) - _count(result) >= len(fixed):
            return Proof("unknown", reason="the tests that failed before may no longer run")
        tests = tuple(name for name in fixed if name not in before.unloaded)
        unloaded = [name for name in fixed if name in before.unloaded]
        if not unloaded:
            return Proof("shown", tests)
        named = [p for p in self.files.tests if any(PurePosixPath(p).stem in n for n in unloaded)]
        tests += await self.added_tests(named or self.files.tests) or tuple(unloaded)
        return Proof("shown", tests, reason=f"{unloaded[0]} failed before only on an import")

    async def added_tests(self, paths: list[str]) -> tuple[str, ...]:
        names = [await originals.added_tests(self.run, self.start, self.now, p) for p in paths]
        return tuple(name for some in names for name in some if name not in self.result.failures)

    def tests_left_out(self) -> list[str]:
        """The changed test files that a check of related tests did not run, as too slow."""
        if self.result.scope != "related":
            return []
        present = [path for path in self.files.tests if (self.run.root / path).exists()]
        return [p for p in present if is_named_as_test(p) and p not in self.result.selection]

    def _changed_tests_that_ran(self) -> list[str]:
        return [path for path in self.files.tests if path in self.result.selection]

    def _runs_on_present_files(self) -> list[CheckRun]:
        runs = runs_in(current_attempt(self.run.events))
        return [r for r in runs if r.basis == "current" and r.tree in self._same_trees]

    async def _runs_on_original_code(self) -> list[CheckRun]:
        """The runs of the present tests on the original code, if those tests have run since."""
        snapshots = {e.snapshot.tree: e.snapshot for e in every(Snapped, self.run.events)}
        found = []
        for earlier in runs_in(current_attempt(self.run.events)):
            if earlier.basis == "original_code":
                fits = earlier.tree in self._same_trees
            elif earlier.status == "unfinished" or (earlier.build and earlier.call_id):
                fits = False  # the model's own run may have had an old build
            elif earlier.basis == "task_start":
                fits = not self.files.tests
            else:
                then = snapshots.get(earlier.tree or "")
                fits = earlier.basis == "current" and await self._has_original_code(then)
            fits = fits and not outside_changed_between(self.run.events, earlier, self.result)
            if fits and not earlier.gate and await self._has_run_since(earlier):
                found.append(earlier)
        return found

    async def _has_original_code(self, then: Snapshot | None) -> bool:
        """Whether a snapshot has the code of the task's start, and the tests as they are now."""
        if then is None or then.tree in self._same_trees:
            return False
        run, command = self.run, self.result.command
        artifacts = check_artifacts(run.events)
        if (await originals.split_changes(run, command, self.start, then, artifacts)).code:
            return False
        return not (await originals.split_changes(run, command, then, self.now, artifacts)).tests

    async def _has_run_since(self, earlier: CheckRun) -> bool:
        """Whether the tests of an earlier run have run on the present files too."""
        result = self.result
        if earlier.command == result.command:
            if not result.selection:
                return True
            ran = {*result.selection, *await self.added_tests(self._changed_tests_that_ran())}
            return set() < set(earlier.selection) <= ran
        for later in self._runs_on_present_files():
            if later.command == earlier.command and later.status == "passed" and not later.indirect:
                return True
        if result.status != "passed" or result.selection:
            return False
        root = self.run.root
        if not _ways_to_start(root, earlier.command) <= _ways_to_start(root, result.command):
            return False  # `pytest` may fail to import what `python3 -m pytest` finds
        return covers(root, result.command, earlier.command, await test_files_of(self.run))


def _count(run: CheckRun) -> int:
    """How many tests ran and were not skipped. Failures that share a name count as one."""
    failed = run.failed or 0
    if run.failures and not run.incomplete:
        failed = min(failed, len(run.failures))
    return (run.passed or 0) + failed


def _ways_to_start(root: Path, command: str) -> set[tuple[str, ...]]:
    """For each runner that a command starts: its folder, its variables and its launchers."""
    steps = [step for step in expand_steps(root, command) if runner_for(step.words)]
    return {(step.folder, *step.variables, *step.programs) for step in steps}
