"""The settings that come with one run's flags. They are in Claude Code's format, and win."""

import os
from collections.abc import Mapping
from pathlib import Path

from reins.core.options import Options
from reins.settings.files import Layer, layer_from, read_table, rule_bases

_SOURCE_OF = {".claude/settings.json": "project", ".claude/settings.local.json": "local"}


def given_layers(root: Path, options: Options) -> list[Layer]:
    """A layer for each such flag. The user typed them, so they need no trust."""
    layers = []
    if isinstance(options.settings, Mapping):
        layers.append(_inline(root, "--settings", options.settings))
    elif options.settings is not None:
        path = root / os.path.expanduser(options.settings)
        name, bases = f"--settings {path}", rule_bases(root, path.parent.resolve())
        layers.append(layer_from(read_table(path, name), path, name, bases))
    for flag, effect, rules in (
        ("--allowedTools", "allow", options.allowed_tools),
        ("--disallowedTools", "deny", options.disallowed_tools),
    ):
        if rules:
            layers.append(_inline(root, flag, {"permissions": {effect: list(rules)}}))
    return layers


def _inline(root: Path, flag: str, table: Mapping[str, object]) -> Layer:
    return layer_from(dict(table), Path(flag), flag, rule_bases(root))


def chosen(layers: list[Layer], options: Options, *, personal: bool) -> list[Layer]:
    """Leave out those of Claude Code's files that `--setting-sources` does not name."""
    if options.setting_sources is None:
        return layers

    def counts(layer: Layer) -> bool:
        source = _SOURCE_OF.get("/".join(layer.path.parts[-2:]))
        if personal and layer.path.name == "settings.json":
            source = "user"
        return source is None or source in (options.setting_sources or ())

    return list(filter(counts, layers))
