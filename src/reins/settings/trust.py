"""Whether the user trusts a folder's settings, and what in them needs trust.

Trust is given to the settings as they are. After any change it must be given again.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from reins.core.errors import UsageError
from reins.core.lazy import lazy_pattern
from reins.core.messages import Json
from reins.core.text import printable
from reins.settings import stored
from reins.settings.files import Layer, project_file, project_layers, read_table, user_layers
from reins.settings.schema import is_stricter
from reins.workspace.worktree import in_main_checkout, worktree_at

_RECORD = "trust.json"
_SERVERS = ".mcp.json"
# Those of a layer's `claude` keys that run something, widen rights or redirect requests.
_COMMAND_KEYS = ("apiKeyHelper", "statusLine.command")
_CLAUDE_KEYS = (
    *_COMMAND_KEYS,
    "env",
    "model",
    "sandbox.network.allowedDomains",
    "allowedMcpServers",
    "enabledPlugins",
)
_WORD = lazy_pattern(r"""(?:"[^"]*"|'[^']*'|[^\s"';&|<>()])+|[;&|(\n]""")
_LAUNCHER = lazy_pattern(
    r"(ba|z|da)?sh|python[\d.]*|node|deno|bun|tsx|ruby|perl|php|uv|npx|run|env|exec|source|\."
    r"|-.*|\w+=.*"
)


class TrustRequest(Struct, frozen=True):
    """Something that a project asks for, and gets only with trust."""

    file: str
    key: str
    value: str


def pending(root: Path) -> list[str]:
    """What awaits trust, one line each; nothing if the folder is trusted or asks for nothing."""
    if is_trusted(root, project_layers(root)):
        return []
    return requests(root)


def requests(root: Path) -> list[str]:
    """Everything that trust covers, one line each and never shortened: the user approves it."""
    user_values = {key: value for layer in user_layers(root) for key, value in layer.values.items()}
    found = find_requests(root, project_layers(root), user_values)
    lines = (f"{request.file}: {request.key} {request.value}" for request in found)
    return [printable(line).replace("\n", "\\n") for line in lines]


def current(root: Path) -> str:
    """The fingerprint of the folder's settings as they are now."""
    return fingerprint(root, project_layers(root))


def grant(root: Path) -> None:
    """Trust the folder's settings as they are now."""
    stored.write(root, _RECORD, {"hash": current(root)})


def revoke(root: Path) -> None:
    stored.write(root, _RECORD, {})


def was_granted(root: Path) -> bool:
    """Whether the folder was trusted at some point, even if its settings have changed since."""
    return "hash" in stored.read(root, _RECORD)


def is_trusted(root: Path, project: list[Layer]) -> bool:
    """Whether trust was granted to exactly these settings; for a worktree, here or in the main."""
    records = (stored.read(folder, _RECORD) for folder in {root, in_main_checkout(root)})
    granted = [record["hash"] for record in records if "hash" in record]
    return bool(granted) and fingerprint(root, project) in granted


def without_claude_keys(layer: Layer) -> Layer:
    """A file without those of its `claude` keys that need trust.

    Trust that was given before a file had these, or before Reins read them, holds for the rest.
    """
    return replace(layer, claude={k: v for k, v in layer.claude.items() if k not in _CLAUDE_KEYS})


def claude_requests(project: list[Layer]) -> list[TrustRequest]:
    """What `without_claude_keys` takes out."""
    return [
        TrustRequest(layer.name, key, f"= {_json(layer.claude[key])}")
        for layer in project
        for key in _CLAUDE_KEYS
        if key in layer.claude
    ]


