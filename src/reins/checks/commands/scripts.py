"""Follows a command into the package scripts and Makefile recipes that it starts."""

import json
import posixpath
import re
from pathlib import Path

from msgspec import structs

from reins.checks.commands.monorepos import node_members
from reins.checks.commands.script_calls import ScriptCall, script_call
from reins.checks.commands.steps import Step, steps
from reins.checks.manifests import MAKEFILES, text_of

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
            for script in scripts_started(root, step)
            for inner in script
        )
        known = set(found)
        level = [step for step in dict.fromkeys(started) if step not in known]
        found = found + level
    return found


def script_name(step: Step) -> str | None:
    """The package script that a step runs."""
    if call := script_call(step):
        return call.name
    return None


def package_scripts(text: str) -> dict[str, str]:
    """The scripts in the text of a package.json, by name; none if it cannot be read."""
    try:
        return {name: str(line) for name, line in json.loads(text)["scripts"].items()}
    except (ValueError, KeyError, TypeError, AttributeError):
        return {}


def makefile_in(folder: Path) -> str:
    """The text of the Makefile that make would read there."""
    return next(filter(None, (text_of(folder / name) for name in MAKEFILES)), "")


def scripts_started(root: Path, step: Step) -> list[list[Step]]:
    """The steps of the recipes that this step starts, or of its script in each package."""
    if call := script_call(step):
        found = []
        for folder in _package_folders(root, call):
            scripts = package_scripts(text_of(root / folder / "package.json"))
            lines = [scripts.get(when + call.name, "") for when in ("pre", "", "post")]
            found.append([inner for line in lines for inner in steps(line, folder)])
        return list(filter(None, found))
    if step.words[:1] not in (("make",), ("gmake",)):
        return []
    folder, words = step.folder, list(step.words[1:])
    if "-C" in words[:-1]:
        folder = posixpath.normpath(posixpath.join(folder, words.pop(words.index("-C") + 1)))
    targets = [word for word in words if not re.search(r"^-|=|^\d+$", word)]
    lines = recipes(makefile_in(root / folder), targets)
    return list(filter(None, [[inner for line in lines for inner in steps(line, folder)]]))


def _package_folders(root: Path, call: ScriptCall) -> list[str]:
    if not call.in_members:
        return [call.folder]
    top, members = root / call.folder, {}
    for path in node_members(top):
        name = re.search(r'"name"\s*:\s*"([^"]*)"', text_of(path / "package.json"))
        members[posixpath.relpath(path, top)] = name[1] if name else ""
    chosen = call.chooses(members)
    if call.with_root:
        chosen.append(".")
    return [posixpath.normpath(posixpath.join(call.folder, folder)) for folder in chosen]


def recipes(makefile: str, targets: list[str]) -> list[str]:
    """The lines that these targets and their prerequisites run, in the order that they run."""
    makefile = makefile.replace("\\\n", " ")
    variables = dict(re.findall(r"^(\w+)[ \t]*[:?]*=[ \t]*(.*)$", makefile, re.MULTILINE))
    variables["MAKE"] = "make"
    for _ in range(2):  # a variable is often made of one other
        makefile = re.sub(r"\$[({](\w+)[)}]", lambda m: variables.get(m[1], ""), makefile)
    rules = re.findall(r"^(\w[^:=\n]*):(?!:?=)([^;\n]*);?(.*(?:\n+\t.*)*)", makefile, re.MULTILINE)
    by_target: dict[str, list[tuple[str, str]]] = {}
    for names, prerequisites, recipe in rules:
        for name in names.split():
            by_target.setdefault(name, []).append((prerequisites, recipe))
    wanted = targets or [names.split()[0] for names, _, _ in rules[:1]]
    lines, seen = [], set()
    stack = [(target, False) for target in reversed(wanted)]
    while stack:
        target, is_ready = stack.pop()
        own = by_target.get(target, [])
        if is_ready:
            lines += [line.lstrip("\t @+-") for _, recipe in own for line in recipe.splitlines()]
        elif target not in seen:
            seen.add(target)
            needs = [name for prerequisites, _ in own for name in prerequisites.split()]
            stack += [(target, True), *((name, False) for name in reversed(needs))]
    return [line.replace("$$", "$") for line in lines]  # as make hands them to the shell
