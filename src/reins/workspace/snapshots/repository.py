"""The little that snapshots ask of the project's git repository. All of it only reads."""

import os
import subprocess
from pathlib import Path

from msgspec import Struct

from reins.workspace.programs import find_program


class Repository(Struct, frozen=True):
    top: Path  # of the work tree
    own: Path  # the .git folder, or that of a linked work tree or a submodule
    common: Path  # where the refs are


def find_repository(folder: Path) -> Repository | None:
    for top in (folder, *folder.parents):
        own = top / ".git"
        if pointer := _line(own):
            own = top / pointer.removeprefix("gitdir: ")
        if os.path.exists(own / "HEAD"):
            return Repository(top, own, own / _line(own / "commondir"))
    return None


def head(repository: Repository) -> str:
    """The commit that is checked out, or nothing before the first commit."""
    value = _line(repository.own / "HEAD")
    if not value.startswith("ref: "):
        return value
    commit = _line(repository.common / value.removeprefix("ref: "))
    if commit and not commit.startswith("ref: "):
        return commit  # the usual case, which is worth sparing a process
    return os.fsdecode(_git(repository.top, "rev-parse", "-q", "--verify", "HEAD")).strip()


def global_excludes(repository: Repository) -> Path:
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    named = _git(repository.top, "config", "--path", "core.excludesFile").strip()
    return repository.top / os.fsdecode(named) if named else config / "git" / "ignore"


def tracked_though_ignored(folder: Path) -> list[bytes]:
    """Files that were added by force. Ignore rules do not apply to them."""
    return _git(folder, "ls-files", "-z", "-ci", "--exclude-standard").split(b"\0")[:-1]


def ignores(folder: Path) -> bool:
    return bool(_git(folder, "check-ignore", "."))


def read(path: Path | bytes) -> bytes:
    """A small file that may not be there."""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            return file.read(1 << 20) or b""
    except OSError:
        return b""


def _line(path: Path) -> str:
    return os.fsdecode(read(path)).strip() if os.path.isfile(path) else ""


def _git(folder: Path, *arguments: str) -> bytes:
    """With no git installed there is no answer, and snapshots do without."""
    if not (program := find_program("git", folder)):
        return b""
    # These commands run no hooks or filters, but reading the index would start a file monitor.
    command = [program, "-c", "core.fsmonitor=", "--no-optional-locks", *arguments]
    try:
        return subprocess.run(
            command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=30
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return b""
