"""Python: writes the plan for `workspace/startup/reins_lines.py`, and reads its log."""

import ast
import os
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from reins.checks.coverage import python_copies
from reins.checks.coverage.changes import ChangedFile, Findings, Subject
from reins.checks.coverage.folder import DataFolder

_REPLACES_PATH = r"\bPYTHONPATH=(?!\S*\$[({]?PYTHONPATH)"
_SKIPS_STARTUP = r"\bpython[\d.]* (-\w+ )*-[a-zA-VYZ]*[ISE]\w* |\benv (-i|-u PYTHONPATH)|\bunset "


class Statement(Struct, frozen=True):
    """A simple statement, or the head of a compound one. It has run if any of its lines has."""

    first: int
    last: int
    is_jump: bool


def variables(subject: Subject) -> dict[str, str]:
    if any(re.search(r"[\t\n]", f"{subject.root}{file.path}") for file in subject.files):
        return {}
    rows = []
    for file in subject.files:
        statements = changed_statements(file) or []
        fields = (
            str(subject.root / file.path),
            python_copies.module_path(subject, file.path),
            " ".join(f"{each.first}-{each.last}" for each in statements),
            " ".join(str(each.first) for each in statements if each.is_jump),
        )
        rows.append("\t".join(fields))
    programs = []
    if subject.command_has(_REPLACES_PATH):
        named = {step.programs[0] for step in subject.steps if step.programs and not step.nested}
        programs = [name for name in named if re.fullmatch(r"[\w./-]*(py[\w.]+|uv|poetry)", name)]
    return {"REINS_MEASURE_PYTHON": "\n".join(rows), "REINS_MEASURE_PROGRAMS": " ".join(programs)}


def read(subject: Subject, folder: DataFolder) -> Findings:
    facts: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for row in os.fsdecode(folder.read("python-log")).split("\n"):
        fields = row.split("\t", 2)
        facts[tuple(fields[:2])].update(fields[2:])
    findings = Findings()
    if ("started",) not in facts:
        return findings
    is_blind = ("blind",) in facts or _may_start_unmeasured(subject)
    for index, file in enumerate(subject.files):
        number = str(index)
        namesakes = map(folder.on_host, facts["namesake", number])
        is_loaded = ("loaded", number) in facts
        if not is_loaded and any(python_copies.is_copy(subject, file, n) for n in namesakes):
            findings.stale_copies.append(file.path)
        elif (statements := changed_statements(file)) is not None:
            missed = [s.first for s in statements if str(s.first) not in facts["ran", number]]
            is_lost = ("lost", number) in facts or (("opened", number) in facts and not is_loaded)
            if not missed or not (is_blind or is_lost):
                findings.unexercised[file.path] = missed
    return findings


def _may_start_unmeasured(subject: Subject) -> bool:
    """Whether the command starts Python in a way that keeps sitecustomize.py from loading."""
    for step in subject.steps:
        is_restored = not step.nested and step.programs[:1] != ("env",)
        if re.search(_REPLACES_PATH, " ".join(step.raw)) and not is_restored:
            return True
    return subject.command_has(_SKIPS_STARTUP)


def changed_statements(file: ChangedFile) -> list[Statement] | None:
    """The executable statements that have a changed line. None if the file cannot be parsed."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(file.new)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    lines = file.new.splitlines()
    changed = {n for n in file.changed_lines() if lines[n - 1].lstrip()[:1] not in (b"", b"#")}
    merged: list[Statement] = []
    for each in sorted(_statements(tree), key=lambda statement: statement.first):
        if merged and each.first <= merged[-1].last:  # they share a line, as in `if a: b`
            merged[-1] = Statement(merged[-1].first, max(merged[-1].last, each.last), False)
        else:
            merged.append(each)
    return [each for each in merged if not changed.isdisjoint(range(each.first, each.last + 1))]


def _statements(tree: ast.Module) -> Iterator[Statement]:
    blocks = (ast.stmt, ast.ExceptHandler, ast.match_case)
    pending: list[ast.AST] = list(tree.body)
    for node in pending:
        children = list(ast.iter_child_nodes(node))
        inner = [child for child in children if isinstance(child, blocks)]
        head = [child for child in children if not isinstance(child, blocks)]
        if isinstance(node, ast.If) and _is_for_type_checkers(node.test):
            pending += node.orelse
            continue
        pending += inner
        if _does_nothing(node):
            continue
        parts = [node]
        if inner:
            parts = [part for child in head for part in ast.walk(child)]
        starts = [getattr(part, "lineno", 0) for part in (node, *parts)]
        ends = [getattr(part, "end_lineno", 0) for part in parts]
        is_jump = isinstance(node, ast.Break | ast.Continue | ast.Pass)
        yield Statement(min(filter(None, starts)), max(starts + ends), is_jump)


def _is_for_type_checkers(test: ast.expr) -> bool:
    return "TYPE_CHECKING" in (getattr(test, "id", ""), getattr(test, "attr", ""))


def _does_nothing(node: ast.AST) -> bool:
    if isinstance(node, ast.Expr):
        return isinstance(node.value, ast.Constant)  # a docstring, or `...`
    if isinstance(node, ast.AnnAssign):
        return node.value is None
    return isinstance(node, ast.Global | ast.Nonlocal | ast.Try | ast.TryStar)
