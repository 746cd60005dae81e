"""Recognises builds, type checks, linters and format checks, and reads their complaints.

To support another tool, add its pattern to `_GATES`, and a word of it to `MIGHT_CHECK`.
"""

import os
import re
from collections import Counter
from pathlib import Path

from reins.checks.commands.observed import is_computed
from reins.checks.commands.steps import Step
from reins.checks.runners import runner_for

MAX_COMPLAINTS = 5_000

# The name of a script or a make target that only builds or checks.
_TASK = (
    r"(?![\w:-]*(fix|watch|write|dev|serve|deploy|publish|release|push|install|clean|docker))"
    r"([\w-]+[:_-])?(build|compile|lint|eslint|vet|types?|type-?check|tsc|mypy|check)([:_-]\S+)?"
)
_CHECKING = r"(?=.* (--check|--check-only|--diff|--list-different|--dry-run|--verify-no-changes)\b)"
# How each command starts, once launchers such as `npx` and `python -m` are taken off.
_GATES = (
    r"mypy|(based)?pyright|pyrefly check|ty check|flake8|pylint|pyflakes|pycodestyle|lint-imports",
    r"ruff check|compileall|py_compile",
    rf"(ruff format|black|isort|prettier|cargo fmt|rustfmt|clang-format|dotnet format){_CHECKING}",
    r"prettier(?=.* -[cl]\b)|(vue-)?tsc|eslint|oxlint|stylelint|xo|standard|biome (check|lint|ci)",
    r"cargo( \+\S+)? (build|check|clippy)|go (build|vet)|golangci-lint run|staticcheck",
    r"cmake --build|ninja|meson compile|dotnet build|shellcheck|rubocop|phpstan|psalm|phpcs",
    r"mvnw?( -\S+)* (test-)?compile|gradlew?( -\S+)* (assemble|classes|compile\w+)",
    rf"(npm|pnpm|yarn)( (--filter|-F|-w|--workspace|-C|--dir|workspace) \S+| -\S+)*( run)? {_TASK}",
    rf"g?make( (-C \S+|-j \d+|-\S+|\w+=\S*))*( (all|{_TASK}))*$",
)
# With one of these it changes files, never ends, or checks nothing.
_NOT_A_GATE = (
    r"--(fix|unsafe-fixes|write|apply|watch|init|install-types|add-noqa|autocorrect\S*|help|version"
    r"|just-print)|-[hV]"
)
_WRITING_FLAGS = {"make": "-n", "tsc": "-w", "prettier": "-w", "rubocop": "-a -A"}
_RUNS_A_TARGET = ("install", "clean", "test", "deploy")

_FILE = r"[\w./@-]+\.[A-Za-z]\w{0,5}\b"
_COMPLAINT = rf"{_FILE}|(?i:\b(error|warning)\b)|^[A-Z]+\d{{3,}}\b"
# Source lines, progress and totals differ between runs although no complaint is new.
_NOT_A_COMPLAINT = (
    r"^\s*\d*\s*[|│]|^\s*>? ?\d+ [| ]|^\s*(> |\$ |\[ *\d+(%|/\d+)\]|(Compiling|Checking|Building) )"
    r"|\b\d+ (previous )?(errors?|problems?|warnings?|files?|issues?|offenses?)\b|^npm (error|ERR!)"
    r"|^g?make(\[\d+\])?: "
)


def is_gate(step: Step, root: Path) -> bool:
    """Whether a step only builds or checks the workspace at `root`, and so can be run again."""
    line = " ".join(word.replace(" ", "_") for word in step.words)
    if runner_for(step.words) or not any(re.match(rf"(?:{g})(?= |$)", line) for g in _GATES):
        return False
    writing = _WRITING_FLAGS.get(step.words[0], "").split()
    for word in step.words[1:]:
        if re.fullmatch(_NOT_A_GATE, word) or word in writing or word in _RUNS_A_TARGET:
            return False
    if any(map(is_computed, step.raw)):
        return False
    return os.path.isdir(step.folder) and Path(os.path.realpath(step.folder)).is_relative_to(root)


def complaints_in(output: str) -> tuple[str, ...]:
    """The lines that name a fault, without numbers, so that they survive an edit further up.

    A repeated line is counted, so one more fault of the same kind in the same file is new.
    """
    lines = [line[:300] for line in output.splitlines()]
    lines = [line for line in lines if line.strip() and not re.search(_NOT_A_COMPLAINT, line)]
    times: Counter[str] = Counter()
    complaints = []
    for line in [line for line in lines if re.search(_COMPLAINT, line)] or lines:
        text = " ".join(re.sub(r"(?<![A-Za-z\d])[:(,]?\d[\d.,:)]*|:\d+", "", line).split())
        times[text] += 1
        complaints.append(text if times[text] == 1 else f"{text} (#{times[text]})")
    return tuple(complaints[:MAX_COMPLAINTS])
