"""What a tool is: a description for the model, and three steps that dispatch takes in order."""

from collections.abc import Awaitable, Callable, Collection
from functools import partial
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct

from reins.core.actions import Action, Outcome
from reins.core.errors import Refusal
from reins.core.messages import Json, ToolSpec
from reins.run import Permit, Run
from reins.tools.mending import mend

A = TypeVar("A")
S = TypeVar("S", bound=Struct)


class Arguments(Struct, frozen=True, forbid_unknown_fields=True):
    """A tool's arguments. The schema and the validation both come from the annotations."""


class Step(Struct, frozen=True):
    """One of the edits that a call stands for, as the policy, the hooks and the user see it."""

    action: Action
    arguments: Json  # of the tool that the action names
    preview: Callable[[], str] | None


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
    mend: Callable[[Json], Json] | None = None  # corrects the form of arguments before `parse`
    steps: Callable[[A, Run], list[Step]] | None = None  # judged one by one, in place of `action`


AnyTool = Tool[Any]


def define(
    name: str,
    description: str,
    arguments: type[S],
    action: Callable[[S, Run], Action],
    perform: Callable[[S, Permit], Awaitable[Outcome]],
    preview: Callable[[S, Run], str] | None = None,
    *,
    unlisted: Collection[str] = (),  # arguments that work, but that no request should pay for
    steps: Callable[[S, Run], list[Step]] | None = None,
) -> Tool[S]:
    """Make a tool whose arguments are the fields of a struct."""
    schema = schema_of(arguments)
    listed = {key: field for key, field in schema["properties"].items() if key not in unlisted}
    spec = ToolSpec(name, description, schema | {"properties": listed})
    parse = partial(parse_as, name, arguments)
    return Tool(spec, parse, action, perform, preview, partial(mend, schema), steps)


def parse_as(tool: str, arguments: type[S], given: Json) -> S:
    """Validate a call's arguments. The refusal says what would work."""
    try:
        return msgspec.convert(given, arguments)
    except msgspec.ValidationError as error:
        takes = []
        for name, field in schema_of(arguments)["properties"].items():
            choices = "|".join(map(str, field.get("enum", ())))
            takes.append(f"{name} ({choices})" if choices else name)
        listed = ", ".join(takes) or "no arguments"
        raise Refusal(f"Invalid arguments: {error}. {tool} takes: {listed}.") from None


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
        if "enum" in field and all(isinstance(choice, str) for choice in field["enum"]):
            field["type"] = "string"
    if not schema.get("required"):
        schema.pop("required", None)
    return schema
