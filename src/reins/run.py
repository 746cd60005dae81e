"""The parts of one running agent. Most functions outside `core` take this and nothing else.

The log is the only state that outlives the process. Whatever else a run holds is a field here.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, AsyncExitStack, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeVar

from msgspec import Struct, field

from reins.core.actions import Mode, Outcome, Proposer
from reins.core.errors import ReinsError, Stop
from reins.core.events import Decided, Event, Events, Noted, Warned, every
from reins.core.model import Model, ModelInfo
from reins.core.options import Options
from reins.core.tokens import size_limits
from reins.models.prompts import PromptBuilder
from reins.models.selection import another_model, model_info_for, require_usable
from reins.permissions import Permissions
from reins.sessions.log import Log
from reins.settings import Settings
from reins.workspace.shell import Shell
from reins.workspace.snapshots import Snapshots

if TYPE_CHECKING:  # a run holds its tools, and a tool is given the run
    from reins.tools.tool import AnyTool

E = TypeVar("E", bound=Event)


class Permit(Struct, frozen=True):
    """The permission to run one call. Only dispatch gives these out."""

    run: "Run"
    decided: Decided
    by: Proposer
    variables: dict[str, str] = {}  # for a command's environment; observers may add to them

    @property
    def call_id(self) -> str:
        return self.decided.call.id


class Observer:
    """Is told of each call that runs, so that dispatch need not know who cares."""

    def around_call(self, permit: Permit) -> AbstractAsyncContextManager[None]:
        """The tool runs inside this."""
        return nullcontext()

    async def after_call(self, permit: Permit, outcome: Outcome) -> None:
        """The call has had its effect, and its result is in the log."""


class Server(Protocol):
    """An MCP server that a run has started."""

    name: str
    resources: dict[str, str]  # once listed: what to type after `@`, and what it is

    @property
    def commands(self) -> dict[str, str]:
        """Once listed, its prompts: what to type after `/`, and what each is for."""

    @property
    def state(self) -> str:
        """Its tools, or why it cannot be used."""


class ActiveTask(Struct):
    """The handles on a task, from its prompt until its end is in the log."""

    work: asyncio.Task[tuple[Stop, str]]  # the part that an interrupt cancels
    ended: Future[None] = field(default_factory=Future)
    interrupted: bool = False

    @property
    def is_ending(self) -> bool:
        return self.interrupted or self.work.done() or bool(self.work.cancelling())


class Run(Struct, kw_only=True, eq=False):
    root: Path  # the workspace, with links resolved
    options: Options  # with the settings' defaults filled in
    settings: Settings
    log: Log
    model: Model
    info: ModelInfo
    shell: Shell
    permissions: Permissions
    snapshots: Snapshots | None  # None if no tool can change a file
    observers: tuple[Observer, ...]
    tools: "dict[str, AnyTool]" = {}
    servers: list[Server] = []
    prompts: PromptBuilder = field(default_factory=PromptBuilder)
    inbox: deque[str] = field(default_factory=deque)  # typed while the agent was working
    warm_ups: list[Callable[[], None]] = []  # see `warm_up`
    background_hooks: set[asyncio.Task[object]] = set()  # `async` hooks that are still running
    exits: AsyncExitStack = field(default_factory=AsyncExitStack)  # unwound when the agent closes
    task: ActiveTask | None = None
    unavailable: list[str] = []  # the models that this task has fallen back from
    started: bool = False  # whether a task has begun in this process
    parent: "Run | None" = None  # of a subagent
    may_use: Callable[[str], bool] | None = None  # an agent type's tools, by their real names

    @property
    def top(self) -> "Run":
        """The run whose log holds the budget, the mode, the snapshots and the checks."""
        return self.parent.top if self.parent else self

    @property
    def events(self) -> Events:
        return self.log.events

    @property
    def mode(self) -> Mode:
        return self.permissions.mode

    @property
    def busy(self) -> bool:
        return self.task is not None and not self.task.work.done()

    @property
    def context_use(self) -> tuple[int, int]:
        """The tokens of the next request, and the number above which Reins makes room."""
        used = self.prompts.estimate(self.prompts.prompt(self.events), self.events)
        return used, size_limits(self.info.window, self.info.max_output).working

    def record(self, event: E) -> E:
        return self.log.append(event)

    def note(self, topic: str, text: str) -> None:
        """Tell the model."""
        self.record(Noted(topic, text))

    def warn(self, text: str) -> None:
        """Tell the user."""
        self.top.record(Warned(text))

    def warn_once(self, text: str, topic: str = "") -> None:
        """Tell the user, unless the session has had this warning, or one on this topic."""
        for earlier in every(Warned, self.top.events):
            if earlier.text == text or (topic and earlier.topic == topic):
                return
        self.top.record(Warned(text, topic))

    def warm_up(self) -> None:
        """Do the preparations in `warm_ups`.

        This is called at the moment when Reins starts to wait: a request has been sent, or a
        command has been started. Any sooner, the work would delay that request or command.
        A failure is passed over: whatever needs the work does it again, and reports it then.
        """
        while self.warm_ups:
            with suppress(ReinsError, OSError):
                self.warm_ups.pop(0)()

    def use_model(self, choice: str | Model) -> None:
        """Go on with another model. Raises `UsageError` if it cannot be used."""
        self.model = self.usable_model(choice)
        self.info = model_info_for(self.model, self.options, self.settings)

    def usable_model(self, choice: str | Model) -> Model:
        """The model of this name, ready for this run. Raises `UsageError` if it cannot be used."""
        model = another_model(self.model, choice, self.options, self.settings)
        require_usable(model, self.options, self.settings)
        return model
