"""`reins mcp`: add, list and remove MCP servers, and sign in to them."""

import argparse
import asyncio
import json
import os
import re
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from reins.core.errors import ReinsError, UsageError
from reins.core.messages import Json
from reins.core.text import count, printable
from reins.frontends.flags import Parser, root_of
from reins.settings import Settings, load_settings, trust
from reins.settings.files import read_table
from reins.tools.mcp.config import KEY, Entry, plain_name, servers_in
from reins.tools.mcp.sources import PROJECT_FILE, USER_FILE, find_servers
from reins.workspace.files import write_atomically
from reins.workspace.places import config_home

_ACTIONS = {
    "add": "add a server: NAME URL, or NAME -- COMMAND...",
    "list": "connect to each server and say how it is",
    "remove": "remove a server",
    "login": "sign in to a server, in the browser",
    "logout": "forget a server's sign-in",
}
_SCOPE = f"user: for every folder; project: in {PROJECT_FILE}"


class _ActionParser(Parser):
    """Keeps all that follows `--` as a server's command. argparse would drop a second `--`."""

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        at = args.index("--") if "--" in args else len(args)
        parsed, unknown = super().parse_known_args(args[:at], namespace)
        if "target" not in parsed:
            return parsed, unknown + args[at:]
        if any(word.startswith("-") for word in unknown):
            self.error("put -- before the server's command, so that its flags stay its own")
        parsed.target += unknown + args[at + 1 :]
        if not parsed.target:
            self.error("give the server's URL, or -- and its command")
        return parsed, []


def configure(parser: argparse.ArgumentParser) -> None:
    parser.description = "Add, list or remove MCP servers, and sign in to them."
    parser.add_argument("-C", dest="cwd", default=".", metavar="DIR", help="the project's folder")
    actions = parser.add_subparsers(dest="action", metavar="ACTION", parser_class=_ActionParser)
    for action, summary in _ACTIONS.items():
        add = actions.add_parser(action, help=summary, description=summary).add_argument
        add("-C", dest="cwd", default=argparse.SUPPRESS, metavar="DIR", help=argparse.SUPPRESS)
        if action != "list":
            add("name", metavar="NAME")
        if action in ("add", "remove"):
            add("-s", "--scope", choices=["user", "project"], help=_SCOPE)
        if action == "add":
            add("target", nargs="*", metavar="URL or COMMAND")
            add("-t", "--transport", choices=["stdio", "http", "sse"])
            add("-e", "--env", action="append", default=[], metavar="NAME=VALUE")
            add("-H", "--header", action="append", default=[], metavar="'NAME: VALUE'")


def main(args: argparse.Namespace) -> int:
    root = root_of(args)
    settings = load_settings(root)
    was_trusted = settings.trusted and not trust.pending(root)
    files = {"user": config_home() / USER_FILE, "project": root / PROJECT_FILE}
    match args.action:
        case "add":
            _add(args, files[args.scope or "user"])
        case "remove":
            if args.scope:
                _remove(args.name, [files[args.scope]])
            else:
                _remove(args.name, list(files.values()))
        case "login" | "logout":
            asyncio.run(_sign_in_or_out(args.action, args.name, root, settings))
            return 0
        case _:
            return asyncio.run(_list(root, settings))
    if was_trusted:  # this change is the user's own
        trust.grant(root)
    elif args.action == "add" and args.scope == "project":
        print("It starts once this folder is trusted: run `reins trust`.")
    return 0


def _add(args: argparse.Namespace, file: Path) -> None:
    if args.name != plain_name(args.name):
        raise UsageError(f"Rules and tools could not use that name. Try {plain_name(args.name)}.")
    table = _read_config(file) or {KEY: {}}
    servers = servers_in(table, str(file))
    if args.name in servers:
        raise UsageError(f"{file} already has {args.name}. First: reins mcp remove {args.name}")
    servers[args.name] = _server_config(args)
    _save(file, table)
    print(printable(f"Added {args.name} to {file}. Try it with `reins mcp list`."))


def _server_config(args: argparse.Namespace) -> Json:
    first, *rest = args.target
    kind = args.transport
    if kind is None:
        kind = "http" if re.match(r"(?i)https?://", first) else "stdio"
    if kind == "stdio":
        if args.header:
            raise UsageError("--header is for a URL. A command takes --env.")
        written = {"command": first, "args": rest, "env": _pairs(args.env, "=", "--env")}
    elif rest or args.env or not re.match(r"(?i)https?://|\$\{", first):
        raise UsageError(f"An {kind} server takes one URL, such as https://host/mcp, and --header.")
    else:
        written = {"type": kind, "url": first, "headers": _pairs(args.header, ":", "--header")}
    return {key: value for key, value in written.items() if value}


