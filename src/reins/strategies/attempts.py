"""Trying a task again from the same files, until the verdict is `verified`."""

from collections.abc import Awaitable, Callable

from reins import checks
from reins.changes.tracking import wait_for_snapshots
from reins.changes.undo import revert_since
from reins.core.errors import Halt, Stop
from reins.core.events import Rewound, Said, this_task
from reins.core.evidence import Conclusion
from reins.core.limits import require_money, require_turn
from reins.run import Run

MAX_NOTE_OUTPUT = 1_200  # characters of the failed check's output that the next attempt reads


async def attempt_until_verified(
    run: Run, said: Said, attempt: Callable[[Run], Awaitable[tuple[Stop, str]]]
) -> tuple[Stop, str]:
    """Run `attempt` until one is verified or none is left, reverting the files in between.

    The last uses the `escalate_to` model, if there is one. All attempts share one task, and so one
    budget. Earlier ones stay in the log.
    """
    stronger = run.options.escalate_to
    last = max(run.options.attempts, 1)
    if stronger:
        last = max(last, 2)
    usual = run.model, run.info
    try:
        for number in range(1, last):
            stop, text = await _run_attempt(run, attempt)
            await wait_for_snapshots(run)
            conclusion = await checks.conclude(run, stop)
            if conclusion.check is None:
                run.warn("There is no check to judge an attempt by, so none follows. Give --check.")
            if conclusion.check is None or conclusion.verdict == "verified":
                return stop, text
            if conclusion.exit_code == 0:  # nothing speaks against it, so it is not thrown away
                return stop, text
            # With no budget for another attempt, this one's work stays.
            require_turn(run.options, this_task(run.events))
            require_money(run.options, this_task(run.events))
            run.warn(f"Attempt {number} of {last} ended {conclusion.verdict}. Starting again.")
            await _start_again(run, said, conclusion)
        if stronger:
            run.use_model(stronger)
        return await attempt(run)
    finally:
        run.model, run.info = usual


async def _run_attempt(
    run: Run, attempt: Callable[[Run], Awaitable[tuple[Stop, str]]]
) -> tuple[Stop, str]:
    """Run one attempt, and see that it is checked.

    Being stuck or giving up ends one attempt. Every other limit ends them all.
    """
    try:
        stop, text = await attempt(run)
    except Halt as halt:
        if halt.stop not in ("stuck", "blocked"):
            raise
        stop, text = halt.stop, str(halt)
    if stop != "answered" and not run.options.no_check:  # only an answer is checked by the loop
        await checks.check_now(run)
    return stop, text


async def _start_again(run: Run, said: Said, failed: Conclusion) -> None:
    """Put the files and the conversation back to the task's start, and say what failed."""
    await revert_since(run, said.seq)
    run.record(Rewound(said.seq + 1))
    changed = ", ".join(failed.changed_files) or "no file"
    output = failed.check.output[-MAX_NOTE_OUTPUT:] if failed.check else ""
    run.note(
        "attempt",
        f"An earlier attempt changed {changed} and ended {failed.verdict}. Its changes were "
        f"reverted. Try another way. Its check ended with:\n{output}",
    )
