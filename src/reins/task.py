"""One task from its prompt to its verdict. However it stops, it ends in a valid history."""

import asyncio
from contextlib import suppress

from reins import checks, hooks, loop, permissions
from reins.changes.tracking import begin_task, settle
from reins.context.briefing import brief
from reins.context.expansion import expand
from reins.core.actions import Outcome
from reins.core.conversation import INTERRUPTED, open_calls
from reins.core.errors import Halt, ReinsError, Stop
from reins.core.events import Began, Decided, Ended, Replied, Returned, Said, every, since
from reins.core.evidence import Conclusion
from reins.core.messages import UserText
from reins.run import Run
from reins.workspace.files import discard_unfinished


async def perform(run: Run, prompt: str, attached: UserText | None = None) -> Ended:
    check = run.options.check
    run.record(Began(prompt, check if isinstance(check, str) else None))
    # The work is a task of its own, so that an interrupt ends it and spares the conclusion.
    run.working = asyncio.create_task(_work(run, prompt, attached))
    try:
        stop, text = await _outcome(run, run.working)
    except Exception as bug:  # in a callback, a custom model or Reins: the caller needs its trace
        await _end(run, "error", f"{type(bug).__name__}: {bug}")
        raise
    return await _end(run, stop, text)


async def _end(run: Run, stop: Stop, text: str) -> Ended:
    try:
        close_open_calls(run, why=f"Not run: the task stopped first ({stop}).")
        await settle(run)
        ended = run.record(Ended(stop, text, await checks.conclude(run, stop)))
        run.log.sync()
    except ReinsError as error:  # the log cannot be written; the caller still gets a result
        ended = Ended("error", str(error), Conclusion("not_run", 1))
        run.log.show(ended)
    return ended


async def _outcome(run: Run, working: asyncio.Task[tuple[Stop, str]]) -> tuple[Stop, str]:
    limit = run.options.max_time
    try:
        async with asyncio.timeout(limit) as clock:
            return await working
    except asyncio.CancelledError:
        return "interrupted", "Interrupted."
    except Halt as halt:
        return halt.stop, str(halt)
    except (ReinsError, OSError) as error:
        if clock.expired():
            return "max_time", f"Stopped at the limit of {limit:g} s (--max-time)."
        return "error", str(error)


async def _work(run: Run, prompt: str, attached: UserText | None) -> tuple[Stop, str]:
    begin_task(run)
    await brief(run)
    if "Bash" in run.tools:
        run.shell.warm(lambda: permissions.expected_confinement(run))
    await hooks.prompt_submitted(run, prompt)
    message = await expand(run, prompt)
    if attached:
        text = "\n\n".join(filter(None, (message.text, attached.text)))
        message = UserText(text, message.media + attached.media)
    said = run.record(Said(message))
    if run.options.attempts > 1 or run.options.escalate_to:
        from reins.strategies.attempts import attempt_until_verified

        return await attempt_until_verified(run, said, _attempt)
    return await _attempt(run)


async def _attempt(run: Run) -> tuple[Stop, str]:
    guided = run.options.guided
    if guided is None:
        is_embedded = run.model.name.partition("/")[0] == "local"
        guided = is_embedded and run.options.check is not None and "Write" in run.tools
    if guided:
        from reins.strategies.guided import work

        return await work(run)
    return await loop.work(run)


def close_open_calls(run: Run, why: str = INTERRUPTED) -> None:
    """Give every call a result. One that had started is never run again."""
    started = {event.call.id: event.action for event in every(Decided, since(Replied, run.events))}
    for call in open_calls(run.events):
        if (action := started.get(call.id)) and action.kind == "edit":
            with suppress(OSError):
                discard_unfinished(action.path)
        run.record(Returned(call.id, Outcome(INTERRUPTED if action else why, is_error=True)))
