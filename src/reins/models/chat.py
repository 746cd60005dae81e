"""Chat Completions, in the dialects of the many servers that speak it."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from reins.core.lazy import LazyModule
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
from reins.models import optional_fields, wire
from reins.models.schemas import fit

if TYPE_CHECKING:
    from reins.models import failures
else:
    failures = LazyModule("reins.models.failures")

PATH = "/chat/completions"
# Gemini wants its signature on each call. This is its word for a call that another model made.
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}
_FAILED_FINISH_REASONS = ("error", "abort", "insufficient_system_resource")
_JOINED_DETAIL_KEYS = ("text", "summary")  # of a block of reasoning: these come in fragments


def body(name: str, request: Request, converted: list[Json]) -> Json:
    """The request's body. `converted` is what `convert_messages` makes of its messages."""
    prompt, sampling = request.prompt, request.sampling
    fields: Json = {
        "model": name.partition("/")[2],
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    if sampling.max_output and _is_openai(name):
        fields["max_completion_tokens"] = sampling.max_output
    elif sampling.max_output:
        fields["max_tokens"] = sampling.max_output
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
            {
                "name": tool.name,
                "description": tool.description,
                "parameters": fit(tool.schema, name),
            }
            for tool in prompt.tools
        ]
        fields["tools"] = [{"type": "function", "function": function} for function in functions]
    fields["messages"] = []
    if prompt.system:
        fields["messages"].append({"role": "system", "content": prompt.system})
    fields["messages"] += converted
    return optional_fields.without(fields, sampling.without)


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
            id, text = id_for(message.call_id), wire.non_empty(message.text)
            messages.append({"role": "tool", "tool_call_id": id, "content": text})
            if message.media:
                texts.append(f"Attached is what call {id} returned.")
                media += message.media
        elif isinstance(message, Reply):
            messages += _user_messages(name, texts, media)
            texts, media = [], []
            ids = [id_for(call.id) for call in message.calls]
            messages.append(_assistant_message(name, message, ids, index >= signed_from))
        else:
            texts.append(wire.non_empty(message.text))
            media += message.media
    return messages + _user_messages(name, texts, media)


def _user_messages(name: str, texts: list[str], media: list[Media]) -> list[Json]:
    """The texts and media as one user message, or no message if there is no text."""
    if not texts:
        return []
    text = "\n\n".join(texts)
    if not media:
        return [{"role": "user", "content": text}]
    content = [*(_media(name, each) for each in media), {"type": "text", "text": text}]
    return [{"role": "user", "content": content}]


def _media(name: str, media: Media) -> Json:
    url = wire.data_url(media)
    if wire.is_pdf(media) and not name.startswith(("gemini/", "chat/gemini")):  # it has no `file`
        return {
            "type": "file",
            "file": {"filename": media.name or "document.pdf", "file_data": url},
        }
    return {"type": "image_url", "image_url": {"url": url}}


def _assistant_message(name: str, reply: Reply, ids: list[str], is_signed: bool) -> Json:
    [native] = wire.native_parts(reply, name) or [{}]
    text = reply.text
    if not reply.calls:
        text = wire.non_empty(text)
    message: Json = {"role": "assistant", "content": text or None}
    details = list(native.get("details", ()))
    if not is_signed:
        details = [d for d in details if not str(d.get("format")).startswith("anthropic")]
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


class _PartialCall(Struct):
    """A call that is still arriving."""

    index: object
    id: str = ""
    name: str = ""
    arguments: list[str] = []
    extra: Json | None = None

    def is_whole(self) -> bool:
        return wire.parse_call("", "", "".join(self.arguments), cut=True).malformed is None


