"""Where the worktrees of `--worktree` are, and which checkout each was made from.

They lie outside that checkout, so that its test runners, searches and undo never meet them. What
Reins knows of one is in the state folder, where no command can change it. `sessions/worktrees/`
makes and removes them.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

import msgspec

from reins.workspace.places import data_home, project_state, state_home

_FOLDER = "worktrees"  # in the data folder


class Worktree(msgspec.Struct, frozen=True):
    name: str
    origin: str  # the top of the main checkout
    base: str = ""  # the commit that it started from; empty while it does not exist
    lent: dict[str, str] = {}  # the files that Reins put there, each with a mark of its content

    @property
    def main(self) -> Path:
        return Path(self.origin)

    @property
    def top(self) -> Path:
        label = re.sub(r"[^\w.-]", "_", self.main.name[:40], flags=re.ASCII)
        return _home() / f"{label}-{project_state(self.main).name}" / self.name

    @property
    def branch(self) -> str:
        return f"worktree-{self.name}"

    @property
    def record(self) -> Path:
        return project_state(self.main) / "worktrees" / f"{self.name}.json"

    def in_main(self, path: Path) -> Path:
        """The same place in the main checkout. A path that is elsewhere stays as it is."""
        return _moved(path, self.top, self.main)

    def here(self, path: Path) -> Path:
        """The reverse of `in_main`."""
        if path.is_relative_to(self.top):
            return path
        return _moved(path, self.main, self.top)


def worktree_at(folder: Path) -> Worktree | None:
    """The worktree that holds a folder, if Reins made one there."""
    if _FOLDER not in folder.parts or not folder.is_relative_to(home := _home()):
        return None
    if len(parts := folder.relative_to(home).parts) < 2:
        return None
    project = state_home() / "projects" / parts[0].rpartition("-")[2]
    return read_record(project / "worktrees" / f"{parts[1]}.json")


def worktrees_of(main: Path) -> list[Worktree]:
    """Every worktree that was made from a checkout, with those that have been removed."""
    records = sorted((project_state(main) / "worktrees").glob("*.json"))
    return list(filter(None, map(read_record, records)))


def in_main_checkout(path: Path) -> Path:
    """The same place in the main checkout if the path is in a worktree, and else the path."""
    if worktree := worktree_at(path):
        return worktree.in_main(path)
    return path


def read_record(path: Path) -> Worktree | None:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(path.read_bytes(), type=Worktree)
    return None


def _home() -> Path:
    return Path(os.path.realpath(data_home())) / _FOLDER


def _moved(path: Path, old: Path, new: Path) -> Path:
    if path.is_relative_to(old):
        return new / path.relative_to(old)
    return path
