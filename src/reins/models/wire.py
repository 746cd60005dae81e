"""What the three wire formats share: JSON, server-sent events, and a reply in the making."""

import re
from typing import Any, Literal
from zlib import crc32

import msgspec

from reins.core.errors import ModelError
from reins.core.messages import Call, Delta, Json, Media, Native, Reply, Token, Usage

NOTHING = "(empty)"  # providers reject empty content
DECLINED = "The provider declined to answer."
TOP_TOKENS = 5
MAX_EVENT_BYTES = 32 * 2**20
MAX_REPLY_CHARACTERS = 8_000_000

_PLAIN_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_NOT_PLAIN = re.compile(r"[^A-Za-z0-9_-]")


def encode(value: object) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:  # bytes of a file that were not UTF-8; no provider takes those
        import json

        text = json.dumps(msgspec.to_builtins(value), ensure_ascii=False, separators=(",", ":"))
        return text.encode(errors="replace")


def decode(data: bytes | str) -> Any:
    """Raises `ValueError`."""
    try:
        return msgspec.json.decode(data)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(str(error)) from error


def parse_call(id: str, name: str, arguments: str, *, cut: bool = False) -> Call:
    """No arguments at all mean an empty object, unless the reply was cut before they began."""
    try:
        parsed = decode(arguments) if cut or arguments.strip() else {}
    except ValueError:
        parsed = None
    return Call(id, name, parsed) if isinstance(parsed, dict) else Call(id, name, {}, arguments)


def plain_id(id: str) -> str:
    """A call's id in a form that every provider takes, whichever of them made it up."""
    if _PLAIN_ID.fullmatch(id):
        return id
    return f"{_NOT_PLAIN.sub('_', id[:31])}_{crc32(id.encode(errors='replace')):08x}"


def plain_name(name: str) -> str:
    """A model can invent a name that its own provider would reject in the history."""
    return _NOT_PLAIN.sub("_", name[:64]) or "unnamed"


def filled(text: str) -> str:
    return text if text and not text.isspace() else NOTHING


def is_pdf(media: Media) -> bool:
    return media.media_type == "application/pdf"


def data_url(media: Media) -> str:
    return f"data:{media.media_type};base64,{media.data}"


def own_parts(reply: Reply, model: str) -> tuple[Json, ...]:
    """One model's signatures mean nothing to another."""
    return reply.native.parts if reply.native and reply.native.model == model else ()


def laid_out(reply: Reply, parts: tuple[Json, ...]) -> list[tuple[Json, str | Call | None]]:
    """The reply's text and calls, in their places among its native parts.

    A part with a `length` stands for that much of the text, and one with `call` for the next
    call. So the log holds each once, and a call that was renamed goes back under its new id.
    """
    text, calls = reply.text, list(reply.calls)
    last_text = next((part for part in reversed(parts) if "length" in part), None)
    pieces: list[tuple[Json, str | Call | None]] = []
    for part in parts:
        if "length" in part:
            length = len(text) if part is last_text else part["length"]
            pieces.append((part, text[:length]))
            text = text[length:]
        elif "call" not in part:
            pieces.append((part, None))
        elif calls:
            pieces.append((part, calls.pop(0)))
    pieces.append(({}, text))
    pieces += [({}, call) for call in calls]
    return [(part, it) for part, it in pieces if not isinstance(it, str) or it.strip()]


def tokens_in(entries: list[Json] | None) -> list[Token]:
    return [
        Token(
            string(entry["token"]),
            float(entry["logprob"]),
            tuple(
                (string(t["token"]), float(t["logprob"])) for t in entry.get("top_logprobs") or ()
            ),
        )
        for entry in entries or ()
    ]


def string(value: object) -> str:
    """A field that should hold text. Servers write null for none."""
    if value is not None and not isinstance(value, str):
        raise TypeError(f"expected text, not {type(value).__name__}")
    return value or ""


def number(fields: Json | None, key: str) -> int:
    return max(0, int((fields or {}).get(key) or 0))


