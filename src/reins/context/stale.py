"""Telling the model when a file that it has read is no longer as it was."""

import os
import stat
import time
from functools import lru_cache
from pathlib import Path

from reins.core.conversation import standing
from reins.core.events import Compacted, Noted, Returned, every, since
from reins.run import Run
from reins.workspace.files import digest_file

_TICK = 50_000_000  # nanoseconds; two writes this close may leave the same time on a file


def tell_of_changes(run: Run) -> bool:
    """One notice for each file, and no second one until it is read again."""
    watched: dict[str, str] = {}
    recent = since(Compacted, standing(run.events))
    told = {note.source: note.seq for note in every(Noted, recent) if note.topic == "stale"}
    for result in every(Returned, recent):
        for path, seen in result.outcome.seen:
            if result.seq > told.get(path, -1):
                watched[path] = seen
    changed = {path: how for path, seen in watched.items() if (how := change_in(path, seen))}
    for path, how in changed.items():
        name = path.removeprefix(f"{run.root}/")
        run.record(Noted("stale", f"{name} was {how} after you last read it.", path))
    return bool(changed)


def change_in(path: str, seen: str) -> str:
    """ "changed", "deleted", or nothing if the file still has the hash that the model saw."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            return "changed"
        now = time.time_ns()
        settled = now - status.st_ctime_ns > _TICK
        version = (status.st_ino, status.st_size, status.st_ctime_ns if settled else now)
        return "" if _digest(path, version) == seen else "changed"
    except (FileNotFoundError, NotADirectoryError):
        return "deleted"
    except OSError:
        return "changed"


@lru_cache(maxsize=4096)
def _digest(path: str, version: tuple[int, int, int]) -> str:
    return digest_file(Path(path))
