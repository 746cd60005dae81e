"""Decides which of the agent's files may hold the last copy of something, so that undo keeps them.

Nothing shows that `data.tgz` holds `data/`. But if `data/` is gone and cannot be restored, it may.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from reins.changes.spans import Span
from reins.changes.stages import Effects, Stage
from reins.workspace.snapshots.capture import capture
from reins.workspace.snapshots.entries import (
    ABSENT,
    Change,
    Entry,
    Listing,
    compare,
    digest,
    is_within,
    lineage,
)
from reins.workspace.snapshots.ignore import DEPENDENCIES, MARKERS, UNLISTED
from reins.workspace.snapshots.origins import COPIED_IN, MOVED_IN, TICK, unrestorable, walk
from reins.workspace.snapshots.repository import current_stashes
from reins.workspace.snapshots.store import Store

# A command that wrote no more than this, all of it text, was not copying data.
MAX_SOURCE_FILES = 20
MAX_SOURCE_BYTES = 64 << 10


def last_copies(
    store: Store,
    root: bytes,
    effects: list[Effects],
    stuck: set[bytes],  # the paths that will not revert
    done: list[Stage],  # what an earlier undo of these effects has reverted
) -> set[tuple[int, bytes]]:
    """The changes to keep, each as its span's seq and its path."""
    commands = [effect for effect in effects if effect.span.kind != "edit"]  # edits copy nothing
    if not commands:
        return set()
    safe, orphaned = _sort_contents(store, root, commands[0].span.old, effects, stuck)
    listings: dict[str, Listing] = {}
    modified = cache(partial(_last_modified, root))
    lost_stashes = _lost_stashes(root, [effect.span for effect in commands])

    def missing_since(index: int, may_grow: bool) -> Iterator[bytes]:
        """What was there when a command began, and may be gone for good, whoever removed it.

        A file that grew may be a log, which lost nothing, or may have been overwritten.
        """
        span = commands[index].span
        for path, entry in unrestorable(store, span.old, listings).items():
            place = _follow(path, [*commands[index:], *done])
            is_touched = entry.kind == "unlisted" and modified(place) > span.began - TICK
            is_lost = is_touched or not _is_intact(root + b"/" + place, entry, may_grow)
            if is_lost and os.path.basename(path) not in DEPENDENCIES:
                yield path
        for listing in map(store.listing, span.outside):
            yield from (path for path, e in listing.items() if not _is_intact(path, e, may_grow))
        yield from (path for later in commands[index:] for path in _unrestored(later, stuck))

    kept: set[tuple[int, bytes]] = set()
    seen: set[str] = set()  # contents that an earlier command wrote
    for index, effect in enumerate(commands):
        written = [c for c in effect.changes if _is_write(c) and c.new.id not in safe]
        if not written:
            continue
        suspects = [change for change in written if change.new.id in orphaned]
        suspects += _moved_in(store, effect, [c for c in written if c.new.id not in seen])
        seen.update(change.new.id for change in written)
        if _took_a_stash(effect.span, lost_stashes):
            suspects += written
        missing = list(missing_since(index, may_grow=True))
        if _lost_something(effect, stuck) or _names_any(effect.span, missing):
            suspects += (change for change in written if change.old == ABSENT)
        if missing or _names_any(effect.span, missing_since(index, may_grow=False)):
            suspects += _bulky(store, written)
        kept.update((effect.span.seq, path) for path in _with_their_folders(effect, suspects))
    return kept


def _names_any(span: Span, paths: Iterable[bytes]) -> bool:
    """Whether a command names one of these, or a folder above. Those outside come from its text."""
    return any(os.path.isabs(path) or any(map(span.names, lineage(path))) for path in paths)


def _lost_stashes(root: bytes, spans: list[Span]) -> set[str]:
    """The entries of git's stash that are gone, except those that these commands made."""
    had: set[str] = set()
    made: set[str] = set()
    for before, after in (span.stashes for span in spans):
        had.update(before)
        made.update(set(after) - set(before))
    return had and had - made - set(current_stashes(Path(os.fsdecode(root))))


def _took_a_stash(span: Span, lost: set[str]) -> bool:
    """Whether a command popped one of these entries, or may have applied it before it went."""
    before, after = map(lost.intersection, span.stashes)
    return bool(before - after or (before and re.search(r"\bstash\b", span.command)))


