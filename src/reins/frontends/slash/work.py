"""The commands that check the work, show it, and take it back."""

import asyncio
import sys
from typing import TYPE_CHECKING

from reins.agent import run_of
from reins.changes import report
from reins.core.conversation import events_in_effect
from reins.core.errors import UsageError
from reins.core.events import (
    Began,
    Events,
    Said,
)
from reins.core.history import as_typed
from reins.core.lazy import LazyModule
from reins.core.text import shorten
from reins.frontends.flags import Parser
from reins.frontends.slash.command import Frontend, Terminal
from reins.sessions.store import project_root

if TYPE_CHECKING:
    from reins.frontends.commands import check, undo
else:
    check = LazyModule("reins.frontends.commands.check")
    undo = LazyModule("reins.frontends.commands.undo")


async def check_now(frontend: Frontend, _: str) -> None:
    frontend.show(check.describe(await frontend.agent.verify()))


async def verify(frontend: Frontend, base: str) -> None:
    """Run `reins verify` as a process, since it blocks on git, and cleans up at a signal."""
    agent = frontend.agent
    flags = [f"--gate={gate}" for gate in agent.gates or ()]
    flags += [f"--forward={port}" for port in run_of(agent).options.forward]
    flags += [f"--deny={rule}" for rule in agent.deny]
    flags += [f"--allow-host={host}" for host in agent.allow_host]
    if base:
        flags.append(f"--base={base.removeprefix('--base').strip(' =')}")
    for name in ("check", "require", "trust", "allow_network", "allow_test_changes"):
        flag, value = f"--{name.replace('_', '-')}", getattr(agent, name)
        if value is True:
            flags.append(flag)
        elif value:
            flags.append(f"{flag}={value}")
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "reins", "verify", "--quiet", *flags),
        cwd=project_root(agent.cwd),
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
        start_new_session=True,
    )
    try:
        output, _ = await process.communicate()
    finally:
        if process.returncode is None:
            process.terminate()
            await process.communicate()
    frontend.show(output.decode(errors="replace").rstrip())


async def diff(frontend: Frontend, arguments: str) -> None:
    if arguments not in ("", "all", "--all"):
        raise UsageError("Write /diff for the last task, or /diff --all for the whole session.")
    frontend.show_diff(await frontend.agent.diff(whole_session=bool(arguments)))


async def undo_task(frontend: Frontend, arguments: str) -> None:
    parser = Parser(prog="reins undo", add_help=False)
    undo.add_undo_flags(parser)
    reversal = await frontend.agent.undo(**vars(parser.parse_args(arguments.split())))
    # The report may advise a flag, and in an editor /undo takes none.
    frontend.show(report.render(reversal, "reins undo" if frontend.is_editor else "/undo"))


async def rewind(terminal: Terminal, _: str) -> None:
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
