"""The questions that Reins puts to the user."""

import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from reins.core.actions import Answer, Mode, Question
from reins.frontends.terminal import blocks
from reins.frontends.terminal.paint import DIM, terminal_size
from reins.frontends.terminal.screen import Menu, Screen
from reins.settings import trust


async def confirm(screen: Screen, title: str, yes: str, no: str) -> bool:
    """Ask a yes-or-no question. Backing out is a no."""
    return await screen.choose(Menu(title, [yes, no], "yn")) == 0


async def ask_approval(screen: Screen, question: Question, root: Path) -> Answer | None:
    """Ask whether a call may run. Return None if the user wants the task to stop."""
    rows = blocks.question(question, root, screen.page.width)
    screen.page.block(rows)
    rules = ", ".join(question.decision.suggestion)
    options = {"y": "yes, once", "a": f"always, in this folder: {rules}", "n": "no"}
    if not rules:
        del options["a"]
    title = "Allow this?"
    if len(rows) > terminal_size().lines - 8:
        title = f"Allow this? It is {len(rows):,} lines long: scroll up to see it all."
    index = await screen.choose(Menu(title, list(options.values()), "".join(options)))
    if index is None:
        return None
    match list(options)[index]:
        case "y":
            return Answer(True)
        case "a":
            screen.page.say(f"Allowed from now on: {rules}", DIM)
            return Answer(True, always=True)
        case _:
            reason = await screen.ask("Why not, or what instead? (Enter to skip)")
            return Answer(False, reason=reason or "")


async def ask_to_go_on(screen: Screen) -> bool:
    """Ask whether to go on after a task has reached a limit."""
    options = ["yes, as a new task with the same limits", "no"]
    return await screen.choose(Menu("Go on?", options, "yn", optional=True)) == 0


async def ask_about_plan(screen: Screen, usual: Mode) -> tuple[Mode, str]:
    """Ask whether to carry out a plan. Return the next mode, and the next prompt or ""."""
    modes: dict[str, Mode] = {"y": usual}
    if usual == "plan":
        modes["y"] = "sandbox"
    if usual != "manual":
        modes["m"] = "manual"
    options = [f"yes, in {name} mode" for name in modes.values()] + ["no, revise it"]
    keys = "".join(modes) + "n"
    index = await screen.choose(Menu("Carry out this plan?", options, keys, optional=True))
    if index is None:
        return "plan", ""
    if index < len(modes):
        return list(modes.values())[index], "Carry out the plan."
    return "plan", await screen.ask("What should change?") or ""


async def ask_about_trust(screen: Screen, root: Path, whose: str = "This folder") -> None:
    """Ask whether to trust this folder's settings, and ask again if they change meanwhile."""
    if not (wanted := trust.pending(root)):
        return
    shown = trust.current(root)
    screen.page.say("\n  ".join([f"{whose}'s settings ask for:", *wanted]))
    yes, no = "yes, until they change", "no, go on without them"
    if await confirm(screen, "Trust them?", yes, no):
        if trust.current(root) == shown:
            trust.grant(root)
        else:
            await ask_about_trust(screen, root, whose)


def needs_download(model: str) -> bool:
    """Return whether this is an embedded model that is not on this machine yet."""
    if model.partition("/")[0] != "local":
        return False
    from reins.models.embedded import is_ready  # it wraps the embedded runtime

    return not is_ready(model)


async def ensure_model(screen: Screen, model: str) -> bool:
    """Offer to download the model if it needs that. Return whether it can be used."""
    if not needs_download(model):
        return True
    from reins.models.embedded import download_notice, prepare

    screen.page.say(download_notice(model))
    if not await confirm(screen, "Download it now?", "yes", "no"):
        return False
    try:
        async with blocking(screen):
            prepare(model)
    except KeyboardInterrupt:
        return False
    return True


@asynccontextmanager
async def blocking(screen: Screen) -> AsyncIterator[None]:
    """Hand the terminal to code that blocks, which Ctrl-C ends as in any program.

    It is for times when nothing else is going on.
    """
    async with screen.suspended():
        previous = signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, previous)
