"""Takes the secrets out of a value: a text, or structs, lists and dicts that hold texts.

A secret is found once (see secrets.py), and is then masked everywhere, also where the model
repeats it with no name beside it.
"""

import html
import json
import re
from collections.abc import Iterator
from functools import cache
from typing import Any, Literal, TypeVar, get_args, get_origin
from urllib.parse import quote, unquote

from msgspec import Struct
from msgspec.structs import fields, replace

from reins.core.messages import Media, Reply
from reins.core.text import count
from reins.frontends.exports.secrets import COLOURS, Secret, secrets_in

T = TypeVar("T")
MASK = "[masked]"
_TELLING_CHARS = 8  # a secret that was cut short is known by this many


def masked(value: T) -> tuple[T, int]:
    """The value without its secrets, and how many different ones it had."""
    secrets = secrets_in("\0".join(dict.fromkeys(_texts(value))))
    if not secrets:
        return value, 0
    longest_first = sorted(secrets, key=lambda secret: (-len(secret.value), secret))
    pattern = re.compile("|".join(form for secret in longest_first for form in _forms(secret)))
    return _without(pattern, value), len({secret.value for secret in secrets})


def notice(secrets: int) -> str:
    """What the reader is told about masking."""
    found = count(secrets, "value") if secrets else "none found"
    return (
        f"Secrets are shown as {MASK}: {found} here. "
        "Masking is a best effort, so read this before you share it."
    )


def _forms(secret: Secret) -> Iterator[str]:
    """Patterns for a secret as it is, as JSON, a URL, HTML or a shell writes it, and cut short."""
    if secret.lead:
        yield f"{re.escape(secret.value)}(?<={re.escape(secret.lead + secret.value)})"
        return
    for line in secret.value.split("\n"):
        spellings = [json.dumps(line)[1:-1], quote(line, safe=""), line, unquote(line)]
        spellings.append(re.sub(r"\\(.)", r"\1", line))
        spellings += [html.escape(line), html.escape(line, quote=False)]
        spellings += [line.replace("'", quoted) for quoted in ("'\"'\"'", "'\\''")]
        # In a script, what was taken for its end may be the next command.
        if len(start := re.split(r"[;&|]", line)[0]) >= _TELLING_CHARS:
            spellings.append(start)
        yield from map(_with_any_backslashes, dict.fromkeys(spellings))
        if len(line) > _TELLING_CHARS:
            yield re.escape(line[:_TELLING_CHARS]) + r"[^\s…]{0,200}(?=…)"


def _with_any_backslashes(text: str) -> str:
    """A pattern for a text whose signs may have been escaped, any number of times."""
    pieces: list[str] = re.findall(r"\\*[^\\]|\\+", text)
    return re.escape(pieces[0]) + "".join(
        re.escape(piece) if piece.isalnum() or piece[-1] == "\\" else r"\\*+" + re.escape(piece[-1])
        for piece in pieces[1:]
    )


@cache
def _text_fields(kind: type[Struct]) -> list[str]:
    """The fields that can hold a secret: not fixed words, a model's name or an image's bytes."""
    return [
        field.name
        for field in fields(kind)
        if not any(get_origin(t) is Literal for t in (field.type, *get_args(field.type)))
        and field.name != "model"
        and (kind, field.name) not in ((Media, "data"), (Reply, "tokens"))
    ]


def _texts(value: object) -> Iterator[str]:
    match value:
        case str():
            yield value
        case Struct():
            for name in _text_fields(type(value)):
                yield from _texts(getattr(value, name))
        case dict():
            for key, item in value.items():
                if isinstance(item, str) and "\n" not in item:  # such as a call's `password`
                    yield f'{key}: "{item}"'
                else:
                    yield from _texts(item)
        case list() | tuple():
            for item in value:
                yield from _texts(item)


def _without(pattern: re.Pattern[str], value: Any) -> Any:
    match value:
        case str():
            plain = COLOURS.sub("", value)  # a colour may start in the middle of a secret
            hidden = pattern.sub(MASK, plain)
            if hidden == plain:
                return value
            in_colour = hidden if plain == value else pattern.sub(MASK, value)
            return in_colour if COLOURS.sub("", in_colour) == hidden else hidden
        case Struct():
            names = _text_fields(type(value))
            new = replace(value, **{n: _without(pattern, getattr(value, n)) for n in names})
            if isinstance(new, Reply) and new != value:  # its tokens would spell the secret out
                return replace(new, tokens=())
            return new
        case dict():
            return {_without(pattern, key): _without(pattern, item) for key, item in value.items()}
        case list():
            return [_without(pattern, item) for item in value]
        case tuple():
            return tuple(_without(pattern, item) for item in value)
    return value
