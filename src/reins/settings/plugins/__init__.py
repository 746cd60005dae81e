"""Claude Code's plugins: folders that bundle skills, commands, agents, hooks and MCP servers.

Start with `load_plugins`. `installed.py` finds the ones that Claude Code has installed, and
`manifest.py` reads one folder into a `Plugin`. Reins installs nothing, and reading runs nothing.
None of this is imported unless a plugin is enabled or given.
"""

import os
from pathlib import Path

from reins.core.errors import UsageError
from reins.core.messages import Json
from reins.core.options import Options
from reins.settings.files import Layer
from reins.settings.plugin import Plugin
from reins.settings.plugins.guarding import guarded_paths
from reins.settings.plugins.installed import find_installed
from reins.settings.plugins.manifest import read_plugin

__all__ = ["guarded_paths", "load_plugins"]


def load_plugins(
    root: Path, layers: list[Layer], flags: Options, warnings: list[str]
) -> list[Plugin]:
    """Return the plugins, and add to `warnings` whatever of them cannot be used.

    A folder of `--plugin-dir` takes the place of an installed plugin of its name. Raises
    `UsageError` if one of those cannot be read, since the user has asked for it in this very run.
    """
    switches: Json = {}
    configs: Json = {}
    for layer in layers:
        switches |= layer.claude.get("enabledPlugins", {})
        if layer.folder is None:
            configs |= layer.claude.get("pluginConfigs", {})
        elif layer.claude.get("pluginConfigs"):  # its values would reach hooks and servers
            warnings.append(f"{layer.name}: `pluginConfigs` counts only in your own settings.")
    enabled = [name for name, on in switches.items() if on is not False and not flags.bare]
    found, problems = find_installed(root, _permitted(enabled, layers, warnings))
    plugins: dict[str, Plugin] = {}
    for each in found:
        try:
            plugin = read_plugin(each.folder, configs, each.id, each.declarations)
        except UsageError as error:
            problems.append(f"The plugin {each.id} is left out. {error}")
            continue
        if plugin.name in plugins:
            problems.append(f"The plugin {each.id} is left out: another is named {plugin.name}.")
        plugins.setdefault(plugin.name, plugin)
    for given in flags.plugin_dir:
        folder = Path(os.path.realpath(root / os.path.expanduser(given)))
        if not folder.is_dir():
            raise UsageError(
                f"--plugin-dir takes a folder, and {given} is none. Unpack an archive."
            )
        plugin = read_plugin(folder, configs)
        plugins[plugin.name] = plugin
    warnings += problems + [note for plugin in plugins.values() for note in plugin.notes]
    return list(plugins.values())


def _permitted(enabled: list[str], layers: list[Layer], warnings: list[str]) -> list[str]:
    """Where an administrator restricts marketplaces, only the plugins that they have enabled.

    Reins does not know where a marketplace came from, so it cannot tell which others would pass.
    """
    managed = [layer.claude for layer in layers if layer.managed]
    if not any("strictKnownMarketplaces" in m or m.get("blockedMarketplaces") for m in managed):
        return enabled
    theirs = [name for name in enabled if any(name in m.get("enabledPlugins", ()) for m in managed)]
    if others := ", ".join(name for name in enabled if name not in theirs):
        warnings.append(
            "Managed settings restrict marketplaces, so only the plugins that they enable are "
            f"loaded, and not: {others}."
        )
    return theirs
