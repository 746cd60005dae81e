"""One line of the report of `reins doctor`."""

from typing import Literal

from msgspec import Struct


class Finding(Struct, frozen=True):
    topic: str
    state: Literal["ok", "note", "fix"]
    text: str
