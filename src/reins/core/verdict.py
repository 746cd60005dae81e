"""What a task's work is worth, read from the record alone.

The invariant: `verified` needs a direct run of the check that passed on the files as they are
now and, if the tests had changed by then, a second pass with the original ones. Nothing that the
model says is read here.
"""

import re
from typing import Literal

from msgspec import Struct

from reins.core.conversation import standing
from reins.core.errors import LIMITS, Stop
from reins.core.events import (
    Began,
    Checked,
    Decided,
    Events,
    Replied,
    Returned,
    Snapped,
    Undone,
    every,
    latest,
    this_task,
)
from reins.core.evidence import Basis, CheckRun, Source, Verdict
from reins.core.snapshots import Snapshot
from reins.core.text import printable, shorten

NOT_SHOWN_DONE = 3  # an exit code


class Check(Struct, frozen=True):
    command: str
    source: Source


class Finding(Struct, frozen=True):
    """All that the record says about one check."""

    verdict: Verdict
    check: Check | None = None
    now: CheckRun | None = None  # on the files as they are
    original: CheckRun | None = None  # on the same files, with the original tests
    before: CheckRun | None = None  # on the files that the task began with
    stale: CheckRun | None = None  # the last run, if files have changed since
    changed: bool = False  # whether the files differ from those that the task began with
    gap: str = ""  # why changes could not be tracked, if so

    @property
    def failed_before(self) -> bool:
        return self.before is not None and self.before.status == "failed"

    @property
    def old_failures(self) -> tuple[str, ...]:
        """The tests that fail now and did so before the task."""
        known = set(self.before.failures) if self.before else set()
        return tuple(name for name in self.now.failures if name in known) if self.now else ()

    @property
    def only_old_failures(self) -> bool:
        now, before = self.now, self.before
        if not (now and before and now.status == before.status == "failed"):
            return False
        if not now.failures:  # no names to go by, so it has to be the same complaint
            return _gist(now.output) == _gist(before.output)
        return len(self.old_failures) == len(now.failures) >= (now.failed or 0)


def _gist(output: str) -> str:
    """Without what differs from run to run: times, line numbers, ids and temporary names."""
    return re.sub(r"\b(?:tmp\w+|[^\W\d]*\d\w*)", "", output)


def attempt(events: Events) -> Events:
    """The latest task, without what a rewind or a new attempt took back."""
    return this_task(standing(events))


def runs_in(events: Events) -> list[CheckRun]:
    return [event.run for event in every(Checked, events)]


def alike(events: Events, tree: str | None) -> set[str]:
    """This version of the files, and those that differ from it only by checks' droppings."""
    if tree is None:
        return set()
    links = [{run.tree, run.left} for run in runs_in(events) if run.tree and run.left]
    trees = {tree}
    while more := [link for link in links if link & trees and link - trees]:
        trees.update(*more)
    return trees


def has_no_runner(run: CheckRun) -> bool:
    return run.status == "unfinished" and run.exit_code is not None


def acted_since(events: Events, run: CheckRun) -> bool:
    """Whether a call that can have effects was allowed after this run."""
    for event in reversed(events):
        if type(event) is Checked and event.run is run:
            break
        if (
            type(event) is Decided
            and event.decision.effect == "allow"
            and not event.decision.read_only
        ):
            return True
    return False


