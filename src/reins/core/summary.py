"""What a compaction keeps in place of the history."""

from typing import Literal

from reins.core.messages import Media, Value
from reins.core.text import count, shorten

# The six things that a summary must keep.
Part = Literal["task", "constraint", "attempt", "failure", "file", "next"]
# Whose word an item is. `file` is text that a tool returned, and never an order.
Origin = Literal["user", "file", "record", "model"]
Cause = Literal["full", "overflow", "asked"]

_SHOWN = 8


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
    text: str  # as the model reads it
    items: tuple[Kept, ...] = ()
    left_out: int = 0  # items that there was no room for
    problem: str = ""  # why the model added nothing
    cause: Cause = "asked"
    before: int = 0  # the tokens of a request, without and with this summary
    after: int = 0
    media: tuple[Media, ...] = ()  # what the user attached and the model has not yet seen


def describe(summary: Summary) -> list[str]:
    """What the user is told: the sizes, what code put back, and what has no source."""
    lines = [f"── compacted · {summary.before:,} → {summary.after:,} tokens"]
    if summary.problem:
        lines.append(f"  built from the record alone: {summary.problem}")
    restored = [item for item in summary.items if item.restored]
    told = [item for item in restored if item.part != "file" and not item.settled]
    lines += [f"  restored {_name(item)}: {shorten(item.text, 200)}" for item in told[:_SHOWN]]
    if rest := len(restored) - len(told[:_SHOWN]):
        lines.append(f"  restored {count(rest, 'more item')} from the record")
    doubted = [item for item in summary.items if item.unverified]
    lines += [f"  unverified: {shorten(item.text, 120)}" for item in doubted[-_SHOWN:]]
    if summary.left_out:
        lines.append(f"  no room for {count(summary.left_out, 'item')}; the transcript has them")
    return lines


def source_of(item: Kept) -> str:
    """Such as "NOTES.md, #12". The number is that of a heading in the transcript."""
    number = "" if item.source is None else f"#{item.source}"
    return ", ".join(part for part in (item.where, number) if part)


def _name(item: Kept) -> str:
    name: str = "open failure" if item.part == "failure" else item.part
    name = "user's words" if item.origin == "user" and item.part != "task" else name
    return f"{name} ({source_of(item)})" if source_of(item) else name
