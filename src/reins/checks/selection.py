"""Chooses the command that counts as a task's check.

That is the one that the user declared; else the broadest test command that the model ran
(observed); else the project's usual one (detected).
"""

import os
from collections.abc import AsyncIterator, Sequence

from reins.changes import tracking
from reins.checks.detected import usual_commands
from reins.checks.files import is_prose
from reins.checks.observed import WHOLE_SUITE, breadth, broadest, named_paths
from reins.checks.running import check_artifacts
from reins.core.events import Began, latest
from reins.core.evidence import CheckRun
from reins.core.verdict import Check, current_attempt, has_no_runner, runs_in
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

    runs = runs_in(current_attempt(run.events))
    code = [path for path in changed if not is_prose(path) and not path.startswith("/")]
    if not (code or on_request or any(not result.call_id for result in runs)):
        return None
    last = {result.command: result for result in runs if result.basis == "current"}
    found_nothing = []
    async for check in _candidates(run, runs, code):
        result = last.get(check.command)
        if result is None or not _found_nothing(result):
            return check
        found_nothing.append(check)
    # Of these, prefer one whose runner at least exists.
    return min(found_nothing, key=lambda c: has_no_runner(last[c.command]), default=None)


def _found_nothing(result: CheckRun) -> bool:
    """Whether a run found no runner or no test, so that another command should be tried.

    A run that the code under test cut short does not count: that is bad news about the code.
    """
    return has_no_runner(result) or (result.status == "no_tests" and not result.ended_early)


async def _was_scratch(run: Run, command: str) -> bool:
    """Whether the command names a file or folder that the task made and then removed."""
    for spellings in named_paths(command):
        if not any(os.path.lexists(run.root / path) for path in spellings):
            start = await tracking.start_snapshot(run)
            if start and not await tracking.existing_paths(run, start, spellings):
                return True
    return False


async def _candidates(run: Run, runs: list[CheckRun], code: list[str]) -> AsyncIterator[Check]:
    """Yield possible checks, best first. One counts only if those before it found nothing."""
    own = [result for result in runs if result.source == "observed"]
    working = {result.command for result in own if result.status in ("passed", "failed")}
    while command := broadest(own):
        if not await _was_scratch(run, command):
            yield Check(command, "observed")
            # It ran tests earlier and runs none now. Only a broader command may replace it.
            if command in working and breadth(command) == WHOLE_SUITE:
                return
            if command in working:
                break
        own = [result for result in own if result.command != command]

    earlier = [
        result
        for result in runs_in(run.events)
        if result.source == "observed" and result.status in ("passed", "failed")
    ]
    if (command := broadest(earlier)) and breadth(command) == WHOLE_SUITE:
        yield Check(command, "observed")

    for command in await usual_commands(run, code):
        yield Check(command, "detected")
