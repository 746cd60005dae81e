"""What a tool is: a description for the model, and three steps that dispatch takes in order."""

from collections.abc import Awaitable, Callable
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct

from reins.core.actions import Action, Outcome
from reins.core.errors import Refusal
from reins.core.messages import Json, ToolSpec
from reins.run import Permit, Run

A = TypeVar("A")
S = TypeVar("S", bound=Struct)


class Arguments(Struct, frozen=True, forbid_unknown_fields=True):
    """A tool's arguments. The schema and the validation both come from the annotations."""


class Tool(Struct, Generic[A], frozen=True):
    """A tool: its spec for the model, and the steps `parse`, `action` and `perform`.

    Any step may raise `Refusal`, so long as the call has had no effect yet.
    """

    spec: ToolSpec
    parse: Callable[[Json], A]  # validates the model's arguments
    # Describes the call for the policy. It must read no file, as the call is not yet allowed.
    action: Callable[[A, Run], Action]
    perform: Callable[[A, Permit], Awaitable[Outcome]]  # runs the call, once it is allowed
    preview: Callable[[A, Run], str] | None = None  # for an approval prompt


AnyTool = Tool[Any]


def define(
    name: str,
    description: str,
    arguments: type[S],
    action: Callable[[S, Run], Action],
    perform: Callable[[S, Permit], Awaitable[Outcome]],
    preview: Callable[[S, Run], str] | None = None,
) -> Tool[S]:
    """Make a tool whose arguments are the fields of a struct."""

    def parse(given: Json) -> S:
        try:
            return msgspec.convert(given, arguments)
        except msgspec.ValidationError as error:
            takes = ", ".join(arguments.__struct_fields__) or "no arguments"
            raise Refusal(f"Invalid arguments: {error}. {name} takes: {takes}.") from None

    return Tool(ToolSpec(name, description, schema_of(arguments)), parse, action, perform, preview)


def schema_of(kind: Any) -> Json:
    """A JSON schema without the parts that cost tokens and tell the model nothing."""
    schema = msgspec.json.schema(kind)
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        if msgspec.json.encode(schema).count(f'"{schema["$ref"]}"'.encode()) == 1:
            definitions = schema.pop("$defs")
            schema = definitions.pop(name)
            if definitions:
                schema["$defs"] = definitions
    for key in ("title", "description", "additionalProperties"):
        if "properties" in schema:
            schema.pop(key, None)
    for name, field in schema.get("properties", {}).items():
        if not field.get("default", True):
            del field["default"]
        choices = [choice for choice in field.get("anyOf", ()) if choice != {"type": "null"}]
        if len(choices) == 1 and name not in schema["required"]:
            del field["anyOf"]
            field.update(choices[0])
    if not schema.get("required"):
        schema.pop("required", None)
    return schema
