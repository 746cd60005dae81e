"""Writes the footer: the lines under the model's answer that say what was checked."""

from collections.abc import Iterator, Sequence

from reins.checks.commands.observed import is_partial
from reins.checks.gates import GateFinding
from reins.core.events import Events
from reins.core.evidence import CheckRun, Lines, Proof, line_ranges
from reins.core.finding import Finding
from reins.core.history import error_lines
from reins.core.options import Options
from reins.core.text import count, printable, shorten
from reins.core.verdict import current_attempt, lacks_required_proof, refusal_lines, runs_in

_MAX_NAMES = 8


def footer_lines(
    events: Events,
    options: Options,
    changed: Sequence[str],
    finding: Finding,
    gates: Sequence[GateFinding],
    proof: Proof | None,
) -> tuple[str, ...]:
    """The changed files, refused calls, other failures, the check, the gates and the proof."""
    lines: list[str] = []
    if changed:
        lines.append(f"changed: {join_names(changed)}")
    lines += refusal_lines(events)
    lines += _other_failures(events, finding, gates)
    if finding.check:
        lines += _check_lines(finding, options)
    elif changed or options.require:
        lines.append("check: none, so nothing is verified")
    lines += _gate_lines(gates)
    is_broken = finding.verdict == "failed" and not finding.only_old_failures
    if proof and not is_broken:  # beside a new failure, a line on proof would only distract
        lines.append(_proof_line(proof))
    if finding.verdict == "verified" and lacks_required_proof(proof, options):
        lines.append("--require proof is not met")
    return tuple(printable(line).replace("\n", "\\n") for line in lines)


def join_names(names: Sequence[str]) -> str:
    """Join the first few names with commas, and say how many more there are."""
    text = ", ".join(shorten(name, 120) for name in names[:_MAX_NAMES])
    if len(names) > _MAX_NAMES:
        text += f" and {len(names) - _MAX_NAMES:,} more"
    return text


def join_lines(files: Sequence[Lines]) -> str:
    """Name lines as ranges, such as `calc.py:3, 14-16`."""
    described = []
    for file in files:
        ranges = ("-".join(map(str, sorted(set(ends)))) for ends in line_ranges(file.lines))
        described.append(f"{file.path}:{','.join(ranges)}")
    return join_names(described)


def _check_lines(finding: Finding, options: Options) -> Iterator[str]:
    assert finding.check
    command, now, before, stale = finding.check.command, finding.now, finding.before, finding.stale
    parts = [f"check: {shorten(command, 200)}"]
    if now and now.build:
        parts[0] += f", after {shorten(now.build, 100)}"
    if now and finding.broke_the_check:
        parts.append(f"failed: {now.reason}")
    elif now:
        parts.append(describe_run(now))
    elif options.no_check:
        parts.append("not run (--no-check)")
    else:
        parts.append("not run on the files as they are")
    if stale and not (finding.broke_the_check and stale is before):
        parts.append(f"before the last write: {describe_run(stale)}")
        before = None if before is stale else before
    if before and before.status in ("passed", "failed"):
        # If only some tests ran at the start, they are those that the next lines name.
        subject = "those " if before.selection not in ((), now and now.selection) else ""
        is_mixed = finding.new_failures and finding.old_failures
        if not subject or (now and set(before.selection) == set(now.failures) and not is_mixed):
            parts.append(f"{subject}{before.status} before the change")
    yield " · ".join(parts)
    if now:
        yield from _detail_lines(finding, now, options)


def _detail_lines(finding: Finding, now: CheckRun, options: Options) -> Iterator[str]:
    if now.scope == "related":
        yield (
            f"scope: {len(now.selection):,} of {count(now.suite_files, 'test file')}, those "
            "related to the change; the rest would take too long, and --check runs them"
        )
    if finding.gap and now.status == "passed":
        yield f"not verified, since changes are not tracked here: {finding.gap}"
    if now.stale_copies:
        yield (
            f"not verified: the tests import an installed copy, not {join_names(now.stale_copies)}"
            "; install the project as editable"
        )
    if now.status == "failed":
        yield from _failure_lines(finding, now, options)
    if now.hint:
        yield f"hint: {now.hint}"
    if other := finding.flaky_run:
        yield _flaky_line(now, other)
    if now.status == "passed" and now.source == "observed" and is_partial(now.command):
        yield "the model chose this command, and it may run only a part of the tests"
    if now.altered and (finding.original or finding.verdict != "failed"):
        yield _changed_tests_line(finding, now)


