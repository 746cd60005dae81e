"""What a provider's error means: try again, make room, or give up."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from reins.core.errors import ModelError
from reins.core.messages import Json
from reins.core.text import shorten
from reins.models.wire import decode

# There is no common code for a request that is too long, so this goes by the words too.
_OVERFLOW = (
    r"context_length_exceeded|exceed_context_size|request_too_large|prompt (is )?too long"
    r"|maximum context length|exceeds? (the )?(available )?context (size|window|limit)"
    r"|exceeds the maximum number of tokens|maximum prompt length"
)
# These come with a status that invites a retry, but waiting does not cure them.
_PERMANENT = (
    r"insufficient_quota|enforced_spend_limit_reached|billing_error|billing_hard_limit|--jinja"
)
# Thinking is signed to its history and account. An edited log or another key voids it for good.
_STALE_THINKING = r"Invalid `signature`|bound to a different conversation|encrypted[ _]content"
_NO_TOOLS = r"does not support tools|--enable-auto-tool-choice"
# An error inside a stream has no status of its own.
_STATUS_OF = {
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "authentication_error": 401,
    "permission_error": 403,
    "not_found_error": 404,
}


def from_response(status: int, headers: Mapping[str, str], body: bytes) -> ModelError:
    """The error for an HTTP response that is no stream. `headers` are looked up in lower case."""
    try:
        error = _error_in(decode(body))
    except ValueError:
        error = {"message": body.decode(errors="replace")}
    if status == 200 and isinstance(error.get("code"), int):  # a gateway passes another's error on
        return from_event(error)
    if 300 <= status < 400:
        error = {"message": f"moved to {headers.get('location')}; give that as the base URL"}
    failure = _classify(f"HTTP {status}", status, error, headers)
    failure.status = status
    return failure


def from_event(event: object) -> ModelError:
    """The error for a failure that was reported inside a stream, after a 200."""
    error = _error_in(event)
    codes = [error.get("status_code"), error.get("code")]
    codes += [_STATUS_OF.get(str(error.get(key))) for key in ("type", "code")]
    status = next((code for code in codes if isinstance(code, int)), 500)
    return _classify("The provider reported an error", status, error, {})


def _error_in(body: object) -> Json:
    """Find the error object in a body, however the provider nested it."""
    match body:
        case [first, *_]:
            return _error_in(first)
        case {"error": inner} | {"detail": inner} if inner:
            return _error_in(inner)
        case dict():
            return body
    return {"message": str(body)}


def _classify(title: str, status: int, error: Json, headers: Mapping[str, str]) -> ModelError:
    """Read the provider's status and words, once, into the fields of a `ModelError`."""
    message = str(error.get("message") or error or "no reason given")
    match error:
        case {"metadata": {"raw": str(upstream)}}:  # OpenRouter's own message says little
            message += f": {upstream}"
    everything = str(error).lower()
    overflow = status == 413 or (status != 429 and bool(re.search(_OVERFLOW, everything)))
    # With `tool_use_failed` the server rejected what the model wrote; the next try may be right.
    can_retry = status in (408, 409, 429) or status >= 500 or error.get("code") == "tool_use_failed"
    if headers.get("x-should-retry") in ("true", "false"):  # the server knows best
        can_retry = headers["x-should-retry"] == "true"
    return ModelError(
        f"{title}: {shorten(message, 600)}",
        transient=can_retry and not overflow and not re.search(_PERMANENT, everything),
        retry_after=_retry_after(headers),
        overflow=overflow,
        stale_thinking=bool(re.search(_STALE_THINKING, message)),
        no_tools=bool(re.search(_NO_TOOLS, message)),
    )


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that the provider asks us to wait, if it says."""
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
