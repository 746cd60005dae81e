"""Merging the user's and the project's settings files into one `Settings`."""

from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from reins.core.lazy import LazyModule
from reins.core.messages import Json
from reins.core.options import Options
from reins.core.policy.rules import Rule
from reins.settings import locks, variables
from reins.settings.files import Layer, managed_layers, merge_values, repository_top, user_layers
from reins.settings.given import chosen, given_layers
from reins.settings.locks import Locks
from reins.settings.plugin import Plugin
from reins.settings.project import Project, read_project, read_top
from reins.settings.remembered import Pick, last_pick
from reins.settings.trust import started_scripts
from reins.workspace.worktree import worktree_at

if TYPE_CHECKING:
    from reins.settings import plugins
else:
    plugins = LazyModule("reins.settings.plugins")


class StatusLine(Struct, frozen=True):
    """A command whose output stands below the terminal's input."""

    command: str
    folder: Path
    padding: int = 0


class Settings(Struct, frozen=True):
    """All settings files merged, without what an untrusted folder may not say."""

    options: Json = {}  # defaults for the fields of `Options`, validated
    models: dict[str, Json] = {}  # the `[models]` table: prices, windows
    hooks: tuple[tuple[str, Json], ...] = ()  # (the file, its `hooks` table), as written
    pass_env: tuple[str, ...] = ()  # secret-looking variables that commands may see
    trusted: bool = False  # whether the folder's own hooks, servers and allow rules count
    warnings: tuple[str, ...] = ()
    rules: tuple[Rule, ...] = ()
    files: tuple[str, ...] = ()  # those that were read, weakest first
    scripts: tuple[str, ...] = ()  # of hooks and servers: they run unconfined, so are protected
    headers: dict[str, dict[str, str]] = {}  # for requests, by provider
    secret_files: tuple[str, ...] = ()  # those of `files` that hold a key, or the values of headers
    pick: Pick | None = None  # the last /model, unless the project names a model
    env: dict[str, str] = {}  # for commands, hooks and servers
    exports: dict[str, str] = {}  # for this process: see `variables.py`
    status_line: StatusLine | None = None
    locks: Locks = Locks()
    top: Path | None = None  # the repository's top, if that is above the workspace
    top_trusted: bool = False
    top_files: tuple[str, ...] = ()  # those of `files` that are there
    disabled_servers: tuple[str, ...] = ()  # of `.mcp.json`
    plugins: tuple[Plugin, ...] = ()


