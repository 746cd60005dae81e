"""The conversation at the terminal: take a line, do what it says, and take the next."""

import argparse
import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any

from rich.text import Text

from reins.core.actions import Answer, Mode, Question
from reins.core.errors import LIMITS, ReinsError, Stop
from reins.core.events import Event, ModeSet, every
from reins.core.messages import Delta, UserText
from reins.frontends.flags import root_of
from reins.frontends.terminal import blocks, commands, questions
from reins.frontends.terminal.current_agent import Seat
from reins.frontends.terminal.paint import BAD, DIM, HEED
from reins.frontends.terminal.screen import Controls, Screen
from reins.frontends.terminal.status import progress_rows, status_rows
from reins.frontends.terminal.transcript import Transcript

_CYCLE: tuple[Mode, ...] = ("sandbox", "manual", "acceptEdits", "plan")
_LOOK_EVERY = 1.5  # seconds, at least


class Chat:
    def __init__(self, args: argparse.Namespace, screen: Callable[[Controls], Screen]) -> None:
        self.root = root_of(args)
        self.screen = screen(self)
        self.page = self.screen.page
        self.transcript = Transcript(self.page, self.root, args.verbose)
        self.seat = Seat(args, on_event=self._show, approve=self._approve)
        self.piped: UserText | None = None  # it goes with the first task
        self.exit_code = 0
        self._lines: deque[str] = deque()  # sent by the user, and not yet taken up
        self._arrived = asyncio.Event()
        self._main: asyncio.Task[None] | None = None
        self._job: asyncio.Task[None] | None = None
        self._job_began = 0.0
        self._in_task = False
        self._asides: set[asyncio.Task[None]] = set()
        self._status: tuple[object, list[Text]] = (None, [])

    async def run(self, opening: Callable[["Chat"], Awaitable[None]], prompt: str) -> None:
        """Until the user leaves."""
        self._main = asyncio.create_task(self._converse(opening, prompt))
        with suppress(asyncio.CancelledError):
            await self._main

    async def _converse(self, opening: Callable[["Chat"], Awaitable[None]], prompt: str) -> None:
        await opening(self)
        self._lines.extendleft([prompt] if prompt.strip() else [])
        while self._main:
            text = await self._next_line()
            self._job_began = time.monotonic()
            self._job = asyncio.create_task(self._reporting(self._take_up(text)))
            try:
                await self._job
            except asyncio.CancelledError:
                if self._main:  # Esc, outside a task; a task says so itself
                    self.page.say("■ Interrupted.", HEED)
                    self.screen.offer(self.unqueue())
            self._job = None
            self.transcript.settle()

    async def _next_line(self) -> str:
        """While it waits, it watches for an edit that makes the verdict stale."""
        if not self._lines:
            self.screen.invite()
        while not self._lines:
            self._arrived.clear()
            began, agent = time.monotonic(), self.seat.agent
            if watching := agent.verdict in ("verified", "failed", "tests_changed"):
                await self._reporting(agent.look())
            rest = max(_LOOK_EVERY, 30 * (time.monotonic() - began))  # less often in a large tree
            with suppress(TimeoutError):
                await asyncio.wait_for(self._arrived.wait(), rest if watching else None)
        return self._lines.popleft()

    async def _reporting(self, work: Coroutine[Any, Any, None]) -> None:
        try:
            await work
        except (ReinsError, OSError) as error:
            self.page.say(str(error), BAD)
        except Exception as error:  # a fault in one command is no reason to lose the session
            self.page.say(f"A fault in Reins: {error!r}. --verbose says where.", BAD)
            if self.seat.args.verbose:
                import traceback

                self.page.say(traceback.format_exc(), DIM)

    async def _take_up(self, text: str) -> None:
        if text.startswith("!") and text[1:].strip():
            self.page.block(blocks.message(text, self.page.width))
            await self.seat.agent.shell(text[1:].strip())
        elif commands.is_command(self, text):
            await commands.perform(self, text)
        else:
            await self.work_on(text)

    def note(self, text: str) -> None:
        self.page.say(text, DIM)

    async def work_on(self, prompt: str) -> None:
        """Do a task, and those that follow from how it ends."""
        agent = self.seat.agent
        if not await questions.have_model(self.screen, agent.model_name):
            self.screen.offer(prompt)
            return
        while prompt:
            self._in_task, self._job_began = True, time.monotonic()
            try:
                result = await agent.arun(prompt, attached=self.piped)
                self.piped = None
            finally:
                self._in_task = False
            prompt = await self._sequel(result.stop)

    async def _sequel(self, stop: Stop) -> str:
        """The prompt of the task that follows at once, if one does."""
        agent = self.seat.agent
        if stop in LIMITS and await questions.goes_on(self.screen):
            return "Go on."
        if stop not in blocks.ANSWERS:
            self.screen.offer(self.unqueue())  # it was written for a task that has gone wrong
        elif agent.unread:
            return "\n\n".join(agent.unsend())
        elif agent.mode == "plan" and stop == "answered":
            # Shift-Tab passes through other modes on its way to plan, so the first one counts.
            first = every(ModeSet, agent.events)[0].mode
            mode, prompt = await questions.about_plan(self.screen, first)
            agent.set_mode(mode)
            return prompt
        return ""

    # What the agent calls

    def _show(self, item: Event | Delta) -> None:
        self.transcript.show(item)
        self.screen.refresh()

    async def _approve(self, question: Question) -> Answer:
        self.transcript.previewed = question.call.id
        self.transcript.activity = "Waiting to ask"
        answer = await questions.approval(self.screen, question, self.root)
        if answer is None:
            self.interrupt()
            await asyncio.Event().wait()  # until the interrupt cancels this call
        return answer or Answer(False)

    # What the screen calls

    @property
    def busy(self) -> bool:
        return self._job is not None

    def submit(self, text: str) -> None:
        if self._in_task and commands.is_harmless(text):
            aside = asyncio.create_task(self._reporting(commands.perform(self, text)))
            self._asides.add(aside)
            aside.add_done_callback(self._asides.discard)
        elif self._in_task and not (text.startswith("!") or commands.is_command(self, text)):
            self.seat.agent.send(text)
        else:
            self._lines.append(text)
            self._arrived.set()

    def interrupt(self) -> None:
        if self._in_task:
            self.seat.agent.interrupt()
        elif self._job and not self._job.cancelling():
            self._job.cancel()

    def leave(self, code: int = 0) -> None:
        if main := self._main:
            self._main, self.exit_code = None, code
            main.cancel()

    def next_mode(self) -> None:
        """A mode outside the cycle is left by it, and entered only by name."""
        if self.seat.is_taken:
            mode = self.seat.agent.mode
            after = _CYCLE.index(mode) + 1 if mode in _CYCLE else 0
            self.seat.agent.set_mode(_CYCLE[after % len(_CYCLE)])

    def expand(self) -> None:
        self.transcript.expand()

    def unqueue(self) -> str:
        queued = [*self.seat.agent.unsend(), *self._lines]
        self._lines.clear()
        return "\n".join(queued)

    def commands(self) -> dict[str, str]:
        return commands.described(self)

    def live(self, width: int) -> list[Text]:
        return self.transcript.live(width)

    def progress(self, width: int) -> list[Text]:
        if not self.busy:
            return []
        seconds = time.monotonic() - self._job_began
        queued = [*self.seat.agent.unread, *self._lines]
        return progress_rows(self.transcript.activity or "Working", seconds, queued, width)

    def status(self, width: int) -> list[Text]:
        if not self.seat.is_taken:
            return []
        agent = self.seat.agent
        state = (agent.session_file, len(agent.events), agent.model_name, width)
        if state != self._status[0]:  # it reads the whole history, so not for every frame
            self._status = (state, status_rows(agent, width))
        return self._status[1]
