"""Ranks test files by how likely they are to notice a change, for Python, JavaScript and Go.

Imports alone will not do, since in some projects everything imports everything. So several signs
are added up, and a sign counts for less the more test files show it.
"""

import math
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from reins.checks.files import is_source, is_test_file
from reins.checks.scope.definitions import changed_names
from reins.core.lazy import lazy_pattern

MAX_READ_FILES = 2_000  # of tests, and again of sources: those nearest to the change
MAX_READ_BYTES = 400_000  # of each
MAX_NAMES = 60  # of definitions, and again of modules, that are looked for in them
# What each sign is worth. That of a changed definition's name is at most 1.
_IMPORTS, _SAME_PACKAGE, _TESTS_AN_IMPORTER, _SIMILAR_NAME = 1.0, 1.0, 0.7, 1.0

_LAYOUT_FOLDERS = {"test", "tests", "__tests__", "spec", "specs", "unit", "src", "lib", ".", ""}
_FOLDER_MODULES = ("__init__", "index", "main", "conftest")  # these go by their folder's name
_TEST_AFFIX = lazy_pattern(r"^tests?[-_]|[-_.](tests?|spec)$")
_PYTHON_IMPORT = lazy_pattern(r"\s*(?:from +([\w.]+) +)?import +\(?([\w., ]*)|\s+([\w, ]+,)$")
_QUOTED_IMPORT = lazy_pattern(
    r"(?:\bfrom |\bimport[ (]|\brequire\(|^\t(?:\w+ )?)[\"']([^\"']+)[\"']"
)

Signs = dict[tuple[str, str], float]  # how strongly a test file shows each, by kind and subject


class Related(Struct, frozen=True):
    """The test files that are related to a change. Each is in one of the three lists."""

    changed: list[str]
    named: list[str]  # after a changed file, as test_x.py is after x.py; in Go, in its package
    others: list[str]  # likeliest first


def find_related(
    root: Path, changes: Mapping[str, str], tests: Sequence[str], paths: Sequence[str]
) -> Related:
    """Rank `tests`. `changes` has each changed file's old text; `paths` are all the files."""
    is_test = set(tests)
    changed = [path for path in tests if path in changes]
    code = [path for path in changes if path not in is_test]
    by_subject: dict[str, list[str]] = defaultdict(list)
    for path in tests:
        by_subject[_subject(path)].append(path)
    named = {test: None for path in code for test in _tests_named_after(path, by_subject)}

    names: dict[str, float] = {}
    for path in code:
        if is_source(path):
            for name, weight in changed_names(changes[path], _read(root, path)).items():
                names[name] = max(weight, names.get(name, 0))
        else:  # data, which a test may load by its name
            names[re.split(r"\W", posixpath.basename(path).lstrip("."))[0]] = 0.5
    names = {n: names[n] for n in sorted(names, key=lambda n: (-names[n], n))[:MAX_NAMES] if n}
    subjects = [_subject(path) for path in (*code, *changed) if is_source(path)]
    modules = set(list(dict.fromkeys(filter(None, subjects)))[:MAX_NAMES])
    packages = {_package(path) for path in code}
    signs: dict[str, Signs] = defaultdict(dict)
    for test in _nearest(tests, changes):
        signs[test].update(_signs_in_text(_read(root, test), names, modules))
    for test in tests:
        signs[test].update(_signs_in_path(test, modules, packages))
    sources = [path for path in paths if is_source(path) and not is_test_file(path)]
    for path in _nearest([path for path in sources if path not in changes], code):
        if imported := _imported(_read(root, path), modules):
            for test in _tests_named_after(path, by_subject):
                signs[test]["importer", min(imported)] = _TESTS_AN_IMPORTER

    scores = _scores(signs)
    ranked = sorted(tests, key=lambda path: (-scores[path], path))
    ranked = [path for path in ranked if path not in changes]
    others = [path for path in ranked if scores[path] > 0 and path not in named]
    return Related(changed, [path for path in ranked if path in named], others)


