"""From options to a `Run`. This opens the session and starts nothing else."""

import asyncio
import math
import os
import re
import weakref
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import get_args

from msgspec.structs import asdict, replace

from reins import checks, permissions
from reins.context.briefing import built_in_names, function_tools
from reins.core.actions import Mode
from reins.core.errors import UsageError
from reins.core.events import Cleared, ModeSet, Warned, every, latest
from reins.core.options import Options
from reins.core.typed_output import type_request
from reins.models.selection import describe, first_model
from reins.run import Run
from reins.sessions.log import Log
from reins.sessions.store import close_session, open_session, project_root
from reins.settings import Settings, load_settings
from reins.task import close_open_calls
from reins.workspace.places import project_state, state_home
from reins.workspace.shell import Shell
from reins.workspace.snapshots import Snapshots

SMALLEST_WINDOW = 1_024
UNATTENDED_TURNS = 500  # where nobody can be asked, nobody is watching either
_LISTS = ("tools", "mcp_config", "allow", "deny", "forward", "add_dir")
_POSITIVE = ("max_time", "max_budget_usd")
_MINIMUM = {
    "max_turns": 1,
    "attempts": 1,
    "check_retries": 0,
    "temperature": 0,
    "context_window": SMALLEST_WINDOW,
}


def open_run(given: Options, closed: Log | None = None) -> Run:
    """`closed` is the session that these options last had open. It goes on from there."""
    root = project_root(given.cwd)
    settings = load_settings(root, given.trust)
    options = _with_defaults(given, settings)
    if closed and closed.path.exists():
        log = Log(closed.folder)
    else:
        log = open_session(root, options.session, options.resume, options.fork)
    try:
        model = first_model(given.model, options, log.events, given.base_url)
        can_write = {"Bash", "Edit", "Write", "Agent"} & set(built_in_names(options))
        run = Run(
            root=root,
            options=options,
            settings=settings,
            log=log,
            model=model,
            info=describe(model, options, settings),
            shell=Shell(root, log.folder, settings.pass_env, options.forward),
            snapshots=Snapshots(root, project_state(root) / "snapshots") if can_write else None,
        )
        permissions.validate(run)
        if options.on_event:
            log.listeners.append(options.on_event)
        _take_up(run, given.permission_mode)
    except BaseException:
        close_session(log)
        raise
    run.exits.callback(close_session, log)
    run.exits.push_async_callback(run.shell.close)
    if run.snapshots:
        run.exits.push_async_callback(run.snapshots.close)
    return run


def close_when_dropped(owner: object, run: Run) -> None:
    """So that `await Agent().arun()` leaks nothing. For blocking code, `LoopThread` does this."""

    def close() -> None:
        with suppress(RuntimeError):  # the loop has ended
            loop.call_soon_threadsafe(lambda: loop.create_task(run.exits.aclose()))

    with suppress(RuntimeError):  # no loop is running
        loop = asyncio.get_running_loop()
        run.exits.callback(weakref.finalize(owner, close).detach)


def _take_up(run: Run, mode: Mode | None) -> None:
    """Go on from wherever the log ends, also after a kill or with lines missing."""
    for warning in run.settings.warnings:
        run.log.show(Warned(warning))  # about this process, so not for the record
    if run.log.damaged:
        lines = ", ".join(map(str, run.log.damaged[:5]))
        warning = f"The session log is damaged at line {lines}. Everything else was kept."
        if all(event.text != warning for event in every(Warned, run.events)):
            run.warn(warning)
            run.record(Cleared(()))  # history has changed, so thinking signed to it is void
    close_open_calls(run)
    checks.recover(run)
    if latest(ModeSet, run.events) is None:
        run.record(ModeSet(run.options.permission_mode or "sandbox"))
    elif mode and mode != run.mode:
        run.record(ModeSet(mode))


def _with_defaults(given: Options, settings: Settings) -> Options:
    """The settings fill in what was not given. Lists add up."""
    values = {name: getattr(given, name) for name in Options.__struct_fields__}
    defaults = asdict(Options())
    for name, value in settings.options.items():
        if name in _LISTS and name != "tools":
            values[name] = (*value, *values[name])
        elif values[name] is defaults[name]:
            values[name] = value
    if values["max_turns"] is None and given.approve is None:
        values["max_turns"] = UNATTENDED_TURNS
    options = Options(**values)
    return replace(options, check=None) if options.no_check else options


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
    if options.check is not None and options.no_check:
        raise UsageError("--check and --no-check contradict each other. Give one.")
    if isinstance(options.check, str) and not options.check.strip():
        raise UsageError("--check is empty. Give a command, or use --no-check.")
    _validate_paths(options)
    names = [*built_in_names(options), *(tool.spec.name for tool in function_tools(options))]
    if twice := [name for name in names if names.count(name) > 1]:
        raise UsageError(f"Two tools are named {twice[0]!r}. Rename one.")


def _validate_types(options: Options) -> None:
    """Flags and settings have the right ones by now. A Python caller may not."""
    for name in _LISTS:
        if isinstance(value := getattr(options, name), str | Path | Mapping) or callable(value):
            raise UsageError(f"{name} takes a list, such as {name}=[{value!r}].")
    for name in (*_MINIMUM, *_POSITIVE):
        if not isinstance(value := getattr(options, name), int | float | None):
            raise UsageError(f"{name} takes a number, not {value!r}.")
    for name in ("model", "escalate_to"):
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
    inside = os.environ.get("REINS_HOME") and state_home().is_relative_to(root)
    if inside and not Path.home().is_relative_to(root):
        raise UsageError(f"REINS_HOME ({state_home()}) is inside the project. Move it outside.")


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
