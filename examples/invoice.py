"""Three functions as tools: "Is invoice 1042 overdue?"

    python examples/invoice.py                 with all three tools
    python examples/invoice.py --without-days  with the day-counting tool taken away

The model is simulated: a few rules stand in for it, so this runs with no key. To use a real one,
give `model="anthropic/claude-sonnet-5-6"` instead; nothing else changes.
"""

import json
import sys
from collections.abc import Callable
from datetime import date

from reins import Agent, Call, Delta, Refusal, Reply, Request, ToolResult, tool

INVOICES = {"1042": {"amount": "480.00", "customer": "Example Ltd", "due": "2026-03-01"}}


@tool
def find_invoice(number: str) -> dict[str, str]:
    """Look up an invoice by its number: amount, customer and due date."""
    if number not in INVOICES:
        raise Refusal(f"There is no invoice {number}.")
    return INVOICES[number]


@tool
def today() -> date:
    """Today's date."""
    return date.today()


@tool
def days_between(start: date, end: date) -> int:
    """The days from start to end; negative if end is the earlier."""
    return (end - start).days


class RuleBasedModel:
    """All that a model needs is a name and `reply`."""

    name = "simulated"

    async def reply(self, request: Request, on_delta: Callable[[Delta], None]) -> Reply:
        messages = request.prompt.messages
        offered = {spec.name for spec in request.prompt.tools}
        results = [message for message in messages if isinstance(message, ToolResult)]
        if failed := [result.text for result in results if result.is_error]:
            return Reply(f"BLOCKED: {failed[0]}")
        match [json.loads(result.text) for result in results]:
            case []:
                number = "".join(filter(str.isdigit, messages[-1].text))
                calls = Call("a", "find_invoice", {"number": number}), Call("b", "today", {})
                return Reply(calls=calls)
            case [invoice, now] if "days_between" in offered:
                span = {"start": invoice["due"], "end": now}
                return Reply(calls=(Call("c", "days_between", span),))
            case [invoice, now]:
                return Reply(
                    f"BLOCKED: It was due on {invoice['due']} and today is {now}, "
                    "but I have no tool to count the days between them."
                )
            case [invoice, _, days] if days > 0:
                return Reply(f"Yes: {invoice['amount']} is {days} days overdue.")
        return Reply("No, it is not overdue.")


if __name__ == "__main__":
    tools: list[Callable[..., object]] = [find_invoice, today]
    if "--without-days" not in sys.argv:
        tools.append(days_between)
    with Agent(model=RuleBasedModel(), tools=tools, max_turns=5) as agent:
        result = agent.run("Is invoice 1042 overdue?")
    print(f"{result.text}\n(simulated model · {result.turns} requests · stopped: {result.stop})")
