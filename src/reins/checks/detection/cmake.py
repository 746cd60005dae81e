"""Where a CMake project is built, and the commands that build and test it there."""

import hashlib
import os
import re
import shlex
from pathlib import Path

from reins.checks.detection.folder import Folder, Limits
from reins.checks.manifests import text_of

_BUILD_FOLDERS = (".", "*", "build/*", "out/*", "out/build/*")


def test_command(folder: Folder) -> str:
    """The ctest command for this folder; empty if it is not a CMake project's top, with tests."""
    if not re.search(r"(?im)^\s*project\s*\(", folder.manifests.get("CMakeLists.txt", "")):
        return ""
    if built := _build_folder(folder.path):
        return f"ctest --test-dir {shlex.quote(built)} --output-on-failure"
    lists = [path for path in folder.files if path.endswith(("CMakeLists.txt", ".cmake"))]
    texts = [folder.manifests["CMakeLists.txt"], *(text_of(folder.path / path) for path in lists)]
    if not any(re.search(r"(?i)enable_testing\s*\(|include\s*\(\s*CTest", text) for text in texts):
        return ""
    return f"ctest --test-dir {_scratch_folder(folder.path, folder.limits())} --output-on-failure"


def build_command(project: Path, test_folder: str, limits: Limits) -> str:
    """What must run in `project` before ctest does in `test_folder`, which is a shell word."""
    build = f"cmake --build {test_folder} --parallel {os.cpu_count() or 1}"
    if test_folder == _scratch_folder(project, limits):
        return f"cmake -S . -B {test_folder} && {build}"
    if (project / "".join(shlex.split(test_folder)) / "CMakeCache.txt").is_file():
        return build
    return ""


def _scratch_folder(project: Path, limits: Limits) -> str:
    return f"{limits.scratch}/cmake-{hashlib.sha256(os.fsencode(project)).hexdigest()[:6]}"


def _build_folder(project: Path) -> str:
    """A folder that was configured with tests, for this very source and not for a copy of it."""
    caches = [file for glob in _BUILD_FOLDERS for file in project.glob(f"{glob}/CMakeCache.txt")]
    for cache in sorted(caches, key=lambda file: (file.parent.name != "build", file)):
        is_ours = f"CMAKE_HOME_DIRECTORY:INTERNAL={project}\n" in text_of(cache)
        if is_ours and cache.with_name("CTestTestfile.cmake").exists():
            return str(cache.parent.relative_to(project))
    return ""
