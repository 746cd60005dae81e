"""The live region: what is under way, then a menu or the input, then the status line."""

from collections.abc import Callable
from typing import TYPE_CHECKING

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

from reins.frontends.terminal.paint import ACCENT, DIM, ansi, clip, line, terminal_size, wrap

if TYPE_CHECKING:
    from reins.frontends.terminal.inline import InlineScreen

_COMPLETIONS = 6


def layout(screen: "InlineScreen") -> tuple[Layout, Window, Window]:
    """Also the input's window and the menu's, one of which has the focus."""
    choosing = Condition(lambda: screen.chooser is not None)
    search = SearchToolbar(backward_search_prompt="  search: ", ignore_case=True)
    hint = AfterInput(lambda: ANSI(ansi([line((screen.hint(), DIM))])))
    entry = Window(
        BufferControl(
            screen.draft,
            search_buffer_control=search.control,
            preview_search=True,
            input_processors=[
                HighlightIncrementalSearchProcessor(),
                TabsProcessor(char1=" ", char2=" "),
                ConditionalProcessor(
                    hint, Condition(lambda: not screen.draft.text) & ~is_searching
                ),
            ],
        ),
        get_line_prefix=_prefix,
        wrap_lines=True,
        dont_extend_height=True,
        height=lambda: Dimension(min=1, max=_share_of_rows()),
    )
    menu = _rows(lambda width: _menu(screen, width), focusable=True)
    parts: list[Container] = [
        _rows(lambda width: _above(screen, width)),
        ConditionalContainer(menu, choosing),
        ConditionalContainer(entry, ~choosing),
        search.container,
        ConditionalContainer(_rows(lambda width: _completions(screen, width)), has_completions),
        ConditionalContainer(_rows(screen.controls.status), ~has_completions),
    ]
    return Layout(HSplit(parts, align=VerticalAlign.TOP), entry), entry, menu


def _share_of_rows() -> int:
    """The region must fit on the screen: a row that scrolls off cannot be drawn again."""
    return max(min((terminal_size().lines - 8) // 2, 12), 1)


def _rows(source: Callable[[int], list[Text]], focusable: bool = False) -> Window:
    control = FormattedTextControl(
        lambda: ANSI(ansi(source(terminal_size().columns - 1))),
        focusable=focusable,
        show_cursor=False,
    )
    return Window(control, dont_extend_height=True)


def _prefix(row: int, wraps: int) -> StyleAndTextTuples:
    return [("", "  ")] if row or wraps else [("bold ansicyan", "› ")]


def _above(screen: "InlineScreen", width: int) -> list[Text]:
    if screen.chooser:
        return [Text()]
    if screen.reply:
        return [Text(), *wrap((screen.asking, "bold"), width)]
    live = screen.controls.live(width)[-_share_of_rows() :]
    return [*live, Text(), *screen.controls.progress(width)]


def _menu(screen: "InlineScreen", width: int) -> list[Text]:
    return screen.chooser.rows(width, terminal_size().lines - 4) if screen.chooser else []


def _completions(screen: "InlineScreen", width: int) -> list[Text]:
    if (state := screen.draft.complete_state) is None:
        return []
    first = max(0, (state.complete_index or 0) - _COMPLETIONS + 1)
    shown = state.completions[first : first + _COMPLETIONS]
    column = max((len(completion.display_text) for completion in shown), default=0)
    rows = []
    for completion in shown:
        style = "reverse" if completion is state.current_completion else ACCENT
        name, about = completion.display_text, completion.display_meta_text
        gap = " " * (column - len(name) + 2)
        rows.append(clip(line("  ", (name, style), gap, (about, DIM)), width))
    more = len(state.completions) - first - len(shown)
    return rows + [line((f"  … {more} more", DIM))] * (more > 0)
