"""Lists the test files that a command runs, and picks out those related to a task's change."""

import asyncio
import posixpath
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from reins.changes import tracking
from reins.checks import narrowing
from reins.checks.files import is_named_as_test
from reins.checks.scope.related import MAX_READ_BYTES, Related, find_related
from reins.checks.selection import changed_by_task, code_among
from reins.run import Run

MAX_COMPARED_FILES = 200  # changed files, whose old text is read
MAX_ASKED_FILES = 1_000  # in a suite of up to this many, the runner's rules are applied to each


async def test_files(run: Run, command: str) -> dict[str, int]:
    """The command's test files, with their sizes. Empty, if it cannot be told to run only some."""
    now = await tracking.snapshot_now(run)
    if now is None or now.gap:
        return {}
    paths = sorted(filter(is_named_as_test, await tracking.paths(run, now)))
    return await asyncio.to_thread(_sizes, run.root, command, paths)


async def related_tests(run: Run, tests: Sequence[str]) -> Related:
    start, now = await tracking.start_snapshot(run), await tracking.snapshot_now(run)
    assert start and now  # or there would be no tests to rank
    changes = dict.fromkeys(code_among(await changed_by_task(run)), "")
    for path in list(changes)[:MAX_COMPARED_FILES]:
        old = await tracking.content(run, start, path) or b""
        changes[path] = old[:MAX_READ_BYTES].decode(errors="replace")
    paths = await tracking.paths(run, now)
    return await asyncio.to_thread(find_related, run.root, changes, tests, paths)


def batch_of(root: Path, command: str, files: Sequence[str], tests: Iterable[str]) -> list[str]:
    """What runs if the command is told to run `files`, or as many of them as one line can name."""
    chosen = [path for path in files if narrowing.to_files(root, command, [path])]
    while chosen and not narrowing.to_files(root, command, chosen):
        chosen = chosen[: len(chosen) // 2]
    packages = {posixpath.dirname(path) for path in chosen if path.endswith(".go")}
    siblings = [path for path in tests if posixpath.dirname(path) in packages]
    return list(dict.fromkeys([*chosen, *siblings]))  # Go runs whole packages


def _sizes(root: Path, command: str, paths: Sequence[str]) -> dict[str, int]:
    """Asks about one file of each folder and kind, since a suite may have many thousands."""
    sizes, is_run = {}, dict[tuple[str, str], bool]()
    for path in paths:
        kind = posixpath.dirname(path), posixpath.splitext(path)[1]
        if len(paths) <= MAX_ASKED_FILES or kind not in is_run:
            is_run[kind] = narrowing.to_files(root, command, [path]) is not None
        if is_run[kind]:
            with suppress(OSError):
                sizes[path] = (root / path).stat().st_size
    return sizes
