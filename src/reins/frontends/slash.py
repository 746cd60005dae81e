"""The slash commands, for the terminal and for editors. Start at `COMMANDS`, at the end.

A command is one function and one row in that table. /help, completion and the list that an editor
shows are all made from the table. The function gets the front end and whatever was typed after the
command's name. It reports a mistake by raising `UsageError`.

This file knows the front ends only by the two protocols below.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar, get_args

from msgspec import Struct

from reins.agent import Agent
from reins.changes import report
from reins.context.instructions import INIT_PROMPT
from reins.core.actions import Mode
from reins.core.conversation import events_in_effect
from reins.core.errors import UsageError
from reins.core.events import Began, Events, Requested, Said, every, latest, this_task
from reins.core.lazy import LazyModule
from reins.core.messages import UserText
from reins.core.spend import Spend, spent
from reins.core.text import count, dollars, shorten
from reins.frontends.flags import Parser
from reins.models.catalogue import known_models

if TYPE_CHECKING:
    from reins.frontends.commands import check, context, undo, view
    from reins.permissions import overview
else:
    check = LazyModule("reins.frontends.commands.check")
    context = LazyModule("reins.frontends.commands.context")
    undo = LazyModule("reins.frontends.commands.undo")
    view = LazyModule("reins.frontends.commands.view")
    overview = LazyModule("reins.permissions.overview")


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


class Terminal(Frontend, Protocol):
    """What only the terminal gives a command: menus, the input line, and other sessions."""

    @property
    def width(self) -> int: ...

    def show_help(self) -> None: ...

    def show_unwrapped(self, text: str, highlighted: str = "") -> None:
        """Show text, then `highlighted`, with no added line breaks, so that it can be copied."""

    def prefill(self, text: str) -> None:
        """Put text in the input line, for the user to edit and send."""

    async def choose(self, title: str, options: Sequence[str], keys: str = "") -> int | None:
        """Show a menu, and return the chosen option's index, or None if the user backs out."""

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


# The model, the mode and the rules


async def _model(terminal: Terminal, name: str) -> None:
    agent = terminal.agent
    if not name:
        used = [event.model for event in reversed(every(Requested, agent.events))]
        names = list(dict.fromkeys([agent.model_name, *used, *known_models(), "local"]))
        title = "Which model? For any other, type /model PROVIDER/NAME."
        if (index := await terminal.choose(title, names)) is None:
            return
        name = names[index]
    if await terminal.ensure_model(name):
        agent.set_model(name)
        terminal.note(f"The model is now {agent.model_name}.")


async def _mode(terminal: Terminal, name: str) -> None:
    modes: list[Mode] = list(get_args(Mode))
    if not name:
        options = [f"{mode}: {overview.MODES[mode]}" for mode in modes]
        if (index := await terminal.choose("Which mode?", options)) is None:
            return
        name = modes[index]
    for mode in modes:
        if mode.lower() == name.lower():
            terminal.agent.set_mode(mode)
            terminal.note(f"The mode is now {mode}: {overview.MODES[mode]}.")
            return
    raise UsageError(f"There is no mode {name!r}. Choose from: {', '.join(modes)}.")


async def _permissions(frontend: Frontend, _: str) -> None:
    frontend.show(frontend.agent.describe_permissions())


# Checking, and taking changes back


async def _check(frontend: Frontend, _: str) -> None:
    frontend.show(check.describe(await frontend.agent.verify()))


async def _diff(frontend: Frontend, arguments: str) -> None:
    if arguments not in ("", "all", "--all"):
        raise UsageError("Write /diff for the last task, or /diff --all for the whole session.")
    frontend.show_diff(await frontend.agent.diff(whole_session=bool(arguments)))


async def _undo(frontend: Frontend, arguments: str) -> None:
    parser = Parser(prog="reins undo", add_help=False)
    undo.add_undo_flags(parser)
    reversal = await frontend.agent.undo(**vars(parser.parse_args(arguments.split())))
    # The report may advise a flag, and in an editor /undo takes none.
    frontend.show(report.render(reversal, "reins undo" if frontend.is_editor else "/undo"))


async def _rewind(terminal: Terminal, _: str) -> None:
    messages = _user_messages(terminal.agent.events)[::-1]
    if not messages:
        raise UsageError("There is no message to go back to.")
    options = [shorten(text, 200) for _, text in messages]
    if (index := await terminal.choose("Go back to before which?", options)) is None:
        return
    seq, text = messages[index]
    ways = ["both", "the conversation only", "the files only"]
    title = f'Take back what, from "{shorten(text, 40)}" on?'
    if (way := await terminal.choose(title, ways, "bcf")) is None:
        return
    conversation, files = way in (0, 1), way in (0, 2)  # by their places in `ways`
    reversal = await terminal.agent.rewind(seq, conversation=conversation, files=files)
    if reversal and reversal.task:
        terminal.show(report.render(reversal, "/undo"))
    elif reversal:
        terminal.show("No file had changed.")
    if conversation:
        terminal.note(f'── rewound to before "{shorten(text, 60)}"')
        terminal.prefill(text)


