"""Guards the read-only paths that cannot be mounted: missing ones, and symbolic links.

A mount needs an existing file to sit on, and an empty placeholder would clutter the project. So
whatever appears at such a path while a sandboxed process is alive is moved to the session's folder,
unless the user's own git has checked it out.
"""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from reins.core.errors import ReinsError
from reins.core.lazy import LazyModule, lazy_pattern
from reins.core.policy.rules import under
from reins.workspace.confinement import Confinement
from reins.workspace.sandbox.layout import ancestors
from reins.workspace.snapshots.repository import find_repository

if TYPE_CHECKING:
    from reins.workspace.git import authorship, contents
else:
    authorship = LazyModule("reins.workspace.git.authorship")
    contents = LazyModule("reins.workspace.git.contents")

Watched = dict[str, str | None]  # a path -> where its link points, or None if it is missing

# The lines that `git init` and `git clone` write. None of them names a program.
_PLAIN_CONFIG = lazy_pattern(
    r'\s*(\[(core|user|extensions|(remote|branch) "[\w./-]+")\]'
    r"|(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode"
    r"|symlinks|objectformat|refstorage|url|fetch|remote|merge|name|email) = [^\\]*)?",
    re.IGNORECASE,
)


def watch(confinement: Confinement) -> Watched:
    """Record the present state of each read-only path that a mount cannot protect."""
    return {
        path: _link_target(path)
        for path in confinement.read_only
        if under(path, confinement.writable) and (os.path.islink(path) or not os.path.exists(path))
    }


def quarantine(watched: Watched, destination: Path) -> list[str]:
    """Move what appeared at the watched paths into `destination`, and restore changed links.

    Returns a warning for each.
    """
    notes = []
    for path, link in watched.items():
        if link is None and not os.path.lexists(path):
            continue
        if link is not None and _link_target(path) == link:
            continue
        try:
            for found in _paths_to_move(path, link):
                notes.append(
                    f"{found} is protected and appeared while a sandboxed process ran; "
                    f"it was moved to {set_aside(found, destination)}"
                )
            if link is not None and not (os.path.lexists(path) or _is_unlinked_by_git(path, link)):
                os.symlink(link, path)
        except OSError as error:
            notes.append(f"{path} is protected, but a sandboxed process changed it: {error}")
    return notes


def _paths_to_move(path: str, link: str | None) -> Iterator[Path]:
    # Never follow a link: it could lead to the user's own settings.
    folders = reversed(list(ancestors(os.path.dirname(path))))
    if linked_folder := next(filter(os.path.islink, folders), None):
        yield Path(linked_folder)
    elif link is None and path.endswith("/.git") and os.path.isdir(path) and not _link_target(path):
        yield from _runnable_parts(Path(path))
        with suppress(ReinsError):
            if repository := find_repository(Path(path).parent):
                authorship.Authorship(repository).claim_all()
    elif os.path.lexists(path):
        yield from _not_checked_out(Path(path))


def _not_checked_out(path: Path) -> list[Path]:
    """All of a path, or else what lies among the files that the user's git put there."""
    with suppress(ReinsError, OSError):
        if kept := contents.checked_out(path):
            return [file for file in contents.files_at(path) if file not in kept]
    return [path]


def _is_unlinked_by_git(path: str, link: str) -> bool:
    with suppress(ReinsError):
        return contents.was_removed_by_git(Path(path), link)
    return False


def _runnable_parts(git: Path) -> Iterator[Path]:
    """Yield the parts of a new .git folder that could make git run a program.

    The rest may stay, because tools such as `cargo init` make a repository.
    """
    hooks, config = git / "hooks", git / "config"
    if hooks.is_symlink():
        yield hooks
    elif hooks.is_dir():
        yield from [hook for hook in hooks.iterdir() if hook.suffix != ".sample"]
    if os.path.lexists(config) and not _is_plain(config):
        yield config
    yield from filter(os.path.lexists, (git / "commondir", git / "config.worktree"))


def _is_plain(config: Path) -> bool:
    if config.is_symlink() or not config.is_file() or config.stat().st_size > 65_536:
        return False
    return all(map(_PLAIN_CONFIG.fullmatch, config.read_text(errors="replace").split("\n")))


def set_aside(path: Path, destination: Path) -> Path:
    """Move a file or folder into `destination`, and return its new path."""
    destination.mkdir(parents=True, exist_ok=True)
    place = destination / f"{os.urandom(3).hex()}-{path.name.lstrip('.')}"
    path.parent.chmod(path.parent.stat().st_mode | 0o700)
    # Out of use first: the move may be a copy, and a copy can fail.
    shutil.move(path.rename(path.with_name(f".reins-{place.name}")), place)
    return place


def _link_target(path: str) -> str | None:
    return os.readlink(path) if os.path.islink(path) else None
