"""The connections to one provider, kept open between requests.

They are the standard library's, since importing an HTTP package would take a fifth of the start.
"""

import base64
import select
import socket
import ssl
import string
from http.client import HTTPConnection, HTTPSConnection
from urllib.parse import SplitResult, quote, unquote, urlsplit

from reins.models.network import proxy_for, ssl_context

CONNECT_SECONDS = 30.0


class Connections:
    """Lends connections that lead to a URL, through the environment's proxy if one applies."""

    def __init__(self, url: str) -> None:
        self._url = urlsplit(url)
        self._proxy = urlsplit(proxy) if (proxy := proxy_for(url)) else None
        is_secure = "https" in (self._url.scheme, self._proxy and self._proxy.scheme)
        self._context = ssl_context() if is_secure else None  # it takes longer than a whole turn
        self._idle: list[HTTPConnection] = []
        self.place = f"the proxy for {self._url.netloc}" if self._proxy else self._url.netloc
        self.headers: dict[str, str] = {}  # to add to each request
        self.target = self._url._replace(scheme="", netloc="").geturl()
        if self._proxy and self._url.scheme == "http":
            self.headers, self.target = _authorisation(self._proxy), url
        self.target = quote(self.target, safe=string.punctuation)

    def take(self) -> HTTPConnection:
        """An idle connection that the server has not closed, or else a new one. This blocks."""
        for connection in iter(self._pop, None):
            waiting = select.poll()
            waiting.register(connection.sock, select.POLLIN)
            if not waiting.poll(0):
                return connection
            connection.close()
        connection = self._new()
        connection.connect()
        return connection

    def give_back(self, connection: HTTPConnection) -> None:
        if connection.sock:
            self._idle.append(connection)

    def _pop(self) -> HTTPConnection | None:
        try:
            return self._idle.pop()  # subagents ask at the same time, in other threads
        except IndexError:
            return None

    def _new(self) -> HTTPConnection:
        url, proxy = self._url, self._proxy
        first = proxy or url
        host, port = first.hostname or "", first.port or (443 if first.scheme == "https" else 80)
        if "https" not in (first.scheme, url.scheme):
            return HTTPConnection(host, port, CONNECT_SECONDS)
        is_tunnel = proxy is not None and url.scheme == "https"
        kind = _ThroughSecureProxy if is_tunnel and first.scheme == "https" else HTTPSConnection
        connection = kind(host, port, timeout=CONNECT_SECONDS, context=self._context)
        if proxy and is_tunnel:
            connection.set_tunnel(url.hostname or "", url.port or 443, _authorisation(proxy))
        return connection


def _authorisation(proxy: SplitResult) -> dict[str, str]:
    if login := unquote(proxy.netloc.rpartition("@")[0]):
        return {"Proxy-Authorization": f"Basic {base64.b64encode(login.encode()).decode()}"}
    return {}


class _ThroughSecureProxy(HTTPSConnection):
    """TLS to the provider inside TLS to the proxy, which the standard library cannot do alone."""

    _context: ssl.SSLContext
    _tunnel_host: str

    def connect(self) -> None:
        from urllib3.util.ssltransport import SSLTransport

        plain = socket.create_connection((self.host, self.port), self.timeout)
        self.sock = self._context.wrap_socket(plain, server_hostname=self.host)
        self._tunnel()  # type: ignore[attr-defined]
        self.sock = SSLTransport(self.sock, self._context, self._tunnel_host)
