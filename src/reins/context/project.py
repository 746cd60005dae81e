"""Telling the model at the start what it would otherwise spend turns to find out."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from reins.context.prompt import repository_note
from reins.core.errors import ReinsError
from reins.core.text import shorten
from reins.workspace.git.asking import Git
from reins.workspace.project_environment import Resolver
from reins.workspace.snapshots.repository import Repository, find_repository, read

GIT_SECONDS = 1.0  # in a huge repository, the first request does not wait for `git status`


async def describe_project(root: Path, find_check: Callable[[], str | None]) -> str:
    """The branch and whether the tree is clean, the test command, and the environment."""
    repository = find_repository(root)
    loop = asyncio.get_running_loop()
    counting = loop.run_in_executor(None, _count_changes, repository) if repository else None
    lines = _environment_lines(root)
    if command := find_check():
        lines.append(f"Tests: {shorten(command, 200)}")
    if repository is None or counting is None:
        return "\n".join(["Not a git repository.", *lines])
    changes = None
    with suppress(TimeoutError):
        changes = await asyncio.wait_for(counting, GIT_SECONDS)
    return "\n".join([repository_note(_branch(repository), changes), *lines])


def _branch(repository: Repository) -> str:
    head = read(repository.own / "HEAD").decode(errors="replace").strip()
    if head.endswith("/.invalid"):  # the refs are kept in a table, which only git reads
        head = "ref: " + Git(repository.top, repository).ask("symbolic-ref", "HEAD")
    if name := head.partition("ref: refs/heads/")[2]:
        return f"branch {shorten(name, 100)}"
    return "detached HEAD"


def _count_changes(repository: Repository) -> int | None:
    options = "--porcelain", "--untracked-files=normal", "--ignore-submodules=dirty", "--no-renames"
    try:
        return Git(repository.top, repository).run("status", "-z", *options).count("\0")
    except ReinsError:
        return None


def _environment_lines(root: Path) -> list[str]:
    found = Resolver(root, os.environ).find(str(root))
    folders = [os.path.relpath(folder, root) for folder in found.programs]
    if active := os.environ.get("VIRTUAL_ENV"):
        folders.append(os.path.join(active, "bin").removeprefix(f"{root}/"))
    lines = [f"Already on PATH: {shorten(', '.join(folders), 200)}"] if folders else []
    if found.source:
        lines.append(f"Already on PYTHONPATH: {os.path.relpath(found.source, root)}")
    return lines
