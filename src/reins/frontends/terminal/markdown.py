"""Markdown as it streams. A line is laid out once, when it ends, and nothing later can move it.

Only a table waits for its last row, because the widths of its columns depend on all of them.
"""

import re
from functools import cache

from markdown_it import MarkdownIt
from rich.text import Text

from reins.frontends.terminal.paint import ACCENT, DIM, line, wrap

_FENCE = re.compile(r"(\s*(?:[-*+] |\d+[.)] )?)(`{3,}|~{3,})\s*([^`\s]*)[^`]*")
_HEADING = re.compile(r"(#{1,6}) +(.*)")
_RULE = re.compile(r" {0,3}([-*_=])( ?\1){2,} *")
_LEAD = re.compile(r"( *)((?:> ?)*)([-*+] +|\d{1,9}[.)] +)?")
_CELL_EDGE = re.compile(r"(?<!\\)\|")
_TABLE_RULE = re.compile(r"[\s|:]*-[\s|:-]*")
_MARKS = {"strong": "bold", "em": "italic", "s": "strike", "link": "underline"}
_MAX_LINE_LENGTH = 4_000  # characters of one line that are parsed, or shown while it grows


class MarkdownStream:
    """Turns one reply's Markdown, given piece by piece, into rows."""

    def __init__(self, style: str = "") -> None:
        self._style = style
        self._partial = ""
        self._table: list[str] = []
        self._fence = ""  # the marks that opened the current code block
        self._indent = 0
        self._language = ""
        self._code: list[str] = []

    def feed(self, text: str, width: int) -> list[Text]:
        """Take the next piece of text, and return the rows that it finishes."""
        *whole, self._partial = (self._partial + text).split("\n")
        rows = []
        for source in whole:
            rows += self._finish_line(source.removesuffix("\r"), width)
        return self._apply_style(rows)

    def finish(self, width: int) -> list[Text]:
        """Return the rows of whatever is left when the text ends."""
        rows = []
        if self._partial:
            rows = self.feed("\n", width)
        return rows + self._apply_style(self._end_table(width))

    def preview(self, width: int) -> list[Text]:
        """Return rows for the text that has come but is not finished yet."""
        rows = [line((source[:width], DIM)) for source in self._table[-20:]]
        partial = self._partial[-_MAX_LINE_LENGTH:]
        if partial and self._fence:
            rows += wrap(partial, width)
        elif partial:
            rows += _prose(partial, width)
        return self._apply_style(rows)

    def _apply_style(self, rows: list[Text]) -> list[Text]:
        if self._style:
            for row in rows:
                row.stylize(self._style)
        return rows

    def _finish_line(self, source: str, width: int) -> list[Text]:
        if self._fence:
            return [self._code_row(source)]
        if source.lstrip().startswith("|"):
            self._table.append(source)
            return []
        rows = self._end_table(width)
        if fence := _FENCE.fullmatch(source[:_MAX_LINE_LENGTH]):
            lead, self._fence, self._language = fence.groups()
            self._indent, self._code = len(lead), []
            return [*rows, line(lead.lstrip(), (f"── {self._language}".rstrip(), DIM))]
        return rows + _prose(source, width)

    def _code_row(self, source: str) -> Text:
        """Draw a line of a code block. It has no margin and no wrapping, so it can be copied."""
        from reins.frontends.terminal.highlight import last_line  # it loads Pygments

        marks = source.strip()
        indent = len(source) - len(source.lstrip(" "))
        closes = marks.startswith(self._fence) and not marks.strip(self._fence[0])
        if closes and indent < self._indent + 4:
            self._fence = ""
            return line(("──", DIM))
        self._code.append(source[min(indent, self._indent) :])
        return last_line(self._code, self._language)

    def _end_table(self, width: int) -> list[Text]:
        sources, self._table = self._table, []
        if len(sources) > 1 and _TABLE_RULE.fullmatch(sources[1][:_MAX_LINE_LENGTH]):
            return _table([sources[0], *sources[2:]], width)
        return [row for source in sources for row in _prose(source, width)]


def _prose(source: str, width: int) -> list[Text]:
    """Draw a line outside code and tables: a heading, a rule, a list item, a quote or text."""
    if heading := _HEADING.fullmatch(source):
        title = _inline(heading[2])
        title.stylize("bold underline" if heading[1] == "#" else "bold")
        return wrap(title, width)
    if _RULE.fullmatch(source[:_MAX_LINE_LENGTH]):
        return [line(("─" * min(width, 24), DIM))]
    lead = _LEAD.match(source)
    assert lead
    indent, marker = lead[1][: width // 2], (lead[3] or "").strip()
    margin = line(indent, ("│ " * min(lead[2].count(">"), 4), DIM))
    if marker in ("-", "*", "+"):
        marker = "• "
    elif marker:
        marker += " "
    body = source[lead.end() :]
    is_indented_code = len(indent) >= 4 and not marker and "`" not in body
    text = line(body) if is_indented_code else _inline(body)
    return wrap(text, width, line(margin, marker), line(margin, " " * len(marker)))


@cache
def _parser() -> MarkdownIt:
    # With no HTML, `List<String>` is shown as it was written.
    return MarkdownIt("commonmark", {"html": False}).enable("strikethrough")


def _inline(source: str) -> Text:
    """Style the bold, italics, code and links within a line."""
    if len(source) > _MAX_LINE_LENGTH:
        return line(source)
    text, address = Text(), ""
    opened: list[int] = []
    for token in _parser().parseInline(source)[0].children or ():
        kind, _, edge = token.type.rpartition("_")
        if token.markup == "__":  # far more often __init__.py than bold
            text.append("__")
        elif edge == "open":
            opened.append(len(text))
            address = str(token.attrs.get("href", address))
        elif edge == "close":
            text.stylize(_MARKS[kind], start := opened.pop())
            if kind == "link" and text.plain[start:] != address:  # a link never hides its target
                text.append_text(line((f" ({address})", DIM)))
        elif token.type == "image":
            text.append_text(line(token.content, (f" ({token.attrs['src']})", DIM)))
        else:
            text.append_text(line((token.content, ACCENT if kind == "code" else "")))
    return text


def _table(sources: list[str], width: int) -> list[Text]:
    cells = [_cells(source) for source in sources]
    columns = max(map(len, cells))
    cells = [row + [Text()] * (columns - len(row)) for row in cells]
    widths = [max(row[column].cell_len for row in cells) for column in range(columns)]
    if len(cells) > 1 and sum(widths) + 2 * (columns - 1) > width:
        return _table_as_list(cells, width)
    rows = [_table_row(row, widths) for row in cells]
    rows[0].stylize("bold")
    return [rows[0], line(("  ".join("─" * n for n in widths), DIM)), *rows[1:]]


def _table_row(cells: list[Text], widths: list[int]) -> Text:
    padded = (line(cell, " " * (n - cell.cell_len)) for cell, n in zip(cells, widths, strict=True))
    row = Text("  ").join(padded)
    row.rstrip()
    return row


def _cells(source: str) -> list[Text]:
    cells = _CELL_EDGE.split(source.strip().removeprefix("|").removesuffix("|"))
    return [_inline(cell.strip().replace("\\|", "|")) for cell in cells]


def _table_as_list(cells: list[list[Text]], width: int) -> list[Text]:
    """Draw a table that is too wide as a list, with one item for each row."""
    rows = []
    for record in cells[1:]:
        for column, (name, value) in enumerate(zip(cells[0], record, strict=True)):
            rows += wrap(line((f"{name.plain}: ", DIM), value), width, "  " if column else "• ")
    return rows
