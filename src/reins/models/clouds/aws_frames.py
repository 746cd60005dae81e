"""Bedrock's runtime API wraps each event in a binary frame. This takes them out again."""

from base64 import b64decode
from collections.abc import Iterable, Iterator

from botocore.eventstream import EventStreamBuffer, EventStreamMessage, ParserError

from reins.core.errors import ModelError
from reins.models.failures import from_event
from reins.models.wire import decode

# The status that each would have had before the stream began. Any other is the server's fault.
_STATUS_OF = {
    "validationexception": 400,
    "accessdeniedexception": 403,
    "resourcenotfoundexception": 404,
    "modeltimeoutexception": 408,
    "throttlingexception": 429,
    "serviceunavailableexception": 503,
}


def as_events(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Turn the response's bytes, split anywhere, into server-sent events."""
    frames = EventStreamBuffer()
    for chunk in chunks:
        frames.add_data(chunk)
        try:
            yield from map(_event, frames)
        except (ParserError, ValueError, LookupError, TypeError) as error:
            raise ModelError(f"The reply was malformed ({error}).", transient=True) from error


def _event(frame: EventStreamMessage) -> bytes:
    headers = frame.headers
    if headers.get(":message-type") in ("exception", "error"):
        kind = str(headers.get(":exception-type") or headers.get(":error-code"))
        message = headers.get(":error-message")
        if not message:
            details = decode(frame.payload)
            message = "message" in details and details["message"]
        status = _STATUS_OF.get(kind.lower(), 500)
        raise from_event({"type": kind, "message": message or kind, "status_code": status})
    if headers.get(":event-type") != "chunk":
        return b""
    lines = b64decode(decode(frame.payload)["bytes"]).splitlines()
    return b"".join(b"data: %s\n" % line for line in lines) + b"\n"
