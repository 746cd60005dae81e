"""Combines the code of one version of a file with the tests of another, piece by piece."""

import re
from collections.abc import Collection, Iterable
from difflib import SequenceMatcher
from typing import Literal

from msgspec import Struct

Kind = Literal["code", "test", "dependency", "comment"]

# Strings, characters and comments, in languages that are written like C.
C_LITERAL = (
    r'//[^\n]*|/\*.*?\*/|\br(?P<fence>#*)".*?"(?P=fence)|"(?:\\.|[^"\\])*"'
    r"|'(?:\\[^\n][^'\n]{0,8}|[^'\\\n])'"
)
SCRIPT_LITERAL = r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`(?:\\.|[^`\\])*`"""


class Piece(Struct, frozen=True):
    """A stretch of a file."""

    text: str
    kind: Kind
    # What makes a test the same in two versions, if it also has code in it: a list of sources.
    identity: str = ""

    @property
    def key(self) -> tuple[Kind, str]:
        return self.kind, self.identity or self.text.strip()


def combine(code: list[Piece], tests: list[Piece], kinds: Collection[Kind]) -> str:
    """The text of `code`, with the pieces of these kinds as they are in `tests`."""
    ours, theirs = ([p.key for p in pieces if p.kind in kinds] for pieces in (code, tests))
    if ours == theirs:
        return join(code)
    matcher = SequenceMatcher(None, [p.key for p in code], [p.key for p in tests])
    result: list[Piece] = []
    for _, start, end, other_start, other_end in matcher.get_opcodes():
        result += _combine_stretch(code[start:end], tests[other_start:other_end], kinds)
    return join(result)


def _combine_stretch(code: list[Piece], tests: list[Piece], kinds: Collection[Kind]) -> list[Piece]:
    if [piece.key for piece in code] == [piece.key for piece in tests]:
        return code
    same = {piece.key: piece for piece in code}
    kept = [piece for piece in code if piece.kind not in kinds]
    if significant(kept) == significant(piece for piece in tests if piece.kind not in kinds):
        return [same.get(piece.key, piece) for piece in tests]
    taken = [same.get(piece.key, piece) for piece in tests if piece.kind in kinds]
    at = next((n for n, piece in enumerate(code) if piece.kind in kinds), len(code))
    return kept[:at] + taken + kept[at:]


def join(pieces: Iterable[Piece]) -> str:
    return "".join(piece.text for piece in pieces)


def significant(pieces: Iterable[Piece]) -> list[str]:
    """What two versions must share to be the same, without comments and blank lines."""
    return [piece.text.strip() for piece in pieces if piece.kind != "comment"]


def cut(text: str, spans: Iterable[tuple[int, int, Kind]]) -> list[Piece]:
    """`text` as these spans, widened to whole lines where they stand alone, and lines of code."""
    pieces, at = [], 0
    for start, end, kind in sorted(spans, key=lambda span: (span[0], -span[1])):
        if start < at:  # inside the one before
            continue
        line_start = max(at, text.rfind("\n", 0, start) + 1)
        if not text[line_start:start].strip():
            start = line_start
        if line_end := re.compile(r"[ \t\r]*\n").match(text, end):
            end = line_end.end()
        pieces += [*_lines(text[at:start]), Piece(text[start:end], kind)]
        at = end
    return pieces + _lines(text[at:])


def _lines(text: str) -> list[Piece]:
    return [Piece(line, "code" if line.strip() else "comment") for line in text.splitlines(True)]


def blank_literals(text: str, literal: str) -> str:
    """`text` with spaces in place of its strings and comments, so that brackets can be counted."""
    return re.sub(literal, lambda found: " " * len(found[0]), text, flags=re.DOTALL)


def end_of_item(bare: str, start: int, closers: str = "};") -> int:
    """Where the item at `start` ends: at the first of `closers` that leaves no bracket open."""
    depth = 0
    for mark in re.compile(r"[][(){};]").finditer(bare, start):
        depth += (mark[0] in "([{") - (mark[0] in ")]}")
        if depth < 0:
            return mark.start()
        if depth == 0 and mark[0] in closers:
            return mark.end()
    return len(bare)
