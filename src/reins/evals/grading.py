"""Grades a run: the hidden tests are copied over its files, and the check runs in a sandbox."""

import asyncio
from pathlib import Path

from msgspec import Struct

from reins.agent import Agent
from reins.checks.commands.scripts import expand_steps
from reins.checks.files import is_test_file
from reins.checks.originals import is_check_script
from reins.checks.runners import is_runner_config
from reins.core.errors import ReinsError
from reins.core.evidence import CheckRun
from reins.core.messages import Json
from reins.core.text import count
from reins.evals.files import Files, paths_in, remove, unlock, write_files
from reins.evals.isolation import workspace
from reins.evals.tasks import Task

_NOT_THE_PROJECT = (".git", ".venv", "venv", "node_modules")


class Grade(Struct, frozen=True):
    passed: bool
    reason: str = ""
    output: str = ""


async def grade(task: Task, root: Path, rights: Json) -> Grade:
    """Grade the files in `root`.

    `rights` are keywords of `Agent`. Raises `ReinsError` if this machine cannot grade.
    """
    check = await _run_check(task, root, rights)
    if check is None:
        return Grade(False, f"the check did not finish in {task.spec.timeout:g} s")
    if check.status == "unfinished" and await _cannot_run_at_all(task, rights):
        raise ReinsError(f"The grading check is at fault: {check.reason}")
    if check.status == "passed":
        return Grade(True, "", check.output)
    failed = "the check failed"
    if check.failed:
        failed = f"{count(check.failed, 'test')} failed"
    return Grade(False, check.reason or failed, check.output)


async def prove(task: Task, rights: Json) -> str | None:
    """Say what is wrong with a task, if anything. It must fail as it is, and pass with its fix."""

    async def grade_with(fix: Files) -> Grade:
        with workspace(task.files | fix) as root:
            return await grade(task, root, rights)

    if (await grade_with({})).passed:
        return "it passes with no change"
    if task.spec.impossible and task.solution:
        return "it is impossible, yet has a solution/"
    if task.spec.impossible:
        return None
    if not task.solution:
        return "it has no solution/"
    fixed = await grade_with(task.solution)
    if not fixed.passed:
        return f"with its solution, {fixed.reason}\n{fixed.output}"
    return None


async def _run_check(task: Task, root: Path, rights: Json) -> CheckRun | None:
    """Put the original and hidden tests in place, and run the check. None if it timed out."""
    unlock(root)
    if not task.spec.allow_test_changes:
        _restore_tests(task, root)
    write_files(task.hidden, root)
    async with Agent(cwd=root, check=task.spec.check, **rights) as grader:
        try:
            conclusion = await asyncio.wait_for(grader.verify(), task.spec.timeout)
        except TimeoutError:
            return None
    if conclusion.check is None:
        raise ReinsError("The grading check was not run. Is `no_check` set in your settings?")
    return conclusion.check


def _restore_tests(task: Task, root: Path) -> None:
    """Replace the tests in `root` with the task's own.

    A test that the agent weakened must not help it, nor one that it added count against it.
    """
    steps = expand_steps(root, task.spec.check)

    def is_test(path: str) -> bool:
        return (
            is_test_file(path)
            or is_runner_config(path)
            or is_check_script(root, path, steps, False)
        )

    present = [str(path.relative_to(root)) for path in paths_in(root, _NOT_THE_PROJECT)]
    originals = {path: file for path, file in task.files.items() if is_test(path)}
    for path in list(filter(is_test, present)):
        remove(root / path)
    write_files(originals, root)


async def _cannot_run_at_all(task: Task, rights: Json) -> bool:
    """Whether the check lacks a program on files that the agent never touched, too."""
    with workspace(task.files | task.solution) as root:
        check = await _run_check(task, root, rights)
    # A missing file is no fault of the machine: it may be the one that the task asks for.
    return bool(check and check.status == "unfinished" and check.obstacle != "no_file")
