"""Paths as the model writes and reads them."""

import os
from pathlib import Path

from reins.core.errors import Refusal
from reins.run import Run


def locate(run: Run, path: str) -> Path:
    """A relative path starts at the workspace, wherever the shell has wandered."""
    if not path or "\0" in path:
        raise Refusal(f"{path!r} is not a path.")
    return run.shell.host_path(run.root / os.path.expanduser(path))


def display(root: Path, path: Path) -> str:
    return str(path.relative_to(root) if path.is_relative_to(root) else path)
