"""`reins undo`: revert what the last task changed."""

import argparse
import asyncio

from reins.changes.report import render
from reins.core.snapshots import Reversal
from reins.frontends.flags import add_session_flags, resumed_agent


def configure(parser: argparse.ArgumentParser) -> None:
    add_session_flags(parser)
    add_undo_flags(parser)


def add_undo_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags that are keywords of `Agent.undo`."""
    parser.add_argument("--dry-run", action="store_true", help="list it, and change nothing")
    parser.add_argument("--force", action="store_true", help="past a moved HEAD or a stuck undo")
    either = parser.add_mutually_exclusive_group().add_argument
    either("--redo", action="store_true", help="take back the last undo")
    either("--background", action="store_true", help="also what may be someone else's change")


def main(args: argparse.Namespace) -> int:
    reversal = asyncio.run(_undo(args))
    print(render(reversal))
    if reversal.conflicts or reversal.failed:
        return 1
    return 0


async def _undo(args: argparse.Namespace) -> Reversal:
    async with resumed_agent(args) as agent:
        return await agent.undo(
            redo=args.redo, dry_run=args.dry_run, background=args.background, force=args.force
        )
