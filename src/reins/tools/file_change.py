"""What Edit and Write share: checking that the model has read a file, the write, and the diff."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from reins.core.actions import Outcome
from reins.core.conversation import seen_files
from reins.core.errors import Refusal
from reins.core.lazy import LazyModule
from reins.run import Run
from reins.tools.paths import display, on_disk
from reins.workspace.files import digest, special_file_kind, write_atomically

if TYPE_CHECKING:
    import difflib
else:
    difflib = LazyModule("difflib")

MAX_FILE_BYTES = 50_000_000
MAX_DIFF_LINES = 5_000  # past this, the changed lines are shown as removed and added, not compared
MAX_DIFF_CHARACTERS = 100_000
_CONTEXT_LINES = 3


class Change(Struct, frozen=True):
    """A planned change to one file's content."""

    path: Path
    old: bytes | None  # None: a new file
    new: bytes


def current_content(run: Run, path: Path) -> bytes | None:
    """Read a file that is about to be changed. None if it does not exist.

    Raises `Refusal` unless it is a writable file whose content the model has already seen.
    """
    name, path = display(run.root, path), on_disk(run, path, to_write=True)
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    if kind := special_file_kind(status.st_mode):
        raise Refusal(f"{name} is a {kind}, not a file.")
    if status.st_size > MAX_FILE_BYTES:
        raise Refusal(
            f"{name} is larger than {MAX_FILE_BYTES // 10**6} MB. Change it with a command."
        )
    if not status.st_mode & 0o222 or not os.access(path, os.W_OK):
        raise Refusal(f"{name} is read-only.")
    seen = seen_files(run.events).get(os.path.realpath(path))
    if seen is None:
        raise Refusal(f"Read {name} before you change it.")
    content = path.read_bytes()
    if digest(content) != seen:
        raise Refusal(f"{name} has changed since you last saw it. Read it again.")
    return content


def is_utf8(content: bytes) -> bool:
    try:
        content.decode()
    except UnicodeDecodeError:
        return False
    return True


def with_line_ends(text: bytes, like: bytes) -> bytes:
    """Convert the model's LF line ends to CRLF, if most lines of `like` end that way."""
    mostly_crlf = 2 * like.count(b"\r\n") > like.count(b"\n")
    if mostly_crlf:
        return text.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
    return text


def apply(run: Run, change: Change, report: str) -> Outcome:
    """Write the change, and return an outcome with `report` as its text.

    Do not await between `current_content` and this, or another call could change the file.
    """
    place = on_disk(run, change.path, to_write=True)
    write_atomically(place, change.new)
    seen = ((os.path.realpath(place), digest(change.new)),)
    return Outcome(report, seen=seen, diff=diff_of(run, change)[:MAX_DIFF_CHARACTERS])


def diff_of(run: Run, change: Change) -> str:
    """A unified diff. Equal lines at both ends are set aside first, as comparing is quadratic."""
    old, new = _lines(change.old or b""), _lines(change.new)
    start = max(0, _common_prefix_length(old, new) - _CONTEXT_LINES)
    end = max(0, _common_prefix_length(old[start:][::-1], new[start:][::-1]) - _CONTEXT_LINES)
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    groups: list[list[tuple[str, int, int, int, int]]]
    if len(old) + len(new) > MAX_DIFF_LINES:
        groups = [[("replace", 0, len(old), 0, len(new))]]
    else:
        matcher = difflib.SequenceMatcher(None, old, new)
        groups = [list(group) for group in matcher.get_grouped_opcodes(_CONTEXT_LINES)]
    name = display(run.root, change.path)
    lines = ["--- /dev/null" if change.old is None else f"--- a/{name}", f"+++ b/{name}"]
    for group in groups:
        before = _hunk_range(start + group[0][1], start + group[-1][2])
        lines.append(f"@@ -{before} +{_hunk_range(start + group[0][3], start + group[-1][4])} @@")
        for tag, old_from, old_to, new_from, new_to in group:
            if tag == "equal":
                lines += [" " + line for line in old[old_from:old_to]]
            else:
                lines += ["-" + line for line in old[old_from:old_to]]
                lines += ["+" + line for line in new[new_from:new_to]]
    return "\n".join(lines) + "\n"


def _lines(content: bytes) -> list[str]:
    return [line.decode(errors="replace") for line in content.splitlines()]


def _common_prefix_length(one: list[str], other: list[str]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((n for n, (a, b) in pairs if a != b), min(len(one), len(other)))


def _hunk_range(start: int, end: int) -> str:
    if start == end:  # an empty range names the line before it
        return f"{start},0"
    return f"{start + 1},{end - start}"
