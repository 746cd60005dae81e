"""`reins compact`: replace a session's history with a checked summary."""

import argparse
import asyncio
import sys
from typing import TYPE_CHECKING

from reins.core.events import Event, Warned
from reins.core.messages import Delta
from reins.core.summary import describe
from reins.core.text import printable
from reins.frontends.flags import add_session_flags, resumed_agent

if TYPE_CHECKING:
    from reins.agent import Agent


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("focus", nargs="*", metavar="FOCUS", help="what to pay most heed to")
    parser.add_argument("--verbose", action="store_true", help="print the summary too")
    add_summary_flags(parser)


def add_summary_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags that `compact` and `handoff` share."""
    add_session_flags(parser)
    add = parser.add_argument
    add("--model", metavar="PROVIDER/NAME", help="who adds to it (default: the session's model)")
    add("--base-url", metavar="URL", help="the provider's address")
    add("--context-window", type=int, metavar="N", help="the model's window, in tokens")
    add("--trust", action="store_true", help="obey this folder's settings, for this run")


def summarising_agent(args: argparse.Namespace) -> "Agent":
    """Resume the session with an agent that prints only its warnings."""

    def show(item: Event | Delta) -> None:
        if isinstance(item, Warned):
            print(f"warning: {printable(item.text)}", file=sys.stderr)

    return resumed_agent(args, on_event=show)


def main(args: argparse.Namespace) -> int:
    return asyncio.run(_compact(args))


async def _compact(args: argparse.Namespace) -> int:
    async with summarising_agent(args) as agent:
        summary = await agent.compact(" ".join(args.focus))
    lines = list(describe(summary))
    if args.verbose:
        lines += ["", summary.text]
    print(printable("\n".join(lines)))
    return 0
