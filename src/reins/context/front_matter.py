"""The YAML header of a skill, a command, an agent or a rule.

Published headers are often not valid YAML: descriptions hold bare colons, and hints look like
`[file] [line]`. So each key is read on its own, and a value that YAML rejects is taken as text.
"""

import re
from functools import lru_cache

from msgspec import Struct

from reins.core.lazy import lazy_pattern
from reins.core.text import shorten

_HEADER = lazy_pattern(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_KEY = lazy_pattern(r"""^["']?([\w$][\w./-]*)["']?[ \t]*:(?=\s)""", re.MULTILINE)
_COMMENT = lazy_pattern(r"^#.*|[ \t]#[ \t].*", re.MULTILINE)
_ITEM = lazy_pattern(r"(?:\([^()]*\)|\{[^{}]*\}|[^\s,'\"\[\]])+")


class Document(Struct, frozen=True):
    """A Markdown file, split into the fields of its header and the text after it."""

    fields: dict[str, str]  # by lower-case key, as written
    body: str
    keys: tuple[str, ...] = ()  # in the case that they were written in

    @property
    def first_line(self) -> str:
        """What stands for a description, if the header has none."""
        return shorten(self.body.partition("\n")[0].lstrip("# "), 100)

    def text(self, key: str) -> str:
        """The value on one line, or "" if there is none."""
        written = self.fields.get(key, "")
        value = _parse_value(written)
        if not isinstance(value, str):
            value = written
        return " ".join(value.split())

    def items(self, key: str) -> list[str]:
        """The value as a list: a YAML list, or words split by commas or spaces."""
        value = _parse_value(self.fields.get(key, ""))
        if isinstance(value, list):
            return [str(item) for item in value]
        return _ITEM.findall(str(value))

    def flag(self, key: str, default: bool) -> bool:
        """The value as a yes or a no, or `default` if there is none."""
        value = self.text(key).lower()
        if not value:
            return default
        return value in ("true", "yes", "on", "1")


def parse(text: str) -> Document:
    """Split a file into header and body. Raises `ValueError` if the header is never closed."""
    header = _HEADER.match(text)
    if header is None:
        if re.match(r"\s*---[ \t]*\n[\w-]+:", text):
            raise ValueError("its front matter has no closing --- line")
        return Document({}, text.strip())
    _, *parts = _KEY.split(header[1])
    fields = {key.lower(): value for key, value in zip(parts[::2], parts[1::2], strict=True)}
    if not fields:  # two horizontal rules, not a header
        return Document({}, text.strip())
    return Document(fields, text[header.end() :].strip(), tuple(parts[::2]))


@lru_cache(maxsize=4096)  # completion reads the same headers at each key
def _parse_value(written: str) -> object:
    if written.lstrip().startswith(('"', "'", "|", ">", "[", "- ")):
        import yaml  # slow to import, and most values are plain text

        try:
            return yaml.load(f"key:{written}", yaml.BaseLoader)["key"]
        except (yaml.YAMLError, RecursionError):
            pass
    return _COMMENT.sub("", written).strip()
