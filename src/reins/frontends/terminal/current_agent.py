"""The agent that the user is talking to. /clear, /resume and /fork put another in its place."""

import argparse
import os
from typing import Any

from reins.agent import Agent
from reins.core.events import Began, latest
from reins.frontends.flags import agent_from


class CurrentAgent:
    """Holds the open agent, and the flags and callbacks from which the next one is made."""

    def __init__(self, args: argparse.Namespace, **callbacks: Any) -> None:
        self.args = args
        self._callbacks = callbacks
        self._agent: Agent | None = None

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

    async def open(self, **overrides: Any) -> None:
        """Replace the agent with a new one, made from the flags and `overrides`.

        It keeps what /effort and /add-dir have set. If it cannot be opened, the old one stays.
        """
        if self._agent:
            now = self._agent.in_effect
            folders = filter(os.path.isdir, dict.fromkeys(now.add_dir))
            overrides |= {"effort": now.effort, "add_dir": list(folders), "new_session_id": None}
        new = agent_from(self.args, **self._callbacks, **overrides)
        _ = new.events  # opens the session, which may fail
        old, self._agent = self._agent, new
        if old:
            await old.aclose()

    async def branch(self, **overrides: Any) -> None:
        """Open another session, and keep the model and the mode that are in use."""
        model, mode = self.agent.model_name, self.agent.mode
        await self.open(**{"session": None, "resume": False, "fork": False} | overrides)
        self.agent.set_mode(mode)
        if self.agent.model_name != model:
            self.agent.set_model(model)

    async def close(self) -> None:
        agent, self._agent = self._agent, None
        if agent:
            await agent.aclose()
