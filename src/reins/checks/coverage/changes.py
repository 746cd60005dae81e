"""The changed source files of a task, with the lines of each that are new."""

import difflib
import re
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from reins.checks.commands.steps import Step

MAX_EXACT_DIFF = 2_000  # lines; beyond it, difflib may pass over those that are very common


class ChangedFile(Struct, frozen=True):
    path: str
    old: bytes | None  # when the task began
    new: bytes

    def changed_lines(self) -> set[int]:
        old, new = (self.old or b"").splitlines(), self.new.splitlines()
        head = _common_start(old, new)
        tail = _common_start(old[head:][::-1], new[head:][::-1])
        old, new = old[head : len(old) - tail], new[head : len(new) - tail]
        matcher = difflib.SequenceMatcher(None, old, new, autojunk=len(new) > MAX_EXACT_DIFF)
        return {
            head + index + 1
            for kind, _, _, start, end in matcher.get_opcodes()
            if kind != "equal"
            for index in range(start, end)
        }


class Subject(Struct, frozen=True):
    """What one language is asked to measure."""

    root: Path
    files: list[ChangedFile]
    paths: frozenset[str]  # every file of the project that is not ignored
    steps: list[Step]  # of the command

    def command_has(self, pattern: str) -> bool:
        """Whether a step of the command matches, as it was typed."""
        return any(re.search(pattern, " ".join(step.raw)) for step in self.steps)

    def nearest(self, path: str, names: Iterable[str]) -> Path | None:
        """The closest folder above a file, within the project, that holds one of these."""
        for folder in Path(path).parents:
            if any((folder / name).as_posix() in self.paths for name in names):
                return self.root / folder
        return None


class Findings(Struct):
    """What a run showed about the files of one language."""

    unexercised: dict[str, list[int]] = {}  # a file that was not measured is left out
    stale_copies: list[str] = []


def _common_start(old: list[bytes], new: list[bytes]) -> int:
    differing = (at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differing, min(len(old), len(new)))
