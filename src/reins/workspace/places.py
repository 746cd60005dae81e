"""Where Reins keeps its own things. None of them is inside a project."""

import hashlib
import os
from pathlib import Path


def _xdg(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default) / "reins"


def state_home() -> Path:
    """The folder for logs, snapshots and trust decisions. It is private to the user."""
    home = os.environ.get("REINS_HOME") or _xdg("XDG_STATE_HOME", ".local/state")
    return Path(home).expanduser().resolve()


def config_home() -> Path:
    return _xdg("XDG_CONFIG_HOME", ".config")


def cache_home() -> Path:
    """The folder for what can be fetched or made again, such as models."""
    return _xdg("XDG_CACHE_HOME", ".cache")


def data_home() -> Path:
    """The folder for what is the user's own work, such as worktrees."""
    return _xdg("XDG_DATA_HOME", ".local/share")


def project_state(root: Path) -> Path:
    """The folder for one project's state, named by a hash of the project's path."""
    return state_home() / "projects" / hashlib.sha256(os.fsencode(root)).hexdigest()[:16]
