"""Tells keys from pastes, also where the terminal does not mark a paste, and Esc from Alt.

Both go by time. prompt_toolkit calls `flush_keys` once input has been silent for `PAUSE`, and
whatever came with no such pause is one burst. Nobody types Enter and more text in one burst.
"""

import sys
import time

from prompt_toolkit.input.ansi_escape_sequences import ANSI_SEQUENCES
from prompt_toolkit.input.vt100 import Vt100Input
from prompt_toolkit.key_binding import KeyPress
from prompt_toolkit.keys import Keys

from reins.frontends.terminal.terminal_reports import UNFINISHED, without_reports

PAUSE = 0.025  # seconds
ESC = Keys.F24  # stands for Esc alone, so that it need not wait to see if it starts Alt-B
SAME_PASTE = 0.3  # seconds; a slow link can tear a paste apart
_ENTER_OR_TAB = (Keys.ControlM, Keys.ControlJ, Keys.ControlI)

# Shift-Enter, in the two forms in which terminals report it.
ANSI_SEQUENCES["\x1b[13;2u"] = ANSI_SEQUENCES["\x1b[27;2;13~"] = (Keys.Escape, Keys.ControlM)


class Keyboard(Vt100Input):
    """prompt_toolkit's input, which drops reports, and makes one key of an unmarked paste."""

    def __init__(self) -> None:
        super().__init__(sys.stdin)
        self.stdin_reader.errors = "replace"
        self._held: list[KeyPress] = []
        self._pasted_at = 0.0
        self._unfinished = ""  # the start of an escape sequence, whose end has not come yet

    def read_keys(self) -> list[KeyPress]:
        """Pass keys on at once, but from an Enter or a Tab on, hold them until the burst ends."""
        text = without_reports(self._unfinished + self.stdin_reader.read())
        whole = UNFINISHED.sub("", text)
        self._unfinished = text[len(whole) :]
        self.vt100_parser.feed(whole)
        keys, self._buffer = self._buffer, []
        if self._held or any(key.key in _ENTER_OR_TAB for key in keys):
            self._held += keys
            return []
        if len(keys) > 8 and all(map(_is_text, keys)):
            return [_paste(keys)]
        return keys

    def flush_keys(self) -> list[KeyPress]:
        """End the burst: return the held keys, as one paste if that is what they were."""
        self.vt100_parser.feed(self._unfinished)
        self._unfinished = ""
        last = super().flush_keys()
        for place, key in enumerate(last):
            if key.key == Keys.Escape:
                last[place] = KeyPress(ESC)
        keys, self._held = self._held, []
        if len(keys) > 1 and self._is_paste(keys):
            self._pasted_at = time.monotonic()
            keys = [_paste(keys)]
        return keys + last

    def _is_paste(self, keys: list[KeyPress]) -> bool:
        """Return whether text follows an Enter or a Tab in this burst, or it continues a paste."""
        if [key.key for key in keys] == [Keys.ControlM, Keys.ControlJ]:
            return False
        if time.monotonic() - self._pasted_at < SAME_PASTE and all(map(_is_text, keys)):
            return True
        first = next(n for n, key in enumerate(keys) if key.key in _ENTER_OR_TAB)
        return any(isinstance(key.key, str) and len(key.key) == 1 for key in keys[first:])


def _is_text(key: KeyPress) -> bool:
    return not isinstance(key.key, Keys) or key.key in _ENTER_OR_TAB


def _paste(keys: list[KeyPress]) -> KeyPress:
    return KeyPress(Keys.BracketedPaste, "".join(key.data for key in keys))
