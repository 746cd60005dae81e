"""`reins handoff`: a brief from which a fresh session can go on."""

import argparse
import asyncio
import sys

from reins.core.text import printable
from reins.frontends.commands.compact import add_summary_flags, summarising_agent


def configure(parser: argparse.ArgumentParser) -> None:
    add_summary_flags(parser)
    parser.epilog = "Start the fresh session with `reins handoff | reins -p -`."


def main(args: argparse.Namespace) -> int:
    brief = asyncio.run(_handoff(args))
    if sys.stdout.isatty():
        brief = printable(brief)
    print(brief, end="")
    return 0


async def _handoff(args: argparse.Namespace) -> str:
    async with summarising_agent(args) as agent:
        return await agent.handoff()
