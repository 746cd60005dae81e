"""The agent, as programs and front ends use it."""

import asyncio
from collections.abc import AsyncIterator
from pathlib import Path
from typing import TYPE_CHECKING, Self, get_args

from msgspec.structs import replace

from reins import checks, hooks, permissions
from reins.assembly.opening import close_when_dropped, open_run, validate
from reins.changes import tracking
from reins.context.briefing import equip, tell_mode
from reins.core.actions import Mode, Outcome
from reins.core.errors import UsageError
from reins.core.events import Event, Events, ModeSet, Rewound, this_task
from reins.core.evidence import Conclusion
from reins.core.messages import Delta, UserText
from reins.core.options import Options
from reins.core.result import Result, result_of
from reins.core.snapshots import Reversal
from reins.core.summary import Summary
from reins.core.typed_output import parse_answer
from reins.core.verdict import current_verdict
from reins.dispatch import propose
from reins.models.model import Model
from reins.models.selection import another_model, require_usable, use_model
from reins.run import Run
from reins.sessions.log import Log
from reins.task import perform

if TYPE_CHECKING:
    from reins.assembly.loop_thread import LoopThread

LONGEST_PROMPT = 10_000_000  # characters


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
        if self._opened is None:
            self._opened = open_run(self, self._closed)
            close_when_dropped(self, self._opened)
        return self._opened

    @property
    def _log(self) -> Log:
        """A closed agent can still be read, and that opens nothing."""
        return self._closed if self._closed and not self._opened else self._run.log

    # Tasks

    async def arun(self, prompt: str, *, attached: UserText | None = None) -> Result:
        """Do one task. A limit, an interrupt or a failing model is a result, not an exception.

        `attached` follows the prompt as it is: an `@path` in it stays text.
        """
        run = self._ready_for(prompt)
        ended = await perform(run, prompt, attached)
        if (caller := asyncio.current_task()) and caller.cancelling():
            raise asyncio.CancelledError  # the log is complete; now the caller's wish holds
        result = result_of(this_task(run.events), ended, run.log.id, str(run.log.path))
        if self.output is not None and result.stop == "answered":
            return replace(result, output=parse_answer(self.output, result.text))
        return result

    def run(self, prompt: str) -> Result:
        """As `arun`, for code that is not async. It also works inside a running event loop."""
        from reins.assembly.loop_thread import LoopThread

        self._ready_for(prompt)
        self._thread = self._thread or LoopThread(self, self._run.exits.aclose)
        return self._thread.wait_for(self.arun(prompt), on_interrupt=self.interrupt)

    async def stream(self, prompt: str) -> AsyncIterator[Event | Delta | Result]:
        """Do one task, yielding its events and deltas as they come, and last its `Result`."""
        queue: asyncio.Queue[Event | Delta | None] = asyncio.Queue()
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
        working = self._opened and self._opened.working
        if not working or working.done():
            return False
        working.get_loop().call_soon_threadsafe(lambda: working.cancelling() or working.cancel())
        return True

    def _ready_for(self, prompt: str) -> Run:
        if not (prompt and prompt.strip()):
            raise UsageError("The prompt is empty. Say what to do.")
        if len(prompt) > LONGEST_PROMPT:
            raise UsageError(
                f"The prompt is longer than {LONGEST_PROMPT:,} characters. Put the text in a file "
                "and name the file."
            )
        run = self._idle()
        require_usable(run.model, run.options, run.settings)
        if run.options.escalate_to:
            require_usable(another_model(run, run.options.escalate_to), run.options, run.settings)
        return run

    def _idle(self) -> Run:
        if self._run.busy:
            raise UsageError("This agent is busy with a task. Wait for it, or use `send`.")
        return self._run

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
        return current_verdict(self.events, allow_test_changes=self._run.options.allow_test_changes)

    async def look(self) -> None:
        """Take note of the files as they are now, so that `verdict` knows of the user's edits."""
        await tracking.look(self._idle())

    def commands(self) -> dict[str, str]:
        """The skills and custom commands that a prompt can start with, and what each is for."""
        from reins.context.skills import slash_commands

        return {name: skill.description for name, skill in slash_commands(self._run).items()}

    def describe_memory(self) -> str:
        """The instructions that the model is given, and what they cost."""
        from reins.context.instructions import describe_memory

        return describe_memory(self._idle())

    def describe_permissions(self) -> str:
        """The mode, the sandbox and every rule with its source."""
        return permissions.describe(self._run)

    def set_model(self, model: str | Model) -> None:
        """Go on with another model, of any provider."""
        use_model(self._idle(), model)

    def set_mode(self, mode: Mode) -> None:
        """It holds from the next call on, also in the middle of a task."""
        if mode not in get_args(Mode):
            raise UsageError(
                f"There is no mode {mode!r}. Choose from: {', '.join(get_args(Mode))}."
            )
        if mode != self.mode:
            self._run.record(ModeSet(mode))
            if self._run.busy:
                tell_mode(self._run)

    async def shell(self, command: str) -> Outcome:
        """Run a command as the user, outside the sandbox, and show the model its output."""
        run = self._idle()
        await equip(run)
        outcome = await propose(run, "Bash", {"command": command}, by="user")
        run.note("shell", f"The user ran `{command}`:\n{outcome.text}")
        return outcome

    async def verify(self) -> Conclusion:
        """Run the session's check on the files as they are now."""
        await checks.check_now(self._idle())
        return await checks.conclude(self._run, "answered")

    async def diff(self, *, whole_session: bool = False) -> str:
        """What the latest task changed."""
        from reins.changes.undo import diff

        return await diff(self._run, whole_session=whole_session)

    async def undo(
        self,
        *,
        redo: bool = False,
        dry_run: bool = False,
        background: bool = False,
        force: bool = False,
    ) -> Reversal:
        """Revert the latest task's changes to the files. Repeated, it goes further back."""
        from reins.changes.undo import undo

        return await undo(
            self._idle(), redo=redo, dry_run=dry_run, background=background, force=force
        )

    async def rewind(
        self, seq: int, *, conversation: bool = True, files: bool = True
    ) -> Reversal | None:
        """Go back to just before the event with this `seq`."""
        from reins.changes.undo import revert_since

        run = self._idle()
        reversal = await revert_since(run, seq) if files else None
        if conversation:
            run.record(Rewound(seq))
        return reversal

    async def compact(self, focus: str = "") -> Summary:
        """Replace the history with a checked summary."""
        from reins.context.compaction.compacting import compact

        return await compact(self._idle(), focus)

    async def handoff(self) -> str:
        """Markdown from which a fresh session can go on."""
        from reins.context.compaction.compacting import handoff

        return await handoff(self._idle())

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
        from reins.assembly.loop_thread import LoopThread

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
