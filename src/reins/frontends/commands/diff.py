"""`reins diff`: print what the last task, or the whole session, changed."""

import argparse
import asyncio
import os
import sys

from reins.changes.undo import diff_of
from reins.core.text import printable
from reins.frontends.flags import add_session_flags, root_of
from reins.sessions.store import read_session
from reins.workspace.places import project_state
from reins.workspace.snapshots import Snapshots

_COLOURS = {"diff ": "1", "--- ": "1", "+++ ": "1", "@@": "36", "+": "32", "-": "31", "#": "33"}


def configure(parser: argparse.ArgumentParser) -> None:
    add_session_flags(parser)
    parser.add_argument("--all", action="store_true", help="the whole session, not the last task")


def main(args: argparse.Namespace) -> int:
    patch = asyncio.run(_patch(args))
    if not patch:
        print("No changes.", file=sys.stderr)
    elif sys.stdout.isatty():
        print(render(patch, colour=not os.environ.get("NO_COLOR")))
    else:  # the exact bytes, for `git apply`
        sys.stdout.buffer.write(patch.encode(errors="surrogateescape"))
    return 0


def render(patch: str, *, colour: bool = False) -> str:
    """A diff as text that is safe to show in a terminal."""
    lines = printable(patch).removesuffix("\n").split("\n")
    if colour:
        lines = [_colour_line(line) for line in lines]
    return "\n".join(lines) or "No changes."


def _colour_line(line: str) -> str:
    for start, code in _COLOURS.items():
        if line.startswith(start):
            return f"\x1b[{code}m{line}\x1b[0m"
    return line


async def _patch(args: argparse.Namespace) -> str:
    # The log is only read, so this works while the session is open elsewhere.
    root = root_of(args)
    _, events = read_session(root, args.session)
    snapshots = Snapshots(root, project_state(root) / "snapshots")
    try:
        return await diff_of(snapshots, events, whole_session=args.all)
    finally:
        await snapshots.close()
