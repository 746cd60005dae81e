"""Guesses a project's usual test command, for the files that a task has changed.

`ecosystems.py` says what one folder offers. This file picks the folders, and puts their commands
in order.
"""

import os
import posixpath
import re
import shlex
from collections.abc import Sequence
from functools import cache
from pathlib import Path, PurePosixPath

from msgspec import Struct

from reins.changes import tracking
from reins.checks.detection.ecosystems import ANY, all_of, in_folder, is_manifest, suites_of
from reins.checks.detection.folder import Folder, Limits, Suite
from reins.checks.files import is_test_file
from reins.checks.manifests import text_of
from reins.core.events import Snapped, latest
from reins.run import Run
from reins.workspace.project_environment import folders_above

_SAMPLES = r"(^|/)(examples?|samples?|fixtures?|templates?|vendor|third_party)/"


class _Candidate(Struct, frozen=True):
    line: str  # as run from the workspace's root
    folder: Path
    suite: Suite
    is_new: bool  # only a manifest that the task added or changed calls for it


async def usual_commands(run: Run, changed: Sequence[str]) -> list[str]:
    """The project's test commands, likeliest first.

    If the change calls for several suites, the first command runs them all. The files that the
    task began with count too, so deleting the tests hides nothing.
    """
    candidates = await _candidates(run, changed)
    # A new recipe of no known language never takes a change from a suite that was there.
    has_old = not all(each.is_new for each in candidates)
    usual = [c for c in candidates if not (has_old and c.is_new and c.suite.language == ANY)]
    needed: dict[str, None] = {}
    matching: set[str] = set()
    # The files of one folder and kind call for the same suites.
    kinds = {(posixpath.dirname(p), posixpath.splitext(p)[1]): p for p in sorted(changed)}
    for path in kinds.values():
        fitting = [each for each in usual if _is_for(each, run.root, path)]
        matching.update(each.line for each in fitting)
        needed |= dict.fromkeys(each.line for each in _needed(fitting, run.root))
    if not needed:  # only data changed, which any of them may read
        needed = dict.fromkeys(each.line for each in _needed(usual, run.root))

    ranked = sorted(candidates, key=lambda each: (each.line not in matching, each.is_new))
    lines = list(dict.fromkeys(each.line for each in ranked))
    if needed:
        lines.insert(0, all_of([line for line in lines if line in needed]))
    return list(dict.fromkeys(lines))


def limits_of(run: Run) -> Limits:
    """The limits that a check will run under."""
    confinement = run.permissions.confinement()
    counts = bool(run.options.allow_old_failures)
    if confinement is None or confinement.whole_host:
        scratch = shlex.quote(str(run.log.folder))
        return Limits(offline=False, confined=False, scratch=scratch, counts_tests=counts)
    offline = not confinement.network
    return Limits(offline=offline, confined=True, scratch='"$TMPDIR"', counts_tests=counts)


def _is_for(candidate: _Candidate, root: Path, path: str) -> bool:
    is_inside = (root / path).is_relative_to(candidate.folder)
    return is_inside and bool(re.search(candidate.suite.language, path))


def _needed(fitting: list[_Candidate], root: Path) -> list[_Candidate]:
    """Of the suites that fit one file, the outermost, and each further in that it leaves out."""
    needed: list[_Candidate] = []
    for each in sorted(fitting, key=lambda each: each.is_new):
        if each.is_new and any(old.folder.is_relative_to(each.folder) for old in needed):
            continue
        inside = f"{os.path.relpath(each.folder, root)}/"
        is_sample = is_test_file(inside) or re.search(_SAMPLES, inside)
        if not any(is_sample or _includes(outer, each.folder) for outer in needed):
            needed.append(each)
    return needed


def _includes(outer: _Candidate, folder: Path) -> bool:
    return folder == outer.folder or any(map(folder.is_relative_to, outer.suite.members))


async def _candidates(run: Run, changed: Sequence[str]) -> list[_Candidate]:
    """The suites of the root and of the folders above the changed files, the outermost first."""
    start, last = await tracking.start_snapshot(run), latest(Snapped, run.events)
    if start is None or last is None:
        return []
    original = set(await tracking.paths(run, start))
    touched = set(await tracking.changed_between(run, start, last.snapshot))
    paths = sorted(original | touched)
    manifests: dict[str, list[str]] = {".": []}
    for path in paths:
        if is_manifest(name := path.rpartition("/")[2]):
            manifests.setdefault(posixpath.dirname(path) or ".", []).append(name)

    limits = cache(lambda: limits_of(run))
    found = []
    for above in reversed(folders_above(run.root)):
        texts = {path.name: text_of(path) for path in above.glob("*") if is_manifest(path.name)}
        for suite in suites_of(Folder(above, [], texts, limits, is_above=True)):
            if any(run.root.is_relative_to(member) for member in set(suite.members) - {above}):
                line = in_folder(os.path.relpath(above, run.root), suite.command)
                found.append(_Candidate(line, above, suite, is_new=False))

    parents = {str(folder) for path in changed for folder in PurePosixPath(path).parents}
    names = {".", *parents} & manifests.keys()
    for name in sorted(names, key=lambda name: (name != ".", name.count("/"), name)):
        prefix, place = "" if name == "." else f"{name}/", run.root / name
        files = [path.removeprefix(prefix) for path in paths if path.startswith(prefix)]
        now = {file: text_of(place / file) for file in manifests[name]}
        then = {file: text for file, text in now.items() if prefix + file in original}
        for file in (file for file in then if prefix + file in touched):
            was = await tracking.content(run, start, prefix + file)
            then[file] = (was or b"").decode("utf-8-sig", "replace")
        old, new = [], []
        if then or name == ".":
            old = list(suites_of(Folder(place, files, then, limits)))
        if now != then:
            new = [s for s in suites_of(Folder(place, files, now, limits)) if s not in old]
        found += [_Candidate(in_folder(name, s.command), place, s, s in new) for s in old + new]
    return found
