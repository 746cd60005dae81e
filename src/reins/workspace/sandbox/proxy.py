"""The HTTP proxy through which sandboxed commands reach the hosts that the user allows.

It listens inside the sandbox and connects outside. A name is looked up only once it is allowed,
since a look-up sends it out, and the connection goes to the address that was checked.
"""

import re
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from urllib.parse import unquote

from urllib3.util import Url, make_headers

from reins.core.errors import UsageError
from reins.core.policy.hosts import Host, as_address, is_local, parse_host
from reins.workspace.confinement import Gate
from reins.workspace.sandbox import relay

CONNECT_SECONDS = 20
MAX_HEAD_BYTES = 65_536
_REQUEST = r"CONNECT (\S+) HTTP/1\.[01]|([A-Z-]+) http://([^\s/?]+)(\S*) (HTTP/1\.[01])"
_FOR_ONE_HOP = ("host", "connection", "keep-alive", "proxy-connection", "proxy-authorization")


class _NotServed(Exception):
    """A request that gets an error from the proxy itself."""

    def __init__(self, text: str, status: HTTPStatus = HTTPStatus.BAD_REQUEST) -> None:
        self.text, self.status = text, status


class Proxy:
    """Serves until it is closed. `is_open` says whether any running command may use it."""

    def __init__(
        self, gate: Gate, inside: relay.SocketFactory, is_open: Callable[[], bool]
    ) -> None:
        self._gate, self._inside, self._is_open = gate, inside, is_open
        self._relays = [relay.Relay(inside, 0, self._serve)]
        if inside is socket.socket:  # commands have the host's loopback already
            return
        # Clients go to localhost directly, as they must for their own servers. So an allowed port
        # of the host's is offered at the same place inside.
        for host in gate.allowed():
            if host.is_loopback and host.port:
                with suppress(OSError):  # --forward has it, or another name
                    self._relays.append(relay.Relay(inside, host.port, partial(self._pass, host)))

    def variables(self) -> dict[str, str]:
        """What points commands at the proxy, also over a proxy that a tool's own file names."""
        url = f"http://127.0.0.1:{self._relays[0].port}"
        direct = "localhost,127.0.0.1,::1,0.0.0.0"
        if any(host.is_loopback and not host.port for host in self._gate.allowed()):
            direct = ""
        usual = {"http_proxy": url, "https_proxy": url, "no_proxy": direct}
        of_tools = ("npm_config_proxy", "npm_config_https_proxy", "PIP_PROXY", "CARGO_HTTP_PROXY")
        of_yarn = ("YARN_HTTP_PROXY", "YARN_HTTPS_PROXY")
        upper = {name.upper(): value for name, value in usual.items()}
        return usual | upper | dict.fromkeys((*of_tools, *of_yarn), url)

    def close(self) -> None:
        for each in self._relays:
            each.close()

    def _pass(self, target: Host, client: socket.socket) -> None:
        port = client.getsockname()[1]
        if self._is_open() and not self._gate.refusal(target):
            with relay.connect_to_loopback(socket.socket, port) as server:
                relay.join(client, server)

    def _serve(self, client: socket.socket) -> None:
        try:
            first, *headers = _read_head(client)
            if not (request := re.fullmatch(_REQUEST, first)):
                raise _NotServed("This is the sandbox's proxy. It takes CONNECT and http:// URLs.")
            tunnel, method, authority, path, version = request.groups()
            if tunnel:
                self._tunnel(client, _target(tunnel, 443))
            else:
                path = "/" + path.removeprefix("/")
                self._request(client, _target(authority, 80), method, f"{path} {version}", headers)
        except _NotServed as error:
            body = f"{error.text}\n"
            status = f"HTTP/1.1 {error.status.value} {error.status.phrase}"
            size = f"Content-Length: {len(body.encode())}"
            client.sendall(_head(status, "Content-Type: text/plain", size, "Connection: close"))
            client.sendall(body.encode())
            client.shutdown(socket.SHUT_WR)
            while client.recv(relay.CHUNK_BYTES):  # unread bytes would reset the connection
                pass

    def _tunnel(self, client: socket.socket, target: Host) -> None:
        server, upstream = self._connect("https", target)
        with server:
            if upstream:
                server.sendall(
                    _head(f"CONNECT {target} HTTP/1.1", f"Host: {target}", *_login(upstream))
                )
                answer = _read_head(server)[0]
                if not re.match(r"HTTP/1\.[01] 2", answer):
                    raise _NotServed(f"The user's proxy said: {answer}", HTTPStatus.BAD_GATEWAY)
            client.sendall(_head("HTTP/1.1 200 OK"))
            relay.join(client, server)

    def _request(
        self, client: socket.socket, target: Host, method: str, rest: str, headers: list[str]
    ) -> None:
        """Pass on one request and no more: a second one could name another host."""
        length = _body_length(headers)
        authority = str(target).removesuffix(":80")
        server, upstream = self._connect("http", target)
        with server:
            if upstream:
                start = [f"{method} http://{authority}{rest}", *_login(upstream)]
            else:
                start = [f"{method} {rest}"]
            kept = _end_to_end(headers)
            server.sendall(_head(*start, f"Host: {authority}", "Connection: close", *kept))
            relay.spawn(_send_body, client, server, length)
            try:
                while (answer := _read_head(server))[0][9:10] == "1":  # such as 100 Continue
                    client.sendall(_head(*answer))
                client.sendall(_head(*_end_to_end(answer), "Connection: close"))
                relay.copy(server, client)
            finally:
                relay.hang_up(server)

    def _connect(self, scheme: str, target: Host) -> tuple[socket.socket, Url | None]:
        """Connect to the target, or to the user's own proxy, which is then returned too."""
        port = target.port or 0
        if target.is_loopback:
            with suppress(OSError):  # the sandbox's own servers come first
                return relay.connect_to_loopback(self._inside, port), None
        if not self._is_open():
            raise _NotServed("The sandbox has no network in this mode.", HTTPStatus.FORBIDDEN)
        if refusal := self._gate.refusal(target):
            raise _NotServed(refusal, HTTPStatus.FORBIDDEN)
        addresses = list(relay.LOOPBACK.values()) if target.is_loopback else _look_up(target.name)
        local = list(filter(_is_this_machine, addresses))
        for address in local:
            if refusal := self._gate.local_refusal(target, address):
                raise _NotServed(refusal, HTTPStatus.FORBIDDEN)
        problem: Exception = OSError("its name is not known")
        try:
            if not local and (upstream := self._gate.upstream(scheme, target)):
                return _connect_to_proxy(upstream), upstream
        except (OSError, UsageError) as error:
            raise _NotServed(f"The user's proxy failed: {error}", HTTPStatus.BAD_GATEWAY) from None
        for address in addresses:
            try:
                return _open(address, port), None
            except OSError as error:
                problem = error
        raise _NotServed(f"{target} is allowed, but failed: {problem}", HTTPStatus.BAD_GATEWAY)


