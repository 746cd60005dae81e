"""One set of mounts with a launcher inside. It serves commands for as long as it still fits."""

import os
from collections.abc import Mapping
from contextlib import suppress

from reins.workspace.confinement import Confinement
from reins.workspace.launcher import Launcher
from reins.workspace.sandbox import caches, layout, planted
from reins.workspace.sandbox.backend import Backend

MAX_HELD = 200  # descriptors


class Cell:
    def __init__(self, backend: Backend, limits: Confinement, env: Mapping[str, str]) -> None:
        self.limits = limits
        self.used = False
        self.active = False  # whether a process may have run in it since the last sweep
        self.watched = planted.watch(limits)
        self._paths = (*limits.hidden, *limits.read_only, *limits.writable, *limits.visible)
        self._inodes = self._stat()
        self._sockets = layout.host_sockets()
        wrapper, self.layout = backend.wrapper(limits)
        self.launcher = Launcher(_environment(backend, limits, env), wrapper)
        # While a file is held open, no file that replaces it can get its inode number.
        self._held = []
        present = [path for path, inode in zip(self._paths, self._inodes, strict=True) if inode]
        for path in present[:MAX_HELD]:
            with suppress(OSError, AttributeError):  # macOS has no O_PATH, and no need
                self._held.append(os.open(path, os.O_PATH | os.O_NOFOLLOW))

    def fits(self, limits: Confinement) -> bool:
        """A mount sits on a file, not a name: it is lost when an editor replaces the file."""
        if limits != self.limits or not self.launcher.alive or self._stat() != self._inodes:
            return False
        if limits.overlays and self.used:
            return False
        sockets = layout.host_sockets()
        if layout.exposed_sockets(self.layout, limits, sockets - self._sockets):
            return False
        self._sockets = sockets
        return True

    def close(self) -> None:
        self.launcher.close()
        while self._held:
            os.close(self._held.pop())

    def _stat(self) -> list[int]:
        return list(map(_inode, self._paths))


def _inode(path: str) -> int:
    try:
        return os.lstat(path).st_ino
    except OSError:
        return 0


def _environment(backend: Backend, limits: Confinement, env: Mapping[str, str]) -> dict[str, str]:
    if limits.whole_host:
        return dict(env)
    unreachable = {"SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR"}
    if not limits.network:  # a proxy would only get between a command and its own server
        unreachable |= {"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"}
    kept = {name: value for name, value in env.items() if name.upper() not in unreachable}
    kept |= dict.fromkeys(("TMPDIR", *({"TMP", "TEMP"} & set(env))), backend.temp)
    kept.setdefault("UV_LINK_MODE", "copy")  # or it warns that it cannot link across mounts
    return kept | caches.redirected(env, [*limits.writable, *backend.layers], backend.temp)
