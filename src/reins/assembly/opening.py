"""From options to a `Run`. This opens the session and starts nothing else."""

import os
from contextlib import AsyncExitStack, ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import asdict

from reins import checks, hooks
from reins.assembly.validation import LIST_OPTIONS
from reins.changes.tracking import SnapshotObserver
from reins.context.instructions import NestedInstructions, SkillUse
from reins.core.actions import Mode
from reins.core.errors import UsageError
from reins.core.events import Cleared, ModeSet, Warned, every, latest
from reins.core.lazy import LazyModule
from reins.core.model import Model
from reins.core.options import Options
from reins.core.registry import BUILT_IN, LOOKING
from reins.models.selection import initial_model, model_info_for
from reins.permissions import Permissions
from reins.permissions.rights import Rights
from reins.run import Observer, Run
from reins.sessions.log import Log
from reins.sessions.store import close_session, open_session, project_root
from reins.settings import Settings, load_settings, variables
from reins.task import close_open_calls
from reins.tools import built_in_names
from reins.workspace.places import project_state
from reins.workspace.shell import Shell
from reins.workspace.snapshots import Snapshots
from reins.workspace.worktree import worktree_at

if TYPE_CHECKING:
    from reins.assembly import main_agent
    from reins.sessions.worktrees import lifetime
else:
    main_agent = LazyModule("reins.assembly.main_agent")
    lifetime = LazyModule("reins.sessions.worktrees.lifetime")

if TYPE_CHECKING:
    from reins.strategies import apart
else:
    apart = LazyModule("reins.strategies.apart")

UNATTENDED_TURNS = 500  # the default limit where nobody can be asked, and so nobody is watching


def open_run(given: Options, closed: Log | None = None) -> Run:
    """Open the session and make the run's parts. With `closed`, reopen that session."""
    folder = project_root(given.cwd)
    run = None
    with ExitStack() as held:
        if given.worktree is None:
            if worktree := worktree_at(folder):
                held.enter_context(lifetime.share(worktree))
            run = _open_in(folder, given, closed)
        else:
            tenancy = lifetime.Tenancy(folder, given.worktree)
            held.callback(lambda: tenancy.end(remove=bool(run and run.started)))
            run = _open_in(tenancy.root, _for_worktree(given, folder), closed)
            for warning in tenancy.warnings:
                run.log.show(Warned(warning))
        parts, run.exits = run.exits, AsyncExitStack()
        run.exits.enter_context(held.pop_all())  # last, when no process of the run is left
        run.exits.push_async_exit(parts)
    return run


def _for_worktree(given: Options, folder: Path) -> Options:
    """Name the session after the worktree, and keep relative paths as the caller meant them."""
    options = Options(**{name: getattr(given, name) for name in Options.__struct_fields__})
    if not (options.session or options.resume or options.fork or options.new_session_id):
        options.session = options.worktree
    options.add_dir = [folder / os.path.expanduser(path) for path in options.add_dir]
    if isinstance(options.settings, str | Path):
        options.settings = folder / os.path.expanduser(options.settings)
    options.plugin_dir = [folder / os.path.expanduser(path) for path in options.plugin_dir]
    options.mcp_config = [
        folder / os.path.expanduser(each) if isinstance(each, str | Path) else each
        for each in options.mcp_config
    ]
    return options


def _open_in(root: Path, given: Options, closed: Log | None) -> Run:
    settings = load_settings(root, given.trust, flags=given)
    settings.locks.require_flags(given)
    variables.export(settings.exports)
    for plugin in settings.plugins:
        plugin.make_data_folder()
    options = with_defaults(given, settings)
    if closed and closed.path.exists():
        log = Log(closed.folder)
    else:
        log = open_session(
            root, options.session, options.resume, options.fork, options.new_session_id
        )
    snapshots = None
    if any(BUILT_IN[name].kind not in LOOKING for name in built_in_names(options)):
        snapshots = Snapshots(root, project_state(root) / "snapshots")
    try:
        model = initial_model(given.model, options, settings, log.events, given.base_url)
        run = make_run(root, options, settings, log, model, snapshots)
        _require_sandbox(run)
        if given.agent is not None:
            main_agent.act_as(run, given.agent, given)
        sets_mode = _lists_tools(given) or given.agent is not None  # also in a resumed session
        _resume(run, options.permission_mode if sets_mode else given.permission_mode)
    except BaseException:
        close_session(log)
        raise
    return run


