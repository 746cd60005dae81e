"""Edit: splice new text in place of old. Every byte outside the match stays as it was."""

import re
from itertools import islice
from typing import TYPE_CHECKING

from reins.core.actions import Action, Outcome
from reins.core.errors import Refusal
from reins.core.lazy import LazyModule
from reins.core.registry import action_of
from reins.core.text import count
from reins.run import Permit, Run
from reins.tools.file_change import Change, apply, current_content, diff_of, is_utf8, with_line_ends
from reins.tools.paths import display, locate
from reins.tools.read_guard import knows_whole, require_seen
from reins.tools.tool import Arguments, define

if TYPE_CHECKING:
    import difflib

    from reins.tools import notebook
else:
    difflib = LazyModule("difflib")
    notebook = LazyModule("reins.tools.notebook")

MAX_MATCHES_SHOWN = 5
MAX_LINES_SHOWN = 20
MAX_LINES_SEARCHED = 50_000  # for the nearest match


class Edit(Arguments, frozen=True):
    file_path: str
    old_string: str
    new_string: str
    replace_all: bool = False


def _plan(call: Edit, run: Run) -> tuple[Change, int]:
    """Work out the change and the number of places that it replaces, without writing anything."""
    path = locate(run, call.file_path)
    name = display(run.root, path)
    content = current_content(run, path)
    if not content and not call.old_string and call.new_string:  # Claude Code's way to create one
        return Change(path, content, call.new_string.encode()), 1
    if content is None:
        raise Refusal(f"{name} does not exist. Use Write to create it.")
    if not call.old_string or call.old_string == call.new_string:
        raise Refusal("old_string must not be empty, and must differ from new_string.")
    if not (call.old_string + call.new_string).isascii() and not is_utf8(content):
        raise Refusal(
            f"{name} is not UTF-8, so only ASCII can be edited in it. Edit around the rest."
        )
    if path.suffix.lower() == ".ipynb" and (in_cells := _edit_cells(call, content, name)):
        edited, times = in_cells
    else:
        edited, times = _splice(call, content, name)
    require_seen(run, path, content, quoted=call.old_string)
    return Change(path, content, edited, knows_whole(run, path, content)), times


def _edit_cells(call: Edit, content: bytes, name: str) -> tuple[bytes, int] | None:
    """Edit a notebook's cells as Read shows them. None if the text is only in its JSON."""
    if (book := notebook.load(content)) is None:
        return None
    sources = [notebook.source_of(cell) for cell in book["cells"]]
    if not any(call.old_string in text for text in sources) and call.old_string.encode() in content:
        return None
    times = sum(text.count(call.old_string) for text in sources)
    if not times:
        hint = nearest_text_hint("\n".join(sources).encode(errors="replace"), call.old_string)
        raise Refusal(f"old_string is not in any one cell of {name}.{hint}")
    if times > 1 and not call.replace_all:
        raise Refusal(f"old_string is in {name} {times} times. Add lines, or set replace_all.")
    for cell, text in zip(book["cells"], sources, strict=True):
        if call.old_string in text:
            notebook.set_source(cell, text.replace(call.old_string, call.new_string))
    return notebook.dump(book, content), times


def _splice(call: Edit, content: bytes, name: str) -> tuple[bytes, int]:
    """The content with the new text in place of the old, and the number of places."""
    old, new = call.old_string.encode(), call.new_string.encode()
    literal = b"\r" in old  # the model means the line ends themselves
    expression = re.escape(old)
    if not literal:  # let each LF match a CRLF too
        expression = expression.replace(b"\\\n", b"\r?\n")
    pattern = re.compile(expression)
    first = pattern.search(content)
    if first is None:
        raise Refusal(f"old_string is not in {name}.{nearest_text_hint(content, call.old_string)}")
    after_start = first.start() + (2 if first[0].startswith(b"\r\n") else 1)
    if not call.replace_all and pattern.search(content, after_start):
        raise Refusal(
            f"old_string is in {name} more than once. Add lines around it, or set replace_all."
            f"\n{_list_matches(content, pattern)}"
        )
    like_the_file = with_line_ends(new, like=content)

    def replacement(found: re.Match[bytes]) -> bytes:
        if literal:
            return new
        if b"\n" in found[0]:
            return with_line_ends(new, like=found[0])
        return like_the_file

    return pattern.subn(replacement, content)


def _list_matches(content: bytes, pattern: re.Pattern[bytes]) -> str:
    lines = content.split(b"\n")
    found = islice(pattern.finditer(content), MAX_MATCHES_SHOWN)
    rows = dict.fromkeys(content.count(b"\n", 0, match.start()) for match in found)
    return "\n".join(f"{n + 1}\t{lines[n][:200].decode(errors='replace').rstrip()}" for n in rows)


def nearest_text_hint(content: bytes, wanted: str) -> str:
    """Quote the lines that are most like the wanted text, searching by its longest line."""
    lines = [
        line[:300] for line in content.decode(errors="replace").split("\n", MAX_LINES_SEARCHED)
    ]
    wanted_lines = wanted.split("\n")
    anchor = max(wanted_lines, key=lambda line: len(line.strip()))
    stripped = [line.strip() for line in lines]
    close = difflib.get_close_matches(anchor.strip()[:300], stripped, n=1, cutoff=0.5)
    if not close:
        return " Nothing like it is there; read the file again."
    start = max(0, stripped.index(close[0]) - wanted_lines.index(anchor))
    nearest = lines[start : start + min(len(wanted_lines), MAX_LINES_SHOWN)]
    numbered = (f"{n}\t{line.rstrip()}" for n, line in enumerate(nearest, start + 1))
    return " The nearest text is:\n" + "\n".join(numbered)


def _action(call: Edit, run: Run) -> Action:
    return action_of("Edit", path=str(locate(run, call.file_path)))


def _preview(call: Edit, run: Run) -> str:
    return diff_of(run, _plan(call, run)[0])


async def _perform(call: Edit, permit: Permit) -> Outcome:
    change, times = _plan(call, permit.run)
    name = display(permit.run.root, change.path)
    return apply(permit.run, [change], f"Edited {name} in {count(times, 'place')}.")


TOOL = define(
    "Edit",
    "Replace text in a file you have seen. old_string must match exactly, and only once, without "
    "Read's line numbers.",
    Edit,
    _action,
    _perform,
    _preview,
)
