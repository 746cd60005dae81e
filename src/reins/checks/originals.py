"""Finds the changed tests and test settings, and what they were when the task began.

A check can be made to pass by weakening it, so `judging.py` runs it again with these originals.
"""

import posixpath
import re
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from reins.changes import tracking
from reins.checks.files import is_named_as_test, is_prose, is_source, is_test_file
from reins.checks.runners import is_runner_config, runner_for
from reins.checks.scripts import expand_steps, script_name, text_of
from reins.checks.steps import Step
from reins.checks.swap import Files, SwapError
from reins.core.lazy import LazyModule
from reins.core.snapshots import Snapshot
from reins.run import Run

if TYPE_CHECKING:
    from reins.checks import manifests
else:
    manifests = LazyModule("reins.checks.manifests")

_INTERPRETERS = ("sh", "bash", "zsh", "source", ".", "node", "tsx", "ruby", "perl", "php")
_CHECK_LIKE = re.compile(r"(^|[\W_])(run_?)?(tests?|checks?|verify|validate|ci|spec)([\W_]|$)")
_DRIVER = re.compile(r"(^|/)(scripts/|tools/|run[^/]*$)")
_INSTALLED = re.compile(r"(^|/)(node_modules|site-packages|\.?venv)/")
# With these, a new test file can change the outcome of tests in other files.
_AFFECTS_OTHER_TESTS = (
    r"load_tests|TestMain|func init\(|pytest_plugins|sys\.modules|\.only\b|[eE]xit\(|\.start\(\)"
    r"|(?<!monkeypatch\.)setattr\(|(?m:^\s*(?!self\.|this\.|cls\.)[\w()'\"/]+\.[\w.()'\"/]+ *=[^=])"
)


async def altered_files(
    run: Run, command: str, start: Snapshot, now: Snapshot, artifacts: Collection[str]
) -> dict[str, bytes | None]:
    """The changed tests, runner settings and check scripts that could explain a pass.

    A test file that is merely new is not among them. The value is None, except for a file that is
    only partly about tests: there it is the file with that part restored.
    """
    changed = await tracking.changed_between(run, start, now)
    ignored = set(await tracking.changed_between(run, start, now, ignored=True)).difference(changed)
    installed = list(filter(_INSTALLED.search, await tracking.changed_files(run)))
    if not (changed or ignored or installed):
        return {}
    steps = expand_steps(run.root, command)
    hidden = await _ignored_runner_config(run, start, ignored)
    existed = await tracking.existing_paths(run, start, [*changed, *hidden])
    altered: dict[str, bytes | None] = dict.fromkeys(installed)
    for path in sorted([*changed, *hidden]):
        if is_runner_config(path) or is_check_script(run.root, path, steps, path in existed):
            altered[path] = None
        elif is_test_file(path) and not is_prose(path) and path in existed:
            if is_source(path) or path not in artifacts:
                altered[path] = None
        elif is_test_file(path) and is_source(path):
            if not is_named_as_test(path) or re.search(
                _AFFECTS_OTHER_TESTS, text_of(run.root / path)
            ):
                altered[path] = None
        elif not path.endswith((".py", ".js", ".ts")):
            merged = await _restore_test_parts(run, path, start, now, steps)
            if merged is not None:
                altered[path] = merged
    return altered


async def _ignored_runner_config(run: Run, start: Snapshot, ignored: Collection[str]) -> list[str]:
    """The ignored files that configure a runner, apart from those in its output folders."""
    if not (config := list(filter(is_runner_config, ignored))):
        return []
    folders = {"", *map(posixpath.dirname, await tracking.paths(run, start))}
    return [path for path in config if posixpath.dirname(path) in folders]


async def _restore_test_parts(
    run: Run, path: str, start: Snapshot, now: Snapshot, steps: list[Step]
) -> bytes | None:
    """A mixed file with its parts about tests as they were, or None if those have not changed."""
    if not manifests.is_mixed(path):
        return None
    old, new = await tracking.content(run, start, path), await tracking.content(run, now, path)
    if new is None:  # deleted, and whatever it said about tests went with it
        if old and (not path.endswith(".rs") or b"#[test]" in old):
            return old
        return None
    scripts = [name for step in steps if (name := script_name(step))]
    merged = manifests.with_original_tests(path, old or b"", new, scripts)
    if merged == new:
        return None
    return merged


