"""What the chat needs from a screen, and what a screen needs from the chat.

There are two screens: `inline` for a terminal that can move its cursor, `plain` for any other.
"""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Protocol

from msgspec import Struct
from rich.text import Text

from reins.core.actions import Query
from reins.frontends.terminal.paint import Page

_WORDS = {"y": "yes", "n": "no", "a": "always"}


class Menu(Struct, frozen=True):
    """Options for the user to choose from.

    With `keys`, it is a question that one key answers. Without, it is a list to search and pick
    from.
    """

    title: str
    options: Sequence[str]
    keys: str = ""  # one letter for each option
    optional: bool = False  # if the user starts typing a message, the menu closes

    def index_of(self, typed: str) -> int | None:
        """Return the option that a number, a letter or a word such as "yes" stands for."""
        numbers = [str(number + 1) for number in range(len(self.options))]
        for names in (numbers, list(self.keys), [_WORDS.get(key, key) for key in self.keys]):
            if typed in names:
                return names.index(typed)
        return None

    def begins_answer(self, typed: str) -> bool:
        return any(_WORDS.get(key, key).startswith(typed) for key in self.keys)


class Screen(Protocol):
    """What the chat calls to show things and to ask the user."""

    page: Page
    keys: dict[str, str]  # for /help

    def running(self) -> AbstractAsyncContextManager[None]:
        """Take the terminal, and give it back as it was."""

    def suspended(self) -> AbstractAsyncContextManager[None]:
        """Let other code write to the terminal."""

    def refresh(self) -> None:
        """Draw the live rows again, because something in them has changed."""

    def hint(self, text: str, seconds: float) -> None:
        """Show a remark that holds only for a moment."""

    def prompt_for_message(self) -> None:
        """Show that the chat is waiting for a message."""

    def prefill(self, text: str) -> None:
        """Hand the user some text to edit and send."""

    def send_to_clipboard(self, text: str) -> bool:
        """Ask the terminal to put text on its clipboard. Return whether it could be asked."""

    async def choose(self, menu: Menu) -> int | None:
        """Show a menu, and return the chosen option's index, or None if the user backs out."""

    async def ask(self, title: str) -> str | None:
        """Ask for a line of text, and return it, or None if the user backs out."""

    async def pick(self, query: Query) -> str | None:
        """Put the model's question. Return the answer, or None if the user backs out."""


class Controls(Protocol):
    """What a screen calls when the user acts, and to learn what to draw. `Chat` implements it."""

    @property
    def busy(self) -> bool: ...

    def submit(self, text: str) -> None:
        """Take a line that the user has sent. It may have to wait in the queue."""

    def interrupt(self) -> None: ...

    def leave(self, code: int = 0) -> None: ...

    def leave_if_repeated(self) -> None:
        """Leave if this was called a moment ago too. If not, say that Ctrl-C again would."""

    def session_folder(self) -> Path | None:
        """Return where a pasted image can be kept for the model to read."""

    def note(self, text: str) -> None:
        """Print a short remark."""

    def next_mode(self) -> None:
        """Switch to the next permission mode."""

    def expand(self) -> None:
        """Print the latest result in full."""

    def unqueue(self) -> str:
        """Empty the queue of lines that wait, and return them."""

    def commands(self) -> dict[str, str]:
        """Return what each slash command and skill does, by name."""

    def resources(self) -> dict[str, str]:
        """Return the MCP resources that can follow an `@`, and what each is."""

    def live(self, width: int) -> list[Text]:
        """Return the unfinished output of the model or of a command."""

    def progress(self, width: int) -> list[Text]:
        """Return the spinner's rows: what is going on, for how long, and what is queued."""

    def status(self, width: int) -> list[Text]:
        """Return the status line."""
