"""Makes the steps of a plan on disk.

Whatever comes back is written before anything is removed. So however far this gets, a file that the
agent renamed is there under one name or the other.
"""

import errno
import glob
import os
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from reins.changes.planning import fold_case
from reins.changes.stages import Move, Stage
from reins.workspace.snapshots.entries import ABSENT, Change, Entry, digest, lineage
from reins.workspace.snapshots.store import Store


def apply(store: Store, root: bytes, steps: Stage) -> dict[bytes, str]:
    """Make the steps. Returns the paths that are not done, each with its error if it had one."""
    undone: dict[bytes, str] = {}

    def run_step(step: Callable[[Store, bytes, Change], None], order: Iterable[Change]) -> None:
        for change in order:
            try:
                if change.path not in undone:
                    step(store, os.path.join(root, change.path), change)
            except OSError as error:
                undone[change.path] = error.strerror or str(error)

    written = [change for change in steps.changes if change.new != ABSENT]
    names = {fold_case(change.path) for change in written if not change.is_folder}
    names |= {fold_case(change.path) for change in written if change.old == ABSENT}
    in_the_way, removed = [], []
    for change in reversed(steps.changes):
        if change.new != ABSENT or any(fold_case(path) in names for path in lineage(change.path)):
            in_the_way.append(change)
        else:
            removed.append(change)
    run_step(_remove_old, in_the_way)
    run_step(_write_new, written)
    if undone:
        undone |= {change.path: "" for change in removed}
    run_step(_remove_old, removed)
    run_step(_set_folder_mode, reversed(written))
    for move in steps.moves:
        try:
            _move(root, move)
        except OSError as error:
            undone[move.target] = error.strerror or str(error)
    return undone


def _move(root: bytes, move: Move) -> None:
    source, target = (os.path.join(root, path) for path in (move.source, move.target))
    if os.path.lexists(target) and fold_case(source) != fold_case(target):
        raise OSError(errno.EEXIST, os.strerror(errno.EEXIST))  # a rename would replace it
    os.makedirs(os.path.dirname(target), exist_ok=True)
    with _writable(os.path.dirname(source)), _writable(os.path.dirname(target)):
        os.rename(source, target)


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
    draft = b"%s/.reins-%s" % (os.path.dirname(path), digest(path)[:12].encode())
    with suppress(FileNotFoundError):  # an undo that was killed left it
        os.unlink(draft)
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
