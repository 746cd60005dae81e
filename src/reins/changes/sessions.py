"""Finds the changes in a session's spans that another session's log claims as well."""

import fcntl
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from msgspec.structs import replace

from reins.changes.spans import Span, spans
from reins.core.errors import ReinsError
from reins.core.events import Events, Opened, Snapped, Undone, every, latest
from reins.sessions.log import LOG_NAME, decode, read_log
from reins.workspace.places import project_state, state_home
from reins.workspace.snapshots.entries import compare
from reins.workspace.snapshots.store import Store

MAX_COMMAND_SECONDS = 3_600  # for so long, a log may be silent while its session writes files


def mark_shared(store: Store, root: Path, events: Events, ours: list[Span]) -> list[Span]:
    """Return our spans, each with the paths that another session changed at the same time."""
    commands = [span for span in ours if span.kind != "edit"]  # an edit names its one file
    if not commands:
        return ours
    began, ended = min(s.began for s in commands), max(s.ended for s in commands)
    inherited = {(event.seq, event.at) for event in events}  # our own log has these, as has a fork
    shared: dict[Span, set[bytes]] = {span: set() for span in commands}
    for log, folder in _logs_between(root, began, ended):
        with suppress(OSError, sqlite3.Error, ReinsError):  # it was deleted or pruned
            theirs = read_log(log)[0]
            new = [event for event in theirs if (event.seq, event.at) not in inherited]
            for claim, paths in _claims(log, folder, new, began, ended):
                for span in commands:
                    if claim.began < span.ended and span.began < claim.ended:
                        shared[span] |= _contested(store, root, span, claim, paths)
    return [replace(span, shared=frozenset(shared.get(span, ()))) for span in ours]


def _logs_between(root: Path, began: float, ended: float) -> Iterator[tuple[Path, Path]]:
    """The logs that may cover some of this time and these files, each with its session's folder."""
    for log in state_home().glob(f"projects/*/sessions/*/{LOG_NAME}"):
        try:
            if log.stat().st_mtime < began - MAX_COMMAND_SECONDS:
                continue
            with log.open("rb") as file:
                opened = latest(Opened, decode(file.readline()))
        except OSError:
            continue
        if opened and opened.at < ended:
            folder = Path(opened.cwd)
            if folder.is_relative_to(root) or root.is_relative_to(folder):
                yield log, folder


def _claims(
    log: Path, folder: Path, events: Events, began: float, ended: float
) -> Iterator[tuple[Span, set[bytes] | None]]:
    """Another session's calls and undos in this time, each with the absolute paths that changed.

    A command whose end is not on record has None: it may have changed any.
    """
    base = os.fsencode(folder)
    found = [s for s in spans(events, undos=[]) if s.began < ended and began < s.ended]
    # One that is not certain may last for days, so it counts only if it began in this time.
    if found := [s for s in found if s.certain or s.kind == "check" or s.began > began]:
        with closing(Store(project_state(folder) / "snapshots")) as store:
            for span in found:
                changes = compare(store.listing, span.old, span.new)
                yield span, {os.path.join(base, change.path) for change in changes}
    for event in every(Undone, events):
        names = [*event.reversal.files, *(source for source, _ in event.reversal.moved)]
        paths = {os.path.join(base, os.fsencode(name.rstrip("/"))) for name in names}
        yield Span(event.seq, "", "", True, event.at, event.at, "edit"), paths
    last = latest(Snapped, events)
    if last and last.when == "before" and not last.snapshot.named:
        if _is_open(log):
            yield Span(last.seq, "", "", False, last.at, ended), None
        else:
            yield Span(last.seq, "", "", False, last.at, last.at), None


def _contested(
    store: Store, root: Path, ours: Span, theirs: Span, paths: set[bytes] | None
) -> set[bytes]:
    """The paths of our span that an overlapping one changed too.

    Two commands that overlap see the same changes. One that only our command names is ours.
    """
    base = os.fsencode(root)
    return {
        change.path
        for change in compare(store.listing, ours.old, ours.new)
        if (paths is None or os.path.join(base, change.path) in paths)
        and (not theirs.command or theirs.names(change.path) or not ours.names(change.path))
    }


def _is_open(log: Path) -> bool:
    with log.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
