"""Completion for /commands and @paths."""

import os
import re
import subprocess
import time
from collections.abc import Callable, Iterator
from heapq import nsmallest
from pathlib import Path
from typing import TYPE_CHECKING

from prompt_toolkit.completion import (
    CompleteEvent,
    Completer,
    Completion,
    ThreadedCompleter,
    merge_completers,
)
from prompt_toolkit.document import Document

from reins.core.lazy import LazyModule
from reins.core.text import printable, shorten

if TYPE_CHECKING:
    from reins.tools import grep
else:
    grep = LazyModule("reins.tools.grep")

_COMMAND = re.compile(r"/[\w:.-]*")
_PATH = re.compile(r"(?<![^\s(])@((?:\\ |\S)*)\Z")
_MAX_PATHS = 50
_FILE_LIST_LIFETIME = 5  # seconds for which a list of the project's files is reused


def completer(root: Path, commands: Callable[[], dict[str, str]]) -> Completer:
    return merge_completers([_Commands(commands), ThreadedCompleter(_Paths(root))])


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
    """Completes an @path from the folder typed so far, then from all the project's files."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._files: list[str] = []
        self._listed_at: float | None = None

    def get_completions(self, document: Document, _: CompleteEvent) -> Iterator[Completion]:
        if not (found := _PATH.search(document.current_line_before_cursor[-1_000:])):
            return
        typed = found[1].replace("\\ ", " ")
        paths = self._in_folder(typed)
        if typed:
            paths += self._anywhere(typed.lower())
        for path in list(dict.fromkeys(paths))[:_MAX_PATHS]:
            if path.isprintable():
                yield Completion(path.replace(" ", "\\ "), -len(found[1]), path)

    def _in_folder(self, typed: str) -> list[str]:
        folder, slash, start = typed.rpartition("/")
        try:
            entries = list(os.scandir(self._root / os.path.expanduser(folder + slash)))
        except (OSError, ValueError):
            return []
        paths = []
        for entry in entries:
            is_hidden = entry.name.startswith(".") and not start
            if entry.name.lower().startswith(start.lower()) and not is_hidden:
                ending = "/" if os.path.isdir(entry) else ""
                paths.append(folder + slash + entry.name + ending)
        return sorted(paths)

    def _anywhere(self, typed: str) -> list[str]:
        """Return the paths that hold `typed`: first those with it in the file's name."""
        if self._listed_at is None or time.monotonic() - self._listed_at > _FILE_LIST_LIFETIME:
            self._files, self._listed_at = _project_files(self._root), time.monotonic()
        matches = (path for path in self._files if typed in path.lower())
        return nsmallest(
            _MAX_PATHS, matches, key=lambda p: (typed not in os.path.basename(p).lower(), len(p), p)
        )


def _project_files(root: Path) -> list[str]:
    """List the files that are not ignored, or as many as can be found in a second."""
    if (ripgrep := grep.find_ripgrep(root)) is None:
        return []
    command = [ripgrep, "--no-config", "--no-require-git", "--files"]
    try:
        found = subprocess.run(
            command, cwd=root, stdin=subprocess.DEVNULL, capture_output=True, timeout=1
        ).stdout
    except subprocess.TimeoutExpired as late:
        found = late.stdout or b""
    return os.fsdecode(found).split("\n")[:-1]
