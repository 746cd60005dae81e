"""Copies a project, for checks that would otherwise write to the user's own files."""

import os
import shutil
from pathlib import Path

from reins.core.errors import ReinsError
from reins.workspace.places import state_home


def copy_project(root: Path, copy: Path) -> None:
    """Copy everything, since tests need ignored files too, such as `node_modules`."""
    environments = []

    def left_out(folder: str, names: list[str]) -> list[str]:
        found = []
        for path in (Path(folder, name) for name in names):
            if path.is_symlink() or path.is_file():
                continue
            if any(os.path.exists(path / marker) for marker in ("pyvenv.cfg", "conda-meta")):
                environments.append(path)  # it is large, and tied to its path
            # A CMake build would go on compiling the real files.
            elif path.is_dir() and path != state_home() and not _is_cmake_build(path):
                continue
            found.append(path.name)
        return found

    try:
        shutil.copytree(root, copy, symlinks=True, ignore=left_out)
    except shutil.Error as error:
        source, _, reason = error.args[0][0]
        raise ReinsError(f"The check has to run in a copy, and {source} failed: {reason}") from None
    for environment in environments:
        (copy / environment.relative_to(root)).symlink_to(environment)


def _is_cmake_build(folder: Path) -> bool:
    return os.path.exists(folder / "CMakeCache.txt") and not (folder / "CMakeLists.txt").exists()
