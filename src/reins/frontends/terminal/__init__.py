"""`reins` with no -p. It shows events and answers approvals; the agent does the rest.

`chat` is the loop, `transcript` turns events into rows, and `inline` or `plain` owns the terminal.
"""

import argparse
import asyncio
import os
import signal
import sys
from functools import partial
from pathlib import Path

from reins.agent import LONGEST_PROMPT
from reins.core.errors import UsageError
from reins.core.messages import UserText
from reins.core.text import count
from reins.core.version import VERSION
from reins.frontends.flags import root_of
from reins.frontends.terminal import questions, sessions
from reins.frontends.terminal.chat import Chat
from reins.frontends.terminal.paint import BAD, DIM, line
from reins.frontends.terminal.screen import Controls, Screen
from reins.models.named import NO_MODEL


def run_terminal(args: argparse.Namespace) -> int:
    piped = "" if os.isatty(0) else _piped_then_keyboard()
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    chat = Chat(args, partial(_screen, root_of(args)))
    chat.piped = UserText(piped) if piped.strip() else None
    return asyncio.run(_run(chat, " ".join(args.prompt)))


def _piped_then_keyboard() -> str:
    """For `make 2>&1 | reins "Why?"`: read the pipe, then put the terminal in its place."""
    from reins.frontends.headless import piped_text

    if not os.isatty(1):
        raise UsageError('There is no terminal to talk on. For one task, use reins -p "PROMPT".')
    text = piped_text(wait=False)
    if len(text) > LONGEST_PROMPT:
        raise UsageError(f"The piped input is over {LONGEST_PROMPT:,} characters. Name a file.")
    keyboard = os.open(os.ttyname(1), os.O_RDWR)
    os.dup2(keyboard, 0)
    os.close(keyboard)
    return text.strip("\n")


def _screen(root: Path, controls: Controls) -> Screen:
    if os.isatty(1) and os.environ.get("TERM") not in ("dumb", "unknown"):
        from reins.frontends.terminal.inline import InlineScreen

        return InlineScreen(controls, root)
    from reins.frontends.terminal.plain import PlainScreen

    return PlainScreen(controls)


async def _run(chat: Chat, prompt: str) -> int:
    for number in (signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, chat.leave, 128 + number)
    async with chat.screen.running():
        try:
            await chat.run(_opening, prompt)
            if chat.seat.has_history:
                chat.note(f"To go on: reins --resume {chat.seat.agent.session_id}")
        finally:
            await chat.seat.close()
    if not os.isatty(0):  # the window was closed, and Python would fail to flush to it at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    return chat.exit_code


async def _opening(chat: Chat) -> None:
    args, root, home = chat.seat.args, chat.root, Path.home()
    folder = Path("~") / root.relative_to(home) if root.is_relative_to(home) else root
    chat.page.block([line(("Reins", "bold"), (f" {VERSION} · {folder}", DIM))])
    if not args.trust:
        await questions.about_trust(chat.screen, root)
    if args.resume == "":
        chosen = await sessions.pick_session(chat)
        await chat.seat.open(resume=chosen or False, fork=args.fork and chosen is not None)
    else:
        await chat.seat.open()
    sessions.replay(chat)
    if chat.piped:
        lines = count(chat.piped.text.count("\n") + 1, "line")
        chat.note(f"Piped input ({lines}) goes with the first message.")
    model = chat.seat.agent.model_name
    if questions.needs_download(model):
        if not args.model:
            chat.page.say(NO_MODEL)
        try:
            if not await questions.have_model(chat.screen, model):
                chat.note("Set a key and start again, or name a model with /model.")
        except UsageError as error:
            chat.page.say(str(error), BAD)