def _pairs(given: list[str], mark: str, flag: str) -> dict[str, str]:
    if not all(re.match(rf"[\w-]+{mark}", pair) for pair in given):
        raise UsageError(f"{flag} takes NAME{mark}VALUE.")
    return {name: value.strip() for name, _, value in (pair.partition(mark) for pair in given)}


def _remove(name: str, files: list[Path]) -> None:
    tables = {file: _read_config(file) for file in files}
    holding = [file for file in files if name in servers_in(tables[file], str(file))]
    if not holding:
        raise UsageError(f"There is no server {name!r} in {' or '.join(map(str, files))}.")
    if len(holding) > 1:
        raise UsageError(f"Both files have {name}. Add --scope user or --scope project.")
    [file] = holding
    del servers_in(tables[file], str(file))[name]
    _save(file, tables[file])
    print(printable(f"Removed {name} from {file}."))


def _read_config(file: Path) -> Json:
    if not os.path.exists(file):
        return {}
    return read_table(file, str(file))


def _save(file: Path, table: Json) -> None:
    if file.name == USER_FILE and not file.exists():  # it may come to hold keys
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch(0o600)
    write_atomically(file, (json.dumps(table, indent=2, ensure_ascii=False) + "\n").encode())


def _entries(root: Path, settings: Settings) -> tuple[list[Entry], list[Entry]]:
    """The servers that a session would start, and those that wait for trust."""
    servers = find_servers(root, settings, settings.options.get("mcp_config", ()))
    for warning in servers.warnings:
        print(f"warning: {printable(warning)}", file=sys.stderr)
    return servers.entries, servers.waiting


async def _list(root: Path, settings: Settings) -> int:
    entries, waiting = _entries(root, settings)
    attempts = await asyncio.gather(*(_try_connecting(entry, root, settings) for entry in entries))
    rows = [(entry, state) for entry, (_, state) in zip(entries, attempts, strict=True)]
    rows += [(entry, "not started, until `reins trust`") for entry in waiting]
    for entry, state in rows:
        print(printable(f"{entry.name} ({entry.file}): {_target(entry)}\n  {state}"))
    if not rows:
        print("There are no MCP servers. Add one: reins mcp add NAME -- COMMAND")
    return int(not all(connected for connected, _ in attempts))


async def _try_connecting(entry: Entry, root: Path, settings: Settings) -> tuple[bool, str]:
    """Return whether the server answers, and a line that says how it is."""
    from reins.tools.mcp.connection import Connection  # it imports the MCP library

    with TemporaryDirectory() as logs:
        connection = Connection(entry, root, settings.pass_env, Path(logs))
        try:
            await connection.connect()
            if connection.problem:
                return False, connection.problem
            return True, f"connected, {count(len(connection.tools), 'tool')}"
        finally:
            await connection.close()


def _target(entry: Entry) -> str:
    match entry.written:
        case {"command": command, "args": list(arguments)}:
            return shlex.join(map(str, [command, *arguments]))
        case Mapping():
            return str(entry.written.get("command") or entry.written.get("url") or "")
    return ""


async def _sign_in_or_out(action: str, name: str, root: Path, settings: Settings) -> None:
    from mcp.client.oauth import OAuthError, PreRegistrationRequiredError

    from reins.tools.mcp.transports import saved_sign_in, sign_in

    entry = next((entry for entry in _entries(root, settings)[0] if entry.name == name), None)
    if entry is None:
        raise UsageError(f"No server {name!r} is in use here. See `reins mcp list`.")
    try:
        server = entry.resolve(root)
    except ValueError as error:
        raise UsageError(f"{name} in {entry.file} cannot be used: {error}.") from None
    if server.type == "stdio":
        raise UsageError(f"{name} is a command. Only a server with a URL has a sign-in.")
    try:
        if action == "login":
            await sign_in(server)
            done = "Signed in to"
        else:
            await saved_sign_in(server).delete_tokens()
            done = "Signed out of"
    except PreRegistrationRequiredError:
        raise ReinsError(
            f"{name} does not register clients by itself. Register one there, and add "
            f'"oauth": {{"clientId": "...", "callbackPort": 8080}} to its entry in {entry.file}.'
        ) from None
    except OAuthError as error:
        raise ReinsError(f"The {action} for {name} failed: {error}.") from None
    print(printable(f"{done} {name}."))
