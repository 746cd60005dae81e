"""What is new in a worktree: for the footer, and to know whether it may be removed."""

import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from reins.core.errors import ReinsError
from reins.core.text import count, printable
from reins.sessions.worktrees.lending import mark_of
from reins.workspace.git.asking import Git
from reins.workspace.worktree import Worktree


def is_untouched(worktree: Worktree) -> bool:
    """Whether it has no new commit, and no new or changed file, not even an ignored one."""
    git = Git(worktree.top)
    if {git.resolve("HEAD"), git.resolve(f"refs/heads/{worktree.branch}")} != {worktree.base}:
        return False
    return not (_status(git) or _has_committed(git, worktree) or any(_unlisted(git, worktree)))


def footer(worktree: Worktree) -> tuple[str, ...]:
    """Where the work is, and how to merge it. Nothing, if there is none."""
    with suppress(ReinsError, OSError):
        if not is_untouched(worktree):
            return _describe(worktree)
    return ()


def _describe(worktree: Worktree) -> tuple[str, ...]:
    git, top = Git(worktree.top), shlex.quote(str(worktree.top))
    branch = git.ask("branch", "--show-current") or git.resolve("HEAD")[:12]
    target = Git(worktree.main).resolve("HEAD") or worktree.base
    facts, steps = [], []
    if commits := int(git.run("rev-list", "--count", f"{target}..HEAD")):
        facts.append(count(commits, "commit"))
    if changes := _status(git):
        facts.append(f"{count(len(changes), 'change')} not committed")
        steps += [f"git -C {top} add -A", f"git -C {top} commit -m {worktree.name}"]
    where = f"worktree: {worktree.top} · branch {branch} · "
    if not facts:
        removal = f"git worktree remove {top} && git branch -d {worktree.branch}"
        where += "nothing to merge"
        if example := next(_unlisted(git, worktree), None):
            where += f", but it has files such as {example.relative_to(worktree.top)}"
        return printable(where), f"to remove it, ignored files too: {removal}"
    steps.append(f"git merge {shlex.quote(branch)}")
    return where + ", ".join(facts), f"to merge it: {' && '.join(steps)}"


def _status(git: Git) -> list[str]:
    listed = git.run("status", "--porcelain", "-unormal", "--ignore-submodules=dirty")
    return listed.splitlines()


def _has_committed(git: Git, worktree: Worktree) -> bool:
    """Whether a commit was made here and then left, as by a reset, a switch or a stash."""
    moves = git.ask("log", "--walk-reflogs", "--format=%H %gs", "HEAD", "--").splitlines()
    if any(not (m.startswith(worktree.base) or m.split()[1:2] == ["checkout:"]) for m in moves):
        return True
    stashes = git.ask("log", "--walk-reflogs", "--format=%gs", "refs/stash", "--")
    return f" {worktree.branch}: " in stashes


def _unlisted(git: Git, worktree: Worktree) -> Iterator[Path]:
    """The files that may be new or changed, although `git status` does not list them."""
    # Any other letter marks a file at which git was told not to look.
    watched = {line[2:] for line in git.names("ls-files", "-v") if line[0] == "H"} | {".git"}

    def fail(error: OSError) -> None:
        raise error

    for folder, folders, files in os.walk(worktree.top, onerror=fail):
        links = [name for name in folders if os.path.islink(f"{folder}/{name}")]
        for path in (Path(folder, name) for name in (*files, *links)):
            name = str(path.relative_to(worktree.top))
            is_lent = name in worktree.lent and worktree.lent[name] == mark_of(path)
            if not (name in watched or is_lent):
                yield path
