"""The patch format that OpenAI's models write: reading one, and applying its hunks to a text."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

from msgspec import Struct

from reins.core.errors import Refusal
from reins.core.lazy import lazy_pattern
from reins.core.text import shorten

_HEADER = lazy_pattern(r"\*\*\* (Add|Delete|Update) File: (.+)")
_FORM = (
    "After `*** Begin Patch` comes `*** Add File: PATH`, `*** Update File: PATH` or "
    "`*** Delete File: PATH`. Each line of a change starts with a space, `-` or `+`."
)
_TO_ASCII = str.maketrans("‐‑‒–—―−‘’‚‛“”„‟\u00a0\u2009\u202f\u3000", "-------''''\"\"\"\"    ")
# Ways to compare lines, the strictest first.
_LOOKS: tuple[Callable[[str], str], ...] = (
    lambda line: line.rstrip("\r\n"),
    str.rstrip,
    str.strip,
    lambda line: line.translate(_TO_ASCII).strip(),
)


class Hunk(Struct):
    anchors: list[str] = []  # lines to go past first, such as a class's and then a method's
    lines: list[str] = []  # each with its mark
    at_end: bool = False

    def side(self, marks: str) -> list[str]:
        return [line[1:] for line in self.lines if line[0] in marks]


class FilePatch(Struct):
    """What a patch does to one file."""

    verb: Literal["Add", "Delete", "Update"]
    path: str
    moved_to: str = ""
    hunks: list[Hunk] = []

    def text(self, marks: str) -> str:
        """The old text of all hunks, with marks " -", or the new, with " +"."""
        return "".join(f"{line}\n" for hunk in self.hunks for line in hunk.side(marks))


def parse_patch(text: str) -> list[FilePatch]:
    """Raises `Refusal` unless the text is one whole patch."""
    lines = re.split(r"\r?\n", text.strip())
    if lines[0].strip() != "*** Begin Patch" or lines[-1].strip() != "*** End Patch":
        raise Refusal("A patch starts with `*** Begin Patch` and ends with `*** End Patch`.")
    files: list[FilePatch] = []
    body = "\n".join(lines[1:-1])
    for line in re.sub(r"\n+(?=\n\*\*\* |\Z)", "", body).split("\n"):  # blanks between files
        if header := _HEADER.fullmatch(line.rstrip()):
            files.append(FilePatch(header[1], header[2].strip()))  # type: ignore[arg-type]
        elif line and not (files and _extend(files[-1], line)):
            raise Refusal(f"The patch cannot have the line {shorten(line, 100)!r} there. {_FORM}")
        elif not line and files and files[-1].hunks:
            _extend(files[-1], "+" if files[-1].verb == "Add" else " ")
    if not files:
        raise Refusal(f"The patch is empty. {_FORM}")
    return files


def _extend(file: FilePatch, line: str) -> bool:
    """Add a line to a file's patch, if it can have such a line."""
    if file.verb != "Update" and not (file.verb == "Add" and line[0] == "+"):
        return False
    if line.startswith("*** Move to: "):
        file.moved_to = line.partition(": ")[2].strip()
        return True
    if not file.hunks or (line.startswith("@@") and file.hunks[-1].lines):
        file.hunks.append(Hunk())
    hunk = file.hunks[-1]
    if line.startswith("@@"):  # the line numbers of a unified diff are not needed
        if anchor := re.sub(r"^@@( -\d.*? @@)? ?| @@\s*$", "", line).rstrip():
            hunk.anchors.append(anchor)
    elif line.rstrip() == "*** End of File":
        hunk.at_end = True
    elif line[0] in " -+":
        hunk.lines.append(line)
    else:
        return line.startswith("\\ No newline")
    return True


class Mismatch(Exception):
    """These lines of a hunk are not in the file."""

    def __init__(self, lines: list[str]) -> None:
        self.text = "\n".join(lines)


def apply_hunks(text: str, hunks: list[Hunk]) -> str:
    """Apply hunks in order. Every line that they do not remove stays as it is, with its ending."""
    ending = "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"
    is_unended = bool(text) and not text.endswith("\n")
    old = re.findall(r"[^\n]*\n", text + ending * is_unended)
    new: list[str] = []
    appended: list[str] = []
    at = done = 0  # where the search goes on, and how much of `old` is dealt with
    passed: list[str] = []  # the anchors of the hunk before
    for hunk in hunks:
        lines, wanted = hunk.lines, hunk.side(" -")
        anchored = at
        for anchor in hunk.anchors:
            try:
                anchored = _find_anchor(old, anchor, at)
                at = anchored + 1
            except Mismatch:  # two changes in one class may each name it
                if anchor not in passed or not wanted:
                    raise
        passed = hunk.anchors
        if not wanted and (hunk.at_end or not hunk.anchors):
            appended += [line + ending for line in hunk.side("+")]
            continue
        try:
            start = _find(old, wanted, at, hunk.at_end) if wanted else at
        except Mismatch:  # models repeat the anchor as context, and add a blank line at the end
            if lines[-1] == " " and len(wanted) > 1:
                lines, wanted = lines[:-1], wanted[:-1]
            start = _find(old, wanted, anchored, hunk.at_end)
        new += old[done:start]
        done = start
        for line in lines:
            if line[0] != "-":
                new.append(old[done] if line[0] == " " else line[1:] + ending)
            done += line[0] != "+"
        at = done
    result = "".join([*new, *old[done:], *appended])
    return result.removesuffix(ending) if is_unended else result


def _find_anchor(lines: list[str], anchor: str, start: int) -> int:
    """The first such line from `start` on, or else the only one that starts so, as `def f` does."""
    with suppress(Mismatch):
        return _find(lines, [anchor], start)
    opening = re.compile(rf"\s*{re.escape(anchor.strip())}(?!\w)")
    places = [at for at, line in enumerate(lines) if opening.match(line)]
    if len(places) != 1 or places[0] < start:
        raise Mismatch([anchor])
    return places[0]


def _find(lines: list[str], wanted: list[str], start: int, at_end: bool = False) -> int:
    """The first place from `start` on that holds the wanted lines."""
    last = len(lines) - len(wanted)
    places = range(max(start, last) if at_end else start, last + 1)
    for look in _LOOKS:
        first, *rest = map(look, wanted)
        for at in places:
            if look(lines[at]) == first and all(
                look(lines[at + n]) == line for n, line in enumerate(rest, 1)
            ):
                return at
    raise Mismatch(wanted)
