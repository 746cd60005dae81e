"""What a slash command is, and what a front end gives it."""

import os
import shlex
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any, Generic, Protocol, TypeVar

from msgspec import Struct

from reins.agent import Agent


class Frontend(Protocol):
    """What every front end gives a command."""

    is_editor: bool

    @property
    def agent(self) -> Agent: ...

    def show(self, text: str) -> None:
        """Show the command's output."""

    def show_diff(self, patch: str) -> None:
        """Show a unified diff, or say that it is empty."""

    def note(self, text: str) -> None:
        """Show a short remark, such as that the command is done."""

    async def choose(self, title: str, options: Sequence[str], keys: str = "") -> int | None:
        """Show a menu, and return the chosen option's index, or None if the user backs out.

        An editor only lists the options.
        """


class Terminal(Frontend, Protocol):
    """What only the terminal gives a command: the input line, the clipboard, other sessions."""

    @property
    def width(self) -> int: ...

    def show_help(self) -> None: ...

    def show_unwrapped(self, text: str, highlighted: str = "") -> None:
        """Show text, then `highlighted`, with no added line breaks, so that it can be copied."""

    async def copy(self, text: str) -> None:
        """Put text on the clipboard, and say how that went."""

    def prefill(self, text: str) -> None:
        """Put text in the input line, for the user to edit and send."""

    async def ensure_model(self, name: str) -> bool:
        """Offer to download the model if it needs that. Return whether it can be used."""

    async def run_task(self, prompt: str) -> None:
        """Run a task without showing its prompt."""

    async def resume_session(self, which: str) -> None:
        """Switch to a stored session. If `which` is empty, the user picks one."""

    async def new_session(self, **overrides: Any) -> None:
        """Switch to a new session with the same model and mode. `overrides` go to `Agent`."""

    def leave(self) -> None: ...


_F = TypeVar("_F", bound=Frontend)


class Command(Struct, Generic[_F], frozen=True):
    """A row of the table. Write it as `Shared` or `TerminalOnly`."""

    run: Callable[[_F, str], Awaitable[None]]
    about: str
    argument_hint: str = ""  # as /help shows it; if empty, arguments are refused
    runs_during_task: bool = False  # it only reads, so the terminal need not wait for a task to end
    activity: str = ""  # what the terminal's spinner says meanwhile


class TerminalOnly(Command[Terminal], frozen=True):
    """A command that only the terminal offers."""


class Shared(Command[Frontend], frozen=True):
    """A command that both the terminal and editors offer."""

    editor_about: str = ""  # if an editor should describe it in other words
    editor_arguments: bool = True  # False: in an editor, it takes none


def path_in(typed: str) -> str:
    """Return a path that was typed, or dropped with a shell's quotes and backslashes."""
    with suppress(ValueError):  # a quote that is not closed is part of the name
        if len(words := shlex.split(typed)) == 1:
            typed = words[0]
    return os.path.expanduser(typed)
