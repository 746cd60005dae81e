"""The mock's HTTP side: it records each request, judges it, and plays the next reply."""

import json
import re
import select
import socket
import threading
import time
import traceback
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from .rules import Rejected, require, units, validate
from .streams import NO_USAGE, error_body, events_for, frame, overflow_error

FORMATS = ("anthropic", "responses", "chat")
MODELS = {
    "anthropic": "anthropic/claude-sonnet-5-6",
    "responses": "openai/gpt-6.2-sol",
    "chat": "chat/mock",
}
PATHS = {"anthropic": "/v1/messages", "responses": "/v1/responses", "chat": "/v1/chat/completions"}
KEY = "dummy-key-for-the-mock"
MEDIA = re.compile(r'(?:"data": "|;base64,)[A-Za-z0-9+/=]+')
MEDIA_TOKENS = 1_000


@dataclass
class Received:
    """One request. Times are `time.monotonic()`."""

    path: str
    headers: dict  # with names in lower case
    body: bytes
    arrived: float
    port: int  # the client's, which tells connections apart
    json: dict | None = None
    answered: float | None = None
    usage: dict | None = None
    hung_up: bool = False  # the client left before the reply's end

    @property
    def purpose(self):
        return self.headers.get("reins-purpose", "turn")

    @property
    def text(self):
        return self.body.decode()


