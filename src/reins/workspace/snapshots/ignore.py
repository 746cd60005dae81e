"""Decides which paths are ignored, and so left out of a snapshot's hash.

The rules are read once, at a task's start, and stored with its snapshots. So a rule that is added
during the task hides nothing, and one that is removed does not flood the hash.
"""

import os
from functools import cached_property
from pathlib import Path

from reins.workspace.snapshots import repository as git
from reins.workspace.snapshots.entries import Entry, Listing, digest
from reins.workspace.snapshots.patterns import compile_patterns
from reins.workspace.snapshots.store import Store

# Caches that tools make again on demand. Snapshots do not record them at all.
CACHES = frozenset(
    b"__pycache__ .pytest_cache .mypy_cache .ruff_cache .hypothesis .import_linter_cache"
    b" .ipynb_checkpoints .parcel-cache .turbo .nyc_output .eslintcache .DS_Store".split()
)
# Never looked into, but undo says so if one came or went.
REPOSITORIES = frozenset(b".git .hg .svn .jj".split())
DEPENDENCIES = frozenset(b"node_modules .venv .tox .nox .gradle .terraform".split())
UNLISTED = REPOSITORIES | DEPENDENCIES
# A folder that holds one of these is a virtual environment or a cache, whatever it is called.
MARKERS = frozenset([b"pyvenv.cfg", b"conda-meta", b"CACHEDIR.TAG"])


class Scope:
    """The rules that hold in one folder, the outermost first."""

    def __init__(self, layers: tuple[tuple[bytes, int, bytes], ...] = (), key: str = "") -> None:
        # To turn a path of the workspace into a path of the layer: what to add, how much to cut.
        self._layers = layers
        self.key = key  # equal for equal rules

    def with_rules(self, text: bytes, add: bytes = b"", cut: int = 0) -> "Scope":
        """Return this scope with one more ignore file's text on top."""
        if not any(line.strip() and not line.startswith(b"#") for line in text.splitlines()):
            return self
        key = digest(b"%s %d %s\0%s" % (self.key.encode(), cut, add, text))
        return Scope((*self._layers, (add, cut, text)), key)

    def ignores(self, folder: bytes, name: bytes) -> bool:
        for add, cut, text in reversed(self._layers):
            if (
                decided := compile_patterns(text).decide(add + folder[cut:] + name, name)
            ) is not None:
                return decided
        return False


class Rules:
    """One task's ignore rules: loaded by their `stored` id, or else read during the scan."""

    def __init__(self, root: Path, store: Store, stored: str = "") -> None:
        self._from_disk = not stored
        self._root, self._store = root, store
        # A folder's .gitignore goes by the folder's path. Other sources have a slash in front.
        self._texts = {path: store.get(entry.id) for path, entry in store.listing(stored).items()}
        if self._from_disk and (repository := git.find_repository(root)):
            self._read_repository_rules(repository)

    def _read_repository_rules(self, repository: git.Repository) -> None:
        files = [
            (repository.top, git.global_excludes(repository)),
            (repository.top, repository.common / "info" / "exclude"),
        ]
        above = [up for up in reversed(self._root.parents) if up.is_relative_to(repository.top)]
        files += [(folder, folder / ".gitignore") for folder in above]
        for number, (base, file) in enumerate(files):
            below = b"".join(os.fsencode(p) + b"/" for p in self._root.relative_to(base).parts)
            self._texts[b"/%04d/%s" % (number, below)] = git.read(file)
        # A workspace that the repository above it ignores is no part of that repository.
        if above and git.ignores(self._root):
            self._texts.clear()
        else:
            self._texts[b"//"] = b"\0".join(git.tracked_though_ignored(self._root))

    @cached_property
    def tracked(self) -> frozenset[bytes]:
        """Files that git tracks in spite of the rules, and the folders on the way to them."""
        files = self._texts.get(b"//", b"").split(b"\0")
        paths = set(files)
        for file in files:
            paths.update(file[: at + 1] for at, byte in enumerate(file) if byte == ord("/"))
        return frozenset(paths)

    def root_scope(self) -> Scope:
        """Return the rules that come from outside the workspace's own .gitignore files."""
        scope = Scope(key=digest(self._texts.get(b"//", b"")))
        for source, text in sorted(self._texts.items()):
            if source[:1] == b"/" and source != b"//":
                scope = scope.with_rules(text, add=source.split(b"/", 2)[2])
        return scope

    def folder_scope(self, scope: Scope, folder: bytes, names: list[bytes]) -> Scope:
        """Return the rules inside a folder: its parent's `scope`, and its own .gitignore."""
        if self._from_disk and b".gitignore" in names:
            self._texts[folder] = git.read(os.fsencode(self._root) + b"/" + folder + b".gitignore")
        if text := self._texts.get(folder):
            return scope.with_rules(text, cut=len(folder))
        return scope

    def save(self) -> str:
        """Put the rules in the store, and return their id."""
        listing: Listing = {
            source: Entry("file", id=self._store.put(text)) for source, text in self._texts.items()
        }
        return self._store.put_listing(listing)
