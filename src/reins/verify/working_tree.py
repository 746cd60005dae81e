"""Turns the files on disk into a git tree, so that they can be compared with a commit.

Whatever a check can read and this tree lacks is there in the run on the base too, where it makes a
new failure look old. So the tree also holds edits that `git status` hides, and those in submodules.
"""

import os
import posixpath
from collections.abc import Collection, Sequence

from reins.checks.runners import is_runner_config
from reins.core.errors import UsageError
from reins.settings.files import PROJECT_FILES
from reins.verify.repository import SUBMODULE, Repository
from reins.workspace.snapshots.capture import MAX_FILE_BYTES
from reins.workspace.snapshots.ignore import CACHES, MARKERS, UNLISTED


def working_tree(repository: Repository, ignored: Sequence[str] = ()) -> str:
    """The id of a tree with the files as they are: tracked, untracked, and these ignored ones."""
    caches = [f"--exclude={os.fsdecode(name)}" for name in CACHES | UNLISTED]
    tracked, untracked, modified, hidden, submodules = set[str](), [], [], [], []
    for line in repository.list_files("-v", "--stage", "--modified", "--others", *caches):
        tag, path = line[0], line.partition("\t")[2]  # `git help ls-files` explains the tags
        if tag == "?":
            untracked.append(line[2:])
            continue
        tracked.add(path)
        if tag in "Mm":
            raise UsageError(
                f"A merge is not finished: {path} has a conflict. Resolve it and `git add` it, "
                "or abort the merge."
            )
        if tag == "C":
            modified.append(path)
        elif tag == "h" or (tag in "Ss" and os.path.lexists(repository.root / path)):
            hidden.append(path)  # a missing one is only outside a sparse checkout
        elif line.startswith(SUBMODULE, 2):
            submodules.append(path)

    if hidden:
        for flag in ("--no-assume-unchanged", "--no-skip-worktree"):
            repository.git("update-index", flag, "-z", "--stdin", lines=hidden)
    added = _worth_judging(repository, [*untracked, *ignored], tracked)
    if paths := [*modified, *hidden, *added]:
        options = "--add", "--remove", "--replace", "-z", "--stdin"
        repository.git("update-index", *options, lines=paths)
    if edited := _edited_submodules(repository, submodules):
        repository.git("update-index", "-z", "--index-info", lines=edited)
    return repository.git("write-tree")


def ignored_settings(repository: Repository) -> list[str]:
    """The ignored files that say what a check runs: a runner's configuration, and Reins's."""
    ignored = repository.list_files("--others", "--ignored", "--directory")
    settings = [path for path in ignored if is_runner_config(path)]
    for name in PROJECT_FILES:  # git cannot add one that is behind a link or in a submodule
        folder = (repository.root / name).parent
        if not (folder.is_symlink() or (folder / ".git").exists()):
            settings.append(name)
    return settings


def newly_ignored(repository: Repository, base: str, ignored: Sequence[str]) -> list[str]:
    """Those of these configuration files that only the change's own `.gitignore` hides."""
    if not (ignored := list(filter(is_runner_config, ignored))):
        return []
    files, rules = repository.files(base), repository.scratch / "rules"
    rules.mkdir()
    repository.check_out(files, [p for p in files if posixpath.basename(p) == ".gitignore"], rules)
    options = "check-ignore", "--no-index", "-z", "--stdin"
    printed = repository.ask(f"--work-tree={rules}", *options, lines=(f"./{p}" for p in ignored))
    always = {path.removeprefix("./") for path in printed.split("\0")}
    folders = {"", *map(posixpath.dirname, files)}  # in a new folder it is a build's output
    return [path for path in ignored if path not in always and posixpath.dirname(path) in folders]


def _edited_submodules(repository: Repository, paths: Sequence[str]) -> list[str]:
    """An index entry for each submodule with uncommitted edits, with a tree for its commit."""
    entries = []
    for path in paths:
        if inner := repository.submodule(path):
            tree = working_tree(inner)
            if tree != inner.ask("rev-parse", "HEAD^{tree}"):
                entries.append(f"{SUBMODULE} {tree}\t{path}")
    return entries


def _worth_judging(repository: Repository, paths: list[str], tracked: Collection[str]) -> list[str]:
    """Leave out environments that nobody ignored, nested repositories and very large files."""
    markers = set(map(os.fsdecode, MARKERS))
    marked = {f"{posixpath.dirname(p)}/" for p in paths if posixpath.basename(p) in markers}
    environments = tuple(f for f in marked if not any(path.startswith(f) for path in tracked))
    return [
        path
        for path in paths
        if not path.startswith(environments) and _can_be_stored(f"{repository.root}/{path}")
    ]


def _can_be_stored(path: str) -> bool:
    if os.path.islink(path):
        return True
    is_readable = os.path.isfile(path) and os.access(path, os.R_OK)
    return is_readable and os.path.getsize(path) <= MAX_FILE_BYTES
