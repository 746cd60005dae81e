"""Styled lines, and the page that they are printed on.

Styles name only the terminal's own colours, and never white, black, yellow or a background, so
light and dark themes both work with nothing to detect. Colour alone never carries a meaning.
"""

import os
from collections.abc import Callable, Iterable

from rich.cells import chop_cells
from rich.color import ColorSystem
from rich.console import Console
from rich.text import Text

from reins.core.text import count, printable

DIM, ACCENT, GOOD, BAD, WARNING = "dim", "cyan", "green", "red", "magenta"

Part = str | tuple[str, str] | Text

_console = Console(force_terminal=True)  # it only measures and wraps


def line(*parts: Part) -> Text:
    """Everything shown is made here, so that text from a file or a model stays text."""
    text = Text()
    for part in parts:
        if isinstance(part, Text):
            text.append_text(part)
        else:
            words, style = (part, "") if isinstance(part, str) else part
            text.append(printable(words).expandtabs(4), style)
    return text


def wrap(body: Part, width: int, first: Part = "", rest: Part | None = None) -> list[Text]:
    """Rows of at most `width` cells. `first` leads the first row and `rest` the others."""
    lead = line(first)
    hang = line(" " * lead.cell_len if rest is None else rest)
    rows = line(body).wrap(_console, max(width - lead.cell_len, 8))
    for row in rows:
        row.rstrip()
    return [line(hang if number else lead, row) for number, row in enumerate(rows)]


def fold(source: str, style: str, width: int, first: Part, rest: Part) -> list[Text]:
    """As `wrap`, for code: every space is kept."""
    room, source = max(width - line(first).cell_len, 8), line(source).plain
    rows: list[Text] = []
    start = 0
    while start < len(source) or not rows:
        piece = next(iter(chop_cells(source[start : start + 2 * room], room)), "")
        end = start + len(piece)
        if end < len(source):  # break after a space, if one is near
            end = source.rfind(" ", start + len(piece) * 3 // 4, end) + 1 or end
        end = max(end, start + 1)
        rows.append(line(rest if rows else first, (source[start:end], style)))
        start = end
    return rows


def clip(text: Text, width: int) -> Text:
    """One row."""
    row = text.copy()
    row.plain = row.plain.replace("\n", " ")
    row.truncate(width, overflow="ellipsis")
    return row


def head(rows: list[Text], most: int, hint: str = "") -> list[Text]:
    if len(rows) <= most + 1:
        return rows
    return [*rows[:most], line((f"  … {count(len(rows) - most, 'more line')}{hint}", DIM))]


def colour_is_off() -> bool:
    return bool(os.environ.get("NO_COLOR"))


def ansi(rows: Iterable[Text]) -> str:
    pieces = []
    for segment in Text("\n").join(rows).render(_console):
        style = segment.style
        if style and colour_is_off():
            style = style.without_color
        text = segment.text
        pieces.append(style.render(text, color_system=ColorSystem.STANDARD) if style else text)
    return "".join(pieces)


class Page:
    """What has been printed stays as it is. Blocks are parted by exactly one empty row."""

    def __init__(self, write: Callable[[list[Text]], None]) -> None:
        self._write = write
        self._wants_gap = False
        self.after_gap = True

    @property
    def width(self) -> int:
        """Without the last column, which some terminals wrap at."""
        return terminal_size().columns - 1

    def gap(self) -> None:
        self._wants_gap = True

    def add(self, rows: list[Text]) -> None:
        if rows:
            self._write([Text(), *rows] if self._wants_gap and not self.after_gap else rows)
            self._wants_gap, self.after_gap = False, not rows[-1].plain

    def block(self, rows: list[Text]) -> None:
        if rows:
            self.gap()
            self.add(rows)
            self.gap()

    def say(self, text: str, style: str = "") -> None:
        """Wrapped rows keep their line's indent."""
        rows = []
        for words in text.split("\n"):
            indent = " " * min(len(words) - len(words.lstrip(" ")), self.width // 2)
            rows += wrap((words.lstrip(" "), style), self.width, indent)
        self.block(rows)

    @property
    def gap_is_due(self) -> bool:
        return self._wants_gap and not self.after_gap


def terminal_size() -> os.terminal_size:
    try:
        columns, rows = os.get_terminal_size(0)
    except OSError:  # the terminal has gone
        columns = rows = 0
    return os.terminal_size((columns or 80, rows or 24))
