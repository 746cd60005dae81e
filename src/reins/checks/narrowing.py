"""Rewrites a check's command so that it runs only some test files, or only some named tests."""

from collections.abc import Sequence
from pathlib import Path


def to_files(root: Path, command: str, files: Sequence[str]) -> str | None:
    """A line that runs only these test files of `command`. None if its runner cannot be told so."""
    return None


def to_tests(root: Path, command: str, failures: Sequence[str]) -> str | None:
    """A line that runs only these tests, named as a report of `command` named its failures."""
    return None
