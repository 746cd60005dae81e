"""Merging the user's and the project's settings files into one `Settings`."""

from pathlib import Path

from msgspec import Struct

from reins.core.messages import Json
from reins.core.options import Options
from reins.core.policy.rules import Rule
from reins.core.text import shorten
from reins.settings.files import Layer, project_layers, user_layers
from reins.settings.given import chosen, given_layers
from reins.settings.remembered import Pick, last_pick
from reins.settings.schema import ADDITIVE_KEYS, is_stricter
from reins.settings.trust import (
    TrustRequest,
    find_requests,
    is_trusted,
    started_scripts,
    was_granted,
)
from reins.workspace.worktree import worktree_at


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
    secret_files: tuple[str, ...] = ()  # the user's own, if they hold the values of headers
    pick: Pick | None = None  # the last /model, unless the project names a model


def load_settings(
    root: Path, trust: bool = False, files_in: Path | None = None, flags: Options | None = None
) -> Settings:
    """Read and merge the settings for a folder. `trust` trusts the folder for this run.

    `files_in` holds another version of the project's files, to be read in their place.
    Raises `UsageError`, naming the file and the key, for a setting that is wrong.
    """
    user, project = user_layers(root), project_layers(root, files_in)
    trusted = trust or is_trusted(root, project)
    flags = flags or Options()
    user, project = chosen(user, flags, personal=True), chosen(project, flags, personal=False)
    given = given_layers(root, flags)
    warnings = [warning for layer in user + project + given for warning in layer.warnings]
    if not trusted:
        user_values = _merge(user)
        if requests := find_requests(root, project, user_values):
            warnings.append(_untrusted_warning(root, requests))
        project = [_restrict(layer, user_values) for layer in project]
    layers = user + project + given
    options = _merge(layers)
    hooks = [layer for layer in layers if layer.values.get("hooks")]
    if options.pop("no_hooks", False) or flags.bare:
        hooks = []
    options.pop("hooks", None)
    models, pass_env = options.pop("models", {}), options.pop("pass_env", ())
    headers = options.pop("headers", {})
    pick = None
    if "model" not in _merge(project + given):
        pick = last_pick(options.get("model"))
    return Settings(
        pick=pick,
        options=options,
        models=models,
        hooks=tuple((str(layer.path), layer.values["hooks"]) for layer in hooks),
        pass_env=tuple(pass_env),
        trusted=trusted,
        warnings=tuple(warnings),
        rules=tuple(rule for layer in layers for rule in layer.rules),
        files=tuple(str(layer.path) for layer in layers),
        scripts=_scripts(root, layers, trusted),
        headers=headers,
        secret_files=tuple(str(layer.path) for layer in user if layer.values.get("headers")),
    )


def _scripts(root: Path, layers: list[Layer], trusted: bool) -> tuple[str, ...]:
    """What hooks and servers start. One that a worktree lacks must not be made up there."""
    scripts = started_scripts(root, layers, servers=trusted)
    if worktree := worktree_at(root):
        in_main = started_scripts(worktree.in_main(root), layers, servers=trusted)
        scripts += map(worktree.here, in_main)
    return tuple(map(str, dict.fromkeys(scripts)))


def _merge(layers: list[Layer]) -> Json:
    """Merge files. Later ones win, but lists of grants add up and tables are merged."""
    merged: Json = {}
    for layer in layers:
        for key, value in layer.values.items():
            if key in ADDITIVE_KEYS:
                value = list(dict.fromkeys([*merged.get(key, ()), *value]))
            elif key in ("models", "headers"):
                known = merged.get(key, {})
                value = known | {name: known.get(name, {}) | table for name, table in value.items()}
            merged[key] = value
    return merged


def _restrict(layer: Layer, user_values: Json) -> Layer:
    """An untrusted project's file, without allow rules and values that would loosen anything."""
    values = {
        key: value for key, value in layer.values.items() if is_stricter(key, value, user_values)
    }
    return Layer(layer.path, layer.name, values, [r for r in layer.rules if r.effect != "allow"])


def _untrusted_warning(root: Path, requests: list[TrustRequest]) -> str:
    state = "This folder is not trusted"
    if was_granted(root):
        state = "This folder's settings have changed since they were trusted"
    command = "reins trust"
    if worktree := worktree_at(root):
        command += f" --worktree {worktree.name}"
        if was_granted(worktree.in_main(root)):
            state = "This worktree's settings or scripts are not those that were trusted"
    what = ", ".join(dict.fromkeys(f"{request.key} in {request.file}" for request in requests))
    return (
        f"{state}, so Reins ignores: {shorten(what, 300)}. "
        f"Review them with `{command}`, or pass --trust for one run."
    )
