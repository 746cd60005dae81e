"""Telling the model when a file that it has read is no longer as it was."""

import os
import stat
import time
from functools import lru_cache
from pathlib import Path
from typing import Literal

from reins.core.conversation import events_in_effect
from reins.core.events import Compacted, Noted, Returned, every, since
from reins.run import Run
from reins.tools.paths import name_of
from reins.workspace.files import digest_file

_CLOCK_TICK = 50_000_000  # nanoseconds; two writes this close may leave the same time on a file


def note_stale_files(run: Run) -> bool:
    """Tell the model of each file that changed after it was read. Return whether any did.

    A file gets one note, and no second one until it is read again.
    """
    watched: dict[str, str] = {}
    recent = since(Compacted, events_in_effect(run.events))
    told = {note.source: note.seq for note in every(Noted, recent) if note.topic == "stale"}
    for result in every(Returned, recent):
        for path, seen in result.outcome.seen:
            if result.seq > told.get(path, -1):
                watched[path] = seen
    any_changed = False
    for path, seen in watched.items():
        if how := change_since_read(path, seen):
            name = str(name_of(run, Path(path))).removeprefix(f"{run.root}/")
            run.record(Noted("stale", f"{name} was {how} after you last read it.", path))
            any_changed = True
    return any_changed


def change_since_read(path: str, seen: str) -> Literal["changed", "deleted"] | None:
    """Say what became of a file, or None if it still has the hash `seen` that the model saw."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            return "changed"
        now, changed_at = time.time_ns(), status.st_ctime_ns
        if now - changed_at <= _CLOCK_TICK:
            changed_at = now  # too recent to trust, so the cached hash is not used
        version = (status.st_ino, status.st_size, changed_at)
        if _digest(path, version) == seen:
            return None
        return "changed"
    except (FileNotFoundError, NotADirectoryError):
        return "deleted"
    except OSError:
        return "changed"


@lru_cache(maxsize=4096)
def _digest(path: str, version: tuple[int, int, int]) -> str:
    """Hash a file. `version` is only the key of the cache."""
    return digest_file(Path(path))
