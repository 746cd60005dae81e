"""From a failure to the code behind it: the files that it names, their imports, and a search.

Content comes only through Read and Grep, so the policy holds here as it does for a model.
"""

import os
import re
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from reins.checks.files import is_source
from reins.dispatch import propose
from reins.run import Run
from reins.strategies.guided.leads import (
    Lead,
    block_around,
    definitions_of_calls,
    imported_by,
    named_in,
)

WHOLE_FILE = 1_200  # characters; a larger file is shown, and rewritten, a function at a time
LARGEST_PIECE = 2_400
MOST_PIECES = 8
_FOREIGN = re.compile(r"(^|/)(\.git|node_modules|site-packages|vendor)/")


class Piece(NamedTuple):
    """A file, or some lines of one."""

    path: str
    text: str
    lines: range | None  # counted from 1; None for the whole file
    editable: bool

    @property
    def label(self) -> str:
        return f"{self.path} (lines {self.lines[0]}-{self.lines[-1]})" if self.lines else self.path


class _Page(NamedTuple):
    first: int
    lines: list[str]
    complete: bool


class Search:
    """One search of the files as they are now."""

    def __init__(self, run: Run, is_protected: Callable[[str], bool]) -> None:
        self._run = run
        self._is_protected = is_protected
        self._pages: dict[tuple[str, int], _Page] = {}
        self._pieces: list[Piece] = []

    async def pieces(self, failure: str, hints: str) -> list[Piece]:
        """Likeliest first. `hints` is any other text that may name files."""
        frames = named_in(failure)
        if "Traceback (most recent call last)" in failure:
            frames.reverse()  # innermost first, as other languages have it
        leads = [await self._located(lead) for lead in frames[:40]]
        # A line says more than a name.
        await self._follow([*sorted(leads, key=lambda lead: not lead.line), *named_in(hints)])
        if not any(piece.editable for piece in self._pieces):
            listing = [path for path in await self._grep({}) if is_source(path)]
            await self._follow([Lead(path) for path in listing])
        return self._pieces

    async def _follow(self, leads: list[Lead]) -> None:
        queue, evidence = deque(leads), sum(not piece.editable for piece in self._pieces)
        while queue and len(self._pieces) < MOST_PIECES:
            lead = queue.popleft()
            path = self._in_project(lead.path)
            # Many failing tests must not crowd out the code that they test.
            if path is None or (evidence >= 3 and self._is_protected(path)):
                continue
            if self._is_covered(path, lead.line) or not (
                piece := await self._piece(path, lead.line)
            ):
                continue
            self._pieces.append(piece)
            evidence += not piece.editable
            imports = imported_by(path, "\n".join((await self._page(path)).lines))
            beside = os.path.dirname(path)
            named = [os.path.join(at, n.path) for n in named_in(piece.text) for at in (beside, "")]
            queue += [*await self._definitions(piece, imports), *imports, *map(Lead, named)]

    def _in_project(self, name: str) -> str | None:
        path = os.path.realpath(self._run.root / name)
        relative = os.path.relpath(path, self._run.root)
        is_ours = not relative.startswith("../") and not _FOREIGN.search(relative)
        return relative if is_ours and os.path.isfile(path) else None

    def _is_covered(self, path: str, line: int) -> bool:
        same = (piece for piece in self._pieces if piece.path == path)
        return any(not line or piece.lines is None or line in piece.lines for piece in same)

    async def _located(self, lead: Lead) -> Lead:
        """Some runners name a file from its own folder, not from the project's."""
        if not lead.line or lead.path.startswith(("/", "..")) or self._in_project(lead.path):
            return lead
        found = await self._grep({"glob": f"**/{lead.path}"})
        return Lead(found[0], lead.line)

    async def _definitions(self, piece: Piece, imports: list[Lead]) -> list[Lead]:
        pattern = definitions_of_calls(piece.text)
        if pattern is None:
            return []
        rows = (re.match(r"(.+?):(\d+):", row) for row in await self._grep({"pattern": pattern}))
        found = [Lead(row[1], int(row[2])) for row in rows if row and is_source(row[1])]
        found = [lead for lead in found if not self._is_protected(lead.path)]
        near = {piece.path, *(os.path.normpath(lead.path) for lead in imports)}
        return [lead for lead in found if lead.path in near] or found[:3]

    async def _piece(self, path: str, line: int) -> Piece | None:
        editable = not self._is_protected(path)
        page = await self._page(path)
        if not page.lines:
            return None
        text = "\n".join(page.lines)
        if page.complete and len(text) <= WHOLE_FILE and (editable or not line):
            return Piece(path, text, None, editable)
        line = line or 1
        if not page.complete and line + 30 > len(page.lines):
            page = await self._page(path, max(1, line - 20))
        if not 0 <= line - page.first < len(page.lines):
            return None
        block = block_around(page.lines, line - page.first)
        text = "\n".join(page.lines[block.start : block.stop])
        lines = range(block.start + page.first, block.stop + page.first)
        return Piece(path, text, lines, editable) if len(text) <= LARGEST_PIECE else None

    async def _page(self, path: str, first: int = 1) -> _Page:
        if (path, first) not in self._pages:
            where = {"offset": first} if first > 1 else {}
            outcome = await propose(self._run, "Read", {"file_path": path, **where})
            lines = [] if outcome.is_error else re.findall(r"^\d+\t(.*)$", outcome.text, re.M)
            complete = first == 1 and len(lines) == outcome.text.count("\n") + 1
            self._pages[path, first] = _Page(first, lines, complete)
        return self._pages[path, first]

    async def _grep(self, arguments: dict[str, str]) -> list[str]:
        """Never empty: with no match, its one line says so, and names no file."""
        return (await propose(self._run, "Grep", arguments)).text.split("\n")