def make_run(
    root: Path,
    options: Options,
    settings: Settings,
    log: Log,
    model: Model,
    snapshots: Snapshots | None,
) -> Run:
    """Put a run's parts together. Unwinding its `exits` closes them all."""
    shell = Shell(
        root,
        log.folder,
        settings.pass_env,
        options.forward,
        on_server=lambda text: log.append(Warned(text, is_news=True)),
        auto_forward=options.auto_forward is not False,
        variables=settings.env,
    )
    rights = Rights(root, options, settings, log.folder)
    rights.require_known_tools(getattr(tool, "__name__", "") for tool in options.tools or ())
    observers: list[Observer] = [SnapshotObserver(), checks.CheckObserver()]
    if not options.bare:
        observers[1:1] = [NestedInstructions(), SkillUse()]
    run = Run(
        root=root,
        options=options,
        settings=settings,
        log=log,
        model=model,
        info=model_info_for(model, options, settings),
        shell=shell,
        permissions=Permissions(rights, options, log, shell),
        snapshots=snapshots,
        observers=tuple(observers),
    )
    if options.on_event:
        log.listeners.append(options.on_event)
    run.exits.callback(close_session, log)
    if run.snapshots:
        run.exits.push_async_callback(run.snapshots.close)
    run.exits.push_async_callback(run.shell.close)
    if run.snapshots:  # its thread works while the shell closes
        run.exits.callback(run.snapshots.start_closing)
    run.exits.push_async_callback(hooks.close, run)
    return run


def _require_sandbox(run: Run) -> None:
    """Raise `UsageError` if a setting counts on a sandbox that this machine lacks."""
    if (lock := run.settings.locks.needs_sandbox) and (problem := run.shell.sandbox_problem()):
        raise UsageError(f"{lock} cannot be honoured without the sandbox. {problem}")


def _resume(run: Run, mode: Mode | None) -> None:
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
    if run.settings.locks.no_bypass and run.mode == "bypassPermissions":  # as it was left
        run.record(ModeSet(run.settings.options.get("permission_mode", "sandbox")))
    if run.options.owns_process and (run.options.attempts > 1 or run.options.escalate_to):
        apart.prepare(run)
    if any((project_state(run.root) / "attempts").glob("*")):
        apart.recover(run)


def with_defaults(given: Options, settings: Settings) -> Options:
    """Fill in from the settings what was not given. Lists from both are joined."""
    values = {name: getattr(given, name) for name in Options.__struct_fields__}
    defaults = asdict(Options())
    for name, value in settings.options.items():
        if name in LIST_OPTIONS and name != "tools":
            values[name] = (*value, *values[name])
        elif values[name] is defaults[name]:
            values[name] = value
    if values["max_turns"] is None and given.approve is None:
        values["max_turns"] = UNATTENDED_TURNS
    if given.check is not None or given.require:  # a flag beats a setting
        values["no_check"] = False
    if values["no_check"]:
        values["check"] = values["require"] = None
    is_default = given.permission_mode is None and values["permission_mode"] in (None, "sandbox")
    if is_default and _lists_tools(given):
        values["permission_mode"] = "manual"
    return Options(**values)


def _lists_tools(given: Options) -> bool:
    """Whether rules were given as for Claude Code, where what no rule allows needs approval."""
    return given.allowed_tools is not None or given.disallowed_tools is not None
