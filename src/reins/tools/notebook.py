"""Jupyter notebooks: shown as cells and not as JSON, and written back in the layout they had."""

import json
import re
from typing import Any

from reins.core.errors import Refusal
from reins.core.messages import Json, Media
from reins.core.text import count, without_colours

MAX_OUTPUT_CHARACTERS = 2_000  # of one cell
MAX_PLOTS = 4  # attached to one page
_IMAGES = ("image/png", "image/jpeg")
_MAX_PLOT_CHARACTERS = 5_000_000
_EMBEDDED = r"(?<=;base64,)[A-Za-z0-9+/=]{100,}"


def load(content: bytes) -> Json | None:
    """The notebook in these bytes, or None if they are none, as after a merge with conflicts."""
    try:
        notebook = json.loads(content)
        is_sound = all(isinstance(source_of(cell), str) for cell in notebook["cells"])
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    return notebook if is_sound and isinstance(notebook["cells"], list) else None


def dump(notebook: Json, like: bytes) -> bytes:
    """Write a notebook with the indent, escapes and ending of its earlier bytes."""
    indent = re.match(rb"\W*?\n([ \t]+)", like)
    escapes = like.isascii() and bool(re.search(rb"(?<!\\)\\u(?!00[01])", like))
    text = json.dumps(
        notebook,
        indent=indent and indent[1].decode(),
        separators=None if indent else (",", ":"),
        ensure_ascii=escapes,
    )
    text += "\n" * like.endswith(b"\n")
    return text.replace("\n", "\r\n" if b"\r\n" in like else "\n").encode(errors="backslashreplace")


def source_of(cell: Json) -> str:
    return _joined(cell.get("source", ""))


def set_source(cell: Json, source: str) -> None:
    """Change a cell's text. Its outputs go, since the new code has not made them."""
    cell["source"] = re.findall(r"[^\n]*\n|[^\n]+", source)
    if cell.get("cell_type") == "code":
        cell |= {"outputs": [], "execution_count": None}


def id_of(cell: Json, index: int) -> str:
    return str(cell.get("id") or f"cell-{index}")


def show(notebook: Json, first: int, limit: int, room: int) -> tuple[str, tuple[Media, ...]]:
    """At most `limit` cells from number `first` on, in about `room` characters, and their plots."""
    cells = notebook["cells"]
    if first > max(len(cells), 1):
        raise Refusal(f"The notebook has {count(len(cells), 'cell')}. offset counts cells.")
    lines = [f"[A notebook of {count(len(cells), 'cell')}. Edit changes a cell's text as shown.]"]
    plots: list[Media] = []
    for number, cell in enumerate(cells[first - 1 :], first):
        if room <= 0 or number >= first + limit:
            lines.append(f"[More follows: go on with offset={number}.]")
            break
        source = re.sub(_EMBEDDED, "…", source_of(cell))
        text = f"[Cell {number}, {cell.get('cell_type')}, id {id_of(cell, number - 1)}]\n{source}"
        outputs = [each for each in cell.get("outputs") or () if isinstance(each, dict)]
        shown = "\n".join(_output(each, number, plots) for each in outputs)
        if len(shown) > MAX_OUTPUT_CHARACTERS:
            half = MAX_OUTPUT_CHARACTERS // 2
            shown = f"{shown[:half]}\n[…]\n{shown[-half:]}"
        lines.append(text + f"\n[Output]\n{shown}" * bool(shown))
        room -= len(lines[-1])
    return "\n".join(lines), tuple(plots)


def _output(output: Json, number: int, plots: list[Media]) -> str:
    data = output.get("data") or {}
    if kind := next((kind for kind in _IMAGES if kind in data), None):
        encoded = "".join(_joined(data[kind]).split())
        if len(plots) == MAX_PLOTS or len(encoded) > _MAX_PLOT_CHARACTERS:
            return f"[A plot, left out. offset={number} starts at it.]"
        plots.append(Media(kind, encoded, f"the plot of cell {number}"))
        return "[A plot, attached.]"
    text = _joined(output.get("text") or data.get("text/plain") or "")
    text = text or "\n".join(output.get("traceback") or ()) or f"[{', '.join(data)}, left out]"
    return re.sub(_EMBEDDED, "…", without_colours(text)).rstrip("\n")


def _joined(text: Any) -> str:
    return text if isinstance(text, str) else "".join(text)
