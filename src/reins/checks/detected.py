"""Guesses a project's usual test command from its manifests and test files."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from reins.changes import tracking
from reins.checks.files import is_named_as_test
from reins.checks.scripts import MAKEFILES, package_scripts, text_of
from reins.core.events import Snapped, latest
from reins.run import Run

_MAX_SAMPLED_TESTS = 20  # files that are read to tell which runner they are for
_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn"}
_PYTEST_SETTINGS = ("pytest.ini", "pytest.toml", "pyproject.toml", "setup.cfg", "tox.ini")
_MANIFESTS = (*MAKEFILES, "package.json", "Cargo.toml", "go.mod", *_PYTEST_SETTINGS, "setup.py")
# Patterns for the source files that a command tests.
_ANY, _PYTHON, _JS = r"", r"\.pyi?$", r"\.([cm]?[jt]sx?|vue|svelte|json)$"


async def usual_commands(run: Run, changed: Sequence[str]) -> list[str]:
    """The test commands of the root and of the folders above the changed files, likeliest first.

    The files that the task began with count too, so deleting the tests hides nothing.
    """
    start, last = await tracking.start_snapshot(run), latest(Snapped, run.events)
    if start is None or last is None:
        return []
    paths = {
        *await tracking.paths(run, start),
        *await tracking.changed_between(run, start, last.snapshot),
    }
    parents = {str(folder) for path in changed for folder in PurePosixPath(path).parents}
    matching: list[str] = []  # commands for the language of a changed file
    others: list[str] = []
    for folder in sorted({".", *parents}, key=lambda name: (name != ".", name.count("/"), name)):
        prefix = "" if folder == "." else f"{folder}/"
        manifests = {}
        for name in (name for name in _MANIFESTS if prefix + name in paths):
            was = await tracking.content(run, start, prefix + name)
            manifests[name] = [(was or b"").decode("utf-8-sig", "replace")]
            manifests[name].append(text_of(run.root / folder / name))
        if manifests or folder == ".":
            inside = sorted(path.removeprefix(prefix) for path in paths if path.startswith(prefix))
            for language, command in _commands(run.root / folder, inside, manifests):
                line = f"cd {shlex.quote(folder)} && {command}" if prefix else command
                if any(re.search(language, path) for path in changed):
                    matching.append(line)
                else:
                    others.append(line)
    return matching + others


def _commands(
    folder: Path, paths: list[str], manifests: dict[str, list[str]]
) -> Iterator[tuple[str, str]]:
    """Yield one folder's test commands, each after a pattern for the files that it tests.

    `manifests` holds each manifest's old and new text.
    """
    makefile = "\n".join(text for name in MAKEFILES for text in manifests.get(name, ()))
    for target in ("test", "tests", "check"):
        if re.search(rf"^([\w-]+ +)*{target}( +[\w-]+)* *:(?!=)", makefile, re.MULTILINE):
            yield _ANY, f"make {target}"
            break

    tests = [path for path in paths if is_named_as_test(path)]
    packages = manifests.get("package.json", [])
    scripts = [package_scripts(text).get("test", "") for text in packages]
    if any(script and "no test specified" not in script for script in scripts):
        manager = next((_LOCKS[name] for name in _LOCKS if name in paths), "npm")
        yield _JS, f"{manager} test"
    elif js_tests := [path for path in tests if re.search(_JS, path)]:
        if "node:test" in _read_sample(folder, js_tests):
            yield _JS, "node --test"
        for name, command in (("vitest", "vitest run"), ("jest", "jest"), ("mocha", "mocha")):
            if any(f'"{name}"' in text for text in packages):
                yield _JS, f"npx --no-install {command}"

    if "Cargo.toml" in manifests and _has_rust_tests(folder, paths):
        yield r"\.rs$|Cargo", "cargo test"
    if "go.mod" in manifests and any(path.endswith("_test.go") for path in tests):
        yield r"\.go$|go\.mod", "go test ./..."
    python_tests = [path for path in tests if path.endswith(".py") and not _is_nested(folder, path)]
    if python_tests:
        for command in _python_commands(folder, paths, python_tests, manifests):
            yield _PYTHON, command
    if any("[testenv" in text for text in manifests.get("tox.ini", ())) or "tox.toml" in paths:
        yield _PYTHON, "tox"


def _python_commands(
    folder: Path, paths: list[str], tests: list[str], manifests: dict[str, list[str]]
) -> Iterator[str]:
    environments = (f"{name}/bin/python" for name in (".venv", "venv"))
    python = next((path for path in environments if (folder / path).exists()), "python3")
    sample = _read_sample(folder, tests)
    settings = "".join(text for name in _PYTEST_SETTINGS for text in manifests.get(name, ()))
    gone = not any((folder / path).exists() for path in tests)
    if (
        re.search(r"^\[(tool[.:])?pytest", settings, re.MULTILINE)
        or any(posixpath.basename(path) == "conftest.py" for path in paths)
        or re.search(r"^((async )?def test|(import|from) pytest|class Test\w*:)", sample, re.M)
    ):
        yield from (f"{python} -m pytest", "pytest")
    elif "manage.py" in paths:
        yield f"{python} manage.py test"
    elif gone or "unittest" in sample or "TestCase" in sample:
        home = posixpath.commonpath([posixpath.dirname(path) for path in tests])
        if not home or f"{home.partition('/')[0]}/__init__.py" in paths:
            yield f"{python} -m unittest"
        else:  # unittest looks only inside packages
            yield f"{python} -m unittest discover -s {shlex.quote(home)}"
        yield f"{python} -m pytest"


def _is_nested(folder: Path, path: str) -> bool:
    """Whether a file belongs to another Python project below `folder`."""
    parents = [folder / parent for parent in PurePosixPath(path).parents[:-1]]
    return any((parent / n).exists() for parent in parents for n in ("pyproject.toml", "setup.py"))


def _has_rust_tests(folder: Path, paths: list[str]) -> bool:
    return any("test]" in text_of(folder / path) for path in paths if path.endswith(".rs"))


def _read_sample(folder: Path, tests: list[str]) -> str:
    return "\n".join(text_of(folder / path) for path in tests[:_MAX_SAMPLED_TESTS])
