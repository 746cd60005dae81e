"""Telling a loop from work."""

from typing import Literal

from reins.core.events import Events

WARNING = "The same calls keep giving the same results. Try something else, or answer BLOCKED:."


def going_in_circles(task: Events) -> Literal["warn", "stop"] | None:
    """Asked after each reply's calls. The warning is logged as a note with the topic `stuck`."""
    return None
