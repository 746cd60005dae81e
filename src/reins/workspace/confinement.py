"""What one command may touch. The permissions say what; a sandbox enforces it."""

from typing import TYPE_CHECKING, Protocol

from msgspec import Struct

from reins.workspace.tool_files import Tool

if TYPE_CHECKING:
    from urllib3.util import Url

    from reins.core.policy.hosts import Host


class Gate(Protocol):
    """Says which hosts the sandbox's proxy may connect to. It is called from any thread."""

    def allowed(self) -> "list[Host]":
        """The patterns that are allowed now."""

    def refusal(self, target: "Host") -> str | None:
        """Why a command may not connect to this host, or None. It may wait for the user."""

    def local_refusal(self, target: "Host", address: str) -> str | None:
        """The same, for an allowed name that leads to this machine or its link."""

    def upstream(self, scheme: str, target: "Host") -> "Url | None":
        """The user's own proxy for this host."""

    def take_refusals(self) -> list[str]:
        """What was refused since the last call."""


class Confinement(Struct, frozen=True):
    """All paths are absolute and real. What is not named here can be read but not written."""

    writable: tuple[str, ...] = ()
    read_only: tuple[str, ...] = ()  # inside writable folders; they need not exist yet
    hidden: tuple[str, ...] = ()
    # Hidden files of package tools, in whose place commands find a copy without the secrets.
    redacted: tuple[tuple[str, Tool], ...] = ()
    visible: tuple[str, ...] = ()  # readable although inside a hidden folder
    network: bool = False
    gate: Gate | None = None  # without `network`: the hosts that a proxy connects it to
    # Of a view: (path, the folder to be written in its place). A path that stands for itself is
    # lent: it can be read, and what is written to it is not kept.
    stand_ins: tuple[tuple[str, str], ...] = ()
    # For this command alone, show (source, target) at the target's path; None hides the target.
    overlays: tuple[tuple[str | None, str], ...] = ()
    # A folder for layers that take all that this command writes, if the sandbox can make them.
    throwaway: str = ""
    # With `throwaway`: a folder that holds what commands without overlays wrote to `writable`, so
    # that later ones see it. Such a command gets its layers or does not start.
    kept: str = ""

    @property
    def whole_host(self) -> bool:
        """Whether all but the named paths is open, with the host's /tmp, sockets and devices."""
        return "/" in self.writable
