"""Copies a project, for checks that would otherwise write to the user's own files."""

import os
import shutil
from pathlib import Path

from reins.core.errors import ReinsError
from reins.verify.repository import Repository
from reins.workspace.places import state_home


def copy_project(repository: Repository, copy: Path) -> None:
    """Copy everything, since tests need ignored files too, such as `node_modules`."""
    root = repository.root
    links: dict[Path, Path] = {}  # by real path: where a link in its place in the copy leads

    def left_out(folder: str, names: list[str]) -> list[str]:
        found = []
        for path in (Path(folder, name) for name in names):
            if path.is_symlink():
                links[path] = _target_from_copy(path, root, copy)
            elif any(os.path.exists(path / marker) for marker in ("pyvenv.cfg", "conda-meta")):
                links[path] = path  # an environment is large, and tied to its path
            # A CMake build would go on compiling the real files.
            elif path.is_file() or (
                path.is_dir() and path != state_home() and not _is_cmake_build(path)
            ):
                continue
            found.append(path.name)
        return found

    try:
        shutil.copytree(root, copy, ignore=left_out)
        for path, target in links.items():
            (copy / path.relative_to(root)).symlink_to(target)
        if not (copy / ".git/HEAD").exists() or (copy / ".git").is_symlink():
            _copy_git_folder(repository, copy / ".git")
    except shutil.Error as error:
        source, _, reason = error.args[0][0]
        raise ReinsError(f"The check has to run in a copy, and {source} failed: {reason}") from None


def _target_from_copy(link: Path, root: Path, copy: Path) -> Path:
    """A link into the project must lead into the copy, and one out of it to the same place."""
    written = link.readlink()
    target = Path(os.path.normpath(link.parent / written))
    if not target.is_relative_to(root):
        return target
    return copy / target.relative_to(root) if written.is_absolute() else written


def _copy_git_folder(repository: Repository, copy: Path) -> None:
    """In a linked worktree or a submodule, `.git` only points at the real refs. Replace it."""
    copy.unlink()
    pointers = shutil.ignore_patterns(
        "worktrees", "commondir", "gitdir", "config.worktree", "*.ipc"
    )
    for folder in dict.fromkeys((repository.common_folder, repository.git_folder)):
        shutil.copytree(
            folder, copy, ignore=pointers, ignore_dangling_symlinks=True, dirs_exist_ok=True
        )
    for key in ("core.bare", "core.worktree"):
        repository.ask("config", f"--file={copy}/config", "--unset", key)


def _is_cmake_build(folder: Path) -> bool:
    return os.path.exists(folder / "CMakeCache.txt") and not (folder / "CMakeLists.txt").exists()
