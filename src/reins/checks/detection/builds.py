"""Finds the build that must run before a check, because its tests import what that build makes."""

import json
import os
import re
from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import Path

from reins.changes import tracking
from reins.checks.commands import monorepos
from reins.checks.commands.scripts import expand_steps, package_scripts
from reins.checks.commands.steps import Step
from reins.checks.detection import cmake
from reins.checks.detection.detected import limits_of
from reins.checks.detection.ecosystems import JS, in_folder
from reins.checks.files import is_test_file
from reins.checks.manifests import json_table, text_of
from reins.run import Run
from reins.workspace.project_environment import folders_above

_MAX_READ_FILES = 1_000  # in which imports are looked for
_OUTPUTS = ("dist", "build", "lib", "out", "esm", "cjs")
_NODE_TESTS = (
    r"(npm|pnpm|yarn)( \S+)* (t|tests?([:-]\S+)?)( |$)|(node|tsx)( \S+)* --test\b"
    r"|(jest|vitest|_?mocha|ava|tape?|uvu|jasmine)( |$)"
)
_FOR_ALL_MEMBERS = {"-r", "--recursive", "-ws", "--workspaces", "workspaces"}
_PACKAGE_IMPORT = r"""\b(?:from|import|require)\s*\(?\s*["']((?:@[\w.-]+/)?\w[\w.-]*)"""
_RELATIVE_PATH = r"""["'`](\.\.?(?:/[\w./@-]{0,200})?)["'`]"""
_EXTENSION_SOURCE = (".c", ".cc", ".cpp", ".h", ".hpp", ".pyx", ".pxd")


async def build_before(run: Run, command: str) -> str:
    """The line that builds what `command` tests. Empty if it needs none, or builds by itself."""
    steps = [step for step in expand_steps(run.root, command) if step.words]
    builds: list[tuple[Path, str]] = []
    packages: set[Path] = set()
    for step in steps:
        folder = Path(os.path.normpath(run.root / step.folder))
        if step.words[0] == "ctest":
            builds.append((folder, _before_ctest(run, folder, step, steps)))
        elif step.words[0] in ("pytest", "py.test", "unittest"):
            builds.append((folder, await _before_python(run, folder, steps)))
        elif re.match(_NODE_TESTS, " ".join(step.words)):
            packages.add(folder)
    if packages:
        builds += await _before_node(run, packages, steps)

    lines = [in_folder(os.path.relpath(at, run.root), line) for at, line in builds if line]
    lines = list(dict.fromkeys(lines))
    if len(lines) > 1:
        lines = [f"({line})" for line in lines]
    return " && ".join(lines)


def _before_ctest(run: Run, folder: Path, step: Step, steps: list[Step]) -> str:
    for other in steps[: steps.index(step)]:
        if other.words[:2] == ("cmake", "--build") or other.words[0] in ("make", "ninja"):
            return ""
    if {"-N", "--show-only", "--help", "--version", "--build-and-test"} & set(step.words):
        return ""
    options = [
        piece for word in step.raw for piece in re.sub(r"^(--[\w-]+)=", "\\1\0", word).split("\0")
    ]
    values = dict(pairwise(options))
    if preset := values.get("--preset"):
        listed = json_table(folder / "CMakePresets.json").get("buildPresets")
        return f"cmake --build --preset {preset}" if f'"{preset}"' in json.dumps(listed) else ""
    return cmake.build_command(folder, values.get("--test-dir", "."), limits_of(run))


async def _before_python(run: Run, folder: Path, steps: list[Step]) -> str:
    """Rebuild an extension module whose source has changed, if it is already built in place."""
    if not re.search(r"ext_modules|cythonize", text_of(folder / "setup.py")):
        return ""
    if any("build_ext" in step.words or "install" in step.words for step in steps):
        return ""
    if not any(path.endswith(_EXTENSION_SOURCE) for path in await tracking.changed_files(run)):
        return ""
    built = (path for depth in range(4) for path in folder.glob(f"{'[!.]*/' * depth}*.so"))
    if all({"build", "lib"} & set(path.relative_to(folder).parts[:-1]) for path in built):
        return ""
    # Without --force, an edit of a header, or one in the second of the last build, is missed.
    return "python3 setup.py -q build_ext --inplace --force"


