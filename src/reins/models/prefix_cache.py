"""A cache for converting a list that mostly only grows, such as a conversation."""

from collections.abc import Callable, Sequence
from operator import is_
from typing import Any, Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")


class PrefixCache(Generic[T, R]):
    """Wraps a pure `convert(items, *args, start=0)`, which turns `items[start:]` into a list.

    Where `can_split` holds for two neighbours, converting the two sides apart must give the same as
    converting the whole. The cache keeps its last answer up to the last such place, and goes on
    from there if it is given the very same items again. So callers must not change the elements of
    the list that they get.
    """

    def __init__(self, convert: Callable[..., list[R]], can_split: Callable[[T, T], bool]) -> None:
        self._convert = convert
        self._can_split = can_split
        self._args: tuple[Any, ...] | None = None
        self._items: Sequence[T] = ()  # those that are converted, and the first that is not
        self._converted: list[R] = []

    def __call__(self, items: Sequence[T], *args: Any) -> list[R]:
        is_prefix = len(self._items) <= len(items) and all(map(is_, self._items, items))
        if args != self._args or not is_prefix:
            self._args, self._items, self._converted = args, items[:1], []
        start = max(0, len(self._items) - 1)
        for split in range(len(items) - 1, start, -1):
            if self._can_split(items[split - 1], items[split]):
                self._converted += self._convert(items[:split], *args, start=start)
                self._items, start = items[: split + 1], split
                break
        return self._converted + self._convert(items, *args, start=start)
