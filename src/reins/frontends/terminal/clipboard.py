"""The system's clipboard, through the programs that each desktop has for it."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryFile

from msgspec import Struct

from reins.core.text import count, printable
from reins.frontends.terminal.screen import Screen
from reins.workspace.programs import find_program

_TIMEOUT = 5  # seconds


class _Program(Struct, frozen=True):
    """A command, and the variable that shows that its desktop is there."""

    sign: str
    words: tuple[str, ...]


_MAC = "HOME" if sys.platform == "darwin" else ""
_COPIERS = (
    _Program("WAYLAND_DISPLAY", ("wl-copy",)),
    _Program("DISPLAY", ("xclip", "-selection", "clipboard")),
    _Program("DISPLAY", ("xsel", "--clipboard", "--input")),
    _Program(_MAC, ("pbcopy",)),
    _Program("TMUX", ("tmux", "load-buffer", "-w", "-")),
)
_IMAGE_READERS = (
    _Program("WAYLAND_DISPLAY", ("wl-paste", "--type", "image/png")),
    _Program("DISPLAY", ("xclip", "-selection", "clipboard", "-t", "image/png", "-o")),
    _Program(_MAC, ("osascript", "-e", "the clipboard as «class PNGf»")),
)
_PNG = b"\x89PNG\r\n\x1a\n"
_APPLESCRIPT_DATA = "«data PNGf"  # then the bytes in hexadecimal


async def copy(text: str, screen: Screen, root: Path) -> str:
    """Put text on the clipboard, and return a sentence on how that went.

    The terminal is always asked too, because over SSH only it can reach the user's clipboard.
    """
    text = printable(text)  # it may well be pasted into a shell
    lines = count(text.count("\n") + 1, "line")
    terminal_was_asked = screen.send_to_clipboard(text)
    for program in _COPIERS:
        if await asyncio.to_thread(_run, program, root, text.encode()) is not None:
            return f"Copied {lines}."
    if terminal_was_asked:
        return f"Copied {lines}, if this terminal lets programs set the clipboard."
    return "There is no clipboard here. Install wl-clipboard or xclip, or use /export."


def read_image(root: Path) -> bytes | None:
    """Return the clipboard's image as a PNG, or None if there is none to be had."""
    for program in _IMAGE_READERS:
        data = _run(program, root) or b""
        if data.startswith(_APPLESCRIPT_DATA.encode()):
            data = bytes.fromhex(data.decode().removeprefix(_APPLESCRIPT_DATA).rstrip("»\n"))
        if data.startswith(_PNG):
            return data
    return None


def _run(program: _Program, root: Path, given: bytes = b"") -> bytes | None:
    """Return a program's output, or None if it is missing or fails."""
    name, *arguments = program.words
    if not os.environ.get(program.sign) or (path := find_program(name, root)) is None:
        return None
    with TemporaryFile() as output:  # not a pipe: xclip's child would hold that open
        try:
            subprocess.run(
                [path, *arguments],
                input=given,
                stdout=output,
                stderr=subprocess.DEVNULL,
                timeout=_TIMEOUT,
                check=True,
                start_new_session=True,
            )
        except (OSError, subprocess.SubprocessError):
            return None
        output.seek(0)
        return output.read()
