"""What a snapshot is made of: listings of entries, each of which names its content by a hash."""

import hashlib
from collections.abc import Callable, Container, Iterator
from typing import Literal

from msgspec import Struct

# unstored: a file that is too large or cannot be read. Its id is a hash of its size and times.
# unlisted: a folder that is not looked into, such as node_modules or .git.
# The ids of both end in an `identity`, by which they are known again after a move.
Kind = Literal["absent", "file", "link", "folder", "unstored", "unlisted"]


class Entry(Struct, frozen=True, array_like=True, gc=False):
    """What is at one path: its kind, its permissions and the id of its content."""

    kind: Kind
    mode: int = 0
    id: str = ""  # of a file's bytes, a link's target or a folder's listing
    ignored: bool = False

    @property
    def state(self) -> "Entry":
        """This entry without a folder's content or the `ignored` flag, for comparing."""
        return Entry(self.kind, self.mode, "" if self.kind == "folder" else self.id)

    @property
    def restorable(self) -> bool:
        """Whether the store holds enough to put this back."""
        return self.kind not in ("unstored", "unlisted")

    @property
    def identity(self) -> tuple[int, ...]:
        """Of what is not stored: its inode, and a file's size and time. Old entries have none."""
        return () if self.restorable else tuple(map(int, self.id.split("@")[1:]))

    @property
    def anonymous(self) -> "Entry":
        """This entry without its identity."""
        if self.restorable:
            return self
        return Entry(self.kind, self.mode, self.id.partition("@")[0], self.ignored)


ABSENT = Entry("absent")
Listing = dict[bytes, Entry]


class Change(Struct, frozen=True):
    """One path going from one state to another."""

    path: bytes  # relative to the workspace, or absolute if it is outside
    old: Entry
    new: Entry
    ignored: bool = False

    @property
    def is_folder(self) -> bool:
        """Whether this only makes or removes a folder, or changes its mode."""
        return {self.old.kind, self.new.kind} <= {"folder", "absent"}


def digest(data: bytes) -> str:
    """Return the id under which the store keeps these bytes."""
    return hashlib.sha256(data).hexdigest()[:32]


def compare(
    load: Callable[[str], Listing], old: str, new: str, prefix: bytes = b""
) -> Iterator[Change]:
    """The changes between two listings. Only folders whose hashes differ are opened."""
    if old == new:
        return
    before, after = load(old), load(new)
    for name in sorted(before.keys() | after.keys()):
        was, now = before.get(name, ABSENT), after.get(name, ABSENT)
        if was == now:
            continue
        if was.state != now.state:
            ignored = all(entry.ignored for entry in (was, now) if entry != ABSENT)
            yield Change(prefix + name, was.state, now.state, ignored)
        if "unlisted" not in (was.kind, now.kind):
            yield from compare(load, _listing_id(was), _listing_id(now), prefix + name + b"/")


def unignored_paths(
    load: Callable[[str], Listing], top: str, prefix: bytes = b""
) -> Iterator[bytes]:
    """The paths of the files that are not ignored."""
    for name, entry in load(top).items():
        if entry.kind == "folder" and not entry.ignored:
            yield from unignored_paths(load, entry.id, prefix + name + b"/")
        elif not entry.ignored:
            yield prefix + name


def lookup(load: Callable[[str], Listing], top: str, path: bytes) -> Entry:
    """Return the entry at a relative path below the listing `top`, or `ABSENT`."""
    entry = Entry("folder", id=top)
    for name in path.split(b"/"):
        entry = load(_listing_id(entry)).get(name, ABSENT)
    return entry


def subtree(load: Callable[[str], Listing], top: str, path: bytes) -> Listing:
    """The state of a path and of everything below it, by their whole paths."""
    if (entry := lookup(load, top, path)) == ABSENT:
        return {}
    below = compare(load, "", _listing_id(entry), path + b"/")
    return {path: entry.state} | {change.path: change.new for change in below}


def lineage(path: bytes) -> Iterator[bytes]:
    """A path, and then each folder above it."""
    while path:
        yield path
        path = path.rpartition(b"/")[0]


def is_within(path: bytes, others: Container[bytes]) -> bool:
    """Whether a path is one of the others, or is below one."""
    return any(above in others for above in lineage(path))


def _listing_id(entry: Entry) -> str:
    return entry.id if entry.kind == "folder" else ""
