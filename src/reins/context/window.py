"""Keeping the conversation inside the window.

An ordinary turn only looks at what happened since the last one. Everything that reads the whole
history is imported and run when the window fills.
"""

from typing import TYPE_CHECKING

from reins.ask import ask
from reins.context.fallback import fall_back
from reins.context.served import follow_server
from reins.context.stale import note_stale_files
from reins.core.errors import ModelError
from reins.core.events import Checked, Cleared, Compacted, Requested, Said, latest
from reins.core.history import keeps_failing, since_last_reply
from reins.core.lazy import LazyModule
from reins.core.messages import Reply
from reins.core.tokens import SizeLimits, is_truncated, size_limits, upper_bound
from reins.run import Run

if TYPE_CHECKING:
    from reins.context.compaction import archive, making_room
    from reins.core import breakdown
else:
    archive = LazyModule("reins.context.compaction.archive")
    making_room = LazyModule("reins.context.compaction.making_room")
    breakdown = LazyModule("reins.core.breakdown")

_MAX_RETRIES = 3  # each after an overflow follows a compaction tighter than the last
_MAX_SAME_FAILURES = 4  # versions of the files on which a check fails the same way


async def ask_within_window(run: Run) -> Reply:
    """Ask for the next turn. A fallback model has a window of its own, so it starts over here."""
    while True:
        try:
            return await _ask_current_model(run)
        except ModelError as error:
            if not fall_back(run, error):
                raise


async def _ask_current_model(run: Run) -> Reply:
    """Ask the model for its next turn, after noting stale files and making room if needed.

    If the provider still finds the request too long, compact the history and ask again.
    """
    news = {type(event) for event in since_last_reply(run.events)}
    await follow_server(run, midway=Said not in news)
    room = size_limits(run.info.window, run.info.max_output)
    if Said in news and (latest(Cleared, run.events) or latest(Compacted, run.events)):
        archive.relocate(run)
    files_changed = note_stale_files(run)
    bound = upper_bound(run.events)
    if bound is None or bound > room.working:
        await _make_room_if_full(run, room)
    elif (files_changed or Said in news) and bound > room.batch:
        _suggest_handoff_if_stale(run, room)
    if Checked in news and (failing := keeps_failing(run.events, _MAX_SAME_FAILURES)):
        why = f"`{failing.command}` has failed the same way after {_MAX_SAME_FAILURES} attempts"
        _suggest_handoff(run, why)
    for attempt in range(1, _MAX_RETRIES + 1):
        try:
            return _warn_if_truncated(run, await ask(run))
        except ModelError as error:
            if not error.overflow:
                raise
            await making_room.recover(run, room, attempt)
    return _warn_if_truncated(run, await ask(run))


async def _make_room_if_full(run: Run, room: SizeLimits) -> None:
    if run.prompts.estimate(run.prompts.prompt(run.events), run.events) > room.working:
        await making_room.make_room(run, room)


def _warn_if_truncated(run: Run, reply: Reply) -> Reply:
    """Warn if the server read far fewer tokens than were sent, and return the reply as it is.

    Some servers drop the start of a long request and say nothing, except in their count.
    """
    request = latest(Requested, run.events)
    if request is None or reply.usage is None or reply.usage.estimated:
        return reply
    read = reply.usage.input
    if read == request.window:  # no request is meant to fill it, so it was cut to that size
        run.warn_once(
            f"The server is truncating the conversation: a request filled all {read:,} tokens of "
            "its window, so the model has not read all of it. Raise the server's context length.",
            topic="truncation",
        )
    if not read or not is_truncated(read, request.estimate):
        return reply
    messages = run.prompts.prompt(run.events).messages
    if any(not isinstance(message, Reply) and message.media for message in messages):
        return reply  # the size of an image is too rough a guess to accuse a server with
    run.warn_once(
        f"The server is truncating the conversation: it read {read:,} tokens of about "
        f"{request.estimate:,} sent. "
        "Raise its context length (Ollama: OLLAMA_CONTEXT_LENGTH; llama.cpp: --ctx-size), "
        "or pass its real one as --context-window so that Reins makes room itself.",
        topic="truncation",
    )
    return reply


def _suggest_handoff_if_stale(run: Run, room: SizeLimits) -> None:
    sizes = breakdown.totals(breakdown.breakdown(run.events))
    if sizes["stale"] > max(sizes["messages"] + sizes["results"], room.batch // 2):
        _suggest_handoff(run, f"most of the history ({sizes['stale']:,} tokens) is stale")


def _suggest_handoff(run: Run, why: str) -> None:
    if run.parent is None:
        how = "/handoff starts one; `reins handoff` writes its brief."
        run.warn_once(f"A fresh session may do better: {why}. {how}", topic="handoff")
