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

MAX_WHOLE_FILE = 1_200  # characters; a larger file is shown and rewritten a function at a time
MAX_SNIPPET_LENGTH = 2_400
MAX_SNIPPETS = 8
_THIRD_PARTY = re.compile(r"(^|/)(\.git|node_modules|site-packages|vendor)/")


class Snippet(NamedTuple):
    """A file, or some lines of one."""

    path: str
    text: str
    lines: range | None  # counted from 1; None for the whole file
    editable: bool

    @property
    def label(self) -> str:
        if not self.lines:
            return self.path
        return f"{self.path} (lines {self.lines[0]}-{self.lines[-1]})"


class _Page(NamedTuple):
    """The lines that one Read returned."""

    first: int
    lines: list[str]
    complete: bool


class Search:
    """One search of the files as they are now."""

    def __init__(self, run: Run, is_protected: Callable[[str], bool]) -> None:
        self._run = run
        self._is_protected = is_protected
        self._pages: dict[tuple[str, int], _Page] = {}
        self._snippets: list[Snippet] = []

    async def snippets(self, failure: str, hints: str) -> list[Snippet]:
        """Find the code behind a check's output, the likeliest first.

        `hints` is any other text that may name files.
        """
        frames = named_in(failure)
        if "Traceback (most recent call last)" in failure:
            frames.reverse()  # innermost first, as other languages have it
        leads = [await self._locate(lead) for lead in frames[:40]]
        # A line says more than a name.
        await self._follow([*sorted(leads, key=lambda lead: not lead.line), *named_in(hints)])
        if not any(snippet.editable for snippet in self._snippets):
            listing = [path for path in await self._grep({}) if is_source(path)]
            await self._follow([Lead(path) for path in listing])
        return self._snippets

    async def _follow(self, leads: list[Lead]) -> None:
        """Read each lead, then what it calls, imports and names, up to MAX_SNIPPETS."""
        queue, read_only = deque(leads), sum(not snippet.editable for snippet in self._snippets)
        while queue and len(self._snippets) < MAX_SNIPPETS:
            lead = queue.popleft()
            path = self._in_project(lead.path)
            # Many failing tests must not crowd out the code that they test.
            if path is None or (read_only >= 3 and self._is_protected(path)):
                continue
            if self._is_covered(path, lead.line):
                continue
            snippet = await self._read_snippet(path, lead.line)
            if snippet is None:
                continue
            self._snippets.append(snippet)
            if not snippet.editable:
                read_only += 1
            imports = imported_by(path, "\n".join((await self._read_page(path)).lines))
            queue += await self._definitions(snippet, imports) + imports
            for named in named_in(snippet.text):  # beside this file, or from the project's root
                queue += [Lead(os.path.join(os.path.dirname(path), named.path)), Lead(named.path)]

    def _in_project(self, name: str) -> str | None:
        """Return the relative path, if `name` is one of the project's own files."""
        path = os.path.realpath(self._run.root / name)
        relative = os.path.relpath(path, self._run.root)
        if relative.startswith("../") or _THIRD_PARTY.search(relative) or not os.path.isfile(path):
            return None
        return relative

    def _is_covered(self, path: str, line: int) -> bool:
        same = (snippet for snippet in self._snippets if snippet.path == path)
        return any(not line or snippet.lines is None or line in snippet.lines for snippet in same)

    async def _locate(self, lead: Lead) -> Lead:
        """Search for a lead's file if it is not at its path.

        Some runners name a file from its own folder, not from the project's.
        """
        if not lead.line or lead.path.startswith(("/", "..")) or self._in_project(lead.path):
            return lead
        found = await self._grep({"glob": f"**/{lead.path}"})
        return Lead(found[0], lead.line)

    async def _definitions(self, snippet: Snippet, imports: list[Lead]) -> list[Lead]:
        """Find where the functions that a snippet calls are defined, in its imports if possible."""
        pattern = definitions_of_calls(snippet.text)
        if pattern is None:
            return []
        rows = (re.match(r"(.+?):(\d+):", row) for row in await self._grep({"pattern": pattern}))
        found = [Lead(row[1], int(row[2])) for row in rows if row and is_source(row[1])]
        found = [lead for lead in found if not self._is_protected(lead.path)]
        near = {snippet.path, *(os.path.normpath(lead.path) for lead in imports)}
        return [lead for lead in found if lead.path in near] or found[:3]

    async def _read_snippet(self, path: str, line: int) -> Snippet | None:
        """Read a small file whole, or else the function around `line`."""
        editable = not self._is_protected(path)
        page = await self._read_page(path)
        if not page.lines:
            return None
        text = "\n".join(page.lines)
        if page.complete and len(text) <= MAX_WHOLE_FILE and (editable or not line):
            return Snippet(path, text, None, editable)
        line = line or 1
        if not page.complete and line + 30 > len(page.lines):
            page = await self._read_page(path, max(1, line - 20))
        if not 0 <= line - page.first < len(page.lines):
            return None
        block = block_around(page.lines, line - page.first)
        text = "\n".join(page.lines[block.start : block.stop])
        lines = range(block.start + page.first, block.stop + page.first)
        if len(text) > MAX_SNIPPET_LENGTH:
            return None
        return Snippet(path, text, lines, editable)

    async def _read_page(self, path: str, first: int = 1) -> _Page:
        if (path, first) not in self._pages:
            where = {"offset": first} if first > 1 else {}
            outcome = await propose(self._run, "Read", {"file_path": path, **where})
            lines = [] if outcome.is_error else re.findall(r"^\d+\t(.*)$", outcome.text, re.M)
            complete = first == 1 and len(lines) == outcome.text.count("\n") + 1
            self._pages[path, first] = _Page(first, lines, complete)
        return self._pages[path, first]

    async def _grep(self, arguments: dict[str, str]) -> list[str]:
        """Return the lines of a Grep. With no match, one line says so, and names no file."""
        return (await propose(self._run, "Grep", arguments)).text.split("\n")
