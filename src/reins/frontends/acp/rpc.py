"""JSON-RPC 2.0, one message a line, in both directions at once."""

import asyncio
import json
import os
import threading
import traceback
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from itertools import count
from typing import Any, BinaryIO

import msgspec
from msgspec import UNSET, Struct, UnsetType

from reins.core.errors import ReinsError, UsageError
from reins.core.messages import Json

MAX_LINE_BYTES = 50_000_000
PARSE_ERROR = -32700
INVALID_REQUEST = -32600
NO_METHOD = -32601
INVALID_PARAMS = -32602
FAILED = -32603

Method = Callable[[Any], Awaitable[Json]]


class Params(Struct, frozen=True, rename="camel"):
    """The base of what the editor sends. Fields that we do not know are ignored."""


class _Message(Struct, frozen=True):
    id: int | str | UnsetType | None = UNSET  # a notification has none
    method: str = ""  # a response has none
    params: Any = None
    result: Any = None


def take_stdio() -> tuple[BinaryIO, BinaryIO]:
    """Return private copies of stdin and stdout, and point the usual ones elsewhere.

    From then on no library or child process can read a message, or print among them.
    """
    streams = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return streams


class Connection:
    """The link to the editor. It serves the editor's requests, and sends ours."""

    def __init__(self, incoming: BinaryIO, outgoing: BinaryIO) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        self._lines: asyncio.Queue[bytes] = asyncio.Queue()
        self._ids = count(1)
        self._pending: dict[object, asyncio.Future[Any]] = {}

    def notify(self, method: str, params: Json) -> None:
        self._send({"method": method, "params": params})

    async def request(self, method: str, params: Json) -> Any:
        """Ask the editor, and return its result, or None if it answers with an error."""
        number = next(self._ids)
        self._pending[number] = asyncio.get_running_loop().create_future()
        self._send({"id": number, "method": method, "params": params})
        try:
            return await self._pending[number]
        finally:
            del self._pending[number]

    def stop(self) -> None:
        self._lines.put_nowait(b"")

    async def serve(self, methods: Mapping[str, Method]) -> None:
        """Handle messages until the input ends. Methods start in order, then run side by side."""
        loop = asyncio.get_running_loop()
        threading.Thread(target=self._read, args=(loop,), daemon=True).start()
        running: set[asyncio.Task[None]] = set()
        while line := await self._lines.get():
            message = self._decode(line)
            if message and message.method:
                running.add(task := loop.create_task(self._answer(message, methods)))
                task.add_done_callback(running.discard)
            elif message and (pending := self._pending.get(message.id)) and not pending.done():
                pending.set_result(message.result)
        await asyncio.sleep(0)  # let each method that was called start; most also finish
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)

    def _read(self, loop: asyncio.AbstractEventLoop) -> None:
        """Queue each line. It runs in a thread: stdin may be a pipe, socket, terminal or file."""
        with suppress(RuntimeError):  # the loop has closed
            with suppress(OSError):
                while line := self._incoming.readline(MAX_LINE_BYTES + 1):
                    loop.call_soon_threadsafe(self._lines.put_nowait, line)
                    while len(line) > MAX_LINE_BYTES and not line.endswith(b"\n"):
                        line = self._incoming.readline(MAX_LINE_BYTES + 1)
            loop.call_soon_threadsafe(self.stop)

    def _decode(self, line: bytes) -> _Message | None:
        if len(line) > MAX_LINE_BYTES:
            self._send_error(
                None, INVALID_REQUEST, f"A message may have {MAX_LINE_BYTES:,} bytes at most."
            )
        elif line.strip():
            try:
                return msgspec.json.decode(line, type=_Message)
            except msgspec.ValidationError as error:
                self._send_error(None, INVALID_REQUEST, f"This is no JSON-RPC message: {error}.")
            except (ValueError, RecursionError) as error:
                self._send_error(None, PARSE_ERROR, f"Send one JSON object a line: {error}.")
        return None

    async def _answer(self, message: _Message, methods: Mapping[str, Method]) -> None:
        if message.method not in methods:
            self._send_error(message.id, NO_METHOD, f"Reins has no method {message.method!r}.")
            return
        try:
            result = await methods[message.method](message.params or {})
        except (msgspec.ValidationError, UsageError) as error:
            self._send_error(message.id, INVALID_PARAMS, str(error))
        except (ReinsError, OSError) as error:
            self._send_error(message.id, FAILED, str(error))
        except Exception as error:  # a fault of ours must not leave the editor waiting
            traceback.print_exc()
            self._send_error(message.id, FAILED, f"{type(error).__name__}: {error}")
        else:
            if message.id is not UNSET:
                self._send({"id": message.id, "result": result})

    def _send_error(self, number: object, code: int, text: str) -> None:
        if number is not UNSET:
            self._send({"id": number, "error": {"code": code, "message": text}})

    def _send(self, message: Json) -> None:
        # A file's name may hold bytes that are no UTF-8, and the line has to be.
        line = json.dumps({"jsonrpc": "2.0"} | message, ensure_ascii=False) + "\n"
        try:
            self._outgoing.write(line.encode(errors="replace"))
            self._outgoing.flush()
        except OSError:  # the editor has gone
            self.stop()