def _user_messages(events: Events) -> list[tuple[int, str]]:
    """Return the `seq` and text of each task's prompt, and of what was typed while it ran."""
    found, prompt_is_next = [], False
    for event in events_in_effect(events):
        if isinstance(event, Began):
            found.append((event.seq, event.prompt))
            prompt_is_next = True
        elif isinstance(event, Said):
            if not prompt_is_next:
                found.append((event.seq, as_typed(event.message)))
            prompt_is_next = False
    return found


def as_typed(message: UserText) -> str:
    """Return a user's message without the files that were attached to it."""
    return message.text.partition("\n\n<attached ")[0]


# Sessions


async def _resume(terminal: Terminal, which: str) -> None:
    await terminal.resume_session(which)


async def _fork(terminal: Terminal, name: str) -> None:
    if latest(Began, terminal.agent.events) is None:
        raise UsageError("There is nothing to fork yet.")
    original = terminal.agent.session_id
    await terminal.new_session(resume=original, fork=True, session=name or None)
    terminal.note(f"── forked to {name or terminal.agent.session_id} · the original is {original}")


async def _clear(terminal: Terminal, _: str) -> None:
    text = "── a new session"
    if latest(Began, terminal.agent.events) is not None:
        text += " · /resume has the old one"
    await terminal.new_session()
    terminal.note(text)


async def _handoff(terminal: Terminal, _: str) -> None:
    brief = await terminal.agent.handoff()
    terminal.show_unwrapped(brief.rstrip("\n"))
    if await terminal.choose("Start a new session from this?", ["yes", "no, stay here"], "yn") == 0:
        await _clear(terminal, "")
        await terminal.run_task(brief)


async def _view(terminal: Terminal, _: str) -> None:
    path = await asyncio.to_thread(view.open_in_browser, terminal.agent.session_file)
    terminal.show_unwrapped("The page is ", str(path))


# Spend and context


async def _cost(frontend: Frontend, _: str) -> None:
    session, lines = frontend.agent.events, []
    for name, events in (("Last task", this_task(session)), ("Session", session)):
        spend = spent(events)
        usage = spend.usage
        about = "about " if usage.estimated else ""
        lines += [
            f"{name}: {format_cost(spend)} · {count(spend.turns, 'request')}",
            f"  {about}{count(usage.input, 'token')} read ({usage.cache_read:,} from the cache), "
            f"{usage.output:,} written",
        ]
    frontend.show("\n".join(lines))


def format_cost(spend: Spend) -> str:
    if spend.cost is None:
        return "cost unknown"
    return dollars(spend.cost)


async def _context(terminal: Terminal, _: str) -> None:
    terminal.show(context.render(terminal.agent.events, terminal.agent.window, terminal.width))


async def _compact(frontend: Frontend, focus: str) -> None:
    await frontend.agent.compact(focus)  # its event says what was kept
    if frontend.is_editor:
        frontend.note("The history is now a summary.")


async def _memory(frontend: Frontend, _: str) -> None:
    frontend.show(frontend.agent.describe_memory())


async def _init(terminal: Terminal, _: str) -> None:
    await terminal.run_task(INIT_PROMPT)


# The terminal itself


async def _help(terminal: Terminal, _: str) -> None:
    terminal.show_help()


async def _exit(terminal: Terminal, _: str) -> None:
    terminal.leave()


COMMANDS: dict[str, Shared | TerminalOnly] = {
    "help": TerminalOnly(_help, "list the commands and keys", runs_during_task=True),
    "model": TerminalOnly(_model, "go on with another model", "[NAME]"),
    "mode": TerminalOnly(_mode, "choose what needs approval", "[MODE]"),
    "permissions": Shared(
        _permissions,
        "show the rules in force",
        runs_during_task=True,
        editor_about="show the mode, the sandbox and the rules",
    ),
    "check": Shared(
        _check, "run the check now", activity="Checking", editor_about="run the session's check now"
    ),
    "diff": Shared(_diff, "show what the last task changed", "[--all]", editor_arguments=False),
    "undo": Shared(_undo, "revert what the last task changed", "[--redo]", editor_arguments=False),
    "rewind": TerminalOnly(_rewind, "go back to an earlier message"),
    "resume": TerminalOnly(_resume, "go on with another session", "[ID]"),
    "fork": TerminalOnly(_fork, "go on in a copy of this session", "[NAME]"),
    "clear": TerminalOnly(_clear, "start a new session"),
    "cost": TerminalOnly(_cost, "show tokens and spend", runs_during_task=True),
    "context": TerminalOnly(_context, "show what fills the window", runs_during_task=True),
    "compact": Shared(
        _compact,
        "replace the history with a summary",
        "[FOCUS]",
        editor_about="replace the history with a checked summary",
    ),
    "handoff": TerminalOnly(_handoff, "write a brief for a new session"),
    "memory": TerminalOnly(_memory, "list the loaded instructions"),
    "init": TerminalOnly(_init, "draft an AGENTS.md"),
    "view": TerminalOnly(_view, "open this session in the browser", runs_during_task=True),
    "exit": TerminalOnly(_exit, "leave", runs_during_task=True),
}
