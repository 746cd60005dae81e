"""What the record holds about checks."""

from typing import Literal

from reins.core.messages import Value

Verdict = Literal["verified", "failed", "tests_changed", "not_run"]
Source = Literal["declared", "observed", "detected"]


class CheckRun(Value, frozen=True):
    """One run of a check, on one version of the files."""

    command: str
    source: Source
    status: Literal["passed", "failed", "no_tests", "unfinished"]
    exit_code: int | None
    tree: str | None  # the hash of the files that it ran on
    passed: int | None = None  # counts, if the runner is known
    failed: int | None = None
    failures: tuple[str, ...] = ()  # the names of the failing tests
    output: str = ""  # capped
    call_id: str = ""  # if the model ran it


class Conclusion(Value, frozen=True):
    """What a task's work is worth."""

    verdict: Verdict
    exit_code: int
    check: CheckRun | None = None
    changed_files: tuple[str, ...] = ()
    evidence: tuple[str, ...] = ()  # the footer's lines, such as "check: make test · 2 passed"
