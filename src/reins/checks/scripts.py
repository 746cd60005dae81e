"""Following a command into the package scripts and Makefile recipes that it starts."""

import json
import posixpath
import re
from pathlib import Path

from msgspec import structs

from reins.checks.steps import Step, steps

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_MAX_DEPTH = 8


def expand_steps(root: Path, command: str) -> list[Step]:
    """The command's steps and, as far as they can be read, the steps that those start."""
    return follow(root, steps(command))


def follow(root: Path, first: list[Step]) -> list[Step]:
    """These steps, and then those that they start."""
    found = level = first
    for _ in range(_MAX_DEPTH):
        started = (
            structs.replace(inner, silenced=inner.silenced or step.silenced, nested=True)
            for step in level
            for inner in _inner_steps(root, step)
        )
        level = [step for step in dict.fromkeys(started) if step not in found]
        found = found + level
    return found


def script_name(step: Step) -> str | None:
    """The package script that a step runs."""
    if step.words[:1] not in (("npm",), ("pnpm",), ("yarn",)):
        return None
    names = (w for w in step.words[1:] if not w.startswith("-") and w not in ("run", "run-script"))
    name = next(names, None)
    if name == "t":  # npm's short form
        return "test"
    return name


def package_scripts(text: str) -> dict[str, str]:
    """The scripts in the text of a package.json, by name; none if it cannot be read."""
    try:
        return {name: str(line) for name, line in json.loads(text)["scripts"].items()}
    except (ValueError, KeyError, TypeError, AttributeError):
        return {}


def text_of(path: Path) -> str:
    """A file's text, or nothing if it is not a readable file."""
    try:
        return path.read_text("utf-8-sig", "replace") if path.is_file() else ""
    except OSError:
        return ""


def makefile_in(folder: Path) -> str:
    """The text of the Makefile that make would read there."""
    return next(filter(None, (text_of(folder / name) for name in MAKEFILES)), "")


def _inner_steps(root: Path, step: Step) -> list[Step]:
    """The steps of the package script or the Makefile recipes that this step starts."""
    folder, lines = step.folder, []
    if name := script_name(step):
        scripts = package_scripts(text_of(root / folder / "package.json"))
        lines = [scripts.get(when + name, "") for when in ("pre", "", "post")]
    elif step.words[:1] in (("make",), ("gmake",)):
        words = list(step.words[1:])
        if "-C" in words[:-1]:
            folder = posixpath.normpath(posixpath.join(folder, words.pop(words.index("-C") + 1)))
        text = makefile_in(root / folder)
        lines = recipes(text, [word for word in words if not re.search(r"^-|=|^\d+$", word)])
    return [inner for line in lines for inner in steps(line, folder)]


def recipes(makefile: str, targets: list[str]) -> list[str]:
    """The lines that these targets and their prerequisites run."""
    makefile = makefile.replace("\\\n", " ")
    variables = dict(re.findall(r"^(\w+)[ \t]*[:?]*=[ \t]*(.*)$", makefile, re.MULTILINE))
    variables["MAKE"] = "make"
    for _ in range(2):  # a variable is often made of one other
        makefile = re.sub(r"\$[({](\w+)[)}]", lambda m: variables.get(m[1], ""), makefile)
    rules = re.findall(r"^(\w[^:=\n]*):(?!:?=)([^;\n]*);?(.*(?:\n+\t.*)*)", makefile, re.MULTILINE)
    wanted = targets or [names.split()[0] for names, _, _ in rules[:1]]
    lines = []
    for target in wanted:  # grows as prerequisites turn up
        for names, prerequisites, recipe in rules:
            if target in names.split():
                wanted += [name for name in prerequisites.split() if name not in wanted]
                lines += [line.lstrip("\t @+-") for line in recipe.splitlines()]
    return [line.replace("$$", "$") for line in lines]  # as make hands them to the shell
