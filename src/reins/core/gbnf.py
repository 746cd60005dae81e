"""Pieces of GBNF, the grammar language that the embedded model can be held to."""

import re
from collections.abc import Iterable


def literal(text: str) -> str:
    return '"' + re.sub(r'["\\\x00-\x1f]', lambda found: f"\\x{ord(found[0]):02x}", text) + '"'


def one_of(texts: Iterable[str]) -> str:
    return f"({' | '.join(map(literal, texts))})"
