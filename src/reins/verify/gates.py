"""Holds a change to the base's gates, even where it has edited a gate's script or recipe."""

from msgspec.structs import replace

from reins.changes import tracking
from reins.checks.execution import Execution, current_finding
from reins.checks.files import is_test_file
from reins.checks.footer import join_names
from reins.checks.originals import altered_files
from reins.core.evidence import Conclusion
from reins.core.finding import Check
from reins.core.text import printable, shorten
from reins.run import Run


async def with_original_gates(run: Run, conclusion: Conclusion) -> Conclusion:
    """Turn `verified` into `tests_changed` if a gate passes only because it was itself edited."""
    if conclusion.verdict != "verified" or run.options.allow_test_changes:
        return conclusion
    for gate in conclusion.gates:
        if gate.status == "passed" and (edited := await _edits_that_pass_it(run, gate.command)):
            line = (
                f"the gate's definition changed; review {join_names(edited)} · "
                f"with the original, {shorten(gate.command, 100)} fails"
            )
            evidence = (*conclusion.evidence, printable(line))
            conclusion = replace(conclusion, verdict="tests_changed", evidence=evidence)
    return conclusion


async def _edits_that_pass_it(run: Run, command: str) -> list[str]:
    """The edited files that define this gate, if only those edits keep it from newly failing."""
    start, now = await tracking.start_snapshot(run), await tracking.snapshot_now(run)
    assert start and now
    altered = await altered_files(run, command, start, now, ())
    if not (edited := [path for path in altered if not is_test_file(path)]):
        return []
    finding = await current_finding(run, Check(command, "declared", gate=True))
    execution = Execution(run, finding, on_request=False)
    if (await execution.start("original_tests")).status != "failed":
        return []
    return [] if (await execution.start("task_start")).status == "failed" else edited
