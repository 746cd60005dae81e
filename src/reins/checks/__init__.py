"""Finds the command that checks a task's work, runs it, and reads its result.

Start with `judging.py`, which runs the checks that a verdict needs; `core/verdict.py` then works
out the verdict from the events. To support another test runner, add a row to `runners.py`.

The functions here are the entry points. They load the rest of the package only once there is
something to check, so a task that only answers a question starts faster.
"""

import re
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import TYPE_CHECKING

from reins.changes import tracking
from reins.core import verdict
from reins.core.actions import Outcome
from reins.core.errors import Stop
from reins.core.events import Began, Noted, latest
from reins.core.evidence import CheckRun, Conclusion
from reins.core.lazy import LazyModule
from reins.run import Observer, Permit, Run
from reins.workspace.places import project_state

if TYPE_CHECKING:
    from reins.checks import judging, running, swap
else:
    judging = LazyModule("reins.checks.judging")
    running = LazyModule("reins.checks.running")
    swap = LazyModule("reins.checks.swap")

# Every command that a row of the runner table matches has one of these in it.
MIGHT_TEST = re.compile(r"test|check|tox|jest|mocha|tape|(npm|yarn|cargo) (.* )?t\b")


class CheckObserver(Observer):
    """Records the model's own runs of tests, and of the declared check."""

    def around_call(self, permit: Permit) -> AbstractAsyncContextManager[None]:
        run, command = permit.run, permit.decided.action.command
        if MIGHT_TEST.search(command):  # use the wait for the tests to load what reads them
            run.warm_ups.append(lambda: judging.warm_up(run.root, command))
        return nullcontext()

    async def after_call(self, permit: Permit, outcome: Outcome) -> None:
        action, declared = permit.decided.action, permit.run.options.check
        is_declared = isinstance(declared, str) and declared.strip() in action.command
        if action.kind == "shell" and (is_declared or MIGHT_TEST.search(action.command)):
            await running.record_own_run(permit.run, permit.call_id, action, outcome)


def recover(run: Run) -> None:
    """At the start: put back the files that a killed process left swapped."""
    if (project_state(run.root) / "swaps").is_dir():
        swap.finish_swaps(run)


async def review(run: Run) -> Noted | None:
    """Run the check on an answer, if need be. If it objects, return the note for the model."""
    if run.options.no_check or await _nothing_to_check(run.top):
        return None
    return await judging.review(run.top)


async def check_now(run: Run) -> CheckRun | None:
    """Run the session's check on the files as they are, and record it."""
    return (await judging.run_missing_checks(run.top, on_request=True)).now


async def conclude(run: Run, stop: Stop) -> Conclusion:
    """Work out the task's verdict, exit code and footer from its events. This runs no check."""
    run, finding = run.top, verdict.Finding("not_run")
    if not await _nothing_to_check(run):
        return await judging.conclusion(run, stop)
    code = verdict.exit_code(run.events, stop, finding)
    return Conclusion("not_run", code, evidence=verdict.refusal_lines(run.events))


async def _nothing_to_check(run: Run) -> bool:
    """Whether the task has no check, ran no test and changed no file."""
    began = latest(Began, run.events)
    return not (
        run.options.check
        or (began and began.check)
        or verdict.runs_in(verdict.current_attempt(run.events))
        or await tracking.changed_files(run)
    )
