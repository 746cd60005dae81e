"""What Edit and Write share: no file is changed blind, and each change shows as a diff."""

import os
from pathlib import Path

from msgspec import Struct

from reins.core.actions import Outcome
from reins.core.conversation import seen_files
from reins.core.errors import Refusal
from reins.run import Run
from reins.tools.paths import display
from reins.workspace.files import digest, kind_of, write_atomically

LARGEST_FILE = 50_000_000
DIFF_LINES = 5_000  # past this, the changed stretch is shown as removed and added, not compared
DIFF_CHARACTERS = 100_000
_CONTEXT = 3


class Change(Struct, frozen=True):
    path: Path
    old: bytes | None  # None: a new file
    new: bytes


def current_content(run: Run, path: Path) -> bytes | None:
    """The file's bytes, if they are the ones that the model last saw. None if there is no file."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    name = display(run.root, path)
    if kind := kind_of(status.st_mode):
        raise Refusal(f"{name} is a {kind}, not a file.")
    if status.st_size > LARGEST_FILE:
        raise Refusal(
            f"{name} is larger than {LARGEST_FILE // 10**6} MB. Change it with a command."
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
    """Models write LF. Give that the line ends that prevail in `like`."""
    mostly_crlf = 2 * like.count(b"\r\n") > like.count(b"\n")
    return text.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n") if mostly_crlf else text


def apply(run: Run, change: Change, report: str) -> Outcome:
    """No await lies between `current_content` and this, so nothing of ours can come between."""
    write_atomically(change.path, change.new)
    seen = ((os.path.realpath(change.path), digest(change.new)),)
    return Outcome(report, seen=seen, diff=diff_of(run, change)[:DIFF_CHARACTERS])


def diff_of(run: Run, change: Change) -> str:
    """A unified diff. Equal lines at both ends are set aside first, as comparing is quadratic."""
    import difflib

    old, new = _lines(change.old or b""), _lines(change.new)
    start = max(0, _common(old, new) - _CONTEXT)
    end = max(0, _common(old[start:][::-1], new[start:][::-1]) - _CONTEXT)
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    groups: list[list[tuple[str, int, int, int, int]]]
    if len(old) + len(new) > DIFF_LINES:
        groups = [[("replace", 0, len(old), 0, len(new))]]
    else:
        groups = [
            [*g] for g in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT)
        ]
    name = display(run.root, change.path)
    lines = ["--- /dev/null" if change.old is None else f"--- a/{name}", f"+++ b/{name}"]
    for group in groups:
        before = _span(start + group[0][1], start + group[-1][2])
        lines.append(f"@@ -{before} +{_span(start + group[0][3], start + group[-1][4])} @@")
        for tag, old_from, old_to, new_from, new_to in group:
            lines += [(" " if tag == "equal" else "-") + line for line in old[old_from:old_to]]
            lines += ["+" + line for line in new[new_from:new_to] if tag != "equal"]
    return "\n".join(lines) + "\n"


def _lines(content: bytes) -> list[str]:
    return [line.decode(errors="replace") for line in content.splitlines()]


def _common(one: list[str], other: list[str]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((n for n, (a, b) in pairs if a != b), min(len(one), len(other)))


def _span(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"
