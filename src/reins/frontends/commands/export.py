"""`reins export`: print a session as Markdown, HTML or ATIF, with its secrets masked."""

import argparse
import sys

from reins.core.text import printable
from reins.frontends.exports.atif import atif
from reins.frontends.exports.markdown import markdown
from reins.frontends.exports.record import load
from reins.frontends.flags import add_session_flags, root_of
from reins.frontends.viewer import page
from reins.sessions.store import read_session

FORMATS = {"markdown": markdown, "html": page, "atif": atif}


def configure(parser: argparse.ArgumentParser) -> None:
    add_session_flags(parser)
    parser.add_argument(
        "--format", type=str.lower, choices=FORMATS, default="markdown", help="default: markdown"
    )


def main(args: argparse.Namespace) -> int:
    record = load(*read_session(root_of(args), args.session))
    text = FORMATS[args.format](record)
    if sys.stdout.isatty():
        text = printable(text)
    sys.stdout.buffer.write(text.encode())
    print(record.notice, file=sys.stderr)
    return 0
