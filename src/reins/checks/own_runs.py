"""Records the tests and the gates in a shell command that the model ran."""

import os
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import asdict, replace

from reins.checks import coverage, originals
from reins.checks.commands.gate_commands import is_gate
from reins.checks.commands.observed import ObservedCommand, View, find_commands, find_test_commands
from reins.checks.commands.scripts import expand_steps
from reins.checks.detection import builds
from reins.checks.reports import reading
from reins.checks.running import attach_snapshot, read_report, with_hint
from reins.core.actions import Action, Outcome
from reins.core.events import Checked, Returned, latest
from reins.core.evidence import CheckRun
from reins.core.finding import Check
from reins.run import Permit, Run
from reins.workspace.sandbox import hints


async def prepare_meter(permit: Permit) -> coverage.Meter:
    """Get ready to measure the call's test run, in case it comes to serve as the check."""
    top = permit.run.top
    tests = [
        check
        for check, view in _checks_in(top, permit.decided.action).items()
        if view == "whole" and not check.gate
    ]
    if not tests:
        return coverage.Meter()
    confined = permit.run.permissions.confinement(permit.decided.decision) is not None
    return await coverage.prepare(top, tests[0].command, confined)


async def record(permit: Permit, outcome: Outcome, measured: coverage.Measured) -> None:
    """Record each check or gate in the call.

    A run whose result could have been forged, by a pipe or by another command on the line, is
    marked `indirect` and proves no pass. So is one whose tests import a build that may be old.
    """
    top, call_id = permit.run.top, permit.call_id
    seen = _checks_in(top, permit.decided.action)
    returned = latest(Returned, permit.run.events)
    for check, view in seen.items():
        result = CheckRun(
            check.command, check.source, "unfinished", None, None, call_id=call_id, gate=check.gate
        )
        if check.gate and outcome.exit_code is None:
            continue  # it was left running, so it may be a server and no gate at all
        if returned and len(seen) == 1:  # the call's duration is this command's alone
            result = replace(result, seconds=returned.seconds)
        if view == "hidden" or outcome.exit_code is None:
            top.record(Checked(replace(result, indirect=True)))
            continue
        code: int | None = outcome.exit_code
        if view == "filtered":
            code = _failure_before_pipe(outcome.stages)
        build = "" if check.gate else await builds.build_before(top, check.command)
        indirect = view != "whole" or bool(build)
        result = replace(result, indirect=indirect, build=build, **asdict(measured))
        result = read_report(top, result, check.command, code, outcome.text, outcome.output_file)
        result = with_hint(top, result, permit.run.permissions.confinement(permit.decided.decision))
        top.record(Checked(await attach_snapshot(top, result, call_id)))


def _checks_in(top: Run, action: Action) -> dict[Check, View]:
    """The checks and gates in a command line, with how much the call shows of each."""
    line, cwd, root = action.command, action.cwd or str(top.root), top.root
    declared = [Check(gate, "declared", gate=True) for gate in top.options.gates or ()]
    if isinstance(top.options.check, str):
        declared.insert(0, Check(top.options.check, "declared"))

    typed = line.strip().removeprefix(f"cd {root} && ").removesuffix(" 2>&1")
    for check in declared:
        if typed == check.command.strip() and os.path.realpath(cwd) == str(root):
            return {check: "whole"}

    def find_all(text: str, folder: str) -> list[tuple[ObservedCommand, bool]]:
        gates = find_commands(text, folder, root, lambda step: is_gate(step, root))
        tests = find_test_commands(text, folder, root)
        return [*((test, False) for test in tests), *((gate, True) for gate in gates)]

    spellings = {  # a declared command, by the form in which it is found in a line
        same.command: check
        for check in reversed(declared)
        for same, _ in find_all(check.command, str(root))
        if same.view == "whole"
    }
    return {
        spellings.get(seen.command, Check(seen.command, "observed", gate)): seen.view
        for seen, gate in find_all(line, cwd)
    }


def _failure_before_pipe(exit_codes: Sequence[int]) -> int | None:
    """The exit code of a pipeline's first command if it failed. A success there is not trusted."""
    if not exit_codes or exit_codes[0] in (0, 141):  # 141 only says that `head` had enough
        return None
    return exit_codes[0]


def warm_up(root: Path, line: str) -> None:
    """While this line's tests run, load what reads their report, explains it and sorts a change."""
    for observed in find_test_commands(line, str(root), root):
        reading.warm_up(root, expand_steps(root, observed.command))
        hints.warm_up()
        originals.warm_up()
