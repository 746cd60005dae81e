"""What the tools that edit share: reading the old content, the write, and the diff."""

import os
import stat
from codecs import BOM_UTF8
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from reins.core.actions import Outcome
from reins.core.errors import Refusal
from reins.core.lazy import LazyModule
from reins.core.registry import action_of
from reins.run import Run
from reins.tools.paths import display, on_disk
from reins.tools.read_guard import knows_whole, require_seen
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
    new: bytes | None  # None: it is deleted
    is_known: bool = True  # the model knows all of the content, and not only what it changes
    like: Path | None = None  # the file that it was moved from, whose mode it keeps


def current_content(run: Run, path: Path) -> bytes | None:
    """Read a file that is about to be changed. None if it does not exist.

    Raises `Refusal` unless it is a writable file.
    """
    name, place = display(run.root, path), on_disk(run, path, to_write=True)
    try:
        status = place.stat()
    except FileNotFoundError:
        return None
    if kind := special_file_kind(status.st_mode):
        raise Refusal(f"{name} is a {kind}, not a file.")
    if status.st_size > MAX_FILE_BYTES:
        raise Refusal(
            f"{name} is larger than {MAX_FILE_BYTES // 10**6} MB. Change it with a command."
        )
    if not status.st_mode & 0o222 or not os.access(place, os.W_OK):
        raise Refusal(f"{name} is read-only.")
    content = place.read_bytes()
    if not knows_whole(run, path, content):  # a refusal may quote it, so reading must be allowed
        reading = action_of("Read", path=str(path))
        if run.permissions.judge(reading).effect != "allow":
            raise Refusal(f"Read {name} before you change it.")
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


def rewritten(run: Run, path: Path, old: bytes | None, new: bytes) -> bytes:
    """The bytes that replace a whole file. Raises `Refusal` if something would be lost."""
    if not old:
        return new
    require_seen(run, path, old)
    if not is_utf8(old):
        name = display(run.root, path)
        raise Refusal(f"{name} is not UTF-8, and rewriting it would damage it. Edit a part of it.")
    return _keep_format(old, new)


def _keep_format(old: bytes, new: bytes) -> bytes:
    """Give `new` the line ends, BOM and missing last newline of `old`, which Read never shows."""
    new = with_line_ends(new, like=old)
    if old.startswith(BOM_UTF8):
        new = BOM_UTF8 + new.removeprefix(BOM_UTF8)
    bare = new.removesuffix(b"\n").removesuffix(b"\r")
    adds_only_the_newline = bare == old
    if old.endswith(b"\n") or adds_only_the_newline:
        return new
    return bare


def apply(run: Run, changes: Sequence[Change], report: str) -> Outcome:
    """Make all the changes or none, and return an outcome with `report` as its text.

    Do not await between `current_content` and this, or another call could change a file.
    """
    seen = []
    with ExitStack() as taking_back:
        for change in sorted(changes, key=lambda change: change.new is None):  # deletions last
            place = on_disk(run, change.path, to_write=True)
            for folder in reversed([each for each in place.parents if not each.exists()]):
                taking_back.callback(_remove_if_empty, folder)
            mode = None if change.old is None else place.stat().st_mode
            like = on_disk(run, change.like).stat().st_mode if change.like else None
            _write(place, change.new, like)
            taking_back.callback(_write, place, change.old, mode)
            if change.is_known and change.new is not None:
                seen.append((os.path.realpath(place), digest(change.new)))
        taking_back.pop_all()
    diff = "".join(diff_of(run, change) for change in changes)
    return Outcome(report, seen=tuple(seen), diff=diff[:MAX_DIFF_CHARACTERS])


def _write(place: Path, content: bytes | None, mode: int | None) -> None:
    if content is None:
        place.unlink()
        return
    write_atomically(place, content)
    if mode:
        place.chmod(stat.S_IMODE(mode))


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def diff_of(run: Run, change: Change) -> str:
    """A unified diff. Equal lines at both ends are set aside first, as comparing is quadratic."""
    old, new = _lines(change.old or b""), _lines(change.new or b"")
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
    lines = ["--- /dev/null" if change.old is None else f"--- a/{name}"]
    lines.append("+++ /dev/null" if change.new is None else f"+++ b/{name}")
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
