"""Making the record of one run of a check, whether Reins starts it or the model did."""

import asyncio
import inspect
import os
import time
import traceback
from pathlib import Path

from msgspec.structs import asdict, replace

from reins.changes import tracking
from reins.changes.spans import CHECK
from reins.checks import reports
from reins.checks.files import is_source
from reins.checks.observed import find_test_commands
from reins.checks.originals import altered_files
from reins.checks.runners import runner_for, steers
from reins.checks.scripts import expand_steps
from reins.checks.swap import Files, Unswappable, showing
from reins.core.actions import Action, Outcome
from reins.core.errors import ReinsError
from reins.core.events import Checked, Events, Returned, latest, this_task
from reins.core.evidence import CheckRun, Source
from reins.core.options import CheckFunction
from reins.core.verdict import runs_in
from reins.run import Run
from reins.workspace.confinement import Confinement

KEPT = 6_000  # characters of output in the record
READ = 4_000_000  # bytes of output, from its end, in which a report is looked for
MOST_DROPPINGS = 1_000


async def run_command(
    run: Run,
    blank: CheckRun,  # names the command, its source and its basis
    confinement: Confinement | None,
    timeout: float,
    stand_ins: Files,
) -> CheckRun:
    line, started = _unattended(run.root, blank.command), time.monotonic()
    try:
        async with tracking.watching(run, CHECK):
            with showing(run, stand_ins, confinement) as limits:
                ran = await run.shell.run(line, limits, timeout=timeout, cwd=run.root)
                result = _judged(run, blank, ran.exit_code, ran.output, ran.output_file)
    except (ReinsError, Unswappable) as error:
        return await on_files(run, replace(blank, reason=f"it could not run: {error}"), CHECK)
    for warning in ran.warnings:
        run.warn(warning)
    if ran.exit_code is None:
        reason = f"it did not finish in {timeout:g} s"
        result = replace(blank, reason=reason, output=result.output)
    return await on_files(run, replace(result, seconds=_since(started)), CHECK)


def _unattended(root: Path, command: str) -> str:
    found = filter(None, (runner_for(step.words) for step in expand_steps(root, command)))
    variables = " ".join(sorted({runner.variables for runner, _ in found})).strip()
    return f"export {variables}; {command}" if variables else command


async def run_function(
    run: Run, blank: CheckRun, function: CheckFunction, stand_ins: Files
) -> CheckRun:
    started = time.monotonic()
    async with tracking.watching(run, CHECK):
        try:
            with showing(run, stand_ins, None):
                answer = await asyncio.to_thread(function)
                passed = bool(await answer if inspect.isawaitable(answer) else answer)
            output = "" if passed else f"{blank.command} returned a false value."
        except (Exception, SystemExit) as error:  # an assertion, or the code under test breaking
            passed, output = False, "".join(traceback.format_exception_only(error))
    result = replace(blank, status="passed" if passed else "failed", output=_excerpt(output))
    return await on_files(run, replace(result, seconds=_since(started)), CHECK)


def compile_patterns(root: Path, line: str) -> None:
    """Patterns are compiled on first use, so read an empty report of this command."""
    steers("")
    for observed in find_test_commands(line, str(root), root):
        reports.read(root, expand_steps(root, observed.command), 1, "")


async def record_own_run(run: Run, call_id: str, action: Action, outcome: Outcome) -> None:
    """The model ran a command. Only a run that nothing could have forged may prove a pass."""
    top, line, cwd = run.top, action.command, action.cwd or str(run.root)
    declared = top.options.check if isinstance(top.options.check, str) else ""
    seen = {observed.command: observed.view for observed in find_test_commands(line, cwd, top.root)}
    for same in find_test_commands(declared, str(top.root), top.root):
        if same.view == "whole" and same.command in seen:
            seen[declared] = seen.pop(same.command)
    typed = line.strip().removeprefix(f"cd {top.root} && ").removesuffix(" 2>&1")
    if typed == declared.strip() and os.path.realpath(cwd) == str(top.root):
        seen = {declared: "whole"}

    returned = latest(Returned, run.events)
    for command, view in seen.items():
        source: Source = "declared" if command == declared else "observed"
        seconds = returned.seconds if returned and len(seen) == 1 else 0.0
        result = CheckRun(
            command, source, "unfinished", None, None, call_id=call_id, seconds=seconds
        )
        if view == "hidden" or outcome.exit_code is None:
            top.record(Checked(replace(result, indirect=True)))
            continue
        code: int | None = outcome.exit_code
        if view == "filtered":  # a failure is believed; 141 only says that `head` had enough
            code = outcome.stages[0] if outcome.stages[:1] not in ((), (0,), (141,)) else None
        whole = Path(outcome.output_file) if outcome.output_file else None
        result = _judged(top, replace(result, indirect=view != "whole"), code, outcome.text, whole)
        top.record(Checked(await on_files(top, result, call_id)))


def _judged(
    run: Run, blank: CheckRun, exit_code: int | None, output: str, whole: Path | None
) -> CheckRun:
    report = reports.read(
        run.root, expand_steps(run.root, blank.command), exit_code, _end(whole) or output
    )
    return replace(blank, exit_code=exit_code, output=_excerpt(output), **asdict(report))


async def on_files(run: Run, result: CheckRun, call_id: str) -> CheckRun:
    """Tie a result to the files that its call ran on, and note what it left behind."""
    before, after = await tracking.around(run, call_id)
    if before is None or before.gap:
        return result
    result = replace(result, tree=before.tree)
    if after and after.tree != before.tree and not after.gap:
        written = await tracking.differing(run, before, after)
        if not await tracking.present(run, before, filter(is_source, written)):
            result = replace(result, left=after.tree, droppings=tuple(written[:MOST_DROPPINGS]))
    start = await tracking.task_start(run)
    if start and result.status == "passed" and result.basis == "current" and not result.indirect:
        litter = droppings(run.events).union(result.droppings)
        altered = await altered_files(run, result.command, start, before, litter)
        result = replace(result, altered=tuple(altered))
    return result


def droppings(events: Events) -> set[str]:
    return {path for result in runs_in(this_task(events)) for path in result.droppings}


def _end(path: Path | None) -> str:
    if path is None or not path.is_file():
        return ""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - READ))
        return file.read().decode(errors="replace")


def _excerpt(output: str) -> str:
    text = reports.plain(output).strip()
    if len(text) <= KEPT:
        return text
    return f"{text[: KEPT // 4]}\n[… cut …]\n{text[-KEPT * 3 // 4 :]}"


def _since(started: float) -> float:
    return round(time.monotonic() - started, 3)
