"""Finds where the statements of JavaScript or Go begin, without parsing either."""

import re

from reins.core.lazy import lazy_pattern

_COMMENT = r"(?P<comment>//.*|/\*[\s\S]*?\*/|\A#!.*)"
_STRING = r""""(?:[^"\\\n]|\\[\s\S])*"|'(?:[^'\\\n]|\\[\s\S])*'"""
_TEMPLATE = r"`(?:\\[\s\S]|\$\{(?:[^`{}]|`[^`]*`|\{[^{}]*\})*+\}|[^`\\])*+`"
_REGEX = (
    r"(?:(?<=[(,=:\[!&|?;])|(?<=\breturn)|(?<==>))[ \t]*"
    r"/(?![/*])(?:\\.|\[(?:\\.|[^\]\\\n])*+\]|[^/\\\n])++/"
)
JAVASCRIPT = lazy_pattern(f"{_COMMENT}|{_STRING}|{_TEMPLATE}|{_REGEX}")
GO = lazy_pattern(f"{_COMMENT}|{_STRING}|`[^`]*`")

_NOT_A_STATEMENT = lazy_pattern(r"(?:[\s\ufeff{})\];,]|\b(?:else|try|finally|do)\b|\bdefault:)*")
_GOES_ON = lazy_pattern(r"(?:[(\[=*/%&|?.<]|(?<!\+)\+|(?<!-)-|(?<!\}),)$")
_CARRIES_ON = lazy_pattern(r"\s*(?:[.?:~]|&&|\|\||[-+*/] )")


def changed_statements(text: str, literals: re.Pattern[str], changed: set[int]) -> dict[int, int]:
    """The line and column at which each statement with a changed line begins.

    `literals` matches the language's comments and strings.
    """
    found: dict[int, int] = {}
    start, goes_on = None, False
    for number, line in enumerate(literals.sub(_blank, text).split("\n"), 1):
        if not line.strip():
            continue
        skipped = _NOT_A_STATEMENT.match(line)
        assert skipped
        if skipped.end() < len(line):
            if start is None or not (goes_on or _CARRIES_ON.match(line)):
                start = number, skipped.end()
            if number in changed:
                found[start[0]] = start[1]
        goes_on = bool(_GOES_ON.search(line.rstrip()[-2:]))
    return found


def _blank(literal: re.Match[str]) -> str:
    """Turn a comment into spaces, and a string into one word whose later lines start with `~`."""
    if literal["comment"]:
        return re.sub(r".", " ", literal[0])
    return "x" + re.sub(r".", "~", literal[0][1:])
