"""What a model reads and writes, in one form for every provider.

A `Request` holds a `Prompt`, whose messages are `UserText`, `Reply` and `ToolResult`. The adapters
in `models/` convert these to and from each provider's wire format.
"""

from typing import Any, Literal

from msgspec import Struct

Json = dict[str, Any]
Purpose = Literal["turn", "summary", "subagent"]  # what a request is for


class Value(Struct, frozen=True, omit_defaults=True):
    """Plain data that may be stored in the log. Fields may be added, but only with defaults."""


class Media(Value, frozen=True):
    """An image or a PDF."""

    media_type: str
    data: str  # base64
    name: str = ""


class ToolSpec(Value, frozen=True):
    """What the model is told about a tool."""

    name: str
    description: str
    schema: Json
    free_form: bool = False  # its one argument, `input`, may be written with no JSON around it


class Call(Value, frozen=True):
    """A request to use a tool. It is only a proposal: the policy has yet to decide on it."""

    id: str
    name: str
    arguments: Json
    # The arguments as they came, if they were cut off or were no JSON object. Such a call never
    # runs, and later requests carry its empty `arguments`, so they stay well formed.
    malformed: str | None = None


class Usage(Value, frozen=True):
    """The token counts of one request, or the sum over several."""

    input: int = 0  # the whole prompt, with its cached part
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    estimated: bool = False  # the provider gave no count
    charged: float | None = None  # dollars, if the provider says what this request cost


class Token(Value, frozen=True):
    """One generated token with the likeliest alternatives, as (text, log probability)."""

    text: str
    logprob: float
    top: tuple[tuple[str, float], ...] = ()


class Native(Value, frozen=True):
    """The parts of a reply that its own provider needs back unchanged, such as signed thinking."""

    model: str
    parts: tuple[Json, ...]


class UserText(Value, frozen=True, tag="user"):
    """A message in the user's role: the user's own words, or a note from Reins."""

    text: str
    media: tuple[Media, ...] = ()
    key: str = ""  # set once a part is left out, as its text then no longer names it


class Reply(Value, frozen=True, tag="reply"):
    """One turn of the model: words, calls or both."""

    text: str = ""
    calls: tuple[Call, ...] = ()
    thinking: str = ""
    finish: Literal["done", "cut", "declined"] = "done"  # cut: it reached the output limit
    stop_reason: str | None = None  # the provider's own word
    usage: Usage | None = None
    native: Native | None = None
    tokens: tuple[Token, ...] = ()  # if log probabilities were asked for


class ToolResult(Value, frozen=True, tag="result"):
    """The result of a call, as the model reads it."""

    call_id: str
    text: str
    is_error: bool = False
    media: tuple[Media, ...] = ()


Message = UserText | Reply | ToolResult


def starts_reply(before: Message, message: Message) -> bool:
    """Whether `message` is a reply that follows a message of another kind.

    No wire format merges messages across that point, so caches can split a conversation there.
    """
    return type(message) is Reply and type(before) is not Reply


class Prompt(Value, frozen=True):
    """Everything that the model reads. Each reply's results follow it, in its calls' order."""

    system: str
    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...] = ()
    # Replies before this index were made under a history that has since been rewritten, so
    # thinking that is signed to its history must not be sent back with them.
    signed_from: int = 0


class Omission(Value, frozen=True):
    """A part of a request that a provider refuses, and that is left out or made smaller."""

    kind: Literal[
        "field", "max_output", "native_calls", "schema", "tool", "media", "characters", "text"
    ]
    key: str = ""  # which field, tool, message or attachment
    label: str = ""  # what a message or an attachment is called
    limit: int = 0  # the longest reply; or the size of all attachments, if that was the trouble


class Sampling(Value, frozen=True):
    """The settings of one request that shape how the model answers."""

    max_output: int | None = None
    effort: str | None = None  # how much the model reasons
    temperature: float | None = None
    logprobs: bool = False
    grammar: str | None = None  # GBNF; only the embedded model can be held to it
    text_tools: bool = False  # calls are written as text, for models with no native ones
    blind: bool = False  # the model cannot see, so images and PDFs are left out
    without: tuple[Omission, ...] = ()  # in the log, only those that are still on trial


class Request(Value, frozen=True):
    """Everything that a model needs for one reply."""

    prompt: Prompt
    sampling: Sampling = Sampling()
    purpose: Purpose = "turn"
    cache_key: str = ""  # the same for every request of a session


class Delta(Value, frozen=True, tag="delta"):
    """A streamed piece of a reply or of a command's output. Deltas are shown but never logged."""

    kind: Literal["text", "thinking", "arguments", "output"]
    text: str
    call_id: str = ""  # for a command's output
