"""Forgetting old snapshots: those unused for 30 days, and the oldest while a store is over 2 GB."""

import fcntl
import shutil
import time
from contextlib import suppress

from reins.workspace.places import state_home
from reins.workspace.snapshots.store import FILE, Store

DAY = 24 * 3600
MAX_AGE_SECONDS = 30 * DAY
MAX_STORE_BYTES = 2 << 30


def prune_daily(store: Store) -> None:
    """Prune the store, unless that was done in the last day."""
    marker = store.folder / "pruned"
    if not marker.exists() or time.time() - marker.stat().st_mtime > DAY:
        # If another session is using the store, the next one to end does this.
        with suppress(BlockingIOError), store.locked(fcntl.LOCK_EX | fcntl.LOCK_NB):
            prune(store, time.time())
            marker.touch(0o600)


def prune(store: Store, now: float) -> None:
    """Delete this store's old snapshots, and the stores of projects that are long unused."""
    _delete_older(store, now - MAX_AGE_SECONDS)
    while _size(store) > MAX_STORE_BYTES:
        times = [used for (used,) in store.db.execute("SELECT used FROM roots ORDER BY used")]
        # The older half goes, but never the last day's work, whatever it weighs.
        if not times or not _delete_older(store, min(times[len(times) // 2], now - DAY)):
            break
    # A project that is never opened again cannot prune itself.
    for other in state_home().glob(f"projects/*/{store.folder.name}/{FILE}"):
        with suppress(OSError):
            used = max(file.stat().st_mtime for file in other.parent.iterdir())
            if other.parent != store.folder and now - used > MAX_AGE_SECONDS:
                shutil.rmtree(other.parent)


def _size(store: Store) -> int:
    return store.query_int("PRAGMA page_count") * store.query_int("PRAGMA page_size")


def _delete_older(store: Store, before: float) -> bool:
    """Drop the roots last used before a time, and what only they reach. Were there any?"""
    with store.db:
        if not store.db.execute("DELETE FROM roots WHERE used < ?", (before,)).rowcount:
            return False
        store.db.create_function("live", 1, _reachable(store).__contains__)
        store.db.execute("DELETE FROM objects WHERE NOT live(id)")
        store.db.execute("DELETE FROM memos WHERE NOT live(id)")
    store.db.executescript("PRAGMA incremental_vacuum")
    return True


def _reachable(store: Store) -> set[str]:
    """Return the ids of all the objects that some root refers to, directly or not."""
    contents: set[str] = set()
    listings: set[str] = set()
    queue = [key for (key,) in store.db.execute("SELECT id FROM roots")]
    while queue:
        if (key := queue.pop()) not in listings:
            listings.add(key)
            for entry in store.listing(key).values():
                if entry.kind == "folder" and entry.id:
                    queue.append(entry.id)
                else:
                    contents.add(entry.id)
    return contents | listings