def load_settings(
    root: Path, trust: bool = False, files_in: Path | None = None, flags: Options | None = None
) -> Settings:
    """Read and merge the settings for a folder. `trust` trusts the folder for this run.

    `files_in` holds another version of the project's files, to be read in their place.
    Raises `UsageError`, naming the file and the key, for a setting that is wrong.
    """
    flags = flags or Options()
    user = chosen(user_layers(root), flags, personal=True)
    given, managed = given_layers(root, flags), managed_layers(root)
    limits = merge_values(user + managed)  # an untrusted project may only tighten these
    own = read_project(root, trust, limits, flags, files_in)
    top = Project()
    if files_in is None and (folder := repository_top(root)):
        top = read_top(folder, root, trust, limits, flags)
    project = top.layers + own.layers
    layers = user + project + given + managed
    held = locks.find_locks(layers)
    warnings = [warning for layer in layers for warning in layer.warnings]
    warnings += top.warnings + own.warnings
    layers = [locks.applied(layer, held, warnings) for layer in layers]
    options = _options(layers)
    models, pass_env = options.pop("models", {}), tuple(options.pop("pass_env", ()))
    headers = options.pop("headers", {})
    hooking = _may_run_hooks(layers, flags)
    # Another version's helper, or cloud profile, would start the files of this one.
    steerers = [layer for layer in layers if files_in is None or layer.folder is None]
    steering = variables.for_process(steerers, warnings)
    warnings += [text for layer in layers for text in variables.notices(layer, pass_env)]
    rules = [rule for layer in layers for rule in layer.rules]
    rules += [rule for layer in layers for rule in locks.sandbox_rules(layer, root, pass_env)]
    scripts = _scripts(root, layers, own.trusted)
    if top.trusted and top.folder:
        scripts += _scripts(top.folder, top.layers, True)
    hooks = [(str(one.path), one.values["hooks"]) for one in hooking if one.values.get("hooks")]
    loaded = []
    if flags.plugin_dir or any(layer.claude.get("enabledPlugins") for layer in layers):
        loaded = plugins.load_plugins(root, layers, flags, warnings)
    for plugin in loaded:
        scripts += tuple(map(str, plugins.guarded_paths(root, plugin)))
        if hooking is layers:
            hooks += plugin.hooks
        elif plugin.hooks:
            warnings.append(f"Plugin {plugin.name}: its hooks are off, as all of yours are.")
    private = [*user, *managed, *(one for one in given if one.path.is_absolute())]
    private += [one for one in project if one.path.name == "settings.local.json"]
    pick = None
    if "model" not in merge_values(project + given):
        pick = last_pick(options.get("model"))
    return Settings(
        pick=pick,
        options=options,
        models=models,
        hooks=tuple(hooks),
        plugins=tuple(loaded),
        pass_env=pass_env,
        trusted=own.trusted,
        warnings=tuple(warnings),
        rules=tuple(rules),
        files=tuple(str(layer.path) for layer in layers),
        scripts=scripts,
        headers=headers,
        secret_files=tuple(str(one.path) for one in private if variables.holds_secrets(one)),
        env=variables.env_of(layers),
        exports=steering,
        status_line=_status_line(hooking, root if own.trusted else Path.home()),
        locks=held,
        top=top.folder,
        top_trusted=top.trusted,
        top_files=tuple(str(layer.path) for layer in top.layers),
        disabled_servers=tuple(
            name for layer in layers for name in layer.claude.get("disabledMcpjsonServers", ())
        ),
    )


def _options(layers: list[Layer]) -> Json:
    """The merged values. Among defaults, ours win over an administrator's for Claude Code."""
    options = merge_values(layers)
    unmanaged = [
        layer for layer in layers if not layer.managed and "permission_mode" in layer.values
    ]
    if unmanaged and unmanaged[-1].is_ours:
        options["permission_mode"] = unmanaged[-1].values["permission_mode"]
    asks = any(one.claude.get("sandbox.autoAllowBashIfSandboxed") is False for one in layers)
    if asks and options.get("permission_mode", "sandbox") == "sandbox":
        options["permission_mode"] = "manual"
    options.pop("hooks", None)
    options.pop("no_hooks", None)
    return options


def _may_run_hooks(layers: list[Layer], flags: Options) -> list[Layer]:
    """The files whose hooks and status line run. Only an administrator turns off their own."""
    managed = [layer for layer in layers if layer.managed]
    if merge_values(managed).get("no_hooks"):
        return []
    is_locked = any(layer.claude.get("allowManagedHooksOnly") for layer in managed)
    if is_locked or flags.bare or merge_values(layers).get("no_hooks"):
        return managed
    return layers


def _status_line(layers: list[Layer], folder: Path) -> StatusLine | None:
    """The user's own runs in `folder`. It starts unasked, and `npx` obeys the files there."""
    for layer in reversed(layers):
        if command := layer.claude.get("statusLine.command"):
            padding = layer.claude.get("statusLine.padding", 0)
            return StatusLine(command, layer.folder or folder, padding)
    return None


def _scripts(root: Path, layers: list[Layer], trusted: bool) -> tuple[str, ...]:
    """What hooks and servers start. One that a worktree lacks must not be made up there."""
    scripts = started_scripts(root, layers, servers=trusted)
    if worktree := worktree_at(root):
        in_main = started_scripts(worktree.in_main(root), layers, servers=trusted)
        scripts += map(worktree.here, in_main)
    return tuple(map(str, dict.fromkeys(scripts)))
