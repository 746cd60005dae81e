"""Says what a change did to existing tests: which lines it changed or removed, and what it skips.

It reads lines and not syntax, so that it works in any language. An expected value often stands in
a table, far from the word `assert`, so every lost line counts, and the likeliest come first.
"""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import Literal

from msgspec import Struct

MAX_LINES = 20_000  # of a file that is compared

_ASSERTION = re.compile(
    r"(?i)assert|expect|should|raises|\bt\.(?:\w*equal|is|ok|error|fatal)|\b(?:check|require)[_.(]"
)
_SKIP = re.compile(
    r"(?i)\b(?:skip(?:if|unless|test|now|f)?|xfail|expectedFailure|xit|xdescribe|xtest)\b"
    r"|\.(?:only|todo)\b|#\[ignore|@(?:Disabled|Ignore)\b|^return;?$"
)
_HEAD = re.compile(
    r"\b(?:def|func|fn|void|function) (?P<function>\w+)"
    r"|\b(?:it|test|specify)(?:\.\w+)*[( ]\s*(?P<quote>['\"`])(?P<title>.+?)(?P=quote)"
)
_NO_CONTENT = re.compile(r"(?:import|from|use|#include) |(?:# |//|/?\*)|\W*$")


class TestEdit(Struct, frozen=True):
    """Some lines of a test file that a change took away, or that turn a test off."""

    kind: Literal["changed", "removed", "skipped"]
    path: str
    line: int  # in the file as it is now
    test: str  # the test or function around them, if that is plain
    old: tuple[str, ...]
    new: tuple[str, ...]
    fails: bool = False  # this test fails as it was written before


def find_edits(path: str, old: str, new: str, failing: Sequence[str]) -> Iterator[TestEdit]:
    """The edits to one file. `failing` names the tests that fail with the original files."""
    before, after = ([line.strip() for line in text.splitlines()] for text in (old, new))
    if not before or max(len(before), len(after)) > MAX_LINES:
        return
    names, kept = _enclosing_names(before), set(after)
    for kind, start, end, new_start, new_end in SequenceMatcher(None, before, after).get_opcodes():
        if kind == "equal":
            continue
        lost = [at for at in range(start, end) if not _NO_CONTENT.match(before[at])]
        added = tuple(line for line in after[new_start:new_end] if not _NO_CONTENT.match(line))
        place = path, min(new_start + 1, len(after))
        # A long stretch may span several tests, and each is worth its own entry.
        for name in dict.fromkeys(names[at] for at in lost):
            lines = tuple(before[at] for at in lost if names[at] == name)
            fails = _is_among(name, failing)
            if any(map(_SKIP.search, added)) and not any(map(_SKIP.search, lines)):
                yield TestEdit("skipped", *place, name, lines, added, fails)
            elif added:
                yield TestEdit("changed", *place, name, lines, added, fails)
            elif fails or not kept.issuperset(lines):  # or else they have only moved
                yield TestEdit("removed", *place, name, lines, (), fails)
        if not lost and any(map(_SKIP.search, added)) and not any(map(_HEAD.search, added)):
            name = names[min(start, len(names) - 1)]
            yield TestEdit("skipped", *place, name, (), added, _is_among(name, failing))


def most_telling_first(edits: Sequence[TestEdit]) -> tuple[TestEdit, ...]:
    def rank(edit: TestEdit) -> tuple[bool, bool]:
        return not edit.fails, edit.kind != "skipped" and not any(map(_ASSERTION.search, edit.old))

    return tuple(sorted(edits, key=rank))


def _enclosing_names(lines: list[str]) -> list[str]:
    """For each line, the latest test or function to begin. A decorator belongs to the next one."""
    names, name = list[str](), ""
    for line in lines:
        head = _HEAD.search(line[:500])
        if head and (head["title"] or not _is_test(name) or _is_test(head["function"])):
            name = head["title"] or head["function"]
        elif head and lines[len(names) - 1].startswith("#["):  # Rust's tests have any name
            name = head["function"]
        names.append(name)
    for at in reversed(range(len(lines) - 1)):
        if lines[at].startswith(("@", "#[")):
            names[at] = names[at + 1]
    return names


def _is_test(name: str) -> bool:
    """Whether it is a test's name or title, which a function inside that test does not replace."""
    return name.lower().startswith("test") or " " in name


def _is_among(name: str, failing: Sequence[str]) -> bool:
    word = re.compile(rf"(?<!\w){re.escape(name)}(?!\w|\.py)")
    return bool(name) and any(map(word.search, failing))
