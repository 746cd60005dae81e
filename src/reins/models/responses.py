"""OpenAI's Responses API, with nothing stored on the server."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from reins.core.errors import ModelError
from reins.core.lazy import LazyModule
from reins.core.messages import (
    Call,
    Json,
    Media,
    Message,
    Reply,
    Request,
    ToolResult,
    ToolSpec,
    Usage,
)
from reins.models import optional_fields, wire
from reins.models.catalogue import family_of
from reins.models.schemas import fit

if TYPE_CHECKING:
    from reins.models import failures
else:
    failures = LazyModule("reins.models.failures")

PATH = "/responses"
_REASONING_KEYS = ("type", "id", "summary", "content", "encrypted_content")


def body(name: str, request: Request, converted: list[Json]) -> Json:
    """The request's body. `converted` is what `convert_messages` makes of its messages."""
    prompt, sampling = request.prompt, request.sampling
    fields: Json = {"model": name.partition("/")[2], "stream": True, "store": False}
    entry = family_of(name)
    uses_reasoning = entry.thinking != "none" or bool(sampling.effort)
    if uses_reasoning:
        fields["reasoning"] = {}
        if effort := sampling.effort or entry.effort:
            fields["reasoning"]["effort"] = effort
        fields["reasoning"]["summary"] = "auto"
        fields["include"] = ["reasoning.encrypted_content"]
    if not uses_reasoning or sampling.effort == "none":  # a model that is reasoning rejects these
        if sampling.temperature is not None:
            fields["temperature"] = sampling.temperature
        if sampling.logprobs:
            fields["include"] = ["message.output_text.logprobs"]
            fields["top_logprobs"] = wire.TOP_TOKENS
    if sampling.max_output:
        fields["max_output_tokens"] = max(16, sampling.max_output)  # the least that is accepted
    if request.cache_key:
        fields["prompt_cache_key"] = request.cache_key
    if prompt.tools:
        fields["tools"] = [_tool(tool, name) for tool in prompt.tools]
    if prompt.system:
        fields["instructions"] = prompt.system
    fields["input"] = converted
    return optional_fields.without(fields, sampling.without)


def _tool(tool: ToolSpec, model: str) -> Json:
    named = {"name": tool.name, "description": tool.description}
    if tool.free_form:
        return {"type": "custom", **named}
    # Strict would make every optional argument required.
    return {"type": "function", **named, "parameters": fit(tool.schema, model), "strict": False}


def convert_messages(
    messages: Sequence[Message], name: str, signed_from: int, start: int = 0
) -> list[Json]:
    """The messages from `start` on, in this format."""
    items: list[Json] = []
    kinds: dict[str, str] = {}  # of the calls so far, which their results must match
    for index, message in enumerate(messages[start:], start):
        if type(message) is ToolResult:
            id, output = wire.plain_id(message.call_id), _content(message.text, message.media)
            kind = kinds.get(id, "function_call")
            items.append({"type": f"{kind}_output", "call_id": id, "output": output})
        elif isinstance(message, Reply):
            own = _reply_items(message, wire.native_parts(message, name), index >= signed_from)
            kinds |= {item["call_id"]: item["type"] for item in own if "call_id" in item}
            items += own
        else:
            items.append({"role": "user", "content": _content(message.text, message.media)})
    return items


def _reply_items(reply: Reply, parts: tuple[Json, ...], with_reasoning: bool) -> list[Json]:
    pieces = wire.interleave(reply, parts)
    while pieces and pieces[-1][1] is None:  # it ends in reasoning, with no text or call
        pieces.pop()  # reasoning that led to nothing is rejected
    # The server pairs reasoning with what followed it by their ids: both go back, or neither.
    linked = with_reasoning and all(_can_link(part, piece) for part, piece in pieces)
    items: list[Json] = []
    for part, piece in pieces:
        if piece is None:
            if linked:
                items.append(part)
            continue
        item = _call(piece, part) if isinstance(piece, Call) else _message(piece, part, linked)
        if linked:
            item["id"] = part["id"]
        items.append(item)
    return items or [_message(wire.EMPTY_TEXT, {}, linked=False)]


def _can_link(part: Json, piece: str | Call | None) -> bool:
    """Whether reasoning still has its encrypted content, and a text or a call its id."""
    if piece is None:
        return bool(part.get("encrypted_content"))
    return bool(part.get("id"))


def _call(call: Call, part: Json) -> Json:
    named = {"call_id": wire.plain_id(call.id), "name": wire.plain_name(call.name)}
    if part.get("free_form"):
        return {"type": "custom_tool_call", **named, "input": call.arguments.get("input", "")}
    return {"type": "function_call", **named, "arguments": wire.encode(call.arguments).decode()}


