"""The macOS sandbox: a Seatbelt profile. It has not yet been run on a Mac.

Seatbelt judges paths and mounts nothing, so /tmp is closed rather than private, there are no
layers over the caches, and the loopback is the host's.
"""

import os
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from reins.core.policy.rules import under
from reins.core.text import shorten
from reins.workspace.confinement import Confinement
from reins.workspace.launcher import LaunchError
from reins.workspace.sandbox import redacted
from reins.workspace.sandbox.layout import Layout, Mount, ancestors

PROGRAM = "/usr/bin/sandbox-exec"

_BASE = """(version 1)
(deny default)
(allow process-exec process-fork sysctl-read ipc-posix-sem ipc-posix-shm pseudo-tty file-read*)
(allow signal (target same-sandbox))
(allow process-info* (target same-sandbox))
(allow file-write-data file-ioctl (literal "/dev/null") (literal "/dev/ptmx") (subpath "/dev/fd"))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.logger"))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))"""

_NETWORK = """(allow network-bind network-inbound (local ip))
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow system-socket)
(allow mach-lookup
  (global-name "com.apple.trustd.agent")
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration"))"""


class Seatbelt:
    """The `Backend` for macOS."""

    own_loopback = False

    def __init__(self, scratch: Path, env: Mapping[str, str] = {}) -> None:
        if not os.path.exists(PROGRAM):
            raise LaunchError(f"{PROGRAM} is missing. Run Reins in a Linux container or VM.")
        self._copies, self._env = scratch / "redacted", env
        self.temp = str(scratch / "tmp")
        self.layers: dict[str, str] = {}
        os.makedirs(self.temp, exist_ok=True)

    def wrapper(self, confinement: Confinement) -> tuple[list[str], Layout]:
        if confinement.overlays:
            raise LaunchError("The macOS sandbox cannot show one file in place of another.")
        confinement, variables = self._point_at_copies(confinement)
        text, paths = profile(confinement, self.temp)
        names = [f"-DP{number}={path}" for number, path in enumerate(paths)]
        return [PROGRAM, "-p", text, *names, "--", *variables], {"/": Mount("read", "/")}

    def _point_at_copies(self, confinement: Confinement) -> tuple[Confinement, list[str]]:
        """Show the tools' files that hold no secret, and name copies of the others with `env`."""
        plain = redacted.without_secrets(confinement)
        confinement = replace(
            confinement,
            hidden=tuple(path for path in confinement.hidden if path not in plain),
            redacted=tuple(each for each in confinement.redacted if each[0] not in plain),
        )
        if not confinement.redacted:
            return confinement, []
        copies = redacted.make_copies(confinement, self._copies, self._env)
        named = redacted.variables(confinement, copies).items()
        shown = replace(confinement, visible=(*confinement.visible, *copies.values()))
        return shown, ["/usr/bin/env", *(f"{name}={copy}" for name, copy in named)]

    def enter(self) -> list[str]:
        return []

    def explain(self, error: str) -> str:
        return f"{shorten(error, 160)}. It cannot start inside another sandbox."

    def close(self) -> None:
        """It holds nothing."""


def profile(confinement: Confinement, temp: str) -> tuple[str, list[str]]:
    """Return a confinement's Seatbelt profile, and the paths for its parameters.

    Paths go in as parameters, so that none ever has to be quoted into the profile's text.
    """
    rules = dict.fromkeys(confinement.visible, "(allow file-read* {0})")
    rules |= dict.fromkeys(
        (*confinement.writable, temp),
        "(allow file-read* file-write* network-bind network-outbound {0})",
    )
    for path in confinement.read_only:
        rules[path] = rules.get(path, "") + "(deny file-write* {0})"
    rules |= dict.fromkeys(confinement.hidden, "(deny file-read* file-write* network-outbound {0})")
    paths = sorted(rules)  # the last rule that matches wins, so parents come first
    lines = [rules[path].format(f'(subpath (param "P{n}"))') for n, path in enumerate(paths)]
    # Renaming a folder would take a guarded path out from under its rule.
    guarded = (*confinement.read_only, *confinement.hidden)
    above = {folder for path in guarded for folder in ancestors(os.path.dirname(path))}
    for folder in sorted(folder for folder in above if under(folder, confinement.writable)):
        lines.append(f'(deny file-write-unlink (literal (param "P{len(paths)}")))')
        paths.append(folder)
    lines.append("(allow file-read-metadata)")  # the way to a visible folder in a hidden one
    if confinement.network:
        lines.insert(0, _NETWORK)
    return "\n".join([_BASE, *lines]), paths
