"""Splits a rewrite into the parts that can be put back one by one."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

# Docstrings and block comments that have their lines to themselves, and then line comments.
_PROSE = re.compile(
    r"""^[ \t]*(?:[rR]?("{3}|'{3})(?:(?!\1).)*\1|/\*(?:(?!\*/).)*\*/)[ \t]*$"""
    r"|^[ \t]*(?:#(?![!\[]|include|define|if|el|endif|pragma)|//|-- )[^\n]*",
    re.DOTALL | re.MULTILINE,
)
_NAME = re.compile(r"[^\W\d]\w*")


class Hunk(NamedTuple):
    """New lines in the place of some of a file's old ones."""

    path: str
    start: int  # of the old lines, counted from 0
    stop: int
    new_start: int  # it orders two insertions at one place
    lines: tuple[str, ...]
    is_cosmetic: bool  # it seems to change only comments, docstrings or spacing
    names: frozenset[str]  # those in it that the rewrite brought into the file, or took out of it


Part = tuple[Hunk, ...]  # hunks that stay or go together


def parts_of(before: Mapping[str, str], after: Mapping[str, str]) -> list[Part]:
    """The changes between two versions of some files.

    Hunks that share a new or a lost name are one part. Half a rename, or a call without its import,
    would break whatever the check does not reach.
    """
    parts: list[Part] = []
    for path in before:
        for hunk in _hunks(path, before[path], after[path]):
            linked = [part for part in parts if any(hunk.names & other.names for other in part)]
            parts = [part for part in parts if part not in linked]
            parts.append((*(other for part in linked for other in part), hunk))
    return parts


def text_with(parts: Collection[Part], path: str, old: str) -> str:
    """A file's old text, with just these parts of the rewrite."""
    lines = old.split("\n")
    for hunk in sorted((h for part in parts for h in part if h.path == path), reverse=True):
        lines[hunk.start : hunk.stop] = hunk.lines
    return "\n".join(lines)


def smallest_edit(old: str, new: str) -> tuple[str, str]:
    """The few lines of `old` that hold all its differences and occur once, and their new text."""
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    head = _same_at_start(before, after)
    tail = _same_at_start(before[head:][::-1], after[head:][::-1])
    while True:
        text = "".join(before[head : len(before) - tail])
        if not (head or tail) or (text and old.find(text) == old.rfind(text)):
            return text, "".join(after[head : len(after) - tail])
        head, tail = max(head - 1, 0), max(tail - 1, 0)


def _hunks(path: str, before: str, after: str) -> Iterator[Hunk]:
    old, new = before.split("\n"), after.split("\n")
    old_code, new_code = _code_lines(before), _code_lines(after)
    moved_names = _names(old_code) ^ _names(new_code)
    for tag, a, b, c, d in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if tag == "equal":
            continue
        for was, now in _pair_up(old_code, new_code, slice(a, b), slice(c, d)):
            if old[was] != new[now]:
                is_cosmetic = _squeeze(old_code[was]) == _squeeze(new_code[now])
                names = moved_names & _names([*old_code[was], *new_code[now]])
                lines = tuple(new[now])
                yield Hunk(path, was.start, was.stop, now.start, lines, is_cosmetic, names)


def _pair_up(
    old: Sequence[str], new: Sequence[str], was: slice, now: slice
) -> Iterator[tuple[slice, slice]]:
    """Split one changed stretch, so that a fix is apart from the prose and spacing around it."""
    olds, news = _filled(old, was), _filled(new, now)
    matcher = SequenceMatcher(None, _squeeze(old[was]), _squeeze(new[now]), autojunk=False)
    a, b = was.start, now.start
    for old_at, new_at, size in matcher.get_matching_blocks():
        for x, y in zip(olds[old_at : old_at + size], news[new_at : new_at + size], strict=True):
            yield from zip(_split(old, slice(a, x)), _split(new, slice(b, y)), strict=True)
            yield slice(x, x + 1), slice(y, y + 1)  # the same code, at most respaced
            a, b = x + 1, y + 1
    yield from zip(_split(old, slice(a, was.stop)), _split(new, slice(b, now.stop)), strict=True)


def _split(code: Sequence[str], lines: slice) -> tuple[slice, slice, slice]:
    """Split some lines into the prose at their start, the code, and the prose at their end."""
    first = last = lines.stop
    if filled := _filled(code, lines):
        first, last = filled[0], filled[-1] + 1
    return slice(lines.start, first), slice(first, last), slice(last, lines.stop)


def _filled(code: Sequence[str], lines: slice) -> list[int]:
    return [number for number in range(lines.start, lines.stop) if code[number].strip()]


def _code_lines(text: str) -> list[str]:
    """The text's lines, with those of comments and docstrings left empty."""
    code = _PROSE.sub(lambda prose: "\n" * prose[0].count("\n"), text)
    return [re.sub(r"\s+(#|//) .*", "", line) for line in code.split("\n")]


def _names(lines: Sequence[str]) -> frozenset[str]:
    return frozenset(_NAME.findall("\n".join(lines)))


def _squeeze(lines: Sequence[str]) -> list[str]:
    """Lines without what a formatter changes. Indentation stays, since it may be the fix."""
    spaced = [line.replace("'", '"') for line in lines if line.strip()]
    return [re.sub(r"(?<=\S)\s+", "", line) for line in spaced]


def _same_at_start(one: Sequence[str], other: Sequence[str]) -> int:
    differing = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))
