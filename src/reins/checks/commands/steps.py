"""The steps of a command line, each with the program behind launchers such as `uv run`.

This grants no rights, so it need not know every launcher. A test run that it cannot follow is not
taken as proof, and then Reins runs the check itself.
"""

import posixpath
import re
from itertools import pairwise

from msgspec import Struct

from reins.core.lazy import lazy_pattern
from reins.core.shell.sequence import simple_commands

_ASSIGNMENT = lazy_pattern(r"[A-Za-z_]\w*=")
_PYTHON = lazy_pattern(r"(python|pypy)[\d.]*")
_NODE_RUNNERS = ("jest", "vitest", "mocha", "ava")
# Programs that start the rest of their line, and their flags that take the next word.
_LAUNCHERS = {
    ("env",): "-u",
    ("exec",): "",
    ("time",): "",
    ("nice",): "-n",
    ("timeout",): "-s -k",
    ("uv", "run"): "--with --python -p --extra --group --package --with-requirements "
    "--env-file --index --no-group --only-group --with-editable",
    ("uvx",): "--with --python --from",
    ("poetry", "run"): "",
    ("pdm", "run"): "",
    ("pipenv", "run"): "",
    ("hatch", "run"): "",
    ("coverage", "run"): "--source --rcfile --include --omit",
    ("bundle", "exec"): "",
    ("composer", "exec"): "",
    ("npx",): "",
    ("npm", "exec"): "",
    ("pnpm", "exec"): "",
    ("yarn", "exec"): "",
    ("cross-env",): "",
    ("c8",): "",
    ("nyc",): "",
}


class Step(Struct, frozen=True):
    """One simple command."""

    raw: tuple[str, ...]  # its words as typed, without redirections
    words: tuple[str, ...]  # unquoted, without variables and launchers; a program by its name
    programs: tuple[str, ...]  # each program on the way, as it was named
    variables: tuple[str, ...]
    folder: str  # where it runs, from where the line began
    joint: str  # the operator that follows it, such as `&&`, or a newline
    redirected: bool = False  # or it may be, because the line could not be parsed
    silenced: bool = False  # some of its output goes to a file
    nested: bool = False  # started by a package script or a recipe

    def values_of(self, flags: str) -> list[str]:
        """The values that it gives to these flags, which are separated by spaces."""
        names = flags.split()
        apart = [value for flag, value in pairwise(self.words) if flag in names]
        joined = (word.partition("=") for word in self.words)
        return apart + [value for flag, equals, value in joined if equals and flag in names]


def steps(line: str, folder: str = ".") -> list[Step]:
    """The line's commands in order. Those inside a `bash -c` come just before it."""
    found: list[Step] = []
    for command in simple_commands(line, folder):
        words, programs, variables = _strip_launchers(list(command.words))
        if len(words) == 3 and words[0] in ("sh", "bash") and re.fullmatch(r"-\w*c", words[1]):
            found += steps(words[2], command.folder)
        step = Step(
            command.raw,
            words,
            programs,
            variables,
            command.folder,
            command.operator,
            redirected=bool(command.redirects) or not command.parsed,
            silenced=any(">" in redirect for redirect in command.redirects),
        )
        found.append(step)
    return found


def _strip_launchers(words: list[str]) -> tuple[tuple[str, ...], tuple[str, ...], tuple[str, ...]]:
    """The command that is finally run, the programs on the way to it, and the variables set."""
    programs, variables = [], []
    while words:
        if _ASSIGNMENT.match(words[0]):
            variables.append(words.pop(0))
            continue
        programs.append(words[0])
        words[0] = posixpath.basename(words[0])
        launcher = next((name for name in _LAUNCHERS if tuple(words[: len(name)]) == name), None)
        if launcher:
            words = _after_flags(words[len(launcher) :], _LAUNCHERS[launcher])
            if launcher == ("timeout",):
                words = words[1:]  # the duration
        elif _PYTHON.fullmatch(words[0]) and "-c" not in words[1:3]:
            words = _after_flags(words[1:], "-W -X")  # leaves the module, or the script
        elif words[0] in ("yarn", "pnpm") and "".join(words[1:2]) in _NODE_RUNNERS:
            words = words[1:]
        elif words[0] == "php" and "phpunit" in "".join(_after_flags(words[1:], "-d")[:1]):
            words = _after_flags(words[1:], "-d")
        else:
            break
    return tuple(words), tuple(programs), tuple(variables)


def _after_flags(words: list[str], flags_with_value: str) -> list[str]:
    at = 0
    while at < len(words) and words[at].startswith("-"):
        if words[at] in flags_with_value.split():
            at += 1
        at += 1
    return words[at:]
