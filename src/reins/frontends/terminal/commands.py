"""The slash commands. Each calls what its subcommand calls, and shows the same text."""

import asyncio
import os
import re
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, NamedTuple, get_args

from rich.text import Text

from reins.core.actions import Mode
from reins.core.errors import UsageError
from reins.core.events import Requested, every
from reins.core.text import shorten
from reins.frontends.flags import Parser
from reins.frontends.terminal import blocks, questions, sessions
from reins.frontends.terminal.paint import ACCENT, line
from reins.frontends.terminal.screen import Menu
from reins.frontends.terminal.status import describe_cost

if TYPE_CHECKING:
    from reins.frontends.terminal.chat import Chat

_SLASH = re.compile(r"/([\w:.-]*)(?:\s+(.*))?", re.DOTALL)
_ALIASES = {"quit": "exit", "new": "clear", "": "help"}


class Command(NamedTuple):
    perform: Callable[["Chat", str], Awaitable[None]]
    about: str
    takes: str = ""
    harmless: bool = False  # it only reads, so it need not wait for a task to end


def is_command(chat: "Chat", text: str) -> bool:
    """Not so for a skill, which the agent fills in, or for a message that starts with a path."""
    if not (slash := _SLASH.fullmatch(text.strip())):
        return False
    name = slash[1].lower()
    if name in COMMANDS or name in _ALIASES:
        return True
    skills = [skill.lower() for skill in _skills(chat)]
    is_skill = any(name in (skill, skill.rpartition(":")[2]) for skill in skills)
    return not (is_skill or os.path.exists(f"/{slash[1]}"))


def is_harmless(text: str) -> bool:
    slash = _SLASH.fullmatch(text.strip())
    return bool(slash and (command := COMMANDS.get(slash[1].lower())) and command.harmless)


def described(chat: "Chat") -> dict[str, str]:
    own = {name: command.about for name, command in COMMANDS.items()}
    return own | {name: about for name, about in _skills(chat).items() if name not in own}


async def perform(chat: "Chat", text: str) -> None:
    from difflib import get_close_matches

    slash = _SLASH.fullmatch(text.strip())
    assert slash
    name, words = _ALIASES.get(slash[1].lower(), slash[1].lower()), slash[2] or ""
    chat.page.block(blocks.message(text, chat.page.width))
    if (command := COMMANDS.get(name)) is None:
        known = list(described(chat))
        near = [n for n in known if n.startswith(name)] or get_close_matches(name, known)
        advice = f"Did you mean /{' or /'.join(near)}?" if near else "See /help."
        raise UsageError(f"There is no command /{name}. {advice}")
    if words and not command.takes:
        raise UsageError(f"/{name} takes nothing after it.")
    await command.perform(chat, words)


def _skills(chat: "Chat") -> dict[str, str]:
    return chat.seat.agent.commands() if chat.seat.is_taken else {}


async def _help(chat: "Chat", _: str) -> None:
    own = {f"/{name} {c.takes}".strip(): c.about for name, c in COMMANDS.items()}
    skills = {f"/{name}": shorten(about, 100) for name, about in _skills(chat).items()}
    marks = {"@path": "attach a file or an image", "!command": "run it, and share the output"}
    for entries in (own, skills, marks | chat.screen.keys):
        chat.page.block(blocks.table(entries, chat.page.width))


async def _model(chat: "Chat", name: str) -> None:
    from reins.models.catalogue import known_models

    agent = chat.seat.agent
    if not name:
        used = [event.model for event in reversed(every(Requested, agent.events))]
        names = list(dict.fromkeys([agent.model_name, *used, *known_models(), "local"]))
        title = "Which model? For any other, type /model PROVIDER/NAME."
        if (index := await chat.screen.choose(Menu(title, names))) is None:
            return
        name = names[index]
    if await questions.have_model(chat.screen, name):
        agent.set_model(name)
        chat.note(f"The model is now {name}.")


