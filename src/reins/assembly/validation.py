"""Finding a wrong option before anything has started."""

import math
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from reins.core.actions import Mode
from reins.core.errors import UsageError
from reins.core.evidence import Requirement
from reins.core.lazy import LazyModule
from reins.core.options import Options
from reins.core.typed_output import type_request
from reins.sessions.store import project_root
from reins.tools import built_in_names, function_tools
from reins.workspace.places import state_home

if TYPE_CHECKING:
    from reins.core.policy import hosts
else:
    hosts = LazyModule("reins.core.policy.hosts")

MIN_WINDOW = 1_024
LIST_OPTIONS = ("tools", "mcp_config", "allow", "deny", "allow_host", "forward", "add_dir")
_OTHER_LISTS = (
    "gates",
    "plugin_dir",
    "fallback_model",
    "allowed_tools",
    "disallowed_tools",
    "setting_sources",
)
_POSITIVE = ("max_time", "max_budget_usd")
_MINIMUM = {
    "max_turns": 1,
    "attempts": 1,
    "check_retries": 0,
    "temperature": 0,
    "context_window": MIN_WINDOW,
}


def validate(options: Options) -> None:
    """Raise `UsageError` for the first option that is wrong."""
    _validate_types(options)
    for name, least in _MINIMUM.items():
        if (value := getattr(options, name)) is not None and not least <= value < math.inf:
            raise UsageError(f"{_flag(name)} must be at least {least:,}, not {value}.")
    for name in _POSITIVE:
        if (value := getattr(options, name)) is not None and not 0 < value < math.inf:
            raise UsageError(f"{_flag(name)} must be more than 0, not {value}.")
    if options.permission_mode not in (None, *get_args(Mode)):
        modes = ", ".join(get_args(Mode))
        raise UsageError(f"There is no mode {options.permission_mode!r}. Choose from: {modes}.")
    if wrong := [port for port in options.forward if not 0 < port < 65_536]:
        raise UsageError(f"--forward takes a port from 1 to 65535, not {wrong[0]}.")
    for host in options.allow_host:
        if not (isinstance(host, str) and hosts.parse_host(host.strip())):
            raise UsageError(f"--allow-host cannot read {host!r}. {hosts.HOW_TO_WRITE}")
    if not isinstance(options.worktree, str | None):
        raise UsageError(f"worktree takes a name, such as 'fix-login', not {options.worktree!r}.")
    _validate_session_id(options)
    if wrong_sources := set(options.setting_sources or ()) - {"user", "project", "local"}:
        raise UsageError(
            f"--setting-sources takes user, project and local, not {min(wrong_sources)!r}."
        )
    _validate_check(options)
    _validate_paths(options)
    names = [*built_in_names(options), *(tool.spec.name for tool in function_tools(options))]
    if twice := [name for name in names if names.count(name) > 1]:
        raise UsageError(f"Two tools are named {twice[0]!r}. Rename one.")


def _validate_session_id(options: Options) -> None:
    if (given := options.new_session_id) is None:
        return
    if not re.fullmatch(r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", str(given)):
        raise UsageError(f"--session-id takes a UUID, not {given!r}. For a name, use --session.")
    if options.session:
        raise UsageError("--session-id and --session both name the session. Give one.")
    if options.resume and not options.fork:
        raise UsageError("--session-id names a new session. To go on in a copy, add --fork.")


def _validate_check(options: Options) -> None:
    for name in ("check", "require"):
        if getattr(options, name) is not None and options.no_check:
            raise UsageError(f"{_flag(name)} and --no-check contradict each other. Give one.")
    if isinstance(options.check, str) and not options.check.strip():
        raise UsageError("--check is empty. Give a command, or use --no-check.")
    if options.require not in (None, *get_args(Requirement)):
        raise UsageError(f"--require takes verified or proof, not {options.require!r}.")
    if not all(isinstance(gate, str) and gate.strip() for gate in options.gates or ()):
        raise UsageError("A gate is empty, or is not text. Give a command, such as 'make lint'.")


def _validate_types(options: Options) -> None:
    """Check the types of a Python caller's options. Flags and settings come checked."""
    for name in (*LIST_OPTIONS, *_OTHER_LISTS):
        if isinstance(value := getattr(options, name), str | Path | Mapping) or callable(value):
            raise UsageError(f"{name} takes a list, such as {name}=[{value!r}].")
    for name in (*_MINIMUM, *_POSITIVE):
        if not isinstance(value := getattr(options, name), int | float | None):
            raise UsageError(f"{name} takes a number, not {value!r}.")
    for name in ("model", "escalate_to", "referee_model"):
        model = getattr(options, name)
        is_model = hasattr(model, "name") and hasattr(model, "reply")
        if not (is_model or isinstance(model, str | None)):
            raise UsageError(f"{name} takes a name, or an object with `name` and `async reply`.")
    if options.output is not None:
        type_request(options.output)


def _validate_paths(options: Options) -> None:
    root = project_root(options.cwd)
    if re.search("[\ud800-\udfff]", str(root)):
        raise UsageError(
            f"The path {root} is not UTF-8, so no model can name its files. Rename it."
        )
    for folder in (root / os.path.expanduser(extra) for extra in options.add_dir):
        if not folder.is_dir():
            raise UsageError(f"There is no folder {folder}.")
    for config in options.mcp_config:
        if not isinstance(config, Mapping) and not (root / os.path.expanduser(config)).is_file():
            raise UsageError(f"There is no MCP file {config}.")
    settings = options.settings
    if isinstance(settings, str | Path) and not os.path.exists(root / os.path.expanduser(settings)):
        raise UsageError(f"There is no settings file {settings}.")
    inside = os.environ.get("REINS_HOME") and state_home().is_relative_to(root)
    if inside and not Path.home().is_relative_to(root):
        raise UsageError(f"REINS_HOME ({state_home()}) is inside the project. Move it outside.")


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
