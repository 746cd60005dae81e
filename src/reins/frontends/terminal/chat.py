"""The conversation at the terminal: take a line, do what it says, and take the next."""

import argparse
import asyncio
import time
import traceback
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from rich.text import Text

from reins.agent import run_of
from reins.core.actions import Answer, Mode, Query, Question
from reins.core.errors import LIMITS, MODEL_STOPS, ReinsError
from reins.core.events import Event, ModeSet, every
from reins.core.lazy import LazyModule
from reins.core.messages import Delta, UserText
from reins.core.result import Result
from reins.frontends.terminal import blocks, questions
from reins.frontends.terminal.commands import CommandRunner, runs_during_task
from reins.frontends.terminal.current_agent import CurrentAgent
from reins.frontends.terminal.paint import BAD, DIM, WARNING
from reins.frontends.terminal.screen import Controls, Screen
from reins.frontends.terminal.status import progress_rows, status_rows
from reins.frontends.terminal.transcript import Transcript
from reins.sessions.store import project_root

if TYPE_CHECKING:
    from reins.frontends.terminal import plans
else:
    plans = LazyModule("reins.frontends.terminal.plans")

_MODE_CYCLE: tuple[Mode, ...] = ("sandbox", "manual", "acceptEdits", "plan")
_MIN_STALE_CHECK_INTERVAL = 1.5  # seconds
_SECOND_CTRL_C = 2.0  # seconds in which it leaves


