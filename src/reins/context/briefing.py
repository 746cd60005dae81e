"""What the model is given before a task: its prompt, its tools and notes on its environment.

Each fact is told once, and a resumed session keeps its logged prompt and tools, so that the start
of every request stays the same.
"""

import os
import time
from collections.abc import Callable

from msgspec.structs import replace

from reins import hooks
from reins.context import prompt
from reins.context.instructions import load_instructions
from reins.context.project import describe_project
from reins.core.conversation import events_in_effect
from reins.core.events import Began, Briefed, Decided, Noted, Returned, every, latest
from reins.core.messages import ToolSpec
from reins.core.options import Options
from reins.core.typed_output import type_request
from reins.run import Run
from reins.tools import built_in_names, function_tools, load_built_in, menu, names_behind
from reins.tools.mcp import is_mcp, mcp_tools


async def brief(run: Run, guess_check: Callable[[Run], str | None]) -> None:
    """Prepare the model for a task: tools, environment, instructions, mode and goal."""
    await load_tools(run)
    if not run.started:
        run.started = True
        is_new = len(every(Began, run.events)) == 1
        await hooks.session_start(run, "startup" if is_new else "resume")
        if not is_new and _shell_had_moved(run):
            run.note("shell", f"The session was resumed, so the shell is back in {run.root}.")
    today = time.strftime("%Y-%m-%d")
    in_project = bool(built_in_names(run.options))
    if in_project:
        _tell(run, "environment", prompt.environment(str(run.root), os.uname().sysname, today))
    else:
        _tell(run, "environment", f"Date: {today}")
    if "Bash" in run.tools:
        if _latest_note(run, "project") is None:
            _tell(run, "project", await describe_project(run.root, lambda: guess_check(run)))
        has_network = run.permissions.expects_network()
        allowed = (rule for rule in run.permissions.rights.rules if rule.effect == "allow")
        hosts = [rule.specifier or "any host" for rule in allowed if rule.tool == "Host"]
        _tell(run, "network", prompt.network_note(has_network, hosts))
    if in_project or not run.tools:
        load_instructions(run)
    tell_mode(run)
    if isinstance(run.options.check, str):
        _tell(run, "goal", prompt.check_note(run.options.check))
    if run.options.output is not None:
        _tell(run, "output type", type_request(run.options.output))


def tell_mode(run: Run) -> None:
    """Tell the model when plan mode starts or ends. No other mode changes what it should do."""
    if run.mode == "plan" or _latest_note(run, "mode") is not None:
        _tell(run, "mode", prompt.mode_note(run.mode))


def _shell_had_moved(run: Run) -> bool:
    """Whether the model may believe that the shell is somewhere other than the project's root."""
    told = max((note.seq for note in every(Noted, run.events) if note.topic == "shell"), default=0)
    commands = [e for e in every(Decided, run.events) if e.action.cwd and e.seq > told]
    results = [e for e in every(Returned, run.events) if e.seq > told]
    return any(e.action.cwd != str(run.root) for e in commands) or any(
        "[now in " in e.outcome.text for e in results
    )


def _latest_note(run: Run, topic: str) -> str | None:
    notes = every(Noted, events_in_effect(run.events))
    return next((note.text for note in reversed(notes) if note.topic == topic), None)


def _tell(run: Run, topic: str, text: str, source: str = "") -> None:
    """Record a pinned note, unless the latest note on this topic says the same."""
    if _latest_note(run, topic) != text:
        run.record(Noted(topic, text, source, pinned=True))


async def load_tools(run: Run) -> None:
    """Fill `run.tools`, once, and log the system prompt and the tools' specifications.

    A resumed session reuses the ones in its log, unless the options ask for others.
    """
    if run.tools:
        return
    names = list(filter(run.may_use, built_in_names(run.options)))
    tools = [load_built_in(name) for name in names if run.permissions.offers(name)]
    tools += function_tools(run.options)
    logged = latest(Briefed, run.events)
    if logged and not _matches_options(logged, run.options, {tool.spec.name for tool in tools}):
        logged = None
    remote, about_servers = await mcp_tools(run, logged)
    tools += remote
    if logged is None:
        default = prompt.CODING if names else prompt.GENERAL
        listed = menu((tool.spec for tool in tools), run.model.name, run.options)
        specs = tuple(_with_custom_description(run, spec) for spec in listed)
        logged = run.record(Briefed(_appended(run.options.system or default, run.options), specs))
    offered = names_behind(logged.tools)
    run.tools = {tool.spec.name: tool for tool in tools if tool.spec.name in offered}
    if remote and about_servers:
        _tell(run, "mcp", about_servers, "servers")


def _appended(system: str, options: Options) -> str:
    return "\n\n".join(filter(None, (system, options.append_system)))


def _with_custom_description(run: Run, spec: ToolSpec) -> ToolSpec:
    return replace(spec, description=run.options.descriptions.get(spec.name, spec.description))


def _matches_options(logged: Briefed, options: Options, names: set[str]) -> bool:
    """Whether the logged system prompt and tools are what the options ask for."""
    own = {name for name in names_behind(logged.tools) if not is_mcp(name)}
    return (options.tools is None or names == own) and _has_system(logged, options)


def _has_system(logged: Briefed, options: Options) -> bool:
    if options.system is None:
        return logged.system.endswith(options.append_system or "")
    return logged.system == _appended(options.system, options)
