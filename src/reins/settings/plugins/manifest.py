"""Reading a plugin's folder: its manifest, and the parts in their usual or declared places."""

import json
import os
import re
import shlex
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from reins.core.errors import UsageError
from reins.core.messages import Json
from reins.core.text import shorten
from reins.settings import claude_code
from reins.settings.files import claude_home, read_table
from reins.settings.plugin import Plugin, fill_variables

MANIFEST = ".claude-plugin/plugin.json"
# Parts that Claude Code finds by their place alone, and Reins does not use.
_UNUSED_PLACES = (
    *(".lsp.json", "bin", "monitors", "output-styles"),
    *("settings.json", "themes", "workflows"),
)
_OPTION = re.compile(r"\$\{user_config\.(\w+)\}")


def read_plugin(
    folder: Path, configs: Json, known_as: str = "", declared: Json | None = None
) -> Plugin:
    """Read a plugin. Raises `UsageError` if its manifest is broken; a broken part is a note.

    An installed one is `known_as` its id, and its marketplace may have `declared` parts for it.
    """
    manifest = {}
    if os.path.exists(file := folder / MANIFEST):
        manifest = read_table(file, str(file))
    name = manifest.get("name", known_as.partition("@")[0] or folder.name)
    if not (isinstance(name, str) and re.fullmatch(r"[\w.-]+", name)):
        raise UsageError(f"{file} must give a `name` of letters, digits and hyphens, not {name!r}.")
    known_as = known_as or f"{name}@inline"
    data = claude_home() / "plugins/data" / re.sub(r"[^A-Za-z0-9_-]", "-", known_as)
    places = {"CLAUDE_PLUGIN_ROOT": str(folder), "CLAUDE_PLUGIN_DATA": str(data)}
    options = _options(_table(manifest.get("userConfig")), _table(configs.get(known_as)))
    plugin = Plugin(
        name,
        folder,
        data,
        variables=places | {f"user_config.{key}": value for key, value in options.items()},
        environment=places | {_variable_for(key): value for key, value in options.items()},
    )
    return _Parts(plugin, [manifest, declared or {}]).read()


