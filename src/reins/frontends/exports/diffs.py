"""A unified diff, taken apart into files, so that each can be named, counted and given room."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Literal

from msgspec import Struct

from reins.changes.history import display_path
from reins.core.text import count, printable

MAX_CHARS = 1_000_000  # of one diff; the largest files give way first
_HUNK = re.compile(r"@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@")
_GIT_HEADER = re.compile(r'diff --git "?a/(.*?)"? "?b/\1"?$')
_NO_FILE = "/dev/null"


class FileDiff(Struct):
    """What became of one file. The page's scripts read these fields by name."""

    path: str
    status: Literal["changed", "new", "deleted"] = "changed"
    # Its hunks. There are several sets if it was changed in steps, and only the line numbers of
    # the last are those of the file as it was left.
    patches: list[str] = []
    added: int = 0
    removed: int = 0
    notes: list[str] = []  # such as that it is binary
    calls: list[tuple[int, str]] = []  # the seq and the label of each call that changed it


class Diff(Struct):
    files: list[FileDiff] = []
    notes: list[str] = []  # what is not in it


def parse(*texts: str) -> Diff:
    """Read what `reins diff` prints, or the diffs of edits, in their order."""
    files: dict[str, FileDiff] = {}
    notes = []
    file = FileDiff("")
    for line, hunks, is_cut in chain.from_iterable(map(_sections, texts)):
        if line.startswith("# "):
            notes.append(printable(line[2:]))
        elif named := _GIT_HEADER.match(line):
            file = _file(files, named[1])
        elif line.startswith("--- "):
            old, new = (side[4:].rstrip("\t").strip('"') for side in line.split("\n"))
            file = _file(files, (old if new == _NO_FILE else new)[2:])
            _set_status(file, is_new=old == _NO_FILE, is_deleted=new == _NO_FILE)
            file.patches.append(printable("\n".join(hunks) + "\n"))
            file.added += sum(each.startswith("+") for each in hunks)
            file.removed += sum(each.startswith("-") for each in hunks)
            if is_cut:
                file.notes.append("The log has only the start of this edit.")
        elif line.startswith(("new file", "deleted file")):
            _set_status(file, is_new=line[0] == "n", is_deleted=line[0] == "d")
        elif line.startswith("new mode"):
            file.notes.append(f"Its mode is now {line[-3:]}.")
        elif line.startswith("Binary"):
            file.notes.append("It is not text.")
    _share_room(list(files.values()))
    return Diff(list(files.values()), notes)


def _sections(text: str) -> Iterator[tuple[str, list[str], bool]]:
    """Each line that is in no hunk. The two that name a file come as one, with its hunks.

    A hunk is as long as its header says, so that no line of a file can pass for a header.
    The flag says that the last was cut short.
    """
    lines, at = text.split("\n"), 0
    while at < len(lines):
        head, missing = lines[at], 0
        start = at = at + 1
        if head.startswith("--- ") and at < len(lines) and lines[at].startswith("+++ "):
            head += "\n" + lines[at]
            start = at = at + 1
            while at < len(lines) and (hunk := _HUNK.match(lines[at])):
                at, missing = _end_of_hunk(lines, at + 1, sum(map(int, hunk.groups("1"))))
        elif head.startswith("--- "):
            continue
        yield head, lines[start:at], missing > 0


def _end_of_hunk(lines: list[str], at: int, size: int) -> tuple[int, int]:
    """Where it ends, and what is left of its `size`, which counts the lines of both sides."""
    weights = {" ": 2, "+": 1, "-": 1, "\\": 0}
    while at < len(lines) and (weight := weights.get(lines[at][:1])) is not None and weight <= size:
        at, size = at + 1, size - weight
    return at, size


def _file(files: dict[str, FileDiff], path: str) -> FileDiff:
    """The entry for a path, in which git's octal escapes may stand for odd bytes."""
    data = path.encode(errors="surrogateescape")
    data = re.sub(rb"\\([0-3][0-7]{2})", lambda escape: bytes([int(escape[1], 8)]), data)
    return files.setdefault(path, FileDiff(printable(display_path(data))))


def _set_status(file: FileDiff, is_new: bool, is_deleted: bool) -> None:
    if is_deleted:
        file.status = "deleted"
    elif is_new:
        file.status = "changed" if file.status == "deleted" else "new"


def _share_room(files: list[FileDiff]) -> None:
    """Cut the files that take more than an equal share of what the smaller ones leave."""
    room = MAX_CHARS
    for done, file in enumerate(sorted(files, key=lambda file: sum(map(len, file.patches)))):
        share = left = room // (len(files) - done)
        lost = 0
        for index, patch in enumerate(file.patches):
            kept = file.patches[index] = patch[: patch.rfind("\n", 0, left) + 1]
            lost += patch.count("\n", len(kept))
            left -= len(kept)
        if lost:
            file.notes.append(f"There is no room here for {count(lost, 'more line')} of its diff.")
        room -= share - left
