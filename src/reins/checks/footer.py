"""The evidence that is printed beside the model's claim."""

from collections.abc import Iterator, Sequence

from reins.checks.observed import is_partial
from reins.core.events import Events
from reins.core.evidence import CheckRun
from reins.core.history import why_it_failed
from reins.core.text import count, printable, shorten
from reins.core.verdict import Finding, attempt, refusal_lines, runs_in

_MOST_NAMES = 8


def evidence(
    events: Events, finding: Finding, changed: Sequence[str], *, no_check: bool
) -> tuple[str, ...]:
    runs = [run for run in runs_in(attempt(events)) if run.basis == "current"]
    lines = [f"changed: {listed(changed)}"] if changed else []
    lines += refusal_lines(events)
    lines += _other_failures(runs, finding)
    if finding.check:
        lines += _about_check(finding, runs, no_check)
    elif changed:
        lines.append("check: none, so nothing is verified")
    return tuple(printable(line).replace("\n", "\\n") for line in lines)


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(shorten(name, 120) for name in names[:_MOST_NAMES]) + more


def _about_check(finding: Finding, runs: list[CheckRun], no_check: bool) -> Iterator[str]:
    assert finding.check
    command, now, before, stale = finding.check.command, finding.now, finding.before, finding.stale
    parts = [f"check: {shorten(command, 200)}"]
    if now:
        parts.append(_result(now))
    else:
        parts.append("not run (--no-check)" if no_check else "not run on the files as they are")
    if stale:
        parts.append(f"before the last write: {_result(stale)}")
    if before and before.status in ("passed", "failed") and before is not stale:
        parts.append(f"{before.status} before the change")
    yield " · ".join(parts)

    if now is None:
        return
    if finding.gap and now.status == "passed":
        yield f"not verified, since changes are not tracked here: {finding.gap}"
    if now.status == "failed":
        yield from _about_failures(finding, now)
    elif now.tree and ("failed", command, now.tree) in {
        (r.status, r.command, r.tree) for r in runs
    }:
        yield "it also failed on these same files, so it may be flaky"
    if now.status == "passed" and now.source == "observed" and is_partial(command):
        yield "the model chose this command, and it may run only a part of the tests"
    if now.altered:
        yield _about_tests(finding, now)


def _about_failures(finding: Finding, now: CheckRun) -> Iterator[str]:
    old = finding.old_failures
    if new := [name for name in now.failures if name not in old]:
        yield f"failing: {listed(new)}"
    if finding.only_old_failures:
        yield "only what failed before the task still fails" + (f": {listed(old)}" if old else "")
    elif old:
        yield f"old failures, from before the task: {listed(old)}"
    elif not new:
        yield from (f"it said: {line}" for line in why_it_failed(now.output, 1))


def _about_tests(finding: Finding, now: CheckRun) -> str:
    files, original = listed(now.altered), finding.original
    if finding.verdict == "tests_changed" and original:
        what = "the tests or the check's definition changed"
        return f"{what}; review {files} · with the originals: {_result(original)}"
    if original and original.all_new:
        return f"every test that ran is new in this task: {files}"
    if original and original.status == "passed":
        return f"it also passes with the original {files}"
    if finding.verdict == "verified":
        return f"changed, and accepted by --allow-test-changes: {files}"
    return f"not verified: {files} changed, and it was not tried with the originals"


def _other_failures(runs: list[CheckRun], finding: Finding) -> Iterator[str]:
    """The model's own test runs that ended red, unless the check has made them moot."""
    last = {run.command: run for run in runs if run.status != "unfinished"}
    for command, run in list(last.items())[-_MOST_NAMES:]:
        if run.status != "failed" or (finding.check and command == finding.check.command):
            continue
        if finding.now is None or finding.now.tree in (run.tree, run.left):
            yield f"last run of {shorten(command, 200)}: {_result(run)}"


def _result(run: CheckRun) -> str:
    if run.status in ("no_tests", "unfinished"):
        return f"{'ran no test' if run.status == 'no_tests' else 'not run'} ({run.reason})"
    tallies = (("failed", run.failed), ("passed", run.passed), ("skipped", run.skipped))
    parts = [f"{count(n, run.unit) if run.unit else f'{n:,}'} {word}" for word, n in tallies if n]
    if run.status == "failed" and not run.failed:
        parts.insert(0, "failed" + (f" with exit code {run.exit_code}" if run.exit_code else ""))
    return ", ".join(parts) or "passed"
