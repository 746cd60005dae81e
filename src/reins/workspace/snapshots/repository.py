"""The little that snapshots ask of the project's git repository. All of it only reads."""

import os
import re
import subprocess
from pathlib import Path

from msgspec import Struct

from reins.workspace.programs import find_program


class Repository(Struct, frozen=True):
    top: Path  # of the work tree
    own: Path  # the .git folder, or that of a linked work tree or a submodule
    common: Path  # where the refs are


def find_repository(folder: Path) -> Repository | None:
    """Return the repository that holds a folder, if any, without running git."""
    for top in (folder, *folder.parents):
        own = top / ".git"
        if pointer := _read_text(own):
            own = top / pointer.removeprefix("gitdir: ")
        if os.path.exists(own / "HEAD"):
            return Repository(top, own, own / _read_text(own / "commondir"))
    return None


def current_head(folder: Path) -> str:
    """Return the commit that is checked out; empty with no repository, or no commit yet."""
    repository = find_repository(folder)
    if repository is None:
        return ""
    value = _read_text(repository.own / "HEAD")
    if not value.startswith("ref: "):
        return value
    commit = _read_text(repository.common / value.removeprefix("ref: "))
    if commit and not commit.startswith("ref: "):
        return commit  # the usual case, which is worth sparing a process
    return os.fsdecode(_git(repository.top, "rev-parse", "-q", "--verify", "HEAD")).strip()


def current_stashes(folder: Path) -> tuple[str, ...]:
    """Return the short ids of the entries in git's stash."""
    repository = find_repository(folder)
    if repository is None:
        return ()
    if os.path.isdir(repository.common / "reftable"):
        ids = os.fsdecode(_git(repository.top, "rev-list", "-g", "refs/stash", "--")).split()
    else:
        ids = logged_commits(repository.common / "logs/refs/stash")
    return tuple(commit[:12] for commit in ids)


def logged_commits(reflog: Path | bytes) -> list[str]:
    """Return the commits that a ref has pointed to, the oldest first."""
    return [os.fsdecode(commit) for commit in re.findall(rb"(?m)^\w+ (\w+) ", read(reflog))]


def global_excludes(repository: Repository) -> Path:
    """Return the path of the user's own ignore file."""
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    named = _git(repository.top, "config", "--path", "core.excludesFile").strip()
    if named:
        return repository.top / os.fsdecode(named)
    return config / "git" / "ignore"


def tracked_though_ignored(folder: Path) -> list[bytes]:
    """Files that were added by force. Ignore rules do not apply to them."""
    return _git(folder, "ls-files", "-z", "-ci", "--exclude-standard").split(b"\0")[:-1]


def ignores(folder: Path) -> bool:
    """Whether the repository ignores this whole folder."""
    return bool(_git(folder, "check-ignore", "."))


def read(path: Path | bytes) -> bytes:
    """Return up to 1 MB of a file, or nothing if it cannot be read."""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            return file.read(1 << 20) or b""
    except OSError:
        return b""


def _read_text(path: Path) -> str:
    if not os.path.isfile(path):
        return ""
    return os.fsdecode(read(path)).strip()


def _git(folder: Path, *arguments: str) -> bytes:
    """Run git and return its output: empty if git is missing or fails, for snapshots do without."""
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
