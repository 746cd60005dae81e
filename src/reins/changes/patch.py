"""Changes as a unified diff, in the form that `git apply` and `patch` read."""

import difflib
import io
import re
from collections.abc import Callable, Iterator

from reins.changes.history import display_path
from reins.workspace.snapshots.entries import ABSENT, Change, Entry

CONTEXT_LINES = 3
MAX_LINES = 10_000  # from a file's first changed line to its last; more than that make one hunk


def patch(get: Callable[[str], bytes], change: Change) -> str:
    """Return one change as a diff. `get` reads content from the store by its id."""
    old, new = _without_folder(change.old), _without_folder(change.new)
    if old == new:
        return ""
    if not (old.restorable and new.restorable):
        return f"# {_quote(change.path)} changed, but its content is not in the snapshots\n"
    if {old.kind, new.kind} == {"file", "link"}:
        halves = Change(change.path, old, ABSENT), Change(change.path, ABSENT, new)
        return "".join(patch(get, half) for half in halves)
    a, b = (_quote(side + change.path.lstrip(b"/")) for side in (b"a/", b"b/"))
    lines = [f"diff --git {a} {b}\n"]
    if old == ABSENT:
        lines.append(f"new file mode {_mode(new)}\n")
        a = "/dev/null"
    elif new == ABSENT:
        lines.append(f"deleted file mode {_mode(old)}\n")
        b = "/dev/null"
    elif old.mode != new.mode:
        lines.append(f"old mode {_mode(old)}\nnew mode {_mode(new)}\n")
    before, after = (get(entry.id) if entry.id else b"" for entry in (old, new))
    if before != after and (b"\0" in before or b"\0" in after):
        lines.append(f"Binary files {a} and {b} differ\n")
    elif before != after:
        tab = "\t" if b" " in change.path else ""  # which tells `patch` where the name ends
        lines += [
            f"--- {a}{tab}\n+++ {b}{tab}\n",
            *_hunks(_split_lines(before), _split_lines(after)),
        ]
    return "".join(lines)


def _without_folder(entry: Entry) -> Entry:
    """Treat a folder as absent, since a diff cannot express one."""
    return ABSENT if entry.kind == "folder" else entry


def _hunks(old: list[str], new: list[str]) -> Iterator[str]:
    # Matching lines can take quadratic time, so what is equal at either end is set aside first.
    head = max(_common_prefix_length(old, new) - CONTEXT_LINES, 0)
    tail = max(_common_prefix_length(old[head:][::-1], new[head:][::-1]) - 2 * CONTEXT_LINES, 0)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    groups: list[list[tuple[str, int, int, int, int]]] = [[("replace", 0, len(old), 0, len(new))]]
    if max(len(old), len(new)) <= MAX_LINES:
        groups = list(difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(CONTEXT_LINES))
    for group in groups:
        (_, i, _, j, _), (_, _, k, _, m) = group[0], group[-1]
        yield f"@@ -{_range(head + i, k - i)} +{_range(head + j, m - j)} @@\n"
        for tag, i, k, j, m in group:
            if tag == "equal":
                yield from (_line(" ", line) for line in old[i:k])
            else:
                yield from (_line("-", line) for line in old[i:k])
                yield from (_line("+", line) for line in new[j:m])


def _common_prefix_length(old: list[str], new: list[str]) -> int:
    differ = (n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differ, min(len(old), len(new)))


def _range(start: int, length: int) -> str:
    if length == 0:  # an empty range names the line before it
        return f"{start},0"
    if length == 1:
        return str(start + 1)
    return f"{start + 1},{length}"


def _line(sign: str, line: str) -> str:
    if line.endswith("\n"):
        return sign + line
    return f"{sign}{line}\n\\ No newline at end of file\n"


def _split_lines(data: bytes) -> list[str]:
    return io.StringIO(data.decode(errors="surrogateescape"), newline="\n").readlines()


def _mode(entry: Entry) -> str:
    if entry.kind == "link":
        return "120000"
    return f"{0o100000 | entry.mode:o}"


def _quote(path: bytes) -> str:
    """Return a path as git writes it in a diff: in quotes, with escapes, if it has odd bytes."""
    if display_path(path).encode() == path and not re.search(rb'[\x00-\x1f"\\\x7f]', path):
        return display_path(path)
    return '"' + display_path(re.sub(rb'[^ -~]|["\\]', lambda c: b"\\%03o" % ord(c[0]), path)) + '"'
