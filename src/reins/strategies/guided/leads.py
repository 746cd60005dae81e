"""Guessing from text which files and lines to look at next. The caller sees which exist."""

import posixpath
import re
from typing import NamedTuple

_PATH = re.compile(
    r"(?<![\w.@/-])((?:[\w.@/-]{1,200})\.[A-Za-z]\w{0,7})\b(?:(?:\", line |:|\((?=\d+,\d))(\d+))?"
)
_PYTHON_IMPORT = re.compile(
    r"^[ \t]*(?:from +([\w.]+) +import +\(?\s*([\w, ]*)|import +([\w.]+))", re.MULTILINE
)
_RELATIVE = re.compile(r"""["'](\.{1,2}/[\w./@-]+)["']""")
_SCRIPT_ENDS = ("", ".js", ".ts", ".tsx", ".jsx", ".mjs", "/index.js", "/index.ts")
_DEFINES = r"\b(?:def|class|function|func|fn|fun|struct|const)\s+(?:\([^)]*\)\s*)?"
_OPENS_BLOCK = re.compile(
    r"\s*(?:(?:export|default|async|pub|static)\s+)*(?:def|function|func|fn|fun|test|it)\b"
)
_MAX_BLOCK_LINES = 30


class Lead(NamedTuple):
    """A place that may be worth reading."""

    path: str
    line: int = 0  # 0: no line in particular


def named_in(text: str) -> list[Lead]:
    """Whatever looks like a file's name, with its line if one follows."""
    return list(dict.fromkeys(Lead(m[1], int(m[2] or 0)) for m in _PATH.finditer(text)))


def imported_by(path: str, text: str) -> list[Lead]:
    """Return every path that the imports of a Python or JavaScript file could mean."""
    folder = posixpath.dirname(path)
    if not path.endswith(".py"):
        stems = [posixpath.join(folder, relative) for relative in _RELATIVE.findall(text)]
        return [Lead(stem + end) for stem in stems for end in _SCRIPT_ENDS]
    found = []
    for origin, names, plain in _PYTHON_IMPORT.findall(text):
        module = (origin or plain).lstrip(".")
        dots = len(origin or plain) - len(module)
        bases = ["", "src", folder]
        if dots:  # a relative import: each dot after the first goes up one folder
            bases = [posixpath.join(folder, "../" * (dots - 1))]
        for base in bases:
            stem = posixpath.join(base, *module.split(".")).rstrip("/")
            found += [f"{stem}/{name}.py" for name in re.findall(r"\w+", names) if stem]
            found += [f"{stem}.py", f"{stem or '.'}/__init__.py"]
    return [Lead(path) for path in found]


def definitions_of_calls(code: str) -> str | None:
    """A search pattern for the definitions of what this code calls and does not define itself."""
    own = set(re.findall(_DEFINES + r"(\w+)", code))
    called = [name for name in re.findall(r"\b([A-Za-z_]\w+)\(", code) if name not in own]
    names = list(dict.fromkeys(called))[:20]
    if not names:
        return None
    return rf"{_DEFINES}({'|'.join(names)})\b"


def block_around(lines: list[str], index: int) -> range:
    """The function that holds a line, going by indentation, or else the line's neighbours."""
    above = range(index, max(-1, index - _MAX_BLOCK_LINES // 2), -1)
    start = next((n for n in above if _OPENS_BLOCK.match(lines[n])), None)
    if start is not None:
        end = start + 1
        limit = min(len(lines), start + _MAX_BLOCK_LINES)
        while end < limit and _is_inside(lines[end], lines[start]):
            end += 1
    if start is None or end <= index:
        start, end = max(0, index - 8), min(len(lines), index + 12)
    while end - 1 > index and not lines[end - 1].strip():
        end -= 1
    while start < index and not lines[start].strip():
        start += 1
    return range(start, end)


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _is_inside(line: str, opening: str) -> bool:
    depth = len(indent_of(line)) - len(indent_of(opening))
    return not line.strip() or depth > 0 or (depth == 0 and line.split()[0][0] in "{})]")
