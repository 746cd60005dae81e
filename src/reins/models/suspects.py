"""Which part of a request a provider has refused.

If its message names a part, that part is left out. Otherwise the parts that came from outside are
left out one at a time, the newest first. A refused request is not billed, so the search costs only
time, and the first request that is accepted is the real one. Nothing here does I/O.
"""

import re
from collections.abc import Iterator
from itertools import chain, islice, takewhile

from reins.core.errors import ModelError
from reins.core.messages import Media, Message, Omission, Reply, Request, ToolResult, UserText
from reins.core.omissions import key_of, plain_characters
from reins.core.registry import BUILT_IN, SPELLINGS
from reins.models import optional_fields
from reins.models.factory import request_body
from reins.models.wire import decode

MAX_RESENDS = 40  # of one request
_MAX_SINGLES = 8  # of one kind; after these, all of that kind are left out together
_MIN_OUTPUT = 256  # tokens
_OUTPUT_LIMIT = r"(?i)max_?(completion|output|new)?_?tokens|max(imum)? (output|completion)? ?tokens"
_WINDOW = r"(?i)context (?:length|limit|window|size)(?: is| of|: .*>)? \(?(\d+)|must be <= (\d+)"
_UNSUPPORTED = r"(?i)unsupported|not supported|unknown|unrecognized|not permitted"
_ABOUT_MEDIA = r"(?i)image|pdf|document|media|\bfile\b|multimodal|vision"
_ABOUT_TOOLS = r"(?i)schema|tool|function"
_TOOL_NUMBER = r"(?:function_?[dD]eclarations|tools(?!.*eclarations))\W{1,3}(\d+)"

Parts = tuple[Omission, ...]
Incoming = UserText | ToolResult


class Search:
    """The search for a form of one request that the provider accepts.

    `last_resorts` are the new messages, other than results, that it may leave out.
    """

    def __init__(self, model: str, last_resorts: Parts) -> None:
        self._model, self._last_resorts = model, last_resorts
        self._named: list[Parts] = []
        self._guess: Parts = ()
        self._guesses: Iterator[Parts] | None = None
        self._cleared: set[Omission] = set()  # named, but leaving them out changed nothing
        self._answered = ""  # the message that the last of `_named` was taken from
        self._resends = 0
        self.reasons: dict[Omission, str] = {}

    @property
    def parts(self) -> Parts:
        """What the next request leaves out."""
        return (*chain(*self._named), *self._guess)

    def go_on(self, error: ModelError, refused: Request) -> bool:
        """Choose what to leave out after this refusal. Returns False if nothing is left to try."""
        self._resends += 1
        if self._resends > MAX_RESENDS:
            return False
        if str(error) == self._answered and self._named[-1][0].kind == "field":
            self._cleared.update(self._named.pop())
        self._answered = ""
        named = (parts for parts in _named(error, refused, self._model) if parts)
        if found := next((parts for parts in named if self._cleared.isdisjoint(parts)), ()):
            self._named.append(found)
            self._answered = str(error)
        elif error.refused and not error.overflow:
            self._guesses = self._guesses or _guesses(str(error), refused, self._last_resorts)
            found = self._guess = next(self._guesses, ())
        self.reasons |= dict.fromkeys(found, str(error))
        return bool(found)


def _named(error: ModelError, request: Request, model: str) -> Iterator[Parts]:
    """The parts that the provider's words point to, the likeliest first."""
    said, sampling = str(error), request.sampling
    if error.too_large:
        yield _oldest_media(request, only_if_bulk=error.overflow)
    if error.overflow:
        yield _room_for_the_prompt(said, sampling.max_output or 0)
    if error.no_tools and not sampling.text_tools:
        yield (Omission("native_calls"),)
    if error.overflow or not error.refused:
        return
    yield _named_tool(said, request)
    if re.search(_OUTPUT_LIMIT, said) and not re.search(_UNSUPPORTED, said):
        yield _lower_output(said, sampling.max_output or 0)
        return
    body = decode(request_body(model, request))
    for name in sorted(optional_fields.PLACES, key=lambda name: f"(in {name})" not in said):
        is_named = re.search(rf"\b{name.rpartition('.')[2]}\b", said)
        parts = (Omission("field", name),)
        if is_named and optional_fields.without(body, parts) != body:
            yield parts


