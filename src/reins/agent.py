"""The agent, as programs and front ends use it."""

import asyncio
from collections.abc import AsyncIterator
from pathlib import Path
from typing import TYPE_CHECKING, Self, get_args

from msgspec.structs import replace

from reins import checks, hooks
from reins.assembly.event_loops import LoopThread, close_when_dropped
from reins.assembly.opening import open_run
from reins.assembly.validation import validate
from reins.changes import tracking
from reins.context.briefing import load_tools, tell_mode
from reins.context.instructions import describe_memory
from reins.context.skills import slash_commands
from reins.core.actions import Mode, Outcome
from reins.core.errors import UsageError
from reins.core.events import Event, Events, ModeSet, Rewound, this_task
from reins.core.evidence import Conclusion
from reins.core.lazy import LazyModule
from reins.core.messages import Delta, UserText
from reins.core.model import Model
from reins.core.options import Options
from reins.core.result import Result, result_of
from reins.core.snapshots import Reversal
from reins.core.summary import Summary
from reins.core.typed_output import parse_answer
from reins.core.verdict import current_verdict
from reins.dispatch import propose
from reins.models.selection import require_usable
from reins.run import ActiveTask, Run
from reins.sessions.log import Log
from reins.task import perform

if TYPE_CHECKING:
    from reins.changes import undo as undoing
    from reins.context.compaction import compacting
    from reins.permissions import overview
    from reins.strategies import referee
else:
    undoing = LazyModule("reins.changes.undo")
    compacting = LazyModule("reins.context.compaction.compacting")
    overview = LazyModule("reins.permissions.overview")
    referee = LazyModule("reins.strategies.referee")

MAX_PROMPT_LENGTH = 10_000_000  # characters


