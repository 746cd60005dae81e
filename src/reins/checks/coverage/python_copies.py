"""Tells an old copy of a changed Python file from another module that merely has its name."""

import re
from pathlib import Path, PurePosixPath

from reins.checks.coverage.changes import ChangedFile, Subject
from reins.checks.coverage.folder import read_plain_file, read_text
from reins.core.lazy import lazy_pattern

_MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py")
_PROJECT_NAME = lazy_pattern(
    r"""^\[(?:project|tool\.poetry|metadata)\]\s*\n(?:(?!\[).*\n)*?name *[=:] *["']?([\w.-]+)"""
    r"""|\bsetup\((?:[^()]|\([^()]*\))*?\bname *= *["']([\w.-]+)""",
    re.MULTILINE,
)


def module_path(subject: Subject, path: str) -> str:
    """A file's path from the folder that holds its outermost package."""
    file = PurePosixPath(path)
    for folder in file.parents:
        if str(folder / "__init__.py") not in subject.paths:
            return str(file.relative_to(folder))
    return f"{subject.root.name}/{path}"


def is_copy(subject: Subject, file: ChangedFile, loaded: Path) -> bool:
    """Whether `loaded`, which differs from the changed file, is an earlier version of it."""
    is_as_it_was = bool(file.old) and read_plain_file(loaded) == file.old
    site = next((up for up in loaded.parents if up.name.endswith("-packages")), None)
    if site is None:
        is_in_project = loaded.is_relative_to(subject.root)
        if is_in_project and loaded.relative_to(subject.root).as_posix() in subject.paths:
            return False
        return is_as_it_was

    installed = loaded.relative_to(site).as_posix()
    if not f"/{file.path}".endswith(f"/{installed}"):
        return False
    owner = _distribution_of(site, installed)
    if owner is None:
        return is_as_it_was
    if not _is_this_project(subject, file, owner):
        return False
    sources = [path for path in subject.paths if f"/{path}".endswith(f"/{installed}")]
    return is_as_it_was or sources == [file.path]


def _distribution_of(site: Path, installed: str) -> Path | None:
    for folder in site.glob("*.dist-info"):
        if f"\n{installed}," in "\n" + read_text(folder / "RECORD"):
            return folder
    return None


def _is_this_project(subject: Subject, file: ChangedFile, distribution: Path) -> bool:
    project = subject.nearest(file.path, _MANIFESTS)
    if project is None:
        return False
    if f'"{project.as_uri()}"' in read_text(distribution / "direct_url.json"):
        return True
    matches = (_PROJECT_NAME.search(read_text(project / name)) for name in _MANIFESTS)
    names = {_normalized(match[1] or match[2]) for match in matches if match}
    return _normalized(distribution.name.partition("-")[0]) in names


def _normalized(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()
