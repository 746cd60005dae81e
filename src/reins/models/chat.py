"""Chat Completions, in the dialects of the many servers that speak it."""

import re
from collections.abc import Sequence

from msgspec import Struct

from reins.core.messages import (
    Call,
    Json,
    Media,
    Message,
    Reply,
    Request,
    ToolResult,
    Usage,
)
from reins.models import wire
from reins.models.failures import from_event

PATH = "/chat/completions"
# Gemini wants its signature on each call. This is its word for a call that another model made.
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}


def body(name: str, request: Request, converted: list[Json]) -> Json:
    """The request's body. `converted` is what `convert_messages` makes of its messages."""
    prompt, sampling = request.prompt, request.sampling
    fields: Json = {
        "model": name.partition("/")[2],
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    if sampling.max_output:
        fields["max_completion_tokens" if _is_openai(name) else "max_tokens"] = sampling.max_output
    if sampling.effort and name.startswith("openrouter/"):
        fields["reasoning"] = {"effort": sampling.effort}
    elif sampling.effort:
        fields["reasoning_effort"] = sampling.effort
    if sampling.temperature is not None:
        fields["temperature"] = sampling.temperature
    if sampling.logprobs:
        fields |= {"logprobs": True, "top_logprobs": wire.TOP_TOKENS}
    if name.startswith("openrouter/anthropic/"):  # Claude caches only when asked to
        fields["cache_control"] = {"type": "ephemeral"}
    if prompt.tools:
        functions = [
            {"name": tool.name, "description": tool.description, "parameters": tool.schema}
            for tool in prompt.tools
        ]
        fields["tools"] = [{"type": "function", "function": function} for function in functions]
    system = [{"role": "system", "content": prompt.system}] if prompt.system else []
    fields["messages"] = system + converted
    return fields


def _is_openai(name: str) -> bool:
    return bool(re.match(r"chat/(gpt-\d|o\d)", name))


def convert_messages(
    history: Sequence[Message], name: str, signed_from: int, start: int = 0
) -> list[Json]:
    """The messages from `start` on, in this format."""
    messages: list[Json] = []
    # Other servers may need their own ids back as they were, odd as those can be.
    id_for = wire.plain_id if _is_openai(name) else str
    # What the user's side has to say waits for the next reply and goes as one message: many chat
    # templates insist that roles alternate, and a tool's message cannot hold an image.
    texts: list[str] = []
    media: list[Media] = []
    for index, message in enumerate(history[start:], start):
        if type(message) is ToolResult:
            id, text = id_for(message.call_id), wire.filled(message.text)
            messages.append({"role": "tool", "tool_call_id": id, "content": text})
            if message.media:
                texts.append(f"Attached is what call {id} returned.")
                media += message.media
        elif isinstance(message, Reply):
            messages += _user(texts, media)
            texts, media = [], []
            ids = [id_for(call.id) for call in message.calls]
            messages.append(_reply(name, message, ids, index >= signed_from))
        else:
            texts.append(wire.filled(message.text))
            media += message.media
    return messages + _user(texts, media)


def _user(texts: list[str], media: list[Media]) -> list[Json]:
    if not texts:
        return []
    text = "\n\n".join(texts)
    content = [*map(_media, media), {"type": "text", "text": text}] if media else text
    return [{"role": "user", "content": content}]


def _media(media: Media) -> Json:
    url = wire.data_url(media)
    if wire.is_pdf(media):
        return {
            "type": "file",
            "file": {"filename": media.name or "document.pdf", "file_data": url},
        }
    return {"type": "image_url", "image_url": {"url": url}}


def _reply(name: str, reply: Reply, ids: list[str], is_signed: bool) -> Json:
    [native] = wire.own_parts(reply, name) or [{}]
    text = reply.text if reply.calls else wire.filled(reply.text)
    message: Json = {"role": "assistant", "content": text or None}
    details = [
        detail
        for detail in native.get("details", ())
        if is_signed or not str(detail.get("format")).startswith("anthropic")
    ]
    if details:
        message["reasoning_details"] = details
    elif "field" in native:
        message[native["field"]] = reply.thinking
    elif name.startswith(("deepseek/", "chat/deepseek-")):
        message["reasoning_content"] = ""  # required, even of a turn that another model took
    if reply.calls:
        calls = message["tool_calls"] = list(map(_call, ids, reply.calls))
        if name.startswith("gemini/"):
            calls[0]["extra_content"] = _UNSIGNED
        for call, extra in zip(calls, native.get("extras", ()), strict=False):
            if extra:
                call["extra_content"] = extra
    return message


def _call(id: str, call: Call) -> Json:
    name, arguments = wire.plain_name(call.name), wire.encode(call.arguments).decode()
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


class _Draft(Struct):
    """A call that is still arriving."""

    index: object
    id: str = ""
    name: str = ""
    arguments: list[str] = []
    extra: Json | None = None

    def is_whole(self) -> bool:
        return wire.parse_call("", "", "".join(self.arguments), cut=True).malformed is None


class Stream(wire.Stream):
    def __init__(self, model: str) -> None:
        super().__init__(model)
        self._calls: list[_Draft] = []
        self._refusal = ""
        self._field = ""  # where this server puts reasoning
        self._details: list[Json] = []

    def take_done(self) -> None:
        # A finish reason is not always sent. Without one, only a final count shows a whole reply.
        self.ended = self.stop is not None or self.usage is not None or bool(self._calls)

    def take(self, event: Json) -> None:
        if event.get("error"):
            raise from_event(event)
        if usage := event.get("usage"):
            self._count(usage)
        for choice in (event.get("choices") or [])[:1]:
            if choice.get("error") or choice.get("finish_reason") in _FAILED:
                raise from_event(choice.get("error") or f"it ended with {choice['finish_reason']}")
            self._extend(choice.get("delta") or {})
            self.tokens += wire.tokens_in((choice.get("logprobs") or {}).get("content"))
            self.stop = wire.string(choice.get("finish_reason")) or self.stop

    def _count(self, usage: Json) -> None:
        details = usage.get("prompt_tokens_details")
        self.usage = Usage(
            wire.number(usage, "prompt_tokens"),
            wire.number(details, "cached_tokens") or wire.number(usage, "prompt_cache_hit_tokens"),
            wire.number(details, "cache_write_tokens"),
            wire.number(usage, "completion_tokens"),
        )

    def _extend(self, delta: Json) -> None:
        for field in ("reasoning_content", "reasoning"):
            if self.say("thinking", delta.get(field)):
                self._field = field
                break  # some servers send the same under both names
        for detail in delta.get("reasoning_details") or ():
            self._extend_details(detail)
        content = delta.get("content")
        for part in content if isinstance(content, list) else [{"text": content}]:
            for thought in part.get("thinking") or ():
                self.say("thinking", thought.get("text"))
            self.say("text", part.get("text"))
        self._refusal += self.say("text", delta.get("refusal"))
        for piece in delta.get("tool_calls") or ():
            self._extend_call(piece)

    def _extend_details(self, detail: Json) -> None:
        """OpenRouter sends each block of reasoning in fragments, and wants it back whole."""
        last = self._details[-1] if self._details else {}
        is_same = all(last.get(key) == detail.get(key) for key in ("type", "index"))
        if not last or not is_same or "data" in detail:
            self._details.append(detail)
            return
        for key, value in detail.items():
            if value:
                last[key] = wire.string(last.get(key)) + value if key in _JOINED else value

    def _extend_call(self, piece: Json) -> None:
        function = piece.get("function") or {}
        index, id = piece.get("index"), wire.string(piece.get("id"))
        name, arguments = wire.string(function.get("name")), function.get("arguments")
        if isinstance(arguments, dict):
            arguments = wire.encode(arguments).decode()
        call = self._continued(index, id, name, bool(arguments))
        if call is None:
            self._calls.append(call := _Draft(index))
        # Some servers repeat the id and the name with every piece; only arguments are joined.
        call.id, call.name = call.id or id, call.name or name
        call.arguments.append(self.say("arguments", arguments))
        call.extra = piece.get("extra_content") or call.extra

    def _continued(self, index: object, id: str, name: str, has_arguments: bool) -> _Draft | None:
        """The call that a piece belongs to. Indexes and ids can each be missing or reused."""
        calls = [call for call in self._calls if index is None or call.index == index]
        call = next((call for call in reversed(calls) if id and call.id == id), None)
        if call is None and calls and not (id and name and calls[-1].id):
            call = calls[-1]
        starts_another = call and name and call.name and has_arguments and call.is_whole()
        return None if starts_another else call

    def reply(self) -> Reply:
        if self._refusal or self.stop == "content_filter":
            return self.refusal(self._refusal)
        native: Json = {}
        if self._details:
            native["details"] = self._details
        elif self._field:
            native["field"] = self._field
        if any(call.extra for call in self._calls):
            native["extras"] = [call.extra for call in self._calls]
        calls = [(call.id, call.name, "".join(call.arguments)) for call in self._calls]
        cut = self.stop in ("length", "model_length")
        return self.answer(self.said("text"), calls, [native] if native else [], cut=cut)


_FAILED = ("error", "abort", "insufficient_system_resource")
_JOINED = ("text", "summary")
