"""Runs git outside the sandbox, in such a way that it starts nothing that a model could write."""

import os
import re
import subprocess
from functools import cached_property
from pathlib import Path

from reins.core.errors import ReinsError
from reins.core.text import shorten
from reins.workspace.programs import find_program

# Git sets these for its hooks. They would point it at another repository than the folder's.
_LOCATING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR")
_INERT = ("core.fsmonitor=", "core.hooksPath=/dev/null", "log.showSignature=false")
_FILTER = re.compile(r"filter\..+\.(clean|smudge|process|required)")


class Git:
    """Git, run in one folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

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

    def _start(self, arguments: list[str], given: str = "") -> subprocess.CompletedProcess[bytes]:
        if not (program := find_program("git", self.folder)):
            raise ReinsError("git is not installed. Install it: sudo apt install git.")
        env = {name: value for name, value in os.environ.items() if name not in _LOCATING}
        try:
            return subprocess.run(
                [program, "--no-optional-locks", "--no-replace-objects", *arguments],
                cwd=self.folder,
                env=env,
                input=os.fsencode(given),
                capture_output=True,
            )
        except (OSError, ValueError) as error:
            raise ReinsError(f"git could not be started: {error}") from None
