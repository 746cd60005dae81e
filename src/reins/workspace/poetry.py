"""Finds the environments that Poetry keeps outside a project, without running Poetry."""

import base64
import hashlib
import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from reins.core.lazy import LazyModule
from reins.workspace.snapshots.repository import read

if TYPE_CHECKING:
    import tomllib
else:
    tomllib = LazyModule("tomllib")


def manages(project: Path) -> bool:
    return os.path.exists(project / "poetry.lock") or b"poetry" in read(project / "pyproject.toml")


def environments_of(project: Path, home: Path) -> list[Path]:
    """Those whose names hold a hash of the project's path. `poetry env use` picks one of them."""
    digest = hashlib.sha256(os.fsencode(project)).digest()
    mark = f"-{base64.urlsafe_b64encode(digest).decode()[:8]}"
    choices = read(home / "envs.toml").decode(errors="replace")
    chosen = re.search(rf'{mark}"?\]\s*minor = "([\d.]+)"', choices)
    return sorted(home.glob(f"*{mark}-py{chosen[1] if chosen else '*'}"))


def environments_folder(project: Path, env: Mapping[str, str]) -> Path:
    cache = Path(env.get("XDG_CACHE_HOME") or Path.home() / ".cache", "pypoetry")
    config = Path(env.get("XDG_CONFIG_HOME") or Path.home() / ".config", "pypoetry")
    if sys.platform == "darwin":
        cache = Path.home() / "Library/Caches/pypoetry"
        config = Path.home() / "Library/Application Support/pypoetry"
    files = (project / "poetry.toml", Path(env.get("POETRY_CONFIG_DIR") or config, "config.toml"))

    def setting(variable: str, *keys: str) -> str:
        return env.get(variable) or _setting(files[0], keys) or _setting(files[1], keys)

    path = setting("POETRY_VIRTUALENVS_PATH", "virtualenvs", "path") or "{cache-dir}/virtualenvs"
    path = path.replace("{cache-dir}", setting("POETRY_CACHE_DIR", "cache-dir") or str(cache))
    return project / os.path.expanduser(path.replace("\0", ""))


def _setting(file: Path, keys: tuple[str, ...]) -> str:
    try:
        value = tomllib.loads(read(file).decode())
        for key in keys:
            value = value[key]
    except (ValueError, KeyError, TypeError):
        return ""
    return str(value)
