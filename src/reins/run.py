"""The parts of one running agent. Most functions outside `core` take this and nothing else."""

import asyncio
from collections import deque
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from msgspec import Struct, field

from reins.core.actions import Mode
from reins.core.errors import Stop
from reins.core.events import Event, Events, ModeSet, Noted, Warned, latest
from reins.core.options import Options
from reins.models.model import Model, ModelInfo
from reins.sessions.log import Log
from reins.settings import Settings
from reins.workspace.shell import Shell
from reins.workspace.snapshots import Snapshots

if TYPE_CHECKING:
    from reins.tools.tool import AnyTool

E = TypeVar("E", bound=Event)


class Run(Struct, kw_only=True, eq=False, weakref=True):
    root: Path  # the workspace, with links resolved
    options: Options  # with the settings' defaults filled in
    settings: Settings
    log: Log
    model: Model
    info: ModelInfo
    shell: Shell
    snapshots: Snapshots | None  # None if no tool can change a file
    tools: "dict[str, AnyTool]" = {}
    granted: list[str] = []  # rules that the user has allowed with "always" since the start
    inbox: deque[str] = field(default_factory=deque)  # typed while the agent was working
    exits: AsyncExitStack = field(default_factory=AsyncExitStack)  # unwound when the agent closes
    asking: asyncio.Lock = field(default_factory=asyncio.Lock)  # held while the user is asked
    working: asyncio.Task[tuple[Stop, str]] | None = None  # cancel it to interrupt
    started: bool = False  # whether a task has begun in this process
    parent: "Run | None" = None  # of a subagent
    read_only: bool = False  # a subagent that may change nothing, whatever the mode

    @property
    def top(self) -> "Run":
        """The run whose log holds the budget, the mode, the snapshots and the checks."""
        return self.parent.top if self.parent else self

    @property
    def events(self) -> Events:
        return self.log.events

    @property
    def mode(self) -> Mode:
        chosen = latest(ModeSet, self.top.events)
        return chosen.mode if chosen else "sandbox"

    @property
    def busy(self) -> bool:
        return self.working is not None and not self.working.done()

    def record(self, event: E) -> E:
        return self.log.append(event)

    def note(self, topic: str, text: str) -> None:
        """Tell the model."""
        self.record(Noted(topic, text))

    def warn(self, text: str) -> None:
        """Tell the user."""
        self.top.record(Warned(text))
