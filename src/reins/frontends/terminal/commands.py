"""Runs slash commands at the terminal. The commands themselves are in `frontends/slash/`."""

import os
import re
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any

from reins.agent import Agent
from reins.core.errors import UsageError
from reins.core.lazy import LazyModule
from reins.core.text import shorten
from reins.frontends.terminal import blocks, questions, sessions
from reins.frontends.terminal.current_agent import CurrentAgent
from reins.frontends.terminal.paint import ACCENT, DIM, line
from reins.frontends.terminal.screen import Menu, Screen
from reins.frontends.terminal.transcript import Transcript

if TYPE_CHECKING:
    import difflib

    from reins.frontends import slash
    from reins.frontends.terminal import clipboard, diffs
else:
    clipboard = LazyModule("reins.frontends.terminal.clipboard")
    diffs = LazyModule("reins.frontends.terminal.diffs")
    slash = LazyModule("reins.frontends.slash")
    difflib = LazyModule("difflib")

_SLASH = re.compile(r"/([\w:.-]*)(?:\s+(.*))?", re.DOTALL)  # the name, then the arguments
_ALIASES = {"quit": "exit", "new": "clear", "": "help"}


def _name(typed: re.Match[str]) -> str:
    return _ALIASES.get(typed[1].lower(), typed[1].lower())


def runs_during_task(text: str) -> bool:
    """Return whether this line is a command that need not wait for a task to end."""
    if not (typed := _SLASH.fullmatch(text)):
        return False
    command = slash.COMMANDS.get(_name(typed))
    return command is not None and command.runs_during_task


class CommandRunner:
    """Finds the command that a line names, and runs it with itself as the `slash.Terminal`."""

    is_editor = False

    def __init__(
        self,
        current: CurrentAgent,
        screen: Screen,
        transcript: Transcript,
        run_task: Callable[[str], Awaitable[None]],
        leave: Callable[[], None],
    ) -> None:
        self._current, self._screen, self._transcript = current, screen, transcript
        self._page = screen.page
        self._run_task = run_task
        self.leave = leave

    def is_command(self, text: str) -> bool:
        """Return whether a line is meant as a command, even a misspelt one.

        A skill is not: the agent expands it. Nor is a message that starts with a path or a space.
        """
        if not (typed := _SLASH.fullmatch(text)):
            return False
        if (name := _name(typed)) in slash.COMMANDS:
            return True
        skills = [skill.lower() for skill in self._skills()]
        is_skill = any(name in (skill, skill.rpartition(":")[2]) for skill in skills)
        is_prompt = name.startswith("mcp__")  # its server may not have listed it yet
        return not (is_skill or is_prompt or os.path.exists(f"/{typed[1]}"))

    def descriptions(self) -> dict[str, str]:
        """Return what each command and skill does, by name, for completion."""
        known = {name: command.about for name, command in slash.COMMANDS.items()}
        for name, about in self._skills().items():
            known.setdefault(name, about)
        return known

    async def run(self, text: str) -> None:
        """Echo a line for which `is_command` holds, and run its command."""
        typed = _SLASH.fullmatch(text)
        assert typed
        name, arguments = _name(typed), (typed[2] or "").strip()
        self._page.block(blocks.message(text, self.width))
        if (command := slash.COMMANDS.get(name)) is None:
            raise UsageError(f"There is no command /{name}. {self._suggestion(name)}")
        if arguments and not command.argument_hint:
            raise UsageError(f"/{name} takes nothing after it.")
        if command.activity:
            self._transcript.activity = command.activity
        await command.run(self, arguments)

    def _suggestion(self, misspelt: str) -> str:
        known = list(self.descriptions())
        near = [name for name in known if name.startswith(misspelt)]
        near = near or difflib.get_close_matches(misspelt, known)
        if not near:
            return "See /help."
        return f"Did you mean /{' or /'.join(near)}?"

    def _skills(self) -> dict[str, str]:
        if not self._current.is_open:
            return {}
        return self.agent.commands()

    # What a command calls. `slash.Frontend` and `slash.Terminal` describe each.

    @property
    def agent(self) -> Agent:
        return self._current.agent

    @property
    def width(self) -> int:
        return self._page.width

    def show(self, text: str) -> None:
        self._page.say(text)

    def show_diff(self, patch: str) -> None:
        self._page.block(diffs.draw(patch, self.width, named=True) or [line("No changes.")])

    def note(self, text: str) -> None:
        self._page.say(text, DIM)

    def show_help(self) -> None:
        own = {
            f"/{name} {row.argument_hint}".strip(): row.about
            for name, row in slash.COMMANDS.items()
        }
        skills = {f"/{name}": shorten(about, 100) for name, about in self._skills().items()}
        marks = {"@path": "attach a file or an image", "!command": "run it, and share the output"}
        for entries in (own, skills, marks | self._screen.keys):
            self._page.block(blocks.table(entries, self.width))

    def show_unwrapped(self, text: str, highlighted: str = "") -> None:
        *first, last = text.split("\n")
        self._page.block([*map(line, first), line(last, (highlighted, ACCENT))])

    async def copy(self, text: str) -> None:
        self.note(await clipboard.copy(text, self._screen, self._transcript.root))

    def prefill(self, text: str) -> None:
        self._screen.prefill(text)

    async def choose(self, title: str, options: Sequence[str], keys: str = "") -> int | None:
        return await self._screen.choose(Menu(title, options, keys))

    async def ensure_model(self, name: str) -> bool:
        return await questions.ensure_model(self._screen, name)

    async def run_task(self, prompt: str) -> None:
        self._transcript.hidden_prompt = prompt
        await self._run_task(prompt)

    async def resume_session(self, which: str) -> None:
        root, current_id = self._transcript.root, self.agent.session_id
        if chosen := which or await sessions.pick_session(self._screen, root, current_id):
            await self._current.open(session=None, resume=chosen, fork=False)
            sessions.replay(self.agent, self._transcript)

    async def new_session(self, **overrides: Any) -> None:
        await self._current.branch(**overrides)
