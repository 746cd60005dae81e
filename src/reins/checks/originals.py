"""Sorts a change into code and tests, and gives either as it was when the task began.

A check can be made to pass by weakening it, so it is run again with the original tests. And a test
proves a change only if it fails on the original code.
"""

import asyncio
import os
import posixpath
import re
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from reins.changes import tracking
from reins.checks.files import is_prose, is_source, is_test_file
from reins.checks.manifests import text_of
from reins.checks.runners import is_runner_config
from reins.checks.sorting.suite import Suite
from reins.checks.sorting.suite import is_check_script as is_check_script
from reins.checks.swap import Files, SwapError
from reins.core.lazy import LazyModule, lazy_pattern
from reins.core.snapshots import Snapshot
from reins.core.verdict import runs_in
from reins.run import Run

if TYPE_CHECKING:
    from reins.checks.sorting import declared, packages, roles
else:
    declared = LazyModule("reins.checks.sorting.declared")
    packages = LazyModule("reins.checks.sorting.packages")
    roles = LazyModule("reins.checks.sorting.roles")

_INSTALLED = lazy_pattern(r"(^|/)(node_modules|site-packages|\.?venv)/")
# With these, a new test file can change the outcome of tests in other files.
_AFFECTS_OTHER_TESTS = (
    r"load_tests|TestMain|func init\(|pytest_plugins|sys\.modules|\.only\b|[eE]xit\(|\.start\(\)"
    r"|(?<!monkeypatch\.)setattr\(|(?m:^\s*(?!self\.|this\.|cls\.)[\w()'\"/]+\.[\w.()'\"/]+ *=[^=])"
)
_MAX_REMEMBERED = 8

# One verdict asks about the same two snapshots several times.
_remembered: dict[tuple[object, ...], list["roles.Sorted"]] = {}


async def _sort(
    run: Run, command: str, old: Snapshot, new: Snapshot, artifacts: Collection[str]
) -> list["roles.Sorted"]:
    """The files that differ between two snapshots, each with its role."""
    changed = await tracking.changed_between(run, old, new)
    changed = [p for p in changed if p not in artifacts or is_source(p) or is_runner_config(p)]
    key = (run.root, command, old.tree, new.tree, *changed)
    if changed and key not in _remembered:
        existed = await tracking.existing_paths(run, old, changed)
        files = [
            roles.File(
                path, path in existed, *[await tracking.content(run, s, path) for s in (old, new)]
            )
            for path in sorted(changed)
        ]
        sorter = roles.Sorter(
            Suite(run.root, command), sorted(await tracking.paths(run, new)), changed
        )
        found = await asyncio.to_thread(lambda: list(map(sorter.sort, files)))
        if len(_remembered) >= _MAX_REMEMBERED:
            _remembered.clear()
        _remembered[key] = found
    return _remembered.get(key, [])


@cache
def warm_up() -> None:
    """Load what sorts files, by sorting an empty one in a project that does not exist."""
    sample = roles.File("sample.py", True, b"", b"")
    is_prose(sample.path)
    roles.Sorter(Suite(Path(os.devnull), "true"), [], []).sort(sample)


async def altered_files(
    run: Run, command: str, start: Snapshot, now: Snapshot, artifacts: Collection[str]
) -> dict[str, bytes | None]:
    """The changed tests, runner settings and check scripts that could explain a pass.

    A test file that is merely new is not among them. The value is None, except for a file that is
    only partly about tests: there it is the file with that part restored.
    """
    changed = await tracking.changed_between(run, start, now)
    ignored = set(await tracking.changed_between(run, start, now, ignored=True)).difference(changed)
    installed = filter(_INSTALLED.search, await tracking.changed_files(run))
    hidden = await _ignored_runner_config(run, start, ignored)
    altered: dict[str, bytes | None] = dict.fromkeys([*installed, *sorted(hidden)])
    for each in await _sort(run, command, start, now, artifacts):
        if each.parts and each.parts.with_old_tests is not None:
            altered[each.file.path] = each.parts.with_old_tests
        elif each.has_tests and not each.parts and _could_explain_a_pass(each):
            altered[each.file.path] = None
    return altered


