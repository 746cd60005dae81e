"""Which check counts: the declared one, else the broadest observed, else the project's usual."""

import os
from collections.abc import AsyncIterator, Sequence

from reins.changes import tracking
from reins.checks.files import is_prose
from reins.checks.observed import WHOLE_SUITE, breadth, broadest, named_paths
from reins.checks.running import droppings
from reins.core.events import Began, latest
from reins.core.evidence import CheckRun
from reins.core.verdict import Check, attempt, has_no_runner, runs_in
from reins.run import Run


async def changed_by_task(run: Run) -> list[str]:
    """What the agent changed, without what its test runs left lying about."""
    litter = droppings(run.events)
    return [path for path in await tracking.changed_files(run) if path not in litter]


async def choose(run: Run, changed: Sequence[str], *, on_request: bool = False) -> Check | None:
    began, given = latest(Began, run.events), run.options.check
    if callable(given):
        return Check(f"{getattr(given, '__name__', 'check')}()", "declared")
    if command := given or (began and began.check):
        return Check(command, "declared")

    runs = runs_in(attempt(run.events))
    code = [path for path in changed if not is_prose(path) and not path.startswith("/")]
    if not (code or on_request or any(not result.call_id for result in runs)):
        return None
    last = {result.command: result for result in runs if result.basis == "current"}
    fruitless = []
    async for check in _candidates(run, runs, code):
        result = last.get(check.command)
        if result is None or not _found_nothing(result):
            return check
        fruitless.append(check)
    return min(fruitless, key=lambda c: has_no_runner(last[c.command]), default=None)


def _found_nothing(result: CheckRun) -> bool:
    """A run that the code under test cut short is bad news, not a reason to try another."""
    return has_no_runner(result) or (result.status == "no_tests" and not result.ended_early)


async def _was_scratch(run: Run, command: str) -> bool:
    """Whether it names a file or a folder that the task made, and has removed again."""
    for spellings in named_paths(command):
        if not any(os.path.lexists(run.root / path) for path in spellings):
            start = await tracking.task_start(run)
            if start and not await tracking.present(run, start, spellings):
                return True
    return False


async def _candidates(run: Run, runs: list[CheckRun], code: list[str]) -> AsyncIterator[Check]:
    """Best first. A later one counts only if those before it found no runner or no test."""
    own = [result for result in runs if result.source == "observed"]
    working = {result.command for result in own if result.status in ("passed", "failed")}
    while command := broadest(own):
        if not await _was_scratch(run, command):
            yield Check(command, "observed")
            # It ran tests and has stopped doing so. Only something broader can speak for it.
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

    from reins.checks.detected import usual_commands

    for command in await usual_commands(run, code):
        yield Check(command, "detected")
