"""`reins acp`: serve an editor on stdio."""

import argparse
import asyncio
import sys

from reins.core.errors import UsageError
from reins.frontends.acp.server import serve
from reins.frontends.flags import add_agent_flags, agent_from


def configure(parser: argparse.ArgumentParser) -> None:
    add_agent_flags(parser)


def main(args: argparse.Namespace) -> int:
    if args.session or args.resume is not False or args.fork:
        raise UsageError("The editor chooses the session. Leave out the session's flags.")
    if args.worktree is not None:
        raise UsageError("An editor chooses the folder itself. Open the worktree in it instead.")
    agent_from(args)  # a wrong flag is reported now, and not with every new session
    if sys.stdin.isatty():
        print("reins acp is for an editor to start. It waits for JSON-RPC.", file=sys.stderr)
    asyncio.run(serve(args))
    return 0
