"""Replacing the history with a summary that code has checked.

The steps are in `reins.core.compaction`. Code lists what the record knows (`facts`). The model is
asked for the rest, and its claims are traced to their sources (`claims`). The whole is cut to a
budget (`rendering`).
"""

from msgspec.structs import replace

from reins import hooks
from reins.changes import tracking
from reins.context.compaction import archive
from reins.context.compaction.summariser import ask_for_claims
from reins.context.served import follow_server
from reins.context.stale import change_since_read
from reins.core.compaction.claims import merge
from reins.core.compaction.facts import from_record
from reins.core.compaction.rendering import fit, render
from reins.core.conversation import conversation, events_as_sent, events_in_effect, prompt_for
from reins.core.errors import ReinsError, UsageError
from reins.core.events import Compacted, Noted, Returned, Said, every
from reins.core.history import since_last_reply
from reins.core.summary import Cause, Kept, Summary
from reins.core.tokens import (
    SizeLimits,
    density,
    estimate_from_text,
    estimate_media,
    estimate_prompt,
    estimate_text,
    size_limits,
)
from reins.run import Run

_MIN_SUMMARY = 400  # tokens
_MIN_AFTER_OVERFLOW = 1_500  # a guess about the window never squeezes a summary below this


async def compact(run: Run, focus: str = "") -> Summary:
    """Compact the history because the user asked. `focus` is what they want kept above all."""
    _require_history(run, "compact")
    await follow_server(run)
    return await compact_to(run, size_limits(run.info.window, run.info.max_output), "asked", focus)


async def compact_to(
    run: Run, room: SizeLimits, cause: Cause, focus: str = "", refused: int | None = None
) -> Summary:
    """Replace the history with a summary that fits `room`, and return the summary.

    `refused` is the size of a request that the provider has just found too long.
    """
    fixed, before, scale = fixed_size(run), size_now(run), density(run.events)
    spare = room.ceiling - fixed
    if spare < _MIN_SUMMARY * scale:
        raise ReinsError(
            f"The instructions and tool definitions take about {fixed:,} of the window's "
            f"{run.info.window:,} tokens, which leaves no room to work. Shorten the instruction "
            "files, name fewer --tools, or raise --context-window. `reins context` lists them."
        )
    await hooks.before_compaction(run, cause == "asked", focus)
    request_limit = refused // 2 if refused else room.ceiling
    items, problem = await _collect_items(run, request_limit, focus)

    # What the model has yet to read is not history, so it gets room of its own.
    new = since_last_reply(events_as_sent(run.events))
    unread = [event.message for event in every(Said, new)]
    texts = [message.text for message in unread] + [e.outcome.text for e in every(Returned, new)]
    budget = _usual_budget(room, fixed) + sum(map(estimate_text, texts)) * scale
    budget = min(budget + sum(estimate_media(message.media) for message in unread), spare * 2 / 3)
    if refused:
        least = min(_MIN_AFTER_OVERFLOW, room.ceiling / 8)  # a small window has no room for more
        budget = min(budget, max(least, (refused - fixed) / 2))
    media = tuple(part for message in unread for part in message.media)
    if estimate_media(media) * scale > budget - _MIN_SUMMARY:
        media = ()
        run.warn("The attachment does not fit in the model's window, so it was left out.")
    opening = (
        "<reins>The history was compacted into this summary. #N is a heading in the full "
        f"transcript, {archive.save_transcript(run)}, which Read and Grep can reach. "
        "Read a file again before you edit it. Carry on with the task.</reins>"
    )
    kept, left_out = fit(
        items, int(budget / scale) - estimate_text(opening) - estimate_media(media)
    )
    text = render(opening, kept, left_out)
    if any(message.text not in text for message in unread):
        run.warn(
            "Your message does not fit in the model's window, so its middle was cut. The model is "
            "told where to read the whole of it."
        )
    after = fixed + round((estimate_text(text) + estimate_media(media)) * scale)
    summary = Summary(text, tuple(kept), len(left_out), problem, cause, before, after, media)
    run.record(Compacted(summary))
    await hooks.session_start(run, "compact")
    return summary


async def handoff(run: Run) -> str:
    """Summarise the session as Markdown that a fresh session can act on alone."""
    _require_history(run, "hand off")
    await follow_server(run)
    room = size_limits(run.info.window, run.info.max_output)
    items, problem = await _collect_items(run, room.ceiling, "")
    if problem:
        run.warn(f"The handoff was built from the record alone: {problem}.")
    opening = (
        "# Handoff\n\nCarry on the work below, which an earlier session began in "
        f"{run.root} (permission mode: {run.mode}). Read a file before you edit it. "
        f"#N is a heading in that session's transcript, {archive.save_transcript(run)}."
    )
    budget = max(_usual_budget(room, fixed_size(run)), _MIN_AFTER_OVERFLOW)
    return render(opening, *fit(items, budget)) + "\n"


def size_now(run: Run) -> int:
    """Estimate the tokens of the next request."""
    return estimate_prompt(prompt_for(run.events), run.events)


def fixed_size(run: Run) -> int:
    """Estimate the tokens that no compaction removes: system prompt, tools and pinned notes."""
    pinned = {
        (item.event.topic, item.event.source): item.message
        for item in conversation(run.events)
        if isinstance(item.event, Noted) and item.event.pinned
    }
    prompt = replace(prompt_for(run.events), messages=tuple(pinned.values()))
    return round(estimate_from_text(prompt) * density(run.events))


def _usual_budget(room: SizeLimits, fixed: int) -> int:
    """Return the tokens that a summary may take, apart from what the model has yet to read."""
    return max(_MIN_SUMMARY * 2, min(room.working // 6 + 600, (room.ceiling - fixed) // 2))


def _require_history(run: Run, verb: str) -> None:
    if not every(Said, events_in_effect(run.events)):
        raise UsageError(f"There is nothing to {verb}: this session has no messages yet.")


async def _collect_items(run: Run, limit: int, focus: str) -> tuple[list[Kept], str]:
    """Return the items of a summary, and why the model added none, if it did not."""
    await tracking.snapshot_now(run)  # a failure is told with whether the files have changed since
    events = events_as_sent(run.events)
    claims, problem = await ask_for_claims(run, limit, focus)
    seen = {path: known for event in every(Returned, events) for path, known in event.outcome.seen}
    states = {}
    for path, known in seen.items():
        if how := change_since_read(path, known):
            states[path] = f"{how} since"
    for name in await tracking.changed_files(run):
        if (path := str(run.root / name)) not in seen:
            states[path] = "changed by a command" if (run.root / name).exists() else "deleted"
    items = merge(from_record(events, str(run.root), states), claims, events)
    if focus:
        items.append(Kept("next", "record", f"The user asks to focus on: {focus}"))
    return items, problem
