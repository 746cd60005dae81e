"""Go: has `go test` write a cover profile of the changed packages, and reads it."""

import posixpath
import re
from collections import defaultdict

from reins.checks.coverage import braces
from reins.checks.coverage.changes import ChangedFile, Findings, Subject
from reins.checks.coverage.folder import DataFolder, read_text
from reins.core.lazy import lazy_pattern

_BLOCK = lazy_pattern(r"^(.+):(\d+)\.(\d+),(\d+)\.(\d+) [1-9]\d* (\d+)$", re.MULTILINE)
_MODULE = lazy_pattern(r'^module\s+"?([\w./~-]+)', re.MULTILINE)
# GOFLAGS would reach a `go build` that a test starts, and the program would then print a warning.
_NOTICES_COVERAGE = lazy_pattern(r'"os/exec"|testscript|testenv|go/packages|icmd|gexec|CoverMode')

_Block = tuple[tuple[int, int], tuple[int, int]]  # the line and column of its start and its end


def variables(subject: Subject) -> dict[str, str]:
    verbs = [step.words[1:2] for step in subject.steps if step.words[:1] == ("go",)]
    # A second `go test` would overwrite the profile, and `go build` would instrument its program.
    if [verb for verb in verbs if verb != ("vet",)] != [("test",)]:
        return {}
    if subject.command_has(r" --?(cover|fuzz|bench|overlay)|GOFLAGS="):
        return {}
    tests = (path for path in subject.paths if path.endswith(".go") and "test" in path)
    if any(_NOTICES_COVERAGE.search(read_text(subject.root / path)) for path in tests):
        return {}
    names = filter(None, (_name_in_profile(subject, file) for file in subject.files))
    if packages := sorted(set(map(posixpath.dirname, names))):
        return {"REINS_MEASURE_GO": ",".join(packages)}
    return {}


def read(subject: Subject, folder: DataFolder) -> Findings:
    counts: dict[str, dict[_Block, int]] = defaultdict(lambda: defaultdict(int))
    for name, *numbers in _BLOCK.findall(folder.read("go-profile").decode(errors="replace")):
        line, column, end_line, end_column, count = map(int, numbers)
        counts[name][(line, column), (end_line, end_column)] += count
    findings = Findings()
    for file in subject.files:
        blocks = counts.get(_name_in_profile(subject, file))
        if blocks and b"\n//line " not in file.new:
            findings.unexercised[file.path] = _missed_lines(file, blocks)
        elif counts and not re.search(rb"\bfunc\b", file.new):
            findings.unexercised[file.path] = []
    return findings


def _name_in_profile(subject: Subject, file: ChangedFile) -> str:
    """The import path of the file's package, and then its name. Empty if it is in no module."""
    folder = subject.nearest(file.path, ["go.mod"])
    if folder and (module := _MODULE.search(read_text(folder / "go.mod"))):
        return f"{module[1]}/{(subject.root / file.path).relative_to(folder).as_posix()}"
    return ""


def _missed_lines(file: ChangedFile, counts: dict[_Block, int]) -> list[int]:
    text = file.new.decode("latin-1")  # columns count bytes
    starts = braces.changed_statements(text, braces.GO, file.changed_lines())
    on_line: dict[int, list[_Block]] = defaultdict(list)
    for block in counts:
        for line in range(block[0][0], block[1][0] + 1):
            on_line[line].append(block)
    missed = []
    for line, column in starts.items():
        blocks = [block for block in on_line[line] if block[0] <= (line, column + 1) < block[1]]
        if not blocks:  # it may be a function on one line
            blocks = [block for block in on_line[line] if block[0][0] == block[1][0]]
        if blocks and not any(counts[block] for block in blocks):
            missed.append(line)
    return missed
