"""Plans how a layer's changes reach the real files, which the user may have changed meanwhile.

The invariant: nothing that was saved outside the attempt is overwritten or removed. Two changes to
one text are merged if they do not touch. Otherwise the user's version stays.

A layer holds each file that was written, whole. A removed path is a device there, and a folder that
was removed and made again is marked as opaque.
"""

import os
import stat
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from reins.workspace.apart.git_state import all_or_nothing, over_refreshed_index
from reins.workspace.apart.layers import Layers, Record
from reins.workspace.apart.steps import CHANGED_MEANWHILE, Step, is_same, version
from reins.workspace.programs import find_program
from reins.workspace.snapshots.capture import capture
from reins.workspace.snapshots.entries import ABSENT, Entry, digest, lookup
from reins.workspace.snapshots.ignore import CACHES
from reins.workspace.snapshots.store import Pruned, Store


def plan(
    root: Path,
    layers: Layers,
    record: Record,
    store: Store,
    repositories: Sequence[Path],
    protected: Sequence[str],  # paths that are not to be written
) -> list[Step]:
    """Return the steps, in order. No real file is changed."""
    planner = _Planner(root, layers.home, record, store, protected)
    steps: list[Step] = []
    for number, folder in enumerate(record.folders):
        if version(folder) == "folder":
            steps += planner.contents(os.fsencode(layers.upper(number)), folder, False, False)
    # A removal comes last, unless it makes room.
    steps = sorted(_with_moves(steps), key=lambda step: step.kind == "remove" and not step.source)
    steps = over_refreshed_index(steps, root, record.staged)
    steps = all_or_nothing(steps, list(map(os.fsencode, repositories)), layers.home)
    return [s for s in steps if s.kind != "leave" or CACHES.isdisjoint(s.path.split(b"/"))]


class _Planner:
    """In its methods, `new` is a path in the layer and `real` is the path that it covers.

    `doubt` means that a folder above has changed so that a file's own times prove nothing.
    """

    def __init__(
        self, root: Path, scratch: Path, record: Record, store: Store, protected: Sequence[str]
    ) -> None:
        self._root, self._scratch, self._record, self._store = root, scratch, record, store
        self._protected = set(map(os.fsencode, protected))
        self._listing = cache(store.listing)

    def contents(self, new: bytes, real: bytes, opaque: bool, doubt: bool) -> Iterator[Step]:
        """The steps for what is in a folder."""
        names = set(os.listdir(new))
        if opaque and version(real) == "folder":
            names.update(os.listdir(real))
        for name in sorted(names, key=lambda name: (name != b"objects", name)):  # before git's refs
            source, path = new + b"/" + name, real + b"/" + name
            try:
                yield from list(self._entry(source, path, opaque, doubt))
            except OSError as error:
                yield Step("leave", path, source, why=error.strerror or str(error))

    def _entry(self, new: bytes, real: bytes, opaque: bool, doubt: bool) -> Iterator[Step]:
        is_removed = not os.path.lexists(new) or stat.S_ISCHR(os.lstat(new).st_mode)
        if real in self._protected:
            yield Step("leave", real, b"" if is_removed else new, why="it is protected")
        elif is_removed:
            yield from self._removal(real, doubt)
        elif version(new) == "folder":
            yield from self._folder(new, real, opaque or _is_opaque(new), doubt)
        elif os.path.islink(new) or os.path.isfile(new):  # not a socket or a pipe
            yield from self._file(new, real, doubt)

    def _folder(self, new: bytes, real: bytes, opaque: bool, doubt: bool) -> Iterator[Step]:
        mode = stat.S_IMODE(os.lstat(new).st_mode)
        if not os.access(new, os.R_OK | os.X_OK):
            os.chmod(new, mode | 0o500)
        if (found := version(real)) == "folder":
            yield from self.contents(new, real, opaque, doubt or self._is_doubtful(real, opaque))
            base = self._base(real)
            is_changed = mode != stat.S_IMODE(os.lstat(real).st_mode)
            if is_changed and (base.kind != "folder" or base.mode != mode):
                yield Step("mode", real, new)
        elif found and not self._is_untouched(real, doubt):
            yield Step("leave", real, new, why=CHANGED_MEANWHILE)
        elif found:
            yield Step("remove", real, new, found)
            yield from _copy(new, real)
        else:
            yield Step("folder", real, new)
            yield from self.contents(new, real, False, doubt)
            yield Step("mode", real, new)

    def _file(self, new: bytes, real: bytes, doubt: bool) -> Iterator[Step]:
        found, base = version(real), self._base(real)
        if found == "folder":
            removal = list(self._removal(real, doubt))
            if all(step.kind == "remove" for step in removal):
                yield from (Step("remove", step.path, new, step.found) for step in removal)
                yield Step("put", real, new)
            else:
                yield Step("leave", real, new, why=CHANGED_MEANWHILE)
        elif not found and base.kind in ("absent", "folder"):
            yield Step("put", real, new)
        elif found and self._is_untouched(real, doubt):
            yield Step("put", real, new, found)
        elif is_same(new, real) or capture(digest, new) == base:
            return  # the attempt has nothing to add
        elif merged := self._merge(new, real, base):
            yield Step("merge", real, merged, found)
        else:
            yield Step("leave", real, new, why=CHANGED_MEANWHILE)

    def _removal(self, real: bytes, doubt: bool) -> Iterator[Step]:
        found = version(real)
        if found == "folder" and os.access(real, os.R_OK | os.X_OK):
            doubt = doubt or self._is_doubtful(real, is_removed=True)
            for name in sorted(os.listdir(real)):
                yield from self._removal(real + b"/" + name, doubt)
            yield Step("remove", real, found=found)
        elif found and self._is_untouched(real, doubt):
            yield Step("remove", real, found=found)
        elif found and self._base(real).kind == "absent" and not self._is_fresh(real):
            yield Step("leave", real, why="you changed its folder during the attempt")
        elif found:
            yield Step("leave", real, why=CHANGED_MEANWHILE)

    def _is_untouched(self, real: bytes, doubt: bool) -> bool:
        """Whether a file is as the attempt found it: by the snapshot, or else by its times."""
        base = self._base(real)
        if base.kind == "unstored":
            return capture(digest, real, -1) == base
        if base.kind in ("file", "link"):
            return capture(digest, real) == base
        return not (doubt or self._is_fresh(real))

    def _is_doubtful(self, folder: bytes, is_removed: bool) -> bool:
        """Whether old files may have been brought here, by moving a folder.

        A move changes a folder's ctime alone. A later save in it hides that, so for a removal any
        change counts.
        """
        facts = os.lstat(folder)
        return self._is_fresh(folder) and (is_removed or facts.st_ctime_ns != facts.st_mtime_ns)

    def _is_fresh(self, path: bytes) -> bool:
        changed = os.lstat(path).st_ctime_ns
        if changed % 10**9 == 0:  # some file systems count whole seconds
            changed += 2 * 10**9
        return changed >= self._record.began

    def _base(self, real: bytes) -> Entry:
        """A path as the attempt found it. `ABSENT` also where snapshots do not look."""
        prefix = os.fsencode(self._root) + b"/"
        with suppress(Pruned):
            if real.startswith(prefix):
                return lookup(self._listing, self._record.base.files, real[len(prefix) :]).state
        return ABSENT

    def _merge(self, new: bytes, real: bytes, base: Entry) -> bytes | None:
        """Write a file with both changes, and return its path. None if there can be none."""
        ours, theirs = capture(digest, new), capture(digest, real)
        git = find_program("git", self._root)
        if not git or {base.kind, ours.kind, theirs.kind} != {"file"}:
            return None
        old, merged = self._scratch / "base", self._scratch / f"merged-{digest(real)}"
        old.write_bytes(self._store.get(base.id))
        argv: list[str | bytes | Path] = [git, "merge-file", "-p", real, old, new]
        done = subprocess.run(argv, cwd="/", stdin=subprocess.DEVNULL, capture_output=True)
        if done.returncode != 0:
            return None
        merged.unlink(missing_ok=True)
        merged.write_bytes(done.stdout)
        with suppress(OSError):
            facts = os.lstat(real)
            os.chown(merged, facts.st_uid, facts.st_gid)
        merged.chmod(ours.mode if theirs.mode == base.mode else theirs.mode)
        return os.fsencode(merged)


