"""Tells whether one test command runs all that another does, from the commands and the files.

It errs toward no. That costs a run, where a wrong yes would let a part stand for the whole.
"""

import os
import posixpath
import re
from collections.abc import Sequence
from pathlib import Path

from reins.checks.commands.observed import is_partial, targets_of
from reins.checks.commands.scripts import expand_steps
from reins.checks.commands.steps import Step
from reins.checks.runners import runner_for

_SCRIPT_RUNNERS = ("make", "gmake", "npm", "pnpm", "yarn")
_NO_WORK = ("", "cd", "echo", "export", "source", ".")
# Flags that change how a run looks or when it stops, but not which tests a passing run holds.
_HARMLESS = (
    r"-[qvxs]+|-r\w+|-n\d*|--(quiet|verbose|silent|tb|no-header|colou?r|maxfail|exitfirst|reporter"
    r"|no-fail-fast|no-bail|no-install|offline|continue-on-collection-errors|output-on-failure)"
    r"|-count|--"
)
_BY_NAME = ("-k", "-t", "-g", "--grep", "-run", "--test-name-pattern", "--testNamePattern")
# The test files of the runners that collect whole files.
_FILES = {"pytest": r"\.py$", "unittest": r"\.py$", "go": r"\.go$"}
_FILES |= dict.fromkeys(("node", "jest", "vitest", "mocha", "ava"), r"\.[cm]?[jt]sx?$")


def covers(root: Path, wide: str, narrow: str, test_files: Sequence[str]) -> bool:
    """Whether `wide` does all that `narrow` does. `test_files` are the project's."""
    if wide == narrow:
        return True
    wide_steps = expand_steps(root, wide)
    if any(step.nested for step in wide_steps) and is_partial(wide):
        return False  # its arguments go to the steps inside, out of sight
    return all(
        any(_covers_step(root, ours, theirs, test_files) for ours in _work(wide_steps))
        for theirs in _work(expand_steps(root, narrow))
    )


def _work(steps: list[Step]) -> list[Step]:
    """The steps that do something themselves."""
    idle: tuple[str, ...] = _NO_WORK
    if any(step.nested for step in steps):
        idle += _SCRIPT_RUNNERS
    return [step for step in steps if "".join(step.words[:1]) not in idle] or steps


def _covers_step(root: Path, wide: Step, narrow: Step, test_files: Sequence[str]) -> bool:
    if (wide.words, wide.folder, wide.variables) == (narrow.words, narrow.folder, narrow.variables):
        return True
    ours, theirs = runner_for(wide.words), runner_for(narrow.words)
    if not (ours and theirs) or not set(narrow.variables) <= set(wide.variables):
        return False
    runner = ours[0]
    if runner.name != theirs[0].name and (runner.name, theirs[0].name) != ("pytest", "unittest"):
        return False
    if not runner.formats:  # it starts scripts, whose names say what runs
        return _essence(wide) == _essence(narrow)
    chooses = _flags(wide) & set(runner.narrowing.split())
    chooses |= {v for v in wide.variables if v.startswith(("PYTEST_ADDOPTS=", "GOFLAGS="))}
    if chooses or not _flags(narrow) - set(_BY_NAME) <= _flags(wide):
        return False

    our_targets, their_targets = targets_of(*ours), targets_of(*theirs)
    if runner.name not in _FILES:
        return wide.folder == narrow.folder and our_targets in ([], their_targets)
    files = [path for path in test_files if re.search(_FILES[runner.name], path)]
    our_places = [_place(root, wide, target) for target in our_targets or ["."]]
    for target in their_targets or ["."]:
        place = _place(root, narrow, target, whole=False)
        if (target in our_targets and wide.folder == narrow.folder) or (
            place and place in our_places
        ):
            continue
        wanted = [path for path in files if place is not None and _is_in(path, place)]
        if not wanted or not all(any(_is_in(path, p) for p in our_places) for path in wanted):
            return False
    return True


def _flags(step: Step) -> set[str]:
    flags = {word.partition("=")[0] for word in step.words if word.startswith("-")}
    return {flag for flag in flags if not re.fullmatch(_HARMLESS, flag)}


def _essence(step: Step) -> list[str]:
    words = [word for word in step.words if word != "run" and not re.fullmatch(_HARMLESS, word)]
    return [step.folder, *words]


def _place(root: Path, step: Step, target: str, *, whole: bool = True) -> str | None:
    """The file or folder that a target names. Unless `whole`, a test in a file names that file."""
    target = target.removesuffix("...") or "."
    spellings = [target, target.replace(".", "/"), target.replace(".", "/") + ".py"]
    if not whole:
        parts = target.split(".")
        spellings.append(target.partition("::")[0])
        spellings += ["/".join(parts[:end]) + ".py" for end in range(1, len(parts))]
    for spelling in spellings:
        path = posixpath.normpath(posixpath.join(step.folder, spelling))
        if not path.startswith("/") and os.path.exists(root / path):
            return path
    return None


def _is_in(path: str, place: str | None) -> bool:
    return place is not None and (place in (".", path) or path.startswith(f"{place}/"))
