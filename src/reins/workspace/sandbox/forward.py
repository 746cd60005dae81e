"""Joins ports on the sandbox's loopback with ports on the host's.

A port that the user names is joined until the session ends. A job's server is joined for as long
as it listens.
"""

import socket
from collections.abc import Collection
from contextlib import suppress
from functools import partial

from reins.workspace.sandbox.relay import Relay, SocketFactory, connect_to_loopback, join

MAX_SERVERS = 16
# The user's own programs send prompts and passwords to whatever listens on these.
MODEL_PORTS = {1234, 1337, 4000, 4891, 5001, 8000, 8080, 11434, 12434, 30000}
SERVICE_PORTS = {
    *(1433, 1521, 3306, 5432, 5433, 6432, 26257, 33060, 54322),  # SQL
    *(5984, 6333, 6334, 6379, 7687, 8086, 9042, 9200, 11211, 19530, 27017),  # other databases
    *(2375, 2376, 2379, 5672, 8200, 9092),  # Docker, etcd, queues, Vault
    *(5005, 5678, 9222, 9229),  # debuggers
    *(1080, 3128),  # proxies
    *range(6000, 6006),  # X displays
}
PORT_SHIFT = 10_000  # where a server's own port cannot be had, 8000 becomes 18000


class Forwarding:
    """One session's joined ports. `inside` makes sockets on the sandbox's network."""

    def __init__(self, inside: SocketFactory) -> None:
        self._inside = inside
        self.outward: dict[int, Relay] = {}  # by the sandbox's port; the relay has the host's
        self.inward: dict[int, Relay] = {}
        self._named: dict[int, Relay] = {}  # those of `outward` that the user asked for
        self._last_used: dict[int, int] = {}  # so that a restarted server keeps its address

    def add(self, port: int) -> None:
        """Join a port with the same one on the host. Raises `OSError` if both sides listen there.

        If the host listens there, commands reach that server. Otherwise the host reaches theirs.
        """
        earlier = self.outward.get(port)
        if port in self.inward:
            return
        if earlier is None or earlier.port != port:
            try:
                self.outward[port] = _relay(socket.socket, port, self._inside, port)
            except OSError:
                self.inward[port] = _relay(self._inside, port, socket.socket, port)
                return
            if earlier:
                earlier.close()
        self._named[port] = self.outward[port]

    def follow(self, listening: Collection[int]) -> None:
        """Let the host reach the servers at these ports, and free the ports of those now gone."""
        for port in self.outward.keys() - {*listening, *self._named}:
            self.outward.pop(port).close()
        for port in sorted(set(listening) - SERVICE_PORTS - self.outward.keys()):
            if len(self.outward) - len(self._named) < MAX_SERVERS:
                self._publish(port)

    def close(self) -> None:
        for relay in [*self.outward.values(), *self.inward.values()]:
            relay.close()

    def _publish(self, port: int) -> None:
        for on_host in (self._last_used.get(port, port), port + PORT_SHIFT, 0):
            with suppress(OSError, OverflowError):
                if on_host not in MODEL_PORTS | SERVICE_PORTS:
                    self.outward[port] = _relay(socket.socket, on_host, self._inside, port)
                    self._last_used[port] = self.outward[port].port
                    return


def _relay(listen_on: SocketFactory, port: int, connect_on: SocketFactory, to: int) -> Relay:
    return Relay(listen_on, port, partial(_pass_on, connect_on, to))


def _pass_on(connect_on: SocketFactory, port: int, client: socket.socket) -> None:
    with connect_to_loopback(connect_on, port) as server:
        join(client, server)
