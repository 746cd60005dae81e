"""Token counts without a tokenizer, and the sizes at which Reins makes room.

The provider has counted the previous request exactly, so only what came after it is a guess, and
the guess is scaled by how the same guess fared on that request.
"""

from collections.abc import Callable, Iterable, Sequence

import msgspec

from reins.core.conversation import prompt_for
from reins.core.events import (
    Briefed,
    Cleared,
    Compacted,
    Events,
    Noted,
    Replied,
    Requested,
    Returned,
    Rewound,
    Said,
)
from reins.core.messages import Media, Message, Prompt, Reply, ToolSpec, Value

WORKING_SIZE = 100_000  # however large the window: past this, each turn pays for dead weight
_MAX_REPLY_ROOM = 32_000
_FRAME_TOKENS = 10  # the role, the ids and the brackets around one message or call
_IMAGE_TOKENS = 1_600
_MAX_SCALE = 2.5  # the most that a guess is ever scaled by
_REWRITES = (Briefed, Cleared, Compacted, Rewound)


class SizeLimits(Value, frozen=True):
    """How many input tokens a request should have, and may have."""

    working: int  # above this, make room if a good part can be freed
    ceiling: int  # the window less room for the reply; no request goes above it

    @property
    def batch(self) -> int:
        """The fewest tokens worth freeing at once, since rewriting the history loses the cache."""
        return self.working // 3


def size_limits(window: int, max_output: int) -> SizeLimits:
    """The size limits for requests to a model with this window and this longest reply."""
    ceiling = window - min(max_output, window // 4, _MAX_REPLY_ROOM)
    # The gap between the two holds the newest results and the request for a summary.
    return SizeLimits(min(WORKING_SIZE, ceiling * 85 // 100), ceiling)


def estimate_text(text: str) -> int:
    """Estimate tokens: one for four ASCII characters, about one a character in other scripts."""
    if text.isascii():
        return (len(text) + 3) // 4
    extra_bytes = len(text.encode(errors="replace")) - len(text)
    return (len(text) + 3) // 4 + extra_bytes // 2


def estimate_media(media: Iterable[Media]) -> int:
    # Providers scale an image down to a fixed budget. A PDF's pages go with its size, roughly.
    tokens = 0
    for part in media:
        if part.media_type.startswith("image/"):
            tokens += _IMAGE_TOKENS
        else:
            tokens += max(_IMAGE_TOKENS, len(part.data) // 50)
    return tokens


def estimate_message(message: Message) -> int:
    """Estimate a message's tokens, without its thinking.

    Only the reported usage shows whether thinking is sent back, and how large it is.
    """
    tokens = _FRAME_TOKENS + estimate_text(message.text)
    if isinstance(message, Reply):
        for call in message.calls:
            tokens += _FRAME_TOKENS + estimate_text(repr(call.arguments))
    elif message.media:
        tokens += estimate_media(message.media)
    return tokens


def estimate_tool(tool: ToolSpec) -> int:
    return len(msgspec.json.encode(tool)) // 4


def message_sizes(messages: Sequence[Message], start: int = 0) -> list[int]:
    return [estimate_message(message) for message in messages[start:]]


Sizes = Callable[[Sequence[Message]], list[int]]  # `message_sizes`, or a run's cached form of it


def estimate_from_text(prompt: Prompt, sizes: Sizes = message_sizes) -> int:
    """Estimate the tokens of a whole prompt from its text alone."""
    tools = sum(map(estimate_tool, prompt.tools))
    return estimate_text(prompt.system) + tools + sum(sizes(prompt.messages))


def estimate_prompt(prompt: Prompt, events: Events, sizes: Sizes = message_sizes) -> int:
    """The input tokens of a request, calibrated by the usage reported in `events`."""
    whole = estimate_from_text(prompt, sizes)
    at, rewritten = _last_turn(events)
    turn = events[at] if at >= 0 else None
    if not isinstance(turn, Replied) or not (usage := turn.reply.usage) or usage.estimated:
        return whole
    if rewritten or (added := _tokens_after(turn.reply, prompt)) is None:
        return round(whole * density(events))
    own = estimate_message(turn.reply)
    counted = whole - added - own
    if is_truncated(usage.input, counted):
        return whole
    scale = _scale(usage.input, counted)
    return usage.input + max(usage.output, round(own * scale)) + round(added * scale)


def density(events: Events) -> float:
    """The ratio of real tokens to estimated ones in the latest turn."""
    at, _ = _last_turn(events)
    turn = events[at] if at >= 0 else None
    if not isinstance(turn, Replied) or not turn.reply.usage:
        return 1.0
    return _scale(turn.reply.usage.input, estimate_from_text(prompt_for(events[:at])))


def is_truncated(reported: int, sent: int) -> bool:
    """Whether the server counted so few tokens that it must have dropped part of the prompt.

    No tokenizer needs less than half of the estimate.
    """
    return reported * 2 < sent and sent - reported > 1_000


def upper_bound(events: Events) -> int | None:
    """A cheap upper bound on the next request's tokens, from the last one and what followed it.

    None if there is no such request, or the history has been rewritten since.
    """
    tokens = 0
    for event in reversed(events):
        if type(event) is Returned:
            tokens += _upper_bound(event.outcome.text, event.outcome.media)
        elif type(event) is Said:
            tokens += _upper_bound(event.message.text, event.message.media)
        elif type(event) is Noted:
            tokens += _upper_bound(event.text, ())
        elif type(event) is Replied and not event.aside and (usage := event.reply.usage):
            tokens += usage.output + round(estimate_message(event.reply) * _MAX_SCALE)
            counted = next(e for e in reversed(events) if type(e) is Requested and not e.aside)
            return tokens + max(usage.input, counted.estimate)
        elif type(event) in _REWRITES:
            break
    return None


def _upper_bound(text: str, media: tuple[Media, ...]) -> int:
    return round((2 * _FRAME_TOKENS + estimate_text(text) + estimate_media(media)) * _MAX_SCALE)


def _scale(reported: int, guessed: int) -> float:
    # Never below 1: a request that is smaller than expected does no harm.
    return min(_MAX_SCALE, max(1.0, reported / max(guessed, 1)))


def _last_turn(events: Events) -> tuple[int, bool]:
    """The index of the latest reply or -1, and whether the history was rewritten after it."""
    rewritten = False
    for index in range(len(events) - 1, -1, -1):
        event = events[index]
        if type(event) is Replied and not event.aside:
            return index, rewritten
        rewritten = rewritten or type(event) in _REWRITES
    return -1, rewritten


def _tokens_after(reply: Reply, prompt: Prompt) -> int | None:
    """The guess for what follows a reply in a prompt, or None if the prompt does not hold it."""
    tokens = 0
    for message in reversed(prompt.messages):
        if message is reply:
            return tokens
        tokens += estimate_message(message)
    return None
