"""Lays out the inline screen's live region, the rows at the bottom that are redrawn.

From the top: what is under way, then a menu or the input, then the status line.
"""

import time
from collections.abc import Callable

from prompt_toolkit.filters import Condition, has_completions, is_searching
from prompt_toolkit.formatted_text import ANSI, StyleAndTextTuples
from prompt_toolkit.layout import (
    BufferControl,
    ConditionalContainer,
    Container,
    Dimension,
    FormattedTextControl,
    HSplit,
    Layout,
    VerticalAlign,
    Window,
)
from prompt_toolkit.layout.processors import (
    AfterInput,
    ConditionalProcessor,
    HighlightIncrementalSearchProcessor,
    TabsProcessor,
)
from prompt_toolkit.widgets import SearchToolbar
from rich.text import Text

from reins.frontends.terminal.input_area import InputArea
from reins.frontends.terminal.paint import ACCENT, DIM, ansi, clip, line, terminal_size, wrap

_MAX_COMPLETION_ROWS = 6


def layout(area: InputArea) -> tuple[Layout, Window, Window]:
    """Return the layout, the input's window and the menu's. One of the two has the focus."""
    menu_is_open = Condition(lambda: area.chooser is not None)
    search = SearchToolbar(backward_search_prompt="  search: ", ignore_case=True)
    placeholder = AfterInput(lambda: ANSI(ansi([line((area.placeholder(), DIM))])))
    entry = Window(
        BufferControl(
            area.draft,
            search_buffer_control=search.control,
            preview_search=True,
            input_processors=[
                HighlightIncrementalSearchProcessor(),
                TabsProcessor(char1=" ", char2=" "),
                ConditionalProcessor(
                    placeholder, Condition(lambda: not area.draft.text) & ~is_searching
                ),
            ],
        ),
        get_line_prefix=_line_prefix,
        wrap_lines=True,
        dont_extend_height=True,
        height=lambda: Dimension(min=1, max=_max_rows()),
    )
    menu = _window(lambda width: _menu_rows(area, width), focusable=True)
    parts: list[Container] = [
        _window(lambda width: _rows_above_input(area, width)),
        ConditionalContainer(menu, menu_is_open),
        ConditionalContainer(entry, ~menu_is_open),
        search.container,
        ConditionalContainer(_window(lambda width: _completion_rows(area, width)), has_completions),
        ConditionalContainer(_window(lambda width: _status_rows(area, width)), ~has_completions),
    ]
    return Layout(HSplit(parts, align=VerticalAlign.TOP), entry), entry, menu


def menu_height() -> int:
    return terminal_size().lines - 4


def _max_rows() -> int:
    """Return how many rows the input, or the live output above it, may take.

    The region must fit on the screen: a row that scrolls off cannot be drawn again.
    """
    return max(min((terminal_size().lines - 8) // 2, 12), 1)


def _window(source: Callable[[int], list[Text]], focusable: bool = False) -> Window:
    """Return a window that shows the rows that `source` gives for the terminal's width."""
    control = FormattedTextControl(
        lambda: ANSI(ansi(source(terminal_size().columns - 1))),
        focusable=focusable,
        show_cursor=False,
    )
    return Window(control, dont_extend_height=True)


def _line_prefix(row: int, wraps: int) -> StyleAndTextTuples:
    if row or wraps:
        return [("", "  ")]
    return [("bold ansicyan", "› ")]


def _rows_above_input(area: InputArea, width: int) -> list[Text]:
    if area.chooser:
        return [Text()]
    if area.reply:
        return [Text(), *wrap((area.question, "bold"), width)]
    live = area.controls.live(width)[-_max_rows() :]
    return [*live, Text(), *area.controls.progress(width)]


def _status_rows(area: InputArea, width: int) -> list[Text]:
    text, until = area.hint
    if time.monotonic() < until:
        return [clip(line("  ", text), width)]
    return area.controls.status(width)


def _menu_rows(area: InputArea, width: int) -> list[Text]:
    if area.chooser is None:
        return []
    return area.chooser.rows(width, menu_height())


def _completion_rows(area: InputArea, width: int) -> list[Text]:
    if (state := area.draft.complete_state) is None:
        return []
    first = max(0, (state.complete_index or 0) - _MAX_COMPLETION_ROWS + 1)
    shown = state.completions[first : first + _MAX_COMPLETION_ROWS]
    column = max((len(completion.display_text) for completion in shown), default=0)
    rows = []
    for completion in shown:
        style = "reverse" if completion is state.current_completion else ACCENT
        name, about = completion.display_text, completion.display_meta_text
        gap = " " * (column - len(name) + 2)
        rows.append(clip(line("  ", (name, style), gap, (about, DIM)), width))
    more = len(state.completions) - first - len(shown)
    if more > 0:
        rows.append(line((f"  … {more} more", DIM)))
    return rows
