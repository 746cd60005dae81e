"""Paths as the model writes and reads them."""

import os
from pathlib import Path

from reins.core.errors import Refusal
from reins.run import Run


def locate(run: Run, path: str) -> Path:
    """Make the model's path absolute. A relative one starts at the workspace, not Bash's folder."""
    if not path or "\0" in path:
        raise Refusal(f"{path!r} is not a path.")
    return name_of(run, run.shell.host_path(run.root / os.path.expanduser(path)))


def on_disk(run: Run, path: Path, *, to_write: bool = False) -> Path:
    """Where the bytes of a located path are. That is the path itself, except in a view."""
    if view := run.permissions.view:
        return view.on_disk(path, to_write=to_write)
    return path


def name_of(run: Run, place: Path) -> Path:
    """The reverse of `on_disk`."""
    if view := run.permissions.view:
        return view.name_of(place)
    return place


def display(root: Path, path: Path) -> str:
    """A path as it is shown: relative to `root` if it lies inside, and otherwise absolute."""
    return str(path.relative_to(root) if path.is_relative_to(root) else path)
