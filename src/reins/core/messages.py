"""What a model reads and writes, in one form for every provider."""

from typing import Any, Literal

from msgspec import Struct

Json = dict[str, Any]
Purpose = Literal["turn", "summary", "subagent"]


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


class Call(Value, frozen=True):
    """A proposal to use a tool. Nothing has happened yet."""

    id: str
    name: str
    arguments: Json
    # The arguments as they came, if they were cut off or were no JSON object. Such a call never
    # runs, and later requests carry its empty `arguments`, so they stay well formed.
    malformed: str | None = None


class Usage(Value, frozen=True):
    input: int = 0  # the whole prompt, with its cached part
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    estimated: bool = False  # the provider gave no count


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
    text: str
    media: tuple[Media, ...] = ()


class Reply(Value, frozen=True, tag="reply"):
    """One turn of the model: words, calls or both."""

    text: str = ""
    calls: tuple[Call, ...] = ()
    thinking: str = ""
    finish: Literal["done", "cut", "declined"] = "done"  # cut: it reached the output limit
    stop_reason: str | None = None  # the provider's own word
    usage: Usage | None = None
    native: Native | None = None
    tokens: tuple[Token, ...] = ()


class ToolResult(Value, frozen=True, tag="result"):
    call_id: str
    text: str
    is_error: bool = False
    media: tuple[Media, ...] = ()


Message = UserText | Reply | ToolResult


def opens_round(before: Message, message: Message) -> bool:
    """Whether the model starts to speak here. No wire format joins messages across that."""
    return type(message) is Reply and type(before) is not Reply


class Prompt(Value, frozen=True):
    """Everything that the model reads. Each reply's results follow it, in its calls' order."""

    system: str
    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...] = ()
    # Replies before this index were made under a history that has since been rewritten, so
    # thinking that is signed to its history must not be sent back with them.
    signed_from: int = 0


class Sampling(Value, frozen=True):
    """How the model is to answer."""

    max_output: int | None = None
    effort: str | None = None
    temperature: float | None = None
    logprobs: bool = False
    grammar: str | None = None  # GBNF; only the embedded model can be held to it
    text_tools: bool = False  # calls are written as text, for models with no native ones
    blind: bool = False  # the model cannot see, so images and PDFs are left out


class Request(Value, frozen=True):
    prompt: Prompt
    sampling: Sampling = Sampling()
    purpose: Purpose = "turn"
    cache_key: str = ""  # the same for every request of a session


class Delta(Value, frozen=True, tag="delta"):
    """A piece of something still under way. Deltas are shown but never logged."""

    kind: Literal["text", "thinking", "arguments", "output"]
    text: str
    call_id: str = ""  # for a command's output
