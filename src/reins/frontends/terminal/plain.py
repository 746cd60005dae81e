"""The screen for a dumb terminal: whole lines in, whole lines out, and no escape sequence."""

import asyncio
import os
import signal
import sys
import termios
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress

from rich.text import Text

from reins.core.actions import Query
from reins.frontends.terminal import blocks
from reins.frontends.terminal.paint import Page, line, wrap
from reins.frontends.terminal.screen import Controls, Menu
from reins.frontends.terminal.terminal_reports import without_reports

_PASTE_GAP = 0.05  # seconds; lines that come closer together were pasted
_MAX_OPTIONS = 20


class PlainScreen:
    """The `Screen` for a dumb terminal or a pipe. That protocol describes the methods."""

    def __init__(self, controls: Controls) -> None:
        self.controls = controls
        self.page = Page(self._print)
        self.keys = {"\\ then Enter": "new line", "Ctrl-C": "interrupt; twice, leave"}
        self._burst = b""  # the input since the last pause
        self._timer: asyncio.TimerHandle | None = None
        self._held = ""  # pasted or continued lines, which wait for an Enter of their own
        self._reply: asyncio.Future[str | None] | None = None
        self._at_prompt = False

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()
        loop.add_reader(0, self._read)
        loop.add_signal_handler(signal.SIGINT, self._control_c)
        try:
            yield
        finally:
            loop.remove_reader(0)

    def suspended(self) -> AbstractAsyncContextManager[None]:
        return nullcontext()

    def refresh(self) -> None:
        """Nothing is live here."""

    def hint(self, text: str, seconds: float) -> None:
        self.page.say(text)
        self._prompt("> ")

    def prompt_for_message(self) -> None:
        self.page.block(self.controls.status(self.page.width))
        self._prompt("> ")

    def prefill(self, text: str) -> None:
        if text:
            self.page.say(f"Not sent:\n{text}")

    def send_to_clipboard(self, text: str) -> bool:
        return False

    async def choose(self, menu: Menu) -> int | None:
        options = menu.options[:_MAX_OPTIONS]
        keys = list(menu.keys) or [str(number + 1) for number in range(len(options))]
        rows = wrap(menu.title, self.page.width)
        for key, option in zip(keys, options, strict=True):
            rows += wrap(option, self.page.width, f"  {key}  ")
        self.page.block(rows)
        question = "Number:"
        if menu.keys:
            question = f"[{'/'.join(keys)}]"
        while True:
            answer = await self.ask(question)
            if answer is None or not (answer or menu.keys):
                return None
            if (index := menu.index_of(answer.lower())) is not None:
                return index
            if menu.optional and answer:
                self.controls.submit(answer)
                return None

    async def pick(self, query: Query) -> str | None:
        self.page.block(blocks.query(query, self.page.width))
        title = "Numbers, or your own words:" if query.multiple else "A number, or your own words:"
        while (answer := await self.ask(title)) == "":
            pass
        if answer is None:
            return None
        labels = {str(number): choice.label for number, choice in enumerate(query.choices, 1)}
        numbers = list(dict.fromkeys(answer.replace(",", " ").split()))
        if set(numbers) <= labels.keys() and (query.multiple or len(numbers) == 1):
            return ", ".join(labels[number] for number in numbers)
        return answer

    async def ask(self, title: str) -> str | None:
        with suppress(termios.error):
            termios.tcflush(0, termios.TCIFLUSH)  # what was typed before is not an answer
        self._take_burst()
        self._reply = asyncio.get_running_loop().create_future()
        self._prompt(f"{line(title).plain} ")
        try:
            return await self._reply
        finally:
            self._reply = None

    def _read(self) -> None:
        try:
            data = os.read(0, 65_536)
        except OSError:
            data = b""
        if not data:
            asyncio.get_running_loop().remove_reader(0)
            self.controls.leave()
            return
        self._burst += data
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(_PASTE_GAP, self._take_burst)

    def _take_burst(self) -> None:
        """Handle the input since the last pause: an answer, a paste, or a line of a message."""
        text, self._burst = without_reports(self._burst.decode(errors="replace")), b""
        if not text:
            return
        self._at_prompt = False
        if self._reply and not self._reply.done():
            self._reply.set_result(text.strip())
        elif text.count("\n") > 1:
            self._held += text
            self._prompt("(Enter sends it) ")
        elif text.endswith("\\\n"):
            self._held += text[:-2] + "\n"
        else:
            message, self._held = (self._held + text).rstrip("\n"), ""
            if message.strip():
                self.controls.submit(message)
            elif not self.controls.busy:
                self._prompt("> ")

    def _control_c(self) -> None:
        self._at_prompt = True  # the terminal has echoed ^C
        if self._reply and not self._reply.done():
            self._reply.set_result(None)
        elif self._held:
            self._held = ""
            self._prompt("> ")
        elif self.controls.busy:
            self.controls.interrupt()
        else:
            self.controls.leave_if_repeated()

    def _prompt(self, text: str) -> None:
        self._write(text)
        self._at_prompt = True

    def _print(self, rows: list[Text]) -> None:
        self._write("".join(f"{row.plain}\n" for row in rows))

    def _write(self, text: str) -> None:
        if self._at_prompt:
            text = "\n" + text
        with suppress(OSError):  # the terminal has gone
            sys.stdout.write(text)
            sys.stdout.flush()
        self._at_prompt = False
