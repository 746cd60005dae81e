"""The protocol's methods. Each finds its `Session` and calls it."""

import argparse
import asyncio
import os
import signal
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec import convert

from reins.core.actions import Mode
from reins.core.errors import UsageError
from reins.core.messages import Json
from reins.core.text import shorten
from reins.core.version import VERSION
from reins.frontends.acp.forms import can_show_forms
from reins.frontends.acp.prompts import Block
from reins.frontends.acp.rpc import Connection, Params, take_stdio
from reins.frontends.acp.session import Session
from reins.frontends.flags import root_of
from reins.sessions.store import list_sessions

INITIALIZE_RESULT = {
    "protocolVersion": 1,  # whichever the editor offers
    "agentInfo": {"name": "reins", "title": "Reins", "version": VERSION},
    "agentCapabilities": {
        "loadSession": True,
        "promptCapabilities": {"image": True, "embeddedContext": True},
        "mcpCapabilities": {"http": True, "sse": True},
        "sessionCapabilities": {"list": {}, "resume": {}, "close": {}, "additionalDirectories": {}},
    },
    "authMethods": [],  # keys come from the environment
}


class _Pair(Params, frozen=True):
    name: str
    value: str


class _McpServer(Params, frozen=True):
    name: str
    type: str = "stdio"
    command: str = ""
    args: tuple[str, ...] = ()
    env: tuple[_Pair, ...] = ()
    url: str = ""
    headers: tuple[_Pair, ...] = ()

    def as_config(self) -> Json:
        """Return the server's entry in the form of `.mcp.json`."""
        if self.type == "stdio":
            env = {pair.name: pair.value for pair in self.env}
            return {"command": self.command, "args": list(self.args), "env": env}
        headers = {pair.name: pair.value for pair in self.headers}
        return {"type": self.type, "url": self.url, "headers": headers}


class _New(Params, frozen=True):
    cwd: str
    mcp_servers: list[_McpServer] | None = None
    additional_directories: list[str] | None = None


class _Load(_New, frozen=True, kw_only=True):
    session_id: str


class _List(Params, frozen=True):
    cwd: str | None = None


class _InSession(Params, frozen=True):
    session_id: str


class _Prompt(_InSession, frozen=True):
    prompt: list[Block]


class _SetMode(_InSession, frozen=True):
    mode_id: Mode


async def serve(args: argparse.Namespace) -> None:
    """Serve an editor on stdio until it disconnects or a signal arrives."""
    connection = Connection(*take_stdio())
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, connection.stop)
    server = _Server(connection, args)
    try:
        await connection.serve(
            {
                "initialize": server.initialize,
                "session/new": server.new,
                "session/load": server.load,
                "session/resume": server.resume,
                "session/list": server.list,
                "session/prompt": server.prompt,
                "session/cancel": server.cancel,
                "session/set_mode": server.set_mode,
                "session/close": server.close,
            }
        )
    finally:
        await asyncio.gather(*(session.close() for session in server.sessions.values()))


class _Server:
    """Holds the open sessions, and has one method for each of the protocol's."""

    def __init__(self, connection: Connection, args: argparse.Namespace) -> None:
        self._connection, self._args = connection, args
        self.sessions: dict[str, Session] = {}
        self._has_forms = False

    async def initialize(self, params: Any) -> Json:
        self._has_forms = can_show_forms(params)
        return INITIALIZE_RESULT

    async def new(self, params: Any) -> Json:
        session = self._open(convert(params, _New), resume=False)
        return {"sessionId": session.id, "modes": session.modes()}

    async def resume(self, params: Any) -> Json:
        given = convert(params, _Load)
        if given.session_id in self.sessions:  # it is opened anew, with the servers now given
            await self.close(params)
        if all(known.id != given.session_id for known in list_sessions(_folder(given.cwd))):
            raise UsageError(f"There is no session {given.session_id!r} in {given.cwd}.")
        return {"modes": self._open(given, resume=given.session_id).modes()}

    async def load(self, params: Any) -> Json:
        answer = await self.resume(params)
        self._session(params).replay()
        return answer

    async def list(self, params: Any) -> Json:
        cwd = convert(params, _List).cwd
        root = _folder(cwd) if cwd else root_of(self._args)
        sessions = [
            {
                "sessionId": listing.id,
                "cwd": cwd or str(root),
                "title": listing.name or shorten(listing.title, 80),
                "updatedAt": datetime.fromtimestamp(listing.updated, UTC).isoformat(),
            }
            for listing in list_sessions(root)
        ]
        return {"sessions": sessions}

    async def prompt(self, params: Any) -> Json:
        return await self._session(params).prompt(convert(params, _Prompt).prompt)

    async def cancel(self, params: Any) -> Json:
        self._session(params).cancel()
        return {}

    async def set_mode(self, params: Any) -> Json:
        self._session(params).agent.set_mode(convert(params, _SetMode).mode_id)
        return {}

    async def close(self, params: Any) -> Json:
        await self.sessions.pop(self._session(params).id).close()
        return {}

    def _session(self, params: Any) -> Session:
        if (which := convert(params, _InSession).session_id) not in self.sessions:
            raise UsageError(f"The session {which!r} is not open. Start or load it first.")
        return self.sessions[which]

    def _open(self, given: _New, resume: str | bool) -> Session:
        servers = {server.name: server.as_config() for server in given.mcp_servers or ()}
        mcp_config = list(self._args.mcp_config)
        if servers:
            mcp_config.append({"mcpServers": servers})
        session = Session(
            self._connection,
            self._args,
            cwd=_folder(given.cwd),
            has_forms=self._has_forms,
            resume=resume,
            mcp_config=mcp_config,
            add_dir=[*self._args.add_dir, *map(_folder, given.additional_directories or ())],
        )
        self.sessions[session.id] = session
        asyncio.get_running_loop().call_soon(session.offer_commands)  # once the editor has its id
        return session


def _folder(path: str) -> Path:
    if not (os.path.isabs(path) and os.path.isdir(path)):
        raise UsageError(f"{path!r} is not the absolute path of a folder.")
    return Path(path).resolve()
