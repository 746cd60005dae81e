"""Node: reads what V8 writes under NODE_V8_COVERAGE.

Its offsets are those of the text that ran, so a file counts only if that text had the file's
length. One that a runner or a build transformed is not measured.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from itertools import accumulate
from pathlib import Path
from urllib.parse import unquote, urlsplit

import msgspec
from msgspec import Raw, Struct

from reins.checks.coverage import braces
from reins.checks.coverage.changes import ChangedFile, Findings, Subject
from reins.checks.coverage.folder import DataFolder, read_plain_file, read_text
from reins.checks.files import is_test_file

_PLAIN = (".js", ".cjs", ".mjs")
SUFFIXES = (*_PLAIN, ".jsx", ".ts", ".cts", ".mts", ".tsx")

_HAS_OWN_COVERAGE = r"\b(c8|tap|borp|NODE_V8_COVERAGE)\b|-coverage\b|-permission\b"
_RUNS_ELSEWHERE = r"\b(jest|vitest|react-scripts|nyc|karma|playwright|cypress|wtr|bun|deno)\b"
_BUILD_SCRIPT = re.compile(r"build|compile|bundle|prepare|prepack")
_BUILT = re.compile(r"(^|/)(dist|build|out)/|[.-](min|bundle)\.")


class _Range(Struct, rename="camel"):
    start_offset: int
    end_offset: int
    count: int


class _Function(Struct):
    ranges: list[_Range]


class _Script(Struct):
    url: str
    functions: Raw


class _Report(Struct):
    result: list[_Script]


class _Package(Struct):
    name: str = ""
    scripts: dict[str, object] = {}


_Loads = dict[Path, set[bytes]]  # each script, with its functions as each process reported them


def variables(subject: Subject) -> dict[str, str]:
    if subject.command_has(_HAS_OWN_COVERAGE):
        return {}
    has_plain = any(file.path.endswith(_PLAIN) for file in subject.files)
    can_count = has_plain and not subject.command_has(_RUNS_ELSEWHERE)
    if can_count or any(_is_installed(subject, file) for file in subject.files):
        return {"REINS_MEASURE_NODE": "1"}
    return {}


def read(subject: Subject, folder: DataFolder) -> Findings:
    loads, is_complete = _read_reports(folder)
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
        may_be_built = has_build or any(map(_BUILD_SCRIPT.search, package.scripts))
        if can_count and file.path.endswith(_PLAIN) and (reports or not may_be_built):
            missed = _missed_lines(file, reports)
            if missed is not None and (is_complete or not missed):
                findings.unexercised[file.path] = missed
    return findings


def _read_reports(folder: DataFolder) -> tuple[_Loads, bool]:
    """The scripts that were loaded, and whether every process that began has reported."""
    loads: _Loads = defaultdict(set)
    names = folder.names()
    silent = {name.removeprefix("node-") for name in names if name.startswith("node-")}
    for name in names:
        if not name.startswith("coverage-"):
            continue
        try:
            report = msgspec.json.decode(folder.read(name), type=_Report)
        except msgspec.DecodeError:
            continue
        if name.endswith("-0.json"):  # the main thread's
            silent.discard(name.split("-")[1])
        for script in report.result:
            if script.url.startswith("file:"):
                path = folder.on_host(unquote(urlsplit(script.url).path))
                loads[path].add(bytes(script.functions))
    return dict(loads), not silent


def _missed_lines(file: ChangedFile, reports: set[bytes]) -> list[int] | None:
    """The changed statements that no process ran. None if another text ran under its name."""
    text = file.new.decode(errors="replace")
    starts = braces.changed_statements(text, braces.JAVASCRIPT, file.changed_lines())
    lines = text.split("\n")
    line_offsets = [0, *accumulate(_length(line) + 1 for line in lines)]
    numbers = sorted(starts)
    offsets = [line_offsets[n - 1] + _length(lines[n - 1][: starts[n]]) for n in numbers]
    missed, length = set(numbers), _length(text)
    for report in reports:
        functions = msgspec.json.decode(report, type=list[_Function])
        ranges = [each for function in functions for each in function.ranges]
        ranges.sort(key=lambda each: (each.start_offset, -each.end_offset))  # outermost first
        shift = length - ranges[0].end_offset
        if ranges[0].start_offset or shift not in (0, text.startswith("\ufeff")):
            return None
        counts = [0] * len(offsets)
        for each in ranges:
            low = bisect_left(offsets, each.start_offset + shift)
            high = bisect_left(offsets, each.end_offset + shift)
            counts[low:high] = [each.count] * (high - low)
        missed -= {number for number, count in zip(numbers, counts, strict=True) if count}
    return sorted(missed)


def _length(text: str) -> int:
    """As V8 counts: in UTF-16 units."""
    return len(text.encode("utf-16-le")) // 2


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


def _loaded_copies(subject: Subject, file: ChangedFile, loads: _Loads) -> dict[Path, Path]:
    """The loaded files at its place in an installed copy, each with that copy's folder."""
    folder, package = _package_of(subject, file)
    inner = (subject.root / file.path).relative_to(folder)
    ending = f"/node_modules/{package.name}/{inner.as_posix()}"
    return {
        path: path.parents[len(inner.parts) - 1]
        for path in loads
        if package.name and str(path).endswith(ending)
    }


def _replaces(installed: Path, package: Path, loads: _Loads) -> bool:
    """Whether the tests used an installed package instead of the project's, and not beside it.

    A test runner may itself depend on a release of the very package that it tests.
    """
    used = [path.relative_to(package) for path in loads if path.is_relative_to(package)]
    code = [path for path in used if "node_modules" not in path.parts]
    return not any((installed / p).exists() for p in code if not is_test_file(p.as_posix()))
