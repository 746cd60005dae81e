"""Node: reads what V8 writes under NODE_V8_COVERAGE.

Its offsets are those of the text that ran, so a file counts only if that text had the file's
length. One that a loader or a build transformed counts only through a source map.
"""

from itertools import accumulate
from pathlib import Path

import msgspec
from msgspec import Struct

from reins.checks.coverage import braces, source_maps, v8
from reins.checks.coverage.changes import ChangedFile, Findings, Subject
from reins.checks.coverage.folder import DataFolder, read_plain_file, read_text
from reins.checks.files import is_test_file
from reins.core.lazy import lazy_pattern

_PLAIN = (".js", ".cjs", ".mjs")
_HAS_OWN_COVERAGE = r"\b(c8|tap|borp|NODE_V8_COVERAGE)\b|-coverage\b|-permission\b"
_RUNS_ELSEWHERE = r"\b(jest|vitest|react-scripts|nyc|karma|playwright|cypress|wtr|bun|deno)\b"
_BUILD_SCRIPT = lazy_pattern(r"build|compile|bundle|prepare|prepack")
_BUILT = lazy_pattern(r"(^|/)(dist|build|out)/|[.-](min|bundle)\.")


class _Package(Struct):
    name: str = ""
    scripts: dict[str, object] = {}


def variables(subject: Subject) -> dict[str, str]:
    if subject.command_has(_HAS_OWN_COVERAGE):
        return {}
    can_count = not subject.command_has(_RUNS_ELSEWHERE)
    if can_count or any(_is_installed(subject, file) for file in subject.files):
        return {"REINS_MEASURE_NODE": "1"}
    return {}


def read(subject: Subject, folder: DataFolder) -> Findings:
    recording = v8.read(folder, {subject.root / file.path for file in subject.files})
    loads = recording.loads
    inside = [path for path in loads if path.is_relative_to(subject.root)]
    own = {path.relative_to(subject.root).as_posix() for path in inside}
    own = {path for path in own if "node_modules/" not in path}
    can_count = bool(own) and not subject.command_has(_RUNS_ELSEWHERE)
    has_build = any(path not in subject.paths or _BUILT.search(path) for path in own)
    findings = Findings()
    for file in subject.files:
        reports = loads.get(subject.root / file.path, set())
        folder_of_package, package = _package_of(subject, file)
        copies = _loaded_copies(subject, file, loads)
        equal = [copy for copy in copies if read_plain_file(copy) == file.new]
        reports = reports.union(*(loads[copy] for copy in equal))
        if not reports and any(_replaces(copies[c], folder_of_package, loads) for c in copies):
            findings.stale_copies.append(file.path)
            continue
        source = subject.root / file.path
        built = recording.built.get(source, [])
        if any(script.path == source for script in built):  # a loader transformed it
            reports = reports.difference(*(script.loads for script in built))
        may_be_built = has_build or any(map(_BUILD_SCRIPT.search, package.scripts))
        is_as_written = file.path.endswith(_PLAIN) and (reports or not may_be_built)
        is_current = all(source_maps.is_current(script, source, file.new) for script in built)
        if can_count and is_current and (built or is_as_written):
            missed = _missed_lines(file, reports, built)
            if missed is not None and (recording.is_complete or not missed):
                findings.unexercised[file.path] = missed
    return findings


def _missed_lines(file: ChangedFile, loads: set[bytes], built: list[v8.Built]) -> list[int] | None:
    """The changed statements that no process ran. None if an unknown text ran in their place."""
    text = file.new.decode(errors="replace")
    starts = braces.changed_statements(text, braces.JAVASCRIPT, file.changed_lines())
    lines = text.split("\n")
    starts = {line: v8.length(lines[line - 1][:column]) for line, column in starts.items()}
    ran: list[set[int] | None] = []
    executable = set()
    for script in built:
        places = source_maps.offsets(script, starts)
        executable |= {line for _, line in places}  # a type, say, has no place in what ran
        ran += [v8.lines_run(load, places, script.size) for load in script.loads]
    if loads or not built:
        executable = set(starts)
        line_offsets = [0, *accumulate(v8.length(line) + 1 for line in lines)]
        places = sorted((line_offsets[line - 1] + column, line) for line, column in starts.items())
        has_mark = text.startswith("\ufeff")
        ran += [v8.lines_run(load, places, v8.length(text), has_mark) for load in loads]
    if None in ran:
        return None
    return sorted(executable.difference(*filter(None, ran)))


def _package_of(subject: Subject, file: ChangedFile) -> tuple[Path, _Package]:
    folder = subject.nearest(file.path, ["package.json"]) or subject.root
    try:
        return folder, msgspec.json.decode(read_text(folder / "package.json"), type=_Package)
    except msgspec.DecodeError:
        return folder, _Package()


def _is_installed(subject: Subject, file: ChangedFile) -> bool:
    """Whether the root's node_modules has a copy of the file's package, rather than a link."""
    folder, package = _package_of(subject, file)
    installed = subject.root / "node_modules" / package.name
    return bool(package.name) and installed.is_dir() and not installed.samefile(folder)


def _loaded_copies(subject: Subject, file: ChangedFile, loads: v8.Loads) -> dict[Path, Path]:
    """The loaded files at its place in an installed copy, each with that copy's folder."""
    folder, package = _package_of(subject, file)
    inner = (subject.root / file.path).relative_to(folder)
    ending = f"/node_modules/{package.name}/{inner.as_posix()}"
    return {
        path: path.parents[len(inner.parts) - 1]
        for path in loads
        if package.name and str(path).endswith(ending)
    }


def _replaces(installed: Path, package: Path, loads: v8.Loads) -> bool:
    """Whether the tests used an installed package instead of the project's, and not beside it.

    A test runner may itself depend on a release of the very package that it tests.
    """
    used = [path.relative_to(package) for path in loads if path.is_relative_to(package)]
    code = [path for path in used if "node_modules" not in path.parts]
    return not any((installed / p).exists() for p in code if not is_test_file(p.as_posix()))
