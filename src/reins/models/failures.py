"""What a provider's error means: try again, make room, leave a part out, or give up."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from reins.core.errors import ModelError
from reins.core.messages import Json
from reins.core.text import shorten
from reins.models.wire import decode

# There are no common codes, so all of these go by the words too, in lower case.
_OVERFLOW = (
    r"context_length_exceeded|exceed_context_size|(prompt|input) (is )?too long"
    r"|maximum (context|prompt) length|exceeds the maximum number of tokens"
    r"|exceeds? (the )?(available |model's )?context (size|window|limit|length)"
    r"|(greater|longer) than the (model's )?context length|context window exceeds limit"
    r"|reduce the length of the messages|exceeded model token limit|(range of|allowed) input length"
    r"|max_prompt_tokens|(prompt|input) token(s| count).{0,30} exceed|prompt exceeds max"
    r"|tokens \+ `max_new_tokens` must be"
)
_OVER_THE_RATE = r"request too large for"  # more tokens than a whole minute allows: no wait helps
_TOO_MANY_BYTES = r"request_too_large|(request|payload) (payload |body )?size exceeds"
_TOO_MANY_ATTACHMENTS = (
    r"many-image|too (many|much) (images|media)|(maximum of|at most|up to) \d+ (image|pdf page)"
)
# Waiting does not cure these, whatever their status, and neither does another request.
_PERMANENT = (
    r"insufficient_quota|spend_limit_(reached|exceeded)|billing_error|billing_hard_limit|--jinja"
    r"|usage_not_included|credit[ _]balance|quotaid\W+\w*perday|api usage limits"
    r"|api key not valid|incorrect api key|not a valid model id|model not exist|output blocked by"
)
_BLOCKED = (
    r"(cyber|bio)_policy|_policy_violation|invalid_prompt|\Wcontent_filter\W|prohibited_content"
    r"|(?<!output blocked by )content filtering policy|requires moderation"
)
# Some servers answer an attachment that they cannot take with a 404 or a 500.
_BAD_ATTACHMENT = r"image input|(decode|load|process) image|invalid image|image: unknown format"
_STATED_WAIT = r"(?:(?:again|retry|wait)(?: in| after| for)? |retrydelay\W+)((?:[\d.]+ ?[a-z]+)+)"
_SECONDS_IN = {"ms": 0.001, "milli": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3_600}
# Thinking is signed to its history and account. An edited log or another key voids it for good.
_STALE_THINKING = (
    r"Invalid `signature`|bound to a different conversation|encrypted[ _]content"
    r"|assistant message cannot be modified"
)
_NO_TOOLS = r"does not support tools|--enable-auto-tool-choice"
# An error inside a stream has no status of its own.
_STATUS_OF = {
    "invalid_request_error": 400,
    "invalid_function_parameters": 400,
    "unsupported_parameter": 400,
    "unsupported_value": 400,
    "invalid_image": 400,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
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
    # A firewall in front of a provider answers with a page, for text that looks like an attack.
    failure.refused |= status == 403 and headers.get("content-type", "").startswith("text/html")
    return failure


def from_event(event: object) -> ModelError:
    """The error for a failure that was reported inside a stream, after a 200."""
    error = _error_in(event)
    codes = [error.get("status_code"), error.get("code")]
    codes += [_STATUS_OF.get(str(error.get(key))) for key in ("code", "type")]
    status = next((code for code in codes if isinstance(code, int)), 500)
    return _classify("The provider reported an error", status, error, {})


def _error_in(body: object) -> Json:
    """Find the error object in a body, however the provider nested it."""
    match body:
        case [first, *_]:
            return _error_in(first)
        case {"error": inner} | {"detail": inner} if inner:
            return _error_in(inner)
        case {"msg": str(message), "loc": list(place)}:  # a server that validates with Pydantic
            return {"message": message, "param": ".".join(map(str, place[1:]))}
        case dict():
            return body
    return {"message": str(body)}


def _classify(title: str, status: int, error: Json, headers: Mapping[str, str]) -> ModelError:
    """Read the provider's status and words, once, into the fields of a `ModelError`."""
    message = str(error.get("message") or error or "no reason given")
    match error:
        case {"metadata": {"raw": str(upstream)}}:  # OpenRouter's own message says little
            message += f": {upstream}"
    place = f" (in {shorten(str(error['param']), 100)})" if error.get("param") else ""
    everything = str(error).lower()
    too_many_bytes = status == 413 or bool(re.search(_TOO_MANY_BYTES, everything))
    too_many_tokens = _OVER_THE_RATE if status == 429 else _OVERFLOW
    overflow = too_many_bytes or bool(re.search(too_many_tokens, everything))
    blocked = bool(re.search(_BLOCKED, everything))
    is_final = blocked or bool(re.search(_PERMANENT, everything))
    # Here the server rejected what the model wrote, and the next try may be right.
    model_fault = error.get("code") == "tool_use_failed"
    refused = status in (400, 415, 422) or bool(re.search(_BAD_ATTACHMENT, everything))
    can_retry = model_fault or status in (408, 409, 429) or (status >= 500 and not refused)
    if headers.get("x-should-retry") in ("true", "false"):  # the server knows best
        can_retry = headers["x-should-retry"] == "true"
    waits = [wait for wait in (_retry_after(headers), _stated_wait(everything)) if wait is not None]
    return ModelError(
        f"{title}: {shorten(message, 600)}{place}",
        transient=can_retry and not overflow and not is_final,
        retry_after=max(waits, default=None),
        overflow=overflow,
        stale_thinking=bool(re.search(_STALE_THINKING, message)),
        no_tools=bool(re.search(_NO_TOOLS, message)),
        model_fault=model_fault,
        refused=refused and not can_retry and not is_final,
        too_large=too_many_bytes or bool(re.search(_TOO_MANY_ATTACHMENTS, everything)),
        blocked=blocked,
        unavailable=(status == 404 or status >= 500) and not (refused or overflow or is_final),
    )


def _stated_wait(text: str) -> float | None:
    """The longest wait that the text asks for, as in "try again in 1m2.5s", in seconds."""
    waits = []
    for duration in re.findall(_STATED_WAIT, text):
        amounts = re.findall(r"(\d+(?:\.\d+)?) ?(ms|milli|sec|min|s|m|h)", duration)
        waits.append(sum(float(number) * _SECONDS_IN[unit] for number, unit in amounts))
    if reset := re.search(r"x-ratelimit-reset\W+(\d{13})", text):  # OpenRouter's, in Unix ms
        waits.append(max(0.0, int(reset[1]) / 1000 - time.time()))
    return max(waits, default=None)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that the provider asks us to wait, if it says."""
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
