"""What the recorded runs of one check say: which failures are old, which flaky, and so on."""

import re
from collections.abc import Collection, Iterable

from msgspec import Struct

from reins.core.evidence import CheckRun, GateStatus, Source, Verdict

# A timeout is a hang only if the check took at most this share of that time before the task.
HANG_MARGIN = 0.5


class Check(Struct, frozen=True):
    """A command that tests the work, and where it came from."""

    command: str
    source: Source
    gate: bool = False


def took_its_full_time(run: CheckRun) -> bool:
    """Whether a run's duration is the check's. One that failed to compile was over much sooner."""
    if run.status == "failed" and run.passed is not None:
        return not run.incomplete and bool(run.passed or not run.unloaded)
    return run.status == "passed"


class Finding(Struct, frozen=True):
    """The verdict on one check or gate, with the recorded runs that it rests on."""

    verdict: Verdict
    check: Check | None = None
    now: CheckRun | None = None  # on the files as they are
    original: CheckRun | None = None  # on the same files, with the original tests
    at_start: tuple[CheckRun, ...] = ()  # on the files that the task began with, oldest first
    stale: CheckRun | None = None  # the last run, if files have changed since
    repeats: tuple[CheckRun, ...] = ()  # the other runs on the files as they are
    changed: bool = False  # whether the files differ from those that the task began with
    gap: str = ""  # why changes could not be tracked, if so
    outdated_start: bool = False  # since `at_start`, something outside the files may have changed

    @property
    def before(self) -> CheckRun | None:
        """The latest run at the task's start, if the files have changed since."""
        if self.changed and self.at_start:
            return self.at_start[-1]
        return None

    def has_baseline_for(self, result: CheckRun, failures: Collection[str]) -> bool:
        """Whether the record shows how these failures of `result` fared at the task's start."""
        if self.outdated_start:
            return False
        if failures and len(self._failed_at_start(failures)) == len(failures):
            return True
        for earlier in self.at_start:
            ran_them = bool(failures) and set(failures) <= set(earlier.selection)
            is_partial = earlier.indirect or (earlier.call_id and earlier.incomplete)
            if not is_partial and (ran_them or earlier.selection in ((), result.selection)):
                return True
        return False

    def _failed_at_start(self, names: Iterable[str]) -> tuple[str, ...]:
        known = {name for earlier in self.at_start for name in earlier.failures}
        return tuple(name for name in names if name in known)

    @property
    def old_failures(self) -> tuple[str, ...]:
        """The tests that fail now and did so before the task."""
        return self._failed_at_start(self.now.failures if self.now else ())

    @property
    def new_failures(self) -> tuple[str, ...]:
        """The tests that fail now, and are not known to have failed before the task."""
        old = set(self.old_failures)
        return tuple(name for name in (self.now.failures if self.now else ()) if name not in old)

    @property
    def only_old_failures(self) -> bool:
        """Whether the check fails only in the ways that it did before the task."""
        now = self.now
        if now is None or now.status != "failed" or not self.at_start:
            return False
        if now.failures:
            return not self.new_failures and len(now.failures) >= (now.failed or 0)
        # There are no names to go by, so it has to be the same complaint.
        before = self.at_start[-1]
        is_same = _normalise_output(now.output) == _normalise_output(before.output)
        return before.status == "failed" and is_same

    @property
    def passes_but_for_old_failures(self) -> bool:
        """Whether all the tests ran, some passed, and the rest are named, old failures."""
        now = self.now
        return bool(
            now and now.passed and now.failures and not now.incomplete and self.only_old_failures
        )

    @property
    def broke_the_check(self) -> bool:
        """Whether a check that ran to its end before the task now hangs, or cannot start."""
        now, before = self.now, self.before
        if not (now and before) or (before.status != "passed" and before.passed is None):
            return False
        if now.obstacle == "timeout":
            is_comparable = before.selection in ((), now.selection) and took_its_full_time(before)
            return is_comparable and 0 < before.seconds <= now.seconds * HANG_MARGIN
        return now.obstacle in ("no_runner", "no_file")

    @property
    def fail_with_originals(self) -> tuple[str, ...]:
        """The tests that fail as they were written before the task, but not as they are."""
        if not (self.original and self.now):
            return ()
        return tuple(name for name in self.original.failures if name not in self.now.failures)

    @property
    def originals_hold(self) -> bool:
        """Whether the original tests show nothing that the present ones do not."""
        original, now = self.original, self.now
        if not (original and now):
            return False
        if original.status == "passed" or original.all_new:
            return True
        is_named = len(original.failures) >= (original.failed or 0) > 0
        return is_named and not (self.fail_with_originals or original.incomplete)

    @property
    def changed_a_failing_test(self) -> bool:
        """Whether a test that was changed had failed before: or the check had, if it names none."""
        if self.original is None or self.originals_hold or not self.changed:
            return False
        if self.fail_with_originals and any(earlier.failures for earlier in self.at_start):
            return bool(self._failed_at_start(self.fail_with_originals))
        return any(earlier.status == "failed" for earlier in self.at_start)

    @property
    def flaky_run(self) -> CheckRun | None:
        """Another run on the same files, whose result shows that a failure does not repeat."""
        now = self.now
        if now is None or now.status not in ("passed", "failed"):
            return None
        for other in self.repeats:
            if other.basis == "failing_tests":
                differs = other.status == "passed" and now.status == "failed"
            elif other.status == now.status:
                differs = not now.incomplete and set(other.failures) > set(now.failures)
            else:
                differs = other.selection == now.selection
            if differs:
                return other
        return None

    @property
    def gate_status(self) -> GateStatus:
        """As a gate: one that fails only as it did before the task is not held against it."""
        if self.broke_the_check:
            return "failed"
        if self.now is None or self.now.status in ("no_tests", "unfinished"):
            return "not_run"
        if self.now.status == "passed":
            return "passed"
        return "failed_before" if self.only_old_failures else "failed"


def _normalise_output(output: str) -> str:
    """Remove what differs from run to run: times, line numbers, ids and temporary names."""
    return re.sub(r"\b(?:tmp\w+|[^\W\d]*\d\w*)", "", output)
