"""The types in which check runs and a task's conclusion are stored in the session's events."""

from collections.abc import Iterable
from typing import Literal

from reins.core.messages import Value

Verdict = Literal["verified", "failed", "tests_changed", "not_run"]
# Where a check came from: the user named it, the model ran it, or the project's files suggest it.
Source = Literal["declared", "observed", "detected"]
Status = Literal["passed", "failed", "no_tests", "unfinished"]
# What a check saw.
Basis = Literal[
    "current",  # the files as they were at that moment
    "failing_tests",  # the same files, but only the tests that had just failed were run
    "original_tests",  # the code as it was at that moment, with the tests of the task's start
    "original_code",  # the tests as they were at that moment, with the code of the task's start
    "task_start",  # everything as it was when the task began
]
Scope = Literal["all", "related"]  # related: only the tests related to the change
Requirement = Literal["verified", "proof"]
GateStatus = Literal["passed", "failed", "failed_before", "not_run"]
# What kept a run from finishing.
Obstacle = Literal["no_runner", "no_file", "sandbox", "timeout", "refused"]


class Lines(Value, frozen=True):
    """Some lines of one file."""

    path: str
    lines: tuple[int, ...]


def line_ranges(lines: Iterable[int]) -> list[tuple[int, int]]:
    """The first and the last of each stretch of consecutive numbers."""
    ranges: list[tuple[int, int]] = []
    for number in lines:
        if ranges and ranges[-1][1] == number - 1:
            ranges[-1] = ranges[-1][0], number
        else:
            ranges.append((number, number))
    return ranges


class CheckRun(Value, frozen=True):
    """One run of a check, on one version of the files."""

    command: str  # as it is run from the workspace's root
    source: Source
    status: Status
    exit_code: int | None
    tree: str | None  # the hash of the files that it ran on, before anything was put back
    passed: int | None = None  # counts, if the runner is known
    failed: int | None = None
    failures: tuple[str, ...] = ()  # the names of the failing tests
    output: str = ""  # capped
    call_id: str = ""  # if the model ran it
    skipped: int = 0
    unit: str = ""  # what the counts count, if not tests
    reason: str = ""  # why it is unfinished, ran no test, or failed although it exited 0
    seconds: float = 0.0
    basis: Basis = "current"
    indirect: bool = False  # seen through a pipe or among other commands, so it proves no pass
    altered: tuple[str, ...] = ()  # the changed tests, and test settings and scripts, if any passed
    all_new: bool = False  # of a run with the original tests: there were none for it to run
    # Its artifacts: the files that it wrote, such as a coverage report. Empty if it rewrote code.
    droppings: tuple[str, ...] = ()
    left: str | None = None  # the hash of the files as it left them: `tree` plus those artifacts
    ended_early: bool = False  # it ran no test because the code under test exited 0
    obstacle: Obstacle | None = None  # of an unfinished run
    gate: bool = False  # it ran as a gate. For a linter, `failures` are its complaints
    build: str = ""  # the command that makes what its tests import
    scope: Scope = "all"
    selection: tuple[str, ...] = ()  # the test files, or the tests, that ran in place of all
    suite_files: int = 0  # with a related scope: how many test files there are in all
    incomplete: bool = False  # the runner stopped at a failure, so some tests did not run
    unloaded: tuple[str, ...] = ()  # those failures that are whole files, which did not load
    unexercised: tuple[Lines, ...] | None = None  # changed lines that did not run, if measured
    stale_copies: tuple[str, ...] = ()  # changed files, in whose place it loaded an older copy
    # In a conclusion: `failures`, split by whether they also failed when the task began.
    new_failures: tuple[str, ...] = ()
    old_failures: tuple[str, ...] = ()
    hint: str = ""  # how the sandbox may have made it fail


class Gate(Value, frozen=True):
    """A build, type check, linter, format check or further suite that counts beside the check."""

    command: str
    status: GateStatus
    binding: bool = True  # if not, it is only reported


class Proof(Value, frozen=True):
    """Whether any test can tell the change from no change."""

    status: Literal["shown", "not_shown", "unknown"]
    tests: tuple[str, ...] = ()  # they pass now, and fail on the code that the task began with
    unexercised: tuple[Lines, ...] | None = None  # changed lines that the check did not run
    reason: str | None = None  # why it is unknown, or what weakens it


class Challenge(Value, frozen=True):
    """The tests that the referee wrote, and how they fared on the code that the task began with."""

    command: str
    files: dict[str, str]  # the source, by the path in the project
    folder: str = ""  # holds a copy of them for the user
    discarded: str = ""  # why they do not count
    failing: tuple[str, ...] = ()
    total: int = 0
    # What the command runs besides them.
    others_passed: int = 0
    others_failing: tuple[str, ...] = ()


class Ruling(Value, frozen=True):
    """How the referee's tests fare on the finished work."""

    passed: int
    failed: tuple[str, ...]
    file: str  # a copy of the test file, outside the project
    disputed: tuple[str, ...] = ()  # those of `failed` that the author says are wrong
    reason: str = ""  # why tests count as failed although they did not run


class Conclusion(Value, frozen=True):
    """A task's verdict and exit code, with the evidence for them."""

    verdict: Verdict
    exit_code: int
    check: CheckRun | None = None
    changed_files: tuple[str, ...] = ()
    evidence: tuple[str, ...] = ()  # the footer's lines, such as "check: make test · 2 passed"
    gates: tuple[Gate, ...] = ()
    proof: Proof | None = None  # None if no code changed, or no check ran
    referee: Ruling | None = None
