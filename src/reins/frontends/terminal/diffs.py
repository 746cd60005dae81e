"""Draws unified diffs, with each line's number in its file and the colours of its language."""

import re
from typing import TYPE_CHECKING

from msgspec import Struct
from rich.text import Text

from reins.core.lazy import LazyModule
from reins.frontends.terminal.paint import BAD, DIM, GOOD, fold, line, wrap

if TYPE_CHECKING:
    from reins.frontends.terminal import highlight
else:
    highlight = LazyModule("reins.frontends.terminal.highlight")  # it loads Pygments

_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))?")
_NAMES = ("--- ", "+++ ")
_FIRST_LINES = ("diff --git ", "# ")  # `#` names a file that has no diff
_GUTTERS = {"+": f"bold {GOOD}", "-": BAD}


class _Hunk(Struct):
    old: int  # the number of its first line, before the change and after
    new: int
    lines: list[str] = []


class _File(Struct):
    header: list[str] = []
    hunks: list[_Hunk] = []

    @property
    def name(self) -> str:
        for source in reversed(self.header):
            if source.startswith(_NAMES) and source[4:] != "/dev/null":
                return re.sub(r'^("?)[ab]/', r"\1", source[4:].rstrip("\t"))
        first = "".join(self.header[:1])
        return re.sub(r"^diff --git a/(.*) b/\1$", r"\1", first).removeprefix("# ")


def draw(diff: str, width: int, margin: str | Text = "", *, named: bool = False) -> list[Text]:
    """Draw a diff. Each file's name stands above its lines, if `named` or there are several."""
    files = _parse(diff)
    if len(files) == 1 and not named:
        return _numbered(files[0], width, line(margin))
    rows: list[Text] = []
    for file in files:
        rows += [line(margin), *wrap(_title(file), width, margin, margin)]
        indent = line(margin, "  ")
        for fact in file.header[1:]:  # a new file, a mode, a binary file
            if not fact.startswith(_NAMES):
                rows += wrap((fact, DIM), width, indent, indent)
        rows += _numbered(file, width, indent)
    return rows[1:]


def _parse(diff: str) -> list[_File]:
    """Split a diff by its hunks' counts, since a removed line may look like a header."""
    files: list[_File] = []
    left = 0  # of the open hunk's lines, old and new together
    for source in filter(None, diff.replace("\r\n", "\n").split("\n")):
        if left > 0 or (source[0] == "\\" and files and files[-1].hunks):
            files[-1].hunks[-1].lines.append(source)
            left -= (source[0] in "- ") + (source[0] in "+ ")
        elif files and (start := _HUNK.match(source)):
            files[-1].hunks.append(_Hunk(int(start[1]), int(start[3])))
            left = int(start[2] or 1) + int(start[4] or 1)
        elif not files or files[-1].hunks or source.startswith(_FIRST_LINES):
            files.append(_File([source]))
        else:
            files[-1].header.append(source)
    return files


def _title(file: _File) -> Text:
    signs = [source[0] for hunk in file.hunks for source in hunk.lines]
    if not signs:
        return line((file.name, "bold"))
    added, removed = signs.count("+"), signs.count("-")
    return line((file.name, "bold"), (f" +{added}", GOOD), (f" -{removed}", BAD))


def _numbered(file: _File, width: int, margin: Text) -> list[Text]:
    last = max((max(hunk.old, hunk.new) + len(hunk.lines) for hunk in file.hunks), default=0)
    digits = len(str(last))
    rows: list[Text] = []
    for hunk in file.hunks:
        if rows:
            rows.append(line(margin, ("⋮".rjust(digits), DIM)))
        old, new = hunk.old, hunk.new
        for source, code in zip(hunk.lines, _colour(hunk.lines, file.name), strict=True):
            sign = source[0]
            number = {"-": old, "\\": ""}.get(sign, new)
            first = line(margin, (f"{number:>{digits}} {sign} ", _GUTTERS.get(sign, DIM)))
            rows += fold(code, width, first, line(margin, " " * (digits + 3)))
            old += sign in "- "
            new += sign in "+ "
    return rows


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
