"""Sets text as code in Markdown, so that it cannot act as markup."""

import re


def _ticks(text: str, least: int) -> str:
    """A run of backticks that is longer than any in the text."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def code_block(text: str, language: str = "text") -> str:
    return f"{_ticks(text, 3)}{language}\n{text.strip(chr(10))}\n{_ticks(text, 3)}"


def inline_code(text: str) -> str:
    pad = " " if "`" in text else ""
    return f"{_ticks(text, 1)}{pad}{' '.join(text.split())}{pad}{_ticks(text, 1)}"
