"""Reads which script a call of npm, pnpm or Yarn starts, and in which packages of a workspace."""

import os
import re
from collections.abc import Mapping
from fnmatch import fnmatchcase

from msgspec import Struct

from reins.checks.commands.steps import Step

_FILTERS = ("--filter", "-F", "--workspace", "workspace", "--include")
_FOLDERS = ("-C", "--dir", "--cwd", "--prefix")
_VALUED = (*_FILTERS, *_FOLDERS, "--exclude", "--workspace-concurrency")
_EVERY_PACKAGE = ("-r", "--recursive", "recursive", "-ws", "--workspaces", "workspaces")


class ScriptCall(Struct, frozen=True):
    """What a package manager was asked to run."""

    name: str
    folder: str
    filters: tuple[str, ...]  # names, globs or folders; `!` before one leaves it out
    in_members: bool  # of the workspace, rather than in the folder's own package
    with_root: bool  # in that as well

    def chooses(self, members: Mapping[str, str]) -> list[str]:
        """The folders in which it runs, given the name of the package in each member's folder.

        The dependants and dependencies that a filter adds with `...` are not followed.
        """
        wanted = [each for each in self.filters if not each.startswith("!")]
        unwanted = [each[1:] for each in self.filters if each.startswith("!")]
        return [
            folder
            for folder, name in members.items()
            if (not wanted or any(_selects(each, folder, name) for each in wanted))
            and not any(_selects(each, folder, name) for each in unwanted)
        ]


def script_call(step: Step) -> ScriptCall | None:
    if step.words[:1] not in (("npm",), ("pnpm",), ("yarn",)):
        return None
    is_npm = step.words[0] == "npm"  # which, unlike the others, reads flags after the script's name
    name, folder, filters, switches = "", step.folder, [], set()
    words = iter(step.words[1:])
    for word in words:
        if word == "--" or (name and not is_npm and name not in ("test", "t")):
            break
        flag, equals, value = word.partition("=")
        if is_npm and flag == "-w":
            flag = "--workspace"
        if flag in _VALUED and not equals:
            value = next(words, "")
        if flag in _FILTERS:
            filters.append(value)
        elif flag == "--exclude" and not name:
            filters.append(f"!{value}")
        elif flag in _FOLDERS:
            folder = os.path.normpath(os.path.join(folder, value))
        elif word.startswith("-") or word in (*_EVERY_PACKAGE, "run", "run-script", "foreach"):
            switches.add(flag)
        elif not name:
            name = word
    if not name:
        return None
    if name == "t":
        name = "test"
    in_members = bool(filters or switches.intersection(_EVERY_PACKAGE))
    return ScriptCall(
        name, folder, tuple(filters), in_members, "--include-workspace-root" in switches
    )


def _selects(selector: str, folder: str, name: str) -> bool:
    pattern = re.sub(r"^\.\.\.\^?|\^?\.\.\.$|\[.*\]|[{}]", "", selector) or "*"
    if any(fnmatchcase(each, pattern) for each in (name, name.rpartition("/")[2])):
        return True
    return fnmatchcase(f"{folder}/", f"{os.path.normpath(pattern)}/*")