def _target(authority: str, usual_port: int) -> Host:
    host = parse_host(authority)
    if host is None or "*" in host.name:
        raise _NotServed("The request names no valid host.")
    return Host(host.name, host.port or usual_port)


def _look_up(name: str) -> list[str]:
    """A name's addresses. It may have none here, where only the user's proxy can look it up."""
    try:
        found = socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)
    except OSError:
        return []
    return list(dict.fromkeys(str(as_address(str(entry[4][0]))) for entry in found))


def _is_this_machine(address: str) -> bool:
    """Whether an address is local by its kind, or belongs to one of this machine's interfaces."""
    parsed = as_address(address)
    if parsed is None or is_local(parsed):
        return True
    family = socket.AF_INET if parsed.version == 4 else socket.AF_INET6
    with suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as unused:
        unused.connect((address, 9))  # this sends nothing; it only chooses the route
        return bool(unused.getsockname()[0] == address)
    return False


def _open(address: str, port: int) -> socket.socket:
    connection = socket.create_connection((address, port), CONNECT_SECONDS)
    connection.settimeout(None)
    return connection


def _connect_to_proxy(proxy: Url) -> socket.socket:
    host = (proxy.host or "").strip("[]")
    if proxy.scheme == "http":
        return _open(host, proxy.port or 80)
    context = ssl.create_default_context()
    return context.wrap_socket(_open(host, proxy.port or 443), server_hostname=host)


def _login(proxy: Url) -> list[str]:
    headers = make_headers(proxy_basic_auth=unquote(proxy.auth or ""))
    return [f"Proxy-Authorization: {value}" for value in headers.values()]


def _read_line(source: socket.socket) -> bytes:
    """Read byte by byte, so as to take nothing of what follows."""
    line = b""
    while not line.endswith(b"\n"):
        if len(line) > MAX_HEAD_BYTES or not (byte := source.recv(1)):
            raise ConnectionError("a line of HTTP has no end")
        line += byte
    return line.rstrip(b"\r\n")


def _read_head(source: socket.socket) -> list[str]:
    lines = [_read_line(source)]
    while line := _read_line(source):
        lines.append(line)
        if sum(map(len, lines)) > MAX_HEAD_BYTES:
            raise _NotServed("The headers are too long.")
    return [line.decode("latin-1") for line in lines]


def _head(*lines: str) -> bytes:
    return "\r\n".join([*lines, "", ""]).encode("latin-1")


def _end_to_end(headers: list[str]) -> list[str]:
    return [line for line in headers if line.partition(":")[0].lower() not in _FOR_ONE_HOP]


def _body_length(headers: list[str]) -> int | None:
    """The length of a request's body; None if it comes in chunks. It must be beyond doubt."""
    if not all(re.fullmatch(r"[\w!#$%&'*+.^`|~-]+:[^\r\0]*", line, re.ASCII) for line in headers):
        raise _NotServed("A header is malformed.")
    lowered = (line.lower() for line in headers)
    framing = [line for line in lowered if line.startswith(("content-length", "transfer-encoding"))]
    said = "\n".join(framing or ["content-length: 0"])
    if re.fullmatch(r"transfer-encoding: *chunked", said):
        return None
    if length := re.fullmatch(r"content-length: *([0-9]{1,15})", said):
        return int(length[1])
    raise _NotServed("The length of the request's body is unclear.")


def _send_body(client: socket.socket, server: socket.socket, length: int | None) -> None:
    try:
        if length is not None:
            return _send_exactly(client, server, length)
        while size := int(_read_line(client).partition(b";")[0], 16):
            server.sendall(b"%x\r\n" % size)
            _send_exactly(client, server, size)
            _read_line(client)
            server.sendall(b"\r\n")
        while _read_line(client):  # trailers
            pass
        server.sendall(b"0\r\n\r\n")
    except (OSError, ValueError):
        with suppress(OSError):
            socket.socket.shutdown(server, socket.SHUT_WR)


def _send_exactly(client: socket.socket, server: socket.socket, size: int) -> None:
    while size:
        if not (data := client.recv(min(size, relay.CHUNK_BYTES))):
            raise ConnectionError("the body was cut short")
        server.sendall(data)
        size -= len(data)
