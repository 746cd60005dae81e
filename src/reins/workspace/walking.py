"""A quick look at the top of a folder's tree, for hints that need not be complete."""

import os
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_NOT_THE_PROJECTS = ("node_modules", "site-packages", "__pycache__", "venv", "target")


def nearest_entries(folder: Path, limit: int) -> Iterator[os.DirEntry[str]]:
    """About `limit` entries, the shallowest first. Links and hidden folders are not entered."""
    folders = deque([str(folder)])
    while folders and limit > 0:
        with suppress(OSError), os.scandir(folders.popleft()) as entries:
            for _, entry in zip(range(limit), entries, strict=False):
                if entry.name[0] == "." or entry.name in _NOT_THE_PROJECTS:
                    continue
                limit -= 1
                yield entry
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
