"""Carries bytes between the sandbox's network and the host's.

Threads do it, since a server goes on between tasks, when there may be no event loop.
"""

import errno
import socket
import threading
from collections.abc import Callable
from contextlib import suppress

SocketFactory = Callable[[int], socket.socket]  # makes a socket on one of the two networks
LOOPBACK = {socket.AF_INET: "127.0.0.1", socket.AF_INET6: "::1"}
CHUNK_BYTES = 65_536


class Relay:
    """Listens on one loopback port, and calls `handle` in a thread for each client."""

    def __init__(
        self, new_socket: SocketFactory, port: int, handle: Callable[[socket.socket], None]
    ) -> None:
        self._listeners = _listen(new_socket, port)
        self._clients: set[socket.socket] = set()
        self._handle = handle
        self.port: int = self._listeners[0].getsockname()[1]
        self._threads = [spawn(self._accept, listener) for listener in self._listeners]

    def close(self) -> None:
        """Free the port, and hang up on every client."""
        for each in [*self._listeners, *self._clients.copy()]:
            hang_up(each)  # wakes its thread, which closes it
        for thread in self._threads:
            thread.join(1)

    def _accept(self, listener: socket.socket) -> None:
        with listener, suppress(OSError):
            while True:
                spawn(self._serve, listener.accept()[0])

    def _serve(self, client: socket.socket) -> None:
        self._clients.add(client)
        with client, suppress(OSError):
            self._handle(client)
        self._clients.discard(client)


def _listen(new_socket: SocketFactory, port: int) -> list[socket.socket]:
    """Listen on a loopback port, over IPv4 and, if the machine has it, IPv6. 0 is any port."""
    listeners: list[socket.socket] = []
    for family, address in LOOPBACK.items():
        try:
            listeners.append(listener := new_socket(family))
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind((address, port))
            listener.listen()
            port = listener.getsockname()[1]
        except OSError as error:
            if family == socket.AF_INET or error.errno == errno.EADDRINUSE:
                for each in listeners:
                    each.close()
                raise
            for each in listeners[1:]:  # the machine has no IPv6
                each.close()
            return listeners[:1]
    return listeners


def connect_to_loopback(new_socket: SocketFactory, port: int) -> socket.socket:
    for family, address in LOOPBACK.items():
        server = new_socket(family)
        if server.connect_ex((address, port)) == 0:
            return server
        server.close()
    raise ConnectionRefusedError


def join(client: socket.socket, server: socket.socket) -> None:
    """Copy both ways until both sides have finished."""
    back = spawn(copy, server, client)
    copy(client, server)
    back.join()


def copy(source: socket.socket, target: socket.socket) -> None:
    """Copy until the source ends, and pass the end on."""
    try:
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(CHUNK_BYTES):
            target.sendall(data)
        socket.socket.shutdown(target, socket.SHUT_WR)  # its own method would take TLS off
    except OSError:
        hang_up(target)


def hang_up(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def spawn(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread
