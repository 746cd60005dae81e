"""Presents two git trees as the snapshots before and after a change.

Only the files that differ are stored, so the cost hardly grows with the repository.
"""

import os
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from reins.core.errors import ReinsError
from reins.core.snapshots import Snapshot
from reins.settings.files import PROJECT_FILES
from reins.verify.repository import SUBMODULE, Files, Repository
from reins.workspace.snapshots import Snapshots
from reins.workspace.snapshots.capture import capture
from reins.workspace.snapshots.entries import Entry, Listing

if TYPE_CHECKING:
    from reins.workspace.snapshots.store import Store

_SETTINGS = {*PROJECT_FILES, *map(os.path.dirname, PROJECT_FILES)}


class Version(Struct, frozen=True):
    """One side of a change."""

    tree: str
    files: Files
    folder: Path  # holds at least the changed files and the settings


class Change(Struct, frozen=True):
    old: Version
    new: Version
    paths: frozenset[str]  # those that differ


def read_change(repository: Repository, base: str, tree: str) -> Change:
    """Compare the base with the working tree, whose id is `tree`."""
    old, new = repository.files(base), repository.files(tree)
    _open_submodules(repository, old, new)
    paths = frozenset(path for path, _ in old.items() ^ new.items())
    folder = repository.scratch / "base"
    repository.check_out(old, {*paths, *_SETTINGS}, folder)
    # A settings file, or its folder, may be a link to another place in the project.
    targets = {os.path.relpath(os.path.realpath(folder / name), folder) for name in PROJECT_FILES}
    repository.check_out(old, targets - {*paths, *_SETTINGS}, folder)
    return Change(Version(base, old, folder), Version(tree, new, repository.root), paths)


def _open_submodules(repository: Repository, old: Files, new: Files, folder: str = "") -> None:
    """Replace each submodule that differs by its files, if git has both of its versions."""
    differing = {path for path, facts in old.items() ^ new.items() if facts.startswith(SUBMODULE)}
    for path in (path for path in differing if path.startswith(folder)):
        sides = [side for side in (old, new) if side.get(path, "").startswith(SUBMODULE)]
        with suppress(ReinsError):
            contents = [repository.files(side[path].split()[-1]) for side in sides]
            for side, files in zip(sides, contents, strict=True):
                del side[path]
                side.update((f"{path}/{name}", facts) for name, facts in files.items())
            _open_submodules(repository, old, new, f"{path}/")


class FixedSnapshots(Snapshots):
    """The snapshots of a workspace that no command can write to, and so stays as it is."""

    _present: Snapshot

    async def load(self, change: Change) -> tuple[Snapshot, Snapshot]:
        """Store the two sides of the change, and return their snapshots."""
        old, new = await self.use(
            lambda store: [_store(store, side, change.paths) for side in (change.old, change.new)]
        )
        self._present = new
        return old, new

    def take(self, start: Snapshot | None = None, named: Sequence[bytes] = ()) -> Future[Snapshot]:
        future = Future[Snapshot]()
        future.set_result(self._present)
        return future


def _store(store: "Store", version: Version, changed: frozenset[str]) -> Snapshot:
    listings: dict[bytes, Listing] = {b"": {}}  # by folder
    for path, facts in version.files.items():
        entry = Entry("unstored", id=facts)
        if path in changed and not facts.startswith(SUBMODULE):
            entry = capture(store.put, os.fsencode(version.folder / path))
        folder, _, name = os.fsencode(path).rpartition(b"/")
        listings.setdefault(folder, {})[name] = entry
        while (folder := folder.rpartition(b"/")[0]) not in listings:
            listings[folder] = {}
    for folder in sorted(listings, reverse=True)[:-1]:  # each before the one that holds it
        parent, _, name = folder.rpartition(b"/")
        listings[parent][name] = Entry("folder", id=store.put_listing(listings[folder]))
    return Snapshot(version.tree, store.put_listing(listings[b""]))
