"""Settings files, and which of them to believe."""

from pathlib import Path

from msgspec import Struct

from reins.core.messages import Json
from reins.core.policy.rules import Rule
from reins.core.text import shorten
from reins.settings import trust as trusting
from reins.settings.files import Layer, project_layers, user_layers
from reins.settings.schema import LISTS, is_stricter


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


def load_settings(root: Path, trust: bool = False) -> Settings:
    """Raises `UsageError`, naming the file and the key, for a setting that is wrong."""
    user, project = user_layers(root), project_layers(root)
    trusted = trust or trusting.holds(root, project)
    warnings = [warning for layer in user + project for warning in layer.warnings]
    if not trusted:
        own = _merge(user)
        if wanted := trusting.wishes(root, project, own):
            warnings.append(_ignored(root, wanted))
        project = [_untrusted(layer, own) for layer in project]
    layers = user + project
    options = _merge(layers)
    hooks = [layer for layer in layers if layer.values.get("hooks")]
    if options.pop("no_hooks", False):
        hooks = []
    options.pop("hooks", None)
    models, pass_env = options.pop("models", {}), options.pop("pass_env", ())
    return Settings(
        options=options,
        models=models,
        hooks=tuple((str(layer.path), layer.values["hooks"]) for layer in hooks),
        pass_env=tuple(pass_env),
        trusted=trusted,
        warnings=tuple(warnings),
        rules=tuple(rule for layer in layers for rule in layer.rules),
        files=tuple(str(layer.path) for layer in layers),
        scripts=tuple(map(str, trusting.started_scripts(root, layers, servers=trusted))),
    )


def _merge(layers: list[Layer]) -> Json:
    """Later files win, except that lists of grants add up and each model's table is merged."""
    merged: Json = {}
    for layer in layers:
        for key, value in layer.values.items():
            if key in LISTS:
                value = list(dict.fromkeys([*merged.get(key, ()), *value]))
            elif key == "models":
                known = merged.get(key, {})
                value = known | {name: known.get(name, {}) | table for name, table in value.items()}
            merged[key] = value
    return merged


def _untrusted(layer: Layer, own: Json) -> Layer:
    values = {key: value for key, value in layer.values.items() if is_stricter(key, value, own)}
    return Layer(layer.path, layer.name, values, [r for r in layer.rules if r.effect != "allow"])


def _ignored(root: Path, wanted: list[trusting.Wish]) -> str:
    state = (
        "This folder's settings have changed since they were trusted"
        if trusting.was_granted(root)
        else "This folder is not trusted"
    )
    what = ", ".join(dict.fromkeys(f"{wish.key} in {wish.file}" for wish in wanted))
    return (
        f"{state}, so Reins ignores: {shorten(what, 300)}. "
        "Review them with `reins trust`, or pass --trust for one run."
    )
