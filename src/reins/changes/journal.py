"""Carries out an undo or redo so that it can always be finished, or taken back.

Before a stage touches a file, its steps and those still to come are in the store, and an `Undoing`
event in the log names them. Only an `Undone` that is not `unfinished` makes the undo count.
"""

import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from msgspec import Struct, msgpack
from msgspec.structs import replace

from reins.changes.history import display_path
from reins.changes.planning import Plan, Planner
from reins.changes.restore import apply
from reins.changes.stages import Stage
from reins.core.events import Undoing
from reins.core.snapshots import Reversal
from reins.run import Run
from reins.workspace.snapshots import Snapshots
from reins.workspace.snapshots.entries import ABSENT, Change, Entry, lineage
from reins.workspace.snapshots.store import Store


class Journal(Struct, frozen=True):
    """The stages of one undo or redo."""

    todo: list[Stage]
    done: list[Stage] = []  # as they were planned, so with what they displaced
    begun: bool = False  # whether the first of `todo` may be partly made


def load(store: Store, reversal: Reversal) -> Journal:
    """Read the journal of an undo or redo. Raises `Pruned`."""
    if reversal.journal:
        return msgpack.decode(store.get(store.listing(reversal.journal)[b""].id), type=Journal)
    before, after = store.listing(reversal.before), store.listing(reversal.after)
    return Journal([], [Stage([Change(path, before[path], after[path]) for path in before])])


def _save(journal: Journal, store: Store) -> str:
    """Store a journal, in a listing that also keeps the content that it needs from pruning."""
    changes = [change for stage in journal.done + journal.todo for change in stage.changes]
    listing = {e.id.encode(): e for c in changes for e in (c.old, c.new) if e.id and e.restorable}
    key = store.put_listing(listing | {b"": Entry("file", id=store.put(msgpack.encode(journal)))})
    store.commit(key)
    return key


def preview(root: Path, journal: Journal, reversal: Reversal) -> Reversal:
    """Return `reversal` with what carrying out the journal would do."""
    planner = Planner(os.fsencode(root))
    for index, stage in enumerate(journal.todo):
        planned = planner.plan(stage, resuming=journal.begun and index == 0)
        reversal = _with_outcome(reversal, planned)
    return replace(reversal, dry_run=True)


async def carry_out(
    run: Run, snapshots: Snapshots, journal: Journal, reversal: Reversal, *, give_up: bool = False
) -> Reversal:
    """Make the journal's stages, and return `reversal` with the outcome.

    It stops unfinished at a stage that fails, unless told to `give_up` on what cannot be done.
    """
    root = os.fsencode(run.root)
    while journal.todo:
        planned, key = await snapshots.use(partial(_prepare, root, journal))
        run.record(Undoing(replace(reversal, journal=key, unfinished=True)))
        run.log.sync()
        undone = await snapshots.use(partial(apply, root=root, steps=planned.steps))
        made = planned
        if journal.begun and reversal.journal:  # what was done before the cut is listed too
            made = replace(planned, steps=_as_planned(journal.todo[0], planned))
        reversal = _with_outcome(reversal, made, undone, root)
        # What a redo could not bring back is only in the store, so it must stay on offer.
        if (undone or (reversal.redo and planned.conflicts)) and not give_up:
            return replace(reversal, journal=key, unfinished=True)
        journal = Journal(journal.todo[1:], [*journal.done, _as_planned(journal.todo[0], planned)])
    return replace(reversal, journal=await snapshots.use(partial(_save, journal)))


def _prepare(root: bytes, journal: Journal, store: Store) -> tuple[Plan, str]:
    """Plan the next stage, and store the journal as it stands while that stage is made."""
    stage, *later = journal.todo
    planned = Planner(root, store.put).plan(stage, resuming=journal.begun)
    current = _as_planned(stage, planned, with_conflicts=True)
    return planned, _save(Journal([current, *later], journal.done, begun=True), store)


def _as_planned(stage: Stage, planned: Plan, *, with_conflicts: bool = False) -> Stage:
    """A stage without the steps that cannot be made, and with large files that it displaces."""
    wanted = {change.path: change for change in stage.changes}
    changes = [
        wanted[change.path] if wanted[change.path].old.restorable else change
        for change in planned.steps.changes + planned.already.changes
    ]
    moves = {*planned.steps.moves, *planned.already.moves}
    if with_conflicts:
        conflicts = set(planned.conflicts)
        changes += [change for change in stage.changes if change.path in conflicts]
        moves.update(move for move in stage.moves if move.source in conflicts)
    changes.sort(key=lambda change: change.path)
    return Stage(changes, [move for move in stage.moves if move in moves])


def _with_outcome(
    reversal: Reversal, planned: Plan, undone: Mapping[bytes, str] = {}, root: bytes = b""
) -> Reversal:
    """Add to `reversal` what one stage did. With `root`, the disk shows which folders stayed."""
    steps, r = planned.steps, reversal
    paths = [change.path for change in steps.changes]
    paths += [path for move in steps.moves for path in (move.source, move.target)]
    parents = {folder for path in paths for folder in lineage(os.path.dirname(path))}
    listed: dict[str, bool] = {name: name in r.removed for name in r.files}  # is it removed?
    for change in steps.changes:
        name, is_removal = display_path(change.path), change.new == ABSENT
        stayed = is_removal and root and os.path.lexists(os.path.join(root, change.path))
        if change.path in undone or (change.is_folder and (stayed or change.path in parents)):
            continue  # a folder is named only if nothing in it is
        listed[name + "/" * change.is_folder] = is_removal
    moved = [
        (display_path(move.source), display_path(move.target))
        for move in steps.moves
        if move.target not in undone
    ]
    listed |= {target: False for _, target in moved}
    errors = (f"{display_path(path)}: {reason}" for path, reason in undone.items() if reason)
    return replace(
        r,
        files=tuple(listed),
        removed=tuple(name for name, is_removed in listed.items() if is_removed),
        moved=tuple(dict.fromkeys((*r.moved, *moved))),
        conflicts=_joined(r.conflicts, planned.conflicts, (*r.background, *r.last_copies)),
        left_out=_joined(r.left_out, planned.left_out, ()),
        failed=(*r.failed, *errors),
    )


def _joined(names: tuple[str, ...], paths: list[bytes], but: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(sorted({*names, *map(display_path, paths)}.difference(but)))