class MockProvider:
    """`window` is in tokens, of four characters each. `tls` is a server's `ssl.SSLContext`.

    With `strict=False`, for benchmarks, it spends no time on rules or on a cache.
    """

    def __init__(self, format, replies, *, window=None, model=None, tls=None, strict=True):
        self.format, self.window, self.model = format, window, model or MODELS[format]
        self.replies = replies if callable(replies) else list(replies)
        self.strict = strict
        self.requests = []
        self.rejections = []  # the reason for each 400 that was not scripted
        self.closing = threading.Event()
        self._cached = set()
        self._lock = threading.RLock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.mock = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_address[1]
        origin = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self.base_url = origin if format == "anthropic" else f"{origin}/v1"
        self.flags = ["--model", self.model, "--base-url", self.base_url]
        provider = self.model.partition("/")[0]
        self.env = {f"{'reins' if provider == 'chat' else provider}_api_key".upper(): KEY}

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def answer(self, request):
        """The reply to a request, and the request's number."""
        with self._lock:
            serial = len(self.requests)
            with suppress(ValueError):
                request.json = json.loads(request.body)
            self.requests.append(request)
        try:
            require(urlsplit(request.path).path == PATHS[self.format], f"no path {request.path}")
            if not self.strict:
                request.usage = NO_USAGE | {"input": len(request.body) // 4, "output": 20}
                return self._next(request), serial
            if self.format == "anthropic":
                require("anthropic-version" in request.headers, "anthropic-version is required")
            validate(self.format, request.json or request.body)
            tokens, cached, prefixes = self._measure(request.json)
            if self.window and tokens > self.window:
                return self._reject(overflow_error(self.format, tokens, self.window)), serial
            reply = self._next(request)
        except Rejected as reason:
            return self._reject({"type": "invalid_request_error", "message": str(reason)}), serial
        if "status" not in reply:
            self._cached.update(prefixes)
            is_marked = self.format == "anthropic" and b'"cache_control"' in request.body
            said = [reply.get(key, "") for key in ("text", "thinking", "calls")]
            request.usage = {
                "input": tokens,
                "cache_read": cached if is_marked or self.format != "anthropic" else 0,
                "cache_write": tokens - cached if is_marked else 0,
                "output": sum(len(str(part)) for part in said) // 4 + 1,
            }
            if "usage" in reply:
                request.usage |= {"cache_read": 0, "cache_write": 0, **reply["usage"]}
        return reply, serial

    def _reject(self, error):
        self.rejections.append(error["message"])
        return {"status": 400, "error": error}

    def _measure(self, body):
        """The prompt's tokens, those in a prefix that was seen before, and its own prefixes."""
        tokens, cached, prefixes = 0, 0, [body["model"]]
        for unit in units(self.format, body):
            text, media = MEDIA.subn("", unit)
            tokens += (len(text) + 3) // 4 + media * MEDIA_TOKENS
            prefixes.append(hash((prefixes[-1], unit)))
            if prefixes[-1] in self._cached:
                cached = tokens
        return tokens, cached, prefixes

    def _next(self, request):
        if callable(self.replies):
            return self.replies(request)
        with self._lock:
            for index, reply in enumerate(self.replies):
                options = {} if callable(reply) else reply
                if options.get("purpose", "turn") == request.purpose:
                    if not options.get("repeat"):
                        del self.replies[index]
                    break
            else:
                raise Rejected(f"the mock has no reply left for a {request.purpose} request")
        return reply(request) if callable(reply) else reply


class _Server(ThreadingHTTPServer):
    request_queue_size = 64

    def server_bind(self):
        self.socket.bind(self.server_address)  # the inherited one looks the host's name up
        self.server_address = self.socket.getsockname()

    def handle_error(self, request, client_address):
        self.mock.rejections.append(f"the mock failed: {traceback.format_exc()}")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(OSError):  # a client may be killed at any point
            super().handle()

    def do_POST(self):
        mock, length = self.server.mock, int(self.headers["content-length"])
        body = self.rfile.read(length)
        if len(body) < length:
            raise ConnectionError
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Received(self.path, headers, body, time.monotonic(), self.client_address[1])
        reply, serial = mock.answer(request)
        try:
            if reply.get("delay") or reply.get("fault") == "silent":
                self._wait(reply.get("delay"))
            if "status" in reply:
                self._refuse(request, reply)
            else:
                self._stream(request, reply, serial)
        except OSError:
            request.hung_up = not mock.closing.is_set()
            raise

    def _refuse(self, request, reply):
        error = reply.get("error", {"type": "api_error", "message": "scripted failure"})
        body = reply.get("body", json.dumps(error_body(self.server.mock.format, error))).encode()
        self.send_response(reply["status"])
        headers = {"content-type": "application/json", **reply.get("headers", {})}
        for name, value in {**headers, "content-length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        request.answered = time.monotonic()
        self.wfile.write(body)

    def _stream(self, request, reply, serial):
        format, fault = self.server.mock.format, reply.get("fault")
        if fault == "empty":
            reply = {}
        elif fault == "endless":
            reply = {**reply, "text": "on and on and on and on " * 8, "calls": ()}
        elif fault and not reply.get("calls"):
            reply = {"text": "This is only the first half of what there was to say." * 3, **reply}
        events = events_for(format, request.json, reply, serial, request.usage)
        half = events[: len(events) // 2]
        self.wfile.write(
            b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n"
            b"transfer-encoding: chunked\r\n\r\n"
        )
        if fault in ("reset", "stalled", "endless", "pings"):
            self.wfile.write(_chunk(b"".join(half)))
            if fault == "reset":
                self.connection.shutdown(socket.SHUT_RDWR)
                return
            while True:
                self._wait(None if fault == "stalled" else reply.get("interval", 0.02))
                self.wfile.write(_chunk(half[-1] if fault == "endless" else b": alive\n\n"))
        error = reply.get("error", {"type": "overloaded_error", "message": "Overloaded"})
        endings = {
            "cut": half,
            "malformed": [*half, b'data: {"type": oops\n\n', *events[len(half) :]],
            "error": [*half, frame(error_body(format, error))],
        }
        data = reply.get("raw") or b"".join(endings.get(fault, events))
        request.answered = time.monotonic()
        self.wfile.write(_chunk(data) + _chunk(b""))

    def _wait(self, seconds):
        """Sleep, for ever if None. Raises once the client has left or the mock is closing."""
        end = time.monotonic() + (1e9 if seconds is None else seconds)
        while (left := end - time.monotonic()) > 0:
            has_left = select.select([self.connection], [], [], min(left, 0.05))[0]
            if has_left or self.server.mock.closing.is_set():
                raise ConnectionError


def _chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)
