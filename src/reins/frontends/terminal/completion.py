"""Completion for /commands and @paths."""

import os
import re
import subprocess
import time
from collections.abc import Callable, Iterator
from heapq import nsmallest
from pathlib import Path

from prompt_toolkit.completion import CompleteEvent, Completer, Completion, ThreadedCompleter
from prompt_toolkit.completion import merge_completers as merged
from prompt_toolkit.document import Document

from reins.core.text import printable, shorten

_COMMAND = re.compile(r"/[\w:.-]*")
_PATH = re.compile(r"(?<![^\s(])@((?:\\ |\S)*)\Z")
_MOST = 50
_FRESH = 5  # seconds for which a list of the project's files is reused


def completer(root: Path, commands: Callable[[], dict[str, str]]) -> Completer:
    return merged([_Commands(commands), ThreadedCompleter(_Paths(root))])


class _Commands(Completer):
    def __init__(self, commands: Callable[[], dict[str, str]]) -> None:
        self._commands = commands

    def get_completions(self, document: Document, _: CompleteEvent) -> Iterator[Completion]:
        typed = document.text_before_cursor
        if not _COMMAND.fullmatch(typed):
            return
        for name, about in self._commands().items():
            if any(n.lower().startswith(typed[1:].lower()) for n in (name, *name.split(":"))):
                about = printable(shorten(about, 70))
                yield Completion(f"/{name}", -len(typed), printable(f"/{name}"), about)


class _Paths(Completer):
    """What is in the folder typed so far, then any file of the project whose path holds it."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._files: list[str] = []
        self._listed_at: float | None = None

    def get_completions(self, document: Document, _: CompleteEvent) -> Iterator[Completion]:
        if not (found := _PATH.search(document.current_line_before_cursor[-1_000:])):
            return
        typed = found[1].replace("\\ ", " ")
        paths = self._in_folder(typed) + (self._anywhere(typed.lower()) if typed else [])
        for path in list(dict.fromkeys(paths))[:_MOST]:
            if path.isprintable():
                yield Completion(path.replace(" ", "\\ "), -len(found[1]), path)

    def _in_folder(self, typed: str) -> list[str]:
        folder, slash, start = typed.rpartition("/")
        try:
            entries = list(os.scandir(self._root / os.path.expanduser(folder + slash)))
        except (OSError, ValueError):
            return []
        return sorted(
            folder + slash + entry.name + "/" * os.path.isdir(entry)
            for entry in entries
            if entry.name.lower().startswith(start.lower()) and (start or entry.name[0] != ".")
        )

    def _anywhere(self, typed: str) -> list[str]:
        if self._listed_at is None or time.monotonic() - self._listed_at > _FRESH:
            self._files, self._listed_at = _project_files(self._root), time.monotonic()
        matches = (path for path in self._files if typed in path.lower())
        return nsmallest(
            _MOST, matches, key=lambda p: (typed not in os.path.basename(p).lower(), len(p), p)
        )


def _project_files(root: Path) -> list[str]:
    """Those that are not ignored, or as many as can be found in a second."""
    from reins.tools.grep import find_ripgrep

    if (ripgrep := find_ripgrep(root)) is None:
        return []
    command = [ripgrep, "--no-config", "--no-require-git", "--files"]
    try:
        found = subprocess.run(
            command, cwd=root, stdin=subprocess.DEVNULL, capture_output=True, timeout=1
        ).stdout
    except subprocess.TimeoutExpired as late:
        found = late.stdout or b""
    return os.fsdecode(found).split("\n")[:-1]
