"""Offers the `Shared` commands of `frontends/slash/` to an editor, and runs them."""

from collections.abc import Sequence

from reins.agent import Agent
from reins.core.messages import Json
from reins.core.text import printable
from reins.frontends.acp.calls import code_fence
from reins.frontends.slash import COMMANDS, Shared


class _Editor:
    """The `slash.Frontend` for an editor. It collects a command's output as Markdown."""

    is_editor = True

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.output: list[str] = []

    def show(self, text: str) -> None:
        self.output.append(code_fence(text))

    def show_diff(self, patch: str) -> None:
        if patch:
            self.output.append(code_fence(patch, "diff"))
        else:
            self.note("The last task changed nothing.")

    def note(self, text: str) -> None:
        self.output.append(printable(text))

    async def choose(self, title: str, options: Sequence[str], keys: str = "") -> int | None:
        self.note(f"{title} Write one of these after the command: {', '.join(options)}.")
        return None


def available_commands(agent: Agent) -> list[Json]:
    """List the skills and commands in the protocol's form. A command hides a skill of its name."""
    offered = {name: _entry(name, about, True) for name, about in agent.commands().items()}
    for name, command in COMMANDS.items():
        if isinstance(command, Shared):
            about = command.editor_about or command.about
            offered[name] = _entry(name, about, _takes_arguments(command))
    return list(offered.values())


async def run_command(agent: Agent, typed: str) -> str | None:
    """Run the command that was typed and return its output, or None if `typed` is no command."""
    if not typed.startswith("/"):
        return None
    name, *rest = typed.split(maxsplit=1)
    command = COMMANDS.get(name[1:])
    if not isinstance(command, Shared):
        return None
    if rest and not _takes_arguments(command):
        return f"{name} takes no arguments here. In a terminal, see `reins --help`."
    editor = _Editor(agent)
    await command.run(editor, "".join(rest).strip())
    return "\n\n".join(editor.output)


def _takes_arguments(command: Shared) -> bool:
    return bool(command.argument_hint) and command.editor_arguments


def _entry(name: str, about: str, takes_arguments: bool) -> Json:
    entry: Json = {"name": name, "description": about}
    if takes_arguments:
        entry["input"] = {"hint": "arguments"}
    return entry
