"""Finds the test commands in a line that the model ran, how far to trust them, and how broad."""

import os
import re
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from reins.checks.commands.steps import Step, steps
from reins.checks.runners import IDLE_FOR_ALL, Runner, runner_for
from reins.core.evidence import CheckRun
from reins.core.lazy import lazy_pattern

WHOLE_SUITE = 3  # the greatest breadth
_FILTERS = ("tail", "head", "cat", "grep")
# Variables that swap the runner or load code into it.
_TAMPERING = lazy_pattern(r"(PATH|BASH_ENV|LD_\w+|DYLD_\w+|SHELL|MAKEFLAGS|MAKEFILES|\w+_RUNNER)=")
# A project's own file that is the usual way to start its runner.
_PROJECT_LAUNCHER = r"/(manage\.py|mvnw|gradlew|bin/rspec)$"
# Targets that stand for the whole suite.
_WHOLE_SUITE_TARGET = lazy_pattern(r"(\./)?(\.|\.\.\.|tests?|src|__tests__|spec|t)?/?")

# How much of a test run the model's call showed. whole: the exit status and the output are the
# runner's own. filtered: a part of its output. hidden: nothing that can be relied on.
View = Literal["whole", "filtered", "hidden"]


class ObservedCommand(Struct, frozen=True):
    """A test command found in a line."""

    command: str  # without pipes and neighbours, as run from the workspace's root
    view: View


def find_test_commands(line: str, cwd: str, root: Path) -> list[ObservedCommand]:
    """The commands in a line, started in `cwd`, that run the tests of the workspace at `root`."""
    return find_commands(line, cwd, root, lambda step: _runs_tests(step, root))


def find_commands(
    line: str, cwd: str, root: Path, is_wanted: Callable[[Step], bool]
) -> list[ObservedCommand]:
    """The commands in a line that `is_wanted` picks, each in a form that can be run again."""
    if "\0" in line:  # no shell would have run that
        return []
    found = []
    every_step = steps(line, cwd)
    for at, step in enumerate(every_step):
        if is_wanted(step):
            before = every_step[:at]
            view: View = "hidden"
            if all(map(_only_sets_up, before)):
                view = _view(every_step[at:])
            command = _command_from_root([*filter(_prepares, before), step], root)
            found.append(ObservedCommand(command, view))
    return found


def _only_sets_up(step: Step) -> bool:
    """Whether a step before a test command cannot have forged its output or its exit status."""
    is_setup = _prepares(step) or step.words[:1] == ("cd",)
    return is_setup and step.joint == "&&" and not step.redirected


def _view(rest: list[Step]) -> View:
    """How much was shown of a test run, given its step and all the steps after it."""
    if any(step.redirected for step in rest) or rest[-1].joint not in ("\n", ";"):
        return "hidden"
    if len(rest) == 1:
        return "whole"
    piped = all(step.joint in ("|", "|&") for step in rest[:-1])
    if piped and all(map(_is_filter, rest[1:])):
        return "filtered"
    return "hidden"


def _is_filter(step: Step) -> bool:
    """Whether it shows only lines that were piped into it."""
    if not step.raw or step.raw[0] not in _FILTERS:
        return False
    operands = [word for word in step.words[1:] if not re.fullmatch(r"-.*|\+?\d+", word)]
    if step.raw[0] == "grep":
        return len(operands) <= 1  # its pattern
    return not operands


def _prepares(step: Step) -> bool:
    """Whether a test command that follows may depend on it."""
    match step.words:
        case ("source" | ".", script):
            return script.endswith("/bin/activate")
        case ("export", *variables):
            return not any(_TAMPERING.match(v) or is_computed(v) for v in variables)
    return False


def is_computed(word: str) -> bool:
    """Whether the shell substitutes into it more than the current folder or PYTHONPATH."""
    return bool(re.search(r"`|\$(?!\(pwd\)|\{?(PWD|PYTHONPATH)\b)", word))


def _runs_tests(step: Step, root: Path) -> bool:
    """Whether this is a real runner, run on this workspace in a way that could prove something."""
    found = runner_for(step.words)
    if found is None or any(map(is_computed, step.raw)):
        return False
    runner, arguments = found
    idle = f"{runner.idle} {IDLE_FOR_ALL}".split()
    if any(word in idle for word in step.words) or any(map(_TAMPERING.match, step.variables)):
        return False
    if not all(_is_installed(root, Path(step.folder, n)) for n in step.programs if "/" in n):
        return False  # something of the same name, such as ./pytest
    search_path = [v.partition("=")[2] for v in step.variables if v.startswith("PYTHONPATH=")]
    places = [".", *targets_of(runner, arguments), *":".join(search_path).split(":")]
    places += step.values_of(runner.elsewhere)
    # A folder that the shell works out, such as $TMPDIR or -, is not there under that name.
    return os.path.isdir(step.folder) and all(
        Path(os.path.realpath(Path(step.folder, place))).is_relative_to(root) for place in places
    )


