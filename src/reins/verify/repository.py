"""Reads a git repository, and turns its working tree into a tree object. It writes nothing there.

Git is given a copy of the index and a folder of our own for new objects, with the repository's as
its alternate.
"""

import os
import shutil
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from reins.checks.runners import is_runner_config
from reins.core.errors import ReinsError, UsageError
from reins.core.text import shorten
from reins.settings.files import PROJECT_FILES
from reins.workspace.programs import find_program
from reins.workspace.snapshots.capture import MAX_FILE_BYTES
from reins.workspace.snapshots.ignore import CACHES, MARKERS, UNLISTED
from reins.workspace.snapshots.repository import find_repository, ignores

# Git sets these for its hooks. Passed on, they would point a test's own git at this repository.
HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR")
_CONFIG = ("fsmonitor=", "hooksPath=/dev/null", "splitIndex=false", "safecrlf=false")


def find_root(folder: Path) -> Path:
    """The top of the working tree that holds a folder. Raises `UsageError` if there is none."""
    found = find_repository(folder)
    if found and not find_program("git", found.top):
        raise ReinsError("git is not installed. Install it: sudo apt install git.")
    if found is None or (folder != found.top and ignores(folder)):
        raise UsageError(
            f"{folder} is not in a git repository, so there is no earlier version to compare with. "
            "Run `git init` and commit the files before you change them."
        )
    if Path.home().resolve().is_relative_to(found.top):
        raise UsageError(
            f"The repository at {found.top} holds your home folder. Give the project its own."
        )
    return found.top


class Repository:
    """The repository at `root`. `scratch` is for this process; `objects` may outlive it."""

    def __init__(self, root: Path, scratch: Path, objects: Path | None = None) -> None:
        found = find_repository(root)
        assert found
        self.root, self.scratch, self.git_folder = root, scratch, found.own
        self.is_shallow = (found.common / "shallow").exists()
        self._program = find_program("git", root) or "git"
        objects = objects or scratch / "objects"
        (objects / "info").mkdir(parents=True, exist_ok=True)
        (objects / "info/alternates").write_bytes(os.fsencode(found.common / "objects"))
        self._env = {**os.environ, "GIT_OBJECT_DIRECTORY": str(objects), "GIT_TERMINAL_PROMPT": "0"}

    def git(self, *arguments: str, index: str = "index", paths: Iterable[str] = ()) -> str:
        """Run git with `paths` as its input. Raises `ReinsError` if it fails."""
        options = [word for setting in _CONFIG for word in ("-c", f"core.{setting}")]
        done = subprocess.run(
            [self._program, *options, *arguments],
            cwd=self.root,
            env=self._env | {"GIT_INDEX_FILE": str(self.scratch / index)},
            input=os.fsencode("".join(f"{path}\0" for path in paths)),
            capture_output=True,
        )
        if done.returncode:
            raise ReinsError(f"git {arguments[0]} failed: {shorten(os.fsdecode(done.stderr), 400)}")
        return os.fsdecode(done.stdout).removesuffix("\n")

    def ask(self, *arguments: str) -> str:
        """Git's answer to a question that may have none."""
        with suppress(ReinsError):
            return self.git(*arguments)
        return ""

    def commit(self, name: str) -> str:
        """The id of the commit that this names, or nothing."""
        return self.ask("rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}")

    def working_tree(self, *, with_settings: bool = False) -> str:
        """The id of a tree with the files as they are, the untracked ones included.

        `with_settings` adds the ignored files that say what a check runs.
        """
        with suppress(FileNotFoundError):
            shutil.copy2(self.git_folder / "index", self.scratch / "index")
        caches = [f"--exclude={os.fsdecode(name)}" for name in CACHES | UNLISTED]
        listed = self._list("-t", "--modified", "--others", "--unmerged", *caches)
        untracked = [line[2:] for line in listed if line[0] == "?"]
        if conflicts := [line.partition("\t")[2] for line in listed if line[0] == "M"]:
            raise UsageError(
                f"A merge is not finished: {conflicts[0]} has a conflict. Resolve it and "
                "`git add` it, or abort the merge."
            )
        paths = [line.partition("\t")[2] for line in listed if line[0] == "C"]
        paths += self._worth_judging(untracked)
        if with_settings:
            ignored = self._list("--others", "--ignored", "--directory")
            paths += self._worth_judging([path for path in ignored if is_runner_config(path)])
            paths += [path for path in PROJECT_FILES if (self.root / path).is_file()]
        if paths:
            self.git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", paths=paths)
        return self.git("write-tree")

    def files(self, tree: str) -> dict[str, str]:
        """A tree's files by path, each with its mode and its id."""
        lines = self.git("ls-tree", "-r", "-z", tree).split("\0")[:-1]
        return {path: facts for facts, _, path in (line.partition("\t") for line in lines)}

    def check_out(self, tree: str, paths: list[str], folder: Path) -> None:
        """Write these files of a tree into `folder`, with the line ends that a checkout has."""
        if paths:
            self.git("read-tree", "--no-sparse-checkout", tree, index="older")
            options = (f"--prefix={folder}/", "-z", "--stdin")
            self.git("checkout-index", *options, index="older", paths=paths)

    def _list(self, *options: str) -> list[str]:
        return self.git("ls-files", "-z", "--exclude-standard", *options).split("\0")[:-1]

    def _worth_judging(self, untracked: list[str]) -> list[str]:
        """Leave out environments that nobody ignored, nested repositories and very large files."""
        markers = set(map(os.fsdecode, MARKERS))
        parts = (path.rpartition("/") for path in untracked)
        environments = tuple(f"{folder}/" for folder, _, name in parts if name in markers)
        return [
            path
            for path in untracked
            if not (path.endswith("/") or path.startswith(environments))
            and (self.root / path).lstat().st_size <= MAX_FILE_BYTES
        ]
