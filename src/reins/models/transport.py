"""One streamed POST. A thread reads the socket, and passes the reply to the event loop."""

import asyncio
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import urllib3
from urllib3.connection import HTTPConnection, HTTPSConnection

from reins.core.errors import ModelError
from reins.core.lazy import LazyModule
from reins.core.messages import Delta, Reply
from reins.core.model import OnDelta
from reins.models.clouds import Sign
from reins.models.failures import from_response
from reins.models.network import connections_for
from reins.models.wire import Stream

if TYPE_CHECKING:
    from reins.models.clouds import aws_frames
else:
    aws_frames = LazyModule("reins.models.clouds.aws_frames")

_CONNECT_TIMEOUT = 30.0
_CHUNK_BYTES = 65_536
# A server that sends only keep-alives is at least there, so it gets this many idle timeouts.
_MAX_KEEPALIVE_TIMEOUTS = 3


_Update = list[Delta] | Reply | Exception  # what the thread tells the event loop


class Transport:
    """Posts to one URL, over connections that stay open between requests."""

    def __init__(self, url: str, idle_timeout: float | None, sign: Sign) -> None:
        self.url = url
        self.sign = sign  # called in the thread, since fetching a token can take long
        self.idle_timeout = idle_timeout
        self.connections = connections_for(url)
        pool = self.connections.connection_from_url(url)
        pool.ConnectionCls = _HttpsConnection if pool.scheme == "https" else _HttpConnection

    async def post(
        self,
        headers: dict[str, str],
        body: bytes,
        stream: Stream,
        on_delta: OnDelta,
        on_sent: Callable[[], None] | None,
    ) -> Reply:
        """Send one request and read its reply. `on_sent` is called once the request has left."""
        exchange = _Exchange(self, headers, body, stream)
        exchange.on_sent = on_sent
        exchange.start()
        try:
            while True:
                update = await exchange.updates.get()
                if isinstance(update, Reply):
                    return update
                if isinstance(update, Exception):
                    raise update
                for delta in update:
                    on_delta(delta)
        except BaseException:
            exchange.abandon()
            raise


class _Exchange(threading.Thread):
    """The thread that sends one request, and puts what comes back in `updates`."""

    def __init__(
        self, transport: Transport, headers: dict[str, str], body: bytes, stream: Stream
    ) -> None:
        super().__init__(name="reins-request", daemon=True)
        self.updates: asyncio.Queue[_Update] = asyncio.Queue()
        self._transport, self._headers, self._body, self._stream = transport, headers, body, stream
        self._loop = asyncio.get_running_loop()
        self._socket: socket.socket | None = None
        self._abandoned = False
        self.on_sent: Callable[[], None] | None = None

    def abandon(self) -> None:
        """Shut the socket, which wakes the thread and tells the provider to stop generating."""
        self._abandoned = True
        if sock := self._socket:
            with suppress(OSError):
                socket.socket.shutdown(getattr(sock, "socket", sock), socket.SHUT_RDWR)

    def mark_sent(self, sock: socket.socket | None) -> None:
        """Note that the request is sent, and which socket to shut if it is abandoned."""
        self._socket = sock
        if self._abandoned:
            self.abandon()
        elif self.on_sent:
            with suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(self.on_sent)

    def run(self) -> None:
        idle = self._transport.idle_timeout
        try:
            proof = self._transport.sign(self._transport.url, self._headers, self._body)
            if self._abandoned:
                return
            response = self._transport.connections.urlopen(
                "POST",
                self._transport.url,
                body=self._body,
                headers=self._headers | proof,
                timeout=urllib3.Timeout(connect=_CONNECT_TIMEOUT, read=idle),
                retries=False,
                redirect=False,  # the key is for this host alone
                preload_content=False,
            )
            try:
                self._read(response)
            finally:
                self._socket = None
                response.close()  # a connection that was read to its end is back in the pool
        except (urllib3.exceptions.HTTPError, OSError) as error:
            self._notify(self._to_model_error(error))
        except Exception as error:
            self._notify(error)

    def _read(self, response: urllib3.BaseHTTPResponse) -> None:
        kind = response.headers.get("content-type", "")
        if response.status != 200 or kind.startswith(("application/json", "text/html")):
            error = from_response(response.status, response.headers, response.read(_CHUNK_BYTES))
            if response.status == 200:
                error.args = (f"Expected a stream of events; check the base URL. {error}",)
            raise error
        stream, idle = self._stream, self._transport.idle_timeout
        events, progressed = 0, time.monotonic()
        chunks: Iterator[bytes] = iter(lambda: response.read1(_CHUNK_BYTES) or b"", b"")
        if kind.startswith("application/vnd.amazon.eventstream"):
            chunks = aws_frames.as_events(chunks)
        while not stream.ended and (chunk := next(chunks, None)) is not None:
            if deltas := stream.feed(chunk):
                self._notify(deltas)
            if stream.event_count > events:
                events, progressed = stream.event_count, time.monotonic()
            elif idle and time.monotonic() - progressed > _MAX_KEEPALIVE_TIMEOUTS * idle:
                raise TimeoutError
        self._socket = None  # from here on another request may take the connection
        self._notify(stream.finish())
        response.read(_CHUNK_BYTES)  # nobody waits for the body's end, but reuse needs it read

    def _notify(self, update: _Update) -> None:
        with suppress(RuntimeError):  # the loop has closed, so nobody is listening
            self._loop.call_soon_threadsafe(self.updates.put_nowait, update)

    def _to_model_error(self, error: BaseException) -> ModelError:
        place = urllib3.util.parse_url(self._transport.url).netloc
        if isinstance(error, urllib3.exceptions.ProxyError):
            place = f"the proxy for {place}"
        if isinstance(error, urllib3.exceptions.ReadTimeoutError | TimeoutError):
            waited = f"{self._transport.idle_timeout:g} s (REINS_IDLE_TIMEOUT)"
            return ModelError(f"The reply stalled: nothing came for {waited}.", transient=True)
        while cause := error.__cause__ or next(filter(_is_error, error.args), None):
            error = cause
        if isinstance(error, ssl.SSLCertVerificationError):
            return ModelError(
                f"The certificate of {place} is not trusted: {error.verify_message}. "
                "If it comes from your own authority, name that one's PEM file in SSL_CERT_FILE."
            )
        reason = getattr(error, "strerror", None) or str(error)
        # Neither speaking TLS to a plain port nor a proxy's refusal gets better with time.
        is_permanent = "WRONG_VERSION_NUMBER" in reason or "Tunnel connection failed: 40" in reason
        return ModelError(
            f"The connection to {place} failed: {reason}.", transient=not is_permanent
        )


def _is_error(value: object) -> bool:
    return isinstance(value, BaseException)


class _HttpConnection(HTTPConnection):
    """Hands its socket to the exchange, which urllib3 would not do until the headers had come."""

    def getresponse(self) -> Any:
        exchange = threading.current_thread()
        if isinstance(exchange, _Exchange):
            exchange.mark_sent(self.sock)
        return super().getresponse()


class _HttpsConnection(_HttpConnection, HTTPSConnection):
    pass
