"""Finds, makes and removes a worktree, and keeps two sessions out of one."""

import fcntl
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import IO

import msgspec
from msgspec.structs import replace

from reins.core.errors import ReinsError, UsageError
from reins.core.lazy import lazy_pattern
from reins.sessions.worktrees import lending, work
from reins.workspace.files import write_atomically
from reins.workspace.git.asking import Git
from reins.workspace.places import project_state, state_home
from reins.workspace.snapshots.repository import find_repository, ignores
from reins.workspace.worktree import Worktree, in_main_checkout, read_record

_NAME = lazy_pattern(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")


def locate(folder: Path, name: str) -> tuple[Worktree, Path]:
    """The worktree of this name, and what `folder` is in it. Neither need exist yet."""
    if not _NAME.fullmatch(name) or re.search(r"\.\.|\.(lock)?$", name):
        raise UsageError(
            f"{name[:80]!r} cannot name a worktree and its branch. Use up to 64 letters, digits, "
            "`-`, `_` and `.`, such as fix-login."
        )
    folder = in_main_checkout(folder)
    found = find_repository(folder)
    if found is None or (folder != found.top and ignores(folder)):
        raise UsageError(
            f"--worktree needs a git repository, and {folder} is in none. "
            "Run `git init` and commit the files."
        )
    worktree = Worktree(name, str(found.top))
    return read_record(worktree.record) or worktree, worktree.here(folder)


def find(folder: Path, name: str) -> Path:
    """What `folder` is in a worktree that Reins has made, even if it has been removed since."""
    worktree, root = locate(folder, name)
    if not worktree.record.exists():
        raise UsageError(f"There is no worktree {name!r} of {worktree.main}. See `reins sessions`.")
    return root


def share(worktree: Worktree) -> IO[bytes]:
    """Keep a worktree from being removed, until the returned file is closed."""
    lock = _open_lock(worktree)
    fcntl.flock(lock, fcntl.LOCK_SH)
    return lock


class Tenancy:
    """One session's hold on a worktree, which is made if need be. `root` is where it works."""

    def __init__(self, folder: Path, name: str) -> None:
        self._worktree, self.root = locate(folder, name)
        self.is_new = False
        self.warnings: list[str] = []
        self._lock = _open_lock(self._worktree)
        if not self._is_alone():
            self._lock.close()
            raise UsageError(
                f"A session is running in the worktree {name!r}. End it, or choose another name."
            )
        try:
            self._worktree = read_record(self._worktree.record) or self._worktree
            self._prepare()
        except BaseException:
            self.end(remove=False)
            raise
        fcntl.flock(self._lock, fcntl.LOCK_SH)

    def end(self, remove: bool = True) -> None:
        """Let go. With `remove`, or if it was just made, remove it if nothing in it is new."""
        with self._lock, suppress(ReinsError, OSError):  # in any doubt it stays
            worktree = self._worktree
            if any(project_state(self.root).glob("attempts/*")):  # work that is yet to be applied
                return
            if (remove or self.is_new) and self._is_alone() and work.is_untouched(worktree):
                git = Git(worktree.main)
                git.run("worktree", "remove", str(worktree.top))
                git.run("update-ref", "-d", f"refs/heads/{worktree.branch}", worktree.base)
                self._save(base="", lent={})
                worktree.top.parent.rmdir()

    def _prepare(self) -> None:
        if not os.path.exists(self._worktree.top / ".git"):
            self._make()
        elif not self._worktree.base or find_repository(self._worktree.top) is None:
            raise UsageError(
                f"{self._worktree.top} is no longer a worktree that Reins knows. Move it away, "
                "or choose another name."
            )
        if not self.root.is_dir():
            raise UsageError(
                f"The branch {self._worktree.branch} has no folder "
                f"{self.root.relative_to(self._worktree.top)}. Commit it, or start above it."
            )
        self._save(lent=self._worktree.lent | lending.lend(self._worktree, self.root))

    def _make(self) -> None:
        worktree, git = self._worktree, Git(self._worktree.main)
        top, ref = str(worktree.top), f"refs/heads/{worktree.branch}"
        if not (head := git.run("rev-list", "--ignore-missing", "--max-count=1", "HEAD", "--")):
            raise UsageError("--worktree starts from a commit, and there is none yet. Make one.")
        exists = bool(git.resolve(ref))
        used_at = git.ask("for-each-ref", "--format=%(worktreepath)", ref)
        if exists and used_at not in ("", top):
            raise UsageError(
                f"The branch {worktree.branch} is checked out in {used_at}. Start Reins there, "
                "or choose another name."
            )
        if exists and not worktree.base:
            raise UsageError(
                f"There is a branch {worktree.branch} already, which Reins did not make. "
                f"Choose another name, or rename it with `git branch -m {worktree.branch} NEW`."
            )
        # Git may still list a folder that was deleted by hand, which is what needs --force.
        how = ["--force", top, worktree.branch]
        if not exists:
            how = ["--force", "-b", worktree.branch, top, head]
        self._save(base=worktree.base if exists else head, lent={})
        git.run("worktree", "add", *how, filters=True)
        self.is_new = True
        if not exists and git.ask("status", "--porcelain", "-uno", "--ignore-submodules"):
            self.warnings.append(
                f"The worktree starts from the commit {head[:8]}. What you have not committed "
                f"in {worktree.main} is not in it."
            )

    def _is_alone(self) -> bool:
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def _save(self, **changes: object) -> None:
        self._worktree = replace(self._worktree, **changes)
        write_atomically(self._worktree.record, msgspec.json.encode(self._worktree))


def _open_lock(worktree: Worktree) -> IO[bytes]:
    try:
        state_home().mkdir(mode=0o700, parents=True, exist_ok=True)
        worktree.record.parent.mkdir(parents=True, exist_ok=True)
        return worktree.record.with_suffix(".lock").open("ab")
    except OSError as error:
        raise ReinsError(
            f"Cannot work in {state_home()}: {error.strerror}. "
            "Set REINS_HOME to a folder that you can write to."
        ) from None
