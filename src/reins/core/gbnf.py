"""Helpers for writing GBNF, the grammar language that constrains the embedded model's output."""

import re
from collections.abc import Iterable


def literal(text: str) -> str:
    """A GBNF expression that matches exactly this text."""
    return '"' + re.sub(r'["\\\x00-\x1f]', lambda found: f"\\x{ord(found[0]):02x}", text) + '"'


def one_of(texts: Iterable[str]) -> str:
    """A GBNF expression that matches any one of these texts."""
    return f"({' | '.join(map(literal, texts))})"
