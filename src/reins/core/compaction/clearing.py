"""Which results give way to stubs.

Any change to the history loses the provider's cache from there on. So results are cleared all at
once and only when that frees a good part of the window, never one by one as they age.
"""

from collections.abc import Callable

from msgspec import Struct

from reins.core.conversation import conversation, standing
from reins.core.events import Events, Returned
from reins.core.history import exchanges, failing_checks, failing_commands, label, unseen
from reins.core.text import count
from reins.core.tokens import estimate_message, estimate_text

_NEWEST = 5  # results that stay although the model has acted on them

Where = Callable[[int], str]  # the file that holds the whole of a result, by its seq


class Stub(Struct, frozen=True):
    result: Returned
    text: str
    frees: int  # tokens


def old_results(events: Events, keep: int, where: Where) -> list[Stub]:
    """Stubs for all but what the model has not read, open failures, and the newest results."""
    events = standing(events)
    spared = {event.seq for event in unseen(events)}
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
        if age < _NEWEST and tokens <= keep:
            keep -= tokens
            continue
        lines = count(result.outcome.text.count("\n") + 1, "line")
        failed = ", failed" if result.outcome.is_error else ""
        text = f"[cleared: {label(calls[result.seq], 60)}, {lines}{failed}; in {where(result.seq)}]"
        if tokens > 2 * estimate_text(text):
            stubs.append(Stub(result, text, tokens - estimate_text(text)))
    return stubs[::-1]


def oversize_results(events: Events, room: int, where: Where) -> list[Stub]:
    """Cuts for the results that the model has yet to read, if they exceed `room` by themselves."""
    events = standing(events)
    new = {event.seq for event in unseen(events)}
    sizes = [
        (estimate_message(item.message), item.event)
        for item in conversation(events)
        if type(item.event) is Returned and item.event.seq in new
    ]
    stubs = []
    for index, (tokens, result) in enumerate(sorted(sizes, key=lambda pair: pair[0])):
        share = max(room, 0) // (len(sizes) - index)
        if tokens > share and len(text := _ends(result, share, where)) < tokens * 4:
            stubs.append(Stub(result, text, tokens - estimate_text(text)))
        room -= min(tokens, share)
    return stubs


def _ends(result: Returned, tokens: int, where: Where) -> str:
    text = result.outcome.text
    what = "Its image or PDF is left out" if result.outcome.media else "Read it in smaller parts"
    pointer = f"\n[cut to fit the window. {what}; the whole text is in {where(result.seq)}]\n"
    half = max(0, tokens - estimate_text(pointer) - 10) // 2
    if estimate_text(text) <= 2 * half:
        return text + pointer
    head, tail = text[: half * 4], text[len(text) - half * 4 :]
    head = head[: len(head) * half // max(half, estimate_text(head), 1)]
    tail = tail[len(tail) - len(tail) * half // max(half, estimate_text(tail), 1) :]
    return head + pointer + tail
