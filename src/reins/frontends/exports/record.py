"""All that an export is made from: a log, its subagents' logs, and what each task changed."""

import asyncio
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from reins.core.errors import UsageError
from reins.core.events import Event, Events, Opened, latest
from reins.evals.results import DIFF, GRADE, Status, read_results
from reins.frontends.exports.changes import diffs_of
from reins.frontends.exports.diffs import Diff
from reins.frontends.exports.masking import masked, notice
from reins.sessions.log import LOG_NAME, read_log
from reins.sessions.subagents import subagent_logs

_RUN_DEPTH = 4  # of a run's folder in an eval's: runs/CONFIG/TASK/REPEAT


class Grade(Struct, frozen=True):
    """What an eval made of a run. The agent never saw it, so it is not in the log."""

    status: Status
    reason: str
    output: str  # of the grading check


class Record(Struct, frozen=True):
    """A session, ready to export."""

    events: list[Event]
    subagents: dict[int, "Record"]  # by the seq of the event that started each
    diffs: dict[int, Diff] = {}  # by the seq of each task's start
    grade: Grade | None = None
    masked: int = 0  # how many different secrets were taken out

    @property
    def opened(self) -> Opened:
        return latest(Opened, self.events[:1]) or Opened(0, "", "", "")

    @property
    def notice(self) -> str:
        return notice(self.masked)


def load(path: Path, events: list[Event]) -> Record:
    """The session whose log is at `path`, with its secrets masked."""
    path = path.resolve()
    grade = _grade(path)
    saved = _read_beside(path, DIFF) if grade else None  # an eval keeps no snapshots
    diffs = asyncio.run(diffs_of(events, saved))
    record, secrets = masked(Record(events, _subagents(path, events), diffs, grade))
    return replace(record, masked=secrets)


def _subagents(path: Path, events: Events) -> dict[int, Record]:
    found = {}
    for seq, log in subagent_logs(path, events).items():
        theirs, _ = read_log(log)
        found[seq] = Record(theirs, _subagents(log, theirs))
    return found


def _grade(log: Path) -> Grade | None:
    """The grade of the run, if its log lies in an eval's folder."""
    if log.name != LOG_NAME or len(log.parents) <= _RUN_DEPTH:
        return None
    with suppress(UsageError, OSError):
        results = read_results(log.parents[_RUN_DEPTH])
        for line in reversed(results.lines):
            if results.folder / line.folder == log.parent:
                return Grade(line.status, line.reason, _read_beside(log, GRADE) or "")
    return None


def _read_beside(log: Path, name: str) -> str | None:
    """The folder may be a stranger's, so a link in it is not followed."""
    path = log.with_name(name)
    if path.is_symlink() or not path.is_file():
        return None
    return path.read_bytes().decode(errors="replace")
