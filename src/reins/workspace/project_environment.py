"""Finds the project's environment: its virtual environment, its `src` and its node_modules/.bin.

It only reads files, and runs nothing of the project's. `activation.py` decides which commands get
what it finds.
"""

import os
import re
import stat
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec import Struct

from reins.workspace import poetry
from reins.workspace.snapshots.repository import read
from reins.workspace.worktree import in_main_checkout

MAX_FOLDERS = 200  # of one folder's, that are looked into
MAX_WATCHED = 40  # of those, whose changes are noticed even if their parent stays the same
MAX_KNOWN = 64  # folders whose environment is remembered
CLOCK_TICK = 20_000_000  # ns; two changes within one tick may get the same time
_USUAL_NAMES = (".venv", "venv", "env", ".env")
_CONTAINERS = (".venvs", "venvs", ".envs", "envs", ".direnv", ".conda", ".pixi/envs")
_PYTHON_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")
_WORKSPACE_MARKS = {
    "pnpm-workspace.yaml": r"packages",
    "package.json": r'"workspaces"\s*:',
    "pyproject.toml": r"\[tool\.uv\.workspace\]",
    "Cargo.toml": r"(?m)^\[workspace[].]",
    "go.work": r"\buse\b",
}


class ProjectEnvironment(Struct, frozen=True):
    """What commands in one folder need in order to find the project's programs and modules."""

    venv: Path | None = None  # None also if the user has activated one
    programs: tuple[Path, ...] = ()  # for the front of PATH
    source: Path | None = None  # for PYTHONPATH
    is_filled: bool = False  # whether any package is installed in `venv`

    def provides(self, name: str) -> bool:
        return any(os.path.lexists(f"{folder}/{name}") for folder in self.programs)


class Resolver:
    """Finds each folder's environment once, and again when a path that it looked at changes."""

    def __init__(self, root: Path, env: Mapping[str, str]) -> None:
        self._root, self._env = root, env
        self.above = folders_above(root)
        self._known: dict[str, tuple[ProjectEnvironment, dict[str, int]]] = {}

    def find(self, folder: str) -> ProjectEnvironment:
        if known := self._known.pop(folder, None):
            found, times = known
            if all(_modified(path) == then for path, then in times.items()):
                self._known[folder] = known
                return found
        began = time.time_ns()
        search = _Search(self._env)
        start = Path(folder)
        inside = [up for up in (start, *start.parents) if up.is_relative_to(self._root)]
        found = search.environment([*(inside or [self._root]), *self.above])
        is_settled = all(abs(began - then) > CLOCK_TICK for then in search.times.values())
        if is_settled and len(self._known) < MAX_KNOWN:
            self._known[folder] = found, search.times
        return found


def folders_above(root: Path) -> list[Path]:
    """The folders above `root` that belong to its project, the nearest first.

    They reach to the top of the checkout, or else to the nearest root of a workspace. A home folder
    and one that anyone may write to, such as /tmp, belong to no project.
    """
    above: list[Path] = []
    if os.path.lexists(root / ".git"):
        return []
    for folder in root.parents:
        if Path.home().is_relative_to(folder) or _is_shared(folder):
            break
        above.append(folder)
        if os.path.lexists(folder / ".git"):
            return above
    for count, folder in enumerate(above, 1):
        if any(re.search(mark, _read(folder / name)) for name, mark in _WORKSPACE_MARKS.items()):
            return above[:count]
    return []


