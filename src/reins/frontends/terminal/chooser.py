"""A menu while it is on the inline screen: its rows, and what each key does to it."""

import asyncio

from rich.text import Text

from reins.frontends.terminal.paint import ACCENT, DIM, clip, line, wrap
from reins.frontends.terminal.screen import Menu

NEXT_KEY_DELAY = 0.3  # seconds in which a key may turn out to begin a word


class Chooser:
    """The state of an open menu. `outcome` is set when it closes."""

    def __init__(self, menu: Menu) -> None:
        self.menu = menu
        # An option's index, None for Esc, or what was typed at a question and is no answer.
        self.outcome: asyncio.Future[int | str | None] = asyncio.get_running_loop().create_future()
        self.closed_by_itself = False  # after one key, so its Enter may yet come
        self._typed = ""
        # A question has no default, so that an Enter meant for a message approves nothing.
        self._default = None if menu.keys else 0
        self._selected = self._default

    def move(self, step: int) -> None:
        if not (matches := self._matches()):
            return
        if self._selected is None:  # Down starts at the first option, and Up at the last
            self._selected = min(step, 0) % len(matches)
        else:
            self._selected = (self._selected + step) % len(matches)

    def type(self, text: str) -> None:
        """Take typed text: as a search in a list, or as the answer to a question.

        A question takes an option's letter or number, or a word such as "yes" and then Enter.
        """
        self._typed += text
        typed = self._typed.lower()
        if not self.menu.keys:
            self._selected = 0
        elif (index := self.menu.index_of(typed)) is not None:
            self._selected = index
            if len(typed) == 1:  # not at once: the "a" of "actually" must not save a rule
                loop = asyncio.get_running_loop()
                loop.call_later(NEXT_KEY_DELAY, self._accept_key, self._typed)
        elif len(typed) == 1 and typed.isdigit():  # meant for an option, and so for no message
            self.erase()
        elif self.menu.begins_answer(typed):
            self._selected = None
        else:
            self.close(self._typed)

    def erase(self) -> None:
        self._typed, self._selected = self._typed[:-1], self._default

    def _accept_key(self, typed: str) -> None:
        if typed == self._typed and not self.outcome.done():
            self.closed_by_itself = True
            self.accept()

    def accept(self) -> None:
        if self._selected is not None and (matches := self._matches()):
            self.close(matches[self._selected])

    def close(self, outcome: int | str | None = None) -> None:
        if not self.outcome.done():
            self.outcome.set_result(outcome)

    def rows(self, width: int, height: int) -> list[Text]:
        menu, matches = self.menu, self._matches()
        rows = wrap(line((menu.title, "bold"), " ", (self._search, ACCENT)), width)
        room = len(matches)
        if not menu.keys:
            room = max(min(height - 4, 10), 1)
        first = max(0, min((self._selected or 0) - room // 2, len(matches) - room))
        for place, index in list(enumerate(matches))[first : first + room]:
            mark, style = "  ", ""
            if place == self._selected:
                mark, style = "› ", ACCENT
            label = (menu.options[index], style)
            if menu.keys:  # never cut: it may name a rule that will be saved
                key = (f"{menu.keys[index]}  ", f"bold {ACCENT}")
                rows += wrap(label, width, line((mark, style), key))
            else:
                rows.append(clip(line((mark, style), label), width))
        if menu.keys:
            return rows
        position = "no match"
        if matches:
            position = f"{(self._selected or 0) + 1} of {len(matches)}"
        hint = f"  {position} · type to search · Enter picks · Esc goes back"
        return [*rows, clip(line((hint, DIM)), width)]

    @property
    def _search(self) -> str:
        if self.menu.keys:
            return ""
        return self._typed

    def _matches(self) -> list[int]:
        """Return the indexes of the options that hold every word of the search."""
        words = self._search.lower().split()
        options = enumerate(self.menu.options)
        return [n for n, option in options if all(word in option.lower() for word in words)]
