"""All that an export is made from: a log, its subagents' logs, and what each task changed."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from reins.changes.undo import diff_of
from reins.core.errors import ReinsError
from reins.core.events import Began, Decided, Ended, Event, Events, Opened, Returned, every, latest
from reins.core.text import count, printable
from reins.frontends.exports.masking import MASK, Mask, keys_in
from reins.sessions.log import read_log
from reins.sessions.subagents import subagent_logs
from reins.workspace.places import project_state
from reins.workspace.snapshots import Snapshots

MAX_DIFF_CHARS = 500_000  # characters for each task


class Record(Struct, frozen=True):
    """A session, ready to export."""

    events: list[Event]
    subagents: dict[int, "Record"]  # by the seq of the event that started each
    diffs: dict[int, str] = {}  # by the seq of each task's start
    masked: int = 0  # how many different keys were taken out

    @property
    def opened(self) -> Opened:
        return latest(Opened, self.events[:1]) or Opened(0, "", "", "")

    @property
    def notice(self) -> str:
        """The sentence that tells the reader what was masked."""
        found = count(self.masked, "value") if self.masked else "none"
        return (
            f"Anything that looks like a key is shown as {MASK}: {found} here. "
            "A secret of another shape would remain, so read this before you share it."
        )


def load(path: Path, events: list[Event]) -> Record:
    """The session whose log is at `path`, with its keys masked."""
    subagents = _subagents(path, events)
    record = Record(events, subagents, asyncio.run(_diffs(events)))
    keys = keys_in(record)
    if not keys:
        return record
    return _mask_record(record, Mask(keys), len(keys))


def tasks_in(events: Events) -> Iterator[tuple[Began, int, int]]:
    """Each task's start, and the bounds of its events."""
    starts = [(event, index) for index, event in enumerate(events) if type(event) is Began]
    ends = [index for _, index in starts[1:]] + [len(events)]
    for (began, start), end in zip(starts, ends, strict=False):
        last = (index + 1 for index in range(start, end) if type(events[index]) is Ended)
        yield began, start, next(last, end)


def _subagents(path: Path, events: Events) -> dict[int, Record]:
    found = {}
    for seq, log in subagent_logs(path, events).items():
        theirs, _ = read_log(log)
        found[seq] = Record(theirs, _subagents(log, theirs))
    return found


def _mask_record(record: Record, mask: Mask, keys: int = 0) -> Record:
    return Record(
        [mask.event(event) for event in record.events],
        {seq: _mask_record(child, mask) for seq, child in record.subagents.items()},
        {seq: mask.text(diff) for seq, diff in record.diffs.items()},
        keys,
    )


async def _diffs(events: Events) -> dict[int, str]:
    opened = latest(Opened, events[:1])
    root = Path(opened.cwd if opened else "")
    store = project_state(root) / "snapshots"
    snapshots, diffs = Snapshots(root, store), {}
    try:
        for began, start, end in tasks_in(events):
            ended = latest(Ended, events[start:end])
            if ended and not ended.conclusion.changed_files:
                continue
            diff = None
            if store.exists():
                with suppress(ReinsError):  # old snapshots are pruned
                    diff = await diff_of(snapshots, events[start:end], whole_session=True)
            if diff is None:
                diff = _diff_from_log(events[start:end])
            diffs[began.seq] = _truncate(diff)
    finally:
        await snapshots.close()
    return diffs


def _diff_from_log(task: Events) -> str:
    """Join the diffs of a task's edits, for a log that comes without its snapshots."""
    edits = [result.outcome.diff.rstrip("\n") for result in every(Returned, task)]
    note = "# The snapshots are not here, so this has the edits only, not what commands changed."
    writers = [decided for decided in every(Decided, task) if not decided.decision.read_only]
    if any(decided.action.kind != "edit" for decided in writers):
        edits.insert(0, note)
    return "\n".join(filter(None, edits))


def _truncate(diff: str) -> str:
    if len(diff) > MAX_DIFF_CHARS:
        diff = diff[:MAX_DIFF_CHARS].rpartition("\n")[0] + "\n# Cut. `reins diff` prints it all."
    return printable(diff)
