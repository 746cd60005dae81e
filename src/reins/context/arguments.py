"""Filling a command's arguments into its text."""

import re
import shlex

_SLOT = re.compile(
    r"\\\$(?=\d|ARGUMENTS)|\$ARGUMENTS(?:\[(?P<index>\d{1,2})\]|\b)|\$(?P<place>\d)(?![.,]?\d)"
    r"|\$\{(?P<variable>CLAUDE_\w+)\}"
)
_QUOTED_OR_NOT = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|(?:\\.|[^'"])+""", re.DOTALL)


class Filler:
    """What was typed after `/name`, ready to be put into the parts of `template`."""

    def __init__(self, template: str, typed: str, variables: dict[str, str]) -> None:
        self.typed = typed
        self.variables = variables
        self.used = False  # whether any slot has taken an argument
        # Claude Code now counts from $0. Commands written before that, and Codex's, count from $1.
        self.first = 0 if any(slot["place"] == "0" for slot in _SLOT.finditer(template)) else 1
        try:
            self.words = shlex.split(typed[:100_000])
        except ValueError:  # an apostrophe, not a quote
            self.words = typed.split()

    def prose(self, text: str) -> str:
        return _SLOT.sub(lambda slot: self._value(slot, None), text)

    def shell(self, command: str) -> str:
        """Here an argument is quoted, so that it stays an argument whatever it holds."""

        def fill(part: re.Match[str]) -> str:
            quote = part[0][0] if part[0][0] in "'\"" else ""
            return _SLOT.sub(lambda slot: self._value(slot, quote), part[0])

        return _QUOTED_OR_NOT.sub(fill, command)

    def _value(self, slot: re.Match[str], quote: str | None) -> str:
        """`quote` is the shell's quote that is open around the slot; None in prose."""
        if slot[0] == "\\$":
            return "$"
        if slot["variable"]:
            found = [value for name, value in self.variables.items() if name == slot["variable"]]
        elif slot["index"] or slot["place"]:
            number = int(slot["index"]) if slot["index"] else int(slot["place"]) - self.first
            found = self.words[number : number + 1]
        else:
            found = self.words if quote == "" and self.words else [self.typed]
        if not found:
            return slot[0]
        self.used |= not slot["variable"]
        if quote is None or found == [""]:
            return found[0]
        return quote + shlex.join(found) + quote
