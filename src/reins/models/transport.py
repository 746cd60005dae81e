"""One streamed POST. A thread reads the socket, and passes the reply to the event loop."""

import asyncio
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from http.client import HTTPConnection, HTTPException, HTTPResponse, IncompleteRead
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from reins.core.errors import ModelError
from reins.core.lazy import LazyModule
from reins.core.messages import Delta, Reply
from reins.core.model import OnDelta
from reins.models.clouds import Sign
from reins.models.connections import Connections
from reins.models.wire import Stream

if TYPE_CHECKING:
    from reins.models import failures
    from reins.models.clouds import aws_frames
else:
    failures = LazyModule("reins.models.failures")
    aws_frames = LazyModule("reins.models.clouds.aws_frames")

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
        self.connections = Connections(url)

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

    def run(self) -> None:
        transport, connection = self._transport, None
        try:
            proof = transport.sign(transport.url, self._headers, self._body)
            connection = transport.connections.take()
            self._socket = connection.sock
            if self._abandoned:
                return
            with self._send(connection, self._headers | proof) as response:
                self._read(response)
                if response.isclosed():  # it was read to its end
                    transport.connections.give_back(connection)
                    connection = None
        except (HTTPException, OSError) as error:
            self._notify(self._to_model_error(error, is_connected=connection is not None))
        except Exception as error:
            self._notify(error)
        finally:
            self._socket = None
            if connection:
                connection.close()

    def _send(self, connection: HTTPConnection, headers: dict[str, str]) -> HTTPResponse:
        """Send the request, and wait for the response's head. No redirect is followed."""
        connections = self._transport.connections
        connection.sock.settimeout(self._transport.idle_timeout)
        # A server may refuse a large request, and hang up, before it has read all of it.
        with suppress(BrokenPipeError, ConnectionResetError, ssl.SSLEOFError):
            connection.request(
                "POST", connections.target, self._body, connections.headers | headers
            )
        if self.on_sent:
            with suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(self.on_sent)
        return connection.getresponse()

    def _read(self, response: HTTPResponse) -> None:
        kind = response.headers.get("content-type", "")
        if response.status != 200 or kind.startswith(("application/json", "text/html")):
            headers = {name.lower(): value for name, value in response.getheaders()}
            error = failures.from_response(response.status, headers, response.read(_CHUNK_BYTES))
            if response.status == 200:
                error.args = (f"Expected a stream of events; check the base URL. {error}",)
            raise error
        stream, idle = self._stream, self._transport.idle_timeout
        events, progressed = 0, time.monotonic()
        chunks: Iterator[bytes] = iter(lambda: response.read1(_CHUNK_BYTES), b"")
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

    def _to_model_error(self, error: Exception, is_connected: bool) -> ModelError:
        place = self._transport.connections.place
        if isinstance(error, TimeoutError) and is_connected:
            waited = f"{self._transport.idle_timeout:g} s (REINS_IDLE_TIMEOUT)"
            return ModelError(f"The reply stalled: nothing came for {waited}.", transient=True)
        if isinstance(error, IncompleteRead):
            return ModelError("The reply broke off before its end.", transient=True)
        if isinstance(error, ssl.SSLCertVerificationError):
            host = urlsplit(self._transport.url).netloc
            return ModelError(
                f"The certificate of {host} is not trusted: {error.verify_message}. "
                "If it comes from your own authority, name that one's PEM file in SSL_CERT_FILE."
            )
        reason = getattr(error, "strerror", None) or str(error)
        # Neither speaking TLS to a plain port nor a proxy's refusal gets better with time.
        is_permanent = "WRONG_VERSION_NUMBER" in reason or "Tunnel connection failed: 40" in reason
        return ModelError(
            f"The connection to {place} failed: {reason}.", transient=not is_permanent
        )
