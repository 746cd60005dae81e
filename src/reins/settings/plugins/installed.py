"""Finding the folder into which Claude Code has installed a plugin."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from reins.core.errors import UsageError
from reins.core.messages import Json
from reins.settings.files import claude_home, read_table
from reins.workspace.worktree import in_main_checkout

# Of a marketplace's entry, these are about the plugin's place in the marketplace.
_ABOUT_THE_ENTRY = ("source", "relativeSource", "strict", "category", "tags", "name")


class Installed(Struct, frozen=True):
    id: str  # name@marketplace
    folder: Path
    declarations: Json  # the fields of a manifest that its marketplace gives for it


class _Install(Struct, rename="camel"):
    install_path: str
    project_path: str | None = None
    entry_declarations: Json | None = None  # older releases leave them in the marketplace


class _Record(Struct):
    plugins: dict[str, list[_Install] | _Install] = {}  # its first version has no lists


def find_installed(root: Path, ids: list[str]) -> tuple[list[Installed], list[str]]:
    """Return those of these plugins that are installed, and a sentence about the others."""
    file = claude_home() / "plugins/installed_plugins.json"
    record = _Record()
    try:
        if ids and os.path.exists(file):
            record = msgspec.convert(read_table(file, str(file)), _Record)
    except (UsageError, msgspec.ValidationError) as error:
        why = str(error).rstrip(".")
        return [], [f"The plugins {', '.join(ids)} are left out, as {file} is unusable: {why}."]
    found, missing = [], []
    for plugin in ids:
        if install := _choose(root, record.plugins.get(plugin, [])):
            entry = install.entry_declarations
            if entry is None:
                entry = _marketplace_entry(plugin)
            declared = {key: value for key, value in entry.items() if key not in _ABOUT_THE_ENTRY}
            found.append(Installed(plugin, Path(install.install_path), declared))
        else:
            missing.append(plugin)
    if not missing:
        return found, []
    advice = "Install with `claude plugin install NAME`, or give a copy with --plugin-dir."
    return found, [f"These plugins are enabled but not installed: {', '.join(missing)}. {advice}"]


def _choose(root: Path, installs: list[_Install] | _Install) -> _Install | None:
    """The copy for this project, else the user's, else any."""

    def distance(install: _Install) -> int:
        if install.project_path is None:
            return 1
        return 0 if in_main_checkout(root).is_relative_to(install.project_path) else 2

    listed = installs if isinstance(installs, list) else [installs]
    present = [i for i in listed if os.path.isabs(i.install_path) and os.path.isdir(i.install_path)]
    return min(present, key=distance, default=None)


def _marketplace_entry(plugin: str) -> Json:
    """The plugin's entry in Claude Code's own copy of its marketplace, if there is one."""
    name, _, marketplace = plugin.partition("@")
    file = claude_home() / "plugins/marketplaces" / marketplace / ".claude-plugin/marketplace.json"
    with suppress(UsageError, msgspec.ValidationError):
        entries = msgspec.convert(read_table(file, str(file)).get("plugins"), list[Json])
        return next((entry for entry in entries if entry.get("name") == name), {})
    return {}
