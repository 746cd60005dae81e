"""The types in which check runs and a task's conclusion are stored in the session's events."""

from typing import Literal

from reins.core.messages import Value

Verdict = Literal["verified", "failed", "tests_changed", "not_run"]
# Where a check came from: the user named it, the model ran it, or the project's files suggest it.
Source = Literal["declared", "observed", "detected"]
Status = Literal["passed", "failed", "no_tests", "unfinished"]
# What a check saw: the files as they were, the same with the task's original tests put back, or
# everything as it was when the task began.
Basis = Literal["current", "original_tests", "task_start"]
# What kept a run from finishing.
Obstacle = Literal["no_runner", "no_file", "sandbox", "timeout", "refused"]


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
    altered: tuple[str, ...] = ()  # of a pass: the changed tests, and test settings and scripts
    all_new: bool = False  # of a run with the original tests: there were none for it to run
    # Its artifacts: the files that it wrote, such as a coverage report. Empty if it rewrote code.
    droppings: tuple[str, ...] = ()
    left: str | None = None  # the hash of the files as it left them: `tree` plus those artifacts
    ended_early: bool = False  # it ran no test because the code under test exited 0
    obstacle: Obstacle | None = None  # of an unfinished run


class Conclusion(Value, frozen=True):
    """A task's verdict and exit code, with the evidence for them."""

    verdict: Verdict
    exit_code: int
    check: CheckRun | None = None
    changed_files: tuple[str, ...] = ()
    evidence: tuple[str, ...] = ()  # the footer's lines, such as "check: make test · 2 passed"
