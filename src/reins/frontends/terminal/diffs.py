"""Draws unified diffs, with each line's number in its file and the colours of its language."""

from typing import TYPE_CHECKING

from rich.text import Text

from reins.core.diffs import NAME_LINES, FileDiff, parse_diff
from reins.core.lazy import LazyModule
from reins.frontends.terminal.paint import BAD, DIM, GOOD, fold, line, wrap

if TYPE_CHECKING:
    from reins.frontends.terminal import highlight
else:
    highlight = LazyModule("reins.frontends.terminal.highlight")  # it loads Pygments

_GUTTERS = {"+": f"bold {GOOD}", "-": BAD}


def draw(diff: str, width: int, margin: str | Text = "", *, named: bool = False) -> list[Text]:
    """Draw a diff. Each file's name stands above its lines, if `named` or there are several."""
    files = parse_diff(diff)
    if len(files) == 1 and not named:
        return _numbered(files[0], width, line(margin))
    rows: list[Text] = []
    for file in files:
        rows += [line(margin), *wrap(_title(file), width, margin, margin)]
        indent = line(margin, "  ")
        for fact in file.header[1:]:  # a new file, a mode, a binary file
            if not fact.startswith(NAME_LINES):
                rows += wrap((fact, DIM), width, indent, indent)
        rows += _numbered(file, width, indent)
    return rows[1:]


def _title(file: FileDiff) -> Text:
    signs = [source[0] for source in file.changes]
    if not signs:
        return line((file.name, "bold"))
    added, removed = signs.count("+"), signs.count("-")
    return line((file.name, "bold"), (f" +{added}", GOOD), (f" -{removed}", BAD))


def _numbered(file: FileDiff, width: int, margin: Text) -> list[Text]:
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