def _signs_in_text(text: str, names: Mapping[str, float], modules: set[str]) -> Signs:
    signs: Signs = {("import", module): _IMPORTS for module in _imported(text, modules)}
    for name, weight in names.items():
        # A pattern that starts with plain text is found many times faster.
        if name in text and (uses := len(re.findall(rf"{name}\b(?<!\w{name})", text))):
            signs["name", name] = weight * (1 + math.log(uses) / 2)
    return signs


def _signs_in_path(test: str, modules: set[str], packages: set[tuple[str, ...]]) -> Signs:
    signs: Signs = {}
    for module in modules.intersection(re.split(r"[-_./]", test.lower())):
        signs["similar", module] = _SIMILAR_NAME
    package = _package(test)
    # The second is for a tree of tests that mirrors the code's: tests/a/ for src/project/a/.
    if package in packages or (package and any(p[-len(package) :] == package for p in packages)):
        signs["package", "/".join(package)] = _SAME_PACKAGE
    return signs


def _scores(signs: Mapping[str, Signs]) -> dict[str, float]:
    """Add up each file's signs. Only a sign in the text still counts if every file has it."""
    showing = Counter(sign for shown in signs.values() for sign in shown)
    rarity = {
        sign: math.log((len(signs) + (sign[0] in ("name", "import"))) / files)
        for sign, files in showing.items()
    }
    scores = {}
    for path, shown in signs.items():
        worths = sorted((shown[sign] * rarity[sign] for sign in shown), reverse=True)
        # Each further sign counts less, or the longest files would always come first.
        scores[path] = sum(worth / place for place, worth in enumerate(worths, 1))
    return scores


def _tests_named_after(path: str, by_subject: Mapping[str, list[str]]) -> list[str]:
    """Of the test files with this file's name, those in the folders most like its own."""
    if not is_source(path):
        return []
    candidates, folders = by_subject.get(_subject(path), []), set(_package(path))
    likeness = [len(folders.intersection(_package(test))) for test in candidates[:MAX_READ_FILES]]
    best = max(likeness, default=0)
    return [test for test, like in zip(candidates, likeness, strict=False) if like == best]


def _subject(path: str) -> str:
    """The name by which a module is imported; for a test file, that of the module it tests."""
    folder, name = posixpath.split(path.lower())
    stem = _TEST_AFFIX.sub("", posixpath.splitext(name)[0])
    if name.endswith(".go"):
        return posixpath.basename(folder)
    if stem in _FOLDER_MODULES:
        stem = (stem, *_package(path))[-1].lower()
    return stem.strip("_")


def _package(path: str) -> tuple[str, ...]:
    return tuple(part for part in path.split("/")[:-1] if part not in _LAYOUT_FOLDERS)


def _imported(text: str, modules: set[str]) -> set[str]:
    """Those of these modules that a file imports. For speed, only lines that name one are read."""
    text, found = text.lower(), set()
    for module in modules:
        at = text.find(module)
        while at >= 0:
            end = text.find("\n", at) % (len(text) + 1)
            if module in _imports_in(text[text.rfind("\n", 0, at) + 1 : end]):
                found.add(module)
                break
            at = text.find(module, end)
    return found


def _imports_in(line: str) -> list[str]:
    """The last part of the name of everything that a line imports."""
    if quoted := _QUOTED_IMPORT.findall(line):
        return list(map(_subject, quoted))
    if found := _PYTHON_IMPORT.match(line):
        dotted = re.findall(r"[\w.]+", " ".join(found.groups("")))
        return [name.rpartition(".")[2].strip("_") for name in dotted]
    return []


def _nearest(paths: Sequence[str], changed: Iterable[str]) -> list[str]:
    """As many of `paths` as may be read: those that share the most folders with a changed file."""
    if len(paths) <= MAX_READ_FILES:
        return list(paths)
    near = {folder for path in changed for folder in _folders(path)}
    return sorted(paths, key=lambda path: -len(near.intersection(_folders(path))))[:MAX_READ_FILES]


def _folders(path: str) -> Iterator[str]:
    while path := posixpath.dirname(path).strip("/"):
        yield path


def _read(root: Path, path: str) -> str:
    try:
        if not (root / path).is_file():  # opening a pipe would block
            return ""
        with (root / path).open("rb") as file:
            return file.read(MAX_READ_BYTES).decode(errors="replace")
    except OSError:
        return ""
