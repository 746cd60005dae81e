"""Retrying a request after a transient failure, with backoff and a bounded number of times."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING

from reins.core.errors import ModelError
from reins.core.lazy import LazyModule
from reins.core.messages import Reply, Request
from reins.core.model import Model, OnDelta
from reins.models.named import send
from reins.models.providers import seconds_from
from reins.models.text_protocol import as_sent, with_written_calls

if TYPE_CHECKING:
    import random
else:
    random = LazyModule("random")

RETRIES = 5
MAX_WAIT = 300.0  # seconds; a provider that asks for more is out of quota, not just busy


async def reply_with_retries(
    model: Model,
    request: Request,
    on_delta: OnDelta,
    on_retry: Callable[[str, int, float], None],
    on_sent: Callable[[], None] | None = None,
) -> Reply:
    """Ask until a whole reply comes, or raise `ModelError`.

    `on_retry(reason, attempt, delay)` is called when attempt number `attempt` has failed and
    another follows in `delay` seconds. The deltas so far belong to the failed one.
    """
    sent = as_sent(request)
    retries = 1 if request.purpose == "summary" else RETRIES  # a task can do without a summary
    attempt = 1
    while True:
        try:
            reply = with_written_calls(await send(model, sent, on_delta, on_sent), request)
            if reply.finish == "done" and not reply.calls and not reply.text.strip():
                raise ModelError("The model's reply was empty.", transient=True, model_fault=True)
            return reply
        except ModelError as error:
            delay = _delay_after(error, attempt, retries)
            on_retry(str(error), attempt, delay)
        await asyncio.sleep(delay)
        attempt += 1


def _delay_after(error: ModelError, attempt: int, retries: int) -> float:
    """How long to wait before the next attempt. Raises if there is to be none."""
    if not error.transient:
        raise error
    if attempt > retries:
        message = f"Gave up after {attempt} attempts. {error}"
        raise ModelError(message, model_fault=error.model_fault) from error
    asked = error.retry_after or 0.0
    if asked > MAX_WAIT:
        raise ModelError(f"The provider asks for a wait of {asked:,.0f} s. {error}") from error
    # The jitter keeps agents that failed together from coming back together.
    backoff = seconds_from("REINS_RETRY_DELAY", 1.0) * 2.0 ** (attempt - 1)
    return max(asked, backoff * random.uniform(0.75, 1.0))
