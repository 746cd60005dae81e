"""Rewrites a check's command so that it runs only some test files, or only some named tests.

The new line names its failures as the whole run does. It may run somewhat more than was asked for,
such as the other tests in a file. When in doubt the answer is None, and the whole check runs.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

from reins.checks.narrowing import javascript, others, python
from reins.checks.narrowing.invocation import Invocation, invocation_of

MAX_LINE = 30_000  # characters; Linux takes 128 KiB in one argument

_Rewrite = Callable[[Invocation, Sequence[str]], str | None]
_TO_FILES: dict[str, _Rewrite] = {
    "pytest": python.pytest_files,
    "unittest": python.unittest_files,
    "node": javascript.files,
    "jest": javascript.files,
    "vitest": javascript.files,
    "mocha": javascript.mocha_files,
    "go": others.go_files,
    "cargo": others.cargo_files,
    "rspec": others.rspec_files,
    "phpunit": others.phpunit_files,
}
_TO_TESTS: dict[str, _Rewrite] = {
    "pytest": python.pytest_tests,
    "unittest": python.unittest_tests,
    "node": javascript.tests,
    "jest": javascript.tests,
    "vitest": javascript.tests,
    "mocha": javascript.mocha_tests,
    "go": others.go_tests,
    "cargo": others.cargo_tests,
    "ctest": others.ctest_tests,
    "rspec": others.rspec_tests,
    "phpunit": others.phpunit_tests,
}


def to_files(root: Path, command: str, files: Sequence[str]) -> str | None:
    """A line that runs only these test files of `command`. None if its runner cannot be told so.

    The files are named from `root`. Those that `command` does not run are left out.
    """
    return _rewrite(_TO_FILES, root, command, files)


def to_tests(root: Path, command: str, failures: Sequence[str]) -> str | None:
    """A line that runs only these tests, named as a report of `command` named its failures."""
    return _rewrite(_TO_TESTS, root, command, failures)


def _rewrite(
    table: dict[str, _Rewrite], root: Path, command: str, names: Sequence[str]
) -> str | None:
    if not names or not all(name.isprintable() for name in names):
        return None
    call = invocation_of(root, command)
    if call is None or call.runner.name not in table:
        return None
    line = table[call.runner.name](call, names)
    if line is None or len(line) > MAX_LINE:
        return None
    return line