def _message(text: str, part: Json, linked: bool) -> Json:
    item: Json = {"role": "assistant", "content": text}
    if linked:
        content = [{"type": "output_text", "text": text, "annotations": []}]
        item |= {"type": "message", "status": "completed", "content": content}
    if part.get("phase"):
        item["phase"] = part["phase"]
    return item


def _content(text: str, media: tuple[Media, ...]) -> str | list[Json]:
    text = wire.non_empty(text)
    if not media:
        return text
    return [{"type": "input_text", "text": text}, *map(_media, media)]


def _media(media: Media) -> Json:
    url = wire.data_url(media)
    if wire.is_pdf(media):
        return {"type": "input_file", "filename": media.name or "document.pdf", "file_data": url}
    return {"type": "input_image", "image_url": url, "detail": "auto"}


class Stream(wire.Stream):
    """Builds a reply from the events of the Responses API."""

    def __init__(self, model: str) -> None:
        super().__init__(model)
        self._open: dict[int, Json] = {}  # items that have begun and are not done
        self._items: list[Json] = []
        self._response: Json = {}

    def handle_event(self, event: Json) -> None:
        match event.get("type"):
            case "response.output_text.delta" | "response.refusal.delta":
                self.add_delta("text", event["delta"])
                self.tokens += wire.parse_logprobs(event.get("logprobs"))
            case "response.function_call_arguments.delta" | "response.custom_tool_call_input.delta":
                self.add_delta("arguments", event["delta"])
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                self.add_delta("thinking", event["delta"])
            case "response.reasoning_summary_part.added" if event.get("summary_index"):
                self.add_delta("thinking", "\n\n")
            case "response.output_item.added":
                self._open[event.get("output_index", 0)] = event["item"]
            case "response.output_item.done":
                self._open.pop(event.get("output_index", 0), None)
                self._items.append(event["item"])
            case "response.completed" | "response.incomplete":
                self._response, self.ended = event["response"], True
                status = wire.as_text(self._response.get("status"))
                self.stop = status or event["type"].removeprefix("response.")
                self._record_usage(self._response.get("usage"))
            case "response.failed":
                self._record_usage(event["response"].get("usage"))
                raise failures.from_event(event["response"].get("error") or "the response failed")
            case "error":
                raise failures.from_event(event)

    def _record_usage(self, usage: Json | None) -> None:
        if usage:
            details = usage.get("input_tokens_details")
            self.usage = Usage(
                wire.read_count(usage, "input_tokens"),
                wire.read_count(details, "cached_tokens"),
                wire.read_count(details, "cache_write_tokens"),
                wire.read_count(usage, "output_tokens"),
            )

    def reply(self) -> Reply:
        cut = self.stop == "incomplete"
        # Some servers leave the final list empty, and some never close their items.
        items = max(self._items, self._response.get("output") or [], key=len)
        if len(items) < len(self._items) + len(self._open) and not cut:
            raise ModelError("The reply ended with a part of it missing.", transient=True)
        text = refusal = ""
        calls: list[tuple[str, str, str]] = []
        parts: list[Json] = []
        for item in items:
            match item["type"]:
                case "message":
                    words = "".join(wire.as_text(part.get("text")) for part in item["content"])
                    refusal += "".join(
                        wire.as_text(part.get("refusal")) for part in item["content"]
                    )
                    text += words
                    parts.append({**_pick(item, "id", "phase"), "length": len(words)})
                case "function_call":
                    id, name = wire.as_text(item.get("call_id")), wire.as_text(item["name"])
                    calls.append((id, name, wire.as_text(item.get("arguments"))))
                    parts.append({**_pick(item, "id"), "call": True})
                case "custom_tool_call":
                    id, name = wire.as_text(item.get("call_id")), wire.as_text(item["name"])
                    given = wire.encode({"input": wire.as_text(item.get("input"))}).decode()
                    calls.append((id, name, "" if cut and item is items[-1] else given))
                    parts.append({**_pick(item, "id"), "call": True, "free_form": True})
                case "reasoning":
                    parts.append({"summary": [], **_pick(item, *_REASONING_KEYS)})
        reason = (self._response.get("incomplete_details") or {}).get("reason")
        if refusal or reason == "content_filter":
            return self.make_refusal(refusal)
        return self.make_reply(text or self.received("text"), calls, parts, cut=cut)


def _pick(item: Json, *keys: str) -> Json:
    """The item with only these keys, and without empty values."""
    return {key: item[key] for key in keys if item.get(key)}