class Stream(wire.Stream):
    """Builds a reply from Chat Completions chunks."""

    def __init__(self, model: str) -> None:
        super().__init__(model)
        self._calls: list[_PartialCall] = []
        self._refusal = ""
        self._field = ""  # where this server puts reasoning
        self._details: list[Json] = []

    def handle_done(self) -> None:
        # A finish reason is not always sent. Without one, only a final count shows a whole reply.
        self.ended = self.stop is not None or self.usage is not None or bool(self._calls)

    def handle_event(self, event: Json) -> None:
        if usage := event.get("usage"):
            self._record_usage(usage)
        if event.get("error"):
            raise failures.from_event(event)
        for choice in (event.get("choices") or [])[:1]:
            if choice.get("error") or choice.get("finish_reason") in _FAILED_FINISH_REASONS:
                ending = f"it ended with {choice.get('finish_reason')}"
                raise failures.from_event(choice.get("error") or ending)
            self._extend(choice.get("delta") or {})
            self.tokens += wire.parse_logprobs((choice.get("logprobs") or {}).get("content"))
            self.stop = wire.as_text(choice.get("finish_reason")) or self.stop

    def _record_usage(self, usage: Json) -> None:
        details = usage.get("prompt_tokens_details")
        prompt, completion, total = (
            wire.read_count(usage, f"{kind}_tokens") for kind in ("prompt", "completion", "total")
        )
        self.usage = Usage(
            prompt,
            wire.read_count(details, "cached_tokens")
            or wire.read_count(usage, "prompt_cache_hit_tokens"),
            wire.read_count(details, "cache_write_tokens"),
            max(completion, total - prompt),  # Gemini counts thinking only in the total
            charged=self._charged(usage),
        )

    def _charged(self, usage: Json) -> float | None:
        """OpenRouter's own cost. With the user's key for a vendor, that vendor's bill is added."""
        is_openrouter = self.model.startswith("openrouter/") or "is_byok" in usage
        if not is_openrouter or usage.get("cost") is None:
            return None
        details = usage.get("is_byok") and usage.get("cost_details")
        upstream = (details or {}).get("upstream_inference_cost") or 0
        return max(0.0, float(usage["cost"]) + float(upstream))

    def _extend(self, delta: Json) -> None:
        for field in ("reasoning_content", "reasoning"):
            if self.add_delta("thinking", delta.get(field)):
                self._field = field
                break  # some servers send the same under both names
        for detail in delta.get("reasoning_details") or ():
            self._extend_details(detail)
        content = delta.get("content")
        if not isinstance(content, list):
            content = [{"text": content}]
        for part in content:
            for thought in part.get("thinking") or ():
                self.add_delta("thinking", thought.get("text"))
            self.add_delta("text", part.get("text"))
        self._refusal += self.add_delta("text", delta.get("refusal"))
        for piece in delta.get("tool_calls") or ():
            self._extend_call(piece)

    def _extend_details(self, detail: Json) -> None:
        """Join the fragments of a block of reasoning, which OpenRouter wants back whole."""
        last = self._details[-1] if self._details else {}
        is_same = all(last.get(key) == detail.get(key) for key in ("type", "index"))
        if not last or not is_same or "data" in detail:
            self._details.append(detail)
            return
        for key, value in detail.items():
            if value and key in _JOINED_DETAIL_KEYS:
                last[key] = wire.as_text(last.get(key)) + value
            elif value:
                last[key] = value

    def _extend_call(self, piece: Json) -> None:
        function = piece.get("function") or {}
        index, id = piece.get("index"), wire.as_text(piece.get("id"))
        name, arguments = wire.as_text(function.get("name")), function.get("arguments")
        if isinstance(arguments, dict):
            arguments = wire.encode(arguments).decode()
        call = self._find_call(index, id, name, bool(arguments))
        if call is None:
            call = _PartialCall(index)
            self._calls.append(call)
        # Some servers repeat the id and the name with every piece; only arguments are joined.
        call.id, call.name = call.id or id, call.name or name
        call.arguments.append(self.add_delta("arguments", arguments))
        call.extra = piece.get("extra_content") or call.extra

    def _find_call(
        self, index: object, id: str, name: str, has_arguments: bool
    ) -> _PartialCall | None:
        """The call that a piece belongs to. Indexes and ids can each be missing or reused."""
        calls = [call for call in self._calls if index is None or call.index == index]
        call = next((call for call in reversed(calls) if id and call.id == id), None)
        if call is None and calls and not (id and name and calls[-1].id):
            call = calls[-1]
        if call and name and call.name and has_arguments and call.is_whole():
            return None  # that call is complete, so this piece starts another
        return call

    def reply(self) -> Reply:
        if self._refusal or self.stop == "content_filter":
            return self.make_refusal(self._refusal)
        native: Json = {}
        if self._details:
            native["details"] = self._details
        elif self._field:
            native["field"] = self._field
        if any(call.extra for call in self._calls):
            native["extras"] = [call.extra for call in self._calls]
        calls = [(call.id, call.name, "".join(call.arguments)) for call in self._calls]
        cut = self.stop in ("length", "model_length")
        parts = [native] if native else []
        return self.make_reply(self.received("text"), calls, parts, cut=cut)
