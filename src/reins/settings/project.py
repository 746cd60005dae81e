"""A project's settings files, less what waits for trust.

In a package of a monorepo there are two projects: the package, and the top of the repository.
"""

import os
import shlex
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from reins.core.errors import UsageError
from reins.core.messages import Json
from reins.core.options import Options
from reins.core.text import shorten
from reins.settings.files import Layer, project_layers
from reins.settings.given import chosen
from reins.settings.schema import is_stricter
from reins.settings.trust import (
    TrustRequest,
    claude_requests,
    find_requests,
    is_trusted,
    was_granted,
    without_claude_keys,
)
from reins.workspace.worktree import worktree_at

_RUN_FROM_THE_TOP = ("check", "gates")


class Project(Struct, frozen=True):
    folder: Path | None = None
    layers: list[Layer] = []
    trusted: bool = False
    warnings: list[str] = []


def read_project(
    folder: Path,
    trust: bool,
    user_values: Json,
    flags: Options,
    files_in: Path | None = None,
    root: Path | None = None,
) -> Project:
    """Read one folder's files. `root` is the workspace, if that is another folder."""
    every = project_layers(folder, files_in)
    layers = chosen(every, flags, personal=False)
    if trust or is_trusted(folder, every):
        return Project(folder, layers, True)
    trusted = bool(claude_requests(every)) and is_trusted(
        folder, [*map(without_claude_keys, every)]
    )
    requests = claude_requests(layers)
    if not trusted:
        requests = find_requests(folder, layers, user_values)
        layers = [_restrict(layer, user_values) for layer in layers]
    warnings = [_untrusted_warning(folder, root, requests)] if requests else []
    return Project(folder, [*map(without_claude_keys, layers)], trusted, warnings)


def read_top(top: Path, root: Path, trust: bool, user_values: Json, flags: Options) -> Project:
    """Read the files at the top of the repository, and name them as they are seen from `root`."""
    way_up = os.path.relpath(top, root)
    try:
        project = read_project(top, trust, user_values, flags, root=root)
    except UsageError as error:
        return Project(warnings=[f"{way_up}/{error} No settings from {top} count."])
    return replace(project, layers=[_from_below(layer, way_up) for layer in project.layers])


def _from_below(layer: Layer, way_up: str) -> Layer:
    name = f"{way_up}/{layer.name}"
    warnings = [f"{way_up}/{warning}" for warning in layer.warnings]
    values = {key: value for key, value in layer.values.items() if key not in _RUN_FROM_THE_TOP}
    for key in layer.values:
        if key in _RUN_FROM_THE_TOP:
            warnings.append(f"{name}: `{key}` is not used, as it is written for that folder.")
    rules = [replace(rule, source=name) for rule in layer.rules]
    return replace(layer, name=name, values=values, rules=rules, warnings=warnings)


def _restrict(layer: Layer, user_values: Json) -> Layer:
    """An untrusted project's file, without allow rules and values that would loosen anything."""
    values = {
        key: value for key, value in layer.values.items() if is_stricter(key, value, user_values)
    }
    return replace(layer, values=values, rules=[r for r in layer.rules if r.effect != "allow"])


def _untrusted_warning(folder: Path, root: Path | None, requests: list[TrustRequest]) -> str:
    subject, command = "This folder", "reins trust"
    if root:
        subject = "The repository's top folder"
        command += f" -C {shlex.quote(os.path.relpath(folder, root))}"
    state = f"{subject} is not trusted"
    if was_granted(folder):
        state = f"{subject}'s settings have changed since they were trusted"
    if worktree := worktree_at(folder):
        command += f" --worktree {worktree.name}"
        if was_granted(worktree.in_main(folder)):
            state = "This worktree's settings or scripts are not those that were trusted"
    what = ", ".join(dict.fromkeys(f"{request.key} in {request.file}" for request in requests))
    return (
        f"{state}, so Reins ignores: {shorten(what, 300)}. "
        f"Review them with `{command}`, or pass --trust for one run."
    )
