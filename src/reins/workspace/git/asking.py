"""Runs git outside the sandbox, in such a way that it starts nothing that a model could write."""

import os
import subprocess
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from reins.core.errors import ReinsError
from reins.core.lazy import lazy_pattern
from reins.core.text import shorten
from reins.workspace.programs import find_program
from reins.workspace.snapshots.repository import Repository

# Git sets these for its hooks. They would point it at another repository than the folder's.
_LOCATING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR")
_INERT = ("core.fsmonitor=", "core.hooksPath=/dev/null", "log.showSignature=false")
_FILTER = lazy_pattern(r"filter\..+\.(clean|smudge|process|required)")
_RAW = ("--raw", "--no-abbrev", "--no-renames", "--no-relative", "--no-ext-diff", "--no-color")

Version = tuple[str, str]  # a path from the top, and the id of its content; no id if it is absent


class Step(Struct, frozen=True):
    """One file's change from one version to another."""

    path: str
    old: str
    new: str
    commit: str = ""


class Git:
    """Git, run in one folder. With a `repository`, it does not look for one."""

    def __init__(self, folder: Path, repository: Repository | None = None) -> None:
        self.folder, self._top = folder, folder
        self._env = {name: value for name, value in os.environ.items() if name not in _LOCATING}
        if repository:
            self._top = repository.top
            self._env |= {"GIT_DIR": str(repository.own), "GIT_WORK_TREE": str(repository.top)}

    @cached_property
    def config(self) -> dict[str, str]:
        """The configuration in force here."""
        entries = self._start(["config", "-z", "--list"]).stdout.split(b"\0")[:-1]
        return {key: value for key, _, value in (os.fsdecode(e).partition("\n") for e in entries)}

    def run(self, *arguments: str, given: str = "", filters: bool = False) -> str:
        """Git's output, with `given` as its input. Raises `ReinsError` if it fails."""
        settings = list(_INERT)
        if not filters:
            settings.append("protocol.allow=never")  # or a partial clone would fetch
            settings += [f"{name}=" for name in self.config if _FILTER.fullmatch(name)]
        options = [word for setting in settings for word in ("-c", setting)]
        done = self._start([*options, *arguments], given)
        if done.returncode:
            raise ReinsError(f"git {arguments[0]} failed: {shorten(os.fsdecode(done.stderr), 400)}")
        return os.fsdecode(done.stdout).removesuffix("\n")

    def ask(self, *arguments: str, given: str = "") -> str:
        """Git's answer to a question that may have none."""
        try:
            return self.run(*arguments, given=given)
        except ReinsError:
            return ""

    def names(self, command: str, *arguments: str) -> list[str]:
        """The paths that a command lists."""
        return self.ask(command, "-z", *arguments).split("\0")[:-1]

    def resolve(self, name: str) -> str:
        """The id of the object that this names, or nothing."""
        return self.ask("rev-parse", "-q", "--verify", "--end-of-options", name)

    def steps(self, command: str, *arguments: str, given: str = "") -> list[Step]:
        """The changes that `diff` or `log` lists."""
        output = self.ask(command, "-z", *_RAW, "--root", "--format=%H", *arguments, given=given)
        fields, commit, found = iter(output.split("\0")), "", []
        for field in map(str.strip, fields):
            if field.startswith(":"):
                old, new = (each if each.strip("0") else "" for each in field.split()[2:4])
                found.append(Step(next(fields), old, new, commit))
            else:
                commit = field
        return found

    def files(self, tree: str = "") -> dict[str, str]:
        """The id of each file of a commit, or else of the index, by its path from the top."""
        if tree:
            lines, column = self.names("ls-tree", "-r", "--full-tree", tree), 2
        else:
            lines, column = self.names("ls-files", "--stage", "--full-name", ":/"), 1
        entries = (line.partition("\t") for line in lines)
        return {path: facts.split()[column] for facts, _, path in entries}

    def submodules(self) -> list[str]:
        """The paths at which the index has another repository."""
        lines = self.names("ls-files", "--stage")
        return [line.partition("\t")[2] for line in lines if line.startswith("160000")]

    def config_files(self) -> set[Path]:
        """The files that the configuration comes from."""
        origins = self.names("config", "--list", "--show-origin")[::2]
        return {self.folder / each[5:] for each in origins if each.startswith("file:")}

    def _start(self, arguments: list[str], given: str = "") -> subprocess.CompletedProcess[bytes]:
        if not (program := find_program("git", self._top)):
            raise ReinsError("git is not installed. Install it: sudo apt install git.")
        try:
            return subprocess.run(
                [program, "--no-optional-locks", "--no-replace-objects", *arguments],
                cwd=self.folder,
                env=self._env,
                input=os.fsencode(given),
                capture_output=True,
            )
        except (OSError, ValueError) as error:
            raise ReinsError(f"git could not be started: {error}") from None
