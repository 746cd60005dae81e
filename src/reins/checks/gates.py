"""Chooses the gates: the commands that count beside the check.

They are those that the settings declare. Or else they are the builds, type checks, linters and
format checks that the model ran, and its test commands that failed and are not part of the check.
"""

import os
from collections.abc import Sequence

from msgspec import Struct

from reins.checks.commands.comparison import covers
from reins.checks.commands.observed import named_paths
from reins.checks.commands.steps import steps
from reins.checks.execution import current_finding
from reins.checks.selection import code_among, test_files_of, was_scratch
from reins.core.evidence import CheckRun, Gate
from reins.core.finding import Check, Finding
from reins.core.verdict import current_attempt, runs_in
from reins.run import Run


class GateFinding(Struct, frozen=True):
    """One gate, and what the record says of it."""

    finding: Finding
    binding: bool

    @property
    def gate(self) -> Gate:
        assert self.finding.check
        return Gate(self.finding.check.command, self.finding.gate_status, self.binding)


async def find_gates(run: Run, main: Finding, changed: Sequence[str]) -> list[GateFinding]:
    """The task's gates, as the record has them. `main` is the finding on its check."""
    options = run.options
    if options.gates is not None:
        commands = list(options.gates) if main.check or code_among(changed) else []
        checks = [Check(command, "declared", gate=True) for command in commands]
    else:
        commands = await _run_by_the_model(run, main) if changed else []
        removed = {path for path in changed if not os.path.lexists(run.root / path)}
        commands = [command for command in commands if removed.isdisjoint(_paths_in(command))]
        checks = [Check(command, "observed", gate=True) for command in commands]
    is_defined = options.no_check or (main.check is not None and main.check.source == "declared")
    return [
        GateFinding(await current_finding(run, check), check.source == "declared" or not is_defined)
        for check in dict.fromkeys(checks)
        if main.check is None or check.command != main.check.command
    ]


def _paths_in(command: str) -> set[str]:
    """The paths that a command's words may stand for."""
    step = steps(command)[-1]
    paths = {os.path.normpath(os.path.join(step.folder, word)) for word in step.words}
    return paths.union(*named_paths(command))


async def _run_by_the_model(run: Run, main: Finding) -> list[str]:
    """The gates that the model ran, and its test commands that last failed outside the check."""
    last: dict[str, CheckRun] = {}
    for result in runs_in(current_attempt(run.events)):
        is_known = result.status != "unfinished" or result.command not in last
        if result.call_id and result.source == "observed" and is_known:
            last[result.command] = result
    commands = []
    for command, result in last.items():
        if result.gate or await _is_open_failure(run, result, main):
            commands.append(command)
    return [command for command in commands if not await was_scratch(run, command)]


async def _is_open_failure(run: Run, result: CheckRun, main: Finding) -> bool:
    """Whether a test run of the model's may have failed in tests that the check does not run."""
    was_hidden = result.indirect and result.status == "unfinished"
    if main.check is None or not (result.status == "failed" or was_hidden):
        return False
    now = main.now
    # A file that did not load may only show that the runner was started in the wrong way.
    failed_tests = set(result.failures).difference(result.unloaded)
    if now and now.status == "passed" and failed_tests and now.tree == result.tree:
        return True  # on the same files, so whatever it ran, the check did not
    test_files = await test_files_of(run)
    if now and now.selection:  # of the whole suite, only these files ran
        if was_hidden:
            return False
        return not result.failures or not all(
            any(path in name for path in now.selection) for name in result.failures
        )
    return not covers(run.root, main.check.command, result.command, test_files)
