"""The usual screen, built on prompt_toolkit.

Finished rows go to the terminal's own scrollback, once. Only the few rows below them, the "live
region", are ever drawn again.
"""

import asyncio
import base64
import select
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, suppress
from pathlib import Path

from prompt_toolkit.application import Application, in_terminal
from prompt_toolkit.filters import is_searching
from prompt_toolkit.output import ColorDepth
from prompt_toolkit.search import stop_search
from rich.text import Text

from reins.core.actions import Query
from reins.frontends.terminal import blocks
from reins.frontends.terminal.chooser import Chooser
from reins.frontends.terminal.frames import Frames
from reins.frontends.terminal.input_area import InputArea
from reins.frontends.terminal.keyboard import PAUSE, Keyboard
from reins.frontends.terminal.keys import KEYS, bindings
from reins.frontends.terminal.layout import layout, menu_height
from reins.frontends.terminal.paint import Page, colour_is_off
from reins.frontends.terminal.picker import Picker
from reins.frontends.terminal.screen import Controls, Menu

# All in seconds.
_FRAME_INTERVAL = 1 / 60
_SPINNER_INTERVAL = 0.2  # between frames when only the clock moves
_QUESTION_DELAY = 0.25  # from a question's text to its choices: a key this early was not an answer
_TYPING_PAUSE = 1.0  # a pause this long means that the user has stopped typing
_AWAY_AFTER = 20  # with no key for this long, the bell rings when the user is needed


class InlineScreen:
    """The `Screen` for a terminal that can move its cursor. That protocol describes the methods."""

    def __init__(self, controls: Controls, root: Path) -> None:
        self.controls = controls
        self.page = Page(self._print)
        self.keys = KEYS
        self._input = InputArea(controls, root)
        self._output = Frames()
        regions, self._entry, self._menu = layout(self._input)
        self._app: Application[None] = Application(
            regions,
            key_bindings=bindings(self._input),
            input=Keyboard(),
            output=self._output,
            color_depth=ColorDepth.DEPTH_1_BIT if colour_is_off() else ColorDepth.DEPTH_4_BIT,
            erase_when_done=True,
            min_redraw_interval=_FRAME_INTERVAL,
            terminal_size_polling_interval=None,
            before_render=self._output.begin,
            after_render=self._output.end,
        )
        self._app.ttimeoutlen = PAUSE
        self._input.follow_keys(self._app.key_processor)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        started = asyncio.Event()
        app = asyncio.create_task(self._app.run_async(started.set, set_exception_handler=False))
        app.add_done_callback(lambda _: started.set())
        app.add_done_callback(lambda _: self.controls.leave())  # the terminal may have gone
        await started.wait()
        self._app.create_background_task(self._animate_spinner())
        try:
            yield
        finally:
            if self._app.future and not self._app.future.done():
                self._app.exit()
            with suppress(EOFError):
                await app

    def suspended(self) -> AbstractAsyncContextManager[None]:
        self._output.begin(self._app)
        self._output.end(self._app)
        return in_terminal()

    def refresh(self) -> None:
        self._app.invalidate()

    def hint(self, text: str, seconds: float) -> None:
        self._input.hint = (text, time.monotonic() + seconds)
        asyncio.get_running_loop().call_later(seconds, self.refresh)
        self.refresh()

    def prompt_for_message(self) -> None:
        self._ring_if_away()
        self.refresh()

    def prefill(self, text: str) -> None:
        self._input.prefill(text)

    def send_to_clipboard(self, text: str) -> bool:
        self._output.write_raw(f"\x1b]52;c;{base64.b64encode(text.encode()).decode()}\a")
        self.refresh()
        return True

    async def choose(self, menu: Menu) -> int | None:
        """Show a menu until it is answered. Other typing goes to the draft, and never answers."""
        self._ring_if_away()
        while True:
            if menu.keys:
                await self._wait_for_pause_in_typing()
            with self._showing(chooser := Chooser(menu)):
                outcome = await chooser.outcome
            if not isinstance(outcome, str):
                return outcome
            self._input.pastes.insert(outcome)
            if menu.optional:
                return None

    async def ask(self, title: str) -> str | None:
        kept = self._input.draft.document
        self._input.draft.reset()
        self._input.question, self._input.reply = title, asyncio.get_running_loop().create_future()
        self.refresh()
        try:
            return await self._input.reply
        finally:
            self._input.reply = None
            self._input.draft.reset(kept)
            self.refresh()

    async def pick(self, query: Query) -> str | None:
        self._ring_if_away()
        await self._wait_for_pause_in_typing()
        picker = Picker(query, has_default=not self._input.draft.text)
        if not picker.fits(self.page.width, menu_height()):
            self.page.block(blocks.query(query, self.page.width))
        with self._showing(picker):
            return await picker.outcome

    async def _wait_for_pause_in_typing(self) -> None:
        await asyncio.sleep(_QUESTION_DELAY)
        while (
            self._app._running_in_terminal  # $EDITOR has the keyboard
            or select.select([0], [], [], 0)[0]
            or (self._input.draft.text and time.monotonic() - self._input.typed_at < _TYPING_PAUSE)
        ):
            await asyncio.sleep(PAUSE)

    @contextmanager
    def _showing(self, chooser: Chooser | Picker) -> Iterator[None]:
        if is_searching():
            stop_search()
        self._input.draft.complete_state = None
        self._input.chooser = chooser
        self._app.layout.focus(self._menu)
        self.refresh()
        try:
            yield
        finally:
            if chooser.closed_by_itself:
                self._input.spend_enter()
            self._input.chooser = None
            self._app.layout.focus(self._entry)
            self.refresh()

    def _ring_if_away(self) -> None:
        if time.monotonic() - self._input.typed_at > _AWAY_AFTER:
            self._input.typed_at = time.monotonic()
            self._output.bell()

    async def _animate_spinner(self) -> None:
        while True:
            await asyncio.sleep(_SPINNER_INTERVAL)
            if self.controls.busy and not self._input.chooser:
                self.refresh()

    def _print(self, rows: list[Text]) -> None:
        self._output.unprinted += rows
        self.refresh()
