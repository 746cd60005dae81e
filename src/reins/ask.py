"""One request to the model: within the budget, with retries, and on the record."""

import time

from msgspec.structs import replace

from reins.core.conversation import request_with
from reins.core.errors import Halt
from reins.core.events import Charged, Replied, Requested, Retried, every, latest, running_task
from reins.core.limits import out_of_money, require_money, require_turn
from reins.core.messages import Delta, Prompt, Purpose, Reply, Sampling, Usage
from reins.core.tokens import estimate_text
from reins.models.named import base_url_of
from reins.models.retry import reply_with_retries
from reins.run import Run

LONGEST_REPLY = 32_000  # tokens, whatever the model could write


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
    """Ask for the next turn. With a `suffix` or a `prompt`, ask aside from the conversation."""
    top = run.top
    if run.parent:  # a subagent's definition can give it a cap of its own
        require_turn(run.options, run.events)
    require_turn(top.options, running_task(top.events))
    reading = prompt or run.prompts.prompt(run.events)
    estimate = run.prompts.estimate(reading, run.events) + estimate_text(suffix)
    meter = _Meter(run, estimate, shown=purpose != "summary")
    sampling = Sampling(
        max_output=min(max_output or LONGEST_REPLY, meter.longest_reply()),
        effort=run.options.effort,
        temperature=temperature if run.options.temperature is None else run.options.temperature,
        logprobs=run.options.logprobs,
        grammar=grammar,
        text_tools=run.info.text_tools,
        blind=not run.info.vision,
    )
    purpose = purpose or ("subagent" if run.parent else "turn")
    model, url = run.model.name, base_url_of(run.model)
    requested = Requested(model, purpose, sampling, estimate, run.info.window, suffix, prompt, url)
    request = request_with(run.record(requested), reading, run.events)
    if run.parent:  # the turn is taken now, so that subagents side by side cannot overdraw
        top.record(Charged(Usage(), 0.0, turns=1))
    try:
        reply = await reply_with_retries(
            run.model, request, meter.on_delta, meter.on_retry, run.warm_up
        )
    except BaseException:
        meter.write_off()
        raise
    usage = reply.usage or meter.estimate(reply)
    reply = replace(_with_unique_ids(run, reply), usage=usage)
    run.record(Replied(reply, meter.cost(usage), meter.seconds(), meter.first, requested.aside))
    if run.parent:
        top.record(Charged(usage, meter.cost(usage)))
    return reply


class _Meter:
    """Watches a reply as it streams, and stops it when the money runs out."""

    def __init__(self, run: Run, input_tokens: int, shown: bool) -> None:
        self.run = run
        self.shown = shown
        last = latest(Replied, run.events)
        before = (last and last.reply.usage) or Usage()
        cached = min(before.input, input_tokens) if before.cache_read or before.cache_write else 0
        self.input = Usage(input_tokens, cached, estimated=True)
        top = run.top
        self.left = require_money(top.options, running_task(top.events), self.cost(self.input) or 0)
        self.started = time.monotonic()
        self.first: float | None = None
        self.characters = 0

    def longest_reply(self) -> int:
        info = self.run.info
        limits = [info.max_output, info.window - self.input.input]
        if self.left is not None and info.price and info.price.output:
            # Hidden thinking never streams, so the provider has to hold this line for us.
            limits.append(int(self.left * 1e6 / info.price.output))
        return max(16, min(limits))

    def cost(self, usage: Usage) -> float | None:
        price = self.run.info.price
        if price is None and self.run.top.options.max_budget_usd is not None:
            raise Halt("error", f"{self.run.model.name} has no known price to hold a spend cap to.")
        return price.of(usage) if price else None

    def seconds(self) -> float:
        return round(time.monotonic() - self.started, 4)

    def on_delta(self, delta: Delta) -> None:
        if self.first is None:
            self.first = self.seconds()
        self.characters += len(delta.text)
        if self.shown:
            self.run.log.show(delta)
        if (
            self.left is not None
            and (self.cost(Usage(output=self.characters // 4)) or 0) > self.left
        ):
            raise out_of_money(self.run.top.options.max_budget_usd or 0)

    def on_retry(self, reason: str, attempt: int, delay: float) -> None:
        self.write_off()
        self.run.record(Retried(reason, attempt, delay))
        top = self.run.top
        self.left = require_money(top.options, running_task(top.events), self.cost(self.input) or 0)
        self.started, self.first = time.monotonic() + delay, None

    def write_off(self) -> None:
        """A stream that was given up is billed all the same, so it counts."""
        if self.characters:
            usage = replace(self.input, output=self.characters // 4)
            self.characters = 0
            self.run.top.record(Charged(usage, self.cost(usage)))

    def estimate(self, reply: Reply) -> Usage:
        written = reply.thinking + reply.text + "".join(str(c.arguments) for c in reply.calls)
        return Usage(self.input.input, output=estimate_text(written), estimated=True)


def _with_unique_ids(run: Run, reply: Reply) -> Reply:
    """Results are matched to calls by id, and some servers send none, or "0" every time."""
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
