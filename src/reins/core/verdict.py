"""Works out a task's verdict and exit code from the session's events alone.

The invariant: `verified` needs a direct run of the check that passed on the files as they are
now, a second pass with the original tests if they had changed, and no gate that the change broke.
With --allow-old-failures, a run passes if its only failures are named and old. Nothing that the
model says is read here.
"""

from collections.abc import Iterable
from typing import Literal

from msgspec.structs import replace

from reins.core.conversation import events_in_effect
from reins.core.errors import LIMITS, Stop
from reins.core.events import (
    Began,
    Checked,
    Decided,
    Ended,
    Events,
    Replied,
    Returned,
    Snapped,
    Undone,
    every,
    latest,
    since,
    this_task,
)
from reins.core.evidence import Basis, CheckRun, Gate, Proof, Verdict
from reins.core.finding import Check, Finding
from reins.core.options import Options
from reins.core.snapshots import Snapshot
from reins.core.text import printable, shorten

EXIT_NOT_VERIFIED = 3  # the exit code of a task that ended without showing that its work is done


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


def outside_changed_between(events: Events, first: CheckRun, last: CheckRun) -> bool:
    """Whether two runs may differ for a reason outside the files, such as a package or a server.

    The signs are a new task, and a command that changed no file and was no plain run of a check.
    """
    places = {id(event.run): at for at, event in enumerate(events) if type(event) is Checked}
    between = events[places[id(first)] : places[id(last)] + 1]
    trees: dict[str, set[str | None]] = {}
    for event in every(Snapped, between):
        trees.setdefault(event.call_id, set()).add(event.snapshot.tree)
    checks = {run.call_id for run in runs_in(between) if run.status != "unfinished"}
    commands = {e.call.id for e in every(Decided, between) if e.action.kind == "shell"}
    changed_no_file = any(len(trees.get(call, ())) == 1 for call in commands - checks)
    return changed_no_file or latest(Began, between) is not None


def find(
    events: Events,
    check: Check,
    files: Snapshot | None,  # as they are now; None for an agent that can change none
    start: Snapshot | None,
    options: Options,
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

    baseline = [run for run in runs_in(events) if run.basis == "current" and run.tree in at_start]
    baseline += [run for run in runs if run.basis == "task_start"]
    baseline = [r for r in baseline if r.command == check.command and r.status != "unfinished"]
    valid = [r for r in baseline if not (now and outside_changed_between(events, r, now))]
    stale = None
    if now is None or now.status == "unfinished":
        outdated = [run for run in runs if run.status != "unfinished" and run not in fresh]
        stale = _last_run(outdated, "current")
    repeats = tuple(
        run
        for run in trusted
        if run is not now
        and run.basis in ("current", "failing_tests")
        and run.status in ("passed", "failed")
    )

    found = Finding("not_run", check, now, original, (), stale, repeats, changed, gap)
    found = replace(found, at_start=tuple(valid or baseline), outdated_start=not valid)
    return replace(found, verdict=_verdict(found, options))


def _last_run(runs: list[CheckRun], basis: Basis) -> CheckRun | None:
    return next((run for run in reversed(runs) if run.basis == basis), None)


def _verdict(finding: Finding, options: Options) -> Verdict:
    now = finding.now
    if finding.broke_the_check:
        return "failed"
    if now is None or now.status in ("no_tests", "unfinished"):
        return "not_run"
    is_excused = options.allow_old_failures and finding.passes_but_for_old_failures
    if now.status == "failed" and not is_excused:
        return "failed"
    if now.altered and not options.allow_test_changes:
        if finding.original is None:
            return "not_run"  # a limit, or the policy, came between the two runs
        if not finding.originals_hold:
            return "tests_changed"
    if finding.gap or now.stale_copies:
        return "not_run"  # it is not known to have tested these files
    return "verified"


def with_gates(verdict: Verdict, gates: Iterable[Gate]) -> Verdict:
    """The check's verdict, unless a gate that binds has failed."""
    if any(gate.binding and gate.status == "failed" for gate in gates):
        return "failed"
    return verdict


def is_strict(check: Check | None, options: Options) -> bool:
    """Whether the user has said what done means, so that nothing less will do."""
    is_declared = check is not None and check.source == "declared"
    return bool(options.require) or (is_declared and not options.no_check)


def lacks_required_proof(proof: Proof | None, options: Options) -> bool:
    return options.require == "proof" and (proof is None or proof.status != "shown")


def exit_code(
    events: Events,
    stop: Stop,
    options: Options,
    finding: Finding,
    gates: Iterable[Gate] = (),
    proof: Proof | None = None,
) -> int:
    """The exit code for a task that ended with `stop`.

    An answer that is not verified still exits 0, unless the user declared or required a check, the
    check contradicts it, or the model's last calls lacked approval.
    """
    if stop in LIMITS:
        return 4
    if stop != "answered":
        return {"error": 1, "interrupted": 130}.get(stop, EXIT_NOT_VERIFIED)
    verdict = with_gates(finding.verdict, gates)
    if verdict == "verified" and not lacks_required_proof(proof, options):
        return 0
    contradicted = (
        verdict == "failed"
        or (verdict == "tests_changed" and finding.changed_a_failing_test)
        or (finding.now is not None and finding.now.status == "no_tests")
    )
    if is_strict(finding.check, options) or contradicted or unapproved_calls(events):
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


def current_verdict(events: Events, options: Options) -> Verdict | Literal["stale", "no_check"]:
    """For a status line: the state of the task's check, going by the latest snapshot.

    stale: it ran, and files have changed since. no_check: nothing has run in this task.
    """
    task = this_task(events)
    began = latest(Began, task)
    declared = began.check if began else None
    runs = [run for run in runs_in(task) if declared in (None, run.command) and not run.gate]
    if not runs:
        return "no_check"
    snapped = latest(Snapped, events)
    undone = latest(Undone, task)
    if undone and not (snapped and snapped.seq > undone.seq):
        return "stale"
    # Of several commands, go by the one that Reins ran, or else the one with the most tests.
    main = max(reversed(runs), key=lambda r: (not r.call_id, (r.passed or 0) + (r.failed or 0)))
    check, files = Check(main.command, main.source), snapped.snapshot if snapped else None
    start = next((event.snapshot for event in every(Snapped, task)), None)
    finding = find(task, check, files, start, options)
    if finding.stale and not finding.now:
        return "stale"
    ended = latest(Ended, since(Checked, task))  # it knows which gates count
    return with_gates(finding.verdict, ended.conclusion.gates if ended else ())
