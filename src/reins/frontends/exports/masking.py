"""Finding what looks like a key, and taking it out wherever it appears.

A key is found once, by its shape or by the name that it is given, and is then masked everywhere,
also where the model repeats it with no name beside it.
"""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from reins.core.events import Event, Replied

MASK = "[masked]"

# One pattern for each, since a search for a fixed start is many times faster than for a choice.
_SHAPES = (
    *(r"sk-[\w-]{20,}", r"gsk_\w{30,}", r"xai-\w{30,}", r"hf_[A-Za-z0-9]{30,}"),  # models
    *(r"gh[pousr]_\w{30,}", r"github_pat_\w{22,}", r"glpat-[\w-]{20,}"),
    *(r"A[KS]IA[A-Z0-9]{16}\b", r"AIza[\w-]{35}", r"ya29\.[\w-]{20,}"),  # AWS, Google
    *(r"npm_[A-Za-z0-9]{36}", r"pypi-[\w-]{50,}", r"xox[a-z]-[\w-]{10,}"),
    *(r"sk_(?:live|test)_\w{16,}", r"rk_(?:live|test)_\w{16,}", r"whsec_\w{24,}"),  # Stripe
    r"eyJ[\w-]{8,2000}+\.eyJ[\w-]{8,}\.[\w-]{8,}",  # a JSON Web Token
)
_NAMES = ("key", "token", "secret", "passw(?:or)?d", "credentials?", "bearer", "basic")
_VALUE = rb"""(?:["']? {0,9}[:=] {0,9}["']?| )([\w+/.~-]{12,}+=*+)(?![(\[])"""
_IN_URL = re.compile(r"""://([^\s:/@"'\\]{0,200}:[^\s/@"'\\${<]{3,200})@""")
_PRIVATE = re.compile(r'PRIVATE KEY(?: BLOCK)?-----((?:(?!-----)[^"])*+)')
_CODE = re.compile(r"(?:[A-Za-z]+\d{0,3}(?:[_./-]+|$))+")  # such as settings.oauth2_key
# What can stand between a key and its name: colours, and the escapes of JSON inside JSON.
_ESCAPED = re.compile(r"\\u001b\[[\d;]*m|\\u00..|\0[nrt']")
_ATTACHMENT = re.compile(r'"data":"[A-Za-z0-9+/=]{200,}"')


def keys_in(value: object) -> set[str]:
    """Find what looks like a key in `value`, which is anything that can be written as JSON."""
    text = _ATTACHMENT.sub("", msgspec.json.encode(value).decode())
    for escape, plain in (("\\\\", "\0"), ("\\n", "\n"), ("\\r", "\n"), ("\\t", " "), ('\\"', "'")):
        text = text.replace(escape, plain)
    return set(_keys(_ESCAPED.sub(" ", text)))


def _keys(text: str) -> Iterator[str]:
    for shape in _SHAPES:
        for found in re.finditer(shape, text, re.ASCII):
            if not re.match("[A-Za-z0-9]", text[found.start() - 1]):  # "task-…" begins no key
                yield found[0]
    data = text.encode()
    lowered = data.lower()  # of bytes, so that every position stays the same
    for name in _NAMES:
        for named in re.finditer(name.encode() + _VALUE, lowered):
            if _is_random(value := data[slice(*named.span(1))].decode()):
                yield value.rstrip(".")
    yield from _IN_URL.findall(text)
    for block in _PRIVATE.findall(text):
        # Line by line, since Read numbers the lines and a diff marks them.
        yield from re.findall(r"[A-Za-z0-9+/]{16,}=*", block)


def _is_random(value: str) -> bool:
    """Whether a value looks like a generated secret, and not like a word or a name in code."""
    has_digits = any(map(str.isdigit, value))
    if has_digits and len(value) >= 32 and value.isalnum():
        return True
    return has_digits and any(map(str.isalpha, value)) and not _CODE.fullmatch(value)


class Mask:
    """Replaces the given keys with `MASK`, in a text or in an event."""

    def __init__(self, keys: set[str]) -> None:
        longest_first = sorted(keys, key=len, reverse=True)
        self._any = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

    def text(self, text: str) -> str:
        return self._any.sub(MASK, text)

    def event(self, event: Event) -> Event:
        if not self._any.search(msgspec.json.encode(event).decode()):
            return event
        if isinstance(event, Replied):  # its tokens would spell the key out
            event = replace(event, reply=replace(event.reply, tokens=()))
        return msgspec.convert(self._mask_value(msgspec.to_builtins(event)), type(event))

    def _mask_value(self, value: Any) -> Any:
        match value:
            case str():
                return self.text(value)
            case dict():
                return {self.text(key): self._mask_value(item) for key, item in value.items()}
            case list() | tuple():
                return [self._mask_value(item) for item in value]
        return value
