"""Reading calls out of text, in the forms that models are trained to write them."""

import json
import re
from collections.abc import Sequence
from typing import Any

from reins.core.lazy import lazy_pattern
from reins.core.messages import Call, Json, ToolSpec
from reins.models.wire import decode, parse_call

_ACTION = lazy_pattern(r"^Action:", re.MULTILINE)
_OBSERVATION = lazy_pattern(r"^Observation\b", re.MULTILINE)
_ANSWER = lazy_pattern(r"^(?:Final )?Answer:", re.MULTILINE)
_FENCE = lazy_pattern(r"^ {0,3}(?:```|~~~)", re.MULTILINE)
# What may stand around and between calls: fences, and the markers of the common chat templates.
_WRAPPING = lazy_pattern(
    r"(?:[\s;]|```\w*|Action:|\[TOOL_CALLS\]|<\|python_tag\|>|</?(?:tool_call|function_call)s?>)*+"
)
_NAMED = lazy_pattern(r"([\w.-]+)\s*(?:Action Input:|\[ARGS\])\s*(?:```\w*\s*)?")
_ELEMENT = lazy_pattern(r'<(function|invoke)(?:=| name=")([\w.-]+)"?>')
_PARAMETER = lazy_pattern(
    r'\s*<parameter(?:=| name=")([\w.-]+)"?>\n?(.*?)\n?</parameter>', re.DOTALL
)
_NAME = lazy_pattern(r'\{\s*"(?:name|tool)"\s*:\s*"([\w.-]+)"\s*,\s*"(?:arguments|parameters)"')
_NAME_KEYS = ("name", "tool")
_ARGUMENT_KEYS = ("arguments", "parameters", "input", "args")
_JSON = json.JSONDecoder(strict=False)  # models put real line breaks in strings


def calls_in(text: str, tools: Sequence[ToolSpec], taught: bool) -> tuple[str, list[Call]]:
    """The thought and the calls of a reply. There are none if any prose follows them.

    Prose may come first only as the thought before an `Action:` line. A model that was `taught`
    that form is held to it, so that it hears of a broken action or an unknown tool.
    """
    thought, rest = "", _after_thinking(text)
    action = _ACTION.search(rest)
    is_action = False
    if action:
        before = rest[: action.start()].strip()
        is_quoted = len(_FENCE.findall(before)) % 2 == 1 or _ANSWER.search(before)
        if not is_quoted and (taught or not before or before.startswith("Thought:")):
            thought, rest = before.removeprefix("Thought:").strip(), rest[action.start() :]
            is_action = True
    schemas = {tool.name: tool.schema for tool in tools}
    calls: list[Call] = []
    at = _skip_wrapping(rest, 0)
    # A model that goes on to invent the result has still made the call.
    while at < len(rest) and not (is_action and _OBSERVATION.match(rest, at)):
        try:
            found, end = _read_calls(rest, at, schemas)
        except (ValueError, RecursionError):
            return thought, _with_malformed_call(rest[at:], calls, schemas, is_action and taught)
        calls += found
        at = _skip_wrapping(rest, end)
    if (is_action and taught) or all(call.name in schemas for call in calls):
        return thought, calls
    return thought, []


def answer_in(text: str) -> str:
    """The answer without the labels that a model may carry over from thinking and acting."""
    bare = text.strip()
    label = _ANSWER.search(bare)
    if label and (label.start() == 0 or bare.startswith("Thought:")):
        return bare[label.end() :].strip()
    return text


def _after_thinking(text: str) -> str:
    text = text.strip()
    if text.startswith("<think>"):
        return text.partition("</think>")[2].strip()
    return text


def _skip_wrapping(text: str, at: int) -> int:
    wrapping = _WRAPPING.match(text, at)
    return wrapping.end() if wrapping else at


def _read_calls(text: str, at: int, schemas: dict[str, Json]) -> tuple[list[Call], int]:
    """The call or list of calls that starts here, and its end. Raises `ValueError`."""
    if element := _ELEMENT.match(text, at):
        closing = f"</{element[1]}>"
        end = text.index(closing, element.end())
        name, inside = element[2], text[element.end() : end]
        return [_from_elements(name, inside, schemas.get(name, {}))], end + len(closing)
    if named := _NAMED.match(text, at):
        _, end = _JSON.raw_decode(text, named.end())
        return [_call(named[1], _JSON.decode(text[named.end() : end]))], end
    value, end = _JSON.raw_decode(text, at)
    if value and isinstance(value, list):
        return [_from_json(item) for item in value], end
    return [_from_json(value)], end


def _from_json(value: Any) -> Call:
    if isinstance(value, dict) and isinstance(value.get("function"), dict):
        value = value["function"]
    # Any other key makes it data that happens to have a name, such as a tool's definition.
    if not isinstance(value, dict) or value.keys() - {*_NAME_KEYS, *_ARGUMENT_KEYS, "id", "type"}:
        raise ValueError("not a call")
    name = next((value[key] for key in _NAME_KEYS if key in value), None)
    if not isinstance(name, str):
        raise ValueError("no name")
    return _call(name, next((value[key] for key in _ARGUMENT_KEYS if key in value), {}))


def _from_elements(name: str, inside: str, schema: Json) -> Call:
    arguments: Json = {}
    at = 0
    while parameter := _PARAMETER.match(inside, at):
        key, value, at = parameter[1], parameter[2], parameter.end()
        arguments[key] = _parse_value(value, schema.get("properties", {}).get(key))
    if inside[at:].strip():  # not only parameter elements, so perhaps JSON
        return parse_call("", name, inside)
    return _call(name, arguments)


def _parse_value(value: str, schema: object) -> object:
    """Parse an element's text as JSON if the tool's schema wants something other than text."""
    if not isinstance(schema, dict):
        return value
    kind = schema.get("type")
    if kind not in ("integer", "number", "boolean", "array", "object"):
        return value
    try:
        return decode(value.lower() if kind == "boolean" else value)
    except ValueError:
        return value


def _call(name: str, arguments: object) -> Call:
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments)
    return parse_call("", name, arguments)


def _with_malformed_call(
    rest: str, before: list[Call], schemas: dict[str, Json], is_action: bool
) -> list[Call]:
    """The calls to report when the rest of the text cannot be parsed.

    If the rest set out to be a call, it is added as a malformed one. Otherwise it is prose, and the
    reply has no calls.
    """
    if element := _ELEMENT.match(rest):
        name = element[2]
    elif start := _NAME.match(rest) or _NAMED.match(rest):
        name = start[1]
    elif is_action and not before and rest.startswith("{"):
        name = "Action"
    else:
        return []
    if not is_action and name not in schemas:
        return []
    return [*before, Call("", name, {}, malformed=rest)]
