"""Sends one request to the model: checks the budget, retries on failure, and logs the exchange."""

import time
from typing import TYPE_CHECKING

from msgspec.structs import replace

from reins.core.conversation import request_with
from reins.core.errors import Halt, ModelError
from reins.core.events import Charged, Replied, Requested, Retried, every, latest, running_task
from reins.core.lazy import LazyModule
from reins.core.limits import out_of_money, require_money, require_turn
from reins.core.messages import Delta, Prompt, Purpose, Reply, Sampling, Usage
from reins.core.tokens import estimate_text
from reins.models.named import base_url_of
from reins.models.retry import reply_with_retries
from reins.run import Run

if TYPE_CHECKING:
    from reins import refusals
else:
    refusals = LazyModule("reins.refusals")

MAX_REPLY_TOKENS = 32_000  # tokens, whatever the model could write


async def ask(
    run: Run,
    *,
    purpose: Purpose | None = None,
    suffix: str = "",
    prompt: Prompt | None = None,
    grammar: str | None = None,
    max_output: int | None = None,
    temperature: float | None = None,  # unless the user chose one
) -> Reply:
    """Ask the model for its next turn, and log the request and the reply.

    With a `suffix` (text added after the conversation) or a `prompt` (read in place of it), the
    reply stays out of the conversation. Raises `Halt` at a limit on turns or money.
    """
    top = run.top
    if run.parent:  # a subagent's definition can give it a cap of its own
        require_turn(run.options, run.events)
    require_turn(top.options, running_task(top.events))
    if run.options.temperature is not None:
        temperature = run.options.temperature
    sampling = Sampling(
        max_output=max_output or MAX_REPLY_TOKENS,
        effort=run.options.effort,
        temperature=temperature,
        logprobs=run.options.logprobs,
        grammar=grammar,
        text_tools=run.info.text_tools,
        blind=not run.info.vision,
    )
    if purpose is None:
        purpose = "subagent" if run.parent else "turn"
    model, url = run.model.name, base_url_of(run.model)
    draft = Requested(model, purpose, sampling, 0, run.info.window, suffix, prompt, url)
    if run.parent:  # the turn is taken now, so that subagents side by side cannot overdraw
        top.record(Charged(Usage(), 0.0, turns=1))
    try:
        reply = await _send(run, draft)
    except ModelError as error:
        reply = await refusals.get_past(run, draft, error, _send)
    if reply.finish == "declined" and not draft.aside:
        refusals.withhold_results(run)
    return reply


async def _send(run: Run, draft: Requested) -> Reply:
    """Complete the request and log it, send it until a whole reply comes, and log that."""
    prompt = draft.prompt or run.prompts.prompt(run.events)
    estimate = run.prompts.estimate(prompt, run.events) + estimate_text(draft.suffix)
    meter = _Meter(run, estimate, shown=draft.purpose != "summary")
    max_output = min(draft.sampling.max_output or MAX_REPLY_TOKENS, meter.max_output())
    sampling = replace(draft.sampling, max_output=max_output)
    requested = run.record(replace(draft, sampling=sampling, estimate=estimate))
    request = request_with(requested, prompt, run.events)
    on_sent = run.warm_up if run.warm_ups else None
    try:
        reply = await reply_with_retries(
            run.model, request, meter.on_delta, meter.on_retry, on_sent
        )
    except BaseException as error:
        meter.charge_abandoned(error.usage if isinstance(error, ModelError) else None)
        raise
    usage = reply.usage or meter.estimate(reply)
    reply = replace(_with_unique_ids(run, reply), usage=usage)
    run.record(Replied(reply, meter.cost(usage), meter.seconds(), meter.first_token, draft.aside))
    if run.parent:
        run.top.record(Charged(usage, meter.cost(usage)))
    return reply


class _Meter:
    """Measures the time and cost of a reply as it streams, and stops it when the money runs out."""

    def __init__(self, run: Run, input_tokens: int, shown: bool) -> None:
        self.run = run
        self.shown = shown
        cached = 0  # if the last request used the cache, expect its whole prompt to be there
        last = latest(Replied, run.events)
        if last and (usage := last.reply.usage) and (usage.cache_read or usage.cache_write):
            cached = min(usage.input, input_tokens)
        self.input = Usage(input_tokens, cached, estimated=True)
        self.dollars_left = self._require_money()
        self.started = time.monotonic()
        self.first_token: float | None = None
        self.characters = 0  # streamed so far

    def _require_money(self) -> float | None:
        top = self.run.top
        return require_money(top.options, running_task(top.events), self.cost(self.input) or 0)

    def max_output(self) -> int:
        """The most output tokens that the model, the window and the budget all allow."""
        info = self.run.info
        limits = [info.max_output, info.window - self.input.input]
        if self.dollars_left is not None and info.price and info.price.output:
            # Hidden thinking never streams, so the provider has to enforce the budget for us.
            limits.append(int(self.dollars_left * 1e6 / info.price.output))
        return max(16, min(limits))

    def cost(self, usage: Usage) -> float | None:
        price = self.run.info.price
        if usage.charged is not None:
            return usage.charged
        if price is not None:
            return price.of(usage)
        if self.run.top.options.max_budget_usd is not None:
            raise Halt("error", f"{self.run.model.name} has no known price to hold a spend cap to.")
        return None

    def seconds(self) -> float:
        return round(time.monotonic() - self.started, 4)

    def on_delta(self, delta: Delta) -> None:
        if self.first_token is None:
            self.first_token = self.seconds()
        self.characters += len(delta.text)
        if self.shown:
            self.run.log.show(delta)
        if (
            self.dollars_left is not None
            and (self.cost(Usage(output=self.characters // 4)) or 0) > self.dollars_left
        ):
            raise out_of_money(self.run.top.options.max_budget_usd or 0)

    def on_retry(self, error: ModelError, attempt: int, delay: float) -> None:
        self.charge_abandoned(error.usage)
        self.run.record(Retried(str(error), attempt, delay))
        self.dollars_left = self._require_money()
        self.started, self.first_token = time.monotonic() + delay, None

    def charge_abandoned(self, reported: Usage | None) -> None:
        """Log the cost of a stream that was abandoned, since the provider bills it all the same."""
        if self.characters or reported:
            usage = reported or self.input
            if usage.output < self.characters // 8:  # no count came, or only the first
                usage = replace(usage, output=self.characters // 4, estimated=True)
            self.characters = 0
            self.run.top.record(Charged(usage, self.cost(usage)))

    def estimate(self, reply: Reply) -> Usage:
        """Estimate the usage of a reply for which the provider reported none."""
        written = reply.thinking + reply.text + "".join(str(c.arguments) for c in reply.calls)
        return Usage(self.input.input, output=estimate_text(written), estimated=True)


def _with_unique_ids(run: Run, reply: Reply) -> Reply:
    """Give a new id to each call whose id is missing or already used.

    Results are matched to calls by id, and some servers send none, or "0" every time.
    """
    if not reply.calls:
        return reply
    used = {call.id for event in every(Replied, run.events) for call in event.reply.calls}
    calls = []
    for number, call in enumerate(reply.calls):
        if not call.id or call.id in used:
            scope = f"{run.log.id[-4:]}_" if run.parent else ""
            call = replace(call, id=f"call_{scope}{run.events[-1].seq}_{number}")
        used.add(call.id)
        calls.append(call)
    return replace(reply, calls=tuple(calls))