def _table(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _variable_for(option: str) -> str:
    return f"CLAUDE_PLUGIN_OPTION_{option.upper()}"


def _options(declared: Json, config: Json) -> dict[str, str]:
    """The values of the options that are no secret: the user's, or else the defaults."""
    values = {}
    for key, option in declared.items():
        value = _table(config.get("options")).get(key, _table(option).get("default"))
        if value is not None and re.fullmatch(r"\w+", key) and not _table(option).get("sensitive"):
            values[key] = value if isinstance(value, str) else json.dumps(value)
    return values


class _Parts:
    """Finds a plugin's parts, and notes each that cannot be used."""

    def __init__(self, plugin: Plugin, manifests: list[Json]) -> None:
        self._plugin, self._manifests = plugin, manifests
        self._folder = plugin.folder
        self._where = f"Plugin {plugin.name}"
        self._notes: list[str] = []

    def read(self) -> Plugin:
        hooks = self._tables("hooks", "hooks/hooks.json")
        servers = self._tables("mcpServers", ".mcp.json")
        plugin = replace(
            self._plugin,
            skills=self._skills(),
            commands=self._paths("commands") or self._existing("commands"),
            agents=self._paths("agents") or self._existing("agents"),
            hooks=[(file, self._fill_hooks(table)) for file, table in hooks],
            servers=[(file, self._name_servers(table)) for file, table in servers],
        )
        self._note_unused()
        parts = (plugin.skills, plugin.commands, plugin.agents, plugin.hooks, plugin.servers)
        if not (any(parts) or self._notes):
            self._note(f"{self._folder} has no skills, commands, agents, hooks or servers.")
        return replace(plugin, notes=self._notes)

    def _note(self, text: str) -> None:
        self._notes.append(f"{self._where}: {text}")

    def _note_unused(self) -> None:
        names = [key for manifest in self._manifests for key, value in manifest.items() if value]
        names += [path.name for path in self._existing(*_UNUSED_PLACES)]
        self._notes += claude_code.notice(self._where, "plugin", names)
        options = _table(self._manifests[0].get("userConfig"))
        wanted = [key for key in options if f"user_config.{key}" not in self._plugin.variables]
        wanted = [key for key in wanted if self._is_required(key) or self._is_secret(key)]
        if unset := [name for name in map(_variable_for, wanted) if name not in os.environ]:
            self._note(f"some options have no value that Reins reads. Set {', '.join(unset)}.")

    def _option(self, key: str) -> Json:
        return _table(_table(self._manifests[0].get("userConfig")).get(key))

    def _is_required(self, key: str) -> bool:
        return bool(self._option(key).get("required"))

    def _is_secret(self, key: str) -> bool:
        """Claude Code keeps such a value with its own credentials, which Reins does not open."""
        return bool(self._option(key).get("sensitive"))

    # Places

    def _existing(self, *names: str) -> list[Path]:
        return [self._folder / name for name in names if os.path.exists(self._folder / name)]

    def _declared(self, key: str) -> list[object]:
        values = (manifest[key] for manifest in self._manifests if manifest.get(key))
        return [
            item for value in values for item in (value if isinstance(value, list) else [value])
        ]

    def _paths(self, key: str) -> list[Path]:
        """The files and folders that the manifests name under this key."""
        paths = []
        for given in self._declared(key):
            if isinstance(given, dict) and key in ("hooks", "mcpServers"):
                continue
            path = Path(os.path.normpath(self._folder / str(given)))
            if (
                isinstance(given, str)
                and path.is_relative_to(self._folder)
                and os.path.exists(path)
            ):
                paths.append(path)
            else:
                shown = shorten(str(given), 80)
                self._note(f"`{key}` has {shown}, which is no file or folder in the plugin.")
        return list(dict.fromkeys(paths))

    def _skills(self) -> list[Path]:
        declared = self._paths("skills")
        # Plugins that share their marketplace's folder each name their own skills in it.
        is_shared = self._manifests[1].get("skills") and self._existing(
            ".claude-plugin/marketplace.json"
        )
        usual = [] if is_shared else self._existing("skills")
        lone = [self._folder] if self._existing("SKILL.md") else []
        return list(dict.fromkeys(usual + declared)) or lone

    def _tables(self, key: str, usual: str) -> list[tuple[str, Json]]:
        """The tables of hooks or servers: from files, and written into a manifest."""
        given = []
        for path in dict.fromkeys(self._existing(usual) + self._paths(key)):
            try:
                given.append((str(path), read_table(path, str(path))))
            except UsageError as error:
                self._note(f"its `{key}` are left out. {error}")
        inline = (table for table in self._declared(key) if isinstance(table, dict))
        given += [(str(self._folder / MANIFEST), table) for table in inline]
        tables = []
        for file, table in given:
            inner = table.get(key, table)
            if not isinstance(inner, dict):
                self._note(f"`{key}` in {file} is left out, as it is not an object.")
                continue
            if inner is not table:
                beside = (name for name in table if name != key)
                self._notes += claude_code.notice(f"{self._where}, {file}", "plugin", beside)
            if inner:
                tables.append((file, inner))
        return tables

    # Variables

    def _fill_hooks(self, value: Any) -> Any:
        """Fill in the variables. In a shell's line only a plain path is, so that none becomes code.

        The shell finds the others in its environment.
        """
        match value:
            case {"command": str(), "args": list()}:
                return self._fill(value)
            case {"command": str(line)}:
                if _OPTION.search(line):
                    self._note(
                        "a hook's shell line cannot use `${user_config...}`. Give it `args`."
                    )
                plain = self._plugin.environment.items()
                paths = {name: text for name, text in plain if shlex.quote(text) == text}
                return value | {"command": fill_variables(line, paths)}
            case dict():
                return {key: self._fill_hooks(item) for key, item in value.items()}
            case list():
                return list(map(self._fill_hooks, value))
        return value

    def _name_servers(self, table: Json) -> Json:
        servers = {}
        for name, written in table.items():
            server = self._fill(written, from_environment=True)
            if isinstance(server, dict) and "command" in server:
                server["env"] = self._plugin.environment | _table(server.get("env"))
            servers[f"plugin:{self._plugin.name}:{name}"] = server
        return servers

    def _fill(self, value: Any, from_environment: bool = False) -> Any:
        """Fill in the variables, at any depth. An option with no value can become a variable."""
        match value:
            case str() if from_environment:
                return _OPTION.sub(self._as_variable, self._fill(value))
            case str():
                return fill_variables(value, self._plugin.variables)
            case dict():
                return {key: self._fill(item, from_environment) for key, item in value.items()}
            case list():
                return [self._fill(item, from_environment) for item in value]
        return value

    def _as_variable(self, slot: re.Match[str]) -> str:
        default = "" if self._is_required(slot[1]) else ":-"
        return "${" + _variable_for(slot[1]) + default + "}"
