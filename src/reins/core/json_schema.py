"""Holding a value to a JSON Schema. The library is slow to import, so this loads on first use."""

from itertools import islice
from typing import Any

import msgspec
from jsonschema import Draft202012Validator, SchemaError
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable

from reins.core.errors import Halt, UsageError
from reins.core.messages import Json
from reins.core.text import shorten

MAX_FAULTS = 5  # that the model is told of at once


def require_valid(schema: Json) -> None:
    """Raise `UsageError` if this is no JSON Schema."""
    try:
        Draft202012Validator.check_schema({"$schema": schema.get("$schema", "")})
        validator_for(schema, Draft202012Validator).check_schema(schema)
    except SchemaError as error:
        problem = shorten(error.message, 200)
        raise UsageError(f"The JSON Schema is wrong at {error.json_path}: {problem}.") from None


def checked(value: Any, schema: Json) -> Any:
    """Return the value if it fits, or raise `msgspec.ValidationError`."""
    # With an empty registry, a `$ref` to an address is not fetched.
    validator = validator_for(schema, Draft202012Validator)(schema, registry=Registry())
    try:
        faults = list(islice(validator.iter_errors(value), MAX_FAULTS))
    except Unresolvable as error:
        problem = f"The JSON Schema does not hold {error.ref!r}. Put it under `$defs`."
        raise Halt("error", problem) from None
    except RecursionError:
        raise Halt("error", "A `$ref` of the JSON Schema leads only to itself.") from None
    if faults:
        told = (f"at {fault.json_path}, {shorten(fault.message, 300)}" for fault in faults)
        raise msgspec.ValidationError("; ".join(told))
    return value
