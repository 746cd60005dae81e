"""Making a tool's JSON Schema fit what a provider takes.

Tools check their own arguments, so a schema that says less is safe. What this file misses is found
when the provider refuses it; see `suspects.py`.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import count
from typing import Any

from msgspec.structs import replace

from reins.core.lazy import lazy_pattern
from reins.core.messages import Json, Reply, ToolSpec
from reins.models.wire import decode, encode

_CHOICES = ("anyOf", "oneOf", "allOf")
_HOLDS_SCHEMAS = ("items", "prefixItems", "additionalProperties", "not", *_CHOICES)
_HOLDS_NAMED_SCHEMAS = ("properties", "patternProperties", "$defs", "definitions")
_BAD_IN_NAME = lazy_pattern(r"[^a-zA-Z0-9_.-]")
_MAX_NAME_LENGTH = 64
_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number"}
_GEMINI_KEYWORDS = (
    *("type", "description", "title", "default", "nullable", "enum", "anyOf", "pattern"),
    *("properties", "required", "additionalProperties", "items"),
    *("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"),
)
# Gemini follows no reference, so each is copied in. This bounds the copies of a recursive one.
_MAX_REFERENCES = 200


def fit(schema: Json, model: str) -> Json:
    """The schema in the form that this model's provider takes."""
    return _fit(encode(schema), "gemini" in model.lower())


@lru_cache(maxsize=256)  # every request has the same tools
def _fit(schema: bytes, is_gemini: bool) -> Json:
    return _Fitter(decode(schema), is_gemini).root()


class _Fitter:
    def __init__(self, schema: Json, is_gemini: bool) -> None:
        self._schema, self._is_gemini = schema, is_gemini
        self._names = {real: sent for sent, real in _real_names(schema).items()}
        self._references = count()

    def root(self) -> Json:
        """Providers want one plain object at the root, so choices there are merged."""
        root = dict(self._resolved(self._schema))
        root["properties"] = dict(_mapping(root.get("properties")))
        for keyword in _CHOICES:
            choices = [self._resolved(_mapping(each)) for each in _list(root.pop(keyword, None))]
            for choice in choices:
                root["properties"] = _mapping(choice.get("properties")) | root["properties"]
            needed = [_list(choice.get("required")) for choice in choices]
            always = all if keyword != "allOf" else any
            names = [n for names in needed for n in names if always(n in each for each in needed)]
            if names:
                root["required"] = [*_list(root.get("required")), *names]
        root = {key: value for key, value in root.items() if key not in ("not", "enum")}
        return _mapping(self._node(root | {"type": "object"}, ()))

    def _resolved(self, node: Json) -> Json:
        """The node with the target of its local reference copied in."""
        if "$ref" not in node:
            return node
        target: Any = self._schema
        for step in str(node["$ref"]).split("/")[1:]:
            target = _mapping(target).get(step.replace("~1", "/").replace("~0", "~"))
        return {key: value for key, value in (_mapping(target) | node).items() if key != "$ref"}

    def _node(self, node: Any, within: tuple[str, ...]) -> Any:
        if isinstance(node, list):
            return [self._node(each, within) for each in node]
        if not isinstance(node, dict):
            return node
        if self._is_gemini and "$ref" in node:
            if node["$ref"] in within or next(self._references) > _MAX_REFERENCES:
                return {"type": "object"}
            node, within = self._resolved(node), (*within, node["$ref"])
        node = _for_gemini(node) if self._is_gemini else dict(node)
        kinds = {_TYPES.get(type(value)) for value in _list(node.get("enum"))}
        if len(kinds) == 1 and None not in kinds:
            node.setdefault("type", kinds.pop())
        if "array" in (node.get("type"), *_list(node.get("type"))):
            node.setdefault("items", {})
        for key in node.keys() & _HOLDS_SCHEMAS:
            node[key] = self._node(node[key], within)
        for key in node.keys() & _HOLDS_NAMED_SCHEMAS:
            names = self._names if key == "properties" else {}
            fields = _mapping(node[key]).items()
            node[key] = {names.get(name, name): self._node(each, within) for name, each in fields}
        required = [self._names.get(str(name), str(name)) for name in _list(node.get("required"))]
        if self._is_gemini:
            required = [name for name in required if name in node.get("properties", ())]
        if required:
            node["required"] = list(dict.fromkeys(required))
        else:
            node.pop("required", None)
        return node


def _for_gemini(node: Json) -> Json:
    """One node in Gemini's subset: a single type, enums of strings only, and few keywords."""
    node = dict(node)
    if "const" in node:
        node["enum"] = [node["const"]]
    if choices := node.get("oneOf") or node.get("allOf"):
        node["anyOf"] = choices
    if kinds := [kind for kind in _list(node.get("type")) if kind != "null"]:
        node["type"] = kinds[0]
    if not all(isinstance(value, str) for value in _list(node.get("enum"))):
        node["description"] = f"{node.get('description', '')} One of {node.pop('enum')}.".lstrip()
    if node.get("type") == "array" and not _mapping(node.get("items")):
        node["items"] = {"type": "string"}  # it takes no items of an open type
    return {key: value for key, value in node.items() if key in _GEMINI_KEYWORDS}


def with_real_names(reply: Reply, tools: tuple[ToolSpec, ...]) -> Reply:
    """Give back their own names to the arguments that `fit` renamed."""
    calls = []
    for call in reply.calls:
        schema = next((tool.schema for tool in tools if tool.name == call.name), {})
        if names := _real_names(schema):
            call = replace(call, arguments=_renamed(call.arguments, names))
        calls.append(call)
    return replace(reply, calls=tuple(calls))


def _renamed(value: Any, names: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {names.get(key, key): _renamed(each, names) for key, each in value.items()}
    if isinstance(value, list):
        return [_renamed(each, names) for each in value]
    return value


def _real_names(schema: Json) -> dict[str, str]:
    """The property names that a provider would refuse, by the names that are sent for them."""
    names = dict.fromkeys(_property_names(schema))
    real: dict[str, str] = {}
    for name in names:
        stem = sent = _BAD_IN_NAME.sub("_", name)[:_MAX_NAME_LENGTH] or "_"
        numbers = count(2)
        while sent != name and (sent in names or sent in real):
            sent = f"{stem[: _MAX_NAME_LENGTH - 8]}_{next(numbers)}"
        if sent != name:
            real[sent] = name
    return real


def _property_names(node: Any) -> Iterator[str]:
    for each in _list(node):
        yield from _property_names(each)
    for key, value in _mapping(node).items():
        if key == "properties":
            yield from _mapping(value)
        if key in _HOLDS_NAMED_SCHEMAS:
            yield from _property_names(list(_mapping(value).values()))
        elif key in _HOLDS_SCHEMAS:
            yield from _property_names(value)


def _mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
