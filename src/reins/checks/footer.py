"""Writes the footer: the lines under the model's answer that say what was checked."""

from collections.abc import Iterator, Sequence

from reins.checks.observed import is_partial
from reins.core.events import Events
from reins.core.evidence import CheckRun
from reins.core.history import error_lines
from reins.core.text import count, printable, shorten
from reins.core.verdict import Finding, current_attempt, refusal_lines, runs_in

_MAX_NAMES = 8


def footer_lines(
    events: Events, finding: Finding, changed: Sequence[str], *, no_check: bool
) -> tuple[str, ...]:
    """The changed files, refused calls, failed test runs and the check's result, a line each."""
    runs = [run for run in runs_in(current_attempt(events)) if run.basis == "current"]
    lines: list[str] = []
    if changed:
        lines.append(f"changed: {join_names(changed)}")
    lines += refusal_lines(events)
    lines += _other_failures(runs, finding)
    if finding.check:
        lines += _check_lines(finding, runs, no_check)
    elif changed:
        lines.append("check: none, so nothing is verified")
    return tuple(printable(line).replace("\n", "\\n") for line in lines)


def join_names(names: Sequence[str]) -> str:
    """Join the first few names with commas, and say how many more there are."""
    text = ", ".join(shorten(name, 120) for name in names[:_MAX_NAMES])
    if len(names) > _MAX_NAMES:
        text += f" and {len(names) - _MAX_NAMES:,} more"
    return text


def _check_lines(finding: Finding, runs: list[CheckRun], no_check: bool) -> Iterator[str]:
    assert finding.check
    command, now, before, stale = finding.check.command, finding.now, finding.before, finding.stale
    parts = [f"check: {shorten(command, 200)}"]
    if now:
        parts.append(_describe_run(now))
    elif no_check:
        parts.append("not run (--no-check)")
    else:
        parts.append("not run on the files as they are")
    if stale:
        parts.append(f"before the last write: {_describe_run(stale)}")
    if before and before.status in ("passed", "failed") and before is not stale:
        parts.append(f"{before.status} before the change")
    yield " · ".join(parts)

    if now is None:
        return
    if finding.gap and now.status == "passed":
        yield f"not verified, since changes are not tracked here: {finding.gap}"
    if now.status == "failed":
        yield from _failure_lines(finding, now)
    elif now.tree and any(
        r.status == "failed" and r.command == command and r.tree == now.tree for r in runs
    ):
        yield "it also failed on these same files, so it may be flaky"
    if now.status == "passed" and now.source == "observed" and is_partial(command):
        yield "the model chose this command, and it may run only a part of the tests"
    if now.altered:
        yield _changed_tests_line(finding, now)


def _failure_lines(finding: Finding, now: CheckRun) -> Iterator[str]:
    old = finding.old_failures
    if new := [name for name in now.failures if name not in old]:
        yield f"failing: {join_names(new)}"
    if finding.only_old_failures and old:
        yield f"only what failed before the task still fails: {join_names(old)}"
    elif finding.only_old_failures:
        yield "only what failed before the task still fails"
    elif old:
        yield f"old failures, from before the task: {join_names(old)}"
    elif not new:
        yield from (f"it said: {line}" for line in error_lines(now.output, 1))


def _changed_tests_line(finding: Finding, now: CheckRun) -> str:
    files, original = join_names(now.altered), finding.original
    if finding.verdict == "tests_changed" and original:
        what = "the tests or the check's definition changed"
        return f"{what}; review {files} · with the originals: {_describe_run(original)}"
    if original and original.all_new:
        return f"every test that ran is new in this task: {files}"
    if original and original.status == "passed":
        return f"it also passes with the original {files}"
    if finding.verdict == "verified":
        return f"changed, and accepted by --allow-test-changes: {files}"
    return f"not verified: {files} changed, and it was not tried with the originals"


def _other_failures(runs: list[CheckRun], finding: Finding) -> Iterator[str]:
    """A line for each other test command that last failed, unless the check ran on newer files."""
    last = {run.command: run for run in runs if run.status != "unfinished"}
    for command, run in list(last.items())[-_MAX_NAMES:]:
        if run.status != "failed" or (finding.check and command == finding.check.command):
            continue
        if finding.now is None or finding.now.tree in (run.tree, run.left):
            yield f"last run of {shorten(command, 200)}: {_describe_run(run)}"


def _describe_run(run: CheckRun) -> str:
    if run.status == "no_tests":
        return f"ran no test ({run.reason})"
    if run.status == "unfinished":
        return f"not run ({run.reason})"
    parts = []
    if run.status == "failed" and not run.failed:
        parts.append(f"failed with exit code {run.exit_code}" if run.exit_code else "failed")
    for word, number in (("failed", run.failed), ("passed", run.passed), ("skipped", run.skipped)):
        if number and run.unit:
            parts.append(f"{count(number, run.unit)} {word}")
        elif number:
            parts.append(f"{number:,} {word}")
    return ", ".join(parts) or "passed"
