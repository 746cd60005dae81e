"""Finding AGENTS.md, CLAUDE.md and rule files, and following their imports."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from reins.context.front_matter import Document
from reins.context.sources import (
    Source,
    folders_of,
    markdown_in,
    names_in,
    personal_folders,
    project_folders,
    read_document,
    read_text,
    warn_skipped,
)
from reins.core.lazy import lazy_pattern
from reins.run import Run
from reins.workspace.worktree import in_main_checkout, worktree_at

NAMES = ("AGENTS.override.md", "AGENTS.md", "CLAUDE.md", "CLAUDE.local.md")
_SOURCES = {"CLAUDE.md": "project", "CLAUDE.local.md": "local"}  # for `--setting-sources`
MAX_IMPORT_DEPTH = 4

# Code is matched first in the two patterns below, so that nothing inside it counts.
_CODE = r"^[ \t]*(?P<fence>```|~~~)(?s:.*?)(?:^[ \t]*(?P=fence)|\Z)|`[^`\n]*`"
_MENTION = lazy_pattern(
    _CODE + r'|(?<![^\s(])@(?:"(?P<quoted>[^"\n]+)"|(?P<bare>(?:\\ |[^\s`])+))', re.MULTILINE
)
_COMMENT = lazy_pattern(_CODE + r"|^<!--(?s:.*?)(?:(?P<closed>-->\n?)|\Z)", re.MULTILINE)


class Rule(Struct, frozen=True):
    """A file under `.claude/rules`."""

    source: Source
    document: Document
    base: Path
    patterns: list[str]  # relative to `base`; with none, the rule always applies

    def covers(self, path: Path) -> bool:
        """Whether one of the rule's patterns matches this path."""
        from pathspec import GitIgnoreSpec  # slow to import, and few projects have rules

        lines = [line for pattern in self.patterns for line in _expand_braces(pattern)]
        try:
            return GitIgnoreSpec.from_lines(lines).match_file(path.relative_to(self.base))
        except ValueError:  # the path is elsewhere, or the pattern is none that a path can match
            return False


def _expand_braces(pattern: str) -> list[str]:
    """Turn `*.{ts,tsx}` into `*.ts` and `*.tsx`."""
    patterns = [pattern]
    while len(patterns) < 1000 and (group := re.search(r"\{([^{}]*)\}", patterns[0])):
        first = patterns.pop(0)
        patterns += [first.replace(group[0], choice, 1) for choice in group[1].split(",")]
    return patterns


def rules(run: Run) -> list[Rule]:
    """Read the user's and the project's rule files."""
    found = []
    for folder in folders_of(run, "rules"):
        base = run.root if folder.personal else folder.path.parents[1]
        if worktree := worktree_at(run.root):
            base = worktree.here(base)
        for file in markdown_in(folder):
            if document := read_document(run, file):
                found.append(Rule(file, document, base, document.items("paths")))
    return found


def starting_files(run: Run) -> list[Source]:
    """Return the files that always apply: the user's, then the project's from its root down."""
    folders = personal_folders(run)
    for path in project_folders(run):
        folders += [Source(path, personal=False), Source(path / ".claude", personal=False)]
    files = []
    for folder in folders:
        files += files_in(run, folder, any_case=True)
        if (main := in_main_checkout(folder.path)) != folder.path:  # such as its CLAUDE.local.md
            shared = files_in(run, Source(main, personal=False), any_case=True)
            files += [file for file in shared if not os.path.lexists(folder.path / file.path.name)]
    return files


def files_in(run: Run, folder: Source, *, any_case: bool = False) -> list[Source]:
    """Return the instruction files in one folder.

    Below the workspace `any_case` must be false, or docs/agents.md would become instructions.
    """
    present = names_in(folder.path)
    by_lower_case = {name.lower(): name for name in present}
    found = {}
    for name in NAMES:
        if not folder.personal and name in _SOURCES and not run.options.has_source(_SOURCES[name]):
            continue
        if name in present:
            found[name] = name
        elif any_case and name.lower() in by_lower_case:
            found[name] = by_lower_case[name.lower()]
    if "AGENTS.override.md" in found:
        found.pop("AGENTS.md", None)
    return [folder / name for name in found.values()]


def read_all(run: Run, files: Iterable[Source], loaded: Iterable[Path] = ()) -> dict[Path, str]:
    """Read each file and what it imports with `@path`, once, leaving out those in `loaded`."""
    seen: set[object] = {os.path.realpath(path) for path in loaded}
    texts = {}

    def visit(file: Source, depth: int) -> None:
        real = os.path.realpath(file.path)
        if real in seen:
            return
        if depth > MAX_IMPORT_DEPTH:
            warn_skipped(run, file, f"imports go at most {MAX_IMPORT_DEPTH} deep")
            return
        text = _read_instructions(run, file)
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


def _read_instructions(run: Run, file: Source) -> str:
    """Read a file without its front matter and comments, which are for tools and people."""
    if file.path.suffix.lower() != ".md":
        return (read_text(run, file) or "").strip()
    document = read_document(run, file)
    if document is None:
        return ""
    return _COMMENT.sub(lambda found: "" if found["closed"] else found[0], document.body).strip()


def mentioned_words(text: str) -> Iterator[str]:
    """Yield what follows each `@` that starts a word outside code."""
    for found in _MENTION.finditer(text) if "@" in text else ():
        if word := found["quoted"] or (found["bare"] or "").replace("\\ ", " "):
            yield word


def mentions(text: str, folder: Path) -> Iterator[tuple[Path, str]]:
    """Yield the path and fragment of each `@path#fragment` that names something on disk.

    Any other `@word` is prose, and so is one inside code.
    """
    for word in mentioned_words(text):
        trimmed = word.rstrip(".,;:!?)]'\"*")
        name, _, fragment = trimmed.partition("#")
        for candidate, part in ((word, ""), (trimmed, ""), (name, fragment)):
            path = os.path.normpath(folder / os.path.expanduser(candidate.replace("\0", "")))
            if candidate.strip("./") and os.path.exists(path):
                yield Path(path), part
                break
