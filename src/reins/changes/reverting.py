"""Decides what an undo reverts, and what it keeps: the doubtful, the shared and the last copies."""

import os

from msgspec.structs import replace

from reins.changes import journal
from reins.changes.history import History, by_span, display_path, merge
from reins.changes.journal import Journal
from reins.changes.last_copies import last_copies
from reins.changes.planning import Planner, can_reverse
from reins.changes.spans import Span
from reins.changes.stages import Effects, Stage, effects_of, stages_of
from reins.changes.units import UndoUnit
from reins.core.snapshots import Reversal
from reins.workspace.snapshots.capture import capture
from reins.workspace.snapshots.entries import ABSENT, Change, digest, lineage
from reins.workspace.snapshots.store import Store


def steps_for(
    store: Store, root: bytes, unit: UndoUnit, background: bool
) -> tuple[Journal, Reversal]:
    """Return the stages that revert a unit, and a `Reversal` that lists what they leave out."""
    everything = list(by_span(store, unit.spans, True, checks=True))
    chosen = everything if background else list(by_span(store, unit.spans, False))
    effects = [effects_of(store, span, changes) for span, changes in chosen]
    done = journal.load(store, unit.earlier).done if unit.earlier else []
    effects = [_with_known_content(root, _without(effect, done)) for effect in effects]

    stages, shared = stages_of(effects)
    planner = Planner(root)
    plans = [planner.plan(stage) for stage in stages]
    reverted = {c.path for plan in plans for c in plan.steps.changes + plan.already.changes}
    ours, possible = (merge(c for _, cs in found for c in cs) for found in (chosen, everything))
    doubtful: History = {
        path: steps
        for path, steps in possible.items()
        if steps != ours.get(path) and path not in reverted and not steps[0].is_folder
    }
    stuck = shared.union(doubtful, *(plan.conflicts + plan.left_out for plan in plans))

    # A doubtful removal stands, so what the agent wrote beside it may be a last copy too.
    gone = [_removals(*each, own) for each, (_, own) in zip(everything, chosen, strict=True)]
    losses = [replace(e, changes=e.changes + more) for e, more in zip(effects, gone, strict=True)]
    stuck.update(change.path for removals in gone for change in removals)
    kept = last_copies(store, root, losses, stuck, done)
    # What a doubtful change has taken back is not for a redo to bring back either.
    void = {c.path for plan in plans for c in plan.already.changes} & ours.keys() - possible.keys()
    stages, shared = stages_of(effects, kept | {(e.span.seq, p) for e in effects for p in void})
    copies = {
        change.path: change
        for effect in effects
        for change in effect.changes
        if (effect.span.seq, change.path) in kept and not change.is_folder
    }
    uncovered = {
        path
        for path, steps in doubtful.items()
        if not can_reverse(replace(steps[0], old=steps[-1].new, new=steps[0].old))
    }
    uncovered.update(path for path, change in copies.items() if not change.old.restorable)
    return Journal(stages, done), replace(
        unit.reversal,
        conflicts=_names(shared - doubtful.keys() - copies.keys()),
        background=_names(doubtful.keys() - uncovered),
        left_out=_names(uncovered),
        last_copies=_names(copies.keys() - uncovered),
    )


def _removals(span: Span, changes: list[Change], certain: list[Change]) -> list[Change]:
    """The files that a command names and that are gone, though perhaps not by its hand."""
    gone = (c for c in {*changes} - {*certain} if c.new == ABSENT and not c.is_folder)
    return [change for change in gone if any(map(span.names, lineage(change.path)))]


def _with_known_content(root: bytes, effect: Effects) -> Effects:
    """Recognise a stored file that was moved to an ignored name, where the limit is lower."""
    olds = {change.old.id for change in effect.changes if change.old.kind == "file"}
    changes = []
    for change in effect.changes:
        if olds and change.new.kind == "unstored":
            now = capture(digest, os.path.join(root, change.path))
            if now.id in olds:
                change = replace(change, new=now)
        changes.append(change)
    return replace(effect, changes=changes)


def _without(effect: Effects, done: list[Stage]) -> Effects:
    """An effect without what these stages have reverted."""
    paths = {change.path for stage in done for change in stage.changes}
    moves = {move for stage in done for move in stage.inverse.moves}
    return Effects(
        effect.span,
        [change for change in effect.changes if change.path not in paths],
        [move for move in effect.moves if move not in moves],
    )


def _names(paths: set[bytes]) -> tuple[str, ...]:
    return tuple(map(display_path, sorted(paths)))
