"""Choosing which tool results to replace with short stubs.

Any change to the history loses the provider's cache from there on. So results are cleared all at
once and only when that frees a good part of the window, never one by one as they age.
"""

from collections.abc import Callable

from msgspec import Struct

from reins.core.conversation import conversation, events_in_effect
from reins.core.events import Events, Returned
from reins.core.history import exchanges, failing_checks, failing_commands, label, since_last_reply
from reins.core.text import count
from reins.core.tokens import estimate_message, estimate_text

_KEEP_NEWEST = 5  # results that stay although the model has acted on them

ResultFile = Callable[[int], str]  # the file that holds the whole of a result, by its seq


class Stub(Struct, frozen=True):
    """The short text that takes a result's place in the conversation."""

    result: Returned
    text: str
    frees: int  # tokens


def old_results(events: Events, keep: int, where: ResultFile) -> list[Stub]:
    """Return stubs for the results that the model no longer needs.

    These stay: what it has not read, open failures, and the newest results up to `keep` tokens.
    """
    events = events_in_effect(events)
    spared = {event.seq for event in since_last_reply(events)}
    spared |= {result.seq for _, result in failing_commands(events)}
    failing = {event.run.call_id for event in failing_checks(events)}
    calls = {result.seq: call for call, result in exchanges(events)}
    read = [item for item in conversation(events) if type(item.event) is Returned]
    stubs = []
    for age, item in enumerate(reversed(read)):
        result, tokens = item.event, estimate_message(item.message)
        assert isinstance(result, Returned)
        if result.seq in spared or result.call_id in failing:
            continue
        if age < _KEEP_NEWEST and tokens <= keep:
            keep -= tokens
            continue
        about = count(result.outcome.text.count("\n") + 1, "line")
        if result.outcome.is_error:
            about += ", failed"
        text = f"[cleared: {label(calls[result.seq], 60)}, {about}; in {where(result.seq)}]"
        if tokens > 2 * estimate_text(text):
            stubs.append(Stub(result, text, tokens - estimate_text(text)))
    return stubs[::-1]


def oversize_results(events: Events, room: int, where: ResultFile) -> list[Stub]:
    """Return cut versions of the unread results, if they alone exceed `room` tokens."""
    events = events_in_effect(events)
    new = {event.seq for event in since_last_reply(events)}
    sizes = [
        (estimate_message(item.message), item.event)
        for item in conversation(events)
        if type(item.event) is Returned and item.event.seq in new
    ]
    stubs = []
    for index, (tokens, result) in enumerate(sorted(sizes, key=lambda pair: pair[0])):
        share = max(room, 0) // (len(sizes) - index)
        if tokens > share and len(text := _cut_middle(result, share, where)) < tokens * 4:
            stubs.append(Stub(result, text, tokens - estimate_text(text)))
        room -= min(tokens, share)
    return stubs


def _cut_middle(result: Returned, tokens: int, where: ResultFile) -> str:
    """Keep a result's start and end within `tokens`, around a pointer to the whole of it."""
    text = result.outcome.text
    what = "Read it in smaller parts"
    if result.outcome.media:
        what = "Its image or PDF is left out"
    pointer = f"\n[cut to fit the window. {what}; the whole text is in {where(result.seq)}]\n"
    half = max(0, tokens - estimate_text(pointer) - 10) // 2
    if estimate_text(text) <= 2 * half:
        return text + pointer
    head, tail = text[: half * 4], text[len(text) - half * 4 :]
    # Four characters a token holds only for ASCII, so other scripts are cut further.
    head = head[: len(head) * half // max(half, estimate_text(head), 1)]
    tail = tail[len(tail) - len(tail) * half // max(half, estimate_text(tail), 1) :]
    return head + pointer + tail
