"""The usual screen. Finished rows go to the terminal's own scrollback, once; only the few rows
below them are ever drawn again."""

import asyncio
import select
import time
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from pathlib import Path

from prompt_toolkit.application import Application, in_terminal
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition, is_searching
from prompt_toolkit.history import FileHistory
from prompt_toolkit.output import ColorDepth
from prompt_toolkit.search import stop_search
from rich.text import Text

from reins.frontends.terminal.chooser import Chooser
from reins.frontends.terminal.completion import completer
from reins.frontends.terminal.frames import Frames
from reins.frontends.terminal.keyboard import PAUSE, Keyboard
from reins.frontends.terminal.keys import KEYS, bindings
from reins.frontends.terminal.layout import layout
from reins.frontends.terminal.paint import Page, colourless
from reins.frontends.terminal.screen import Controls, Menu
from reins.workspace.places import project_state

_FRAME = 1 / 60  # seconds
_TICK = 0.2  # between frames when only the clock moves
_NOTICE = 0.25  # from a question's text to its choices: a key this early was not an answer
_TYPING = 1.0  # a pause this long means that the user has stopped typing
_AWAY = 20  # with no key for this long, the bell rings when the user is needed


class _History(FileHistory):
    def store_string(self, string: str) -> None:
        with suppress(OSError):  # the message matters more than its place in the history
            Path(self.filename).touch(mode=0o600)  # type: ignore[arg-type]
            super().store_string(string)


class InlineScreen:
    def __init__(self, controls: Controls, root: Path) -> None:
        self.controls = controls
        self.page = Page(self._print)
        self.keys = KEYS
        self.chooser: Chooser | None = None
        self.reply: asyncio.Future[str | None] | None = None  # to `asking`
        self.asking = ""
        self.draft = Buffer(
            history=_History(project_state(root) / "history"),
            completer=completer(root, controls.commands),
            complete_while_typing=Condition(lambda: self.reply is None),
            tempfile_suffix=".md",
            on_text_changed=self._typed,
        )
        self._typed_at = time.monotonic()
        self._has_begun = False
        self._output = Frames()
        regions, self._entry, self._menu = layout(self)
        self._app: Application[None] = Application(
            regions,
            key_bindings=bindings(self),
            input=Keyboard(),
            output=self._output,
            color_depth=ColorDepth.DEPTH_1_BIT if colourless() else ColorDepth.DEPTH_4_BIT,
            erase_when_done=True,
            min_redraw_interval=_FRAME,
            terminal_size_polling_interval=None,
            before_render=self._output.begin,
            after_render=self._output.end,
        )
        self._app.ttimeoutlen = PAUSE

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        started = asyncio.Event()
        app = asyncio.create_task(self._app.run_async(started.set, set_exception_handler=False))
        app.add_done_callback(lambda _: started.set())
        app.add_done_callback(lambda _: self.controls.leave())  # the terminal may have gone
        await started.wait()
        self._app.create_background_task(self._tick())
        try:
            yield
        finally:
            if self._app.future and not self._app.future.done():
                self._app.exit()
            with suppress(EOFError):
                await app

    def lent(self) -> AbstractAsyncContextManager[None]:
        self._output.begin(self._app)
        self._output.end(self._app)
        return in_terminal()

    def refresh(self) -> None:
        self._app.invalidate()

    def invite(self) -> None:
        self._ring()
        self.refresh()

    def offer(self, text: str) -> None:
        self.draft.document = Document("\n".join(filter(None, (text, self.draft.text))))

    def hint(self) -> str:
        """What the empty input says."""
        self._has_begun |= self.controls.busy
        return "" if self._has_begun else "Describe a task, or type /help"

    def send(self) -> None:
        text = self.draft.text
        if self.reply:
            self.reply.set_result(text.strip())
            self.reply = None
        elif text.strip():
            self._has_begun = True
            self.draft.reset(append_to_history=True)
            self.controls.submit(text)

    async def choose(self, menu: Menu) -> int | None:
        """What the user was typing never answers a question: it stays in the draft."""
        self._ring()
        while True:
            if menu.keys:
                await self._pause_in_typing()
            outcome = await self._show(Chooser(menu))
            if not isinstance(outcome, str):
                return outcome
            self.draft.insert_text(outcome.replace("\r\n", "\n").replace("\r", "\n"))
            if menu.optional:
                return None

    async def ask(self, title: str) -> str | None:
        kept = self.draft.document
        self.draft.reset()
        self.asking, self.reply = title, asyncio.get_running_loop().create_future()
        self.refresh()
        try:
            return await self.reply
        finally:
            self.reply = None
            self.draft.reset(kept)
            self.refresh()

    async def _pause_in_typing(self) -> None:
        await asyncio.sleep(_NOTICE)
        while (
            self._app._running_in_terminal  # $EDITOR has the keyboard
            or select.select([0], [], [], 0)[0]
            or (self.draft.text and time.monotonic() - self._typed_at < _TYPING)
        ):
            await asyncio.sleep(PAUSE)

    async def _show(self, chooser: Chooser) -> int | str | None:
        if is_searching():
            stop_search()
        self.draft.complete_state = None
        self.chooser = chooser
        self._app.layout.focus(self._menu)
        self.refresh()
        try:
            return await chooser.outcome
        finally:
            self.chooser = None
            self._app.layout.focus(self._entry)
            self.refresh()

    def _typed(self, _: Buffer) -> None:
        self._typed_at = time.monotonic()

    def _ring(self) -> None:
        if time.monotonic() - self._typed_at > _AWAY:
            self._typed_at = time.monotonic()
            self._output.bell()

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(_TICK)
            if self.controls.busy and not self.chooser:
                self.refresh()

    def _print(self, rows: list[Text]) -> None:
        self._output.unprinted += rows
        self.refresh()
