"""What a compaction keeps in place of the history."""

from typing import Literal

from reins.core.messages import Media, Value
from reins.core.text import count, shorten

# The six things that a summary must keep.
Part = Literal["task", "constraint", "attempt", "failure", "file", "next"]
# Where an item came from. `file` is text that a tool returned, and never an order.
Origin = Literal["user", "file", "record", "model"]
# Why it was made: the window was filling, the provider said it overflowed, or the user asked.
Cause = Literal["full", "overflow", "asked"]

_MAX_SHOWN = 8


class Kept(Value, frozen=True):
    """One item of a summary."""

    part: Part
    origin: Origin
    text: str
    source: int | None = None  # the seq of the event that it came from
    where: str = ""  # that event in words, such as "NOTES.md"
    restored: bool = False  # the model's summary left it out
    unverified: bool = False  # the model said it, and the record does not
    replaced: str = ""  # the later decision that took its place
    settled: bool = False  # an attempt whose check has since passed, or a file that was only read


class Summary(Value, frozen=True):
    """The result of one compaction: the text for the model, and the items that it was made from."""

    text: str  # as the model reads it
    items: tuple[Kept, ...] = ()
    left_out: int = 0  # items that there was no room for
    problem: str = ""  # why the model added nothing
    cause: Cause = "asked"
    before: int = 0  # the tokens of a request, without and with this summary
    after: int = 0
    media: tuple[Media, ...] = ()  # what the user attached and the model has not yet seen


def describe(summary: Summary) -> list[str]:
    """Describe a compaction to the user: the sizes, what Reins put back, and what has no source."""
    lines = [f"── compacted · {summary.before:,} → {summary.after:,} tokens"]
    if summary.problem:
        lines.append(f"  built from the record alone: {summary.problem}")
    restored = [item for item in summary.items if item.restored]
    notable = [item for item in restored if item.part != "file" and not item.settled]
    lines += [
        f"  restored {_name(item)}: {shorten(item.text, 200)}" for item in notable[:_MAX_SHOWN]
    ]
    if rest := len(restored) - len(notable[:_MAX_SHOWN]):
        lines.append(f"  restored {count(rest, 'more item')} from the record")
    unverified = [item for item in summary.items if item.unverified]
    lines += [f"  unverified: {shorten(item.text, 120)}" for item in unverified[-_MAX_SHOWN:]]
    if summary.left_out:
        lines.append(f"  no room for {count(summary.left_out, 'item')}; the transcript has them")
    return lines


def source_of(item: Kept) -> str:
    """Where an item came from, such as "NOTES.md, #12". The number is a transcript heading."""
    number = "" if item.source is None else f"#{item.source}"
    return ", ".join(part for part in (item.where, number) if part)


def _name(item: Kept) -> str:
    name: str = item.part
    if item.origin == "user" and item.part != "task":
        name = "user's words"
    elif item.part == "failure":
        name = "open failure"
    if source := source_of(item):
        return f"{name} ({source})"
    return name
