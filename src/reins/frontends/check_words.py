"""How every front end words one run of a check or gate, and whether it is good or bad news."""

from typing import Literal

from reins.core.evidence import Basis, Challenge, CheckRun
from reins.core.text import count, shorten

Tone = Literal["", "good", "bad", "warn"]

_BASES: dict[Basis, str] = {
    "current": "",
    "failing_tests": "",
    "original_tests": " with the original tests",
    "original_code": " on the code before the change",
    "task_start": " on the files before the change",
}


def setting_of(run: CheckRun) -> str:
    """On which files it ran, and which part of it, as words to put after its command or status."""
    words, size = _BASES[run.basis], len(run.selection)
    if run.basis == "failing_tests":
        return ", only what failed, again"
    if run.scope == "related":
        return f"{words}, only the {size:,} related of {count(run.suite_files, 'test file')}"
    if size:
        words += f", only {shorten(run.selection[0], 60)}"
    if size > 1:
        words += f" and {size - 1:,} more"
    return words


def news_of(challenge: Challenge) -> str:
    """What came of the referee's work, as words to put after "referee"."""
    if challenge.discarded:
        return f"has no tests that count: {challenge.discarded}"
    tests, files = count(challenge.total, "test"), shorten(", ".join(challenge.files), 120)
    return f"wrote {tests} in {files} · {len(challenge.failing):,} failing before the change"


def status_of(run: CheckRun) -> str:
    return run.status.replace("_", " ")


def tone_of(run: CheckRun) -> Tone:
    """A run on the old code says nothing for or against the work by itself."""
    if run.basis in ("original_code", "task_start"):
        return ""
    if run.status == "passed":
        return "good"
    if run.status == "failed" and run.basis != "original_tests":
        return "bad"
    return "warn"