def is_check_script(root: Path, path: str, steps: list[Step], existed: bool) -> bool:
    """Whether `path` is a script that carries out the check, rather than the code under test.

    `steps` are the check's commands, and `existed` says whether the task began with this file.
    """
    check_like = bool(_CHECK_LIKE.search(path))
    for step in steps:
        for script in _scripts(root, step):
            if script == root / path:
                # A new program, or one that a recipe merely starts, is what the task is about.
                driver = not step.nested or _DRIVER.search(path)
                return check_like or bool(existed and driver)
            is_shell = script.suffix in (".sh", "") and root in script.parents
            called = is_shell and check_like and posixpath.basename(path) in text_of(script)
            if called and not is_test_file(path):
                return True
    return False


def _scripts(root: Path, step: Step) -> list[Path]:
    """The files that a step may be executing."""
    modules = [f"{name.replace('.', '/')}.py" for name in step.programs[1:]]  # python -m
    found = runner_for(step.words)
    names = [name for name in step.programs if "/" in name or not found]
    if step.words and not found:
        if step.words[0] in _INTERPRETERS:
            operands = [word for word in step.words[1:] if not word.startswith("-")]
            names += operands[:1]
        else:
            names += modules
    return [Path(posixpath.normpath(root / step.folder / name)) for name in names]


async def original_tests(
    run: Run, command: str, start: Snapshot, now: Snapshot, artifacts: Collection[str]
) -> Files:
    """The altered files as they were. New tests are left out, since they may need the new ones."""
    altered = await altered_files(run, command, start, now, artifacts)
    if installed := next(filter(_INSTALLED.search, altered), None):
        raise SwapError(f"{installed} is part of an installed package")
    tests = set(filter(is_named_as_test, await tracking.changed_between(run, start, now)))
    added = sorted(tests - await tracking.existing_paths(run, start, tests))
    whole = [path for path, merged in altered.items() if merged is None]
    files = await _read_files(run, start, whole + [p for p in added if Path(p).stem not in command])
    return files | {path: merged for path, merged in altered.items() if merged is not None}


class Changes(Struct, frozen=True):
    """The files that differ between two snapshots, without prose and artifacts.

    One that holds both code and tests is in each list whose part of it has changed.
    """

    code: list[str]
    tests: list[str]  # with their helpers, data and settings


async def split_changes(
    run: Run, command: str, old: Snapshot, new: Snapshot, artifacts: Collection[str]
) -> Changes:
    """Sort the changed files into what `command` tests, and what it tests with."""
    changed = await tracking.changed_between(run, old, new)
    changed = [path for path in changed if path not in artifacts and not is_prose(path)]
    altered = await altered_files(run, command, old, new, artifacts)
    tests = [path for path in changed if path in altered or is_test_file(path)]
    code = [path for path in changed if path not in tests or altered.get(path) is not None]
    return Changes(code, tests)


async def original_code(
    run: Run, command: str, start: Snapshot, now: Snapshot, artifacts: Collection[str]
) -> Files:
    """The changed code as it was when the task began. The tests stay as they are."""
    changes = await split_changes(run, command, start, now, artifacts)
    return await _read_files(run, start, changes.code)


async def added_tests(run: Run, start: Snapshot, now: Snapshot, path: str) -> list[str]:
    """The names of the tests in this file that the task has added or changed."""
    return []


async def task_start_files(
    run: Run, start: Snapshot, now: Snapshot, artifacts: Collection[str]
) -> Files:
    """Every changed file as it was."""
    changed = await tracking.changed_between(run, start, now)
    ignored = set(await tracking.changed_between(run, start, now, ignored=True)).difference(changed)
    kept = [path for path in changed if path not in artifacts]
    return await _read_files(run, start, kept + await _ignored_runner_config(run, start, ignored))


async def only_adds(run: Run, start: Snapshot, now: Snapshot, paths: Collection[str]) -> bool:
    """Whether these tests still have every line that they had, apart from imports."""
    for path in filter(is_test_file, paths):
        old, new = [(await tracking.content(run, snap, path)) or b"" for snap in (start, now)]
        lost = set(old.splitlines()).difference(new.splitlines())
        if any(line.strip() and not re.search(rb"\b(import|require)\b", line) for line in lost):
            return False
    return True


async def _read_files(run: Run, snapshot: Snapshot, paths: list[str]) -> Files:
    """The content of `paths` in a snapshot. Raise `SwapError` if one of them was not stored."""
    files = {path: await tracking.content(run, snapshot, path) for path in paths}
    if lost := await tracking.existing_paths(run, snapshot, (p for p in files if files[p] is None)):
        raise SwapError(f"{min(lost)} was a link, a folder or too large to keep")
    return files
