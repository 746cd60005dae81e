"""What one command may touch. The permissions say what; a sandbox enforces it."""

from msgspec import Struct


class Confinement(Struct, frozen=True):
    """All paths are absolute and real. What is not named here can be read but not written."""

    writable: tuple[str, ...] = ()
    read_only: tuple[str, ...] = ()  # inside writable folders; they need not exist yet
    hidden: tuple[str, ...] = ()
    visible: tuple[str, ...] = ()  # readable although inside a hidden folder
    network: bool = False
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
