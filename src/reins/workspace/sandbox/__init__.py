"""The sandbox."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from reins.workspace.confinement import Confinement
from reins.workspace.launcher import Launcher, LaunchError


class Sandbox:
    def __init__(
        self, root: Path, scratch: Path, env: Mapping[str, str], forward: Sequence[int]
    ) -> None: ...
    def problem(self) -> str | None:
        return "The sandbox is not built yet."

    def busy(self) -> bool:
        return False

    def host_path(self, path: Path) -> Path:
        return path

    def sweep(self) -> list[str]:
        return []

    def use(self, launcher: Launcher) -> None: ...
    def ready(self, confinement: Confinement) -> Launcher | None:
        return None

    def open(self, confinement: Confinement) -> Launcher:
        raise LaunchError("The sandbox is not built yet.")

    def close(self) -> None: ...
