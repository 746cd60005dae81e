"""Anthropic's Messages API."""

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
    Usage,
)
from reins.models import optional_fields, wire
from reins.models.catalogue import entry_for, family_of
from reins.models.schemas import fit

if TYPE_CHECKING:
    from reins.models import failures
else:
    failures = LazyModule("reins.models.failures")

PATH = "/v1/messages"
_BUDGETS = {"low": 1_024, "medium": 4_096, "high": 16_384, "xhigh": 24_576, "max": 31_999}
_CACHE = {"type": "ephemeral"}


def body(name: str, request: Request, converted: list[Json]) -> Json:
    """The request's body. `converted` is what `convert_messages` makes of its messages."""
    prompt, sampling, entry = request.prompt, request.sampling, family_of(name)
    limit = sampling.max_output or entry_for(name).info.max_output
    fields: Json = {"model": name.partition("/")[2], "max_tokens": limit, "stream": True}
    if entry.thinking == "adaptive":
        # Without a summary, the notes that the model makes between calls arrive empty.
        fields["thinking"] = {"type": "adaptive", "display": "summarized"}
    if entry.thinking == "budget":
        # Thinking rules a temperature out, so whoever sets one gets none unless they ask for it.
        effort = sampling.effort or (entry.effort if sampling.temperature is None else None)
        budget = min(_BUDGETS.get(effort or "", 0), limit * 3 // 4)
        if budget >= _BUDGETS["low"]:
            fields["thinking"] = {"type": "enabled", "budget_tokens": budget}
    elif sampling.effort:
        fields["output_config"] = {"effort": sampling.effort}
    if sampling.temperature is not None and "thinking" not in fields:
        fields["temperature"] = sampling.temperature
    if prompt.tools:
        fields["tools"] = [
            {
                "name": tool.name,
                "description": tool.description,
                "input_schema": fit(tool.schema, name),
            }
            for tool in prompt.tools
        ]
    if prompt.system.strip():
        fields["system"] = [{"type": "text", "text": prompt.system, "cache_control": _CACHE}]
    fields["messages"] = _with_cache_markers(converted)
    return optional_fields.without(fields, sampling.without)


def convert_messages(
    messages: Sequence[Message], name: str, signed_from: int, start: int = 0
) -> list[Json]:
    """The messages from `start` on, in this format."""
    turns: list[Json] = []
    for index, message in enumerate(messages[start:], start):
        if type(message) is ToolResult:
            role, blocks = "user", [_result_block(message)]
        elif isinstance(message, Reply):
            parts: tuple[Json, ...] = ()
            if index >= signed_from:
                parts = wire.native_parts(message, name)
            role, blocks = "assistant", _reply_blocks(message, parts)
        else:
            role, blocks = "user", [*map(_media, message.media), _text(message.text)]
        if turns and turns[-1]["role"] == role:
            turns[-1]["content"] += blocks
        else:
            turns.append({"role": role, "content": blocks})
    return turns


def _with_cache_markers(turns: list[Json]) -> list[Json]:
    if not turns or turns[0]["role"] != "user":  # the start of a damaged log can be missing
        turns.insert(0, {"role": "user", "content": [_text("")]})
    # The last marker writes the cache. The one before it sits where the previous request's did,
    # since a marker looks back only 20 blocks, and a turn of parallel calls can be longer.
    for index in range(len(turns))[-4:]:
        if turns[index]["role"] == "user":
            turns[index] = _with_cache_marker(turns[index])
    return turns


def _with_cache_marker(turn: Json) -> Json:
    *blocks, last = turn["content"]
    return {**turn, "content": [*blocks, {**last, "cache_control": _CACHE}]}


def _reply_blocks(reply: Reply, parts: tuple[Json, ...]) -> list[Json]:
    blocks: list[Json] = []
    for part, piece in wire.interleave(reply, parts):
        if isinstance(piece, Call):
            id, name = wire.plain_id(piece.id), wire.plain_name(piece.name)
            blocks.append({"type": "tool_use", "id": id, "name": name, "input": piece.arguments})
        elif piece is None:
            blocks.append(part)
        else:
            blocks.append(_text(piece))
    if not blocks or blocks[-1]["type"] not in ("text", "tool_use"):
        blocks.append(_text(""))  # a turn may not be empty, or end in thinking
    return blocks


def _result_block(result: ToolResult) -> Json:
    text = wire.non_empty(result.text)
    block: Json = {
        "type": "tool_result",
        "tool_use_id": wire.plain_id(result.call_id),
        "content": text,
    }
    if result.media:
        label = "Error: " if result.is_error else ""  # one that is marked so may hold only text
        block["content"] = [_text(label + text), *map(_media, result.media)]
    elif result.is_error:
        block["is_error"] = True
    return block


def _text(text: str) -> Json:
    return {"type": "text", "text": wire.non_empty(text)}


def _media(media: Media) -> Json:
    source = {"type": "base64", "media_type": media.media_type, "data": media.data}
    return {"type": "document" if wire.is_pdf(media) else "image", "source": source}


class Stream(wire.Stream):
    """Builds a reply from the events of the Messages API."""

    def __init__(self, model: str) -> None:
        super().__init__(model)
        self._blocks: dict[int, tuple[Json, list[str]]] = {}  # as it started, and its pieces
        self._counts: Json = {}
        self._ending: Json = {}

    def handle_event(self, event: Json) -> None:
        match event.get("type"):
            case "content_block_delta":
                self._extend(event["index"], event["delta"])
            case "content_block_start":
                block = event["content_block"]
                self._blocks[event["index"]] = (block, [])
                if (kind := block["type"]) in ("text", "thinking"):
                    self._extend(event["index"], {"type": f"{kind}_delta", kind: block.get(kind)})
            case "message_start":
                self._record_usage(event["message"].get("usage"))
            case "message_delta":
                self._ending |= event["delta"]
                self._record_usage(event.get("usage"))
            case "message_stop":
                self.stop = wire.as_text(self._ending.get("stop_reason")) or None
                self.ended = True
            case "error":
                raise failures.from_event(event)

    def _extend(self, index: int, delta: Json) -> None:
        block, pieces = self._blocks[index]
        match delta["type"]:
            case "text_delta":
                pieces.append(self.add_delta("text", delta["text"]))
            case "thinking_delta":
                pieces.append(self.add_delta("thinking", delta["thinking"]))
            case "input_json_delta":
                pieces.append(self.add_delta("arguments", delta["partial_json"]))
            case "signature_delta":
                block["signature"] = wire.as_text(delta["signature"])

    def _record_usage(self, usage: Json | None) -> None:
        if not usage:
            return
        # These are running totals, so a later count replaces an earlier one.
        self._counts |= {key: value for key, value in usage.items() if value is not None}
        fresh, read, written, output = (
            wire.read_count(self._counts, f"{kind}_tokens")
            for kind in ("input", "cache_read_input", "cache_creation_input", "output")
        )
        self.usage = Usage(fresh + read + written, read, written, output)

    def reply(self) -> Reply:
        if self.stop == "refusal":
            details = self._ending.get("stop_details") or {}
            return self.make_refusal(
                wire.as_text(details.get("explanation")) or self.received("text")
            )
        if self.stop in ("schema_enforcement_failed", "server_timeout"):
            raise ModelError(f"The provider gave the reply up ({self.stop}).", transient=True)
        calls: list[tuple[str, str, str]] = []
        parts: list[Json] = []
        for block, pieces in self._blocks.values():
            content = "".join(pieces)
            match block["type"]:
                case "text":
                    parts.append({"length": len(content)})
                case "tool_use":
                    if not content and block.get("input"):  # some gateways send it whole
                        content = wire.encode(block["input"]).decode()
                    calls.append((wire.as_text(block["id"]), wire.as_text(block["name"]), content))
                    parts.append({"call": True})
                case "thinking" if block.get("signature"):  # a cut one has none, and cannot go back
                    signature = block["signature"]
                    parts.append({"type": "thinking", "thinking": content, "signature": signature})
                case "redacted_thinking":
                    parts.append(block)
        cut = self.stop in ("max_tokens", "model_context_window_exceeded", "pause_turn")
        has_thinking = any("type" in part for part in parts)
        if not has_thinking:  # the parts only serve to put thinking back in its place
            parts = []
        return self.make_reply(self.received("text"), calls, parts, cut=cut)
