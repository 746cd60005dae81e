"""Remembers how long a project's tests take, so that the next task can plan its check.

These are hints and never evidence: a file that is lost or damaged costs only time.
"""

import hashlib
import os
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
from msgspec import Meta, Struct

from reins.core.evidence import CheckRun
from reins.core.finding import HANG_MARGIN
from reins.core.lazy import LazyModule
from reins.workspace.places import project_state

if TYPE_CHECKING:
    import statistics
else:
    statistics = LazyModule("statistics")

FORMAT = 1
MAX_AGE = 7 * 24 * 3_600  # seconds. After that, a suite that once overran gets another chance
# The guess for a test file that has never run.
SECONDS_A_FILE, SECONDS_A_BYTE = 0.1, 0.0001
MIN_SAMPLES = 5  # files that must have run before the guess is scaled to the project

Seconds = Annotated[float, Meta(ge=0, le=1e7)]


class Durations(Struct):
    """What is known of one command's running time. 0 stands for not known."""

    format: int = 0
    suite: Seconds = 0.0  # of its last run to the end
    at_least: Seconds = 0.0  # of a later run that did not get there
    measured_at: float = 0.0  # when one of those two was set, in Unix time
    files: dict[str, Seconds] = {}

    def learn(self, result: CheckRun) -> None:
        """Take in a run of the whole suite."""
        if _ran_to_the_end(result):
            self.suite, self.at_least, self.measured_at = result.seconds, 0.0, time.time()
        elif result.seconds > max(self.suite, self.at_least):
            self.suite, self.at_least, self.measured_at = 0.0, result.seconds, time.time()

    def learn_from_record(self, runs: Iterable[CheckRun]) -> None:
        """Take in a session's runs of this command, oldest first."""
        for result in runs:
            was_a_hang = 0 < self.suite <= result.seconds * HANG_MARGIN
            if not result.selection and (_ran_to_the_end(result) or not was_a_hang):
                self.learn(result)

    def share_out(self, seconds: float, files: Sequence[str], sizes: Mapping[str, int]) -> None:
        """Divide the time of one run among its files, in the proportions that were expected."""
        expected = self.expected(sizes)
        total = sum(expected[path] for path in files)
        self.files |= {path: round(seconds * expected[path] / total, 3) for path in files}

    def expected(self, sizes: Mapping[str, int]) -> dict[str, float]:
        """Seconds for each test file: as remembered, or else by its size. None is 0."""
        guesses = {path: SECONDS_A_FILE + size * SECONDS_A_BYTE for path, size in sizes.items()}
        ratios = [self.files[path] / guess for path, guess in guesses.items() if path in self.files]
        scale = 1.0
        if whole := self.suite or self.at_least:
            scale = whole / (sum(guesses.values()) or 1)
        if len(ratios) >= MIN_SAMPLES and not self.suite:
            scale = statistics.median(ratios)
        return {
            path: max(self.files.get(path, guess * scale), 0.001) for path, guess in guesses.items()
        }


def load(root: Path, command: str) -> Durations:
    """What is remembered of this command in this project."""
    try:
        known = msgspec.json.decode(_path(root, command).read_bytes(), type=Durations)
    except (OSError, ValueError, msgspec.DecodeError):
        return Durations(FORMAT)
    if known.format != FORMAT:
        return Durations(FORMAT)
    if time.time() - known.measured_at > MAX_AGE:
        known.at_least = 0.0
    return known


def save(root: Path, command: str, known: Durations) -> None:
    """Replace what is remembered. If two sessions do so at once, one's file stands, whole."""
    path = _path(root, command)
    with suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            try:
                file.write(msgspec.json.encode(known))
                file.flush()
                os.replace(file.name, path)
            finally:
                Path(file.name).unlink(missing_ok=True)


def remember(root: Path, result: CheckRun) -> None:
    """Keep the duration of a run, if it took the whole suite to its end."""
    if _ran_to_the_end(result) and not result.selection:
        known = load(root, result.command)
        known.learn(result)
        save(root, result.command, known)


def _ran_to_the_end(result: CheckRun) -> bool:
    """Whether its time is the suite's. One that failed to compile, say, was over much sooner."""
    if result.status == "failed":
        return result.passed is not None and not (result.incomplete or result.unloaded)
    return result.status == "passed"


def _path(root: Path, command: str) -> Path:
    name = hashlib.sha256(command.encode(errors="replace")).hexdigest()[:16]
    return project_state(root) / "durations" / f"{name}.json"
