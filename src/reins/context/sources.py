"""Where instructions, skills, commands and agents are kept, and which of those files may be read.

Reins reads these files unasked and sends them to the model. So a link or an import in a cloned
repository must not reach anything that the user would not want sent.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from msgspec import Struct

from reins.context.front_matter import Document, parse
from reins.core.errors import Refusal
from reins.run import Run
from reins.settings.files import claude_home
from reins.settings.plugin import Plugin
from reins.tools.paths import name_of, on_disk
from reins.workspace.places import config_home
from reins.workspace.worktree import in_main_checkout

MAX_BYTES = 256 * 1024
MAX_FILES_NAMED = 3


class Source(Struct, frozen=True):
    """A file or a folder, and who put it there."""

    path: Path
    personal: bool  # the user's own, as against the project's
    plugin: Plugin | None = None

    def __truediv__(self, name: str) -> "Source":
        return Source(self.path / name, self.personal, self.plugin)

    def full_name(self, *parts: str) -> str:
        """The name of a skill, command or agent from here. A plugin's starts with the plugin's."""
        return ":".join([self.plugin.name, *parts] if self.plugin else parts)


def project_folders(run: Run) -> list[Path]:
    """Return the folders from the repository's root down to the workspace."""
    home = Path.home().resolve()
    upward = [run.root, *run.root.parents]
    for depth, folder in enumerate(upward):
        if folder == home:  # a repository of dotfiles does not make all of home one project
            break
        if os.path.exists(folder / ".git"):
            return upward[depth::-1]
    return [run.root]


def personal_folders(run: Run) -> list[Source]:
    """Return the user's own configuration folders: those of other agents, then that of Reins."""
    home = Path.home()
    codex = Path(os.environ.get("CODEX_HOME") or home / ".codex")
    folders = (codex, home / ".agents", claude_home(), config_home())
    left_out = None if run.options.has_source("user") else claude_home()
    return [Source(folder, personal=True) for folder in folders if folder != left_out]


def folders_of(run: Run, kind: str) -> list[Source]:
    """Return the existing folders named `kind`, such as `skills`: the user's, then the project's.

    For a name that is in two of them, the later one wins.
    """
    personal = personal_folders(run)
    own = {str(claude_home()), *(str(source.path) for source in personal)}
    project, shared = [], []
    for folder in project_folders(run):
        main = in_main_checkout(folder)
        for name in (".agents", ".claude", ".reins"):
            if (base := os.path.join(folder, name)) in own:
                continue
            if name == ".claude" and not run.options.has_source("project"):
                continue
            if is_here := os.path.isdir(f"{base}/{kind}"):
                project.append(Source(Path(base, kind), personal=False))
            # A worktree also gets what is not committed. Rules have no names, so would count twice.
            if main != folder and not (kind == "rules" and is_here):
                shared.append(Source(main / name, personal=False))
    others = [base / kind for base in personal + shared if os.path.isdir(f"{base.path}/{kind}")]
    return others + project


def places_of(run: Run, kind: Literal["skills", "commands", "agents"]) -> list[Source]:
    """As `folders_of`, after the files and folders that plugins have of this kind."""
    plugins = run.settings.plugins
    bundled = [Source(path, True, plugin) for plugin in plugins for path in getattr(plugin, kind)]
    return bundled + folders_of(run, kind)


def markdown_at(place: Source) -> Iterator[tuple[Source, tuple[str, ...]]]:
    """Yield a file, or a folder's Markdown files, each with the subfolders that lead to it."""
    if place.path.is_file():
        yield place, ()
    for file in markdown_in(place):
        yield file, file.path.parent.relative_to(place.path).parts


def names_in(folder: Path) -> list[str]:
    """List a folder in order. One that cannot be read counts as empty."""
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


def markdown_in(folder: Source, depth: int = 4) -> Iterator[Source]:
    """Yield the Markdown files in a folder and its subfolders.

    The depth is bounded because links are followed, and may form a loop.
    """
    for name in names_in(folder.path):
        if name.startswith("."):
            continue
        if name.lower().endswith(".md"):
            yield folder / name
        elif depth:
            yield from markdown_in(folder / name, depth - 1)


def read_text(run: Run, source: Source) -> str | None:
    """Return the file's text, or warn of why it cannot be read and return None."""
    try:
        return _read_or_raise(run, source)
    except (OSError, ValueError, Refusal) as error:
        if not run.permissions.view:  # which may well lack a file that the workspace has
            warn_skipped(run, source, getattr(error, "strerror", None) or str(error))
        return None


def why_unreadable(run: Run, source: Source) -> str | None:
    """Say why this file may not be read unasked, or return None if it may."""
    real = name_of(run, Path(os.path.realpath(on_disk(run, source.path))))
    if run.permissions.is_unreadable(source.path) or run.permissions.is_unreadable(real):
        return "reading it is denied"
    top = in_main_checkout(project_folders(run)[0])
    if not trusted(run, source) and not in_main_checkout(real).is_relative_to(top):
        return "it leads outside the project, which needs a trusted folder (--trust)"
    return None


def _read_or_raise(run: Run, source: Source) -> str:
    if reason := why_unreadable(run, source):
        raise ValueError(reason)
    path = on_disk(run, source.path)
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"it is larger than {MAX_BYTES // 1024} KB")
    if not path.is_file():
        raise ValueError("it is not a regular file")
    text = path.read_text("utf-8-sig", errors="replace")
    if "\0" in text:
        raise ValueError("it is not UTF-8 text")
    return text


def read_document(run: Run, source: Source) -> Document | None:
    """As `read_text`, for a file with front matter."""
    text = read_text(run, source)
    if text is None:
        return None
    try:
        return parse(text)
    except ValueError as error:
        warn_skipped(run, source, str(error))
        return None


def trusted(run: Run, source: Source) -> bool:
    """Whether the file is the user's own, or is in a project that the user trusts."""
    return source.personal or run.settings.trusted


def warn_skipped(run: Run, source: Source, reason: str) -> None:
    run.warn_once(f"Skipped {display_path(run, source.path)}: {reason}.")


def some_of(files: list[str]) -> str:
    """Name the first few files, and count the rest."""
    named = ", ".join(files[:MAX_FILES_NAMED])
    if len(files) > MAX_FILES_NAMED:
        named += f" and {len(files) - MAX_FILES_NAMED:,} more"
    return named


def display_path(run: Run, path: Path) -> str:
    """Return a path as it is shown: relative if it is inside the workspace, or else in full.

    Joined to the workspace, it gives the path back.
    """
    if path.is_relative_to(run.root):
        return str(path.relative_to(run.root))
    return str(path)
