"""What each system's sandbox offers. Making one raises `LaunchError` if it cannot work."""

from typing import Protocol

from reins.workspace.confinement import Confinement
from reins.workspace.sandbox.layout import Layout


class Backend(Protocol):
    temp: str  # the temp folder, by the name that commands use
    own_loopback: bool
    layers: dict[str, str]  # a package cache -> its copy-on-write stand-in

    def wrapper(self, limits: Confinement) -> tuple[list[str], Layout]:
        """The start of a command line that confines the rest, and what it will show."""

    def enter(self) -> list[str]:
        """The start of a command line that joins the session's network, and confines nothing."""

    def explain(self, error: str) -> str:
        """Its complaint, with the likeliest fix."""

    def close(self) -> None: ...
