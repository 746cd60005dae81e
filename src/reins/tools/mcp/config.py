"""Which MCP servers there are. The files have Claude Code's format."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from reins.core.errors import UsageError
from reins.core.messages import Json
from reins.core.options import InlineConfig
from reins.settings.files import read_table

KEY = "mcpServers"

_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")
_HTTP = ("http", "streamablehttp")
_Scalar = str | int | float | bool  # people write ports and switches without quotes


class SignIn(Struct, frozen=True, rename="camel"):
    """OAuth settings, for an authorization server that does not register clients by itself."""

    client_id: str | None = None
    callback_port: Annotated[int, Meta(ge=1, le=65535)] | None = None


class Server(Struct, frozen=True):
    """How to reach one server, with its variables filled in. It may hold secrets."""

    type: str = ""
    command: str = ""
    args: list[_Scalar] = []
    env: dict[str, _Scalar] = {}
    cwd: str = "."
    url: str = ""
    headers: dict[str, str] = {}
    oauth: SignIn = SignIn()
    timeout: Annotated[float, Meta(gt=0)] | None = None  # of a call, in milliseconds


class Entry(Struct, frozen=True):
    """One server as it is written. This is the form to show: it has no variable's value."""

    name: str
    file: str
    written: Any
    literal: bool = False  # a program gave it, so `${...}` is just text
    folder: Path | None = None  # the project that it belongs to, if that is not the workspace
    variables: dict[str, str] = {}  # the settings' `env`

    @property
    def disabled(self) -> bool:
        return isinstance(self.written, Mapping) and self.written.get("disabled") is True

    def resolve(self, root: Path) -> Server:
        """Validate the entry and fill in its variables. Raises `ValueError` if it is unusable."""
        given = self.written
        if isinstance(given, Mapping):
            given = {key.lower(): value for key, value in given.items() if value is not None}
        variables = {**os.environ, **self.variables, "CLAUDE_PROJECT_DIR": str(self.folder or root)}
        if not self.literal:
            given = _expand_variables(given, variables)
        server = msgspec.convert(given, Server, strict=False)
        kind = re.sub(r"[-_]", "", server.type.lower())
        if not kind:
            kind = "stdio" if server.command else "http"
        if kind not in ("stdio", "sse", *_HTTP):
            raise ValueError(f'its type is "{server.type}", and not stdio, http or sse')
        has_url = re.match(r"(?i)https?://", server.url)
        if (kind == "stdio" and not server.command) or (kind != "stdio" and not has_url):
            raise ValueError(
                "it needs a `command`, or a `url` that starts with http:// or https://"
            )
        headers = {name: value.strip() for name, value in server.headers.items()}
        for name, value in headers.items():
            if not (value.isascii() and value.isprintable()):
                raise ValueError(f"its header {name} is not one line of ASCII")
        return msgspec.structs.replace(server, type=kind, headers=headers)


def entries_in(source: str | Path | Mapping[str, Any], root: Path) -> list[Entry]:
    """Read the servers from a file or a mapping. Raises `UsageError` if it cannot be read."""
    if isinstance(source, Mapping):
        given = servers_in(dict(source), "mcp_config")
        literal = not isinstance(source, InlineConfig)
        return [Entry(name, "mcp_config", how, literal) for name, how in given.items()]
    path = root / Path(source).expanduser()
    file = str(path.relative_to(root) if path.is_relative_to(root) else path)
    if not os.path.exists(path):
        raise UsageError(f"There is no MCP file {file}.")
    return [
        Entry(name, file, how) for name, how in servers_in(read_table(path, file), file).items()
    ]


def servers_in(table: Json, file: str) -> Json:
    """The table of servers itself, whether or not it is wrapped in `mcpServers`."""
    spellings = (KEY.lower(), "mcp_servers", "servers")
    servers = next((value for key, value in table.items() if key.lower() in spellings), table)
    if not isinstance(servers, dict):
        raise UsageError(f'{file}: `{KEY}` must be an object, such as {{"name": {{...}}}}.')
    return servers


def enabled_entries(entries: Iterable[Entry]) -> list[Entry]:
    """The enabled entries, sorted by name. Of two with one name, the later wins."""
    by_name = {plain_name(entry.name): entry for entry in entries}
    return [entry for _, entry in sorted(by_name.items()) if not entry.disabled]


def plain_name(server: str) -> str:
    """A server's name as providers accept it, without the `__` that separates it from a tool's."""
    return re.sub(r"[^A-Za-z0-9-]+", "_", server).strip("_") or "server"


def as_text(value: _Scalar) -> str:
    """An argument or a variable's value as a string, with numbers and booleans as in JSON."""
    if isinstance(value, str):
        return value
    return msgspec.json.encode(value).decode()


def _expand_variables(value: Any, variables: dict[str, str]) -> Any:
    def fill(found: re.Match[str]) -> str:
        name, default = found.groups()
        if default is None and name not in variables:
            raise ValueError(f"the variable {name} is not set")
        return variables.get(name) or default or ""

    match value:
        case str():
            return _VARIABLE.sub(fill, value)
        case list() | tuple():
            return [_expand_variables(item, variables) for item in value]
        case Mapping():
            return {key: _expand_variables(item, variables) for key, item in value.items()}
    return value
