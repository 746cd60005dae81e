"""`reins trust`: show what this folder's settings ask for, and grant or revoke it."""

import argparse
import os
import shlex
import sys
from contextlib import suppress
from pathlib import Path

from reins.core.errors import UsageError
from reins.core.text import printable
from reins.frontends.flags import add_folder_flags, root_of
from reins.settings import stored, trust
from reins.settings.files import repository_top


def configure(parser: argparse.ArgumentParser) -> None:
    add_folder_flags(parser)
    add = parser.add_mutually_exclusive_group().add_argument
    add("--show", action="store_true", help="list what the folder asks for, and change nothing")
    add("-y", "--yes", action="store_true", help="do not ask")
    add("--revoke", action="store_true", help='take back trust and every "always" answer')


def main(args: argparse.Namespace) -> int:
    root = root_of(args)
    if args.revoke:
        trust.revoke(root)
        stored.save_approvals(root, [])
        print("This folder is no longer trusted, and its saved approvals are forgotten.")
        return 0
    shown = trust.current(root)
    print(describe(root))
    if top := repository_top(root):
        _point_to(top, root)
    if args.show:
        return 0
    if not args.yes and trust.pending(root) and not _confirm():
        print("Nothing was changed.")
        return 1
    if trust.current(root) != shown:
        raise UsageError("The settings changed while you were reading. Run `reins trust` again.")
    trust.grant(root)
    print(f"Trusted {printable(str(root))}, until its settings change.")
    return 0


def describe(root: Path) -> str:
    """What the folder asks for, and what has been approved in it."""
    lines = ["This folder asks for nothing that needs trust."]
    if requests := trust.requests(root):
        state = "is trusted with"
        if trust.pending(root):
            state = "is not trusted yet. It asks for"
        lines = [f"This folder {state}:", *(f"  {line}" for line in requests)]
    if approvals := stored.approvals(root):
        lines += ['Allowed with "always":', *(f"  {printable(rule)}" for rule in approvals)]
    return "\n".join(lines)


def _point_to(top: Path, root: Path) -> None:
    with suppress(UsageError):  # `doctor` reports a file that is wrong
        if trust.pending(top):
            command = f"reins trust -C {shlex.quote(os.path.relpath(top, root))}"
            print(f"The repository's top folder asks for trust of its own: run `{command}`.")


def _confirm() -> bool:
    if not sys.stdin.isatty():
        raise UsageError("There is no terminal to ask on. To trust these, add --yes.")
    try:
        return input("Trust these? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False
