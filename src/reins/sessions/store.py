"""A project's sessions: start one, find one, fork one, list them."""

import hashlib
import os
import shutil
from itertools import islice
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from reins.core.errors import ReinsError, UsageError
from reins.core.events import (
    FORMAT,
    Began,
    Briefed,
    Ended,
    Event,
    Events,
    ModeSet,
    Opened,
    Warned,
    latest,
)
from reins.core.version import VERSION
from reins.sessions.log import LOG_NAME, Log, decode, encode, read_log
from reins.workspace.places import project_state, state_home
from reins.workspace.snapshots.repository import find_repository
from reins.workspace.worktree import worktrees_of

_HEAD_EVENTS = 20  # events; the first task begins within these
_TAIL_BYTES = 65_536


class Listing(Struct, frozen=True):
    """What a list of sessions shows of one."""

    id: str
    name: str
    title: str  # the first task
    updated: float
    ended: Ended | None  # how the latest task ended; None if it is running or was killed
    path: Path
    worktree: str = ""  # the name of the one that it works in, if that is not this folder


def project_root(folder: str | Path) -> Path:
    """The folder that sessions are filed under: the one given, with its links resolved."""
    try:
        root = Path(os.path.realpath(os.path.expanduser(folder)))
    except FileNotFoundError:
        raise UsageError("The current folder was deleted. Go to another, or give -C.") from None
    if not root.is_dir():
        raise UsageError(f"There is no folder {folder}.")
    return root


def _sessions_folder(root: Path) -> Path:
    return project_state(root) / "sessions"


def _id_for(root: Path, name: str) -> str:
    """The id of a new session: random, unless it has a name.

    A name decides its id, so two processes that start one name meet at the same lock.
    """
    seed = os.urandom(16)
    if name:
        seed = os.fsencode(f"{root}\0{name}")
    return hashlib.sha256(seed).hexdigest()[:12]


def _logs(root: Path) -> list[Path]:
    """The paths of the project's logs, newest first."""
    stamped = []
    for path in _sessions_folder(root).glob(f"*/{LOG_NAME}"):
        try:
            stamped.append((path.stat().st_mtime_ns, path))
        except FileNotFoundError:
            continue
    return [path for _, path in sorted(stamped, reverse=True)]


def _is_unused(events: Events) -> bool:
    """Whether nothing was ever asked in this session."""
    return all(isinstance(event, Opened | ModeSet | Warned | Briefed) for event in events)


def _read_listing(path: Path) -> Listing | None:
    """Summarise a log from its two ends alone. None if nothing has happened in it."""
    with path.open("rb") as file:
        events = (event for line in file for event in decode(line))
        head = list(
            islice((e for e in events if not isinstance(e, ModeSet | Warned)), _HEAD_EVENTS)
        )
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - _TAIL_BYTES))
        tail = file.read().split(b"\n")
    if _is_unused(head):
        return None
    first = next((event for event in head if isinstance(event, Began)), None)
    newest_first = (event for line in reversed(tail) for event in decode(line))
    last = next((event for event in newest_first if isinstance(event, Began | Ended)), None)
    opened = latest(Opened, head)
    return Listing(
        id=path.parent.name,
        name=opened.name if opened else "",
        title=first.prompt if first else "",
        updated=path.stat().st_mtime,
        ended=last if isinstance(last, Ended) else None,
        path=path,
    )


def list_sessions(root: Path) -> list[Listing]:
    """The project's sessions in which something has happened, newest first."""
    return [listing for path in _logs(root) if (listing := _read_listing(path))]


def list_worktree_sessions(root: Path) -> list[Listing]:
    """The sessions that were started here with `--worktree`."""
    repository = find_repository(root)
    return [
        replace(listing, worktree=worktree.name)
        for worktree in (worktrees_of(repository.top) if repository else ())
        for listing in list_sessions(worktree.here(root))
    ]


