"""Takes apart the one runner's call in a check, so that it can be put together with new targets."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from msgspec import Struct

from reins.checks.commands import scripts
from reins.checks.commands.steps import Step, steps
from reins.checks.manifests import text_of
from reins.checks.runners import Runner, runner_for

# Flags that are known to take no value, so that a word after one is a target.
_SWITCHES = (
    r"-[qvxslbf]+|-[rnpWj]\S+|--(no-\S+|strict\S*|verbose|quiet|silent|exitfirst|doctest-modules"
    r"|disable-warnings|continue-on-collection-errors|showlocals|buffer|recursive|exit|check-leaks"
    r"|bail|ci|runInBand|coverage|run|workspace|all|release|offline|locked|all-features)"
    r"|-(race|cover|short|failfast)|--"
)
# A Makefile with any of these may run a recipe in a way that its text does not show.
_MAKE_MAGIC = r"(?m)^\s*(-?include|export|ifn?eq|ifn?def|define|override|SHELL|\.ONESHELL)\b|[+!]="


class Invocation(Struct, frozen=True):
    """One call of a runner. `start` and `options` are shell text, as typed."""

    root: Path
    step: Step
    runner: Runner
    start: str  # all up to the runner's arguments
    options: tuple[str, ...]
    targets: tuple[str, ...]  # unquoted
    arguments: tuple[str, ...]  # the options and the targets, in their order

    @property
    def folder(self) -> Path:
        return self.root / self.step.folder

    def with_targets(self, words: Iterable[str]) -> str:
        """The line with these words in place of its targets."""
        return " ".join([self.start, *self.options, *map(shlex.quote, dict.fromkeys(words))])

    def with_more(self, words: Iterable[str]) -> str:
        """The line with these words added."""
        return " ".join([self.start, *self.arguments, *map(shlex.quote, words)])

    def has_flag(self, flags: str) -> bool:
        return any(word.partition("=")[0] in flags.split() for word in self.step.words)

    def local(self, files: Iterable[str], pattern: str) -> list[str]:
        """The files that match `pattern` and lie in the runner's folder, named from there."""
        paths = (posixpath.relpath(f"/{path}", f"/{self.step.folder}") for path in files)
        return [path for path in paths if not path.startswith("../") and re.search(pattern, path)]


def invocation_of(root: Path, command: str, folder: str = ".") -> Invocation | None:
    """The runner's call that ends `command`, if nothing else in the line runs tests."""
    chain = steps(command, folder)
    if not chain or any(step.redirected or not step.raw for step in chain):
        return None
    *before, last = chain
    if last.joint != "\n" or any(step.joint != "&&" for step in before):
        return None
    found = runner_for(last.words)
    if found is None or re.search(r"^[/~]|^\.\.|[$`]", last.folder):
        return None
    if any(runner_for(step.words) for step in scripts.follow(root, before)):
        return None
    setup = "".join(f"{' '.join(step.raw)} && " for step in before)
    runner, arguments = found
    if not runner.formats:
        return _inside(root, setup, last)

    at = len(last.raw) - len(arguments)
    typed = last.raw[at:]
    if any(re.search(r"[$`]", word) for word in typed):
        return None
    is_target = _find_targets(root / last.folder, runner, arguments)
    if is_target is None:
        return None
    options = tuple(word for word, target in zip(typed, is_target, strict=True) if not target)
    targets = tuple(word for word, target in zip(arguments, is_target, strict=True) if target)
    return Invocation(root, last, runner, setup + " ".join(last.raw[:at]), options, targets, typed)


def is_within(path: str, targets: Iterable[str]) -> bool:
    """Whether a file is one of these files, lies in one of these folders, or fits these globs."""
    for target in map(posixpath.normpath, targets):
        if target in (".", path) or path.startswith(f"{target}/"):
            return True
        is_as_deep = "**" in target or target.count("/") == path.count("/")
        if is_as_deep and fnmatchcase(path, target.replace("**/", "*")):
            return True
    return False


def as_argument(path: str) -> str:
    """A path in a form that no runner takes for a flag, or for a file of arguments."""
    if path.startswith(("-", "@")):
        return f"./{path}"
    return path


def split_place(failure: str) -> tuple[str, str]:
    """The test and the place in `test (place)`. A bare name is a place that failed as a whole."""
    if found := re.fullmatch(r"(.*) \(([^()]+)\)", failure):
        return found[1], found[2]
    return "", failure


def _find_targets(folder: Path, runner: Runner, arguments: Sequence[str]) -> list[bool] | None:
    """For each argument, whether it is a target. None if one could also be a flag's value."""
    valued = f"{runner.valued} {runner.narrowing}".split()
    marks = []
    for previous, word in zip(("", *arguments), arguments, strict=False):
        if word.startswith("-") or previous in valued:
            marks.append(False)
        elif not previous.startswith("-") or "=" in previous or re.fullmatch(_SWITCHES, previous):
            marks.append(True)
        elif re.search(r"[/*]|::", word) or posixpath.exists(folder / word):
            return None
        else:
            marks.append(False)
    return marks


def _inside(root: Path, setup: str, step: Step) -> Invocation | None:
    """The runner's call in a package script or a recipe that consists of nothing else."""
    if len(step.programs) > 1 or step.variables:
        return None
    folder = root / step.folder
    if name := scripts.script_name(step):
        lines = scripts.package_scripts(text_of(folder / "package.json"))
        is_plain = set(step.words[1:]) <= {"run", "run-script", "t", "-s", "--silent", name}
        if not is_plain or f"pre{name}" in lines or f"post{name}" in lines:
            return None
        if (root / ".pnp.cjs").exists():  # only Yarn can find the packages
            return None
        line, setup = lines.get(name, ""), setup + _path_of_scripts(root, step.folder)
    elif step.words[0] in ("make", "gmake") and len(step.words) == 2:
        makefile = scripts.makefile_in(folder)
        recipe = list(filter(None, scripts.recipes(makefile, [step.words[1]])))
        if len(recipe) != 1 or re.search(_MAKE_MAGIC, makefile):
            return None
        line = recipe[0]
    else:
        return None
    inner = steps(line, step.folder)
    found = runner_for(inner[-1].words) if inner else None
    if "$" in line or found is None or not found[0].formats:
        return None
    return invocation_of(root, setup + line)


def _path_of_scripts(root: Path, folder: str) -> str:
    """Shell text that puts on PATH what a package manager does for a script in `folder`."""
    places = [PurePosixPath(folder), *PurePosixPath(folder).parents]
    folders = [
        f"$PWD/{'../' * up}node_modules/.bin:"
        for up, place in enumerate(places)
        if (root / place / "node_modules/.bin").is_dir()
    ]
    if not folders:
        return ""
    return f'export PATH="{"".join(folders)}$PATH" && '
