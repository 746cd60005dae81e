"""Reads what is on disk, above all at protected paths, and names versions as git would."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from reins.core.policy.facts import PROTECTED_NAMES
from reins.workspace.git.asking import Git, Version
from reins.workspace.git.authorship import Authorship
from reins.workspace.snapshots.repository import find_repository

MAX_CHECKOUT_WAIT = 3  # seconds
ODD = "odd"  # in place of an id: something that git cannot hold, such as a FIFO


def files_at(path: Path, without: Iterable[str] = ()) -> Iterator[Path]:
    """All but the folders at or below a path. No link is followed."""
    if str(path) in without:
        return
    if path.is_dir() and not path.is_symlink():
        for name in sorted(os.listdir(path)):
            yield from files_at(path / name, without)
    elif os.path.lexists(path):
        yield path


def links_in(folder: str, without: Sequence[str]) -> Iterator[str]:
    """The symbolic links at any depth."""
    for entry in _entries(folder, without):
        if entry.is_symlink():
            yield entry.path
        elif entry.is_dir():
            yield from links_in(entry.path, without)


def protected_in(folder: str, without: Sequence[str]) -> Iterator[str]:
    """The outermost paths with a protected name, apart from .git, which no checkout writes."""
    for entry in _entries(folder, without):
        if entry.name == ".git":
            continue
        if entry.name.lower() in PROTECTED_NAMES:
            yield entry.path
        elif entry.is_dir(follow_symlinks=False):
            yield from protected_in(entry.path, without)


def _entries(folder: str, without: Sequence[str]) -> list[os.DirEntry[str]]:
    try:
        return [entry for entry in os.scandir(folder) if entry.path not in without]
    except OSError:
        return []


def uncommitted(git: Git, names: Iterable[str]) -> list[str]:
    """Those of the paths that hold something which HEAD may lack. `git` runs at the top."""
    # Any other tag than H marks a conflict, or a file that git has been told not to look at.
    clean = {line[2:] for line in git.names("ls-files", "-v") if line[0] == "H"}
    clean -= set(git.names("ls-files", "--modified"))
    clean -= {step.path for step in git.steps("diff", "--cached", "--")}
    return [
        name
        for name in sorted(set(names) - clean)
        if any(os.path.relpath(f, git.folder) not in clean for f in files_at(git.folder / name))
    ]


def untouched_since_conflict(git: Git, names: Iterable[str]) -> set[str]:
    """Those of the paths that are as git left them at a conflict, and so hold nobody's work."""
    if not (git.names("ls-files", "--unmerged") and git.resolve("AUTO_MERGE")):
        return set()
    left = git.files("AUTO_MERGE")
    now = versions_of(git, (git.folder / name for name in names)).values()
    return {name for name, content in now if left.get(name) == content}


def versions_of(git: Git, files: Iterable[Path]) -> Mapping[Path, Version]:
    """Each file's version, by its content. `git` runs at the top of the work tree."""
    ids = dict.fromkeys(files, ODD)
    for link in filter(Path.is_symlink, list(ids)):
        ids[link] = git.ask("hash-object", "--stdin", given=os.readlink(link)) or ODD
    plain = [file for file in ids if file.is_file() and not file.is_symlink()]
    if plain := [file for file in plain if str(file).isprintable() and os.access(file, os.R_OK)]:
        listed = "".join(f"{file}\n" for file in plain)
        ids.update(
            zip(plain, git.ask("hash-object", "--stdin-paths", given=listed).split(), strict=False)
        )
    return {file: (os.path.relpath(file, git.folder), found) for file, found in ids.items()}


def checked_out(path: Path) -> set[Path]:
    """The files at a path that are as the index has them, and as one of the user's commits does."""
    if (repository := find_repository(path.parent)) is None:
        return set()
    deadline = time.monotonic() + MAX_CHECKOUT_WAIT
    while (repository.own / "index.lock").exists() and time.monotonic() < deadline:
        time.sleep(0.05)  # git writes the files first, and the index last
    git = Git(repository.top, repository)
    index = git.files()
    tracked = [file for file in files_at(path) if os.path.relpath(file, git.folder) in index]
    current = {v: file for file, v in versions_of(git, tracked).items() if index[v[0]] == v[1]}
    foreign = Authorship(repository).foreign(current, committed=True)
    return {file for version, file in current.items() if version not in foreign}


def was_removed_by_git(link: Path, target: str) -> bool:
    """Whether this link was in one of the user's commits, and is not in the index any more."""
    if (repository := find_repository(link.parent)) is None:
        return False
    git, name = Git(repository.top, repository), os.path.relpath(link, repository.top)
    version = name, git.ask("hash-object", "--stdin", given=target) or ODD
    return name not in git.files() and not Authorship(repository).foreign([version], committed=True)
