"""The agent that the user is talking to. /clear, /resume and /fork put another in its place."""

import argparse
import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from rich.text import Text

from reins.agent import Agent, run_of
from reins.core.errors import ReinsError
from reins.core.events import Began, latest
from reins.core.lazy import LazyModule
from reins.frontends.flags import agent_from
from reins.tools.mcp import list_menus

if TYPE_CHECKING:
    from reins.frontends.terminal import status_command
else:
    status_command = LazyModule("reins.frontends.terminal.status_command")


class CurrentAgent:
    """Holds the open agent, and the flags and callbacks from which the next one is made."""

    def __init__(self, args: argparse.Namespace, **callbacks: Any) -> None:
        self.args = args
        self._callbacks = callbacks
        self._agent: Agent | None = None
        self._status: status_command.StatusCommand | None = None
        self._listing: asyncio.Task[None] | None = None  # of the MCP servers' menus

    @property
    def is_open(self) -> bool:
        return self._agent is not None

    @property
    def agent(self) -> Agent:
        assert self._agent is not None
        return self._agent

    @property
    def has_history(self) -> bool:
        return self.is_open and latest(Began, self.agent.events) is not None

    def status_line(self, width: int) -> list[Text]:
        """The rows of the user's own status line, if the settings have one."""
        return self._status.rows(width) if self._status else []

    def update_status_line(self, redraw: Callable[[], None]) -> None:
        if self._status:
            self._status.update(redraw)

    def _end_status_line(self) -> None:
        if self._status:
            self._status.close()
        self._status = None

    async def open(self, **overrides: Any) -> None:
        """Replace the agent with a new one, made from the flags and `overrides`.

        It keeps what /effort and /add-dir have set. If it cannot be opened, the old one stays.
        """
        if self._agent:
            now = run_of(self._agent).options
            folders = filter(os.path.isdir, dict.fromkeys(now.add_dir))
            overrides |= {"effort": now.effort, "add_dir": list(folders), "new_session_id": None}
        new = agent_from(self.args, **self._callbacks, **overrides)
        _ = new.events  # opens the session, which may fail
        old, self._agent = self._agent, new
        self._end_status_line()
        if (run := run_of(new)).settings.status_line:
            self._status = status_command.StatusCommand(new, run.root, run.settings)
        await self._close(old)
        self._listing = asyncio.create_task(_list_menus(new))

    async def branch(self, **overrides: Any) -> None:
        """Open another session, and keep the model and the mode that are in use."""
        model, mode = self.agent.model_name, self.agent.mode
        await self.open(**{"session": None, "resume": False, "fork": False} | overrides)
        self.agent.set_mode(mode)
        if self.agent.model_name != model:
            self.agent.set_model(model)

    async def close(self) -> None:
        agent, self._agent = self._agent, None
        self._end_status_line()
        await self._close(agent)

    async def _close(self, agent: Agent | None) -> None:
        if self._listing:
            self._listing.cancel()
        if agent:
            await agent.aclose()


async def _list_menus(agent: Agent) -> None:
    with suppress(ReinsError):  # the first task reports it
        await list_menus(run_of(agent))
