"""The ways between the sandbox's own network and the host's. Each is made when first needed."""

import socket
import threading
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING

from reins.core.lazy import LazyModule
from reins.workspace.confinement import Gate
from reins.workspace.launcher import Launcher, LaunchError
from reins.workspace.sandbox.backend import Backend
from reins.workspace.sandbox.forward import Forwarding

if TYPE_CHECKING:
    from reins.workspace.sandbox import proxy
else:
    proxy = LazyModule("reins.workspace.sandbox.proxy")


class Network:
    """One session's forwarded ports and its proxy."""

    def __init__(self, backend: Backend, env: Mapping[str, str]) -> None:
        self._inside = None
        self._new_socket: Callable[[int], socket.socket] = socket.socket
        if backend.own_loopback:
            self._inside = Launcher(env, backend.enter())
            self._new_socket = self._inside.new_socket
        self._forwarding = Forwarding(self._new_socket)
        self._proxy: proxy.Proxy | None = None
        self._lock = threading.Lock()

    def forward(self, port: int) -> bool:
        """Join a port with the host's. True if the host has the server; False if commands do."""
        with self._lock:
            try:
                self._forwarding.add(port)
            except (OSError, OverflowError) as error:
                problem = f"Port {port} cannot be forwarded, as both sides use it: {error}"
                raise LaunchError(problem) from None
            return port in self._forwarding.inward

    def publish(self, listening: Collection[int]) -> dict[int, int]:
        """Let the host reach just these servers and the named ports. Returns each one's port."""
        with self._lock:
            self._forwarding.follow(listening)
            return {port: relay.port for port, relay in self._forwarding.outward.items()}

    def proxy_variables(self, gate: Gate, is_open: Callable[[], bool]) -> dict[str, str]:
        """Start the proxy, and return the variables that point commands at it."""
        self._proxy = self._proxy or proxy.Proxy(gate, self._new_socket, is_open)
        return self._proxy.variables()

    def close(self) -> None:
        with self._lock:
            self._forwarding.close()
        if self._proxy:
            self._proxy.close()
        if self._inside:
            self._inside.close()
