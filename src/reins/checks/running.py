"""Runs a check once, and builds the `CheckRun` from its output and the snapshots around it."""

import asyncio
import inspect
import os
import re
import time
import traceback
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import asdict, replace

from reins.changes import tracking
from reins.changes.spans import CHECK_CALL_ID
from reins.checks import coverage
from reins.checks.commands.gate_commands import complaints_in
from reins.checks.commands.scripts import expand_steps
from reins.checks.files import is_source
from reins.checks.originals import altered_files
from reins.checks.reports import reading
from reins.checks.runners import runner_for
from reins.checks.swap import Files, SwapError, substitute_files
from reins.core.errors import ReinsError
from reins.core.events import Events, this_task
from reins.core.evidence import CheckRun
from reins.core.options import CheckFunction
from reins.core.snapshots import Snapshot
from reins.core.verdict import acted_since, runs_in
from reins.run import Run
from reins.workspace.confinement import Confinement
from reins.workspace.sandbox import hints

MAX_STORED_OUTPUT = 6_000  # characters of output in the record
MAX_PARSED_OUTPUT = 4_000_000  # bytes of output, from its end, in which a report is looked for
MAX_CHECK_ARTIFACTS = 1_000
# Older files are shown through overlayfs, where a user who is not root cannot rename a folder.
LAYER_ERROR = r"EXDEV|[Cc]ross-device link"


async def run_command(
    run: Run,
    pending: CheckRun,  # names the check, its source and its basis
    line: str,  # what is started: the check's command, or a part of it
    confinement: Confinement | None,
    timeout: float,
    substitutes: Files,
) -> CheckRun:
    """Run a shell check, with `substitutes` in place of the real files, and read its output."""
    whole_line = line
    if pending.build:
        whole_line = f"({pending.build}) && {{ {line}\n}}"
    whole_line = _with_runner_variables(run.root, line, whole_line)
    meter = coverage.Meter()
    try:
        async with tracking.snapshot_around(run, CHECK_CALL_ID):
            if pending.basis == "current" and not pending.gate:
                meter = await coverage.prepare(run, pending.command, confinement is not None)
            started = time.monotonic()
            with substitute_files(run, substitutes, confinement) as limits:
                ran = await run.shell.run(
                    whole_line, limits, timeout=timeout, cwd=run.root, variables=meter.variables
                )
                result = read_report(run, pending, line, ran.exit_code, ran.output, ran.output_file)
            seconds = _seconds_since(started)
    except (ReinsError, SwapError) as error:
        result = replace(pending, reason=f"it could not run: {error}", obstacle="refused")
        return await attach_snapshot(run, result, CHECK_CALL_ID)
    finally:
        measured = await meter.read()
    for warning in ran.warnings:
        run.warn(warning)
    for refusal in ran.refusals:
        run.warn_once(refusal)  # a check runs several times
    result = with_hint(run, replace(result, **asdict(measured)), confinement, ran.refusals)
    if ran.exit_code is None:
        reason = f"it did not finish in {timeout:g} s"
        result = replace(pending, reason=reason, output=result.output, obstacle="timeout")
    elif substitutes and result.status == "failed" and re.search(LAYER_ERROR, ran.output):
        reason = "it could not run: it renames a folder, which the sandbox's layer does not allow"
        result = replace(pending, reason=reason, output=result.output, obstacle="sandbox")
    return await attach_snapshot(run, replace(result, seconds=seconds), CHECK_CALL_ID)


def with_hint(
    run: Run, result: CheckRun, confinement: Confinement | None, refusals: Sequence[str] = ()
) -> CheckRun:
    """Add to a run that failed what suggests that the sandbox is why."""
    if not result.exit_code:
        return result
    if refusals:
        return replace(result, hint=refusals[0])
    failure = hints.Failure(result.command, result.output, (result.exit_code,))
    hint = run.shell.hint(failure, confinement)
    return replace(result, hint=hint.for_check if hint else "")


def _with_runner_variables(root: Path, command: str, line: str) -> str:
    """Put before `line` the variables that the runners of `command` need to run unattended."""
    found = filter(None, (runner_for(step.words) for step in expand_steps(root, command)))
    variables = " ".join(sorted({runner.variables for runner, _ in found})).strip()
    if not variables:
        return line
    return f"export {variables}; {line}"


