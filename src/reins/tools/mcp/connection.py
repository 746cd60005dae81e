"""The connection to one MCP server. Every failure is turned into a sentence for the user."""

import asyncio
import logging
import os
import re
import shlex
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import anyio
import mcp
from mcp import types
from mcp.client.oauth import AuthorizationRequiredError
from mcp.shared.dispatcher import ProgressFnT
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from reins.core.messages import Json
from reins.core.text import count, shorten
from reins.core.version import VERSION
from reins.tools.mcp import transports
from reins.tools.mcp.config import Entry, Server, plain_name

START_SECONDS = 15.0  # unless MCP_TIMEOUT says otherwise
CALL_SECONDS = 600.0  # unless the server's `timeout` or MCP_TOOL_TIMEOUT does
MAX_TOOL_PAGES = 100
MAX_MENU_PAGES = 10  # of prompts or resources; a resource past these can still be named

T = TypeVar("T")

# With no handler, each stray line from a server would print a traceback over the user's screen.
for _logger in ("mcp", "client"):
    logging.getLogger(_logger).addHandler(logging.NullHandler())


class Unavailable(Exception):
    """The server gave no result. The message says why."""


class Connection:
    """Starts one server, lists its tools, calls them, and reconnects when needed.

    The client lives in a task of its own, because the task that enters it must also leave it.
    """

    def __init__(self, entry: Entry, root: Path, pass_env: Sequence[str], logs: Path) -> None:
        self.entry, self.name = entry, plain_name(entry.name)
        self.any_tool = f"mcp__{self.name}__"  # only a rule for the whole server covers this name
        self.tools: list[types.Tool] = []  # as last listed; they outlast a lost connection
        self.prompts: dict[str, types.Prompt] = {}  # by the name of the command; see `list_menu`
        self.resources: dict[str, str] = {}  # what to type after `@`, and what it is
        self.instructions = ""
        self._root, self._pass_env = entry.folder or root, pass_env
        self._stderr_file = logs / f"{self.name}.log"
        self._server = Server()
        self._statuses: list[int] = []
        self._client: mcp.Client | None = None
        self._failure = ""
        self._settled = asyncio.Event()  # set once it has connected or failed
        self._holder: tuple[asyncio.Task[None], anyio.CancelScope] | None = None

    @property
    def starting(self) -> bool:
        return self._holder is not None and not self._settled.is_set()

    @property
    def problem(self) -> str:
        """Why the server cannot be used. Empty while it is connected."""
        if self._client:
            return ""
        if self.starting:
            slow = f"has not answered in {start_seconds():g} s (MCP_TIMEOUT, in ms, sets the wait)"
            return self._sentence(slow)
        return self._sentence(self._failure)

    @property
    def state(self) -> str:
        names = shorten(", ".join(sorted(tool.name for tool in self.tools)), 300)
        parts = [f"connected, {count(len(self.tools), 'tool')}: {names}".rstrip(": ")]
        for found, noun in ((self.prompts, "prompt"), (self.resources, "resource")):
            if found:
                parts.append(count(len(found), noun))
        return self.problem or "; ".join(parts)

    @property
    def commands(self) -> dict[str, str]:
        """The prompts' descriptions, each after the hint of what to type."""
        return {
            name: f"{usage(prompt)} {prompt.description or prompt.title or ''}".strip()
            for name, prompt in self.prompts.items()
        }

    async def connect(self) -> None:
        """Start it if need be, and wait a while. A slow one goes on starting after that."""
        if not self._client and not self.starting:
            self._settled, scope, before = asyncio.Event(), anyio.CancelScope(), self._holder
            self._holder = (
                asyncio.create_task(self._keep_connected(scope, self._settled, before)),
                scope,
            )
        with suppress(TimeoutError):
            await asyncio.wait_for(self._settled.wait(), start_seconds())

    async def refresh(self) -> None:
        """List the tools again, since they may change. If that fails, the old list stays."""
        if self.starting:
            await self.connect()
        elif self._client:
            with suppress(Exception):
                self.tools = await asyncio.wait_for(_list_tools(self._client), start_seconds())

    async def list_menu(self) -> None:
        """List what the user can type: prompts and resources. No task waits for this."""
        await asyncio.gather(self.list_prompts(), self._list_resources())

    async def list_prompts(self) -> None:
        if (client := self._client) and client.server_capabilities.prompts:
            prompts = await _pages(client.list_prompts, "prompts")
            self.prompts = {
                f"mcp__{self.name}__{re.sub(r'[^A-Za-z0-9_.-]', '_', each.name)}": each
                for each in prompts
            }

    async def _list_resources(self) -> None:
        if (client := self._client) and client.server_capabilities.resources:
            fixed = await _pages(client.list_resources, "resources")
            templates = await _pages(client.list_resource_templates, "resource_templates")
            named = [(str(each.uri), each) for each in fixed]
            named += [(each.uri_template, each) for each in templates]
            self.resources = {
                f"{self.entry.name}:{uri}": each.description or each.name for uri, each in named
            }

    async def call(self, tool: str, arguments: Json, progress: ProgressFnT) -> types.CallToolResult:
        """Call a tool. Raises `Unavailable` if no result comes."""
        return await self.request(
            lambda client: client.call_tool(tool, arguments, progress_callback=progress)
        )

    async def request(self, send: Callable[[mcp.Client], Awaitable[T]]) -> T:
        """Make one call to the server. Raises `Unavailable` if no result comes.

        A call that may have arrived is never sent twice. The next one connects afresh.
        """
        limit = (self._server.timeout or 0) / 1000 or _seconds("MCP_TOOL_TIMEOUT", CALL_SECONDS)
        for may_repeat in (True, False):
            await self.connect()
            if (client := self._client) is None:
                raise Unavailable(self.problem)
            try:
                async with asyncio.timeout(limit):
                    return await send(client)
            except TimeoutError:
                trouble = f"gave no result in {limit:g} s. The call's effects are unknown"
            except (ConnectionClosedError, SessionNotFoundError) as error:
                if self._client is client:
                    self._client = None
                if may_repeat and isinstance(error, SessionNotFoundError):  # it never ran
                    continue
                trouble = (
                    f"{self._explain(error)}. The call's effects are unknown. "
                    "The next call connects again"
                )
            except Exception as error:
                trouble = self._explain(error)
            break
        raise Unavailable(self._sentence(trouble))

    async def close(self) -> None:
        await _stop(self._holder)

    async def _keep_connected(
        self,
        scope: anyio.CancelScope,
        settled: asyncio.Event,
        before: tuple[asyncio.Task[None], anyio.CancelScope] | None,
    ) -> None:
        await _stop(before)
        failure = "was closed"
        try:
            with scope:
                async with self._new_client() as client:
                    self.tools = await _list_tools(client)
                    self._client, self.instructions = client, client.instructions or ""
                    settled.set()
                    await anyio.sleep_forever()
        except Exception as error:
            failure = self._explain(error)
        finally:
            self._client, self._failure = None, failure
            settled.set()

    def _new_client(self) -> mcp.Client:
        try:
            server = self._server = self.entry.resolve(self._root)
        except ValueError as error:
            raise Unavailable(f"in {self.entry.file} cannot be used: {error}") from None
        if server.type == "stdio":
            transport = transports.over_stdio(
                server, self._root, self._pass_env, self._stderr_file, self.entry.variables
            )
        else:
            transport = transports.over_http(server, self._statuses)
        return mcp.Client(
            transport,
            client_info=types.Implementation(name="reins", version=VERSION),
            mode="legacy" if server.type == "sse" else "auto",
            validate_tool_results=False,  # the call has had its effect, so show whatever came
            cache=None,
        )

    def _explain(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        match error:
            case Unavailable():
                return str(error)
            case AuthorizationRequiredError():
                return f"needs you to sign in: reins mcp login {shlex.quote(self.entry.name)}"
            case OSError(filename=str(name)):
                return f"could not start: {name}: {error.strerror}"
            case ConnectionClosedError():
                return f"closed the connection{self._stderr_tail()}"
            case MCPError() if self._statuses and self._statuses[0] >= 400:
                return f"answered HTTP {self._statuses[0]}: {shorten(str(error), 1000)}"
            case MCPError():
                return f"answered with an error: {shorten(str(error), 1000)}"
        # The address may hold a variable's value.
        said = str(error).replace(self._server.url or "\0", "its address")
        return f"failed: {shorten(said, 300) or type(error).__name__}"

    def _stderr_tail(self) -> str:
        with suppress(OSError), self._stderr_file.open("rb") as file:
            file.seek(max(0, self._stderr_file.stat().st_size - 600))
            if said := shorten(file.read(600).decode(errors="replace"), 600):
                return f', after saying "{said}"'
        return ""

    def _sentence(self, trouble: str) -> str:
        return f"The MCP server {self.entry.name} {trouble.rstrip('.')}."


def usage(prompt: types.Prompt) -> str:
    """What to type after a prompt's name, such as `<city> [state]`."""
    arguments = prompt.arguments or []
    return " ".join(f"<{each.name}>" if each.required else f"[{each.name}]" for each in arguments)


def start_seconds() -> float:
    return _seconds("MCP_TIMEOUT", START_SECONDS)


def _seconds(variable: str, default: float) -> float:
    """Read an environment variable that is in milliseconds, and return seconds."""
    given = os.environ.get(variable, "")
    if given.isdecimal() and int(given):
        return int(given) / 1000
    return default


async def _stop(holder: tuple[asyncio.Task[None], anyio.CancelScope] | None) -> None:
    """End the task that holds a client.

    It cancels the scope, since `Task.cancel` would also cut short the shutdown of the process.
    """
    if holder:
        task, scope = holder
        scope.cancel()
        await asyncio.wait([task])


async def _list_tools(client: mcp.Client) -> list[types.Tool]:
    if not client.server_capabilities.tools:
        return []
    tools: list[types.Tool] = []
    cursor = None
    for _ in range(MAX_TOOL_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if not (cursor := page.next_cursor):
            break
    return tools


async def _pages(fetch: Callable[..., Awaitable[Any]], field: str) -> list[Any]:
    """The items of a list for a menu: as many as the server gives in time, and without an error."""
    items, cursor = [], None
    with suppress(Exception):
        async with asyncio.timeout(start_seconds()):
            for _ in range(MAX_MENU_PAGES):
                page = await fetch(cursor=cursor)
                items += getattr(page, field)
                if not (cursor := page.next_cursor):
                    break
    return items
