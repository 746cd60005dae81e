"""What a check collects and starts, from its command and from its runners' settings."""

import os
import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from reins.checks.commands.scripts import expand_steps
from reins.checks.commands.steps import Step, steps
from reins.checks.files import is_named_as_check, is_test_file
from reins.checks.manifests import MAKEFILES, text_of
from reins.checks.runners import runner_for
from reins.checks.sorting import cmake
from reins.core.lazy import lazy_pattern

_INTERPRETERS = ("sh", "bash", "zsh", "source", ".", "node", "tsx", "ruby", "perl", "php")
_COMPARERS = ("diff", "cmp", "grep", "test", "[", "[[")
_DRIVER = lazy_pattern(r"(^|/)(scripts/|tools/|run[^/]*$)")
_COLLECTORS = ("unittest", "pytest", "py.test", "nose2", "prove", "bats", "cram", "prysk", "ava")
_SETTINGS = (
    "pytest.ini .pytest.ini pytest.toml pyproject.toml setup.cfg tox.ini package.json .mocharc.json"
    " .mocharc.yml .mocharc.yaml .mocharc.js .mocharc.cjs jest.config.js jest.config.cjs"
    " jest.config.mjs jest.config.ts jest.config.json vitest.config.ts vitest.config.js"
    " vitest.config.mts vitest.config.mjs"
)
_PATTERNS = (
    r"(?<![\w:-])(?:python_files|testpaths|testMatch|spec|include)[\"']?[ \t]*[:=][ \t]*"
    r"(\[(?:\"[^\"]*\"|'[^']*'|[^\]])*+\]|.*(?:\n[ \t]+[^\s=:][^=:\n]*$)*)"
)
_HELPERS = r"\b(?:setupFiles\w*|globalSetup|require|file)[\"']?[ \t]*:\s*(\[[^\]]*\]|.*)"
_DOCTEST_FLAG = r"--x?doctest(?:-modules|-glob|-plus|-rst)?(?![\w-])"


class Suite:
    """One check. Each fact about it is worked out when it is first needed."""

    def __init__(self, root: Path, command: str) -> None:
        self.root, self.command = root, command
        self.steps = expand_steps(root, command)

    @cached_property
    def shell_scripts(self) -> dict[str, str]:
        """The text of the shell scripts that carry out the check, by path."""
        found = {}
        for step in self.steps:
            for script in scripts_of(self.root, step):
                if self.root in script.parents and _is_shell(script):
                    path = script.relative_to(self.root).as_posix()
                    if is_check_script(self.root, path, self.steps, True):
                        found[path] = text_of(script)
        return found

    @cached_property
    def all_steps(self) -> list[Step]:
        """The steps, with those inside the check's shell scripts."""
        lines = [line for text in self.shell_scripts.values() for line in text.splitlines()[:500]]
        inner = [replace(step, nested=True) for line in lines for step in steps(line)]
        return self.steps + inner

    @cached_property
    def _settings(self) -> list[tuple[str, str, str]]:
        """The folder, name and text of each file of settings where a step runs."""
        folders = dict.fromkeys([".", *(step.folder for step in self.steps)])
        files = [(folder, name) for folder in folders for name in _SETTINGS.split()]
        return [(*file, text) for file in files if (text := text_of(self.root.joinpath(*file)))]

    @cached_property
    def _patterns(self) -> list[str]:
        """Globs for the files in which a runner looks for tests."""
        found = [pattern for step in self.all_steps for pattern in _targets(step)]
        for folder, name, text in self._settings:
            text = re.sub(r"\bcoverage: *\{(?:[^{}]|\{[^{}]*\})*\}", "", text)
            for value in re.finditer(_PATTERNS, text, re.MULTILINE):
                if not value[0].startswith("include") or name.startswith("vitest"):
                    place = _join if value[0].startswith("testpaths") else _glob
                    found += [place(folder, word) for word in _words(value[1])]
        return [each for pattern in found for each in _alternatives(pattern)]

    def collects(self, path: str) -> bool:
        """Whether a runner is told to look for tests in this file."""
        return any(fnmatchcase(path, pattern) for pattern in self._patterns)

    def searched_folder_of(self, path: str) -> str:
        """The folder above this file in which a runner is told to look for tests, or nothing."""
        folders = {re.split(r"/[^/]*[*?\[]", pattern)[0] for pattern in self._patterns}
        return next((str(p) for p in PurePosixPath(path).parents[:-1] if str(p) in folders), "")

    def sets_up_with(self, path: str) -> bool:
        """Whether a runner's settings load this file before the tests."""
        for folder, name, text in self._settings:
            if name.startswith((".mocharc", "jest", "vitest")):
                words = [word for value in re.findall(_HELPERS, text) for word in _words(value)]
                if path in (_join(folder, word) for word in words):
                    return True
        return False

    def runs_examples_in(self, path: str) -> bool:
        """Whether the command, or pytest's settings, have this file's `>>>` examples run."""
        texts = [text for _, _, text in self._settings if "doctest" in text]
        for step in self.all_steps:
            texts.append(" ".join(step.words))
            if any(posixpath.basename(word).endswith("doctest") for word in step.words):
                named = [word for word in step.words[1:] if re.search(r"\.\w+$", word)]
                if not named or any(fnmatchcase(path, _join(step.folder, w)) for w in named):
                    return True
        flags = re.findall(_DOCTEST_FLAG, "\n".join(texts))
        if path.endswith(".py"):
            return any(flag != "--doctest-glob" for flag in flags)
        return bool(set(flags) - {"--doctest-modules"}) or self.collects(path)

    def starts(self, path: str) -> bool:
        """Whether a step runs this file for its exit status alone."""
        return self.root / path in self._started

    @cached_property
    def _unwatched(self) -> list[Step]:
        return [step for step in self.all_steps if not _is_watched(step, self.all_steps)]

    @cached_property
    def _started(self) -> set[Path]:
        return {script for step in self._unwatched for script in scripts_of(self.root, step)}

    def starts_program_of(self, path: str) -> bool:
        """Whether a step runs a program that is compiled from this file, with no arguments."""
        file = PurePosixPath(path)
        programs = [file.stem]
        for words in (step.words for step in self.all_steps):
            if "-o" in words[:-1] and file.name in map(posixpath.basename, words):
                programs.append(words[words.index("-o") + 1])
        rule = rf"(?m)^([^\s:=]+) *:.*\b{re.escape(file.stem)}\.(?:c|cc|cpp|o)\b"
        for name in MAKEFILES:
            programs += re.findall(rule, text_of(self.root / name))
        return any((posixpath.basename(p),) == s.words for p in programs for s in self._unwatched)

    def registered_with_cmake(self, path: str) -> bool:
        """Whether a CMake file above it makes it a test's script, or part of its executable."""
        for folder in PurePosixPath(path).parents:
            found = list(cmake.commands(text_of(self.root / folder / "CMakeLists.txt")))
            words = cmake.sources_of(found, cmake.test_targets(found))
            scripts = [word for line in cmake.test_lines(found) for word in line[:2]]
            words += [re.sub(r"^\$\{\w+\}/", "", w) for w in scripts if is_named_as_check(w)]
            if path in (_join(str(folder), word) for word in words):
                return True
        return False