class Chat:
    """Joins the agent to a screen. It is the screen's `Controls`, and gets the agent's events."""

    def __init__(self, args: argparse.Namespace, screen: Callable[[Controls], Screen]) -> None:
        self.root = project_root(args.cwd)
        self.screen = screen(self)
        self.page = self.screen.page
        self.transcript = Transcript(self.page, self.root, args.verbose)
        self.current = CurrentAgent(
            args, on_event=self._show, approve=self._approve, ask_user=self._ask_user
        )
        self._commands = CommandRunner(
            self.current, self.screen, self.transcript, self.run_task, self.leave
        )
        self.piped: UserText | None = None  # it goes with the first task
        self.exit_code = 0
        self._lines: deque[str] = deque()  # sent by the user, and not yet handled
        self._arrived = asyncio.Event()
        self._main: asyncio.Task[None] | None = None  # None again once the user leaves
        self._job: asyncio.Task[None] | None = None  # it handles the current line
        self._job_began = 0.0
        self._in_task = False
        self._leave_until = 0.0  # the time until which Ctrl-C leaves
        self._side_commands: set[asyncio.Task[None]] = set()  # run during a task
        self._status: tuple[object, list[Text]] = (None, [])  # a cache key and its rows

    async def run(self, start_up: Callable[["Chat"], Awaitable[None]], prompt: str) -> None:
        """Call `start_up`, then handle `prompt` and each later line, until the user leaves."""
        self._main = asyncio.create_task(self._loop(start_up, prompt))
        with suppress(asyncio.CancelledError):
            await self._main

    async def _loop(self, start_up: Callable[["Chat"], Awaitable[None]], prompt: str) -> None:
        await start_up(self)
        if prompt.strip():
            self._lines.appendleft(prompt)
        while self._main:
            text = await self._next_line()
            self._job_began = time.monotonic()
            self._job = asyncio.create_task(self._report_errors(self._handle_line(text)))
            try:
                await self._job
            except asyncio.CancelledError:
                if self._main:  # Esc, outside a task; a task says so itself
                    self.page.say("■ Interrupted.", WARNING)
                    self.screen.prefill(self.unqueue())
            self._job = None
            self.transcript.reset_live()

    async def _next_line(self) -> str:
        """Wait for the next line. Meanwhile, watch for an edit that makes the verdict stale."""
        if not self._lines:
            self.screen.prompt_for_message()
        while not self._lines:
            self._arrived.clear()
            began, agent = time.monotonic(), self.current.agent
            timeout = None
            if agent.verdict in ("verified", "failed", "tests_changed"):
                await self._report_errors(agent.look())
                took = time.monotonic() - began
                timeout = max(_MIN_STALE_CHECK_INTERVAL, 30 * took)  # less often in a large tree
            with suppress(TimeoutError):
                await asyncio.wait_for(self._arrived.wait(), timeout)
        return self._lines.popleft()

    async def _report_errors(self, work: Coroutine[Any, Any, None]) -> None:
        """Await `work`, and print any error in place of raising it."""
        try:
            await work
        except (ReinsError, OSError) as error:
            self.page.say(str(error), BAD)
        except Exception as error:  # a fault in one command is no reason to lose the session
            self.page.say(f"A fault in Reins: {error!r}. --verbose says where.", BAD)
            if self.current.args.verbose:
                self.page.say(traceback.format_exc(), DIM)

    async def _handle_line(self, text: str) -> None:
        """Run a line as a !shell command, a /command or a task."""
        if text.startswith("!") and text[1:].strip():
            self.page.block(blocks.message(text, self.page.width))
            await self.current.agent.shell(text[1:].strip())
        elif self._commands.is_command(text):
            await self._commands.run(text)
        else:
            await self.run_task(text)

    def note(self, text: str) -> None:
        self.page.say(text, DIM)

    async def run_task(self, prompt: str) -> None:
        """Run a task, then any that follow from how it ends."""
        agent = self.current.agent
        if not await questions.ensure_model(self.screen, agent.model_name):
            self.screen.prefill(prompt)
            return
        while prompt:
            self._in_task, self._job_began = True, time.monotonic()
            try:
                result = await agent.arun(prompt, attached=self.piped)
                self.piped = None
            finally:
                self._in_task = False
            prompt = await self._follow_up_prompt(prompt, result)

    async def _follow_up_prompt(self, asked: str, result: Result) -> str:
        """Return the prompt of the task that follows at once, or "" if none does."""
        agent, stop = self.current.agent, result.stop
        if stop in LIMITS and await questions.ask_to_go_on(self.screen):
            return "Go on."
        if stop not in MODEL_STOPS:
            self.screen.prefill(self.unqueue())  # it was written for a task that has gone wrong
        elif agent.unread:
            return "\n\n".join(agent.unsend())
        elif agent.mode == "plan" and stop == "answered" and plans.is_plan(asked, result.text):
            # Shift-Tab passes through other modes on its way to plan, so the first one counts.
            first = every(ModeSet, agent.events)[0].mode
            mode, prompt = await questions.ask_about_plan(self.screen, first)
            agent.set_mode(mode)
            return prompt
        return ""

    # What the agent calls

    def _show(self, item: Event | Delta) -> None:
        self.transcript.show(item)
        self.screen.refresh()

    async def _approve(self, question: Question) -> Answer:
        if question.action.kind == "edit":
            self.transcript.previewed += question.preview
        self.transcript.activity = "Waiting to ask"
        answer = await questions.ask_approval(self.screen, question, self.root)
        if answer is None:
            await self._stop_asking()
        return answer

    async def _ask_user(self, query: Query) -> str:
        self.transcript.activity = "Waiting to ask"
        answer = await self.screen.pick(query)
        if answer is None:
            await self._stop_asking()
        return answer

    async def _stop_asking(self) -> NoReturn:
        """The user has backed out of a question, which stops the task."""
        self.interrupt()
        while True:
            await asyncio.Event().wait()  # until the interrupt cancels this call

    # What the screen calls. `screen.Controls` describes each.

    @property
    def busy(self) -> bool:
        return self._job is not None

    def submit(self, text: str) -> None:
        self._leave_until = 0.0
        if self._in_task and runs_during_task(text):
            command = asyncio.create_task(self._report_errors(self._commands.run(text)))
            self._side_commands.add(command)
            command.add_done_callback(self._side_commands.discard)
        elif self._in_task and not (text.startswith("!") or self._commands.is_command(text)):
            self.current.agent.send(text)
        else:
            self._lines.append(text)
            self._arrived.set()

    def interrupt(self) -> None:
        if self._in_task:
            self.current.agent.interrupt()
        elif self._job and not self._job.cancelling():
            self._job.cancel()

    def leave(self, code: int = 0) -> None:
        if main := self._main:
            self._main, self.exit_code = None, code
            main.cancel()

    def leave_if_repeated(self) -> None:
        if time.monotonic() < self._leave_until:
            self.leave()
        else:
            self._leave_until = time.monotonic() + _SECOND_CTRL_C
            self.screen.hint("Press Ctrl-C again to leave.", _SECOND_CTRL_C)

    def session_folder(self) -> Path | None:
        return self.current.agent.session_file.parent if self.current.is_open else None

    def next_mode(self) -> None:
        if self.current.is_open:
            mode = self.current.agent.mode
            after = 0  # a mode outside the cycle can be left this way, but entered only by name
            if mode in _MODE_CYCLE:
                after = _MODE_CYCLE.index(mode) + 1
            self.current.agent.set_mode(_MODE_CYCLE[after % len(_MODE_CYCLE)])

    def expand(self) -> None:
        self.transcript.expand()

    def unqueue(self) -> str:
        queued = [*self.current.agent.unsend(), *self._lines]
        self._lines.clear()
        return "\n".join(queued)

    def commands(self) -> dict[str, str]:
        return self._commands.descriptions()

    def resources(self) -> dict[str, str]:
        servers = run_of(self.current.agent).servers if self.current.is_open else []
        return {name: about for server in servers for name, about in server.resources.items()}

    def live(self, width: int) -> list[Text]:
        return self.transcript.live(width)

    def progress(self, width: int) -> list[Text]:
        if not self.busy:
            return []
        seconds = time.monotonic() - self._job_began
        queued = [*self.current.agent.unread, *self._lines]
        return progress_rows(self.transcript.activity or "Working", seconds, queued, width)

    def status(self, width: int) -> list[Text]:
        if not self.current.is_open:
            return []
        agent = self.current.agent
        is_checking = self.busy and self.transcript.is_checking
        model = (agent.model_name, run_of(agent).options.effort)
        state = (agent.session_file, len(agent.events), model, width, is_checking)
        if state != self._status[0]:  # it reads the whole history, so not for every frame
            self._status = (state, status_rows(agent, width, is_checking))
            self.current.update_status_line(self.screen.refresh)
        return [*self._status[1], *self.current.status_line(width)]