def _failure_lines(finding: Finding, now: CheckRun, options: Options) -> Iterator[str]:
    new, old = finding.new_failures, finding.old_failures
    if new:
        yield f"failing: {join_names(new)}"
    if options.allow_old_failures and finding.passes_but_for_old_failures:
        yield f"{count(len(old), 'old failure')} allowed: {join_names(old)}"
    elif finding.only_old_failures and old:
        yield f"only what failed before the change still fails: {join_names(old)}"
    elif finding.only_old_failures:
        yield "only what failed before the change still fails"
    elif old:
        yield f"old failures, from before the change: {join_names(old)}"
    elif not new:
        yield from (f"it said: {line}" for line in error_lines(now.output, 1))
    if options.allow_old_failures and finding.only_old_failures and now.incomplete:
        yield "the runner stopped there, so other tests did not run"


def _flaky_line(now: CheckRun, other: CheckRun) -> str:
    if other.basis == "failing_tests":
        return f"flaky, or upset by another test: run again alone, {describe_run(other)}"
    names = set(other.failures).symmetric_difference(now.failures)
    subject = f"{join_names(sorted(names))} · " if names else ""
    return f"flaky: {subject}on the same files {describe_run(other)}, and then {describe_run(now)}"


def _changed_tests_line(finding: Finding, now: CheckRun) -> str:
    files, original = join_names(now.altered), finding.original
    if original and not finding.originals_hold:
        what = "the tests or the check's definition changed"
        line = f"{what}; review {files} · with the originals: {describe_run(original)}"
        if finding.fail_with_originals:
            line += f" ({join_names(finding.fail_with_originals)})"
        return line
    if original and original.all_new:
        return f"every test that ran is new in this change: {files}"
    if original and original.status == "passed":
        return f"it also passes with the original {files}"
    if original:
        return f"nothing more fails with the original {files}"
    if finding.verdict == "verified":
        return f"changed, and accepted by --allow-test-changes: {files}"
    return f"not verified: {files} changed, and it was not tried with the originals"


def _gate_lines(gates: Sequence[GateFinding]) -> Iterator[str]:
    """One line for all the gates that passed, and one for each of the others."""
    if passed := [each.gate.command for each in gates if each.gate.status == "passed"]:
        yield f"gates passed: {join_names(passed)}"
    for each in gates:
        gate, finding, now = each.gate, each.finding, each.finding.now
        if gate.status == "passed":
            continue
        parts = [f"gate: {shorten(gate.command, 200)}"]
        if gate.status == "failed_before":
            parts.append("fails as it did before the change (old)")
        elif now and gate.status == "failed":
            why = finding.new_failures or error_lines(now.output, 1) or [now.reason]
            parts.append(f"failed: {join_names(why[:3])}")
        elif now:
            parts.append(describe_run(now))
        elif finding.stale:
            parts.append(f"not run again; before the last write: {describe_run(finding.stale)}")
        else:
            parts.append("not run on the files as they are")
        if now and now.hint:
            parts.append(now.hint)
        if not gate.binding:
            parts.append("not declared, so it does not bind")
        yield " · ".join(parts)


def _proof_line(proof: Proof) -> str:
    if proof.status == "shown":
        verb = "fail" if len(proof.tests) > 1 else "fails"
        line = f"proof: {join_names(proof.tests) or 'the check'} {verb} without this change"
    elif proof.status == "not_shown":
        line = "proof: none, since no test fails without this change"
    else:
        line = "proof: unknown"
    if proof.reason:
        line += f" ({proof.reason})"
    if proof.unexercised:
        line += f" · no test ran {join_lines(proof.unexercised)}"
    return line


def _other_failures(
    events: Events, finding: Finding, gates: Sequence[GateFinding]
) -> Iterator[str]:
    """A line for each other command that last failed, unless the check has tested newer files."""
    shown = {each.gate.command for each in gates}
    if finding.check:
        shown.add(finding.check.command)
    runs = [run for run in runs_in(current_attempt(events)) if run.basis == "current"]
    last = {run.command: run for run in runs if run.status != "unfinished"}
    failed = [run for run in last.values() if run.status == "failed" and run.command not in shown]
    for run in failed[-_MAX_NAMES:]:
        if run.gate or finding.now is None or finding.now.tree in (run.tree, run.left):
            yield f"last run of {shorten(run.command, 200)}: {describe_run(run)}"


def describe_run(run: CheckRun) -> str:
    """A run's result in a few words, such as `1 failed, 3 passed`."""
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
