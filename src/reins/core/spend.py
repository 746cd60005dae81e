"""Tokens and money: what a model charges, and what a list of events has used."""

from reins.core.events import Charged, Events, Replied, Requested, every
from reins.core.messages import Usage, Value
from reins.core.text import dollars


class Price(Value, frozen=True):
    """Dollars per million tokens. A cache rate that is not known counts as the input rate."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None
    long_from: int | None = None  # prompts above this many tokens cost `long_factor` times as much
    long_factor: float = 1.0

    def of(self, usage: Usage) -> float:
        """The cost of this usage, in dollars."""
        read_rate = self.input if self.cache_read is None else self.cache_read
        write_rate = self.input if self.cache_write is None else self.cache_write
        uncached = usage.input - usage.cache_read - usage.cache_write
        total = (
            uncached * self.input
            + usage.cache_read * read_rate
            + usage.cache_write * write_rate
            + usage.output * self.output
        )
        if self.long_from is not None and usage.input > self.long_from:
            total *= self.long_factor
        return total / 1e6


class Spend(Value, frozen=True):
    """The totals of a task or a session."""

    turns: int
    usage: Usage
    cost: float | None  # None if any request had no known price


def turns_taken(events: Events) -> int:
    """Count the model requests of any purpose, including those of subagents."""
    own = [event for event in every(Requested, events) if not event.again]
    return len(own) + sum(event.turns for event in every(Charged, events))


def spent(events: Events) -> Spend:
    """Add up the turns, tokens and cost of these events."""
    bills = [(e.reply.usage or Usage(), e.cost) for e in every(Replied, events)]
    bills += [(e.usage, e.cost) for e in every(Charged, events)]
    usage = Usage(
        sum(u.input for u, _ in bills),
        sum(u.cache_read for u, _ in bills),
        sum(u.cache_write for u, _ in bills),
        sum(u.output for u, _ in bills),
        any(u.estimated for u, _ in bills),
    )
    costs = [cost for _, cost in bills if cost is not None]
    if len(costs) < len(bills):
        return Spend(turns_taken(events), usage, None)
    return Spend(turns_taken(events), usage, sum(costs))


def format_cost(spend: Spend) -> str:
    if spend.cost is None:
        return "cost unknown"
    return dollars(spend.cost)
