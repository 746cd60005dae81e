"""A menu while it is on the inline screen: its rows, and what each key does to it."""

import asyncio

from rich.text import Text

from reins.frontends.terminal.paint import ACCENT, DIM, clip, line, wrap
from reins.frontends.terminal.screen import Menu


class Chooser:
    def __init__(self, menu: Menu) -> None:
        self.menu = menu
        # An option's index, None for Esc, or the text of a key that was pressed at a question.
        self.outcome: asyncio.Future[int | str | None] = asyncio.get_running_loop().create_future()
        self._search = ""
        # A question has no default, so that an Enter meant for a message approves nothing.
        self._at = None if menu.keys else 0

    def move(self, step: int) -> None:
        if matches := self._matches():
            self._at = (min(step, 0) if self._at is None else self._at + step) % len(matches)

    def type(self, text: str) -> None:
        if self.menu.keys:
            self.close(text)
        else:
            self._search, self._at = self._search + text, 0

    def erase(self) -> None:
        if self._search:
            self._search, self._at = self._search[:-1], 0

    def accept(self) -> None:
        if self._at is not None and (matches := self._matches()):
            self.close(matches[self._at])

    def close(self, outcome: int | str | None = None) -> None:
        if not self.outcome.done():
            self.outcome.set_result(outcome)

    def rows(self, width: int, height: int) -> list[Text]:
        menu, matches = self.menu, self._matches()
        rows = wrap(line((menu.title, "bold"), " ", (self._search, ACCENT)), width)
        room = len(matches) if menu.keys else max(min(height - 4, 10), 1)
        first = max(0, min((self._at or 0) - room // 2, len(matches) - room))
        for place, index in list(enumerate(matches))[first : first + room]:
            mark, style = ("› ", ACCENT) if place == self._at else ("  ", "")
            label = (menu.options[index], style)
            if menu.keys:  # never cut: it may name a rule that will be saved
                key = (f"{menu.keys[index]}  ", f"bold {ACCENT}")
                rows += wrap(label, width, line((mark, style), key))
            else:
                rows.append(clip(line((mark, style), label), width))
        if menu.keys:
            return rows
        place_in = f"{(self._at or 0) + 1} of {len(matches)}" if matches else "no match"
        hint = f"  {place_in} · type to search · Enter picks · Esc goes back"
        return [*rows, clip(line((hint, DIM)), width)]

    def _matches(self) -> list[int]:
        words = self._search.lower().split()
        options = enumerate(self.menu.options)
        return [n for n, option in options if all(word in option.lower() for word in words)]
