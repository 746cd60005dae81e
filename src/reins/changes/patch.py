"""Changes as a unified diff, in the form that `git apply` and `patch` read."""

import difflib
import io
import re
from collections.abc import Callable, Iterator

from reins.changes.history import shown
from reins.workspace.snapshots.entries import ABSENT, Change, Entry

CONTEXT = 3
MAX_LINES = 10_000  # from a file's first changed line to its last; beyond, the stretch is one hunk


def patch(get: Callable[[str], bytes], change: Change) -> str:
    old, new = (ABSENT if entry.kind == "folder" else entry for entry in (change.old, change.new))
    if old == new:
        return ""
    if not (old.restorable and new.restorable):
        return f"# {_quoted(change.path)} changed, but its content is not in the snapshots\n"
    if {old.kind, new.kind} == {"file", "link"}:
        halves = Change(change.path, old, ABSENT), Change(change.path, ABSENT, new)
        return "".join(patch(get, half) for half in halves)
    a, b = (_quoted(side + change.path.lstrip(b"/")) for side in (b"a/", b"b/"))
    lines = [f"diff --git {a} {b}\n"]
    if old == ABSENT:
        lines.append(f"new file mode {_mode(new)}\n")
    elif new == ABSENT:
        lines.append(f"deleted file mode {_mode(old)}\n")
    elif old.mode != new.mode:
        lines.append(f"old mode {_mode(old)}\nnew mode {_mode(new)}\n")
    before, after = (get(entry.id) if entry.id else b"" for entry in (old, new))
    a, b = "/dev/null" if old == ABSENT else a, "/dev/null" if new == ABSENT else b
    if before != after and (b"\0" in before or b"\0" in after):
        lines.append(f"Binary files {a} and {b} differ\n")
    elif before != after:
        tab = "\t" * (b" " in change.path)  # which tells `patch` where the name ends
        lines += [f"--- {a}{tab}\n+++ {b}{tab}\n", *_hunks(_lines(before), _lines(after))]
    return "".join(lines)


def _hunks(old: list[str], new: list[str]) -> Iterator[str]:
    # Matching lines can take quadratic time, so what is equal at either end is set aside first.
    head = max(_common(old, new) - CONTEXT, 0)
    tail = max(_common(old[head:][::-1], new[head:][::-1]) - 2 * CONTEXT, 0)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    groups: list[list[tuple[str, int, int, int, int]]] = [[("replace", 0, len(old), 0, len(new))]]
    if max(len(old), len(new)) <= MAX_LINES:
        groups = list(difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(CONTEXT))
    for group in groups:
        (_, i, _, j, _), (_, _, k, _, m) = group[0], group[-1]
        yield f"@@ -{_range(head + i, k - i)} +{_range(head + j, m - j)} @@\n"
        for tag, i, k, j, m in group:
            yield from (_line(" " if tag == "equal" else "-", line) for line in old[i:k])
            yield from (_line("+", line) for line in new[j:m] if tag != "equal")


def _common(old: list[str], new: list[str]) -> int:
    differ = (n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differ, min(len(old), len(new)))


def _range(start: int, length: int) -> str:
    return str(start + 1) if length == 1 else f"{start + bool(length)},{length}"


def _line(sign: str, line: str) -> str:
    return sign + line + ("" if line.endswith("\n") else "\n\\ No newline at end of file\n")


def _lines(data: bytes) -> list[str]:
    return io.StringIO(data.decode(errors="surrogateescape"), newline="\n").readlines()


def _mode(entry: Entry) -> str:
    return "120000" if entry.kind == "link" else f"{0o100000 | entry.mode:o}"


def _quoted(path: bytes) -> str:
    if shown(path).encode() == path and not re.search(rb'[\x00-\x1f"\\\x7f]', path):
        return shown(path)
    return '"' + shown(re.sub(rb'[^ -~]|["\\]', lambda c: b"\\%03o" % ord(c[0]), path)) + '"'
