"""Reads a check's output into a status, counts and the names of the failing tests.

For a known runner, exit 0 alone is not a pass: it must also report that tests ran.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from reins.checks.commands.steps import Step, steps
from reins.checks.reports import go_exits
from reins.checks.reports.package_output import split_output
from reins.checks.reports.stopping import stopped_early
from reins.checks.reports.tallies import Tally, captures, tally
from reins.checks.runners import BLOCKED_BY_SANDBOX, NOT_INSTALLED, RUNNERS, Runner, runner_for
from reins.core.evidence import Obstacle, Status

ENDED_EARLY = "exited 0 before reporting any test"


class Report(Struct, frozen=True):
    """What one run's output says. The fields are copied to those of `CheckRun`."""

    status: Status
    reason: str = ""
    passed: int | None = None
    failed: int | None = None
    skipped: int = 0
    unit: str = ""
    failures: tuple[str, ...] = ()
    obstacle: Obstacle | None = None
    ended_early: bool = False
    incomplete: bool = False  # a failure kept other tests from running, or may have
    unloaded: tuple[str, ...] = ()  # the failures that stand for a whole file or package


def strip_colour(output: str) -> str:
    return re.sub(r"\x1b\[[\d;?]*[A-Za-z]|\r", "", output)  # also what moves the cursor


def read(root: Path, started: Sequence[Step], exit_code: int | None, output: str) -> Report:
    """Work out how a run ended from its exit code and its output.

    `started` holds the commands that it ran. `exit_code` is None if a pipe hid it.
    """
    output = strip_colour(output)
    known = [(step, found[0]) for step in started if (found := runner_for(step.words))]
    for _, runner in list(known):
        echoed = [step for line in captures(runner.echo, output) for step in steps(line)]
        known += [(step, found[0]) for step in echoed if (found := runner_for(step.words))]
    runners = [runner for _, runner in known]
    # A script or a recipe may start any runner. Otherwise the others' patterns need no compiling.
    is_plain = len(started) == len(runners) == 1 and runners[0].formats
    by_package = split_output(started, output)
    counts = tally(root, runners if is_plain else RUNNERS, by_package)

    def first_match(pattern: str) -> str:
        found = re.search(pattern, output, re.MULTILINE)
        if not found:
            return ""
        return found[0].strip().partition("\n")[0]

    if counts and not known and (exit_code == 0) == bool(counts.failed):
        counts = None  # an unknown command is judged by its exit status, whatever it printed
    ran = counts is not None and bool(counts.passed)
    if not ran and any(first_match(runner.empty) for runner in runners):
        return Report("no_tests", "it found no test")
    if counts and counts.failed:
        incomplete = counts.stopped or stopped_early(root, started, counts.reports)
        return replace(_with_status(counts, "failed"), incomplete=incomplete)
    if exit_code and counts is None:
        startup_errors = [NOT_INSTALLED, *(runner.missing for runner in runners)]
        error = next(filter(None, map(first_match, startup_errors)), "")
        if error or exit_code in (126, 127):
            error = (error or output.strip().rpartition("\n")[2])[:200]
            obstacle: Obstacle = "no_file" if "No such file" in error else "no_runner"
            return Report("unfinished", f"it could not run: {error}", obstacle=obstacle)
    if exit_code and known and (blocked := first_match(BLOCKED_BY_SANDBOX)):  # and no test failed
        return Report("unfinished", f"it could not run: {blocked[:200]}", obstacle="sandbox")
    if known and counts and not ran and exit_code in (0, 5, None):  # 5: Python's "no tests"
        if counts.skipped:
            return Report("no_tests", "every test was skipped")
        return Report("no_tests", "it reported none")
    if exit_code:
        return _with_status(counts, "failed")
    plain = "".join(by_package.values())
    ended = [
        name for step, runner in known for name in _files_ended_early(root, step, runner, plain)
    ]
    for step, runner in known:
        if runner.name == "go":
            ended += go_exits.files_that_exit(root / step.folder, output)
    if ended:
        return Report("no_tests", f"{ended[0]} {ENDED_EARLY}", ended_early=True)
    if counts is None and exit_code is None:
        return Report("unfinished", "its result was not shown")
    if counts is None and any(_should_print_report(step, runner) for step, runner in known):
        return Report("no_tests", f"it {ENDED_EARLY}", ended_early=True)
    return _with_status(counts, "passed")


def warm_up(root: Path, started: Sequence[Step]) -> None:
    """Compile most of the patterns that `read` will need for these commands."""
    read(root, started, 1, "")
    for runner, _ in filter(None, (runner_for(step.words) for step in started)):
        counts = [p for form in runner.formats for p in (form.failed, form.skipped, form.total)]
        for pattern in (*counts, runner.failure, runner.unloaded):
            re.compile(pattern, re.MULTILINE)


def _with_status(counts: Tally | None, status: Status) -> Report:
    if counts is None:
        return Report(status)
    report = Report(status, "", counts.passed, counts.failed, counts.skipped, counts.unit)
    return replace(report, failures=counts.failures, unloaded=counts.unloaded)


def _should_print_report(step: Step, runner: Runner) -> bool:
    """Whether this step prints a summary that we can read whenever it runs to its end."""
    replaced = step.silenced or re.search(runner.custom_report, " ".join(step.words))
    return bool(runner.formats) and not replaced


def _files_ended_early(root: Path, step: Step, runner: Runner, output: str) -> list[str]:
    """The files that declare tests but exited 0 before any ran. Node counts each as a pass."""
    files = [root / step.folder / name for name in captures(runner.file_pass, output)]
    texts = {path.name: path.read_text(errors="replace") for path in files if path.is_file()}
    declares = re.compile(r"^\s*(await )?(test|it|describe)\(", re.MULTILINE)
    return [name for name, text in texts.items() if "node:test" in text and declares.search(text)]
