"""Printing above the live region, between one drawing of it and the next."""

import os
import sys
from contextlib import suppress

from prompt_toolkit.application import Application
from prompt_toolkit.data_structures import Size
from prompt_toolkit.output.vt100 import Vt100_Output
from rich.text import Text

from reins.frontends.terminal.paint import ansi, terminal_size


class Frames(Vt100_Output):
    """prompt_toolkit's output, which also prints finished rows at the start of each frame.

    Erasing, printing and drawing go out in one write, so that nothing flickers.
    """

    def __init__(self) -> None:
        super().__init__(sys.stdout, _size, enable_cpr=False)
        self.unprinted: list[Text] = []
        self._holding = False
        self._columns = 0
        self._widths: list[int] = []  # of the live rows, down to the cursor

    def begin(self, app: Application[None]) -> None:
        """Start a frame: hold back all output, and print the rows that are waiting."""
        self._holding = True
        columns = terminal_size().columns
        if columns < self._columns:
            app.renderer.erase()
            self._erase_what_rewrapped(columns)
        self._columns = columns
        if self.unprinted:
            rows, self.unprinted = self.unprinted, []
            app.renderer.erase()
            self.write_raw(ansi(rows) + "\n")

    def end(self, app: Application[None]) -> None:
        """Write the frame, and remember the widths of its rows in case of a resize."""
        self._holding, self._widths = False, []
        self.flush()
        if screen := app.renderer.last_rendered_screen:
            cursor = screen.get_cursor_position(app.layout.current_window)
            for y in range(cursor.y):
                used = [x for x, cell in screen.data_buffer[y].items() if cell.char != " "]
                self._widths.append(max(used, default=0))
            self._widths.append(cursor.x)

    def flush(self) -> None:
        if not self._holding:
            with suppress(OSError):  # the terminal has gone, and SIGHUP is on its way
                super().flush()

    def _erase_what_rewrapped(self, columns: int) -> None:
        """Erase the extra rows that a narrowed terminal made by wrapping the live rows anew."""
        cuts_rows = "XTERM_VERSION" in os.environ and "TMUX" not in os.environ
        if not cuts_rows and (extra := sum(width // columns for width in self._widths)):
            self.write_raw("\r")
            self.cursor_up(extra)
            self.erase_down()


def _size() -> Size:
    columns, rows = terminal_size()
    return Size(rows, columns)