class Agent(Options, kw_only=True, dict=True, weakref=True, eq=False):
    """One session with a model. It takes the command line's flags as keywords.

    Each call of `run` is one task, and goes on from the ones before. Use it in a `with` or
    `async with` block, or call `close`, to end its processes and release the session.
    """

    def __post_init__(self) -> None:
        validate(self)
        self._opened: Run | None = None
        self._closed: Log | None = None
        self._thread: LoopThread | None = None

    @property
    def _run(self) -> Run:
        """The agent's parts. The session is opened on first use."""
        if self._opened is None:
            self._opened = open_run(self, self._closed)
            close_when_dropped(self, self._opened)
        return self._opened

    @property
    def _log(self) -> Log:
        """The session's log. A closed agent can still be read, and that opens nothing."""
        if self._closed and not self._opened:
            return self._closed
        return self._run.log

    # Tasks

    async def arun(self, prompt: str, *, attached: UserText | None = None) -> Result:
        """Do one task. A limit, an interrupt or a failing model is a result, not an exception.

        `attached` follows the prompt as it is: an `@path` in it stays text.
        """
        await self._let_task_end()
        run = self._ready_for(prompt)
        ended = await perform(run, prompt, attached)
        if (caller := asyncio.current_task()) and caller.cancelling():
            raise asyncio.CancelledError  # held back until the log was complete
        result = result_of(this_task(run.events), ended, run.log.id, str(run.log.path))
        if self.output is not None and result.stop == "answered":
            return replace(result, output=parse_answer(self.output, result.text))
        return result

    def run(self, prompt: str) -> Result:
        """As `arun`, for code that is not async. It also works inside a running event loop."""
        if not self._ending_task():  # `arun` waits for that one
            self._ready_for(prompt)
        self._thread = self._thread or LoopThread(self, self._run.exits.aclose)
        return self._thread.wait_for(self.arun(prompt), on_interrupt=self.interrupt)

    async def stream(self, prompt: str) -> AsyncIterator[Event | Delta | Result]:
        """Do one task, yielding its events and deltas as they come, and last its `Result`."""
        queue: asyncio.Queue[Event | Delta | None] = asyncio.Queue()
        await self._let_task_end()
        listeners = self._ready_for(prompt).log.listeners
        listeners.append(queue.put_nowait)
        task = asyncio.create_task(self.arun(prompt))
        task.add_done_callback(lambda _: queue.put_nowait(None))
        try:
            while (item := await queue.get()) is not None:
                yield item
            yield await task
        finally:
            listeners.remove(queue.put_nowait)
            task.cancel()
            await asyncio.wait([task])

    def send(self, message: str) -> None:
        """Add a message to the running task. The model reads it with its next request."""
        self._run.inbox.append(message)

    @property
    def unread(self) -> tuple[str, ...]:
        """What was sent, and has yet to reach the model."""
        return tuple(self._run.inbox)

    def unsend(self) -> tuple[str, ...]:
        """Take back the unread messages."""
        unread = self.unread
        self._run.inbox.clear()
        return unread

    def interrupt(self) -> bool:
        """Stop the running task, from any thread. False if there is none."""
        task = self._opened.task if self._opened else None
        if task is None or task.work.done():
            return False
        task.interrupted, work = True, task.work
        work.get_loop().call_soon_threadsafe(lambda: work.cancelling() or work.cancel())
        return True

    def _ready_for(self, prompt: str) -> Run:
        """The run, once the prompt and the models are known to be usable."""
        if not (prompt and prompt.strip()):
            raise UsageError("The prompt is empty. Say what to do.")
        if len(prompt) > MAX_PROMPT_LENGTH:
            raise UsageError(
                f"The prompt is longer than {MAX_PROMPT_LENGTH:,} characters. Put the text in a "
                "file and name the file."
            )
        run = self._idle()
        require_usable(run.model, run.options, run.settings)
        for other in filter(None, (run.options.escalate_to, *run.options.fallback_model)):
            run.usable_model(other)
        if run.options.referee:
            referee.require_possible(run)
        return run

    def _ending_task(self) -> ActiveTask | None:
        """The task that has been interrupted or has stopped, but whose end is not yet logged."""
        if self._opened and (task := self._opened.task) and task.is_ending:
            return task
        return None

    async def _let_task_end(self) -> None:
        """Wait for such a task. Its `Ended` must not land inside the next task."""
        if task := self._ending_task():
            await asyncio.shield(asyncio.wrap_future(task.ended))

    def _idle(self) -> Run:
        """The run. Raises `UsageError` if it is in the middle of a task."""
        if self._run.busy:
            raise UsageError("This agent is busy with a task. Wait for it, or use `send`.")
        return self._run

    async def _idle_soon(self) -> Run:
        """As `_idle`, but it waits for a task that is only ending."""
        await self._let_task_end()
        return self._idle()

    # The session

    @property
    def events(self) -> Events:
        """The whole record so far."""
        return self._log.events

    @property
    def session_id(self) -> str:
        return self._log.id

    @property
    def session_file(self) -> Path:
        return self._log.path

    @property
    def model_name(self) -> str:
        return self._run.model.name

    @property
    def mode(self) -> Mode:
        return self._run.mode

    @property
    def window(self) -> int:
        """How many tokens the model can read at once."""
        return self._run.info.window

    @property
    def verdict(self) -> str:
        """The latest task's verdict as of the last `look`, or "stale", or "no_check"."""
        return current_verdict(self.events, self._run.options)

    async def look(self) -> None:
        """Take note of the files as they are now, so that `verdict` knows of the user's edits."""
        await tracking.snapshot_now(await self._idle_soon())

    def commands(self) -> dict[str, str]:
        """The skills, commands and MCP prompts that a prompt can start with, and what for."""
        found = {name: skill.description for name, skill in slash_commands(self._run).items()}
        for server in self._run.servers:
            found |= server.commands
        return found

    def describe_memory(self) -> str:
        """The instructions that the model is given, and what they cost."""
        return describe_memory(self._idle())

    def describe_permissions(self) -> str:
        """The mode, the sandbox and every rule with its source."""
        run = self._run
        return overview.overview(run.permissions.facts(for_command=True), run.options, run.settings)

    def set_model(self, model: str | Model) -> None:
        """Go on with another model, of any provider."""
        self._idle().use_model(model)

    def set_effort(self, effort: str | None) -> None:
        """Change how hard the model thinks, from the next request on. None is its default."""
        self._run.options.effort = effort

    def set_mode(self, mode: Mode) -> None:
        """Change the permission mode. It holds from the next call on, also during a task."""
        if mode not in get_args(Mode):
            raise UsageError(
                f"There is no mode {mode!r}. Choose from: {', '.join(get_args(Mode))}."
            )
        self._run.settings.locks.require_mode(mode)
        if mode != self.mode:
            self._run.record(ModeSet(mode))
            if self._run.busy:
                tell_mode(self._run)

    async def shell(self, command: str) -> Outcome:
        """Run a command as the user, outside the sandbox, and show the model its output."""
        run = await self._idle_soon()
        await load_tools(run)
        outcome = await propose(run, "Bash", {"command": command}, by="user")
        run.note("shell", f"The user ran `{command}`:\n{outcome.text}")
        return outcome

    async def verify(self) -> Conclusion:
        """Run the session's check on the files as they are now."""
        await checks.verify(await self._idle_soon())
        return await checks.conclude(self._run, "answered")

    async def diff(self, *, whole_session: bool = False) -> str:
        """What the latest task changed."""
        return await undoing.diff(self._run, whole_session=whole_session)

    async def undo(
        self,
        *,
        redo: bool = False,
        dry_run: bool = False,
        background: bool = False,
        force: bool = False,
    ) -> Reversal:
        """Revert the latest task's changes to the files. Repeated, it goes further back."""
        return await undoing.undo(
            await self._idle_soon(), redo=redo, dry_run=dry_run, background=background, force=force
        )

    async def rewind(
        self, seq: int, *, conversation: bool = True, files: bool = True
    ) -> Reversal | None:
        """Go back to just before the event with this `seq`."""
        run = await self._idle_soon()
        reversal = None
        if files:
            reversal = await undoing.revert_since(run, seq)
        if conversation:
            run.record(Rewound(seq))
        return reversal

    async def compact(self, focus: str = "") -> Summary:
        """Replace the history with a checked summary."""
        return await compacting.compact(await self._idle_soon(), focus)

    async def handoff(self) -> str:
        """Markdown from which a fresh session can go on."""
        return await compacting.handoff(await self._idle_soon())

    # Closing

    async def aclose(self) -> None:
        run, self._opened = self._opened, None
        if run is None:
            return
        self._closed = run.log
        async with run.exits:
            if run.started:
                await hooks.session_end(run)

    def close(self) -> None:
        if self._opened:
            thread = self._thread or LoopThread(self, self._opened.exits.aclose)
            thread.wait_for(self.aclose())
            thread.stop()
        self._thread = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


def run_of(agent: Agent) -> Run:
    """An agent's parts, for Reins's own front ends. Unlike `Agent`'s names, they may change."""
    return agent._run
