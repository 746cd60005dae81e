"""One project's snapshots on disk: a SQLite file of objects, each named by the hash of its bytes.

The store holds its own copy of every byte, so nothing that the user's git prunes, converts or
filters can affect it. Writes are transactions, so sessions can share it and a kill cannot tear it.
"""

import fcntl
import os
import sqlite3
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import msgpack

from reins.core.errors import ReinsError
from reins.workspace.snapshots.entries import Listing, digest

FORMAT = 1
FILE = "store.sqlite"
BATCH_BYTES = 2 << 20

_SCHEMA = f"""
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS objects (id TEXT NOT NULL UNIQUE, data BLOB NOT NULL);
-- What session logs refer to. Pruning keeps whatever these reach.
CREATE TABLE IF NOT EXISTS roots (id TEXT PRIMARY KEY, used REAL NOT NULL) WITHOUT ROWID;
-- What the latest scan saw in each folder. Losing it costs only time.
CREATE TABLE IF NOT EXISTS memos (path BLOB NOT NULL UNIQUE, id TEXT NOT NULL, data BLOB NOT NULL);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_LISTING = msgpack.Decoder(Listing)


class Pruned(ReinsError):
    """An object that a log refers to is no longer in the store."""

    def __init__(self) -> None:
        super().__init__("The snapshots for this have been pruned or deleted (see docs/undo.md).")


class Store:
    """Reads and writes one project's objects. Use it from one thread only."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.written = 0  # bytes of new objects, before compression
        self._batch: dict[str, bytes] = {}
        self._batch_from = 0
        self._folder_states: list[tuple[bytes, str, bytes]] = []
        folder.mkdir(0o700, parents=True, exist_ok=True)
        # SQLite would create the file readable by all, and its journal takes the file's mode.
        if not (folder / FILE).exists():
            (folder / FILE).touch(0o600)
        self._lock = os.open(folder, os.O_RDONLY)
        self.db = sqlite3.connect(folder / FILE, timeout=60)
        self.db.execute("PRAGMA synchronous = OFF")  # while there is nothing to lose
        if self.query_int("PRAGMA user_version") == 0:
            with self.locked(fcntl.LOCK_EX):
                self.db.executescript(_SCHEMA)
        self.db.execute("PRAGMA synchronous = NORMAL")
        if self.query_int("PRAGMA user_version") > FORMAT:
            self.close()
            raise ReinsError(f"a newer Reins wrote the snapshots in {folder}; upgrade to use them")

    @contextmanager
    def locked(self, how: int = fcntl.LOCK_SH) -> Iterator[None]:
        """Hold the store's file lock. Sessions share it; pruning needs it exclusively."""
        fcntl.flock(self._lock, how)
        try:
            yield
        finally:
            fcntl.flock(self._lock, fcntl.LOCK_UN)

    def query_int(self, query: str, *values: object) -> int:
        """Return the single number that a query gives, or 0 if it gives no row."""
        row = self.db.execute(query, values).fetchone()
        if row is None:
            return 0
        return int(row[0] or 0)

    def put(self, data: bytes) -> str:
        """Add an object and return its id. It is on disk after the next `commit`."""
        key = digest(data)
        if key not in self._batch and not self.query_int("SELECT 1 FROM objects WHERE id = ?", key):
            self._batch[key] = zlib.compress(data, 1 if len(data) > 512 else 0)
            self.written += len(data)
            if self.written - self._batch_from > BATCH_BYTES:
                self.commit()
        return key

    def get(self, key: str) -> bytes:
        if key in self._batch:
            return zlib.decompress(self._batch[key])
        row = self.db.execute("SELECT data FROM objects WHERE id = ?", (key,)).fetchone()
        if row is None:
            raise Pruned
        return zlib.decompress(row[0])

    def put_listing(self, listing: Listing) -> str:
        return self.put(msgpack.encode(dict(sorted(listing.items()))))

    def listing(self, key: str) -> Listing:
        """Return the listing with this id. The empty id stands for an empty listing."""
        if not key:
            return {}
        return _LISTING.decode(self.get(key))

    def put_folder_state(self, path: bytes, listing: str, data: bytes) -> None:
        """Add a row to the scan cache (see `scan.py`), to be written by the next `commit`."""
        self._folder_states.append((path, listing, data))

    def commit(self, *listings: str) -> None:
        """Write what was put, and keep these listings and all that they reach from pruning."""
        roots = [(key, time.time()) for key in listings if key]
        with self.db:
            self.db.executemany("INSERT OR IGNORE INTO objects VALUES (?, ?)", self._batch.items())
            self.db.executemany(
                "INSERT OR REPLACE INTO memos VALUES (?, ?, ?)", self._folder_states
            )
            self.db.executemany("INSERT OR REPLACE INTO roots VALUES (?, ?)", roots)
        self._batch, self._folder_states, self._batch_from = {}, [], self.written

    def close(self) -> None:
        self.db.close()
        os.close(self._lock)