def _named_tool(said: str, request: Request) -> Parts:
    """Simplify the schema of the tool that is named. If that was done, leave the tool out."""
    names = [tool.name for tool in request.prompt.tools]
    found = [name for name in names if re.search(rf"['\"`]{re.escape(name)}['\"`]", said)]
    if number := re.search(_TOOL_NUMBER, said):
        found += names[int(number[1]) :][:1]
    if not found or not re.search(_ABOUT_TOOLS, said):
        return ()
    simpler = Omission("schema", found[0])
    if simpler not in request.sampling.without:
        return (simpler,)
    return () if found[0] in BUILT_IN | SPELLINGS else (Omission("tool", found[0]),)


def _lower_output(said: str, sent: int) -> Parts:
    """Take the largest smaller number that the message holds, or else half."""
    words = said.partition(": ")[2].replace(",000", "000")
    numbers = map(int, re.findall(r"(?<![\w.-])\d{3,7}(?![\w-])", words))
    limit = max((n for n in numbers if _MIN_OUTPUT <= n < sent), default=sent // 2)
    if re.search(rf"{limit} \(exclusive\)", said):
        limit -= 1
    return (Omission("max_output", limit=limit),) if limit >= _MIN_OUTPUT else ()


def _room_for_the_prompt(said: str, sent: int) -> Parts:
    """Some servers count the longest reply against the window, so that no prompt may fit."""
    window = re.search(_WINDOW, said)
    if (
        window
        and re.search(rf"\b{sent}\b", said)
        and sent > (limit := int(window[1] or window[2]) // 4) > 0
    ):
        return (Omission("max_output", limit=limit),)
    return ()


def _oldest_media(request: Request, only_if_bulk: bool) -> Parts:
    """The oldest third of the attachments, unless the request is mostly text."""
    messages = request.prompt.messages
    media = _media_in([message for message in messages if not isinstance(message, Reply)])
    size = sum(len(attachment.data) for _, attachment in media)
    if only_if_bulk and size < sum(len(message.text) for message in messages):
        return ()
    return tuple(_media_part(*each, limit=size) for each in media[: (len(media) + 2) // 3])


def _guesses(said: str, request: Request, last_resorts: Parts) -> Iterator[Parts]:
    """What to try without, when the provider names nothing."""
    messages = request.prompt.messages
    new = incoming(request)
    incomings = [message for message in reversed(messages) if not isinstance(message, Reply)]
    about_media = bool(re.search(_ABOUT_MEDIA, said))
    media = [_media_part(*each) for each in _media_in(incomings if about_media else new)]
    foreign = [tool.name for tool in request.prompt.tools if tool.name not in BUILT_IN]
    if len(new) < len(messages) and not re.search(_ABOUT_TOOLS, said):
        foreign = []  # they have been accepted before
    odd = [message for message in new if plain_characters(message.text) != message.text]
    kinds = [
        media,
        [Omission("characters", key_of(message), label_of(message)) for message in odd],
        [Omission("schema", name) for name in foreign],
        [Omission("tool", name) for name in foreign if name not in SPELLINGS],
        [text_part(message) for message in new if isinstance(message, ToolResult)],
    ]
    for parts in kinds:
        yield from ((part,) for part in islice(parts, _MAX_SINGLES))
        if len(parts) > 1:
            yield tuple(parts)
    if sum(map(bool, kinds)) > 1:
        yield tuple(chain(*kinds))
    yield from ((part,) for part in last_resorts[:_MAX_SINGLES])
    if last_resorts and kinds[-1]:  # a result often repeats the words of its call
        yield (*kinds[-1], last_resorts[0])


def incoming(request: Request) -> list[Incoming]:
    """The messages that no accepted request has held, the newest first."""
    new = takewhile(lambda message: type(message) is not Reply, reversed(request.prompt.messages))
    return [message for message in new if not isinstance(message, Reply)]


def text_part(message: Message) -> Omission:
    return Omission("text", key_of(message), label_of(message))


def label_of(message: Message) -> str:
    if isinstance(message, ToolResult):
        return f"the result of {message.call_id}"
    return "the text of a reply and its calls" if isinstance(message, Reply) else "a message"


def _media_in(messages: list[Incoming]) -> list[tuple[Incoming, Media]]:
    return [(message, attachment) for message in messages for attachment in message.media]


def _media_part(message: Incoming, media: Media, limit: int = 0) -> Omission:
    return Omission("media", key_of(message, media), media.name or media.media_type, limit)
