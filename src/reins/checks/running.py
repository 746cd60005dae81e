"""Builds the `CheckRun` for one run of a check, whether Reins starts it or the model did."""

import asyncio
import inspect
import os
import time
import traceback
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import asdict, replace

from reins.changes import tracking
from reins.changes.spans import CHECK_CALL_ID
from reins.checks import reports
from reins.checks.files import is_source
from reins.checks.observed import find_test_commands
from reins.checks.originals import altered_files
from reins.checks.runners import is_runner_config, runner_for
from reins.checks.scripts import expand_steps
from reins.checks.swap import Files, SwapError, substitute_files
from reins.core.actions import Action, Outcome
from reins.core.errors import ReinsError
from reins.core.events import Checked, Events, Returned, latest, this_task
from reins.core.evidence import CheckRun
from reins.core.options import CheckFunction
from reins.core.verdict import runs_in
from reins.run import Run
from reins.workspace.confinement import Confinement

MAX_STORED_OUTPUT = 6_000  # characters of output in the record
MAX_PARSED_OUTPUT = 4_000_000  # bytes of output, from its end, in which a report is looked for
MAX_CHECK_ARTIFACTS = 1_000


async def run_command(
    run: Run,
    pending: CheckRun,  # names the command, its source and its basis
    confinement: Confinement | None,
    timeout: float,
    substitutes: Files,
) -> CheckRun:
    """Run a shell check, with `substitutes` in place of the real files, and read its output."""
    line, started = _disable_watch_mode(run.root, pending.command), time.monotonic()
    try:
        async with tracking.snapshot_around(run, CHECK_CALL_ID):
            with substitute_files(run, substitutes, confinement) as limits:
                ran = await run.shell.run(line, limits, timeout=timeout, cwd=run.root)
                result = _read_report(run, pending, ran.exit_code, ran.output, ran.output_file)
    except (ReinsError, SwapError) as error:
        return await _attach_snapshot(
            run, replace(pending, reason=f"it could not run: {error}"), CHECK_CALL_ID
        )
    for warning in ran.warnings:
        run.warn(warning)
    if ran.exit_code is None:
        reason = f"it did not finish in {timeout:g} s"
        result = replace(pending, reason=reason, output=result.output, obstacle="timeout")
    return await _attach_snapshot(
        run, replace(result, seconds=_seconds_since(started)), CHECK_CALL_ID
    )


def _disable_watch_mode(root: Path, command: str) -> str:
    """Prefix the command with the variables that make its runners exit after one run."""
    found = filter(None, (runner_for(step.words) for step in expand_steps(root, command)))
    variables = " ".join(sorted({runner.variables for runner, _ in found})).strip()
    if not variables:
        return command
    return f"export {variables}; {command}"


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
    return await _attach_snapshot(
        run, replace(result, seconds=_seconds_since(started)), CHECK_CALL_ID
    )


def compile_patterns(root: Path, line: str) -> None:
    """Compile the patterns for this command ahead of time, by reading an empty report of it."""
    is_runner_config("")
    for observed in find_test_commands(line, str(root), root):
        reports.read(root, expand_steps(root, observed.command), 1, "")


async def record_own_run(run: Run, call_id: str, action: Action, outcome: Outcome) -> None:
    """Record the test runs in a shell command that the model ran.

    A run whose result could have been forged, by a pipe or by another command on the line, is
    marked `indirect` and proves no pass.
    """
    top, line, cwd = run.top, action.command, action.cwd or str(run.root)
    declared = ""
    if isinstance(top.options.check, str):
        declared = top.options.check
    seen = {observed.command: observed.view for observed in find_test_commands(line, cwd, top.root)}
    for same in find_test_commands(declared, str(top.root), top.root):
        if same.view == "whole" and same.command in seen:
            seen[declared] = seen.pop(same.command)
    typed = line.strip().removeprefix(f"cd {top.root} && ").removesuffix(" 2>&1")
    if typed == declared.strip() and os.path.realpath(cwd) == str(top.root):
        seen = {declared: "whole"}

    returned = latest(Returned, run.events)
    for command, view in seen.items():
        result = CheckRun(command, "observed", "unfinished", None, None, call_id=call_id)
        if command == declared:
            result = replace(result, source="declared")
        if returned and len(seen) == 1:  # the call's duration is this command's alone
            result = replace(result, seconds=returned.seconds)
        if view == "hidden" or outcome.exit_code is None:
            top.record(Checked(replace(result, indirect=True)))
            continue
        code: int | None = outcome.exit_code
        if view == "filtered":
            code = _failure_before_pipe(outcome.stages)
        result = replace(result, indirect=view != "whole")
        result = _read_report(top, result, code, outcome.text, outcome.output_file)
        top.record(Checked(await _attach_snapshot(top, result, call_id)))


def _failure_before_pipe(exit_codes: Sequence[int]) -> int | None:
    """The exit code of a pipeline's first command if it failed. A success there is not trusted."""
    if not exit_codes or exit_codes[0] in (0, 141):  # 141 only says that `head` had enough
        return None
    return exit_codes[0]


def _read_report(
    run: Run, pending: CheckRun, exit_code: int | None, output: str, output_file: Path | str | None
) -> CheckRun:
    """Fill in `pending` with the status, counts and failures that its output reports."""
    report = reports.read(
        run.root,
        expand_steps(run.root, pending.command),
        exit_code,
        _read_tail(output_file) or output,
    )
    return replace(pending, exit_code=exit_code, output=_excerpt(output), **asdict(report))


async def _attach_snapshot(run: Run, result: CheckRun, call_id: str) -> CheckRun:
    """Add to a result its snapshot, its artifacts and, for a pass, the changed tests."""
    before, after = await tracking.call_snapshots(run, call_id)
    if before is None or before.gap:
        return result
    result = replace(result, tree=before.tree)
    if after and after.tree != before.tree and not after.gap:
        written = await tracking.changed_between(run, before, after)
        if not await tracking.existing_paths(run, before, filter(is_source, written)):
            result = replace(
                result, left=after.tree, droppings=tuple(written[:MAX_CHECK_ARTIFACTS])
            )
    start = await tracking.start_snapshot(run)
    if start and result.status == "passed" and result.basis == "current" and not result.indirect:
        artifacts = check_artifacts(run.events).union(result.droppings)
        altered = await altered_files(run, result.command, start, before, artifacts)
        result = replace(result, altered=tuple(altered))
    return result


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
    text = reports.strip_colour(output).strip()
    if len(text) <= MAX_STORED_OUTPUT:
        return text
    head, tail = text[: MAX_STORED_OUTPUT // 4], text[-MAX_STORED_OUTPUT * 3 // 4 :]
    return f"{head}\n[… cut …]\n{tail}"


def _seconds_since(started: float) -> float:
    return round(time.monotonic() - started, 3)
