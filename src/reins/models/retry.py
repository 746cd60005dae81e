"""Retrying a request after a transient failure, with backoff and a bounded number of times."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from reins.core.errors import ModelError
from reins.core.lazy import LazyModule
from reins.core.messages import Reply, Request
from reins.core.model import Model, OnDelta
from reins.models.named import send
from reins.models.schemas import with_real_names
from reins.models.text_protocol import as_sent, with_written_calls
from reins.models.variables import seconds_from

if TYPE_CHECKING:
    import random
else:
    random = LazyModule("random")

RETRIES = 5
MAX_SAME_BILLED = 3  # attempts that are billed and then fail in the same way
MAX_WAIT = 300.0  # seconds; a provider that asks for more is out of quota, not just busy


async def reply_with_retries(
    model: Model,
    request: Request,
    on_delta: OnDelta,
    on_retry: Callable[[ModelError, int, float], None],
    on_sent: Callable[[], None] | None = None,
) -> Reply:
    """Ask until a whole reply comes, or raise `ModelError`.

    `on_retry(error, attempt, delay)` is called when attempt number `attempt` has failed and
    another follows in `delay` seconds. The deltas so far belong to the failed one.
    """
    sent = as_sent(request)
    retries = 1 if request.purpose == "summary" else RETRIES  # a task can do without a summary
    attempt = 1
    billed: list[str] = []
    while True:
        try:
            reply = await send(model, sent, on_delta, on_sent)
            reply = with_written_calls(with_true_finish(reply, request), request)
            return with_real_names(reply, request.prompt.tools)
        except ModelError as error:
            if error.model_fault or error.streamed:
                billed.append(str(error))
            is_hopeless = billed.count(str(error)) >= MAX_SAME_BILLED
            delay = _delay_after(error, attempt, 0 if is_hopeless else retries)
            on_retry(error, attempt, delay)
        await asyncio.sleep(delay)
        attempt += 1


def with_true_finish(reply: Reply, request: Request) -> Reply:
    """Mark a reply that used every token it was allowed as cut.

    In the Responses format, Ollama and llama-server call such a reply completed.
    """
    limit = request.sampling.max_output
    if reply.finish == "done" and reply.usage and reply.usage.output == limit:
        return replace(reply, finish="cut")
    return reply


def _delay_after(error: ModelError, attempt: int, retries: int) -> float:
    """How long to wait before the next attempt. Raises if there is to be none."""
    if not error.transient:
        raise error
    if attempt > retries:
        error.args, error.transient = (f"Gave up after {attempt} attempts. {error}",), False
        raise error
    asked = error.retry_after or 0.0
    if asked > MAX_WAIT:
        raise ModelError(f"The provider asks for a wait of {asked:,.0f} s. {error}") from error
    # The jitter keeps agents that failed together from coming back together.
    backoff = seconds_from("REINS_RETRY_DELAY", 1.0) * 2.0 ** (attempt - 1)
    return max(asked, backoff * random.uniform(0.75, 1.0))