async def _mode(chat: "Chat", name: str) -> None:
    from reins.permissions.overview import MODES

    modes: list[Mode] = list(get_args(Mode))
    if not name:
        options = [f"{mode}: {MODES[mode]}" for mode in modes]
        if (index := await chat.screen.choose(Menu("Which mode?", options))) is None:
            return
        name = modes[index]
    if (mode := next((mode for mode in modes if mode.lower() == name.lower()), None)) is None:
        raise UsageError(f"There is no mode {name!r}. Choose from: {', '.join(modes)}.")
    chat.seat.agent.set_mode(mode)
    chat.note(f"The mode is now {mode}: {MODES[mode]}.")


async def _permissions(chat: "Chat", _: str) -> None:
    chat.page.say(chat.seat.agent.describe_permissions())


async def _check(chat: "Chat", _: str) -> None:
    from reins.frontends.commands.check import describe

    chat.transcript.activity = "Checking"
    chat.page.say(describe(await chat.seat.agent.verify()))


async def _diff(chat: "Chat", words: str) -> None:
    from reins.frontends.commands.diff import render

    if words not in ("", "all", "--all"):
        raise UsageError("Write /diff for the last task, or /diff --all for the whole session.")
    patch = await chat.seat.agent.diff(whole_session=bool(words))
    chat.page.block([Text.from_ansi(row) for row in render(patch, colour=True).split("\n")])


async def _undo(chat: "Chat", words: str) -> None:
    from reins.changes.report import render
    from reins.frontends.commands.undo import add_undo_flags

    parser = Parser(prog="reins undo", add_help=False)
    add_undo_flags(parser)
    reversal = await chat.seat.agent.undo(**vars(parser.parse_args(words.split())))
    chat.page.say(render(reversal, "/undo"))


async def _cost(chat: "Chat", _: str) -> None:
    chat.page.say(describe_cost(chat.seat.agent.events))


async def _context(chat: "Chat", _: str) -> None:
    from reins.frontends.commands.context import render

    chat.page.say(render(chat.seat.agent.events, chat.seat.agent.window, chat.page.width))


async def _compact(chat: "Chat", focus: str) -> None:
    await chat.seat.agent.compact(focus)  # its event says what was kept


async def _memory(chat: "Chat", _: str) -> None:
    chat.page.say(chat.seat.agent.describe_memory())


async def _init(chat: "Chat", _: str) -> None:
    from reins.context.instructions import INIT_PROMPT

    chat.transcript.unspoken = INIT_PROMPT
    await chat.work_on(INIT_PROMPT)


async def _view(chat: "Chat", _: str) -> None:
    from reins.frontends.commands.view import open_in_browser

    path = await asyncio.to_thread(open_in_browser, chat.seat.agent.session_file)
    chat.page.block([line("The page is ", (str(path), ACCENT))])


async def _exit(chat: "Chat", _: str) -> None:
    chat.leave()


COMMANDS = {
    "help": Command(_help, "list the commands and keys", harmless=True),
    "model": Command(_model, "go on with another model", "[NAME]"),
    "mode": Command(_mode, "choose what needs approval", "[MODE]"),
    "permissions": Command(_permissions, "show the rules in force", harmless=True),
    "check": Command(_check, "run the check now"),
    "diff": Command(_diff, "show what the last task changed", "[--all]"),
    "undo": Command(_undo, "revert what the last task changed", "[--redo]"),
    "rewind": Command(sessions.rewind, "go back to an earlier message"),
    "resume": Command(sessions.resume, "go on with another session", "[ID]"),
    "fork": Command(sessions.fork, "go on in a copy of this session", "[NAME]"),
    "clear": Command(sessions.clear, "start a new session"),
    "cost": Command(_cost, "show tokens and spend", harmless=True),
    "context": Command(_context, "show what fills the window", harmless=True),
    "compact": Command(_compact, "replace the history with a summary", "[FOCUS]"),
    "handoff": Command(sessions.handoff, "write a brief for a new session"),
    "memory": Command(_memory, "list the loaded instructions"),
    "init": Command(_init, "draft an AGENTS.md"),
    "view": Command(_view, "open this session in the browser", harmless=True),
    "exit": Command(_exit, "leave", harmless=True),
}
