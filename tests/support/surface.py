"""Every name that a user's program or script can depend on, one a line.

After a release, `python -P tests/support/surface.py > tests/fixtures/released/COMMIT.txt`.
"""

import argparse
import inspect
import typing

import msgspec

import reins
from reins.core.evidence import CheckRun
from reins.frontends import cli
from reins.frontends.flags import Parser


def _parameters(function):
    """A positional parameter is listed with its place, so that moving it shows."""
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        yield f"{parameter.name}="
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            yield f"{place}:{parameter.name}"


def _reachable(annotation, seen):
    """The names and values in a type, and in every type that its fields and methods lead to."""
    for argument in typing.get_args(annotation):
        for inner in argument if isinstance(argument, list) else [argument]:
            yield from _reachable(inner, seen)
    if not inspect.isclass(annotation) or annotation in seen:
        return
    if not annotation.__module__.startswith("reins."):
        return
    seen.add(annotation)
    name = annotation.__name__
    if issubclass(annotation, msgspec.Struct):
        if tag := annotation.__struct_config__.tag:
            yield f"{name} is stored as {tag}"
        yield from (f"{name}({n}:{field})" for n, field in enumerate(annotation.__match_args__))
        for field, kind in _hints(annotation).items():
            yield from (f"{name}.{field} may be {value}" for value in _literals(kind))
            yield from _reachable(kind, seen)
    for attribute, value in inspect.getmembers(annotation):
        if attribute.startswith("_") or hasattr(Exception, attribute):
            continue
        yield f"{name}.{attribute}"
        if inspect.isfunction(value):
            yield from (f"{name}.{attribute}({each})" for each in _parameters(value))
        if inspect.isfunction(function := getattr(value, "fget", value)):
            yield from _reachable(_hints(function).get("return"), seen)
    if issubclass(annotation, Exception) and inspect.isfunction(annotation.__init__):
        yield from (f"{name}({each})" for each in _parameters(annotation.__init__))


def _hints(owner):
    public = {"Model": reins.Model, "Event": reins.events.Event, "Delta": reins.Delta}
    return typing.get_type_hints(owner, localns=public)


def _literals(annotation):
    if typing.get_origin(annotation) is typing.Literal:
        return typing.get_args(annotation)
    return [value for inner in typing.get_args(annotation) for value in _literals(inner)]


def _flags(command, parser):
    for action in parser._actions:
        for flag in action.option_strings or [action.dest.upper()]:
            yield f"{command} {flag}"
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                yield from _flags(f"{command} {name}", inner)
        elif action.choices:
            yield from (f"{command} {action.dest}={choice}" for choice in action.choices)


def _keys(value, path="result"):
    for key, inner in value.items() if isinstance(value, dict) else ():
        yield f"{path}[{key}]"
        yield from _keys(inner, f"{path}[{key}]")


def surface():
    names, seen = set(), set()
    for name in reins.__all__:
        names |= {f"reins.{name}", *_reachable(getattr(reins, name), seen)}
    names |= {f"reins.events.{name}" for name in vars(reins.events) if not name.startswith("_")}
    names |= set(_reachable(reins.events.Event, seen))
    names |= set(_flags("reins", cli._parser()))
    for command in cli.COMMANDS:
        parser = Parser()
        cli.command_module(command).configure(parser)
        names |= {f"reins {command}", *_flags(f"reins {command}", parser)}
    check = CheckRun("make test", "declared", "passed", 0, "")
    return names | set(
        _keys(reins.Result(text="", stop="error", exit_code=1, check=check).to_json())
    )


if __name__ == "__main__":
    print("\n".join(sorted(surface())))
