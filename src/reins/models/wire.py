"""What the three wire formats share: JSON, server-sent events, and building a streamed reply."""

import json
from typing import Any, Literal
from zlib import crc32

import msgspec

from reins.core.errors import ModelError
from reins.core.lazy import lazy_pattern
from reins.core.messages import Call, Delta, Json, Media, Native, Reply, Token, Usage
from reins.core.text import without_surrogates

EMPTY_TEXT = "(empty)"  # providers reject empty content
DECLINED = "The provider declined to answer."
TOP_TOKENS = 5
MAX_EVENT_BYTES = 32 * 2**20
MAX_REPLY_CHARACTERS = 8_000_000

# What reading JSON of the wrong shape raises.
_SHAPE_ERRORS = (ValueError, TypeError, LookupError, AttributeError, RecursionError, OverflowError)
_PLAIN_ID = lazy_pattern(r"[A-Za-z0-9_-]{1,40}")
_NOT_PLAIN = lazy_pattern(r"[^A-Za-z0-9_-]")


def encode(value: object) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:  # bytes of a file that were not UTF-8; no provider takes those
        text = json.dumps(msgspec.to_builtins(value), ensure_ascii=False, separators=(",", ":"))
        return text.encode(errors="replace")


def decode(data: bytes | str) -> Any:
    """Parse JSON, or raise `ValueError`."""
    try:
        return msgspec.json.decode(data)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(str(error)) from error


def parse_call(id: str, name: str, arguments: str, *, cut: bool = False) -> Call:
    """Make a call from its arguments as JSON text. If they are no object, it is marked malformed.

    No arguments at all mean an empty object, unless the reply was cut before they began.
    """
    if not cut and not arguments.strip():
        return Call(id, name, {})
    try:
        parsed = decode(arguments)
    except ValueError:
        parsed = None
    if isinstance(parsed, dict):
        return Call(id, name, parsed)
    return Call(id, name, {}, malformed=arguments)


def plain_id(id: str) -> str:
    """A call's id in a form that every provider takes, whichever of them made it up."""
    if _PLAIN_ID.fullmatch(id):
        return id
    return f"{_NOT_PLAIN.sub('_', id[:31])}_{crc32(id.encode(errors='replace')):08x}"


def plain_name(name: str) -> str:
    """A tool's name in a form that every provider takes.

    A model can invent a name that its own provider would reject in the history.
    """
    return _NOT_PLAIN.sub("_", name[:64]) or "unnamed"


def non_empty(text: str) -> str:
    """The text, or a placeholder if it is blank."""
    if not text or text.isspace():
        return EMPTY_TEXT
    return text


def is_pdf(media: Media) -> bool:
    return media.media_type == "application/pdf"


def data_url(media: Media) -> str:
    return f"data:{media.media_type};base64,{media.data}"


def native_parts(reply: Reply, model: str) -> tuple[Json, ...]:
    """The provider's own parts of a reply, such as signed thinking, if this model wrote it.

    One model's signatures mean nothing to another.
    """
    if reply.native and reply.native.model == model:
        return reply.native.parts
    return ()


def interleave(reply: Reply, parts: tuple[Json, ...]) -> list[tuple[Json, str | Call | None]]:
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
    return [(part, piece) for part, piece in pieces if not isinstance(piece, str) or piece.strip()]


def parse_logprobs(entries: list[Json] | None) -> list[Token]:
    tokens = []
    for entry in entries or ():
        text, logprob = _token_and_logprob(entry)
        alternatives = tuple(map(_token_and_logprob, entry.get("top_logprobs") or ()))
        tokens.append(Token(text, logprob, alternatives))
    return tokens


def _token_and_logprob(entry: Json) -> tuple[str, float]:
    return as_text(entry["token"]), float(entry["logprob"])


def as_text(value: object) -> str:
    """Read a field that should hold text. Servers write null for none."""
    if value is not None and not isinstance(value, str):
        raise TypeError(f"expected text, not {type(value).__name__}")
    return without_surrogates(value or "")


def read_count(fields: Json | None, key: str) -> int:
    """Read a count of tokens. One that is missing or negative is 0."""
    return max(0, int((fields or {}).get(key) or 0))


class Stream:
    """Takes a response's bytes, split anywhere, and builds the reply. It does no I/O.

    A wire format supplies `handle_event`, which reads one event, and `reply`.
    """

    def __init__(self, model: str) -> None:
        self.model = model
        self.event_count = 0  # not counting those that only keep the connection open
        self.ended = False  # the format's last event has come
        self.stop: str | None = None
        self.usage: Usage | None = None
        self.tokens: list[Token] = []
        self._received: dict[str, list[str]] = {"text": [], "thinking": [], "arguments": []}
        self._size = 0
        self._deltas: list[Delta] = []
        self._line = bytearray()
        self._data = bytearray()
        self._after_cr = False

    def handle_event(self, event: Json) -> None:
        """Take in one decoded server-sent event."""
        raise NotImplementedError

    def reply(self) -> Reply:
        """Build the reply from the events that have come."""
        raise NotImplementedError

    def feed(self, chunk: bytes) -> list[Delta]:
        """Read more bytes, and return the deltas that they complete.

        Raises `ModelError` if the stream reports a failure or makes no sense.
        """
        rest = chunk
        if self._after_cr:  # a CRLF can be split between two chunks
            rest = chunk.removeprefix(b"\n")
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
        except _SHAPE_ERRORS as error:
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
            self.handle_done()
            return
        try:
            event = json.loads(data.decode(errors="replace"))  # one bad character spoils nothing
            if event.get("type") not in ("ping", "keepalive"):
                self.event_count += 1
            self.handle_event(event)
        except _SHAPE_ERRORS as error:
            raise _malformed(error) from error

    def handle_done(self) -> None:
        """Take in `[DONE]`, which by default means nothing.

        Gateways add it to any stream, even a broken one. Only one format ends with it.
        """

    def add_delta(self, kind: Literal["text", "thinking", "arguments"], value: object) -> str:
        """Keep a piece of the reply, queue it to be shown, and return it as text."""
        text = as_text(value)
        if text:
            self._received[kind].append(text)
            self._deltas.append(Delta(kind, text))
            self._size += len(text)
            if self._size > MAX_REPLY_CHARACTERS:
                raise ModelError(f"The reply ran past {MAX_REPLY_CHARACTERS:,} characters.")
        return text

    def add_bill(self, error: ModelError) -> None:
        """Note on the error what the provider will bill all the same."""
        error.usage, error.streamed = self.usage, self._size > 0

    def received(self, kind: Literal["text", "thinking"]) -> str:
        """All the deltas of this kind so far, joined."""
        return "".join(self._received[kind])

    def make_reply(
        self, text: str, calls: list[tuple[str, str, str]], parts: list[Json], *, cut: bool
    ) -> Reply:
        """Build a reply from calls given as (id, name, arguments). A cut hits only the last."""
        native = None
        if parts:
            native = Native(self.model, tuple(parts))
        return Reply(
            text,
            tuple(parse_call(*call, cut=cut and call is calls[-1]) for call in calls),
            self.received("thinking"),
            "cut" if cut else "done",
            self.stop,
            self.usage,
            native,
            tuple(self.tokens),
        )

    def make_refusal(self, text: str) -> Reply:
        return Reply(
            text or DECLINED, (), self.received("thinking"), "declined", self.stop, self.usage
        )


def _malformed(error: Exception) -> ModelError:
    return ModelError(f"The reply was malformed ({type(error).__name__}: {error}).", transient=True)