def worktree_of_session(root: Path, which: str) -> str | None:
    """The name of the worktree that has this session, if the folder itself has no such."""

    def is_meant(listing: Listing) -> bool:
        return listing.name == which or listing.id.startswith(which.lower())

    names = {listing.worktree for listing in list_worktree_sessions(root) if is_meant(listing)}
    if len(names) == 1 and not any(map(is_meant, list_sessions(root))):
        return names.pop()
    return None


def find_log(root: Path, which: str | None = None) -> Path:
    """The log with this name, id or start of an id; by default the folder's latest."""
    if not which:
        if found := next(filter(_read_listing, _logs(root)), None):
            return found
        if elsewhere := list_worktree_sessions(root):
            name = max(elsewhere, key=lambda listing: listing.updated).worktree
            raise UsageError(f"The sessions of {root} are in worktrees. Add --worktree {name}.")
        raise UsageError(f"There is no session in {root} yet. Start one with `reins`.")
    named = _sessions_folder(root) / _id_for(root, which) / LOG_NAME
    if named.exists():
        return named
    match [path for path in _logs(root) if path.parent.name.startswith(which.lower())]:
        case [found]:
            return found
        case []:
            raise UsageError(f"There is no session {which!r} in {root}. See `reins sessions`.")
        case _:
            raise UsageError(f"Several sessions start with {which!r}. Give more of the id.")


def read_session(root: Path, which: str | None = None) -> tuple[Path, list[Event]]:
    """Read a session's path and events without opening it for writing.

    `which` is as for `find_log`, or the path of a log, such as one from a bug report.
    """
    if which is not None and which.endswith(".jsonl") and Path(which).is_file():
        path = Path(which)
    else:
        path = find_log(root, which)
    events, _ = read_log(path)
    if not events:
        raise UsageError(f"{path} holds no Reins session.")
    return path, events


def open_session(
    root: Path, name: str | None, resume: str | bool, fork: bool, new_id: str | None = None
) -> Log:
    """Start, continue or fork, as the flags of those names do. `new_id` is for a new session."""
    try:
        state_home().mkdir(mode=0o700, parents=True, exist_ok=True)
        new_id = new_id and new_id.lower()
        if new_id and (_sessions_folder(root) / new_id).exists():
            raise UsageError(f"The session {new_id} exists already. Go on with --resume {new_id}.")
        which = name
        if isinstance(resume, str):
            which = resume
        if fork:
            if which == name:  # the name finds the original, so it cannot name the copy too
                name = None
            return _fork(root, find_log(root, which), name, new_id)
        if resume:
            return Log(find_log(root, which).parent)
        opened = Opened(FORMAT, new_id or _id_for(root, name or ""), str(root), VERSION, name or "")
        return Log.create(_sessions_folder(root) / opened.id, opened)
    except OSError as error:
        raise ReinsError(
            f"Cannot keep a session in {state_home()}: {error.strerror}. "
            "Set REINS_HOME to a folder that you can write to."
        ) from None


def _fork(root: Path, source: Path, name: str | None, new_id: str | None) -> Log:
    events, _ = read_log(source)
    opened = Opened(
        FORMAT,
        new_id or _id_for(root, name or ""),
        str(root),
        VERSION,
        name or "",
        source.parent.name,
    )
    folder = _sessions_folder(root) / opened.id
    if folder.exists():
        raise UsageError(f"The session {name!r} exists already. Give the fork another name.")
    shutil.copytree(source.parent, folder, symlinks=True, ignore=shutil.ignore_patterns("sandbox"))
    kept = [event for event in events if not isinstance(event, Opened)]
    first = replace(opened, at=events[0].at if events else 0.0)
    (folder / LOG_NAME).write_bytes(b"".join(encode(event) + b"\n" for event in [first, *kept]))
    return Log(folder)


def close_session(log: Log) -> None:
    """Close the log, and delete the session if nothing was ever asked in it."""
    if _is_unused(log.events) and not log.damaged:
        shutil.rmtree(log.folder, ignore_errors=True)
    log.close()
