"""`--forward PORT`: joins a port on the sandbox's loopback with the same one on the host's.

If the host already listens there, commands reach that server. Otherwise the host reaches theirs.
Threads carry the bytes, since a server goes on between tasks, when there may be no event loop.
"""

import errno
import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

from reins.workspace.launcher import Launcher, LaunchError

SocketFactory = Callable[[int], socket.socket]  # makes a socket on one of the two networks
LOOPBACK = {socket.AF_INET: "127.0.0.1", socket.AF_INET6: "::1"}


class Forwarding:
    """Relays the ports until it is closed. `inside` is a launcher on the sandbox's network."""

    def __init__(self, ports: Sequence[int], inside: Launcher) -> None:
        self._inside = inside
        self._sockets: set[socket.socket] = set()
        try:
            for port in dict.fromkeys(ports):
                try:
                    self._forward(port, socket.socket, inside.new_socket)
                except OSError:  # the host listens there already
                    self._forward(port, inside.new_socket, socket.socket)
        except (OSError, OverflowError) as error:
            self.close()
            raise LaunchError(f"--forward {port} cannot be set up: {error}") from None

    def close(self) -> None:
        for each in list(self._sockets):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)  # wakes its thread, which closes it
        self._inside.close()

    def _forward(self, port: int, listen_on: SocketFactory, connect_on: SocketFactory) -> None:
        for listener in _listen(listen_on, port):
            self._sockets.add(listener)
            _spawn(self._accept, listener, connect_on, port)

    def _accept(self, listener: socket.socket, connect_on: SocketFactory, port: int) -> None:
        with listener, suppress(OSError):
            while True:
                _spawn(self._relay, listener.accept()[0], connect_on, port)

    def _relay(self, client: socket.socket, connect_on: SocketFactory, port: int) -> None:
        with client, suppress(OSError), _connect(connect_on, port) as server:
            self._sockets.update((client, server))
            back = _spawn(_copy, server, client)
            _copy(client, server)
            back.join()
            self._sockets.difference_update((client, server))


def _listen(new_socket: SocketFactory, port: int) -> list[socket.socket]:
    """Listen on a loopback port, over IPv4 and, if the machine has it, IPv6."""
    listeners: list[socket.socket] = []
    for family, address in LOOPBACK.items():
        try:
            listeners.append(listener := new_socket(family))
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind((address, port))
            listener.listen()
        except OSError as error:
            if family == socket.AF_INET or error.errno == errno.EADDRINUSE:
                for each in listeners:
                    each.close()
                raise
            for each in listeners[1:]:  # the machine has no IPv6
                each.close()
            return listeners[:1]
    return listeners


def _connect(new_socket: SocketFactory, port: int) -> socket.socket:
    for family, address in LOOPBACK.items():
        server = new_socket(family)
        if server.connect_ex((address, port)) == 0:
            return server
        server.close()
    raise ConnectionRefusedError


def _copy(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(65_536):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)


def _spawn(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread
