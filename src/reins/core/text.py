"""Formatting text for people to read."""

import re

from reins.core.lazy import lazy_pattern

# Control characters other than tab and newline, and the marks that reorder a line.
_UNSAFE = lazy_pattern("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Escape control characters, so that text from anywhere cannot control a terminal."""
    if text.isprintable():
        return text
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def shorten(text: str, width: int) -> str:
    """Collapse text to one line of at most `width` characters."""
    line = " ".join(text[: width * 8].split())
    if len(line) <= width:
        return line
    return line[: width - 1] + "…"


def count(number: int, noun: str) -> str:
    """A number with its noun, such as "1 file" or "2,000 files"."""
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {noun}s"


def dollars(amount: float) -> str:
    """An amount of money, with four decimals if it is less than a cent."""
    if 0 < amount < 0.01:
        return f"${amount:.4f}"
    return f"${amount:,.2f}"


def without_surrogates(text: str) -> str:
    """The text with U+FFFD for each half of a character, which JSON can carry and UTF-8 cannot."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def without_colours(text: str) -> str:
    """The text without a terminal's codes for colour, which only cost a model tokens."""
    return re.sub(r"\x1b\[[\d;]*[mK]", "", text)
