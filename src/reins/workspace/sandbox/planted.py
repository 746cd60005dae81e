"""Guards the read-only paths that no mount can: those that do not exist, and symbolic links.

A mount needs something to sit on, and an empty stand-in would litter the project. So whatever
turns up at such a path while a sandboxed process is alive is moved to the session's folder.
"""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from reins.core.policy.rules import under
from reins.workspace.confinement import Confinement
from reins.workspace.sandbox.layout import ancestors

Watched = dict[str, str | None]  # a path -> where its link points, or None if it is missing

# The lines that `git init` and `git clone` write. None of them names a program.
_PLAIN_CONFIG = re.compile(
    r'\s*(\[(core|user|extensions|(remote|branch) "[\w./-]+")\]'
    r"|(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode"
    r"|symlinks|objectformat|refstorage|url|fetch|remote|merge|name|email) = [^\\]*)?",
    re.IGNORECASE,
)


def watch(limits: Confinement) -> Watched:
    return {
        path: _link(path)
        for path in limits.read_only
        if under(path, limits.writable) and (os.path.islink(path) or not os.path.exists(path))
    }


def sweep(watched: Watched, keep: Path) -> list[str]:
    """Set aside what was planted, and say so."""
    notes = []
    for path, link in watched.items():
        if link is None and not os.path.lexists(path):
            continue
        if link is not None and _link(path) == link:
            continue
        try:
            notes += [_set_aside(found, keep) for found in _planted(path, link)]
            if link is not None:
                os.symlink(link, path)
        except OSError as error:
            notes.append(f"{path} is protected, but a sandboxed process changed it: {error}")
    return notes


def _planted(path: str, link: str | None) -> Iterator[Path]:
    # Never reach through a link: it could lead to the user's own settings.
    folders = reversed(list(ancestors(os.path.dirname(path))))
    if detour := next(filter(os.path.islink, folders), None):
        yield Path(detour)
    elif link is None and path.endswith("/.git") and os.path.isdir(path) and not _link(path):
        yield from _runnable_parts(Path(path))
    elif os.path.lexists(path):
        yield Path(path)


def _runnable_parts(git: Path) -> Iterator[Path]:
    """Tools such as `cargo init` make a repository. It may stay, if it cannot run anything."""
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


def _set_aside(path: Path, keep: Path) -> str:
    keep.mkdir(parents=True, exist_ok=True)
    place = keep / f"{os.urandom(3).hex()}-{path.name.lstrip('.')}"
    path.parent.chmod(path.parent.stat().st_mode | 0o700)
    # Out of use first: the move may be a copy, and a copy can fail.
    shutil.move(path.rename(path.with_name(f".reins-{place.name}")), place)
    return (
        f"{path} is protected and appeared while a sandboxed process ran; it was moved to {place}"
    )


def _link(path: str) -> str | None:
    return os.readlink(path) if os.path.islink(path) else None