def _copy(new: bytes, real: bytes) -> Iterator[Step]:
    """The steps for a path at which there will be nothing. A link may be in the way until then."""
    if version(new) == "folder":
        yield Step("folder", real, new)
        for name in sorted(os.listdir(new)):
            yield from _copy(new + b"/" + name, real + b"/" + name)
        yield Step("mode", real, new)
    elif os.path.islink(new) or os.path.isfile(new):
        yield Step("put", real, new)


def _is_opaque(folder: bytes) -> bool:
    try:
        return os.getxattr(folder, "user.overlay.opaque") == b"y"
    except OSError:
        return False


def _with_moves(steps: list[Step]) -> list[Step]:
    """Turn a copy and a removal of the same thing into a rename.

    A layer holds a moved folder as a copy. A rename is quick, and undo can tell that it is one.
    """
    incomplete = {up for s in steps if s.kind == "leave" for up in _at_and_above(s.path)}
    removed: dict[tuple[int, int], list[bytes]] = {}
    for step in steps:
        if step.kind == "remove" and not step.source:
            removed.setdefault(_age(step.path), []).append(step.path)
    moves: dict[bytes, Step] = {}
    moved: set[bytes] = set()  # both ends of each move
    for step in steps:
        is_new = step.kind in ("put", "folder") and not version(step.path)
        if not (removed and is_new and moved.isdisjoint(_at_and_above(step.path))):
            continue
        for old in removed.get(_age(step.source), ()):
            is_whole = old not in incomplete and moved.isdisjoint(_at_and_above(old))
            if is_whole and is_same(step.source, old):
                incomplete.update(_at_and_above(old))
                moves[step.path] = Step("move", step.path, old)
                moved |= {step.path, old}
                break
    kept = []
    for step in steps:
        if moved.isdisjoint(_at_and_above(step.path)):
            kept.append(step)
        elif move := moves.pop(step.path, None):
            kept.append(move)
    return kept


def _age(path: bytes) -> tuple[int, int]:
    """What `mv` keeps when it copies, and other files seldom share."""
    facts = os.lstat(path)
    return facts.st_mtime_ns, 0 if stat.S_ISDIR(facts.st_mode) else facts.st_size


def _at_and_above(path: bytes) -> Iterator[bytes]:
    while path:
        yield path
        path = path.rpartition(b"/")[0]