async def run_function(
    run: Run, pending: CheckRun, function: CheckFunction, substitutes: Files
) -> CheckRun:
    """Run a check that is a Python function. It passes if it returns a true value."""
    started = time.monotonic()
    async with tracking.snapshot_around(run, CHECK_CALL_ID):
        try:
            with substitute_files(run, substitutes, None):
                answer = await asyncio.to_thread(function)
                if inspect.isawaitable(answer):
                    answer = await answer
                passed = bool(answer)
            output = "" if passed else f"{pending.command} returned a false value."
        except (Exception, SystemExit) as error:  # an assertion, or the code under test breaking
            passed, output = False, "".join(traceback.format_exception_only(error))
    result = replace(pending, status="passed" if passed else "failed", output=_excerpt(output))
    return await attach_snapshot(
        run, replace(result, seconds=_seconds_since(started)), CHECK_CALL_ID
    )


def read_report(
    run: Run,
    pending: CheckRun,
    line: str,
    exit_code: int | None,
    output: str,
    output_file: Path | str | None,
) -> CheckRun:
    """Fill in `pending` with the status, counts and failures that the output of `line` reports."""
    text = _read_tail(output_file) or output
    report = reading.read(run.root, expand_steps(run.root, line), exit_code, text)
    result = replace(pending, exit_code=exit_code, output=_excerpt(output), **asdict(report))
    if result.gate and result.status == "failed" and not result.failures:
        return replace(result, failures=complaints_in(reading.strip_colour(text)))
    return result


async def attach_snapshot(run: Run, result: CheckRun, call_id: str) -> CheckRun:
    """Add to a result its snapshot, its artifacts and, if tests passed, the changed ones."""
    before, after = await tracking.call_snapshots(run, call_id)
    if before is None or before.gap:
        return result
    result = replace(result, tree=before.tree)
    if after and after.tree != before.tree and not after.gap:
        written = await tracking.changed_between(run, before, after)
        if not await _rewrote_work(run, result, before, written):
            result = replace(
                result, left=after.tree, droppings=tuple(written[:MAX_CHECK_ARTIFACTS])
            )
    start = await tracking.start_snapshot(run)
    has_passes = result.status == "passed" or result.passed
    if start and has_passes and result.basis == "current" and not (result.indirect or result.gate):
        artifacts = check_artifacts(run.events).union(result.droppings)
        altered = await altered_files(run, result.command, start, before, artifacts)
        result = replace(result, altered=tuple(altered))
    return result


async def _rewrote_work(run: Run, result: CheckRun, before: Snapshot, written: list[str]) -> bool:
    """Whether a run changed a source file or one of the task's, so that its result is stale."""
    if await tracking.existing_paths(run, before, filter(is_source, written)):
        return True
    start = await tracking.start_snapshot(run)
    if start is None or result.basis != "current":
        return False
    earlier = [r for r in runs_in(this_task(run.events)) if r.command == result.command]
    if earlier and not acted_since(run.events, earlier[-1]):
        return False  # this is the second try. What every run rewrites, such as a log, is no work
    work = set(await tracking.changed_between(run, start, before)) - check_artifacts(run.events)
    return not work.isdisjoint(written)


def check_artifacts(events: Events) -> set[str]:
    """The files that this task's check runs wrote as a side effect, such as coverage reports."""
    return {path for result in runs_in(this_task(events)) for path in result.droppings}


def _read_tail(path: Path | str | None) -> str:
    if not path or not os.path.isfile(path):
        return ""
    with open(path, "rb") as file:
        file.seek(max(0, os.path.getsize(path) - MAX_PARSED_OUTPUT))
        return file.read().decode(errors="replace")


def _excerpt(output: str) -> str:
    text = reading.strip_colour(output).strip()
    if len(text) <= MAX_STORED_OUTPUT:
        return text
    head, tail = text[: MAX_STORED_OUTPUT // 4], text[-MAX_STORED_OUTPUT * 3 // 4 :]
    return f"{head}\n[… cut …]\n{tail}"


def _seconds_since(started: float) -> float:
    return round(time.monotonic() - started, 3)