async def _before_node(run: Run, tested: set[Path], steps: list[Step]) -> list[tuple[Path, str]]:
    """The builds of the packages whose ignored output the tests load, dependencies first."""
    packages = _packages_around(run.root, tested)
    buildable = [p for p in packages if p.is_relative_to(run.root) and _scripts(p).get("build")]
    start = await tracking.start_snapshot(run)
    if not (buildable and start):
        return []
    files = await tracking.paths(run, start)
    folders = {path[: at.start()] for path in files for at in re.finditer("/", path)}
    tests = [path for path in (*files, *await tracking.changed_files(run)) if is_test_file(path)]
    by_name = {str(json_table(p / "package.json").get("name")): p for p in packages}
    needs = {p: [by_name[name] for name in _dependencies(p) if name in by_name] for p in packages}
    used = {dependency for dependencies in needs.values() for dependency in dependencies}

    loaded = _loaded_by([run.root / path for path in tests if re.search(JS, path)])
    # A member's tests need no more than what that member depends on.
    if not any(map(monorepos.node_members, tested)):
        starts = [p for p in packages if any(folder.is_relative_to(p) for folder in tested)]
        buildable = [p for p in _dependencies_first(starts, needs, set()) if p in buildable]

    chosen = []
    for package in buildable:
        outputs = [n for n in _outputs(package) if _relative(run, package / n) not in folders]
        if not outputs or _is_built_by(run.root, package, steps):
            continue
        manifest = json_table(package / "package.json")
        entry = json.dumps([manifest.get(key) for key in ("main", "module", "exports", "bin")])
        is_imported = package in used or {str(package), str(manifest.get("name"))} & loaded
        if (
            (is_imported and _mentions(entry, outputs))
            or _mentions(_scripts(package).get("test", ""), outputs)
            or any(f"{package / output}/" in loaded for output in outputs)
        ):
            chosen.append(package)
    return [
        (package, f"{monorepos.package_manager(package)} run build")
        for package in _dependencies_first(chosen, needs, set())
        if package in chosen
    ]


def _packages_around(root: Path, tested: set[Path]) -> list[Path]:
    """The tested packages, and the other members of their workspaces."""
    found = set()
    project = {root, *folders_above(root)}
    for folder in tested:
        ups = [up for up in (folder, *folder.parents) if up in project or up.is_relative_to(root)]
        with_manifest = [up for up in ups if (up / "package.json").is_file()]
        found.update(with_manifest[:1])
        for up in with_manifest:
            members = monorepos.node_members(up)
            if up == with_manifest[0] or with_manifest[0] in members:
                found.update(members)
    return sorted(found)


def _relative(run: Run, path: Path) -> str:
    return os.path.relpath(path, run.root)


def _scripts(package: Path) -> dict[str, str]:
    return package_scripts(text_of(package / "package.json"))


def _dependencies(package: Path) -> list[str]:
    manifest = json_table(package / "package.json")
    tables = [table for key, table in manifest.items() if key.lower().endswith("dependencies")]
    return [name for table in tables if isinstance(table, dict) for name in table]


def _outputs(package: Path) -> set[str]:
    """The names that the build's output folder may have."""
    text = text_of(package / "tsconfig.json") + _scripts(package)["build"]
    named = re.findall(r'(?i)out-?dir"?[:= ]\s*"?(?:\./)?(\w[\w.-]*)', text)
    return {*_OUTPUTS, *named}


def _mentions(text: str, outputs: list[str]) -> bool:
    """Whether the text holds a path in one of these folders."""
    names = "|".join(map(re.escape, outputs))
    return bool(re.search(rf"""(^|[\s"'=])(\./)?({names})/""", text))


def _loaded_by(tests: list[Path]) -> set[str]:
    """What the tests load, by themselves or through other files.

    That is the names of packages, paths, and each folder on those paths with a slash at its end.
    """
    loaded: set[str] = set()
    files = list(dict.fromkeys(tests))
    for file in islice(files, _MAX_READ_FILES):  # grows as imports turn up
        text = text_of(file)
        if re.search(r"""(join|resolve)\(.*["']dist["']""", text):
            loaded.update(f"{up}/dist/" for up in file.parents)
        loaded.update(re.findall(_PACKAGE_IMPORT, text))
        for name in re.findall(_RELATIVE_PATH, text):
            place = Path(os.path.normpath(file.parent / name))
            if str(place) not in loaded:
                loaded.update([str(place), *(f"{up}/" for up in (place, *place.parents))])
                spellings = (f"{place}{end}" for end in ("", ".js", ".ts", "/index.js"))
                files += [Path(p) for p in spellings if re.search(JS, p) and os.path.isfile(p)]
    return loaded


def _is_built_by(root: Path, package: Path, steps: list[Step]) -> bool:
    """Whether one of the command's steps runs the package's build."""
    build = _scripts(package)["build"].split()
    for step in steps:
        is_here = Path(os.path.normpath(root / step.folder)) == package
        is_script = step.words[0] in ("npm", "pnpm", "yarn") and "build" in step.words
        if is_script and (is_here or _FOR_ALL_MEMBERS & set(step.words)):
            return True
        if is_here and list(step.raw) == build:
            return True
    return False


def _dependencies_first(
    packages: list[Path], needs: dict[Path, list[Path]], seen: set[Path]
) -> Iterator[Path]:
    for package in packages:
        if package not in seen:
            seen.add(package)
            yield from _dependencies_first(needs[package], needs, seen)
            yield package
