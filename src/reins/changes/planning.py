"""Compares a stage with the disk, and decides which of its steps can be made. No file changes.

Two invariants are kept here. A path is touched only if it is exactly as the stage expects. And
what is overwritten or deleted is in the store first, so that it can be brought back.
"""

import os
from collections.abc import Callable

from msgspec import Struct

from reins.changes.stages import Move, Stage
from reins.workspace.snapshots.capture import capture
from reins.workspace.snapshots.entries import ABSENT, Change, Entry, digest, lineage

MAX_DISPLACED_BYTES = 100 << 20  # of a file that has grown too large for a snapshot


class Plan(Struct):
    """A stage's steps, sorted by what can be done about each."""

    steps: Stage  # to be made, each folder before what is in it
    already: Stage  # as wanted, with nothing to do
    conflicts: list[bytes] = []  # not as expected: someone else changed them
    left_out: list[bytes] = []  # one of their versions is not in the store


class Planner:
    """Plans stages one after another, each against the disk as the ones before would leave it."""

    def __init__(self, root: bytes, put: Callable[[bytes], str] = digest) -> None:
        self._root = root
        self._put = put  # stores what is at a path now
        self._moved: dict[bytes, bytes] = {}  # where on disk the content of a path is now
        self._planned: dict[bytes, Entry] = {}  # by the place on disk

    def plan(self, stage: Stage, *, resuming: bool = False) -> Plan:
        """Plan one stage. With `resuming`, it was begun before, so a step may be half made."""
        result = Plan(Stage(), Stage())
        for move in stage.moves:
            self._plan_move(move, result)
        removed = {fold_case(c.path): self._place(c.path) for c in stage.changes if c.new == ABSENT}
        for change in sorted(stage.changes, key=lambda change: change.path):
            if can_reverse(change):
                self._plan_change(change, removed.get(fold_case(change.path)), resuming, result)
            else:
                result.left_out.append(change.path)
        return result

    def _plan_change(
        self, change: Change, removed: bytes | None, resuming: bool, result: Plan
    ) -> None:
        place = self._place(change.path)
        now = ABSENT
        if not (removed and _is_case_alias(place, removed)):
            now = self._look(place, MAX_DISPLACED_BYTES)
        same = now == change.old
        if not change.old.restorable:  # it is known by its times, so it is compared by them
            same = _is_same_file(self._look(place, -1), change.old)
        if resuming and change.old.kind != change.new.kind:
            same = same or now == ABSENT or now.kind == change.new.kind == "folder"
        if now == change.new:
            result.already.changes.append(change)
        elif not same or (change.new != ABSENT and self._is_blocked(place)):
            result.conflicts.append(change.path)
        elif not now.restorable:
            result.left_out.append(change.path)
        else:
            result.steps.changes.append(Change(change.path, now, change.new))
            self._planned[place] = change.new

    def _plan_move(self, move: Move, result: Plan) -> None:
        """Plan a move. A folder goes as it is now, with whatever has been put in it since."""
        source, target = self._place(move.source), self._place(move.target)
        now = self._look(source, -1)
        is_there = now != ABSENT
        is_taken = self._look(target, -1) != ABSENT and not _is_case_alias(source, target)
        if _may_be(now, move.entry) and not is_taken and not self._is_blocked(target):
            result.steps.moves.append(move)
            self._moved[move.target] = source
            self._moved[move.source] = b"/dev/null/%d" % len(self._moved)  # nothing is there
        elif is_taken and not is_there:
            result.already.moves.append(move)
        elif is_there:
            result.conflicts += [move.source, move.target]
        else:
            result.left_out.append(move.target)

    def _place(self, path: bytes) -> bytes:
        for above in lineage(path):
            if above in self._moved:
                return self._moved[above] + path.removeprefix(above)
        return os.path.join(self._root, path)

    def _look(self, place: bytes, limit: int) -> Entry:
        if place in self._planned:
            return self._planned[place]
        # Behind a link there is some other file, which is none of our business.
        if os.path.realpath(os.path.dirname(place)) != os.path.dirname(place):
            return ABSENT
        return capture(self._put, place, limit)

    def _is_blocked(self, place: bytes) -> bool:
        """Whether something other than a folder will be on the way to a place."""
        for above in lineage(os.path.dirname(place)):
            if above in self._planned:
                return self._planned[above].kind != "folder"
            if os.path.islink(above) or os.path.isfile(above):
                return True
        return False


def can_reverse(change: Change) -> bool:
    """Whether undo could make this step, and redo take it back."""
    # A large file that is new may have been moved here, and then it is the only copy.
    return change.new.restorable and (
        change.old.restorable or (change.old.kind, change.new.kind) == ("unstored", "file")
    )


def _may_be(now: Entry, moved: Entry) -> bool:
    """Whether this is what was moved. A file that undo has rewritten since has only its size."""
    if now.kind in ("absent", "link") or (moved.kind, now.kind) == ("unstored", "folder"):
        return False
    inode_and_size = list(zip(now.identity[:2], moved.identity[:2], strict=False))
    return moved.kind == "unlisted" or not now.identity or any(a == b for a, b in inode_and_size)


def _is_same_file(now: Entry, then: Entry) -> bool:
    if then.identity:
        return now.identity == then.identity
    return now.anonymous == then


def fold_case(path: bytes) -> str:
    return os.fsdecode(path).casefold()


def _is_case_alias(path: bytes, other: bytes) -> bool:
    """Whether two spellings name one file, as on macOS, where letter case does not count."""
    try:
        is_alias = path != other and fold_case(path) == fold_case(other)
        return is_alias and os.path.samestat(os.lstat(path), os.lstat(other))
    except OSError:
        return False
