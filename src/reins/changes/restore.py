"""Putting paths back as they were.

Two invariants are kept here. A path is touched only if it is exactly as the caller expects. And
what is overwritten or deleted is in the store first, so that it can be brought back.
"""

import glob
import os
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from msgspec import Struct

from reins.workspace.snapshots.capture import capture
from reins.workspace.snapshots.entries import ABSENT, Change, Entry
from reins.workspace.snapshots.store import Store

MAX_DISPLACED_BYTES = 100 << 20  # of a file that has grown too large for a snapshot


class Plan(Struct):
    """The wanted changes, sorted by what can be done about each."""

    changes: list[Change] = []  # to be made, each folder before what is in it
    already: list[Change] = []  # as wanted, with nothing to do
    conflicts: list[bytes] = []  # not as expected: someone else changed them
    left_out: list[bytes] = []  # one of their versions is not in the store


def plan(root: bytes, wanted: list[Change], put: Callable[[bytes], str]) -> Plan:
    """Compare the wanted changes with the disk, and decide which can be made. No file changes.

    `put` stores what is at each path now, so that it can be brought back.
    """
    result = Plan()
    planned: dict[bytes, Entry] = {}
    to_remove = {_casefold(c.path): os.path.join(root, c.path) for c in wanted if c.new == ABSENT}
    for change in sorted(wanted, key=lambda change: change.path):
        path = os.path.join(root, change.path)
        if not _can_reverse(change):
            result.left_out.append(change.path)
            continue
        # Behind a link there is some other file, which is none of our business.
        linked = os.path.realpath(os.path.dirname(path)) != os.path.dirname(path)
        absent = linked or _is_case_alias(path, to_remove.get(_casefold(change.path), path))
        now = ABSENT if absent else capture(put, path, MAX_DISPLACED_BYTES)
        # A file that snapshots do not store is known by its times, so it is compared by them.
        same = now == change.old or (not absent and capture(put, path, -1) == change.old)
        if now == change.new:
            result.already.append(change)
        elif not same or (change.new != ABSENT and _is_blocked(path, planned)):
            result.conflicts.append(change.path)
        elif not now.restorable:
            result.left_out.append(change.path)
        else:
            result.changes.append(Change(change.path, now, change.new))
            planned[path] = change.new
    return result


def _can_reverse(change: Change) -> bool:
    # A large file that is new may have been moved here, and then it is the only copy.
    return change.new.restorable and (
        change.old.restorable or (change.old.kind, change.new.kind) == ("unstored", "file")
    )


def _casefold(path: bytes) -> str:
    return os.fsdecode(path).casefold()


def _is_case_alias(path: bytes, other: bytes) -> bool:
    """Whether two spellings name one file, as on macOS, where letter case does not count."""
    try:
        return path != other and os.path.samestat(os.lstat(path), os.lstat(other))
    except OSError:
        return False


def _is_blocked(path: bytes, planned: dict[bytes, Entry]) -> bool:
    """Whether something other than a folder will be on the way to a path."""
    while (path := os.path.dirname(path)) != b"/":
        if path in planned:
            return planned[path].kind != "folder"
        if os.path.islink(path) or os.path.isfile(path):
            return True
    return False


def apply(store: Store, root: bytes, changes: list[Change]) -> dict[bytes, str]:
    """Make the changes of a plan. Returns the paths that could not be changed, with the reasons."""
    failed: dict[bytes, str] = {}

    def run_step(step: Callable[[Store, bytes, Change], None], order: Iterable[Change]) -> None:
        for change in order:
            try:
                if change.path not in failed:
                    step(store, os.path.join(root, change.path), change)
            except OSError as error:
                failed[change.path] = error.strerror or str(error)

    run_step(_remove_old, reversed(changes))
    run_step(_write_new, changes)
    run_step(_set_folder_mode, reversed(changes))
    return failed


def _remove_old(store: Store, path: bytes, change: Change) -> None:
    """Remove what cannot be replaced in one step."""
    was_folder, is_folder = change.old.kind == "folder", change.new.kind == "folder"
    if change.old == ABSENT or (change.new != ABSENT and was_folder == is_folder):
        return
    with _writable(os.path.dirname(path)):
        if not was_folder:
            os.unlink(path)
            return
        if os.listdir(path) == [b"__pycache__"]:
            shutil.rmtree(path + b"/__pycache__", ignore_errors=True)
        if change.new != ABSENT or not os.listdir(path):  # it stays for the sake of others' files
            os.rmdir(path)


def _write_new(store: Store, path: bytes, change: Change) -> None:
    if change.new == ABSENT:
        return
    folder = os.path.dirname(path)
    os.makedirs(folder, exist_ok=True)
    with _writable(folder):
        if change.new.kind == "folder":
            os.makedirs(path, 0o700, exist_ok=True)
        elif (change.old.kind, change.old.id) == (change.new.kind, change.new.id):
            os.chmod(path, change.new.mode)
        else:
            _replace(path, change.new, store.get(change.new.id))
            _drop_bytecode(path)


def _set_folder_mode(store: Store, path: bytes, change: Change) -> None:
    """Give a folder its mode. This comes last, since the mode may forbid writing in it."""
    if change.new.kind == "folder":
        os.chmod(path, change.new.mode)


def _replace(path: bytes, entry: Entry, data: bytes) -> None:
    draft = b"%s/.reins-%s" % (os.path.dirname(path), os.urandom(6).hex().encode())
    try:
        if entry.kind == "link":
            os.symlink(data, draft)
        else:
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                file.write(data)
            with suppress(OSError):  # as root, in a folder of someone else's
                owner = os.lstat(path if os.path.lexists(path) else os.path.dirname(path))
                os.chown(draft, owner.st_uid, owner.st_gid)
            os.chmod(draft, entry.mode)
        os.replace(draft, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft)


def _drop_bytecode(path: bytes) -> None:
    """Delete a Python file's cached bytecode.

    Python would trust it if the source has the same size and was written in the same second.
    """
    folder, name = os.path.split(path)
    if name.endswith(b".py"):
        for cached in glob.glob(glob.escape(folder + b"/__pycache__/" + name[:-2]) + b"*.pyc"):
            with suppress(OSError):
                os.unlink(cached)


@contextmanager
def _writable(folder: bytes) -> Iterator[None]:
    """Make a read-only folder writable for the duration of the block."""
    mode = stat.S_IMODE(os.stat(folder).st_mode)
    locked = not os.access(folder, os.W_OK)
    if locked:
        os.chmod(folder, mode | stat.S_IWUSR)
    try:
        yield
    finally:
        if locked:
            os.chmod(folder, mode)