class _Search:
    """One search. It notes the time of each path whose change could alter the result."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        self.times: dict[str, int] = {}

    def environment(self, folders: list[Path]) -> ProjectEnvironment:
        """The environment of the first folder. The others are those above it."""
        folders = [up for up in folders if os.pathsep not in str(up)]  # or PATH cannot hold it
        for folder in folders:
            self._watch(folder)
        venv = None
        if not (active := _activated(self._env)):
            homes = dict.fromkeys((*folders, *map(in_main_checkout, folders)))
            venv = next((found for up in homes for found in self._environments(up)), None)
        programs = [venv / "bin"] if venv else []
        for modules in filter(os.path.isdir, (up / "node_modules" for up in folders)):
            if self._watch(modules / ".bin"):
                programs.append(modules / ".bin")
        sites: list[Path] = []
        if used := venv or active:
            for each in dict.fromkeys((used, in_main_checkout(used))):  # a worktree's builds on it
                sites += filter(self._watch, each.glob("lib/*/site-packages"))
        is_filled = any(next(site.glob("*-info"), None) for site in sites)
        return ProjectEnvironment(venv, tuple(programs), self._source(folders, sites), is_filled)

    def _watch(self, path: Path) -> bool:
        """Note the path's time, and return whether it exists."""
        return bool(self.times.setdefault(str(path), _modified(str(path))))

    def _subfolders(self, folder: Path) -> list[Path]:
        """The folders inside, those with an environment's usual name first."""
        self._watch(folder)
        try:
            names = [entry.name for entry in os.scandir(folder) if entry.is_dir()]
        except OSError:
            return []
        names = [name for name in names if name != ".git" and os.pathsep not in name]
        names.sort(key=lambda name: (name not in _USUAL_NAMES, "env" not in name, name))
        for name in names[:MAX_WATCHED]:
            self._watch(folder / name)
        return [folder / name for name in names[:MAX_FOLDERS]]

    def _environments(self, folder: Path) -> Iterator[Path]:
        """The environments that belong to a folder, the likeliest first."""
        near = self._subfolders(folder)
        for container in filter(os.path.isdir, (folder / name for name in _CONTAINERS)):
            near += self._subfolders(container)
        if chosen := self._env.get("UV_PROJECT_ENVIRONMENT"):
            near.insert(0, folder / chosen)
        yield from sorted(filter(self._is_environment, near), key=_lacks_tests)
        yield from filter(self._is_environment, self._of_poetry(folder))
        for made in filter(os.path.isdir, (folder / ".tox", folder / ".nox")):
            # The others there are for linters and for packaging.
            for venv in filter(self._is_environment, self._subfolders(made)):
                if not _lacks_tests(venv) or re.fullmatch(r"py[\d.]*", venv.name):
                    yield venv

    def _is_environment(self, folder: Path) -> bool:
        """Whether it is one that works here: one from another machine has a dead link to Python."""
        if not any(os.path.exists(f"{folder}/{name}") for name in ("pyvenv.cfg", "conda-meta")):
            return False
        return self._watch(folder / "bin") and os.path.exists(folder / "bin/python")

    def _of_poetry(self, project: Path) -> list[Path]:
        """The project's environments in Poetry's own folder."""
        self._watch(project / "pyproject.toml")
        if not poetry.manages(project):
            return []
        home = poetry.environments_folder(project, self._env)
        self._watch(home)
        self._watch(home / "envs.toml")
        found = poetry.environments_of(project, home)
        return sorted(filter(self._watch, found), key=_lacks_tests)

    def _source(self, folders: list[Path], sites: list[Path]) -> Path | None:
        """The nearest `src` folder of a Python project, if Python would not find it by itself."""
        for folder in folders:
            source = folder / "src"
            if os.path.isdir(source) and (names := self._modules(source)):
                if _belongs_on_path(source, names, sites):
                    return source
                return None
            if any(os.path.exists(folder / name) for name in _PYTHON_MANIFESTS):
                return None
        return None

    def _modules(self, source: Path) -> set[str]:
        packages = [up for up in self._subfolders(source) if next(up.glob("*.py"), None)]
        return {path.stem for path in (*packages, *source.glob("*.py"))}


def _belongs_on_path(source: Path, names: set[str], sites: list[Path]) -> bool:
    if names & {"__init__", "sitecustomize", *sys.stdlib_module_names}:
        return False  # `src` is itself the package, or would hide a module of Python's
    for site in sites:
        if any(str(source) in _read(path).splitlines() for path in site.glob("*.pth")):
            return False  # an editable install
        # The source alone would not work if the installed copy holds what a build made.
        if any(_has_built_parts(site / name, source / name) for name in names):
            return False
    return True


def _has_built_parts(installed: Path, source: Path) -> bool:
    built = (*installed.rglob("*.so"), *installed.glob("*version*.py"))
    return any(not os.path.exists(source / path.relative_to(installed)) for path in built)


def _activated(env: Mapping[str, str]) -> Path | None:
    """The environment that the user has activated. Conda's base one is active in every shell."""
    if env.get("VIRTUAL_ENV"):
        return Path(env["VIRTUAL_ENV"])
    if env.get("CONDA_PREFIX") and env.get("CONDA_DEFAULT_ENV") != "base":
        return Path(env["CONDA_PREFIX"])
    return None


def _lacks_tests(venv: Path) -> bool:
    return not os.path.exists(venv / "bin/pytest")


def _is_shared(folder: Path) -> bool:
    try:
        return bool(os.stat(folder).st_mode & stat.S_IWOTH)
    except OSError:
        return True


def _modified(path: str) -> int:
    try:
        return os.stat(path).st_ctime_ns
    except OSError:
        return 0


def _read(path: Path) -> str:
    return read(path).decode(errors="replace")