def find(
    events: Events,
    check: Check,
    files: Snapshot | None,  # as they are now; None for an agent that can change none
    start: Snapshot | None = None,
    *,
    allow_test_changes: bool = False,
) -> Finding:
    task = attempt(events)
    gap = (files.gap if files else "") or (start.gap if start else "")
    same = alike(events, files.tree) if files and not files.gap else set()
    at_start = alike(events, start.tree) if start else set()
    changed = not same & at_start

    runs = [run for run in runs_in(task) if run.command == check.command]
    fresh = [run for run in runs if (run.tree in same if same else not acted_since(task, run))]
    telling = [run for run in fresh if not run.indirect or run.status == "failed"]
    now = _last(telling, "current")
    if now and now.status == "unfinished":  # failing to run again does not cancel a failure
        known = _last([run for run in telling if run.status != "unfinished"], "current")
        now = known if known and known.status == "failed" else now
    original = _last(telling, "original_tests")

    finished = [
        r for r in runs_in(events) if r.command == check.command and r.status != "unfinished"
    ]
    before = _last(runs, "task_start") or _last(
        [r for r in finished if r.tree in at_start], "current"
    )
    outdated = [run for run in runs if run.status != "unfinished" and run not in fresh]
    stale = None if now and now.status != "unfinished" else _last(outdated, "current")

    verdict = _verdict(now, original, allow_test_changes)
    if gap and verdict == "verified":
        verdict = "not_run"
    return Finding(verdict, check, now, original, before if changed else None, stale, changed, gap)


def _last(runs: list[CheckRun], basis: Basis) -> CheckRun | None:
    return next((run for run in reversed(runs) if run.basis == basis), None)


def _verdict(now: CheckRun | None, original: CheckRun | None, allow_test_changes: bool) -> Verdict:
    if now is None or now.status in ("no_tests", "unfinished"):
        return "not_run"
    if now.status == "failed":
        return "failed"
    if allow_test_changes or not now.altered:
        return "verified"
    if original is None:
        return "not_run"  # a limit, or the policy, came between the two runs
    return "verified" if original.status == "passed" or original.all_new else "tests_changed"


def exit_code(events: Events, stop: Stop, finding: Finding, *, no_check: bool = False) -> int:
    if stop != "answered":
        return 4 if stop in LIMITS else {"error": 1, "interrupted": 130}.get(stop, NOT_SHOWN_DONE)
    if finding.verdict == "verified":
        return 0
    strict = finding.check is not None and finding.check.source == "declared" and not no_check
    contradicted = (
        finding.verdict == "failed"
        or (finding.verdict == "tests_changed" and finding.failed_before)
        or (finding.now is not None and finding.now.status == "no_tests")
    )
    return NOT_SHOWN_DONE if strict or contradicted or unapproved(events) else 0


def unapproved(events: Events) -> list[Returned]:
    """The calls of the model's last batch that were refused for want of approval."""
    results: list[Returned] = []
    for event in reversed(attempt(events)):
        if type(event) is Returned:
            results.append(event)
        elif type(event) is Replied and results:
            break
    return [result for result in reversed(results) if result.outcome.refused == "unapproved"]


def refusal_lines(events: Events) -> tuple[str, ...]:
    """For the footer: what the model wanted to do just before it answered, and could not."""
    refused = {result.call_id for result in unapproved(events)}
    wanted = [e.action for e in every(Decided, this_task(events)) if e.call.id in refused]
    names = (f"{a.tool} {shorten(a.command or a.path or a.subject, 200)}" for a in wanted)
    return tuple(printable(f"refused for want of approval: {name.strip()}") for name in names)


def current_verdict(
    events: Events, *, allow_test_changes: bool = False
) -> Verdict | Literal["stale", "no_check"]:
    """For a status line: the state of the task's check, going by the latest snapshot.

    stale: it ran, and files have changed since. no_check: nothing has run in this task.
    """
    task = this_task(events)
    began = latest(Began, task)
    declared = began.check if began else None
    runs = [run for run in runs_in(task) if declared in (None, run.command)]
    if not runs:
        return "no_check"
    snapped = latest(Snapped, events)
    undone = latest(Undone, task)
    if undone and not (snapped and snapped.seq > undone.seq):
        return "stale"
    # The model may have run several commands. The one that Reins ran, or the largest, speaks.
    main = max(reversed(runs), key=lambda r: (not r.call_id, (r.passed or 0) + (r.failed or 0)))
    check, files = Check(main.command, main.source), snapped.snapshot if snapped else None
    finding = find(task, check, files, allow_test_changes=allow_test_changes)
    return "stale" if finding.stale and not finding.now else finding.verdict
