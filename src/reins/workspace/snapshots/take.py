"""Taking a snapshot. This runs in the snapshots' own thread."""

import os
from collections.abc import Sequence
from pathlib import Path
from threading import Event

from reins.core.snapshots import Snapshot
from reins.workspace.snapshots.capture import capture
from reins.workspace.snapshots.entries import digest
from reins.workspace.snapshots.ignore import Rules
from reins.workspace.snapshots.repository import find_repository, head
from reins.workspace.snapshots.scan import Memos, Scan, Uncovered
from reins.workspace.snapshots.store import Store


def take(
    root: Path,
    store: Store,
    memos: Memos,
    stop: Event,
    start: Snapshot | None,
    named: Sequence[bytes],
) -> Snapshot:
    base = os.fsencode(root)
    listing = {path: capture(store.put, os.path.join(base, path)) for path in named}
    singles = store.put_listing(listing) if named else ""
    commit = current_head(root)
    try:
        if start and start.gap:
            raise Uncovered(start.gap)
        if Path.home().resolve().is_relative_to(root):
            raise Uncovered("the folder is the home folder, or holds it")
        rules = Rules(root, store, start.rules if start else "")
        scan = Scan(base, store, memos.current(store), rules, start.files if start else "", stop)
        top = scan.run()
    except (Uncovered, RecursionError) as error:
        store.commit(singles)
        gap = str(error) if isinstance(error, Uncovered) else "its folders are nested too deeply"
        return Snapshot(os.urandom(16).hex(), head=commit, named=singles, gap=gap)
    saved = start.rules if start else rules.save()
    store.commit(top.id, saved, singles)
    return Snapshot(top.tree or digest(b""), top.id, saved, commit, singles, unstored=top.unstored)


def current_head(root: Path) -> str:
    repository = find_repository(root)
    return head(repository) if repository else ""
