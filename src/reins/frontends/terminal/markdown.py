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
_LONGEST = 4_000  # characters of one line that are parsed, or shown while it grows


class MarkdownStream:
    def __init__(self, style: str = "") -> None:
        self._style = style
        self._partial = ""
        self._table: list[str] = []
        self._fence = ""  # the marks that opened the current code block
        self._indent = 0
        self._language = ""
        self._code: list[str] = []

    def feed(self, text: str, width: int) -> list[Text]:
        """The rows that this piece finishes."""
        *whole, self._partial = (self._partial + text).split("\n")
        rows = [row for source in whole for row in self._take(source.removesuffix("\r"), width)]
        return self._styled(rows)

    def finish(self, width: int) -> list[Text]:
        rows = self.feed("\n", width) if self._partial else []
        return rows + self._styled(self._end_table(width))

    def preview(self, width: int) -> list[Text]:
        """What has come and is not finished."""
        rows = [line((source[:width], DIM)) for source in self._table[-20:]]
        if partial := self._partial[-_LONGEST:]:
            rows += wrap(partial, width) if self._fence else _prose(partial, width)
        return self._styled(rows)

    def _styled(self, rows: list[Text]) -> list[Text]:
        for row in rows if self._style else ():
            row.stylize(self._style)
        return rows

    def _take(self, source: str, width: int) -> list[Text]:
        if self._fence:
            return [self._code_row(source)]
        if source.lstrip().startswith("|"):
            self._table.append(source)
            return []
        rows = self._end_table(width)
        if fence := _FENCE.fullmatch(source[:_LONGEST]):
            lead, self._fence, self._language = fence.groups()
            self._indent, self._code = len(lead), []
            return [*rows, line(lead.lstrip(), (f"── {self._language}".rstrip(), DIM))]
        return rows + _prose(source, width)

    def _code_row(self, source: str) -> Text:
        """It has no margin and is left for the terminal to wrap, so that it can be copied."""
        from reins.frontends.terminal.highlight import last_line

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
        if len(sources) > 1 and _TABLE_RULE.fullmatch(sources[1][:_LONGEST]):
            return _table([sources[0], *sources[2:]], width)
        return [row for source in sources for row in _prose(source, width)]


def _prose(source: str, width: int) -> list[Text]:
    if heading := _HEADING.fullmatch(source):
        title = _inline(heading[2])
        title.stylize("bold underline" if heading[1] == "#" else "bold")
        return wrap(title, width)
    if _RULE.fullmatch(source[:_LONGEST]):
        return [line(("─" * min(width, 24), DIM))]
    lead = _LEAD.match(source)
    assert lead
    indent, marker = lead[1][: width // 2], (lead[3] or "").strip()
    margin = line(indent, ("│ " * min(lead[2].count(">"), 4), DIM))
    marker = "" if not marker else "• " if marker in "-*+" else f"{marker} "
    body = source[lead.end() :]
    text = line(body) if len(indent) >= 4 and not marker and "`" not in body else _inline(body)
    return wrap(text, width, line(margin, marker), line(margin, " " * len(marker)))


@cache
def _parser() -> MarkdownIt:
    # With no HTML, `List<String>` is shown as it was written.
    return MarkdownIt("commonmark", {"html": False}).enable("strikethrough")


def _inline(source: str) -> Text:
    if len(source) > _LONGEST:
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
    cells = [
        [_inline(cell.strip().replace("\\|", "|")) for cell in _cells(source)] for source in sources
    ]
    columns = max(map(len, cells))
    cells = [row + [Text()] * (columns - len(row)) for row in cells]
    widths = [max(row[column].cell_len for row in cells) for column in range(columns)]
    if len(cells) > 1 and sum(widths) + 2 * (columns - 1) > width:
        return _records(cells, width)
    rows = [_table_row(row, widths) for row in cells]
    rows[0].stylize("bold")
    return [rows[0], line(("  ".join("─" * n for n in widths), DIM)), *rows[1:]]


def _table_row(cells: list[Text], widths: list[int]) -> Text:
    padded = (line(cell, " " * (n - cell.cell_len)) for cell, n in zip(cells, widths, strict=True))
    row = Text("  ").join(padded)
    row.rstrip()
    return row


def _cells(source: str) -> list[str]:
    return _CELL_EDGE.split(source.strip().removeprefix("|").removesuffix("|"))


def _records(cells: list[list[Text]], width: int) -> list[Text]:
    """A table that is too wide becomes a list, an item a row."""
    rows = []
    for record in cells[1:]:
        for column, (name, value) in enumerate(zip(cells[0], record, strict=True)):
            rows += wrap(line((f"{name.plain}: ", DIM), value), width, "  " if column else "• ")
    return rows
