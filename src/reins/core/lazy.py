"""Loading a part of Reins when it is first used, and not at start-up.

Start-up is mostly imports, and a plain task needs no hooks, undo or compaction. So the file that
calls such a part names it at the top, where readers, mypy and import-linter all see it:

    if TYPE_CHECKING:
        from reins.changes import undo
    else:
        undo = LazyModule("reins.changes.undo")
"""

from importlib import import_module
from typing import Any


class LazyModule:
    """Stands in for a module, and imports it when one of its names is first read."""

    def __init__(self, name: str) -> None:
        self.__name = name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(import_module(self.__name), attribute)
