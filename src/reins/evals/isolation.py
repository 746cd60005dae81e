"""Where one run works, and what it must not see from there."""

import asyncio
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from reins.core.errors import UsageError
from reins.core.policy.rules import literal_pattern
from reins.evals.files import Files, remove, write_files
from reins.evals.results import eval_folders
from reins.evals.tasks import STARTER
from reins.permissions.places import git_folders
from reins.workspace.places import project_state, state_home
from reins.workspace.shell import Shell


@contextmanager
def workspace(files: Files) -> Iterator[Path]:
    """A copy of the files that lasts for the block, as do its sessions and snapshots.

    It lies in the state folder, of which an agent sees nothing but its own workspace. That hides
    the runs beside it, and the hidden tests while they are laid over one.
    """
    state_home().mkdir(mode=0o700, parents=True, exist_ok=True)
    (state_home() / "evals").mkdir(exist_ok=True)
    root = Path(tempfile.mkdtemp(prefix="", dir=state_home() / "evals")) / "work"
    try:
        write_files(files, root)
        yield root
    finally:
        for folder in (root.parent, project_state(root)):
            with suppress(OSError):
                remove(folder)


def deny_rules(secrets: Iterable[str]) -> list[str]:
    """Make the rules that keep an agent from reading answers.

    They cover these folders, those of every eval here, and any repository whose history has them.
    """
    folders = [STARTER, *eval_folders(), *map(Path, secrets)]
    folders += [git for folder in folders for git in git_folders(folder)]
    hidden = [folder for folder in dict.fromkeys(folders) if folder.exists()]
    if clash := next(filter(state_home().is_relative_to, hidden), None):
        raise UsageError(
            f"{clash} must be hidden from the agent, but the runs work inside it, in "
            f"{state_home()}. Give the tasks a folder of their own, or set REINS_HOME elsewhere."
        )
    return [f"Read(/{literal_pattern(str(folder))}/**)" for folder in hidden]


@cache
def sandbox_problem() -> str | None:
    """Why the sandbox does not work on this machine, or None if it does."""
    with workspace({}) as root:
        shell = Shell(root, root.parent / "shell")
        try:
            return shell.sandbox_problem()
        finally:
            asyncio.run(shell.close())
