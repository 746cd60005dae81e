"""The fields of a request's body that a reply can be had without, in any wire format."""

from collections.abc import Iterable
from typing import Any

from reins.core.messages import Json, Omission

_IN_BLOCKS = ("system.*.cache_control", "messages.*.content.*.cache_control")
# Each field's places in a body. One that is inside another comes first, as it is the smaller loss.
PLACES = {
    "reasoning.summary": ("reasoning.summary",),
    "reasoning.effort": ("reasoning.effort",),
    "thinking.display": ("thinking.display",),
    "output_config.effort": ("output_config",),
    "reasoning_content": ("messages.*.reasoning_content",),
    "reasoning_details": ("messages.*.reasoning_details",),
    "extra_content": ("messages.*.tool_calls.*.extra_content",),
    "reasoning": ("reasoning", "messages.*.reasoning"),
    "cache_control": ("cache_control", *_IN_BLOCKS),
    "logprobs": ("logprobs", "top_logprobs"),
    **{
        name: (name,)
        for name in (
            *("reasoning_effort", "thinking", "temperature", "stream_options", "include"),
            *("prompt_cache_key", "max_tokens", "max_completion_tokens", "max_output_tokens"),
        )
    },
}


def without(body: Json, parts: Iterable[Omission]) -> Json:
    """The body without the fields among these parts. It is copied, as caches hold some of it."""
    for name in (part.key for part in parts if part.kind == "field"):
        if name == "max_tokens" and name in body:  # newer models want it under this name
            body = {"max_completion_tokens": body[name]} | body
        for place in PLACES.get(name, ()):
            body = _without(body, place.split("."))
    return body


def _without(value: Any, path: list[str]) -> Any:
    step, *rest = path
    if step == "*" and isinstance(value, list):
        return [_without(each, rest) for each in value]
    if not isinstance(value, dict) or step not in value:
        return value
    if rest:
        return value | {step: _without(value[step], rest)}
    return {key: each for key, each in value.items() if key != step}