def _targets(step: Step) -> Iterator[str]:
    """The files that a runner's arguments name. A folder says nothing of what is in it."""
    found = runner_for(step.words)
    name = found[0].name if found else "".join(step.words[:1])
    if name not in (*_COLLECTORS, "node", "jest", "vitest", "mocha", "rspec", "phpunit"):
        return
    if name == "node" and not found:
        return
    valued = ["--ignore", "--config", "-c", *(found[0].valued.split() if found else ())]
    for flag, word in zip(step.words, step.words[1:], strict=False):
        word = word.partition("::")[0]
        if word.startswith("-") or flag in valued:
            continue
        yield _glob(step.folder, word) if "*" in word else _join(step.folder, word)
        if name == "unittest":
            names = word.split(".")
            for length in range(1, len(names) + 1):
                yield _join(step.folder, "/".join(names[:length]) + ".py")


def _words(value: str) -> list[str]:
    quoted = [a or b for a, b in re.findall(r"\"([^\"]*)\"|'([^']*)'", value)]
    return [word for text in quoted or [value] for word in text.split()]


def _join(folder: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(folder, name.removeprefix("<rootDir>/")))


def _glob(folder: str, word: str) -> str:
    """A runner's pattern for `fnmatch`, in which a star crosses folders."""
    if "/" not in word:
        word = f"**/{word}"
    return _join(folder, word)


def _alternatives(pattern: str) -> list[str]:
    """Spell out `{a,b}`, `?(x)`, `@(a|b)` and `**/`."""
    group = re.search(r"\{([^{}]*)\}|([?@+*]?)\(([^()]*)\)|\*\*/", pattern)
    if group is None or len(re.findall(r"[{(]|\*\*", pattern)) > 6:
        return [pattern]
    options = ["", "*/"]
    if group[0] != "**/":
        options = re.split(r"[,|]", group[1] or group[3] or "") + [""] * (group[2] in ("?", "*"))
    head, tail = pattern[: group.start()], pattern[group.end() :]
    return [each for option in options for each in _alternatives(head + option + tail)]


def _is_shell(script: Path) -> bool:
    if script.suffix or not os.path.isfile(script):
        return script.suffix in (".sh", ".bash")
    try:
        with script.open("rb") as file:
            return bool(re.match(rb"#!.*sh\b|(?!#!)[ -~\n]{4}", file.read(80)))
    except OSError:
        return False


def _is_watched(step: Step, among: list[Step]) -> bool:
    """Whether another step judges this one's output, which makes it the program under test."""
    is_compared = any(other.words[:1] and other.words[0] in _COMPARERS for other in among)
    return is_compared and (step.joint == "|" or step.silenced)


def is_check_script(root: Path, path: str, steps: list[Step], existed: bool) -> bool:
    """Whether `path` is a script that carries out the check, rather than the code under test.

    `steps` are the check's commands, and `existed` says whether the task began with this file.
    """
    check_like = is_named_as_check(path)
    for step in steps:
        for script in scripts_of(root, step):
            if script == root / path:
                # A new program, or one that a recipe merely starts, is what the task is about.
                driver = (not step.nested or _DRIVER.search(path)) and not _is_watched(step, steps)
                return check_like or bool(existed and driver)
            may_call = check_like and root in script.parents and not is_test_file(path)
            if may_call and _is_shell(script) and posixpath.basename(path) in text_of(script):
                return True
    return False


def scripts_of(root: Path, step: Step) -> list[Path]:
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
