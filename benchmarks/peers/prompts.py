"""Reading the prompt back out of a request, in the same form for every wire format."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

# Keys whose values frame the conversation rather than say something to the model.
_FRAMING = {"type", "role", "id", "call_id", "tool_call_id", "tool_use_id", "status", "phase"}


def _normal(value: Any) -> Any:
    """Drop cache markers, and spell string content as the one text block it stands for."""
    if isinstance(value, list):
        return [_normal(v) for v in value]
    if not isinstance(value, dict):
        return value
    out = {k: _normal(v) for k, v in value.items() if k != "cache_control"}
    if isinstance(out.get("content"), str):
        out["content"] = [{"type": "text", "text": out["content"]}]
    return out


def text_of(value: Any) -> str:
    """The text in a message or block, without the JSON framing."""

    def leaves(v: Any) -> Iterator[str]:
        if isinstance(v, str):
            yield v
        elif isinstance(v, list):
            for item in v:
                yield from leaves(item)
        elif isinstance(v, dict):
            for key, item in v.items():
                if key not in _FRAMING and "metadata" not in key:
                    yield from leaves(item)

    return "\n".join(leaves(value))


def _items(body: Json) -> list[Json]:
    items = body.get("messages") or body.get("input") or []
    return [{"role": "user", "content": items}] if isinstance(items, str) else items


def tools_of(body: Json) -> list[Json]:
    """Tool definitions, including those that Responses clients put among the input items."""
    inline = [t for m in _items(body) if m.get("type") == "additional_tools" for t in m["tools"]]
    return [*(body.get("tools") or []), *inline]


def tool_names(tools: list[Json]) -> list[str]:
    names: list[str] = []
    for tool in tools:
        if tool.get("type") == "namespace":
            names += tool_names(tool["tools"])
        else:
            names.append(tool.get("function", tool).get("name") or tool["type"])
    return names


@dataclass(frozen=True)
class Prompt:
    """What a request shows the model, in the same form for every wire format."""

    system: Any
    tools: list[Json]
    messages: list[Json]

    @classmethod
    def of(cls, body: Json) -> Prompt:
        return cls(
            _normal(body.get("system") or body.get("instructions") or ""),
            _normal(tools_of(body)),
            _normal([m for m in _items(body) if m.get("type") != "additional_tools"]),
        )

    def tools_text(self) -> str:
        return json.dumps(self.tools, separators=(",", ":"), ensure_ascii=False)

    def prose(self) -> str:
        return text_of([self.system, self.messages])

    def text(self) -> str:
        return self.tools_text() + self.prose()

    def differs_from(self, previous: Prompt) -> str | None:
        """Where this prompt stops extending the previous one, or None if it only appends."""
        if self.tools != previous.tools:
            return "tools"
        if self.system != previous.system:
            return "system"
        for i, message in enumerate(previous.messages):
            if self.messages[i : i + 1] != [message]:
                return f"message {i}"
        return None

    def tool_results(self) -> list[str]:
        results: list[Any] = []
        for message in self.messages:
            if message.get("role") == "tool":
                results.append(message["content"])
            elif message.get("type", "").endswith("_call_output"):
                results.append(message["output"])
            else:
                blocks = message.get("content") or []
                results += [b.get("content") for b in blocks if b.get("type") == "tool_result"]
        return [text_of(r) for r in results]
