"""Putting what was typed after `/name` into the slots of that command's text, such as `$1`."""

import re
import shlex

from reins.core.lazy import lazy_pattern

# An escaped `\$`, or `$ARGUMENTS`, `$ARGUMENTS[0]`, `$1`, `${VARIABLE}` or `$name`.
_SLOT = lazy_pattern(
    r"\\\$(?=\d|ARGUMENTS)|\$ARGUMENTS(?:\[(?P<index>\d{1,2})\]|\b)|\$(?P<place>\d)(?![.,]?\d)"
    r"|\$\{(?P<variable>[\w.]+)\}|\$(?P<name>[A-Za-z_]\w*)"
)
_QUOTED_OR_NOT = lazy_pattern(r"""'[^']*'|"(?:\\.|[^"\\])*"|(?:\\.|[^'"])+""", re.DOTALL)


class Filler:
    """Fills the slots of `template`, a part at a time, from what was typed after `/name`."""

    def __init__(
        self, template: str, typed: str, variables: dict[str, str], names: list[str]
    ) -> None:
        self.typed = typed
        self.variables = variables
        self.names = names  # of the arguments, in order
        self.used = False  # whether any slot has taken an argument
        # Claude Code now counts from $0. Commands written before that, and Codex's, count from $1.
        self.first = 1
        if any(slot["place"] == "0" for slot in _SLOT.finditer(template)):
            self.first = 0
        try:
            self.words = shlex.split(typed[:100_000])
        except ValueError:  # an apostrophe, not a quote
            self.words = typed.split()

    def prose(self, text: str) -> str:
        """Fill the slots in plain text."""
        return _SLOT.sub(lambda slot: self._value(slot, None), text)

    def shell(self, command: str) -> str:
        """Fill the slots in a shell command. Values are quoted, so that they cannot become code."""

        def fill(part: re.Match[str]) -> str:
            quote = ""
            if part[0].startswith(("'", '"')):
                quote = part[0][0]
            return _SLOT.sub(lambda slot: self._value(slot, quote), part[0])

        return _QUOTED_OR_NOT.sub(fill, command)

    def _value(self, slot: re.Match[str], quote: str | None) -> str:
        """Return the text for one slot, or the slot itself if there is nothing to put there.

        `quote` is the shell's quote that is open around the slot: "" for none, and None in prose.
        """
        if slot[0] == "\\$":
            return "$"
        if slot["variable"]:
            found = [value for name, value in self.variables.items() if name == slot["variable"]]
        elif slot["name"]:
            if slot["name"] not in self.names:
                return slot[0]
            found = self.words[self.names.index(slot["name"]) :][:1] or [""]
        elif slot["index"] or slot["place"]:
            number = int(slot["index"] or slot["place"])
            if slot["place"]:
                number -= self.first
            found = self.words[number : number + 1]
        elif quote == "" and self.words:  # a bare $ARGUMENTS in a command: one argument a word
            found = self.words
        else:
            found = [self.typed]
        if not found:
            return slot[0]
        if not slot["variable"]:
            self.used = True
        if quote is None or found == [""]:
            return found[0]
        return quote + shlex.join(found) + quote
