"""`reins sessions`."""

import argparse
import time

from reins.core.text import printable, shorten
from reins.frontends.flags import root_of
from reins.sessions.store import Listing, list_sessions


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-C", dest="cwd", default=".", metavar="DIR", help="the project's folder")
    parser.add_argument("--output-format", choices=["text", "json"], default="text")


def main(args: argparse.Namespace) -> int:
    listings = list_sessions(root_of(args))
    if args.output_format == "json":
        import json

        print(json.dumps([_as_json(listing) for listing in listings]))
    else:
        print("\n".join(map(describe, listings)) or "No sessions in this folder yet.")
    return 0


def describe(listing: Listing) -> str:
    ended = listing.ended
    state: str = ended.conclusion.verdict if ended else "unfinished"
    if ended and ended.stop != "answered" and state == "not_run":
        state = ended.stop
    name = f"[{listing.name}] " if listing.name else ""
    title = printable(shorten(name + listing.title, 70))
    return f"{listing.id}  {age(listing.updated):>8}  {state:<13}  {title}"


def age(moment: float) -> str:
    seconds = time.time() - moment
    for unit, length in (("d", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= length:
            return f"{int(seconds // length)} {unit} ago"
    return "just now"


def _as_json(listing: Listing) -> dict[str, object]:
    ended = listing.ended
    return {
        "session_id": listing.id,
        "name": listing.name or None,
        "title": shorten(listing.title, 200),
        "updated": listing.updated,
        "stop": ended and ended.stop,
        "verdict": ended and ended.conclusion.verdict,
        "session_file": str(listing.path),
    }
