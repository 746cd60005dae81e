"""A question of the model's on the inline screen: its choices, and a row for other words."""

import asyncio

from rich.text import Text

from reins.core.actions import Query
from reins.frontends.terminal import blocks
from reins.frontends.terminal.chooser import NEXT_KEY_DELAY
from reins.frontends.terminal.paint import ACCENT, DIM, clip, line, wrap


class Picker:
    """The state of an open question. `outcome` is set to the answer, or to None for Esc."""

    def __init__(self, query: Query, has_default: bool) -> None:
        self.outcome: asyncio.Future[str | None] = asyncio.get_running_loop().create_future()
        self.closed_by_itself = False
        self._query = query
        self._other = len(query.choices)  # the index of the row for the user's own words
        self._selected = 0 if has_default else self._other
        self._ticked: set[int] = set()
        self._words = ""
        self._digit = ""  # it picks its choice, unless more follows at once
        self._is_writing = False  # so digits and spaces are text

    def move(self, step: int) -> None:
        self._digit = ""
        self._selected = (self._selected + step) % (self._other + 1)
        self._is_writing = self._selected == self._other

    def type(self, text: str) -> None:
        """Take a choice's number, a space that ticks a choice, or the user's own words."""
        numbers = [str(number + 1) for number in range(self._other + 1)]
        if self._is_writing or self._digit or text not in (*numbers, " "):
            self._words += self._digit + text
            self._digit, self._selected, self._is_writing = "", self._other, True
            return
        if text != " ":
            self._selected = numbers.index(text)
        if self._selected == self._other:
            self._is_writing = True
        elif self._query.multiple:
            self._ticked ^= {self._selected}
        elif text != " ":
            self._digit = text
            asyncio.get_running_loop().call_later(NEXT_KEY_DELAY, self._accept_digit)

    def erase(self) -> None:
        self._digit, self._words = "", self._words[:-1]

    def accept(self) -> None:
        labels = [choice.label for choice in self._query.choices]
        answers = [labels[index] for index in sorted(self._ticked)]
        if not answers and self._selected != self._other:
            answers = [labels[self._selected]]
        if self._words.strip() and (self._query.multiple or self._selected == self._other):
            answers.append(self._words.strip())
        if answers:
            self.close(", ".join(answers))

    def close(self, outcome: str | None = None) -> None:
        if not self.outcome.done():
            self.outcome.set_result(outcome)

    def fits(self, width: int, height: int) -> bool:
        """Return whether there is room for the question and all that describes its choices."""
        return len(self._rows(width, in_full=True)) <= height

    def rows(self, width: int, height: int) -> list[Text]:
        return self._rows(width, self.fits(width, height))

    def _accept_digit(self) -> None:
        if self._digit and not self.outcome.done():
            self.closed_by_itself = True
            self.accept()

    def _rows(self, width: int, in_full: bool) -> list[Text]:
        query, rows = self._query, blocks.query_title(self._query, width)
        if not in_full:
            rows = rows[:2]
        for index, choice in enumerate(query.choices):
            lead = self._lead(index)
            label = line((choice.label, ACCENT if index == self._selected else ""))
            if in_full:
                rows += blocks.choice(label, choice.description, width, lead)
            else:
                rows.append(clip(line(lead, label), width))
        words = line(("something else: type it", DIM))
        if self._is_writing or self._words:
            words = line((self._words[-2_000:], ACCENT), (" ", "reverse"))
        rows += wrap(words, width, self._lead(self._other))[-3:]
        hint = "  A number or Enter answers · Esc stops the task"
        if query.multiple:
            hint = "  A number or Space ticks · Enter answers · Esc stops the task"
        return [*rows, clip(line((hint, DIM)), width)]

    def _lead(self, index: int) -> Text:
        mark = "› " if index == self._selected else "  "
        lead = line((mark, ACCENT), (f"{index + 1}  ", f"bold {ACCENT}"))
        if not self._query.multiple:
            return lead
        is_ticked = index in self._ticked or (index == self._other and self._words)
        return line(lead, "[x] " if is_ticked else "[ ] ")