def find_requests(root: Path, project: list[Layer], user_values: Json) -> list[TrustRequest]:
    """Everything in the project's files that takes effect only with trust."""
    found = []
    for layer in project:
        found += [
            TrustRequest(layer.name, "allow", r.text) for r in layer.rules if r.effect == "allow"
        ]
        for key, value in layer.values.items():
            if key == "hooks":
                for event, groups in value.items():
                    for command in list(commands_in(groups)) or [_json(groups)]:
                        found.append(TrustRequest(layer.name, "hooks", f"on {event}: {command}"))
            elif not is_stricter(key, value, user_values):
                found.append(TrustRequest(layer.name, key, f"= {_json(value)}"))
    found += claude_requests(project)
    for name, server in _servers(root, _SERVERS).items():
        found.append(TrustRequest(_SERVERS, "server", f"{name} = {_json(server)}"))
    return found


def fingerprint(root: Path, project: list[Layer]) -> str:
    """A hash of what the files say, however they are laid out, and of the scripts they start."""
    servers = _all_servers(root, project)
    scripts = covered_scripts(root, project)
    settings = [
        (layer.name, layer.values, [str(rule) for rule in layer.rules]) for layer in project
    ]
    contents = {str(script): _digest(script) for script in scripts if os.path.isfile(script)}
    hashed: list[object] = [settings, servers, contents]
    for layer in project:
        if wanted := {key: layer.claude[key] for key in _CLAUDE_KEYS if key in layer.claude}:
            hashed.append((layer.name, wanted))
    everything = json.dumps(hashed, sort_keys=True, default=str)
    if worktree := worktree_at(root):  # so that the same settings and scripts give the same hash
        here, main = (json.dumps(str(top))[1:-1] for top in (worktree.top, worktree.main))
        everything = everything.replace(here, main)
    return hashlib.sha256(everything.encode()).hexdigest()


def covered_scripts(root: Path, project: list[Layer]) -> set[Path]:
    """The files whose content is trusted along with the settings."""
    hooks = (
        path for path in (root / ".claude/hooks").rglob("*") if "__pycache__" not in path.parts
    )
    return {*started_scripts(root, project), *hooks}


def started_scripts(root: Path, layers: list[Layer], *, servers: bool = True) -> list[Path]:
    """The project's files that the settings start. What those start in turn is not known."""
    tables = [layer.values.get("hooks") for layer in layers]
    commands = list(commands_in(tables))
    commands += [layer.claude.get(key, "") for layer in layers for key in _COMMAND_KEYS]
    if servers:
        commands += commands_in(_all_servers(root, layers))
    return sorted({script for command in commands for script in scripts_of(root, command)})


def _all_servers(root: Path, layers: list[Layer]) -> list[Json]:
    configs = [name for layer in layers for name in layer.values.get("mcp_config", ())]
    return [_servers(root, name) for name in (_SERVERS, *configs)]


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return "unreadable"


def _servers(root: Path, name: str) -> Json:
    if not os.path.exists(file := project_file(root, name)):
        return {}
    try:
        table = read_table(file, name)
    except UsageError as error:  # whoever starts the servers reports it
        return {"(unreadable)": str(error)}
    servers = table.get("mcpServers", table)
    if isinstance(servers, dict):
        return servers
    return table


def commands_in(value: object) -> Iterator[str]:
    """Every command line in a table of hooks or servers, whatever its shape."""
    match value:
        case {"command": str(command), "args": list(arguments)}:
            yield " ".join([command, *map(_json, arguments)])
        case {"command": str(command)}:
            yield command
        case dict():
            yield from commands_in(list(value.values()))
        case list():
            for item in value:
                yield from commands_in(item)


def scripts_of(root: Path, command: str) -> Iterator[Path]:
    """The programs of a command line that lie in the project, without the files they work on."""
    is_program = True
    for word in _WORD.findall(command):
        word = re.sub(r"""["']""", "", word)
        if word in ";&|(\n":
            is_program = True
        elif is_program and not _LAUNCHER.fullmatch(os.path.basename(word)):
            is_program = False
            path = root / re.sub(r"^\$\{?(CLAUDE|REINS)_PROJECT_DIR\}?", ".", word)
            if os.path.isfile(path) and path.resolve().is_relative_to(root):
                yield path.resolve()
