"""Puts back the parts of a repair that the check does not need.

A small model that is asked for a corrected file also drops its docstring, or tidies other lines.
"""

from collections.abc import Mapping

from reins import checks
from reins.core.errors import Halt
from reins.core.evidence import CheckRun
from reins.dispatch import propose
from reins.run import Run
from reins.strategies.guided import hunks
from reins.strategies.guided.hunks import Part

MAX_TRIALS = 6  # runs of the check


def text_of(run: Run, path: str) -> str | None:
    """The text of a file that Read has shown, with plain line ends. None if it is not UTF-8."""
    try:
        return (run.root / path).read_bytes().decode("utf-8-sig").replace("\r\n", "\n")
    except (OSError, UnicodeDecodeError):
        return None


async def trim(run: Run, originals: Mapping[str, str | None], best: CheckRun) -> int:
    """Leave the least of the repair that does as well as `best`, the run on all of it.

    `originals` are the texts of the files before it. Returns how many parts were put back.
    """
    before, after = {}, {}
    for path, old in originals.items():
        new = text_of(run, path)
        if old is not None and new is not None:
            before[path], after[path] = old, new
    parts = kept = hunks.parts_of(before, after)
    cosmetic = [part for part in parts if all(hunk.is_cosmetic for hunk in part)]
    trials = [[part] for part in parts if part not in cosmetic]
    if len(trials) == 1:  # it is the fix, unless that lies in what only seems cosmetic
        trials = []
    if cosmetic:
        trials.insert(0, cosmetic)
    if len(cosmetic) > 1:
        trials += [[part] for part in cosmetic]

    files, runs = _Files(run, before, after), 0
    try:
        for needless in trials:
            rest = [part for part in kept if part not in needless]
            if not rest or rest == kept or runs == MAX_TRIALS:
                continue
            if not await files.write(rest):
                break
            runs += 1
            if _is_as_good(await checks.check_now(run), best):
                kept = rest
    finally:  # an interrupt or the time limit must not leave a trial in place of the repair
        is_restored = await files.write(kept)
    if not is_restored:
        raise Halt("blocked", "BLOCKED: guided mode could not put its repair back after a trial.")
    return len(parts) - len(kept)


def _is_as_good(trial: CheckRun | None, best: CheckRun) -> bool:
    """Whether as many tests pass, and no other fails."""
    if trial is None or (trial.passed or 0) < (best.passed or 0):
        return False
    if trial.status == "failed" and trial.failures and not trial.incomplete:
        return set(trial.failures) <= set(best.failures)
    return trial.status == "passed"


class _Files:
    """Writes versions of the repaired files, through the tools."""

    def __init__(self, run: Run, before: Mapping[str, str], now: Mapping[str, str]) -> None:
        self._run, self._before, self._now = run, before, dict(now)

    async def write(self, parts: list[Part]) -> bool:
        """Make the files hold just these parts of the repair. Return whether that worked."""
        for path, original in self._before.items():
            text = hunks.text_with(parts, path, original)
            if text == self._now[path]:
                continue
            old, new = hunks.smallest_edit(self._now[path], text)
            tool, change = "Edit", {"old_string": old, "new_string": new}
            if not old or "Edit" not in self._run.tools:
                tool, change = "Write", {"content": text}
            if (await propose(self._run, tool, {"file_path": path, **change})).is_error:
                return False
            self._now[path] = text
        return True
