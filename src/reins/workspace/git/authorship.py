"""Tells the user's versions of a protected file from those that a model made up.

A command that may write to .git can commit anything under any name. So Reins lists the commits that
appear during such commands, in its state folder and for all sessions. A version is the user's if
another commit brought it to that very path, or if it was on disk before git put it in a stash.
"""

import fcntl
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from reins.core.errors import ReinsError
from reins.workspace.git.asking import Git, Version
from reins.workspace.places import project_state
from reins.workspace.snapshots.repository import Repository, read

_EVERYTHING = ("--all", "--reflog")


class Authorship:
    """One repository's record of what models have committed."""

    def __init__(self, repository: Repository) -> None:
        self._git = Git(repository.top, repository)
        self._folder = project_state(Path(os.path.realpath(repository.common))) / "authorship"
        self._fetch_head = repository.own / "FETCH_HEAD"

    def begin(self, *, fetches: bool = False) -> "Watch":
        """Put down to a model every commit from now until the watch is closed.

        With `fetches`, leave out those that the last fetch in that time brought.
        """
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._settle_open_watches()
        tips = self._git.run("rev-list", "--no-walk", "--ignore-missing", *_EVERYTHING)
        return Watch(self, self._folder / f"{os.urandom(6).hex()}.open", tips, fetches)

    def fetched(self) -> set[str]:
        """The tips that the last fetch got. One asked for by its id may have been here already."""
        if self._fetch_head.is_symlink():
            return set()
        lines = read(self._fetch_head).decode(errors="replace")
        return set(re.findall(r"(?im)^([0-9a-f]{40,})\t[\w-]*\t(?!'\1')", lines))

    def claim_all(self) -> None:
        """Put every commit down to a model, whose command has made the repository."""
        commits = self._git.ask("rev-list", "--ignore-missing", *_EVERYTHING).split()
        self._add("commits", set(commits) - self._read("commits"))

    def settle(self, watch: Path, fetched: Iterable[str] = ()) -> None:
        """List the commits that are new since a watch began, but for the history of `fetched`."""
        known = "".join(f"^{tip}\n" for tip in (*watch.read_text().split(), *fetched))
        new = self._git.run("rev-list", "--ignore-missing", *_EVERYTHING, "--stdin", given=known)
        self._add("commits", new.split())

    def saw_on_disk(self, versions: Iterable[Version]) -> None:
        """Note versions that the user had in the work tree, so that git may bring them back."""
        self._add("seen", {_entry(version) for version in versions} - self._read("seen"))

    def foreign(self, versions: Iterable[Version], *, committed: bool = False) -> list[Version]:
        """Those of the versions that are not the user's. With `committed`, only a commit counts."""
        seen = set() if committed else self._read("seen")
        if not (doubtful := sorted(v for v in set(versions) if _entry(v) not in seen)):
            return []
        self._settle_open_watches()
        made = self._read("commits")
        paths = "".join(f":(top,literal){path}\n" for path, _ in doubtful)
        walk = (*_EVERYTHING, "--full-history", "--diff-merges=separate", "--stdin")
        users, models = set(), set()
        for step in self._git.steps("log", *walk, given=f"--\n{paths}"):
            if step.commit in made:
                models.add((step.path, step.new))
            else:
                users.add((step.path, step.new))
        # To lack a file needs no commit, but it must not be a model's that took it away.
        return [v for v in doubtful if v not in users and (v[1] or v in models)]

    def _settle_open_watches(self) -> None:
        """Catch up with commands that still run, and with those of a session that was killed."""
        for watch in self._folder.glob("*.open"):
            with suppress(FileNotFoundError, BlockingIOError), watch.open() as file:
                self.settle(watch)
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                watch.unlink()

    def _add(self, name: str, entries: Iterable[str]) -> None:
        if text := "".join(f"{entry}\0" for entry in entries):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with (self._folder / name).open("ab") as file:
                file.write(os.fsencode(text))

    def _read(self, name: str) -> set[str]:
        with suppress(FileNotFoundError):
            return set(os.fsdecode((self._folder / name).read_bytes()).split("\0"))
        return set()


class Watch:
    """The time during which a model's command can commit. Its file outlives a kill."""

    def __init__(self, authorship: Authorship, path: Path, tips: str, fetches: bool) -> None:
        self._authorship, self._path = authorship, path
        self._fetches, self._fetched_before = fetches, authorship.fetched()
        draft = path.with_suffix(".new")
        self._file = draft.open("w")
        fcntl.flock(self._file, fcntl.LOCK_EX)
        print(tips, file=self._file, flush=True)
        draft.rename(path)

    def close(self) -> None:
        """If git fails here, the file stays, and the next one to ask settles it."""
        with self._file, suppress(ReinsError, OSError):
            fetched = self._authorship.fetched() - self._fetched_before if self._fetches else ()
            self._authorship.settle(self._path, fetched)
            self._path.unlink()


def _entry(version: Version) -> str:
    return f"{version[1]} {version[0]}"
