"""Where MCP servers are written down, and which of them a session may start."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from reins.core.errors import UsageError
from reins.core.lazy import LazyModule
from reins.core.messages import Json
from reins.core.options import Options
from reins.core.policy.rules import wildcard
from reins.settings import Settings
from reins.settings.files import managed_home, project_file
from reins.workspace.places import config_home
from reins.workspace.worktree import in_main_checkout

if TYPE_CHECKING:
    from reins.settings import claude_code
    from reins.settings.claude_files import ServerPattern
    from reins.tools.mcp import config
else:
    claude_code = LazyModule("reins.settings.claude_code")
    config = LazyModule("reins.tools.mcp.config")

PROJECT_FILE = ".mcp.json"
USER_FILE = "mcp.json"  # in the user's config folder


class Servers(Struct, frozen=True):
    entries: "list[config.Entry]" = []  # to be started
    waiting: "list[config.Entry]" = []  # for trust
    warnings: list[str] = []


class _ClaudeProject(Struct, rename="camel"):
    mcp_servers: Json = {}
    disabled_mcp_servers: list[str] = []
    disabled_mcpjson_servers: list[str] = []
    allowed_tools: list[str] = []  # approvals, where early versions kept them


class _ClaudeState(Struct, rename="camel"):
    """What is read of `~/.claude.json`. The rest can be megabytes, and is not even decoded."""

    mcp_servers: Json = {}
    projects: dict[str, Raw] = {}


def find_servers(
    root: Path,
    settings: Settings,
    named: Iterable[str | Path | Mapping[str, Any]],
    flags: Options | None = None,
) -> Servers:
    """The servers of all the usual files, and of `named`. A `UsageError` is for one of those."""
    flags = flags or Options()
    only_named = flags.only_named_servers
    warnings: list[str] = []
    entries: list[config.Entry] = []
    waiting: list[config.Entry] = []
    if not only_named:
        entries, waiting = _usual(root, settings, flags, warnings)
    elif names := ", ".join(plugin.name for plugin in settings.plugins if plugin.servers):
        warnings.append(f"This run has only the servers of --mcp-config, not those of: {names}.")
    entries += [entry for item in named for entry in config.entries_in(item, root)]
    if os.path.exists(managed := managed_home() / "managed-mcp.json"):
        if left_out := ", ".join(entry.name for entry in entries + waiting):
            warnings.append(f"Only the servers in {managed} may run, so not: {left_out}.")
        entries, waiting = [] if only_named else config.entries_in(managed, root), []
    if not (entries or waiting):
        return Servers(warnings=warnings)
    started = []
    for entry in config.enabled_entries(entries):
        entry = replace(entry, variables=settings.env)
        if key := _ruled_out(entry, root, settings):
            warnings.append(f"{entry.file}: the server {entry.name} is ruled out by `{key}`.")
            continue
        started.append(entry)
        if isinstance(entry.written, Mapping):
            fields = [n for n in entry.written if claude_code.unused("server", [str(n).lower()])]
            warnings += claude_code.notice(f"{entry.file}, in {entry.name}", "server", fields)
    return Servers(started, config.enabled_entries(waiting), warnings)


def _usual(
    root: Path, settings: Settings, flags: Options, warnings: list[str]
) -> "tuple[list[config.Entry], list[config.Entry]]":
    """The servers of the files that nobody has to name, weakest first; and those that wait."""

    def read(file: Path) -> "list[config.Entry]":
        try:
            return config.entries_in(file, root) if os.path.exists(file) else []
        except UsageError as error:
            warnings.append(f"{error} Its servers are left out.")
            return []

    file, everywhere, here = _claude_state(settings.top or root, root, warnings)
    ours = read(config_home() / USER_FILE)
    shared: list[config.Entry] = []
    waiting: list[config.Entry] = []
    disabled = (*settings.disabled_servers, *here.disabled_mcpjson_servers)
    for folder, trusted in ((settings.top, settings.top_trusted), (root, settings.trusted)):
        if folder is None or not flags.has_source("project"):
            continue
        for entry in read(project_file(folder, PROJECT_FILE)):
            if entry.name not in (*disabled, *here.disabled_mcp_servers):
                (shared if trusted else waiting).append(replace(entry, folder=folder))
    taken = {*here.disabled_mcp_servers, *(entry.name for entry in ours)}
    general, local = (
        [config.Entry(name, file, how) for name, how in table.items() if name not in taken]
        if flags.has_source(source)
        else []
        for source, table in (("user", everywhere), ("local", here.mcp_servers))
    )
    bundled = [
        config.Entry(name, file, how)
        for plugin in settings.plugins
        for file, table in plugin.servers
        for name, how in table.items()
        if name not in here.disabled_mcp_servers
    ]
    return bundled + general + ours + shared + local, waiting


def _claude_state(top: Path, root: Path, warnings: list[str]) -> tuple[str, Json, _ClaudeProject]:
    """The file in which `claude mcp add` keeps servers, those for every folder, and this one's."""
    path = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home(), ".claude.json")
    here = _ClaudeProject()
    if not os.path.isfile(path):
        return "", {}, here
    try:
        text = path.read_bytes().removeprefix(b"\xef\xbb\xbf").strip() or b"{}"
        state = msgspec.json.decode(text, type=_ClaudeState)
        for folder in dict.fromkeys(map(in_main_checkout, (top, root))):
            if raw := state.projects.get(str(folder)):
                project = msgspec.json.decode(raw, type=_ClaudeProject)
                if project.allowed_tools:
                    warnings += claude_code.notice(str(path), "setting", ["allowedTools"])
                here.mcp_servers |= project.mcp_servers
                here.disabled_mcp_servers += project.disabled_mcp_servers
                here.disabled_mcpjson_servers += project.disabled_mcpjson_servers
    except (OSError, ValueError, RecursionError) as error:
        warnings.append(f"{path} cannot be read: {error}. Its servers are left out.")
        return "", {}, here
    return str(path), state.mcp_servers, here


def _ruled_out(entry: "config.Entry", root: Path, settings: Settings) -> str:
    """The setting that keeps this server from starting, if any."""
    allowed, denied = settings.locks.allowed_servers, settings.locks.denied_servers
    if allowed is None and not denied:
        return ""
    try:
        server = entry.resolve(root)
    except ValueError:  # it cannot start anyway, which is reported then
        return ""
    command = [server.command, *map(config.as_text, server.args)]
    url = server.url.lower() if server.type != "stdio" else ""

    def is_it(pattern: "ServerPattern") -> bool:
        if pattern.server_url:
            return bool(url) and _url_matches(pattern.server_url.lower(), url)
        if pattern.server_command:
            return not url and pattern.server_command == command
        return pattern.server_name == entry.name

    if any(map(is_it, denied)):
        return "deniedMcpServers"
    # Anyone can choose a name, so one counts only if the list has nothing more exact.
    exact = [each for each in allowed or () if (each.server_url if url else each.server_command)]
    if allowed is not None and not any(map(is_it, exact or allowed)):
        return "allowedMcpServers"
    return ""


def _url_matches(pattern: str, url: str) -> bool:
    """A wildcard in the host stays in the host. A pattern with no path covers every path."""
    wanted, given = (re.split(r"(?<![:/])(?=[/?#\\])", text, maxsplit=1) for text in (pattern, url))
    path = "".join(given[1:]) or "/"
    return wildcard(wanted[0], given[0]) and wildcard("".join(wanted[1:]) or "*", path)
