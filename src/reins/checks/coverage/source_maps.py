"""Finds a changed file's statements in a script that was built from it."""

import string
from collections.abc import Iterator
from pathlib import Path

from reins.checks.coverage.v8 import Built

_BASE64 = string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/"
_DIGITS = {digit: value for value, digit in enumerate(_BASE64)}


def is_current(script: Built, source: Path, content: bytes) -> bool:
    """Whether the script was built from the source as it is now."""
    if script.source_text is not None:
        return script.source_text == content.decode(errors="replace")
    return script.path.exists() and script.path.stat().st_mtime >= source.stat().st_mtime


def offsets(script: Built, starts: dict[int, int]) -> list[tuple[int, int]]:
    """Sorted pairs of an offset in the script and the line whose statement begins there.

    `starts` has the column at which each line's statement begins.
    """
    found: dict[int, list[tuple[int, int]]] = {}
    for offset, line, column in _segments(script):
        if line in starts and column >= starts[line]:
            found.setdefault(line, []).append((column, offset))
    return sorted(
        (offset, line)
        for line, places in found.items()
        for column, offset in places
        if column == min(places)[0]
    )


def _segments(script: Built) -> Iterator[tuple[int, int, int]]:
    """Each offset in the script that comes from the changed file, with its line and column."""
    line_offset, source, line, column = 0, 0, 1, 0
    for group, length in zip(script.mappings.split(";"), script.line_lengths, strict=False):
        offset = line_offset
        for steps in map(_numbers, filter(None, group.split(","))):
            offset += steps[0]
            if len(steps) >= 4:
                source, line, column = source + steps[1], line + steps[2], column + steps[3]
                if source == script.source:
                    yield offset, line, column
        line_offset += length + 1


def _numbers(segment: str) -> list[int]:
    """Five bits a digit, lowest first; the sixth says that more follow. Bit 0 is the sign."""
    numbers, value, shift = [], 0, 0
    for digit in map(_DIGITS.__getitem__, segment):
        value |= (digit & 31) << shift
        shift += 5
        if digit < 32:
            numbers.append((value >> 1) * (-1) ** (value & 1))
            value = shift = 0
    return numbers
