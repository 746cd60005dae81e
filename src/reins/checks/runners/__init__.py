"""Everything that Reins knows about test runners. To support another, add a row to a table here.

Patterns are kept as text and compiled on first use, so the tables cost nothing to load.
"""

import re
from collections.abc import Sequence

from reins.checks.runners import c, dotnet, go, javascript, jvm, perl, php, python, ruby, rust
from reins.checks.runners.rows import NEVER, Format, Runner

__all__ = [
    "BLOCKED_BY_SANDBOX",
    "IDLE_FOR_ALL",
    "NEVER",
    "NOT_INSTALLED",
    "RUNNERS",
    "Format",
    "Runner",
    "is_runner_config",
    "runner_for",
]

_TABLES = (python, javascript, go, rust, c, jvm, ruby, php, perl, dotnet)
RUNNERS: tuple[Runner, ...] = tuple(runner for table in _TABLES for runner in table.RUNNERS)

_CONFIG_FILES = f"(^|/)({'|'.join(runner.config_files for runner in RUNNERS)})$"
# Flags with which a run of any runner proves nothing.
IDLE_FOR_ALL = "-h --help --version --watch"
# The shell's or Python's way of saying that the runner itself is not there.
NOT_INSTALLED = (
    r"\A.*: No module named '?(pytest|tox|coverage)'?$|^\S*python[\d.]*: No module named \w+$"
    r"|^error: Failed to spawn"
)
# What a program says when it is denied a write or the network by the sandbox.
BLOCKED_BY_SANDBOX = (
    r"^.*(?:[Rr]ead-only file system|[Nn]etwork is unreachable|ENETUNREACH|EAI_AGAIN"
    r"|failure in name resolution|Could not resolve host).*"
)


def runner_for(words: Sequence[str]) -> tuple[Runner, list[str]] | None:
    """The runner that a step's words start, and the words that follow its name."""
    line = " ".join(word.replace(" ", "_") for word in words)
    for runner in RUNNERS:
        if found := re.match(rf"(?:{runner.invoked})(?= |$)", line):
            return runner, list(words[found[0].count(" ") + 1 :])
    return None


def is_runner_config(path: str) -> bool:
    """Whether a file of this name decides what some runner runs."""
    return bool(re.search(_CONFIG_FILES, path))
