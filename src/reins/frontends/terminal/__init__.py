"""The interactive terminal: `reins` with no -p. It shows events and answers approvals.

This file starts it. Read `chat.py` first: it is the loop that handles each line. `transcript.py`
turns events into rows. One of two screens owns the terminal: `inline.py`, or `plain.py` where the
cursor cannot move. The slash commands are in `../slash/`.
"""

import argparse
import asyncio
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from reins.agent import MAX_PROMPT_LENGTH, run_of
from reins.core.errors import UsageError
from reins.core.lazy import LazyModule
from reins.core.messages import UserText
from reins.core.text import count, printable
from reins.core.version import VERSION
from reins.frontends.terminal import questions, sessions
from reins.frontends.terminal.chat import Chat
from reins.frontends.terminal.paint import BAD, DIM, line
from reins.frontends.terminal.screen import Controls, Screen
from reins.models.names import default_model
from reins.sessions.store import project_root
from reins.settings import load_settings
from reins.settings.files import repository_top

if TYPE_CHECKING:
    from reins.assembly import adjusting
    from reins.frontends import headless
    from reins.frontends.terminal import first_start, inline, plain
    from reins.sessions.worktrees import lifetime
else:
    adjusting = LazyModule("reins.assembly.adjusting")
    headless = LazyModule("reins.frontends.headless")
    first_start = LazyModule("reins.frontends.terminal.first_start")
    inline = LazyModule("reins.frontends.terminal.inline")
    plain = LazyModule("reins.frontends.terminal.plain")
    lifetime = LazyModule("reins.sessions.worktrees.lifetime")


def run_terminal(args: argparse.Namespace) -> int:
    """Hold a conversation until the user leaves, and return the exit code."""
    piped = ""
    if not os.isatty(0):
        piped = _read_pipe_and_reopen_terminal()
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    with _folder_to_work_in(args) as root:
        chat = Chat(args, partial(_make_screen, root))
        if piped.strip():
            chat.piped = UserText(piped)
        return asyncio.run(_run(chat, " ".join(args.prompt)))


@contextmanager
def _folder_to_work_in(args: argparse.Namespace) -> Iterator[Path]:
    """With `--worktree`, hold that for the whole conversation, which may have several sessions."""
    if args.worktree is None:
        yield project_root(args.cwd)
        return
    tenancy = lifetime.Tenancy(project_root(args.cwd), args.worktree)
    try:
        if not (args.session or args.fork) and args.resume is False:
            args.session = args.worktree
        args.cwd, args.worktree = tenancy.root, None
        for warning in tenancy.warnings:
            print(f"warning: {printable(warning)}", file=sys.stderr)
        yield tenancy.root
    finally:
        tenancy.end()


def _read_pipe_and_reopen_terminal() -> str:
    """Read stdin, then make the terminal stdin, as `make 2>&1 | reins "Why?"` needs."""
    if not os.isatty(1):
        raise UsageError('There is no terminal to talk on. For one task, use reins -p "PROMPT".')
    text = headless.piped_text(wait=False)
    if len(text) > MAX_PROMPT_LENGTH:
        raise UsageError(f"The piped input is over {MAX_PROMPT_LENGTH:,} characters. Name a file.")
    keyboard = os.open(os.ttyname(1), os.O_RDWR)
    os.dup2(keyboard, 0)
    os.close(keyboard)
    return text.strip("\n")


def _make_screen(root: Path, controls: Controls) -> Screen:
    if os.isatty(1) and os.environ.get("TERM") not in ("dumb", "unknown"):
        return inline.InlineScreen(controls, root)
    return plain.PlainScreen(controls)


async def _run(chat: Chat, prompt: str) -> int:
    for number in (signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, chat.leave, 128 + number)
    folder = chat.root
    if folder.is_relative_to(Path.home()):
        folder = "~" / folder.relative_to(Path.home())
    chat.page.block([line(("Reins", "bold"), (f" {VERSION} · {folder}", DIM))])
    async with chat.screen.running():
        try:
            await chat.run(_start_up, prompt)
            if chat.current.has_history:
                chat.note(f"To go on: reins --resume {chat.current.agent.session_id}")
        finally:
            await chat.current.close()
    if not os.isatty(0):  # the window was closed, and Python would fail to flush to it at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    return chat.exit_code


async def _start_up(chat: Chat) -> None:
    """Ask about trust, open the session, and make sure that there is a model."""
    args, root = chat.current.args, chat.root
    if not args.trust:
        if top := repository_top(root):
            with suppress(UsageError):  # opening the session reports it
                await questions.ask_about_trust(chat.screen, top, "The repository's top folder")
        await questions.ask_about_trust(chat.screen, root)
    if args.resume == "":  # --resume with no id
        chosen = await sessions.pick_session(chat.screen, root)
        await chat.current.open(resume=chosen or False, fork=args.fork and chosen is not None)
    else:
        await chat.current.open()
    sessions.replay(chat.current.agent, chat.transcript)
    if chat.piped:
        lines = count(chat.piped.text.count("\n") + 1, "line")
        chat.note(f"Piped input ({lines}) goes with the first message.")
    if questions.needs_download(chat.current.agent.model_name):
        try:
            await _find_a_model(chat)
        except UsageError as error:
            chat.page.say(str(error), BAD)


async def _find_a_model(chat: Chat) -> None:
    """Offer to download the model that was chosen or, if none was, whatever there is."""
    args, agent = chat.current.args, chat.current.agent
    settings = load_settings(chat.root, args.trust)
    if args.model or settings.pick or settings.options.get("model") or chat.current.has_history:
        if await questions.ensure_model(chat.screen, agent.model_name):
            return
    elif model := await first_start.choose_model(chat.screen, args.base_url):
        agent.set_model(model)
        chat.note(f"The model is now {agent.model_name}.")
        if model != default_model():  # as it is after a login or a download
            adjusting.remember_model(run_of(agent), agent.base_url)
            chat.note("Later starts use it too, until /model default.")
        return
    chat.note("Run `reins login PROVIDER` and start again, or name a model with /model.")
