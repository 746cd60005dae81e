"""`reins view`: write a session as a page, and open it in the browser."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from reins.core.events import Event
from reins.core.text import printable
from reins.frontends.exports.record import load
from reins.frontends.flags import add_session_flags, root_of
from reins.frontends.viewer import page
from reins.sessions.store import read_session
from reins.workspace.files import digest, write_atomically
from reins.workspace.places import state_home


def configure(parser: argparse.ArgumentParser) -> None:
    add_session_flags(parser)


def main(args: argparse.Namespace) -> int:
    print(printable(str(open_in_browser(*read_session(root_of(args), args.session)))))
    if not _has_browser():
        print("There is no display here. Open that file in a browser.", file=sys.stderr)
    return 0


def open_in_browser(log: Path, events: list[Event]) -> Path:
    """Write the session's page, and start a browser on it if there can be one. It does not wait."""
    # Not beside the log, which may be one from a bug report that lies in the project.
    folder = state_home() / "views"
    for private in (state_home(), folder):
        private.mkdir(mode=0o700, parents=True, exist_ok=True)
    target = folder / f"{digest(os.fsencode(log.resolve()))[:12]}.html"
    write_atomically(target, page(load(log, events)).encode())
    if _has_browser():
        # In a process of its own: `webbrowser` can wait for a browser, and lets it print.
        subprocess.Popen(
            [sys.executable, "-I", "-m", "webbrowser", "-t", target.as_uri()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    return target


def _has_browser() -> bool:
    signs = ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")
    return sys.platform == "darwin" or any(map(os.environ.get, signs))
