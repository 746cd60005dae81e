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

Part = str | tuple[str, str] | Text  # a tuple is text and its style

_console = Console(force_terminal=True)  # it only measures and wraps


def line(*parts: Part) -> Text:
    """Join parts into one styled line, with control characters made visible.

    Everything shown is made here, so that text from a file or a model stays text.
    """
    text = Text()
    for part in parts:
        if isinstance(part, Text):
            text.append_text(part)
        elif isinstance(part, str):
            text.append(printable(part).expandtabs(4))
        else:
            words, style = part
            text.append(printable(words).expandtabs(4), style)
    return text


def wrap(body: Part, width: int, first: Part = "", rest: Part | None = None) -> list[Text]:
    """Wrap text into rows of at most `width`. `first` leads the first row and `rest` the others."""
    lead = line(first)
    if rest is None:
        rest = " " * lead.cell_len
    rows = line(body).wrap(_console, max(width - lead.cell_len, 8))
    for row in rows:
        row.rstrip()
    return [line(rest if number else lead, row) for number, row in enumerate(rows)]


def fold(code: Part, width: int, first: Part, rest: Part) -> list[Text]:
    """Wrap a line of code as `wrap` does text, but keep every space."""
    text = line(code)
    room, source = max(width - line(first).cell_len, 8), text.plain
    rows: list[Text] = []
    start = 0
    while start < len(source) or not rows:
        piece = next(iter(chop_cells(source[start : start + 2 * room], room)), "")
        end = start + len(piece)
        if end < len(source):  # break after a space, if one is near
            end = source.rfind(" ", start + len(piece) * 3 // 4, end) + 1 or end
        end = max(end, start + 1)
        rows.append(line(rest if rows else first, text[start:end]))
        start = end
    return rows


def clip(text: Text, width: int) -> Text:
    """Cut text to one row, with an ellipsis if it was longer."""
    row = text.copy()
    row.plain = row.plain.replace("\n", " ")
    row.truncate(width, overflow="ellipsis")
    return row


def first_rows(rows: list[Text], limit: int) -> list[Text]:
    """Keep the first `limit` rows, and add one that says how many were left out."""
    if len(rows) <= limit + 1:
        return rows
    return [*rows[:limit], line((f"  … {count(len(rows) - limit, 'more line')}", DIM))]


def colour_is_off() -> bool:
    return bool(os.environ.get("NO_COLOR"))


def ansi(rows: Iterable[Text]) -> str:
    """Turn rows into text with the escape sequences for their styles."""
    pieces = []
    for segment in Text("\n").join(rows).render(_console):
        style = segment.style
        if style and colour_is_off():
            style = style.without_color
        if style:
            pieces.append(style.render(segment.text, color_system=ColorSystem.STANDARD))
        else:
            pieces.append(segment.text)
    return "".join(pieces)


class Page:
    """Prints finished rows, which never change again, with exactly one empty row between blocks."""

    def __init__(self, write: Callable[[list[Text]], None]) -> None:
        self._write = write
        self._wants_gap = False
        self.after_gap = True

    @property
    def width(self) -> int:
        """The usable width. It leaves out the last column, which some terminals wrap at."""
        return terminal_size().columns - 1

    def gap(self) -> None:
        """Ask for an empty row before whatever is printed next."""
        self._wants_gap = True

    def add(self, rows: list[Text]) -> None:
        if rows:
            if self.gap_is_due:
                rows = [Text(), *rows]
            self._write(rows)
            self._wants_gap, self.after_gap = False, not rows[-1].plain

    def block(self, rows: list[Text]) -> None:
        """Print rows with an empty row on each side."""
        if rows:
            self.gap()
            self.add(rows)
            self.gap()

    def say(self, text: str, style: str = "") -> None:
        """Print text as a block. Wrapped rows keep their line's indent."""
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