class Stream:
    """Takes a response's bytes, split anywhere, and builds the reply. It does no I/O.

    A wire format supplies `take`, which reads one event, and `reply`.
    """

    def __init__(self, model: str) -> None:
        self.model = model
        self.events = 0  # not counting those that only keep the connection open
        self.ended = False  # the format's last event has come
        self.stop: str | None = None
        self.usage: Usage | None = None
        self.tokens: list[Token] = []
        self._said: dict[str, list[str]] = {"text": [], "thinking": [], "arguments": []}
        self._size = 0
        self._deltas: list[Delta] = []
        self._line = bytearray()
        self._data = bytearray()
        self._after_cr = False

    def take(self, event: Json) -> None:
        raise NotImplementedError

    def reply(self) -> Reply:
        raise NotImplementedError

    def feed(self, chunk: bytes) -> list[Delta]:
        """Raises `ModelError` if the stream reports a failure or makes no sense."""
        rest = chunk.removeprefix(b"\n") if self._after_cr else chunk
        self._after_cr = chunk.endswith(b"\r")
        for piece in rest.splitlines(keepends=True):
            self._line += piece
            if piece.endswith((b"\n", b"\r")):
                self._end_line()
        if len(self._line) + len(self._data) > MAX_EVENT_BYTES:
            raise ModelError(f"The reply holds an event of over {MAX_EVENT_BYTES >> 20} MB.")
        deltas, self._deltas = self._deltas, []
        return deltas

    def finish(self) -> Reply:
        """The reply, once no more bytes will come. Raises `ModelError` unless it is whole."""
        self.feed(b"\n\n")  # some servers leave out the last blank line
        if not self.ended and self.stop is None:
            raise ModelError("The reply broke off before its end.", transient=True)
        try:
            return self.reply()
        except _NONSENSE as error:
            raise _malformed(error) from error

    def _end_line(self) -> None:
        line, self._line = self._line.rstrip(b"\r\n").removeprefix(b"\xef\xbb\xbf"), bytearray()
        if line.startswith(b"data:"):
            self._data += line[5:] + b"\n"
        elif not line:
            data, self._data = bytes(self._data).strip(), bytearray()
            if data and not self.ended:
                self._end_event(data)

    def _end_event(self, data: bytes) -> None:
        if data == b"[DONE]":
            self.take_done()
            return
        try:
            event = decode(data)
            self.events += event.get("type") not in ("ping", "keepalive")
            self.take(event)
        except _NONSENSE as error:
            raise _malformed(error) from error

    def take_done(self) -> None:
        """Gateways add `[DONE]` to any stream, even a broken one. Only one format ends with it."""

    def say(self, kind: Literal["text", "thinking", "arguments"], value: object) -> str:
        text = string(value)
        if text:
            self._said[kind].append(text)
            self._deltas.append(Delta(kind, text))
            self._size += len(text)
            if self._size > MAX_REPLY_CHARACTERS:
                raise ModelError(f"The reply ran past {MAX_REPLY_CHARACTERS:,} characters.")
        return text

    def said(self, kind: Literal["text", "thinking"]) -> str:
        return "".join(self._said[kind])

    def answer(
        self, text: str, calls: list[tuple[str, str, str]], parts: list[Json], *, cut: bool
    ) -> Reply:
        """`calls` are (id, name, arguments). A cut can only have hit the last one."""
        return Reply(
            text,
            tuple(parse_call(*call, cut=cut and call is calls[-1]) for call in calls),
            self.said("thinking"),
            "cut" if cut else "done",
            self.stop,
            self.usage,
            Native(self.model, tuple(parts)) if parts else None,
            tuple(self.tokens),
        )

    def refusal(self, text: str) -> Reply:
        return Reply(text or DECLINED, (), self.said("thinking"), "declined", self.stop, self.usage)


# What reading JSON of the wrong shape raises.
_NONSENSE = (ValueError, TypeError, LookupError, AttributeError)


def _malformed(error: Exception) -> ModelError:
    return ModelError(f"The reply was malformed ({type(error).__name__}: {error}).", transient=True)
