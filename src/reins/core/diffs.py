"""Reading a unified diff of one file or more."""

import re

from msgspec import Struct

_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))?")
NAME_LINES = ("--- ", "+++ ")
_FIRST_LINES = ("diff --git ", "# ")  # `#` names a file that has no diff


class Hunk(Struct):
    old: int  # the number of its first line, before the change and after
    new: int
    lines: list[str] = []

    def text(self, marks: str) -> str:
        """The old text, with marks " -", or the new, with " +"."""
        return "".join(f"{line[1:]}\n" for line in self.lines if line[0] in marks)


class FileDiff(Struct):
    header: list[str] = []
    hunks: list[Hunk] = []

    @property
    def changes(self) -> list[str]:
        """The lines that are removed or added, with their marks."""
        return [line for hunk in self.hunks for line in hunk.lines if line[0] in "+-"]

    @property
    def name(self) -> str:
        for source in reversed(self.header):
            if source.startswith(NAME_LINES) and source[4:] != "/dev/null":
                return re.sub(r'^("?)[ab]/', r"\1", source[4:].rstrip("\t"))
        first = "".join(self.header[:1])
        return re.sub(r"^diff --git a/(.*) b/\1$", r"\1", first).removeprefix("# ")


def parse_diff(diff: str) -> list[FileDiff]:
    """Split a diff by its hunks' counts, since a removed line may look like a header."""
    files: list[FileDiff] = []
    left = 0  # of the open hunk's lines, old and new together
    for source in filter(None, diff.replace("\r\n", "\n").split("\n")):
        if left > 0 or (source[0] == "\\" and files and files[-1].hunks):
            files[-1].hunks[-1].lines.append(source)
            left -= (source[0] in "- ") + (source[0] in "+ ")
        elif files and (start := _HUNK.match(source)):
            files[-1].hunks.append(Hunk(int(start[1]), int(start[3])))
            left = int(start[2] or 1) + int(start[4] or 1)
        elif not files or files[-1].hunks or source.startswith(_FIRST_LINES):
            files.append(FileDiff([source]))
        else:
            files[-1].header.append(source)
    return files