def _could_explain_a_pass(each: "roles.Sorted") -> bool:
    if each.file.existed or each.role == "settings":
        return True
    if each.role == "test":
        return bool(re.search(_AFFECTS_OTHER_TESTS, each.file.texts[1]))
    return each.role == "helper" and not _is_rust_module(each.file.path)


def _is_rust_module(path: str) -> bool:
    """Such a file does nothing unless another declares it, and must be there if one does."""
    return path.endswith(".rs") and "/src/" in f"/{path}"


async def _ignored_runner_config(run: Run, start: Snapshot, ignored: Collection[str]) -> list[str]:
    """The ignored files that configure a runner, apart from those in its output folders."""
    if not (config := list(filter(is_runner_config, ignored))):
        return []
    folders = {"", *map(posixpath.dirname, await tracking.paths(run, start))}
    return [path for path in config if posixpath.dirname(path) in folders]


async def original_tests(
    run: Run, command: str, start: Snapshot, now: Snapshot, artifacts: Collection[str]
) -> Files:
    """The altered files as they were. New tests are left out, since they may need the new ones."""
    altered = await altered_files(run, command, start, now, artifacts)
    if installed := next(filter(_INSTALLED.search, altered), None):
        raise SwapError(f"{installed} is part of an installed package")
    found = await _sort(run, command, start, now, artifacts)
    hidden = ["test"]
    if any(each.role == "data" and each.file.existed for each in found):
        hidden.append("data")  # a new input may have its answer in an old file
    added = [each.file.path for each in found if each.role in hidden and not each.file.existed]
    added = [p for p in added if Path(p).stem not in command and not _is_rust_module(p)]
    whole = [path for path, merged in altered.items() if merged is None]
    files = await _read_files(run, start, whole + added)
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
    found = await _sort(run, command, old, new, artifacts)
    found = [each for each in found if each.file.path not in artifacts]
    code = [each.file.path for each in found if each.has_code]
    return Changes(code, [each.file.path for each in found if each.has_tests])


async def prose_that_is_tested(run: Run, changed: Collection[str]) -> list[str]:
    """Those of the task's files that look like prose, but are read by the tests or the product."""
    if not any(map(is_prose, changed)):
        return []
    start, now = await tracking.start_snapshot(run), await tracking.snapshot_now(run)
    if not (start and now):
        return []
    # No check has been chosen yet, so these stand for whichever it will be.
    found = await _sort(run, "make test; npm test", start, now, ())
    read = [each.file.path for each in found if each.role != "prose"]
    return [path for path in read if is_prose(path) and path in changed]


async def original_code(
    run: Run, command: str, start: Snapshot, now: Snapshot, artifacts: Collection[str]
) -> Files:
    """The changed code as it was when the task began. The tests stay as they are."""
    found = await _sort(run, command, start, now, artifacts)
    code = [each for each in found if each.has_code and each.file.path not in artifacts]
    whole = [each.file.path for each in code if not each.parts]
    if any(_adds_dependency(each.file) for each in found):  # which the new tests may need
        whole = [path for path in whole if not packages.lists_dependencies(path)]
    files = await _read_files(run, start, whole)
    return files | {each.file.path: each.parts.with_old_code for each in code if each.parts}


def _adds_dependency(file: "roles.File") -> bool:
    return bool(file.old and file.new and packages.adds_dependency(file.path, file.old, file.new))


async def added_tests(run: Run, start: Snapshot, now: Snapshot, path: str) -> list[str]:
    """The names of the tests in this file that the task has added or changed."""
    file = roles.File(path, True, *[await tracking.content(run, s, path) for s in (start, now)])
    commands = [r.command for r in runs_in(run.events) if not r.gate and not r.call_id][-1:]
    commands = commands or [r.command for r in runs_in(run.events) if not r.gate][-1:]
    words = [w for c in commands for step in Suite(run.root, c).all_steps for w in step.words]
    unittest = "unittest" in words or "manage.py" in words
    old, new = (declared.tests_in(path, text, unittest=unittest) for text in file.texts)
    known = set(old)
    return list(dict.fromkeys(name for name, source in new if (name, source) not in known))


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
    for path in paths:
        text = text_of(run.root / path)
        if not (is_test_file(path) or declared.declares_tests(path, text, collected=False)):
            continue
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
