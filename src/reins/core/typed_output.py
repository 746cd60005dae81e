"""Answers that must be a value of a given type, or fit a JSON Schema."""

import re
from typing import TYPE_CHECKING, Any

import msgspec

from reins.core.errors import Halt, UsageError
from reins.core.events import Events, Noted, every
from reins.core.lazy import LazyModule, lazy_pattern

if TYPE_CHECKING:
    from reins.core import json_schema
else:
    json_schema = LazyModule("reins.core.json_schema")

RETRIES = 3
JSON_TYPES = "Use str, numbers, dates, Literal, Enum, list, dict, dataclass, TypedDict or Struct."
_FENCED = lazy_pattern(r"```(?:json)?\s*\n(.*)```", re.DOTALL)


def type_request(kind: Any) -> str:
    """The sentence that asks the model to answer with JSON of this type."""
    try:
        schema = msgspec.json.encode(_schema_of(kind)).decode()
    except TypeError:
        raise UsageError(f"output cannot be {kind!r}. {JSON_TYPES}") from None
    return f"Your final answer must be only JSON that fits this schema: {schema}"


def _schema_of(kind: Any) -> object:
    if isinstance(kind, dict):
        json_schema.require_valid(kind)
        return kind
    return msgspec.json.schema(kind)


def parse_answer(kind: Any, answer: str) -> Any:
    """Decode an answer, with or without a code fence. Raises `msgspec.DecodeError`."""
    if fenced := _FENCED.fullmatch(answer.strip()):
        answer = fenced[1]
    if isinstance(kind, dict):
        return json_schema.checked(msgspec.json.decode(answer), kind)
    return msgspec.json.decode(answer, type=kind)


def type_objection(kind: Any, answer: str, task: Events) -> Noted | None:
    """A note for the model if its answer is not of the type that was asked for."""
    if kind is None:
        return None
    try:
        parse_answer(kind, answer)
    except msgspec.DecodeError as error:
        if sum(note.topic == "output" for note in every(Noted, task)) >= RETRIES:
            raise Halt("error", f"The answer never fitted the output type: {error}") from None
        text = f"That answer does not fit the schema: {error}. Answer again, with only the JSON."
        return Noted("output", text, objection="output_type")
    return None
