"""Finding, running and reading checks. They are recorded in the top run's log.

These are the ways in. Each loads the rest only once there is something to check, so that a
question, or a command such as `ls`, pays nothing for it.
"""

import asyncio
import re

from reins.changes import tracking
from reins.core import verdict
from reins.core.actions import Action, Outcome
from reins.core.errors import Stop
from reins.core.events import Began, latest
from reins.core.evidence import CheckRun, Conclusion
from reins.run import Run
from reins.workspace.places import project_state

# Every command that a row of the runner table matches has one of these in it.
MIGHT_TEST = re.compile(r"test|check|tox|jest|mocha|tape|(npm|yarn|cargo) (.* )?t\b")
HEAD_START = 0.005  # seconds for a command to leave, before loading competes with it


def recover(run: Run) -> None:
    """At the start: finish what a killed process left half done."""
    if (project_state(run.root) / "swaps").is_dir():
        from reins.checks.swap import finish_swaps

        finish_swaps(run)


def expect(run: Run, action: Action) -> None:
    """As a call starts: if it may run tests, use the wait for them to load what reads them."""
    if MIGHT_TEST.search(action.command):
        asyncio.get_running_loop().call_later(HEAD_START, _get_ready, run, action)


def _get_ready(run: Run, action: Action) -> None:
    from reins.checks import feedback, judging, running  # noqa: F401

    running.compile_patterns(run.top.root, action.command)


async def observe(run: Run, call_id: str, action: Action, outcome: Outcome) -> None:
    """After a shell call: if it ran tests, or the declared check, record that."""
    declared = run.top.options.check
    if MIGHT_TEST.search(action.command) or (
        isinstance(declared, str) and declared.strip() in action.command
    ):
        from reins.checks.running import record_own_run

        await record_own_run(run, call_id, action, outcome)


async def review(run: Run) -> str | None:
    """The model has answered. Run the check if need be; return what to feed back, if anything."""
    if run.options.no_check or await _uneventful(run.top):
        return None
    from reins.checks.feedback import objection
    from reins.checks.judging import establish

    return objection(run.top, await establish(run.top, on_request=False))


async def check_now(run: Run) -> CheckRun | None:
    """Run the session's check on the files as they are, and record it."""
    from reins.checks.judging import establish

    return (await establish(run.top, on_request=True)).now


async def conclude(run: Run, stop: Stop) -> Conclusion:
    """Read the verdict from the record. No check starts here."""
    run, finding = run.top, verdict.Finding("not_run")
    if not await _uneventful(run):
        from reins.checks.judging import conclusion

        return await conclusion(run, stop)
    code = verdict.exit_code(run.events, stop, finding)
    return Conclusion("not_run", code, evidence=verdict.refusal_lines(run.events))


async def _uneventful(run: Run) -> bool:
    """Whether the task has no check, ran no test and changed no file."""
    began = latest(Began, run.events)
    return not (
        run.options.check
        or (began and began.check)
        or verdict.runs_in(verdict.attempt(run.events))
        or await tracking.changed_files(run)
    )
