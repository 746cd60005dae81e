"""The settings that come with one run's flags. They are in Claude Code's format, and win."""

import os
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from reins.core.options import Options
from reins.core.policy.rules import Rule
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
    return list(map(_without_idle_grants, layers))


def _without_idle_grants(layer: Layer) -> Layer:
    """In Claude Code only Read and Edit take a path. `Write(x)` grants nothing, so nor may it here.

    As a restriction such a rule still holds.
    """

    def is_idle(rule: Rule) -> bool:
        return rule.effect == "allow" and bool(rule.areas) and not rule.text.startswith(rule.tool)

    idle = list(filter(is_idle, layer.rules))
    warnings = [
        f"{layer.name}: `{rule.text}` allows nothing, as in Claude Code. "
        f"Write {rule.tool}({rule.specifier})."
        for rule in idle
    ]
    rules = [rule for rule in layer.rules if rule not in idle]
    return replace(layer, rules=rules, warnings=layer.warnings + warnings)


def _inline(root: Path, flag: str, table: Mapping[str, object]) -> Layer:
    return layer_from(dict(table), Path(flag), flag, rule_bases(root))


def chosen(layers: list[Layer], options: Options, *, personal: bool) -> list[Layer]:
    """Leave out those of Claude Code's files that `--setting-sources` does not name."""

    def counts(layer: Layer) -> bool:
        source = _SOURCE_OF.get("/".join(layer.path.parts[-2:]))
        if personal and layer.path.name == "settings.json":
            source = "user"
        return source is None or options.has_source(source)

    return list(filter(counts, layers))
