"""What a snapshot is made of: listings of entries, each of which names its content by a hash."""

import hashlib
from collections.abc import Callable, Iterator
from typing import Literal

from msgspec import Struct

# unstored: a file that is too large or cannot be read. Its id stands for its size and times.
# unlisted: a folder that is not looked into, such as node_modules or .git.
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


def _listing_id(entry: Entry) -> str:
    return entry.id if entry.kind == "folder" else ""
