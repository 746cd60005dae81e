"""Turns flags into an eval's configurations. A `--config` adds flags to the common ones."""

import argparse
import copy
import re
import shlex
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from reins.agent import Agent
from reins.core.errors import UsageError
from reins.core.messages import Json
from reins.core.options import InlineConfig, Options
from reins.evals.isolation import workspace
from reins.evals.plan import Config
from reins.frontends.flags import Parser, add_agent_flags
from reins.models.factory import open_model
from reins.tools import built_in_names

# Each task brings its own check, and each run is a new session.
_NOT_FOR_EVALS = {
    "check": "--check",
    "session": "--session",
    "resume": "--resume",
    "fork": "--fork",
}


def add_config_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("wording").add_argument
    add("--system", type=_read_text, metavar="FILE", help="use this system prompt")
    add(
        "--describe",
        action="append",
        default=[],
        type=_description,
        metavar="TOOL=FILE",
        help="use this description of a tool",
    )
    add_agent_flags(parser)
    for action in parser._actions:
        if action.dest in _NOT_FOR_EVALS:
            action.help = argparse.SUPPRESS
        elif action.dest in _HELP:
            action.help = _HELP[action.dest]


_HELP = {
    "cwd": "work from this folder",
    "max_turns": "model requests (100)",
    "max_time": "wall time (1800)",
}


def configs_from(args: argparse.Namespace) -> list[Config]:
    parser = Parser(prog="reins eval", add_help=False)
    add_config_flags(parser)
    configs: dict[str, Config] = {}
    for given in args.config or ["default="]:
        name, equals, flags = given.partition("=")
        if not (equals and re.fullmatch(r"\w[\w.+-]{0,59}", name)):
            raise UsageError(
                f"--config takes a short name and flags, such as 'cold=--temperature 0', "
                f"not {given!r}."
            )
        if name.lower() in configs:
            raise UsageError(f"Two configurations are named {name!r}. Rename one.")
        try:
            own = parser.parse_args(shlex.split(flags), copy.copy(args))
            configs[name.lower()] = _config(name, _options(own))
        except (UsageError, ValueError) as error:
            if args.config:
                raise UsageError(f"--config {name}: {error}") from None
            raise UsageError(str(error)) from None
    return list(configs.values())


def _options(args: argparse.Namespace) -> Json:
    """The keywords of `Agent` that the flags set.

    Defaults are left out, so that one that is added later does not change the digest.
    """
    unset, given = Options(), vars(args) | {"descriptions": dict(args.describe) or None}
    options: Json = {}
    for name in Options.__struct_fields__:
        value = given.get(name)
        if name == "cwd" or value is None or value == getattr(unset, name):
            continue
        if value != [] or name == "tools":  # an empty list of tools is --no-tools
            options[name] = value
    if unfit := [flag for name, flag in _NOT_FOR_EVALS.items() if name in options]:
        raise UsageError(f"{unfit[0]} is not for evals: each run is new, with its task's check.")
    if urlsplit(options.get("base_url", "")).username is not None:
        raise UsageError("--base-url holds a user name. Give the key in its variable instead.")
    for flag, values in (("--settings", [args.settings]), ("--mcp-config", args.mcp_config)):
        if any(isinstance(value, InlineConfig) for value in values):
            raise UsageError(
                f"Give {flag} a file. JSON would be kept in the results, keys and all."
            )
    plain: Json = msgspec.to_builtins(options, enc_hook=str)
    return plain


def _config(name: str, options: Json) -> Config:
    """Validate the options, pin the model, and read in any script that stands for one."""
    with workspace({}) as empty, Agent(cwd=empty, **options) as agent:
        # Pinned, so that a rerun cannot mix models. `local` is never downloaded unless asked for.
        if agent.model_name != "local":
            options["model"] = agent.model_name
        if unknown := options.get("descriptions", {}).keys() - built_in_names(agent):
            tools = ", ".join(built_in_names(agent))
            raise UsageError(f"--describe names no tool {min(unknown)!r}. The tools: {tools}.")
    scripts = {}
    for keyword in ("model", "escalate_to"):
        provider, _, path = options.get(keyword, "").partition("/")
        if provider == "script":
            open_model(options[keyword])  # so that a fault is reported under the file's own name
            scripts[keyword], options[keyword] = _read_text(path), "script"
    return Config(name, options, scripts)


def _description(given: str) -> tuple[str, str]:
    tool, equals, path = given.partition("=")
    if not equals:
        raise UsageError(f"--describe takes TOOL=FILE, such as Edit=edit.md, not {given!r}.")
    return tool, _read_text(path)


def _read_text(path: str) -> str:
    try:
        text = Path(path).expanduser().read_text("utf-8-sig", "replace").strip()
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    if not text:
        raise UsageError(f"{path} is empty.")
    return text
