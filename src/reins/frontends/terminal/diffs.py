"""Draws unified diffs, with each line's number in its file and the colours of its language."""

import re
from typing import TYPE_CHECKING

from rich.text import Text

from reins.core.lazy import LazyModule
from reins.frontends.terminal.paint import BAD, DIM, GOOD, fold, line, wrap

if TYPE_CHECKING:
    from reins.frontends.terminal import highlight
else:
    highlight = LazyModule("reins.frontends.terminal.highlight")  # it loads Pygments

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_FILE_START = re.compile(r"^(?=diff --git |# )", re.MULTILINE)  # `#`: a file that has no diff
_GUTTERS = {"+": f"bold {GOOD}", "-": BAD}


def of_file(diff: str, width: int, margin: str | Text) -> list[Text]:
    """Draw one file's diff, without its header."""
    header, hunks = _split(diff)
    last = max((max(old, new) + len(sources) for old, new, sources in hunks), default=0)
    digits = len(str(last))
    rows: list[Text] = []
    for old, new, sources in hunks:
        if rows:
            rows.append(line(margin, ("⋮".rjust(digits), DIM)))
        for source, code in zip(sources, _colour(sources, _name(header)), strict=True):
            sign = source[:1]
            number = {"-": old, "\\": ""}.get(sign, new)
            first = line(margin, (f"{number:>{digits}} {sign} ", _GUTTERS.get(sign, DIM)))
            rows += fold(code, width, first, line(margin, " " * (digits + 3)))
            old += sign in "- "
            new += sign in "+ "
    return rows


def of_patch(patch: str, width: int) -> list[Text]:
    """Draw the diffs of several files, each under its name and its count of lines."""
    rows: list[Text] = []
    for diff in filter(None, _FILE_START.split(patch)):
        header, hunks = _split(diff)
        signs = [source[:1] for _, _, sources in hunks for source in sources]
        title = line((_name(header), "bold"))
        if hunks:
            title = line(title, (f" +{signs.count('+')}", GOOD), (f" -{signs.count('-')}", BAD))
        rows += [Text(), *wrap(title, width)]
        for fact in header[1:]:  # a new file, a mode, a binary file
            if not fact.startswith(("--- ", "+++ ")):
                rows += wrap((fact, DIM), width, "  ")
        rows += of_file(diff, width, "  ")
    return rows[1:]


def _split(diff: str) -> tuple[list[str], list[tuple[int, int, list[str]]]]:
    """Return a diff's header, and each hunk's first old and new line numbers and its lines."""
    header: list[str] = []
    hunks: list[tuple[int, int, list[str]]] = []
    for source in diff.replace("\r\n", "\n").removesuffix("\n").split("\n"):
        if start := _HUNK.match(source):
            hunks.append((int(start[1]), int(start[2]), []))
        elif hunks:
            hunks[-1][2].append(source)
        else:
            header.append(source)
    return header, hunks


def _name(header: list[str]) -> str:
    """Return the name of the file that a diff is about, or else the diff's first line."""
    for source in reversed(header):
        if source.startswith(("--- ", "+++ ")) and source[4:] != "/dev/null":
            return re.sub(r'^("?)[ab]/', r"\1", source[4:].rstrip("\t"))
    return re.sub(r"^diff --git a/(.*) b/\1$", r"\1", header[0]).removeprefix("# ")


def _colour(sources: list[str], name: str) -> list[Text]:
    """Colour a hunk's lines. What is removed is all red, and what is unchanged is dim."""
    new_side = [source[1:] for source in sources if source[:1] in "+ "]
    coloured = iter(highlight.of_file(new_side, name))
    codes = []
    for source in sources:
        sign = source[:1]
        code = next(coloured, None) if sign in "+ " else None
        if code is None:
            code = line((source[1:], {"+": GOOD, "-": BAD}.get(sign, DIM)))
        elif sign != "+":
            code.stylize(DIM)
        codes.append(code)
    return codes
