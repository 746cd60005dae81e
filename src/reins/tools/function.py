"""Python functions as tools."""

import asyncio
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, get_type_hints

import msgspec

from reins.core.actions import Action, Outcome
from reins.core.errors import UsageError
from reins.core.typed_output import JSON_TYPES
from reins.run import Permit, Run
from reins.tools.tool import AnyTool, Arguments, define
from reins.tools.truncation import truncate

F = TypeVar("F", bound=Callable[..., Any])


def tool(function: F) -> F:
    """Mark a typed function, sync or async, as a tool. It can still be called as before.

    The schema comes from its annotations and the description from its docstring. Arguments are
    validated before the call. Raise `Refusal` to turn a call down; that, or any other exception,
    goes back to the model as the call's result.
    """
    function_tool(function)  # so that a mistake shows where the function is defined
    return function


def function_tool(function: Callable[..., Any]) -> AnyTool:
    """Build a tool from a function. Raises `UsageError` if the function cannot be one."""
    name = getattr(function, "__name__", "")
    if not (name.isidentifier() and name.isascii()):
        raise UsageError(f"{function!r} cannot be a tool. Give a function defined with `def`.")
    description = inspect.getdoc(function)
    if not description:
        raise UsageError(f"The tool {name} needs a docstring, which tells the model what it does.")

    def action(arguments: Arguments, run: Run) -> Action:
        return Action(name, "function")

    def preview(arguments: Arguments, run: Run) -> str:
        return msgspec.json.encode(arguments).decode()

    async def perform(arguments: Arguments, permit: Permit) -> Outcome:
        keywords = msgspec.structs.asdict(arguments)
        if inspect.iscoroutinefunction(function):
            value = await function(**keywords)
        else:  # in a thread, so that limits and interrupts still work while it runs
            value = await asyncio.to_thread(function, **keywords)
        if inspect.isawaitable(value):  # a decorator can hide that the function is async
            value = await value
        if not isinstance(value, str):
            value = msgspec.json.encode(value, enc_hook=str).decode()
        return Outcome(truncate(permit.run, value))

    try:
        made = define(name, description, _arguments_struct(function), action, perform, preview)
        return msgspec.structs.replace(made, mend=None)  # a program's own types stay strict
    except (TypeError, NameError) as error:
        cause = str(error).splitlines()[-1]
        raise UsageError(
            f"The tool {name} has an annotation that JSON cannot carry: {cause}. {JSON_TYPES}"
        ) from None


def _arguments_struct(function: Callable[..., Any]) -> type[Arguments]:
    """Make a struct type with one field for each of the function's parameters."""
    hints = get_type_hints(function, include_extras=True)
    fields: list[tuple[str, Any, Any]] = []
    for name, parameter in inspect.signature(function).parameters.items():
        by_keyword = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        if name not in hints or not by_keyword:
            raise UsageError(
                f"The parameter {name} of the tool {function.__name__} needs a type annotation, "
                "and must be one that can be passed by name."
            )
        default = msgspec.NODEFAULT if parameter.default is parameter.empty else parameter.default
        if isinstance(default, list | dict | set):
            default = msgspec.field(default_factory=default.copy)
        fields.append((name, hints[name], default))
    made: Any = msgspec.defstruct(function.__name__, fields, bases=(Arguments,), kw_only=True)
    return made  # type: ignore[no-any-return]
