"""Turns spans into the steps that take them back.

Changes to stored files are merged, so each path is written once. A move of what the store does not
hold cannot be merged with them: later changes are reverted before it, and earlier ones after it.
"""

from collections.abc import Container, Iterable
from functools import cache

from msgspec import Struct

from reins.changes.history import merge
from reins.changes.spans import Span
from reins.workspace.snapshots.entries import (
    ABSENT,
    Change,
    Entry,
    is_within,
    lineage,
    lookup,
    subtree,
)
from reins.workspace.snapshots.store import Store


class Move(Struct, frozen=True):
    """A file or a whole folder going from one path to another."""

    source: bytes
    target: bytes
    entry: Entry  # what is moved, as a snapshot knew it


class Stage(Struct, frozen=True):
    """Steps that can be planned from one look at the disk. It has changes or moves, not both."""

    changes: list[Change] = []
    moves: list[Move] = []  # in order

    @property
    def inverse(self) -> "Stage":
        return Stage(
            [Change(change.path, change.new, change.old) for change in self.changes],
            [Move(move.target, move.source, move.entry) for move in reversed(self.moves)],
        )


class Effects(Struct, frozen=True):
    """What the agent did in one span."""

    span: Span
    changes: list[Change]  # without the moves
    moves: list[Move]  # as the agent made them


def effects_of(store: Store, span: Span, changes: list[Change]) -> Effects:
    """Separate the moves that a span's last snapshot noted from the rest of its changes."""
    load, moves, arrivals = cache(store.listing), [], {}
    changed = {change.path for change in changes}
    for target, link in load(span.moves).items():
        if link.kind == "link":
            source = store.get(link.id)
            arrivals[target] = source
            if source in changed:
                moves.append(Move(source, target, lookup(load, span.old, source).state))
    if not arrivals:
        return Effects(span, changes, [])
    sources, targets = {move.source for move in moves}, {move.target for move in moves}
    ends = sources | arrivals.keys()
    others = [change for change in changes if not is_within(change.path, ends)]
    for move in moves:
        for path, entry in subtree(load, span.new, move.source).items():  # what took its place
            if not is_within(path, targets):
                others.append(Change(path, ABSENT, entry))
        for path, entry in subtree(load, span.old, move.target).items():  # what it replaced
            if path not in sources:
                others.append(Change(path, entry, ABSENT))
    return Effects(span, others, _in_order(moves))


def _in_order(moves: list[Move]) -> list[Move]:
    """Order moves as they may have been made: each once its target is free, and the outer first."""
    waiting = {move.source: move for move in sorted(moves, key=lambda move: move.target)}
    ordered: list[Move] = []
    for source in list(waiting):
        chain = []
        while move := waiting.pop(source, None):
            chain.append(move)
            source = move.target
        ordered += reversed(chain)
    return ordered


def stages_of(
    effects: Iterable[Effects], kept: Container[tuple[int, bytes]] = ()
) -> tuple[list[Stage], set[bytes]]:
    """The stages that revert these effects, and the paths that someone else changed in between.

    `kept` has the changes to leave, each as its span's seq and its path.
    """
    stages: list[Stage] = []  # as the agent made them
    shared: set[bytes] = set()
    pending: list[Change] = []

    def end_stage() -> None:
        net = merge(pending)
        shared.update(path for path, steps in net.items() if len(steps) > 1)
        stages.append(Stage([steps[0] for steps in net.values() if len(steps) == 1]))
        pending.clear()

    for effect in effects:
        sources = {move.source for move in effect.moves}
        above = {folder for source in sources for folder in lineage(source)}
        after_moves = []
        for change in effect.changes:
            if (effect.span.seq, change.path) in kept:
                continue
            if change.path in above or is_within(change.path, sources):
                after_moves.append(change)
            else:
                pending.append(change)
        if effect.moves:
            end_stage()
            stages.append(Stage(moves=effect.moves))
            pending += after_moves
    end_stage()
    return inverse(stages), shared


def inverse(stages: list[Stage]) -> list[Stage]:
    """The stages that take these back."""
    return [stage.inverse for stage in reversed(stages) if stage.changes or stage.moves]
