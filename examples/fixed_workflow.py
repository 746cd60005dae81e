"""A fixed workflow: code decides the steps, and calls the model at two of them.

    python examples/fixed_workflow.py MODEL "I was charged twice for order 77."

This beats an agent when the steps are known beforehand. It makes two requests, so cost
and time are predictable; each step can be tested alone; a small model is enough, as it never has
to plan; and the model has no tool to misuse. Use an agent when the next step depends on what the
last one found.
"""

import sys
from typing import Literal

from msgspec import Struct

from reins import Agent

POLICIES = {
    "billing": "A double charge is refunded within five days.",
    "delivery": "A parcel that is a week late is sent again at no cost.",
}


class Ticket(Struct):
    topic: Literal["billing", "delivery", "other"]
    order: int | None


def answer(model: str, message: str) -> str:
    with Agent(model=model, tools=[], output=Ticket) as sorter:
        sorted_as = sorter.run(f"Sort this customer's message:\n{message}")
    ticket: Ticket | None = sorted_as.output
    if ticket is None:
        return f"Passed to a person: {sorted_as.text}"
    if ticket.topic not in POLICIES:
        return "Passed to a person: no policy covers it."
    with Agent(model=model, tools=[]) as writer:
        facts = f"Order: {ticket.order}\nPolicy: {POLICIES[ticket.topic]}"
        return writer.run(f"Reply in two sentences.\n{facts}\nMessage: {message}").text


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    print(answer(*sys.argv[1:]))
