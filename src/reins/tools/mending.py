"""Mending arguments that miss their schema only in form, such as a number in quotes."""

from contextlib import suppress
from typing import Any

import msgspec

from reins.core.messages import Json

_CLASSES = {
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
}


def mend(schema: Json, arguments: Json) -> Json:
    """Convert each argument that can mean only one thing. The others stay, to be refused."""
    fields, required = schema.get("properties"), schema.get("required")
    mended = dict(arguments)
    for name, value in arguments.items():
        field = fields.get(name) if isinstance(fields, dict) else None
        if not isinstance(field, dict) or not (kinds := _kinds(field)):
            continue
        is_blank = value is None or (value == "" and ("enum" in field or "string" not in kinds))
        if is_blank and "null" not in kinds and name not in (required or ()):
            del mended[name]
        elif isinstance(value, str) and "string" not in kinds:
            mended[name] = _unquoted(value, kinds)
        elif isinstance(value, float) and value.is_integer() and kinds == {"integer"}:
            mended[name] = int(value)
    return mended


def _kinds(field: Json) -> set[str]:
    """The types that a field takes. None, if it takes any or does not say."""
    if isinstance(choices := field.get("anyOf"), list):
        each = [_kinds(choice) if isinstance(choice, dict) else set() for choice in choices]
        return set().union(*each) if all(each) else set()
    kind = field.get("type", [])
    return set(map(str, kind if isinstance(kind, list) else [kind]))


def _unquoted(text: str, kinds: set[str]) -> Any:
    with suppress(ValueError, RecursionError):
        value = msgspec.json.decode(text.lower() if "boolean" in kinds else text)
        if any(type(value) in _CLASSES.get(kind, ()) for kind in kinds):
            return value
    return text
