"""The patterns of one .gitignore file, as two regular expressions.

Matching a path costs two matches however many patterns there are, which is what a first
snapshot of a large tree needs.
"""

import codecs
import re
from functools import lru_cache

from reins.core.lazy import lazy_pattern

_TOKEN = lazy_pattern(rb"(?:^|(?<=/))\*\*+/|\*+|\[[!^]?+\]?+(?:\[:\w+:\]|\\.|[^]])*\]|\\.|.")
_MEMBER = lazy_pattern(rb"\[:(\w+):\]|\\?(.)(?:-\\?(.))?")
_CLASSES = {
    b"alnum": rb"a-zA-Z0-9",
    b"alpha": rb"a-zA-Z",
    b"blank": rb" \t",
    b"digit": rb"0-9",
    b"lower": rb"a-z",
    b"space": rb"\s",
    b"upper": rb"A-Z",
    b"xdigit": rb"0-9a-fA-F",
}


class Patterns:
    """One .gitignore file, compiled. A pattern with a slash matches paths; others match names."""

    def __init__(self, text: bytes) -> None:
        self._ignores: list[bool] = []
        names: list[bytes] = []
        paths: list[bytes] = []
        for line in text.removeprefix(codecs.BOM_UTF8).splitlines():
            line = re.sub(rb"(?<!\\) +$", b"", line)
            pattern = line.removeprefix(b"!").removesuffix(b"/")
            if not pattern or line.startswith(b"#"):
                continue
            # A folder is matched with a slash after it. The group says which line matched.
            end = b"/" if line.endswith(b"/") else b"/?"
            regex = b"%s%s\\Z(?P<_%d>)" % (_translate(pattern), end, len(self._ignores))
            if b"/" in pattern:
                paths.append(regex)
            else:
                names.append(regex)
            self._ignores.append(not line.startswith(b"!"))
        self._name, self._path = _match_last(names), _match_last(paths)

    def decide(self, path: bytes, name: bytes) -> bool | None:
        """Whether the last matching line ignores a path; None if no line matches.

        A folder has a slash after its name.
        """
        matches = (self._name.match(name), self._path.match(path))
        lines = [int(found.lastgroup[1:]) for found in matches if found and found.lastgroup]
        if not lines:
            return None
        return self._ignores[max(lines)]


@lru_cache(maxsize=512)
def compile_patterns(text: bytes) -> Patterns:
    return Patterns(text)


def _match_last(regexes: list[bytes]) -> re.Pattern[bytes]:
    return re.compile(b"|".join(reversed(regexes)) or b"(?!)", re.DOTALL)


def _translate(pattern: bytes) -> bytes:
    parts = b"".join(map(_translate_token, _TOKEN.findall(pattern.removeprefix(b"/"))))
    if pattern.endswith(b"/**"):
        parts += b".*"
    return parts + b"(?<!/)"  # `a/*` does not match the folder `a/` itself


def _translate_token(token: bytes) -> bytes:
    if token.startswith(b"**") and token.endswith(b"/"):
        return b"(?:.*/)?"
    if token.startswith(b"*"):
        return b"[^/]*"
    if token == b"?":
        return b"[^/]"
    if token in (b"[", b"\\"):
        return b"(?!)"  # left open, which matches nothing in git
    if token.startswith(b"["):
        opening, body = b"[", token[1:-1]
        if token[1:2] in b"!^":
            opening, body = b"[^", token[2:-1]
        members = b"".join(map(_translate_class_member, _MEMBER.finditer(body)))
        return b"(?!/)%s%s\\0]" % (opening, members)
    return re.escape(token[-1:])


def _translate_class_member(found: re.Match[bytes]) -> bytes:
    named, low, high = found.groups()
    if named:
        return _CLASSES.get(named, b"")
    return b"\\x%02x-\\x%02x" % (ord(low), ord(max(low, high or low)))
