"""Loading a part of Reins when it is first used, and not at start-up.

Start-up is mostly imports, and a plain task needs no hooks, undo or compaction. So the file that
calls such a part names it at the top, where readers, mypy and import-linter all see it:

    if TYPE_CHECKING:
        from reins.changes import undo
    else:
        undo = LazyModule("reins.changes.undo")
"""

import re
from importlib import import_module
from typing import Any, AnyStr, cast


class LazyModule:
    """Stands in for a module, and imports it when one of its names is first read."""

    def __init__(self, name: str) -> None:
        self.__name = name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(import_module(self.__name), attribute)


def preload(name: str) -> None:
    """Import a module now, while Reins waits for something else."""
    import_module(name)


class _LazyPattern:
    def __init__(self, source: str | bytes, flags: int) -> None:
        self.__source, self.__flags = source, flags

    def __getattr__(self, attribute: str) -> Any:
        value = getattr(re.compile(self.__source, self.__flags), attribute)
        setattr(self, attribute, value)
        return value


def lazy_pattern(source: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """As `re.compile`, but on first use. Compiling takes longer than the rest of most imports."""
    return cast(re.Pattern[AnyStr], _LazyPattern(source, flags))
