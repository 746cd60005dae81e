"""Finds the command that checks a task's work, runs it, and reads its result.

Start with `judging.py`, which makes the runs that a verdict needs; `core/verdict.py` then works
out the verdict from the events. In the order in which a task meets them:

    selection, detection/   which command is the check;  gates: which others count beside it
    settling, proof         which runs are needed;  scope/: how much of a large suite
    originals, sorting/     what is code and what is test;  swap: runs on their older versions
    execution, running      one run;  narrowing/: of some tests;  coverage/: the lines that it ran
    reports/, runners/      what its output says;  commands/: what a command line starts
    refereeing              the runs of the referee's tests, which stand beside the verdict
    feedback, footer        what the model and the user are told

The functions here are the entry points. They load the rest of the package only once there is
something to check, so a task that only answers a question starts faster.
"""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from reins.changes import tracking
from reins.core import verdict
from reins.core.actions import Outcome
from reins.core.errors import Stop
from reins.core.events import Began, Challenged, Noted, Snapped, every, latest, this_task
from reins.core.evidence import CheckRun, Conclusion
from reins.core.finding import Finding
from reins.core.lazy import LazyModule, preload
from reins.run import Observer, Permit, Run
from reins.workspace.places import project_state

if TYPE_CHECKING:
    from reins.checks import coverage, judging, own_runs, refereeing, swap
    from reins.checks.detection import glance
else:
    coverage = LazyModule("reins.checks.coverage")
    glance = LazyModule("reins.checks.detection.glance")
    judging = LazyModule("reins.checks.judging")
    own_runs = LazyModule("reins.checks.own_runs")
    refereeing = LazyModule("reins.checks.refereeing")
    swap = LazyModule("reins.checks.swap")

# Every command that the tables of runners and gates match has one of these in it.
MIGHT_CHECK = (
    r"test|check|tox|jest|mocha|tape|rspec|phpunit|prove|mvn|gradle|make|ninja|build|compile|lint"
    r"|mypy|pyright|flake|pycodestyle|ruff|black|isort|prettier|format|fmt|tsc|biome|rubocop|php"
    r"|psalm|\b(npm|pnpm|yarn|cargo|go|xo|standard) |\bava\b"
)


class CheckObserver(Observer):
    """Records the model's own runs of tests, of gates and of the declared check."""

    def __init__(self) -> None:
        self._measured: dict[str, coverage.Measured] = {}  # by the id of a call that has just run

    @asynccontextmanager
    async def around_call(self, permit: Permit) -> AsyncIterator[None]:
        run, command = permit.run, permit.decided.action.command
        if not _might_check(permit):
            yield
            return
        run.warm_ups.append(lambda: own_runs.warm_up(run.root, command))
        if not _has_changes(run.top):
            yield
            return
        run.warm_ups.append(lambda: preload("reins.checks.judging"))
        meter = await own_runs.prepare_meter(permit)
        permit.variables.update(meter.variables)
        try:
            yield
        finally:
            self._measured[permit.call_id] = await meter.read()

    async def after_call(self, permit: Permit, outcome: Outcome) -> None:
        if _might_check(permit):
            measured = self._measured.pop(permit.call_id, None) or coverage.Measured()
            await own_runs.record(permit, outcome, measured)


def _might_check(permit: Permit) -> bool:
    """A quick test that spares most commands the loading of the rest of this package."""
    action, options = permit.decided.action, permit.run.options
    if action.kind != "shell":
        return False
    declared = [each for each in (options.check, *(options.gates or ())) if isinstance(each, str)]
    is_declared = any(each.strip() in action.command for each in declared)
    return is_declared or bool(re.search(MIGHT_CHECK, action.command))


def _has_changes(run: Run) -> bool:
    """Whether the files differed from those of the task's start, at the latest snapshot."""
    snapshots = every(Snapped, this_task(run.events))
    return bool(snapshots) and snapshots[0].snapshot.tree != snapshots[-1].snapshot.tree


def recover(run: Run) -> None:
    """At the start: put back the files that a killed process left swapped."""
    if (project_state(run.root) / "swaps").is_dir():
        swap.finish_swaps(run)


async def review(run: Run) -> Noted | None:
    """Run the check on an answer, if need be. If it objects, return the note for the model."""
    objection = None
    if not (run.options.no_check or await _nothing_to_check(run.top)):
        objection = await judging.review(run.top)
    if objection is None and _has_referee(run.top):
        return await refereeing.review(run.top)
    return objection


def guess(run: Run) -> str | None:
    """The command that is likely to be inferred as the check, if none is declared."""
    if run.options.check is not None:
        return None
    return glance.likely_command(run.root, offline=not run.permissions.expects_network())


async def check_now(run: Run) -> CheckRun | None:
    """Run the session's check on the files as they are, and record it."""
    return await judging.check_now(run.top)


async def verify(run: Run) -> None:
    """As `check_now`, with the gates, the proof and whatever explains a failure."""
    await judging.verify(run.top)
    await examine(run, retry=True)


async def examine(run: Run, *, retry: bool = False) -> None:
    """Run the referee's tests, if the task has any and they have not run on these files."""
    if _has_referee(run.top):
        await refereeing.examine(run.top, retry=retry)


async def conclude(run: Run, stop: Stop) -> Conclusion:
    """Work out the task's verdict, exit code and footer from its events. This runs no check."""
    run = run.top
    if await _nothing_to_check(run):
        code = verdict.exit_code(run.events, stop, run.options, Finding("not_run"))
        conclusion = Conclusion("not_run", code, evidence=verdict.refusal_lines(run.events))
    else:
        conclusion = await judging.conclusion(run, stop)
    if _has_referee(run):
        return await refereeing.add_ruling(run, conclusion)
    return conclusion


def _has_referee(run: Run) -> bool:
    return bool(every(Challenged, this_task(run.events)))


async def _nothing_to_check(run: Run) -> bool:
    """Whether the task has no check, ran no test and changed no file."""
    began = latest(Began, run.events)
    return not (
        run.options.check
        or run.options.require
        or (began and began.check)
        or verdict.runs_in(verdict.current_attempt(run.events))
        or await tracking.changed_files(run)
    )
