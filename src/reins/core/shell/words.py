"""What one word of a command will be once the shell has expanded it, if that can be known."""

import re
from typing import Literal

from msgspec import Struct

from reins.core.lazy import lazy_pattern

_PIECE = lazy_pattern(
    r"""'(?P<single>[^']*)'
    | "(?P<double>(?:\\.|[^"\\$`]|\$(?=["\s|)/]))*+)"
    | \\(?P<escaped>.)
    | (?P<bare>[^ \t\n'"\\$`;&|<>()]+|\$\Z)""",
    re.VERBOSE | re.DOTALL,
)
_BRACES = lazy_pattern(r"\{[^{]*(?:,|\.\.)")


class Word(Struct, frozen=True):
    """One word of a command. It is dynamic if its value is only known at run time."""

    raw: str  # as written
    text: str  # without its quotes; as written if it is dynamic
    kind: Literal["plain", "glob", "dynamic"] = "plain"

    @property
    def plain(self) -> bool:
        return self.kind == "plain"

    @property
    def may_be_flag(self) -> bool:
        """Whether it could turn into an option that we cannot see: `*` may match `--output=x`."""
        return self.kind == "dynamic" or (self.kind == "glob" and self.text[0] in "*?[-")


Words = tuple[Word, ...]
UNKNOWN = Word("…", "…", "dynamic")  # what xargs or find will put there


def read_word(raw: str, home: str) -> Word:
    """Take the quotes off a word and expand `~`, or else mark it as dynamic."""
    pieces, unquoted, position = [], [], 0
    while position < len(raw):
        piece = _PIECE.match(raw, position)
        if not piece or not piece.lastgroup:
            return Word(raw, raw, "dynamic")
        text, position = piece[piece.lastgroup], piece.end()
        if piece.lastgroup == "double":
            text = re.sub(r'\\(?:([$`"\\])|\n)', r"\1", text)
        elif piece[0] == "\\\n":
            text = ""
        pieces.append(text)
        unquoted.append(text if piece.lastgroup == "bare" else "_")
    text, bare = "".join(pieces), "".join(unquoted)
    if bare == "~" or bare.startswith("~/"):
        text = home + text[1:]
    elif re.match(r"~|\w+=(.*:)?~", bare):
        return Word(raw, raw, "dynamic")
    if _BRACES.search(bare):
        return Word(raw, raw, "dynamic")
    if re.search(r"[*?]|\[.", bare):
        return Word(raw, text, "glob")
    return Word(raw, text)


def texts(words: Words) -> list[str]:
    return [word.text for word in words]


def operands(words: Words) -> Words:
    """The arguments that are not options. The values of options are among them."""
    end = [*texts(words), "--"].index("--")
    return (*(word for word in words[:end] if not word.text.startswith("-")), *words[end + 1 :])


def has_option(words: Words, letters: str = "", *names: str) -> bool:
    """Whether one of these options may be given: in a cluster, abbreviated, or by expansion."""
    for word in words:
        if word.may_be_flag:
            return True
        if word.text.startswith("--"):
            given = word.text[2:].partition("=")[0]
            if given and any(name.startswith(given) for name in names):
                return True
        elif word.text.startswith("-") and set(word.text[1:]) & set(letters):
            return True
    return False
