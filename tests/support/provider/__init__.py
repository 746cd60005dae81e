"""A strict mock of the three wire formats, on loopback. It needs only the standard library.

    with MockProvider("anthropic", [{"calls": [READ]}, {"text": "Done."}]) as mock:
        reins("-p", "Fix it.", *mock.flags, env=mock.env)
    assert not mock.rejections

`replies` is a list, or one function that answers every request. Each is a dict, or a function
from the `Received` request to one:

    text, thinking   strings
    calls            [{"name": ..., "arguments": {...}, "id": optional}]; a string of arguments
                     is sent as it is; "input" in their place makes a free-form call (Responses)
    purpose          serve only requests with this Reins-Purpose header (default "turn")
    finish           "cut": the output limit, in the middle of the last call's arguments if there
                     is one; "declined": `text` is a refusal
    usage            {"input", "cache_read", "cache_write", "output"} to report instead of counts
    repeat           true: this reply is never used up
    delay            seconds to wait before answering
    status           answer with this error instead; also `headers`, and `error` or a raw `body`
    raw              these bytes are the whole stream
    fault            "cut": half the stream, then a clean end      "reset": half, then a hang-up
                     "stalled": half, then silence                 "silent": not even headers
                     "malformed": half, then an event of bad JSON  "empty": a reply with nothing
                     "error": half, then an error event            "pings": only keep-alives
                     "endless": text for ever, a piece every `interval` seconds

`validate(format, body)` applies the same rules without HTTP, and `stream_for` gives the bytes that
would answer a body. `units(format, body)` is the prompt as a cache sees it, so that one request
extends another if the other's units are a prefix of its own.
"""

from .rules import Rejected, units, validate
from .server import FORMATS, MODELS, MockProvider, Received
from .streams import stream_for

__all__ = [
    "FORMATS",
    "MODELS",
    "MockProvider",
    "Received",
    "Rejected",
    "stream_for",
    "units",
    "validate",
]
