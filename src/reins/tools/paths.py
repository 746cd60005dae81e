"""Paths as the model writes and reads them."""

import os
from pathlib import Path

from reins.core.errors import Refusal
from reins.run import Run


def locate(run: Run, path: str) -> Path:
    """Make the model's path absolute. A relative one starts at the workspace, not Bash's folder."""
    if not path or "\0" in path:
        raise Refusal(f"{path!r} is not a path.")
    return run.shell.host_path(run.root / os.path.expanduser(path))


def display(root: Path, path: Path) -> str:
    """A path as it is shown: relative to `root` if it lies inside, and otherwise absolute."""
    return str(path.relative_to(root) if path.is_relative_to(root) else path)
