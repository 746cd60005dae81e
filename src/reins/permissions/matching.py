"""Finds the files that a pattern matches, so that the sandbox can cover them."""

import os
import time
from collections import deque
from collections.abc import Sequence

from msgspec import Struct

from reins.core.policy.rules import Area, inside

MAX_FOLDERS = 50_000
MAX_FOLDERS_RESCANNED = 1_000  # up to this many, every command sees every new file
REFRESH_SECONDS = 5.0  # in a larger tree
# Hiding a dependency's `*.pem` would only break it, and these hold most of a project's folders.
_SKIPPED = frozenset({".git", "node_modules", ".venv", "venv", "__pycache__", ".tox"})


class _Listing(Struct, frozen=True):
    ctime: int | None  # the folder's time of change; None if that is too recent to rely on
    matches: list[str]
    folders: list[str]


class Finder:
    """Finds the existing paths in some areas. It lists a folder again only if its ctime changed."""

    def __init__(self, areas: Sequence[Area], workspace: Sequence[str]) -> None:
        self._literal = [area.base for area in areas if not area.glob]
        self._areas = [area for area in areas if area.glob]
        bases = [area.base for area in self._areas]
        # The workspace goes first, in case a pattern also spans more than can be searched.
        self._starts = [w for w in workspace if self._may_hold_matches(w)] + bases
        self._listings: dict[str, _Listing] = {}
        self._searched = 0.0
        self.complete = True

    def paths(self) -> tuple[str, ...]:
        """The existing matches, with links resolved."""
        small = len(self._listings) <= MAX_FOLDERS_RESCANNED
        if small or time.monotonic() - self._searched > REFRESH_SECONDS:
            self._search()
        else:
            self._listings |= {start: self._list(start) for start in self._starts}
        found = [path for listing in self._listings.values() for path in listing.matches]
        existing = filter(os.path.exists, self._literal + found)
        return tuple(sorted(set(map(os.path.realpath, existing))))

    def _search(self) -> None:
        listings: dict[str, _Listing] = {}
        for start in self._starts:
            queue = deque([start])
            while queue and (len(listings) < MAX_FOLDERS or queue[0] == start):
                if (folder := queue.popleft()) not in listings:
                    listings[folder] = self._list(folder)
                    queue += listings[folder].folders
        self.complete = len(listings) < MAX_FOLDERS
        self._listings, self._searched = listings, time.monotonic()

    def _list(self, folder: str) -> _Listing:
        try:
            ctime = os.stat(folder).st_ctime_ns
            known = self._listings.get(folder)
            if known and known.ctime == ctime:
                return known
            # A second change within the clock's tick would leave the same ctime.
            is_settled = time.time_ns() - ctime > 2e9
            listing = _Listing(ctime if is_settled else None, [], [])
            with os.scandir(folder) as entries:
                for entry in entries:
                    if any(area.holds(entry.path) for area in self._areas):
                        listing.matches.append(entry.path)
                    elif entry.is_dir(follow_symlinks=False) and entry.name not in _SKIPPED:
                        listing.folders.extend(filter(self._may_hold_matches, [entry.path]))
        except OSError:
            return _Listing(None, [], [])
        return listing

    def _may_hold_matches(self, folder: str) -> bool:
        return folder not in ("/proc", "/sys", "/dev") and any(
            inside(folder, area.base)
            and ("**" in area.glob or _depth(folder) - _depth(area.base) <= area.glob.count("/"))
            for area in self._areas
        )


def _depth(folder: str) -> int:
    return folder.rstrip("/").count("/")
