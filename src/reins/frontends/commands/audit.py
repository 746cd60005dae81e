"""`reins audit`: which instructions are enforced, and which only ask."""

import argparse
import asyncio
import shutil
import sys
from pathlib import Path

from reins.assembly.opening import open_run
from reins.audit import audit, default_texts, read_instructions
from reins.audit.report import report
from reins.core.errors import UsageError
from reins.core.events import Event, Warned
from reins.core.messages import Delta
from reins.core.options import Options
from reins.core.text import printable
from reins.frontends.flags import add_agent_flags, agent_from


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        nargs="?",
        type=Path,
        metavar="FILE",
        help="instructions (default: Reins's own prompt and the project's files)",
    )
    parser.epilog = "Give the flags that you run with: they decide what is enforced."
    add_agent_flags(parser)


def main(args: argparse.Namespace) -> int:
    if args.session or args.resume is not False or args.fork:
        raise UsageError("An audit is of a new session. Leave out the session's flags.")
    print(asyncio.run(_audit(agent_from(args, on_event=_warn), args.file)))
    return 0


async def _audit(options: Options, file: Path | None) -> str:
    run = open_run(options)
    try:
        async with run.exits:
            texts = {str(file): read_instructions(file)} if file else default_texts(run)
            return report({name: audit(run, text) for name, text in texts.items()}, run.mode)
    finally:
        shutil.rmtree(run.log.folder, ignore_errors=True)  # an audit is no session


def _warn(item: Event | Delta) -> None:
    if isinstance(item, Warned):
        print(f"warning: {printable(item.text)}", file=sys.stderr)
