"""The interface that each operating system's sandbox implements."""

from typing import Protocol

from reins.workspace.confinement import Confinement
from reins.workspace.sandbox.layout import Layout


class Backend(Protocol):
    """A way to confine commands. Its constructor raises `LaunchError` if it cannot work here."""

    temp: str  # the temp folder, by the name that commands use
    own_loopback: bool  # whether 127.0.0.1 inside is separate from the host's
    layers: dict[str, str]  # a package cache -> its copy-on-write stand-in

    def wrapper(self, confinement: Confinement) -> tuple[list[str], Layout]:
        """Return a command prefix that confines the command after it, and the mounts it makes."""

    def enter(self) -> list[str]:
        """Return a command prefix that joins the session's network, and confines nothing."""

    def explain(self, error: str) -> str:
        """Turn the sandbox program's error output into a message with the likeliest fix."""

    def close(self) -> None: ...
