"""Leaving out of requests what a provider has refused, and saying so.

`models/suspects.py` chooses what to leave out. The log keeps the originals.
"""

from collections.abc import Sequence
from zlib import crc32

import msgspec
from msgspec.structs import replace

from reins.core.messages import (
    Call,
    Json,
    Media,
    Message,
    Omission,
    Reply,
    Request,
    ToolResult,
    ToolSpec,
    UserText,
)

IN_MESSAGES = ("media", "characters", "text")  # the other kinds hold for one model only
_PLAIN_TYPES = ("string", "number", "integer", "boolean", "array", "object")


def key_of(message: Message, media: Media | None = None) -> str:
    """Name a message, or one of its attachments, in a way that no later event changes."""
    if isinstance(message, ToolResult):
        owner = message.call_id
    elif isinstance(message, Reply):
        owner = _digest(repr((message.text, [call.id for call in message.calls])))
    else:
        owner = message.key or _digest(message.text)
    return f"{owner}/{_digest(media.data)}" if media else owner


def _digest(text: str) -> str:
    return f"{crc32(text.encode(errors='replace')):08x}"


def plain_characters(text: str) -> str:
    """The text without control characters, and with a tokenizer's special tokens broken up."""
    odd = {ord(c): "\ufffd" for c in set(text) if not (c.isprintable() or c in "\t\n\r")}
    return text.translate(odd).replace("<|", "< |")


def message_without(message: Message, parts: Sequence[Omission]) -> Message:
    """The message with a placeholder for each of these parts that it holds."""
    key = key_of(message)
    own = {(part.kind, part.key): part for part in parts if f"{part.key}/".startswith(f"{key}/")}
    if not own:
        return message
    if isinstance(message, Reply):  # its calls stay, for their results to answer
        calls = tuple(Call(call.id, call.name, {}) for call in message.calls)
        return Reply(f"[{describe(own['text', key])}]", calls)
    if isinstance(message, UserText):
        message = replace(message, key=key)
    text, media = message.text, message.media
    if ("text", key) in own:
        return replace(message, text=f"[{describe(own['text', key])}]", media=())
    if ("characters", key) in own:
        text = f"{plain_characters(text)}\n[{describe(own['characters', key])}]"
    for attachment in message.media:
        if part := own.get(("media", key_of(message, attachment))):
            media = tuple(other for other in media if other is not attachment)
            text += f"\n[{describe(part)}]"
    return replace(message, text=text, media=media)


def request_without(request: Request, parts: Sequence[Omission]) -> Request:
    """The request without these parts. Fields are removed later, from the body itself."""
    prompt, sampling = request.prompt, replace(request.sampling, without=tuple(parts))
    if in_messages := [part for part in parts if part.kind in IN_MESSAGES]:
        messages = tuple(message_without(message, in_messages) for message in prompt.messages)
        prompt = replace(prompt, messages=messages)
    for part in parts:
        match part.kind:
            case "max_output":
                sampling = replace(sampling, max_output=min(sampling.max_output or 1, part.limit))
            case "native_calls":
                sampling = replace(sampling, text_tools=True)
            case "schema":
                tools = (_simplified(t) if t.name == part.key else t for t in prompt.tools)
                prompt = replace(prompt, tools=tuple(tools))
            case "tool":
                prompt = replace(prompt, tools=tuple(t for t in prompt.tools if t.name != part.key))
    return replace(request, prompt=prompt, sampling=sampling)


def _simplified(tool: ToolSpec) -> ToolSpec:
    """The tool with only the names and types of its arguments. The rest becomes description."""
    properties = tool.schema.get("properties")
    plain: Json = {}
    for name, field in properties.items() if isinstance(properties, dict) else ():
        kind = field.get("type") if isinstance(field, dict) else None
        plain[name] = {"type": kind} if kind in _PLAIN_TYPES else {}
    description = f"{tool.description}\nArguments: {msgspec.json.encode(tool.schema).decode()}"
    return ToolSpec(tool.name, description, {"type": "object", "properties": plain})


def describe(part: Omission) -> str:
    """One sentence on what is done about a part, for the user and the model alike."""
    match part.kind:
        case "field":
            return f"The provider refuses `{part.key}`, so requests go without it."
        case "max_output":
            return f"Replies are limited to {part.limit:,} tokens, as the provider refuses more."
        case "native_calls":
            return "The server takes no tool definitions, so calls are written as text."
        case "schema":
            return f"The provider refuses the schema of {part.key}, so it gets a simpler one."
        case "tool":
            return f"The provider refuses the tool {part.key}, so it is left out."
        case "media" if part.limit:
            return (
                f"{part.label} is left out, as the attachments together are more than the "
                "provider takes in one request. It can be read again."
            )
        case "characters":
            return f"The provider refuses special characters in {part.label}, so they are replaced."
    return f"The provider refuses {part.label}, so it is left out."
