"""`reins sessions`: list this folder's sessions."""

import argparse
import json
import time

from reins.core.text import printable, shorten
from reins.frontends.flags import add_folder_flags, root_of
from reins.sessions.store import Listing, list_sessions, list_worktree_sessions


def configure(parser: argparse.ArgumentParser) -> None:
    add_folder_flags(parser)
    parser.add_argument("--output-format", choices=["text", "json"], default="text")


def main(args: argparse.Namespace) -> int:
    root = root_of(args)
    listings = list_sessions(root) + list_worktree_sessions(root)
    listings.sort(key=lambda listing: listing.updated, reverse=True)
    if args.output_format == "json":
        print(json.dumps([_as_json(listing) for listing in listings]))
    else:
        width = max((len(listing.id) for listing in listings), default=0)
        lines = (f"{listing.id:<{width}}  {describe(listing)}" for listing in listings)
        print("\n".join(lines) or "No sessions in this folder yet.")
    return 0


def describe(listing: Listing) -> str:
    """One line for a session: its age, how it ended and its title."""
    ended = listing.ended
    state = "unfinished"
    if ended:
        state = ended.conclusion.verdict
        if ended.stop != "answered" and state == "not_run":
            state = ended.stop
    title = listing.title
    if listing.name not in ("", listing.worktree):
        title = f"[{listing.name}] {title}"
    if listing.worktree:
        title = f"[worktree {listing.worktree}] {title}"
    title = printable(shorten(title, 70))
    return f"{age(listing.updated):>8}  {state:<13}  {title}"


def age(moment: float) -> str:
    """How long ago a timestamp was, such as "5 min ago"."""
    seconds = time.time() - moment
    for unit, length in (("d", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= length:
            return f"{int(seconds // length)} {unit} ago"
    return "just now"


def _as_json(listing: Listing) -> dict[str, object]:
    stop = verdict = None
    if listing.ended:
        stop, verdict = listing.ended.stop, listing.ended.conclusion.verdict
    return {
        "session_id": listing.id,
        "name": listing.name or None,
        "worktree": listing.worktree or None,
        "title": shorten(listing.title, 200),
        "updated": listing.updated,
        "stop": stop,
        "verdict": verdict,
        "session_file": str(listing.path),
    }
