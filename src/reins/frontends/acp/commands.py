"""The slash commands that Reins answers by itself. Each prints what its subcommand prints."""

from reins.agent import Agent
from reins.changes.report import render
from reins.frontends.acp.calls import fenced
from reins.frontends.commands import check

DESCRIPTIONS = {
    "check": "run the session's check now",
    "diff": "show what the last task changed",
    "undo": "revert what the last task changed",
    "permissions": "show the mode, the sandbox and the rules",
    "compact": "replace the history with a checked summary",
}
BARE = ("check", "diff", "undo", "permissions")  # they take no arguments


async def obey(agent: Agent, typed: str) -> str | None:
    """What to show; None if this is a prompt for the model."""
    match typed.split(maxsplit=1):
        case ["/check"]:
            return fenced(check.describe(await agent.verify()))
        case ["/diff"]:
            diff = await agent.diff()
            return fenced(diff, "diff") if diff else "The last task changed nothing."
        case ["/undo"]:
            return fenced(render(await agent.undo()))
        case ["/permissions"]:
            return fenced(agent.describe_permissions())
        case ["/compact", *focus]:
            await agent.compact(*focus)  # its event says what was restored
            return "The history is now a summary."
        case [name, _] if name[0] == "/" and name[1:] in BARE:
            return f"{name} takes no arguments here. In a terminal, see `reins --help`."
    return None
