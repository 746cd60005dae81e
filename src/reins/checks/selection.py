"""Chooses the command that counts as a task's check.

That is the one that the user declared, or else the project's usual one (detected). A command that
the model ran (observed) takes its place only if it covers at least as much, or nothing is detected.
"""

import os
from collections.abc import AsyncIterator, Sequence

from reins.changes import tracking
from reins.checks.commands.comparison import covers
from reins.checks.commands.observed import WHOLE_SUITE, breadth, broadest, named_paths
from reins.checks.detection.detected import usual_commands
from reins.checks.files import is_named_as_test, is_prose
from reins.checks.originals import prose_that_is_tested
from reins.checks.running import check_artifacts
from reins.core.events import Began, latest
from reins.core.evidence import CheckRun
from reins.core.finding import Check
from reins.core.verdict import current_attempt, has_no_runner, runs_in
from reins.run import Run


async def changed_by_task(run: Run) -> list[str]:
    """The files that the agent changed, without the artifacts of its test runs."""
    artifacts = check_artifacts(run.events)
    return [path for path in await tracking.changed_files(run) if path not in artifacts]


async def choose_check(
    run: Run, changed: Sequence[str], *, on_request: bool = False
) -> Check | None:
    """The task's check, or None if it has none or only prose has changed."""
    began, given = latest(Began, run.events), run.options.check
    if callable(given):
        return Check(f"{getattr(given, '__name__', 'check')}()", "declared")
    if given:
        return Check(given, "declared")
    if began and began.check:
        return Check(began.check, "declared")

    runs = [result for result in runs_in(current_attempt(run.events)) if not result.gate]
    code = code_among(changed) or await prose_that_is_tested(run, changed)
    was_started = any(not result.call_id for result in runs)
    if not (code or on_request or run.options.require or was_started):
        return None
    last = {result.command: result for result in runs if result.basis == "current"}
    worked = {result.command for result in runs if result.status in ("passed", "failed")}
    found_nothing = []
    async for check in _candidates(run, runs, code):
        result = last.get(check.command)
        # One that ran tests earlier, and runs none now, is bad news and no reason to try another.
        if result is None or not _found_nothing(result) or check.command in worked:
            return check
        found_nothing.append(check)
    # Of these, prefer one whose runner at least exists.
    return min(found_nothing, key=lambda c: has_no_runner(last[c.command]), default=None)


def code_among(changed: Sequence[str]) -> list[str]:
    """The changed files that call for a check: those of the workspace that are not prose."""
    return [path for path in changed if not is_prose(path) and not path.startswith("/")]


async def test_files_of(run: Run) -> list[str]:
    """The files named as tests, at the latest snapshot or when the task began."""
    paths: set[str] = set()
    for snapshot in (await tracking.start_snapshot(run), await tracking.latest_snapshot(run)):
        if snapshot and not snapshot.gap:
            paths.update(await tracking.paths(run, snapshot))
    return sorted(filter(is_named_as_test, paths))


def _found_nothing(result: CheckRun) -> bool:
    """Whether a run found no runner or no test, so that another command should be tried.

    A run that the code under test cut short does not count: that is bad news about the code.
    """
    return has_no_runner(result) or (result.status == "no_tests" and not result.ended_early)


async def was_scratch(run: Run, command: str) -> bool:
    """Whether the command names a file or folder that the task made and then removed."""
    for spellings in named_paths(command):
        if not any(os.path.lexists(run.root / path) for path in spellings):
            start = await tracking.start_snapshot(run)
            if start and not await tracking.existing_paths(run, start, spellings):
                return True
    return False


async def _candidates(run: Run, runs: list[CheckRun], code: list[str]) -> AsyncIterator[Check]:
    """Yield possible checks, best first. One counts only if those before it found nothing."""
    own = [result for result in runs if result.source == "observed" and result.call_id]
    earlier_tasks = [
        result
        for result in runs_in(run.events)
        if result.source == "observed" and result.status in ("passed", "failed") and not result.gate
    ]
    observed = _by_breadth(own)
    observed += [c for c in _by_breadth(earlier_tasks) if breadth(c) == WHOLE_SUITE]
    observed = [c for c in dict.fromkeys(observed) if not await was_scratch(run, c)]

    last = {result.command: result for result in runs if result.basis == "current"}
    cut_short = {command for command, result in last.items() if _shows_too_little(run, result)}
    test_files = await test_files_of(run) if observed else []
    for usual in await usual_commands(run, code):
        for command in observed:
            if command not in cut_short and covers(run.root, command, usual, test_files):
                yield Check(command, "observed")
        yield Check(usual, "detected")
    for command in observed:
        yield Check(command, "observed")


def _shows_too_little(run: Run, result: CheckRun) -> bool:
    """Whether a failed run left tests out or uncounted, which the usual command may not do."""
    lacks_counts = run.options.allow_old_failures and not result.passed  # as Go's, without -v
    return result.status == "failed" and bool(result.incomplete or result.unloaded or lacks_counts)


def _by_breadth(runs: list[CheckRun]) -> list[str]:
    """The commands of these runs, the one that covers most first."""
    commands = []
    while command := broadest(runs):
        commands.append(command)
        runs = [result for result in runs if result.command != command]
    return commands
