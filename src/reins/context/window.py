"""Keeping the conversation inside the window.

An ordinary turn only looks at what happened since the last one. Everything that reads the whole
history is imported and run when the window fills.
"""

from reins.ask import ask
from reins.context.stale import tell_of_changes
from reins.core.errors import ModelError
from reins.core.events import Checked, Cleared, Compacted, Requested, Said, latest
from reins.core.history import keeps_failing, unseen
from reins.core.messages import Reply
from reins.core.tokens import Room, at_most, is_truncated, room_in
from reins.run import Run

_REFUSALS = 3  # for an overflow, as many compactions, each tighter than the last
_SAME_FAILURE = 4  # versions of the files


async def ask_within_window(run: Run) -> Reply:
    """Tell of stale files, make room, and ask for the next turn. On overflow, compact and retry."""
    room = room_in(run.info.window, run.info.max_output)
    news = {type(event) for event in unseen(run.events)}
    if Said in news:
        _find_archive(run)
    files_changed = tell_of_changes(run)
    bound = at_most(run.events)
    if bound is None or bound > room.working:
        await _make_room(run, room)
    elif (files_changed or Said in news) and bound > room.batch:
        _mind_staleness(run, room)
    if Checked in news and (failing := keeps_failing(run.events, _SAME_FAILURE)):
        why = f"`{failing.command}` has failed the same way after {_SAME_FAILURE} attempts"
        _suggest_handoff(run, why)
    for refusals in range(1, _REFUSALS + 1):
        try:
            return _heed_usage(run, await ask(run))
        except ModelError as error:
            if error.overflow:
                from reins.context.compaction.making_room import recover

                await recover(run, room, refusals)
            elif refusals == 1 and error.stale_thinking:
                run.warn("The provider refused the model's earlier thinking, so it is left out.")
                run.record(Cleared(()))
            else:
                raise
    return _heed_usage(run, await ask(run))


async def _make_room(run: Run, room: Room) -> None:
    if run.prompts.estimate(run.prompts.prompt(run.events), run.events) > room.working:
        from reins.context.compaction.making_room import make_room

        await make_room(run, room)


def _find_archive(run: Run) -> None:
    if latest(Cleared, run.events) or latest(Compacted, run.events):
        from reins.context.compaction import archive

        archive.relocate(run)


def _heed_usage(run: Run, reply: Reply) -> Reply:
    """Some servers drop the start of a long request and say nothing, except in their count."""
    request = latest(Requested, run.events)
    read = reply.usage.input if reply.usage and not reply.usage.estimated else 0
    if read and request and is_truncated(read, request.estimate):
        messages = run.prompts.prompt(run.events).messages
        # The size of an image is too rough a guess to accuse a server with.
        if not any(not isinstance(message, Reply) and message.media for message in messages):
            run.warn_once(
                f"The server is truncating the conversation: it read {read:,} tokens of about "
                f"{request.estimate:,} sent. "
                "Raise its context length (Ollama: OLLAMA_CONTEXT_LENGTH; llama.cpp: --ctx-size), "
                "or pass its real one as --context-window so that Reins makes room itself.",
                topic="truncation",
            )
    return reply


def _mind_staleness(run: Run, room: Room) -> None:
    from reins.core.breakdown import breakdown, totals

    sizes = totals(breakdown(run.events))
    if sizes["stale"] > max(sizes["messages"] + sizes["results"], room.batch // 2):
        _suggest_handoff(run, f"most of the history ({sizes['stale']:,} tokens) is stale")


def _suggest_handoff(run: Run, why: str) -> None:
    if run.parent is None:
        how = "/handoff starts one; `reins handoff` writes its brief."
        run.warn_once(f"A fresh session may do better: {why}. {how}", topic="handoff")
