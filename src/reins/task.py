"""One task from its prompt to its verdict. However it stops, it ends in a valid history."""

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec.structs import replace

from reins import checks, hooks, loop
from reins.changes.tracking import begin_task, wait_for_snapshots
from reins.context.briefing import brief
from reins.context.expansion import expand
from reins.context.fallback import usual_model_afterwards
from reins.core.actions import Outcome
from reins.core.conversation import INTERRUPTED, open_calls
from reins.core.errors import Halt, ModelError, ReinsError, Stop
from reins.core.events import Began, Decided, Ended, Replied, Returned, Said, every, since
from reins.core.evidence import Conclusion
from reins.core.lazy import LazyModule, preload
from reins.core.messages import UserText
from reins.run import ActiveTask, Run
from reins.workspace.files import discard_unfinished
from reins.workspace.worktree import worktree_at

if TYPE_CHECKING:
    from reins.sessions.worktrees import work as worktree_work
    from reins.strategies import attempts, guided, referee
else:
    worktree_work = LazyModule("reins.sessions.worktrees.work")
    attempts = LazyModule("reins.strategies.attempts")
    guided = LazyModule("reins.strategies.guided")
    referee = LazyModule("reins.strategies.referee")


async def perform(run: Run, prompt: str, attached: UserText | None = None) -> Ended:
    """Do one task, and return its `Ended` event."""
    check = run.options.check
    run.record(Began(prompt, check if isinstance(check, str) else None))
    # The work is an asyncio task of its own, so that an interrupt cancels it and not the ending.
    run.task = task = ActiveTask(asyncio.create_task(_work(run, prompt, attached)))
    try:
        try:
            with usual_model_afterwards(run):
                stop, text = await _wait_for(run, task.work)
        except (ReinsError, OSError) as error:
            model_fault = isinstance(error, ModelError) and error.model_fault
            return await _end(run, "error", str(error), model_fault)
        except Exception as bug:  # in a callback, a custom model or Reins; the caller must see it
            await _end(run, "error", f"{type(bug).__name__}: {bug}")
            raise
        return await _end(run, stop, text)
    finally:
        run.permissions.rights.end_task()
        run.task = None
        task.ended.set_result(None)


async def _end(run: Run, stop: Stop, text: str, model_fault: bool = False) -> Ended:
    """Close the task's open calls, and record its stop and verdict."""
    try:
        close_open_calls(run, why=f"Not run: the task stopped first ({stop}).")
        await wait_for_snapshots(run)
        conclusion = await checks.conclude(run, stop)
        if worktree := worktree_at(run.root):
            footer = (*conclusion.evidence, *worktree_work.footer(worktree))
            conclusion = replace(conclusion, evidence=footer)
        ended = run.record(Ended(stop, text, conclusion, model_fault))
        run.log.sync()
    except ReinsError as error:  # the log cannot be written; the caller still gets a result
        ended = Ended("error", str(error), Conclusion("not_run", 1))
        run.log.show(ended)
    return ended


async def _wait_for(run: Run, work: asyncio.Task[tuple[Stop, str]]) -> tuple[Stop, str]:
    """Wait for the work within the time limit. An interrupt or a limit becomes a stop."""
    limit = run.options.max_time
    try:
        async with asyncio.timeout(limit) as clock:
            return await work
    except asyncio.CancelledError:
        return "interrupted", "Interrupted."
    except Halt as halt:
        return halt.stop, str(halt)
    except (ReinsError, OSError):  # a `TimeoutError` is one
        if not clock.expired():
            raise
        return "max_time", f"Stopped at the limit of {limit:g} s (--max-time)."


async def _work(run: Run, prompt: str, attached: UserText | None) -> tuple[Stop, str]:
    """Brief the model, give it the user's message, and let it work."""
    begin_task(run)
    await brief(run, checks.guess)
    if "Bash" in run.tools:
        run.warm_ups.insert(0, lambda: run.shell.warm(run.permissions.expected_confinement))
        run.warm_ups.append(lambda: preload("reins.core.policy.commands"))
    await hooks.prompt_submitted(run, prompt)
    message = await expand(run, prompt)
    if attached:
        text = "\n\n".join(filter(None, (message.text, attached.text)))
        message = UserText(text, message.media + attached.media)
    said = run.record(Said(message))
    if run.options.referee and run.mode != "plan":
        await referee.write_tests(run, message)
    if run.options.attempts > 1 or run.options.escalate_to:
        return await attempts.attempt_until_verified(run, said, _attempt)
    return await _attempt(run)


async def _attempt(run: Run) -> tuple[Stop, str]:
    """Make one attempt: in the loop, or in guided mode, the default for the embedded model."""
    is_guided = run.options.guided
    if is_guided is None:
        is_embedded = run.model.name.partition("/")[0] == "local"
        is_guided = is_embedded and run.options.check is not None and "Write" in run.tools
    if is_guided:
        stop, text = await guided.work(run)
    else:
        stop, text = await loop.work(run)
    if stop == "answered":  # guided mode reviews no answer, and a Stop hook may change files
        await checks.examine(run)
    return stop, text


def close_open_calls(run: Run, why: str = INTERRUPTED) -> None:
    """Give every call a result. One that had started is never run again."""
    decided = every(Decided, since(Replied, run.events))
    for call in open_calls(run.events):
        actions = [event.action for event in decided if event.call.id == call.id]
        text = INTERRUPTED if actions else why
        for path in (action.path for action in actions if action.kind == "edit"):
            with suppress(OSError):
                discard_unfinished(path)
        run.record(Returned(call.id, Outcome(text, is_error=True)))
