"""What the chat needs from a screen, and what a screen needs from the chat.

There are two screens: `inline` for a terminal that can move its cursor, `plain` for any other.
"""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from msgspec import Struct
from rich.text import Text

from reins.frontends.terminal.paint import Page


class Menu(Struct, frozen=True):
    """With `keys`, a question that one letter answers. Without, a list to search and pick from."""

    title: str
    options: Sequence[str]
    keys: str = ""  # one for each option
    optional: bool = False  # to start on a message is to back out


class Screen(Protocol):
    page: Page
    keys: dict[str, str]  # for /help

    def running(self) -> AbstractAsyncContextManager[None]:
        """Take the terminal, and give it back as it was."""

    def lent(self) -> AbstractAsyncContextManager[None]:
        """Let other code write to the terminal."""

    def refresh(self) -> None:
        """Something that is live has changed."""

    def invite(self) -> None:
        """The chat is waiting for a message."""

    def offer(self, text: str) -> None:
        """Hand the user some text to edit and send."""

    async def choose(self, menu: Menu) -> int | None:
        """The index of the option, or None if the user backs out."""

    async def ask(self, title: str) -> str | None:
        """A line of text, or None if the user backs out."""


class Controls(Protocol):
    @property
    def busy(self) -> bool: ...

    def submit(self, text: str) -> None: ...

    def interrupt(self) -> None: ...

    def leave(self, code: int = 0) -> None: ...

    def next_mode(self) -> None: ...

    def expand(self) -> None: ...

    def unqueue(self) -> str: ...

    def commands(self) -> dict[str, str]: ...

    def live(self, width: int) -> list[Text]:
        """What the model or a command is in the middle of."""

    def progress(self, width: int) -> list[Text]:
        """What is going on, for how long, and what is queued."""

    def status(self, width: int) -> list[Text]: ...
