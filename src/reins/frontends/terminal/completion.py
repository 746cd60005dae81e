"""Completion for /commands, @paths and @resources."""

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


_Menu = Callable[[], dict[str, str]]  # names, and what each is


def completer(root: Path, commands: _Menu, resources: _Menu) -> Completer:
    paths = ThreadedCompleter(_Paths(root))
    return merge_completers([_Commands(commands), paths, _Resources(resources)])


class _Commands(Completer):
    def __init__(self, commands: _Menu) -> None:
        self._commands = commands
        self._known: dict[str, str] = {}
        self._typed: str | None = None

    def get_completions(self, document: Document, _: CompleteEvent) -> Iterator[Completion]:
        typed = document.text_before_cursor
        if not _COMMAND.fullmatch(typed):
            return
        if typed[:-1] != self._typed:  # with many plugins, too slow to read for each letter
            self._known = self._commands()
        self._typed = typed
        for name, about in self._known.items():
            parts = (name, *re.split(":|__", name))
            if any(part.lower().startswith(typed[1:].lower()) for part in parts):
                about = printable(shorten(about, 70))
                yield Completion(f"/{name}", -len(typed), printable(f"/{name}"), about)


class _Resources(Completer):
    """Completes an @server:uri from any part of it."""

    def __init__(self, resources: _Menu) -> None:
        self._resources = resources

    def get_completions(self, document: Document, _: CompleteEvent) -> Iterator[Completion]:
        if not (found := _PATH.search(document.current_line_before_cursor[-1_000:])):
            return
        typed, known = found[1].replace("\\ ", " ").lower(), self._resources()
        matches = [name for name in known if typed in name.lower() and name.isprintable()]
        for name in matches[:_MAX_PATHS]:
            start = name.partition("{")[0].replace(" ", "\\ ")  # the user fills in a template
            yield Completion(start, -len(found[1]), name, printable(shorten(known[name], 50)))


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
            paths += self._anywhere(typed)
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
        """Return the paths that hold the typed characters in order, the likeliest first."""
        if self._listed_at is None or time.monotonic() - self._listed_at > _FILE_LIST_LIFETIME:
            self._files, self._listed_at = _project_files(self._root), time.monotonic()
        return best_matches(typed, self._files)


def best_matches(typed: str, paths: list[str]) -> list[str]:
    """Rank paths: the characters in one piece before scattered, in the name before the folder."""
    typed = typed.lower()
    # Each character is taken where it first occurs, so a path that fails costs only one pass.
    scattered = re.compile("".join(f"[^{c}]*+({c})" for c in map(re.escape, typed)))

    def rank(path: str) -> tuple[bool, bool, int, int, str]:
        whole = path.lower()
        name = whole.rstrip("/").rpartition("/")[2]
        if typed in whole:
            return False, typed not in name, not name.startswith(typed), len(path), path
        in_name = scattered.match(name)
        found = in_name or scattered.match(whole)
        assert found
        return True, not in_name, found.end() - found.start(1), len(path), path

    return nsmallest(_MAX_PATHS, (p for p in paths if scattered.match(p.lower())), key=rank)


def _project_files(root: Path) -> list[str]:
    """List the files that are not ignored, and their folders: as many as a second finds."""
    if (ripgrep := grep.find_ripgrep(root)) is None:
        return []
    command = [ripgrep, "--no-config", "--no-require-git", "--files", "--hidden", "--glob=!.git"]
    try:
        found = subprocess.run(
            command, cwd=root, stdin=subprocess.DEVNULL, capture_output=True, timeout=1
        ).stdout
    except subprocess.TimeoutExpired as late:
        found = late.stdout or b""
    files = os.fsdecode(found).split("\n")[:-1]
    folders = {file.rpartition("/")[0] + "/" for file in files if "/" in file}
    return [*files, *folders]
