"""Colours for code: a reply's as each line arrives, and a diff's."""

from functools import cache
from typing import Any

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name, get_lexer_for_filename
from pygments.lexers.special import TextLexer
from pygments.token import Comment, Generic, Keyword, Name, Number, String, is_token_subtype
from pygments.util import ClassNotFound
from rich.text import Text

from reins.frontends.terminal.paint import ACCENT, BAD, DIM, GOOD, WARNING, line

_STYLES = (
    (Comment, DIM),
    (Keyword, WARNING),
    (String, GOOD),
    (Number, ACCENT),
    (Name.Builtin, ACCENT),
    (Name.Tag, ACCENT),
    (Name.Function, "bold"),
    (Name.Class, "bold"),
    (Generic.Inserted, GOOD),
    (Generic.Deleted, BAD),
)
# The characters that are read again for each line: usually, and inside a string or a comment.
_CONTEXT, _MAX_CONTEXT = 400, 4_000
_MAX_FILE_PART = 100_000  # characters; more than that get no colours


def of_file(code: list[str], name: str) -> list[Text]:
    """Colour some lines of the file with this name. Return none if that cannot be done."""
    source = "\n".join(line(text).plain for text in code) + "\n"
    if len(source) > _MAX_FILE_PART or (lexer := _lexer_for_file(name.strip('"'))) is None:
        return []
    text = Text()
    for _, kind, value in lexer.get_tokens_unprocessed(source):
        text.append(value, _style_of(kind))
    if text.plain != source:  # a lexer may drop or move characters
        return []
    return list(text.split("\n", allow_blank=True))[: len(code)]


def last_line(code: list[str], language: str) -> Text:
    """Colour the last line of `code`. The lines before it tell whether it is inside a string.

    `code` is emptied once it grows long, so that each line costs about the same.
    """
    lexer = _lexer(language.lower())
    if lexer is None or len(code[-1]) > _MAX_CONTEXT:
        return line(code[-1])
    source = "\n".join(code) + "\n"
    start = len(source) - len(code[-1]) - 1
    text, style = Text(), ""
    for at, kind, value in lexer.get_tokens_unprocessed(source):
        if at + len(value) > start:
            style = _style_of(kind)
            text.append_text(line((value[max(start - at, 0) :].removesuffix("\n"), style)))
    limit = _MAX_CONTEXT if style else _CONTEXT  # a styled line break: a string or comment goes on
    if len(source) > limit:
        code.clear()
    # A lexer may drop or move characters. The code matters more than its colours.
    plain = line(source[start:-1])
    if text.plain != plain.plain:
        return plain
    return text


def _style_of(kind: Any) -> str:
    for family, style in _STYLES:
        if is_token_subtype(kind, family):
            return style
    return ""


@cache
def _lexer(language: str) -> Lexer | None:
    if not language:
        return None
    try:
        return get_lexer_by_name(language)
    except ClassNotFound:
        return None


@cache
def _lexer_for_file(name: str) -> Lexer | None:
    try:
        lexer = get_lexer_for_filename(name)
    except ClassNotFound:
        return None
    return None if isinstance(lexer, TextLexer) else lexer
