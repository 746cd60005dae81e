"""Work on a history that mostly only grows, done once and not again for every request."""

from collections.abc import Callable, Sequence
from functools import wraps
from operator import is_
from typing import Concatenate, ParamSpec, TypeVar

T = TypeVar("T")
R = TypeVar("R")
P = ParamSpec("P")


def resuming(
    can_split: Callable[[T, T], bool],
) -> Callable[
    [Callable[Concatenate[Sequence[T], int, P], list[R]]],
    Callable[Concatenate[Sequence[T], P], list[R]],
]:
    """For a pure `convert(items, start, ...)` that turns `items[start:]` into a list.

    Where `can_split` holds for two neighbours, converting the two sides apart must give the same as
    converting the whole. The decorated function takes no `start`. It remembers its last answer up
    to the last such place, and goes on from there if it is given the very same items again. So
    callers must not change what is in the list that they get.
    """

    def decorate(
        convert: Callable[Concatenate[Sequence[T], int, P], list[R]],
    ) -> Callable[Concatenate[Sequence[T], P], list[R]]:
        last: tuple[object, Sequence[T], list[R]] = (None, (), [])

        @wraps(convert)
        def resumed(items: Sequence[T], /, *args: P.args, **keywords: P.kwargs) -> list[R]:
            nonlocal last
            key, known, done = last  # `known` includes the first item after the split
            same = key == (args, keywords) and len(known) <= len(items)
            start = len(known) - 1 if same and all(map(is_, known, items)) else 0
            places = range(len(items) - 1, start, -1)
            split = next((at for at in places if can_split(items[at - 1], items[at])), start)
            done = done if start else []
            if split > start:
                done = done + convert(items[:split], start, *args, **keywords)
                last = (args, keywords), items[: split + 1], done
            return done + convert(items, split, *args, **keywords)

        return resumed

    return decorate