def _with_their_folders(effect: Effects, suspects: list[Change]) -> set[bytes]:
    """The suspects' paths, and all else in the new folders that hold them: a copy stays whole."""
    created = {change.path for change in effect.changes if change.old == ABSENT}
    tops = {above for change in suspects for above in lineage(change.path) if above in created}
    return {change.path for change in suspects} | {p for p in created if is_within(p, tops)}


def _is_write(change: Change) -> bool:
    return change.new.kind in ("file", "unstored") and change.old.id != change.new.id


def _sort_contents(
    store: Store, root: bytes, start: str, effects: list[Effects], stuck: set[bytes]
) -> tuple[set[str], set[str]]:
    """Of the contents that the user had: those that undo leaves in place, and all the others.

    Only those that the agent has also written somewhere are looked at.
    """
    changes = [change for effect in effects for change in effect.changes]
    written = {change.new.id for change in changes if change.new.kind == "file"}
    first: dict[bytes, Entry] = {}
    for change in changes:
        first.setdefault(change.path, change.old)
    had = {change.path: change.new for change in compare(store.listing, "", start)} | first
    safe, known = {digest(b"")}, set()
    for path, entry in had.items():
        if entry.id in written and entry.id not in safe:
            known.add(entry.id)
            is_restored = path in first and path not in stuck
            place = os.path.join(root, _follow(path, effects))
            if is_restored or capture(digest, place).id == entry.id:
                safe.add(entry.id)
    return safe, known - safe


def _moved_in(store: Store, effect: Effects, written: list[Change]) -> Iterator[Change]:
    """The files that came from a place that snapshots do not see, such as a large folder."""
    origins = store.listing(effect.span.moves)
    # What an attempt wrote is copied from its layer, so there only a true move counts.
    has_mv = effect.span.kind != "apply" and re.search(r"\bmv\b", effect.span.command)
    for change in written:
        origin = origins.get(change.path)
        if origin == MOVED_IN or (origin == COPIED_IN and has_mv):
            yield change


def _lost_something(effect: Effects, stuck: set[bytes]) -> bool:
    """Whether a call removed something that will not come back."""
    for change in effect.changes:
        if not (change.old.restorable or _continues(change.old.identity, change.new.identity)):
            return True
    return bool(_unrestored(effect, stuck))


def _unrestored(effect: Effects, stuck: set[bytes]) -> list[bytes]:
    """The stored files that a call removed, and that undo cannot put back."""
    removals = (c for c in effect.changes if c.old.kind == "file" and c.new == ABSENT)
    return [change.path for change in removals if change.path in stuck]


def _bulky(store: Store, written: list[Change]) -> list[Change]:
    """Those of a command's files that could be an archive or a copy of data."""
    is_many = sum(change.old == ABSENT for change in written) > MAX_SOURCE_FILES

    def is_data(change: Change) -> bool:
        if not change.new.restorable or (is_many and change.old == ABSENT):
            return True
        data = store.get(change.new.id)
        before = store.get(change.old.id) if change.old.kind == "file" else b""
        return b"\0" in data or len(data) - len(before) > MAX_SOURCE_BYTES

    return list(filter(is_data, written))


def _follow(path: bytes, steps: Sequence[Effects | Stage]) -> bytes:
    """Where a path is after the moves of these steps."""
    for step in steps:
        if move := next((m for m in step.moves if m.source in lineage(path)), None):
            path = move.target + path.removeprefix(move.source)
    return path


def _is_intact(path: bytes, entry: Entry, may_grow: bool) -> bool:
    """Whether what a snapshot did not store is still there."""
    try:
        info = os.lstat(path)
    except OSError:
        return False
    old = entry.identity
    now = (info.st_ino, info.st_size, info.st_mtime_ns)[: len(old)]
    return old == now or (may_grow and _continues(old, now))


def _continues(old: tuple[int, ...], new: tuple[int, ...]) -> bool:
    """Whether two identities have one inode, which has grown or has not been written."""
    return bool(old) and old[:1] == new[:1] and (old == new or old[1:2] < new[1:2])


def _last_modified(root: bytes, folder: bytes) -> float:
    """When anything last changed in an unlisted folder; 0 if it is some tool's own."""
    top = os.path.join(root, folder)
    if os.path.basename(top) in UNLISTED or any(os.path.lexists(top + b"/" + m) for m in MARKERS):
        return 0
    times = [0.0]
    with suppress(OSError):
        times.append(os.lstat(top).st_mtime)
        times += (item.stat(follow_symlinks=False).st_mtime for item in walk([top]))
    return max(times)
