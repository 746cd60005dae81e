"""Finding AGENTS.md, CLAUDE.md and rule files, and following their imports."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from reins.context.sources import (
    Source,
    folders_of,
    markdown_in,
    names_in,
    personal_folders,
    project_folders,
    read_document,
    read_text,
    skip,
)
from reins.run import Run

NAMES = ("AGENTS.override.md", "AGENTS.md", "CLAUDE.md", "CLAUDE.local.md")
MAX_IMPORT_DEPTH = 4

_CODE = r"^[ \t]*(?P<fence>```|~~~)(?s:.*?)(?:^[ \t]*(?P=fence)|\Z)|`[^`\n]*`"
_MENTION = re.compile(
    _CODE + r'|(?<![^\s(])@(?:"(?P<quoted>[^"\n]+)"|(?P<bare>(?:\\ |[^\s`])+))', re.MULTILINE
)
_COMMENT = re.compile(_CODE + r"|^<!--(?s:.*?)(?:(?P<closed>-->\n?)|\Z)", re.MULTILINE)


class Rule(Struct, frozen=True):
    """A file under `.claude/rules`."""

    source: Source
    base: Path
    patterns: list[str]  # relative to `base`; with none, the rule always applies

    def covers(self, path: Path) -> bool:
        from pathspec import GitIgnoreSpec

        lines = [line for pattern in self.patterns for line in _without_braces(pattern)]
        try:
            return GitIgnoreSpec.from_lines(lines).match_file(path.relative_to(self.base))
        except ValueError:  # the path is elsewhere, or the pattern is none that a path can match
            return False


def _without_braces(pattern: str) -> list[str]:
    """`*.{ts,tsx}` is `*.ts` and `*.tsx`."""
    patterns = [pattern]
    while len(patterns) < 1000 and (group := re.search(r"\{([^{}]*)\}", patterns[0])):
        first = patterns.pop(0)
        patterns += [first.replace(group[0], choice, 1) for choice in group[1].split(",")]
    return patterns


def rules(run: Run) -> list[Rule]:
    return [
        Rule(file, run.root if file.personal else folder.path.parents[1], document.items("paths"))
        for folder in folders_of(run, "rules")
        for file in markdown_in(folder)
        if (document := read_document(run, file))
    ]


def starting_files(run: Run) -> list[Source]:
    """The user's own files, then the project's from its root down."""
    folders = personal_folders()
    for path in project_folders(run):
        folders += [Source(path, personal=False), Source(path / ".claude", personal=False)]
    return [file for folder in folders for file in files_in(folder, any_case=True)]


def files_in(folder: Source, *, any_case: bool = False) -> list[Source]:
    """Below the workspace the case must match, or docs/agents.md would become instructions."""
    present = names_in(folder.path)
    spelled = {name.lower(): name for name in present} if any_case else {}
    found = {name: name if name in present else spelled.get(name.lower()) for name in NAMES}
    if found["AGENTS.override.md"]:
        del found["AGENTS.md"]
    return [folder / name for name in found.values() if name]


def read_all(run: Run, files: Iterable[Source], loaded: Iterable[Path] = ()) -> dict[Path, str]:
    """The text of each file and of what it imports, once, without the files already loaded."""
    seen: set[object] = {os.path.realpath(path) for path in loaded}
    texts = {}

    def visit(file: Source, depth: int) -> None:
        real = os.path.realpath(file.path)
        if real in seen:
            return
        if depth > MAX_IMPORT_DEPTH:
            skip(run, file, f"imports go at most {MAX_IMPORT_DEPTH} deep")
            return
        text = _instructions(run, file)
        copy = (file.path.parent, text)  # CLAUDE.md is often a copy of the AGENTS.md beside it
        if not text or copy in seen:
            return
        seen.update((real, copy))
        texts[file.path] = text
        for path, _ in mentions(text, Path(real).parent):
            if not os.path.isdir(path):
                visit(Source(path, file.personal), depth + 1)

    for file in files:
        visit(file, 0)
    return texts


def _instructions(run: Run, file: Source) -> str:
    """Without front matter and comments, which are written for tools and people."""
    if file.path.suffix.lower() != ".md":
        return (read_text(run, file) or "").strip()
    document = read_document(run, file)
    body = document.body if document else ""
    return _COMMENT.sub(lambda found: "" if found["closed"] else found[0], body).strip()


def mentions(text: str, folder: Path) -> Iterator[tuple[Path, str]]:
    """Each `@path#fragment` outside code that names something on disk. The rest are prose."""
    for found in _MENTION.finditer(text):
        word = found["quoted"] or (found["bare"] or "").replace("\\ ", " ")
        trimmed = word.rstrip(".,;:!?)]'\"*")
        name, _, fragment = trimmed.partition("#")
        for candidate, part in ((word, ""), (trimmed, ""), (name, fragment)):
            path = os.path.normpath(folder / os.path.expanduser(candidate.replace("\0", "")))
            if candidate.strip("./") and os.path.exists(path):
                yield Path(path), part
                break