def _is_installed(root: Path, program: Path) -> bool:
    """Whether a package manager put it there, as far as its place can tell."""
    folder = Path(os.path.normpath(program)).parent
    if not folder.is_relative_to(root):
        return folder.name in ("bin", ".bin")
    in_environment = any(os.path.exists(folder.parent / n) for n in ("pyvenv.cfg", "conda-meta"))
    is_vendored = "node_modules" in folder.parts or folder.parts[-2:] == ("vendor", "bin")
    return in_environment or is_vendored or bool(re.search(_PROJECT_LAUNCHER, str(program)))


def _command_from_root(chosen: list[Step], root: Path) -> str:
    """One line that runs these steps from the workspace's root, with a `cd` where needed."""
    parts, here = [], str(root)
    for step in chosen:
        if (folder := os.path.realpath(step.folder)) != here:
            parts.append(f"cd {shlex.quote(os.path.relpath(folder, here))}")
            here = folder
        parts.append(re.sub(r"^(time |timeout \d+\w? )", "", " ".join(step.raw)))
    return " && ".join(parts)


def targets_of(runner: Runner, arguments: Sequence[str]) -> list[str]:
    """The arguments that are neither flags nor their values: files, folders and test names."""
    valued = f"{runner.valued} {runner.narrowing}".split()
    pairs = zip(("", *arguments), arguments, strict=False)
    return [word for previous, word in pairs if not word.startswith("-") and previous not in valued]


def named_paths(command: str) -> list[list[str]]:
    """What a command needs to be there: for its folder and each file, the paths it may mean."""
    step = steps(command)[-1]
    names = [[""]]
    if found := runner_for(step.words):
        for target in targets_of(*found):
            if re.fullmatch(r"[\w/.-]+\.(py|[cm]?[jt]sx?|go|rb|php|t)(::.*)?", target):
                names.append([target.partition("::")[0]])
            elif found[0].name == "unittest" and re.fullmatch(r"\w[\w.]*", target):
                parts = target.split(".")  # a module, and perhaps a class and a method in it
                modules = ["/".join(parts[: n + 1]) + ".py" for n in range(len(parts))]
                paths = ["/".join(parts), *modules]
                names.append([*paths, *(f"src/{path}" for path in paths)])
    return [[os.path.normpath(Path(step.folder, name)) for name in group] for group in names]


def breadth(command: str) -> int:
    """How much of the suite a command runs, as a rank.

    3: all of it. 2: some folders, or all but what a flag leaves out. 1: files. 0: named tests.
    """
    step = steps(command)[-1]
    found = runner_for(step.words)
    if found is None:
        return 0
    runner, arguments = found
    targets = [
        target
        for target in targets_of(runner, arguments)
        if not _WHOLE_SUITE_TARGET.fullmatch(target)
    ]
    flags = {word.partition("=")[0] for word in step.words} & set(runner.narrowing.split())
    if any("::" in target for target in targets) or (flags and targets):
        return 0
    if any(re.search(r"\.\w+$", target) and "*" not in target for target in targets):
        return 1
    options = any(v.startswith(("PYTEST_ADDOPTS=", "GOFLAGS=")) for v in step.variables)
    chosen = runner.name == "make" and any("=" in word for word in step.words)
    part = re.search(r"\btests?[:_-]\w", " ".join(step.words[1 : len(step.words) - len(arguments)]))
    if targets or flags or options or chosen or part or step.folder != ".":
        return 2
    return WHOLE_SUITE


def is_partial(command: str) -> bool:
    """Whether a command runs only some of the tests of the folder that it runs in."""
    return breadth(" ".join(steps(command)[-1].raw)) < WHOLE_SUITE


def broadest(runs: Sequence[CheckRun]) -> str | None:
    """The command that covers most: by its form, then by the tests it was seen to run."""
    sizes: dict[str, int] = {}
    for run in runs:  # in order of last use, so that the latest wins a tie
        size = (run.passed or 0) + (run.failed or 0)
        sizes[run.command] = max(size, sizes.pop(run.command, 0))
    uncounted = max(sizes.values(), default=0)  # no count is no reason to think it narrower
    return max(
        reversed(sizes),
        key=lambda command: (breadth(command), sizes[command] or uncounted),
        default=None,
    )
