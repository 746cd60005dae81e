"""Finds the other programs that a git command would start: hooks, filters and the like.

Any of them may run the project's code, which the model can write.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from reins.core.lazy import lazy_pattern
from reins.core.policy.git_calls import Call
from reins.workspace.git.asking import Git
from reins.workspace.snapshots.repository import Repository, find_repository, read

_ALWAYS = "reference-transaction post-index-change"
_COMMITTING = "pre-commit prepare-commit-msg commit-msg post-commit post-rewrite"
_HOOKS = {
    "switch": "post-checkout",
    "checkout": "post-checkout",
    "restore": "post-checkout",
    "bisect": "post-checkout",
    "merge": "pre-merge-commit prepare-commit-msg commit-msg post-merge",
    "rebase": "pre-rebase post-checkout prepare-commit-msg post-commit post-rewrite",
    "cherry-pick": "prepare-commit-msg post-commit",
    "revert": "prepare-commit-msg post-commit",
    "commit": _COMMITTING,
}
_DRIVER = r"filter\..+\.(clean|smudge|process)|merge\..+\.driver|pull\.(twohead|octopus)"
_DIFF_DRIVER = r"diff\.(external|.+\.(command|textconv))"
_LARGE_FILES = lazy_pattern(r"git-lfs (filter-process|(clean|smudge) -- %f)")


def started_programs(
    calls: Sequence[Call], git: Git, repository: Repository, writable: Iterable[str]
) -> Iterator[str]:
    """Yield a few words for each program that these calls may start. Models write to `writable`."""
    hooks = hooks_folder(git, repository)
    if hooks.parts[-2:] == (".husky", "_"):  # it has a stub for each hook, which looks above
        hooks = hooks.parent
    for call in calls:
        names = f"{_ALWAYS} {_HOOKS.get(call.name, '')}"
        if call.name == "merge" and any(word.text == "--ff-only" for word in call.options):
            names = f"{_ALWAYS} post-merge"
        if call.has("", "continue"):
            names += f" {_COMMITTING}"
        for hook in (hooks / name for name in names.split()):
            if hook.is_file() and (os.access(hook, os.X_OK) or hooks.name == ".husky"):
                yield f"the hook {hook.name}"
    yield from _drivers(git, shows=any(call.shows for call in calls))
    plan = ("rebase-merge/git-rebase-todo", "sequencer/todo", "sequencer/opts")
    planned = b"\n".join(read(repository.own / name) for name in plan)
    has_strategy = read(repository.own / "rebase-merge/strategy").strip() not in (b"", b"ort")
    if has_strategy or re.search(rb"(?im)^\s*(x|exec|strategy)\s", planned):
        yield "the commands of an unfinished rebase"
    # Git looks into a repository that is in the index, and one step of a line can put it there.
    nested = {repository.top / name for name in git.submodules()}
    for top in writable:
        if Path(top).is_relative_to(repository.top):
            nested.update(_repositories_in(top))
    for folder in nested - {repository.top}:
        if os.path.lexists(folder / ".git") and _may_start_programs(folder):
            yield f"what the repository in {folder.name} has configured"


def _repositories_in(top: str) -> Iterator[Path]:
    for folder, folders, files in os.walk(top):
        if ".git" in (*folders, *files):
            yield Path(folder)
        folders[:] = [name for name in folders if name != ".git"]


def _may_start_programs(folder: Path) -> bool:
    """Whether its configuration names one, or comes from files that a checkout could change."""
    git, found = Git(folder), find_repository(folder)
    if found is None or found.top != folder:
        return True
    files = (found.own / "config.worktree", found.common / "config")
    if any(
        ".git" not in file.resolve().parts or b"[include" in read(file).lower() for file in files
    ):
        return True
    return any(_drivers(git, shows=False))


def hooks_folder(git: Git, repository: Repository) -> Path:
    if chosen := git.config.get("core.hookspath"):
        return repository.top / os.path.expanduser(chosen)
    return repository.common / "hooks"


def _drivers(git: Git, shows: bool) -> Iterator[str]:
    for key, value in git.config.items():
        is_driver = re.fullmatch(_DRIVER, key) or (shows and re.fullmatch(_DIFF_DRIVER, key))
        if is_driver and value not in ("", "true", "cat") and not _LARGE_FILES.fullmatch(value):
            yield f"the setting {key}"
