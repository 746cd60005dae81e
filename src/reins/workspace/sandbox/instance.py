"""One running sandbox: a set of mounts with a launcher inside."""

import os
from collections.abc import Mapping
from contextlib import suppress
from threading import Event

from reins.workspace.confinement import Confinement
from reins.workspace.launcher import Launcher
from reins.workspace.sandbox import caches, layout, protected
from reins.workspace.sandbox.backend import Backend

MAX_HELD_DESCRIPTORS = 200


class Instance:
    """Starts a sandbox for one confinement. Commands reuse it for as long as `fits` says so."""

    def __init__(
        self,
        backend: Backend,
        confinement: Confinement,
        env: Mapping[str, str],
        spawned: Event | None = None,  # see `Launcher`
    ) -> None:
        self.confinement = confinement
        self.used = False
        self.active = False  # whether a process may have run in it since the last quarantine
        self.watched = protected.watch(confinement)
        self._paths = (
            *confinement.hidden,
            *confinement.read_only,
            *confinement.writable,
            *confinement.visible,
        )
        self._inodes = self._read_inodes()
        self._edits = self._read_edits()
        self._sockets = layout.host_sockets()
        wrapper, self.layout = backend.wrapper(confinement)
        self.launcher = Launcher(_environment(backend, confinement, env), wrapper, spawned)
        # While a file is held open, no file that replaces it can get its inode number.
        self._held = []
        present = [path for path, inode in zip(self._paths, self._inodes, strict=True) if inode]
        for path in present[:MAX_HELD_DESCRIPTORS]:
            with suppress(OSError, AttributeError):  # macOS has no O_PATH, and no need
                self._held.append(os.open(path, os.O_PATH | os.O_NOFOLLOW))

    def fits(self, confinement: Confinement) -> bool:
        """Whether the next command, with this confinement, can safely run here.

        A mount sits on a file, not on a name, so it is lost when an editor replaces the file. And a
        host socket that is newer than the mounts is not hidden by them.
        """
        if (
            confinement != self.confinement
            or not self.launcher.alive
            or self._read_inodes() != self._inodes
            or self._read_edits() != self._edits
        ):
            return False
        if confinement.overlays and self.used:
            return False
        sockets = layout.host_sockets()
        if layout.exposed_sockets(self.layout, confinement, sockets - self._sockets):
            return False
        self._sockets = sockets
        return True

    def close(self) -> None:
        self.launcher.close()
        while self._held:
            os.close(self._held.pop())

    def _read_inodes(self) -> list[int]:
        return list(map(_inode, self._paths))

    def _read_edits(self) -> list[int]:
        """When each file was last changed that commands see a copy of."""
        with suppress(OSError):
            return [os.stat(path).st_mtime_ns for path, _ in self.confinement.redacted]
        return []


def _inode(path: str) -> int:
    try:
        return os.lstat(path).st_ino
    except OSError:
        return 0


def _environment(
    backend: Backend, confinement: Confinement, env: Mapping[str, str]
) -> dict[str, str]:
    """Return a command's variables, adjusted to what exists inside the sandbox."""
    if confinement.whole_host:
        return dict(env)
    unreachable = {"SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR"}
    if not confinement.network:  # a proxy would only get between a command and its own server
        unreachable |= {"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"}
    kept = {name: value for name, value in env.items() if name.upper() not in unreachable}
    kept |= dict.fromkeys(("TMPDIR", *({"TMP", "TEMP"} & set(env))), backend.temp)
    kept["CHROME_CONFIG_HOME"] = f"{backend.temp}/.chrome"  # it cannot start without a profile
    kept.setdefault("UV_LINK_MODE", "copy")  # or it warns that it cannot link across mounts
    return kept | caches.redirect_variables(
        env, [*confinement.writable, *backend.layers], backend.temp
    )
