"""`--input-format stream-json`: Claude Code's user messages on stdin, one on each line."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal

import msgspec
from msgspec import Struct

from reins.core.errors import UsageError
from reins.core.messages import Json, Media, UserText

MAX_LINE_BYTES = 64_000_000
_EXAMPLE = '{"type": "user", "message": {"role": "user", "content": "Fix the test."}}'
_MEDIA_TYPES = Literal["image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf"]


class _Encoded(Struct, tag="base64"):
    media_type: _MEDIA_TYPES
    data: str


class _Plain(Struct, tag="text"):
    data: str


class _Text(Struct, tag="text"):
    text: str


class _Image(Struct, tag="image"):
    source: _Encoded


class _Document(Struct, tag="document"):
    source: _Encoded | _Plain


class _Content(Struct):
    content: str | list[_Text | _Image | _Document]
    role: Literal["user"] = "user"


class _User(Struct, tag="user"):
    message: _Content


class _Control(Struct, tag="control_request"):
    request_id: str
    request: Json


class _KeepAlive(Struct, tag="keep_alive"):
    pass


class Incoming(Struct, frozen=True):
    """One message: the prompt of a task."""

    prompt: str
    attached: UserText | None = None
    line: Json = {}  # as it came


class MessageInput:
    """Reads stdin in a thread, so that an interrupt is heard while a task runs."""

    def __init__(self, interrupt: Callable[[], object], respond: Callable[[Json], None]) -> None:
        self._interrupt, self._respond = interrupt, respond
        self._queue: asyncio.Queue[Incoming | UsageError | None] = asyncio.Queue()
        loop = asyncio.get_running_loop()
        threading.Thread(target=self._read, args=(loop,), daemon=True).start()

    async def next(self) -> Incoming | None:
        """The next message, or None at the end. Raises `UsageError` on reaching a bad line."""
        item = await self._queue.get()
        if isinstance(item, UsageError):
            raise item
        return item

    def close(self) -> None:
        """End the input now, whatever is waiting in it."""
        while not self._queue.empty():
            self._queue.get_nowait()
        self._queue.put_nowait(None)

    def _read(self, loop: asyncio.AbstractEventLoop) -> None:
        with suppress(RuntimeError):  # the loop has closed, so nobody is listening
            with suppress(OSError), open(0, "rb", closefd=False) as stdin:
                lines = iter(lambda: stdin.readline(MAX_LINE_BYTES), b"")
                for number, line in enumerate(lines, 1):
                    loop.call_soon_threadsafe(self._take, number, line)
            loop.call_soon_threadsafe(self._queue.put_nowait, None)

    def _take(self, number: int, line: bytes) -> None:
        if not (text := line.decode("utf-8-sig", "replace").strip()):
            return
        try:
            written = msgspec.json.decode(text)
            parsed: Any = msgspec.convert(written, _User | _Control | _KeepAlive)
        except (msgspec.DecodeError, RecursionError) as error:
            problem = f"Line {number} of the input is no message: {error}. Write {_EXAMPLE}."
            self._queue.put_nowait(UsageError(problem))
            return
        if isinstance(parsed, _User):
            self._queue.put_nowait(_incoming(parsed.message, written))
        elif isinstance(parsed, _Control):
            self._control(parsed)

    def _control(self, control: _Control) -> None:
        """Answer every request, or its sender would wait for ever."""
        response = {"subtype": "success", "request_id": control.request_id}
        if control.request.get("subtype") == "interrupt":
            self._interrupt()
        else:
            response |= {"subtype": "error", "error": "Reins takes no request but `interrupt`."}
        self._respond({"type": "control_response", "response": response})


def _incoming(message: _Content, line: Json) -> Incoming:
    if isinstance(message.content, str):
        return Incoming(message.content, None, line)
    words = [block.text for block in message.content if isinstance(block, _Text)]
    sources = [block.source for block in message.content if not isinstance(block, _Text)]
    if not sources:
        return Incoming("\n\n".join(words), None, line)
    text = "\n\n".join(source.data for source in sources if isinstance(source, _Plain))
    media = tuple(
        Media(each.media_type, each.data) for each in sources if isinstance(each, _Encoded)
    )
    return Incoming(
        "\n\n".join(words).strip() or "See the attachment.", UserText(text, media), line
    )
