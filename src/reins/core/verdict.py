"""Works out a task's verdict and exit code from the session's events alone.

The invariant: `verified` needs a direct run of the check that passed on the files as they are
now and, if the tests had changed by then, a second pass with the original ones. Nothing that the
model says is read here.
"""

import re
from typing import Literal

from msgspec import Struct

from reins.core.conversation import events_in_effect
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

EXIT_NOT_VERIFIED = 3  # the exit code of a task that ended without showing that its work is done


class Check(Struct, frozen=True):
    """A command that tests the work, and where it came from."""

    command: str
    source: Source


class Finding(Struct, frozen=True):
    """The verdict on one check, with the recorded runs that it rests on."""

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
        if self.before is None or self.now is None:
            return ()
        known = set(self.before.failures)
        return tuple(name for name in self.now.failures if name in known)

    @property
    def only_old_failures(self) -> bool:
        """Whether the check fails only in the ways that it did before the task."""
        now, before = self.now, self.before
        if not (now and before and now.status == before.status == "failed"):
            return False
        if not now.failures:  # no names to go by, so it has to be the same complaint
            return _normalise_output(now.output) == _normalise_output(before.output)
        return len(self.old_failures) == len(now.failures) >= (now.failed or 0)


def _normalise_output(output: str) -> str:
    """Remove what differs from run to run: times, line numbers, ids and temporary names."""
    return re.sub(r"\b(?:tmp\w+|[^\W\d]*\d\w*)", "", output)


def current_attempt(events: Events) -> Events:
    """The latest task's events, without those that a rewind or a new attempt took back."""
    return this_task(events_in_effect(events))


def runs_in(events: Events) -> list[CheckRun]:
    """The check runs that these events record, oldest first."""
    return [event.run for event in every(Checked, events)]


def equivalent_trees(events: Events, tree: str | None) -> set[str]:
    """The hash `tree`, and those of the versions that differ from it only by checks' artifacts."""
    if tree is None:
        return set()
    links = [{run.tree, run.left} for run in runs_in(events) if run.tree and run.left]
    trees = {tree}
    while more := [link for link in links if link & trees and link - trees]:
        trees.update(*more)
    return trees


def has_no_runner(run: CheckRun) -> bool:
    """Whether the command exited without testing anything, as when its runner is missing."""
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
    """Pick out the recorded runs of `check` that bear on `files`, and give the verdict.

    `start` is the snapshot from the beginning of the task.
    """
    task = current_attempt(events)
    gap, same, at_start = "", set[str](), set[str]()
    if files and files.gap:
        gap = files.gap
    elif files:
        same = equivalent_trees(events, files.tree)
    if start:
        gap = gap or start.gap
        at_start = equivalent_trees(events, start.tree)
    changed = same.isdisjoint(at_start)

    runs = [run for run in runs_in(task) if run.command == check.command]
    if same:
        fresh = [run for run in runs if run.tree in same]
    else:  # with no snapshot to compare, a run holds until the next call with effects
        fresh = [run for run in runs if not acted_since(task, run)]
    trusted = [run for run in fresh if not run.indirect or run.status == "failed"]
    now = _last_run(trusted, "current")
    if now and now.status == "unfinished":  # failing to run again does not cancel a failure
        known = _last_run([run for run in trusted if run.status != "unfinished"], "current")
        if known and known.status == "failed":
            now = known
    original = _last_run(trusted, "original_tests")

    before = None
    if changed:
        finished = [
            r for r in runs_in(events) if r.command == check.command and r.status != "unfinished"
        ]
        on_start_files = [run for run in finished if run.tree in at_start]
        before = _last_run(runs, "task_start") or _last_run(on_start_files, "current")
    stale = None
    if now is None or now.status == "unfinished":
        outdated = [run for run in runs if run.status != "unfinished" and run not in fresh]
        stale = _last_run(outdated, "current")

    verdict = _verdict(now, original, allow_test_changes)
    if gap and verdict == "verified":
        verdict = "not_run"
    return Finding(verdict, check, now, original, before, stale, changed, gap)


def _last_run(runs: list[CheckRun], basis: Basis) -> CheckRun | None:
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
    if original.status == "passed" or original.all_new:
        return "verified"
    return "tests_changed"


def exit_code(events: Events, stop: Stop, finding: Finding, *, no_check: bool = False) -> int:
    """The exit code for a task that ended with `stop`.

    An answer that is not verified still exits 0, unless the user declared a check, the check
    contradicts it, or the model's last calls lacked approval.
    """
    if stop in LIMITS:
        return 4
    if stop != "answered":
        return {"error": 1, "interrupted": 130}.get(stop, EXIT_NOT_VERIFIED)
    if finding.verdict == "verified":
        return 0
    strict = finding.check is not None and finding.check.source == "declared" and not no_check
    contradicted = (
        finding.verdict == "failed"
        or (finding.verdict == "tests_changed" and finding.failed_before)
        or (finding.now is not None and finding.now.status == "no_tests")
    )
    if strict or contradicted or unapproved_calls(events):
        return EXIT_NOT_VERIFIED
    return 0


def unapproved_calls(events: Events) -> list[Returned]:
    """The calls of the model's last batch that were refused for want of approval."""
    results: list[Returned] = []
    for event in reversed(current_attempt(events)):
        if type(event) is Returned:
            results.append(event)
        elif type(event) is Replied and results:
            break
    return [result for result in reversed(results) if result.outcome.refused == "unapproved"]


def refusal_lines(events: Events) -> tuple[str, ...]:
    """For the footer: what the model wanted to do just before it answered, and could not."""
    refused = {result.call_id for result in unapproved_calls(events)}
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
    # Of several commands, go by the one that Reins ran, or else the one with the most tests.
    main = max(reversed(runs), key=lambda r: (not r.call_id, (r.passed or 0) + (r.failed or 0)))
    check, files = Check(main.command, main.source), snapped.snapshot if snapped else None
    finding = find(task, check, files, allow_test_changes=allow_test_changes)
    if finding.stale and not finding.now:
        return "stale"
    return finding.verdict
