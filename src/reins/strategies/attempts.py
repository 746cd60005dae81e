"""Trying a task again from the same files, until the verdict is `verified`."""

from collections.abc import Awaitable, Callable

from reins import checks
from reins.changes import report
from reins.changes.tracking import wait_for_snapshots
from reins.changes.undo import revert_since
from reins.core.errors import Halt, Stop
from reins.core.events import Rewound, Said, this_task
from reins.core.evidence import Conclusion
from reins.core.limits import require_money, require_turn
from reins.core.verdict import lacks_required_proof
from reins.run import Run
from reins.strategies import apart

MAX_NOTE_OUTPUT = 1_200  # characters of the failed check's output that the next attempt reads


async def attempt_until_verified(
    run: Run, said: Said, attempt: Callable[[Run], Awaitable[tuple[Stop, str]]]
) -> tuple[Stop, str]:
    """Run `attempt` until one is verified or none is left. Only that one's changes stay.

    The last uses the `escalate_to` model, if there is one. All attempts share one task, and so one
    budget. Earlier ones stay in the log.
    """
    stronger = run.options.escalate_to
    last = max(run.options.attempts, 1)
    if stronger:
        last = max(last, 2)
    usual = run.model, run.info
    try:
        for number in range(1, last + 1):
            if stronger and number == last:
                run.use_model(stronger)
            async with apart.attempt(run) as this:
                if number == last:
                    stop, text = await attempt(run)
                    break
                stop, text = await _run_attempt(run, attempt)
                if (failed := await _failure(run, stop)) is None:
                    break
                # With no budget for another attempt, this one's work stays.
                require_turn(run.options, this_task(run.events))
                require_money(run.options, this_task(run.events))
                this.discard = True
            run.warn(f"Attempt {number} of {last} ended {_ending(failed)}. Starting again.")
            if this.obstacle:
                await _revert(run, said, this.obstacle)
            _start_again(run, said, failed)
        if this.is_outdated and stop == "answered":  # the user has saved something meanwhile
            await checks.review(run)
            await checks.examine(run)
        return stop, text
    finally:
        run.model, run.info = usual


async def _failure(run: Run, stop: Stop) -> Conclusion | None:
    """The conclusion of an attempt that has ended, if it calls for another."""
    await wait_for_snapshots(run)
    conclusion = await checks.conclude(run, stop)
    if conclusion.check is None and not (run.options.require or _failed_gates(conclusion)):
        run.warn("There is no check to judge an attempt by, so none follows. Give --check.")
        return None
    lacks_proof = lacks_required_proof(conclusion.proof, run.options)
    if conclusion.verdict == "verified" and not (lacks_proof or _is_overruled(conclusion)):
        return None
    if conclusion.exit_code == 0:  # nothing speaks against it, so it is not thrown away
        return None
    return conclusion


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
    if stop == "answered" or run.options.no_check:  # only an answer is checked by the loop
        return stop, text
    if run.options.require or run.options.gates:
        await checks.verify(run)
    else:
        await checks.check_now(run)
    return stop, text


def _failed_gates(conclusion: Conclusion) -> list[str]:
    return [gate.command for gate in conclusion.gates if gate.binding and gate.status == "failed"]


def _is_overruled(conclusion: Conclusion) -> bool:
    """Whether a test of the referee's fails, and the author does not dispute it."""
    ruling = conclusion.referee
    return ruling is not None and ruling.failed != ruling.disputed


def _ending(conclusion: Conclusion) -> str:
    """How an attempt fell short, as words to put after "ended"."""
    if gates := _failed_gates(conclusion):
        return f"failed, at the gate `{gates[0]}`"
    if conclusion.verdict == "verified" and _is_overruled(conclusion):
        return "verified, but failing the referee's tests"
    if conclusion.verdict == "verified":
        return "verified, but with no test that fails without the change (--require proof)"
    return conclusion.verdict


async def _revert(run: Run, said: Said, obstacle: str) -> None:
    """Take back an attempt that worked on the user's own files."""
    reversal = await revert_since(run, said.seq)
    if reversal.last_copies or reversal.left_out or reversal.failed:
        run.warn(report.render(reversal))
    if reversal.task:
        run.warn_once(
            f"{obstacle}, so attempts work on your own files and are reverted. What you saved "
            "during one of their commands is reverted too."
        )


def _start_again(run: Run, said: Said, failed: Conclusion) -> None:
    """Put the conversation back to the task's start, and say what failed."""
    run.record(Rewound(said.seq + 1))
    changed = ", ".join(failed.changed_files) or "no file"
    advice = "Try another way."
    if failed.check:
        advice += f" Its check ended with:\n{failed.check.output[-MAX_NOTE_OUTPUT:]}"
    else:
        advice += " No test was found to verify it: add one, and run it."
    run.note(
        "attempt",
        f"An earlier attempt changed {changed} and ended {_ending(failed)}. Its changes were "
        f"reverted. {advice}",
    )
