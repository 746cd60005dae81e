"""Makes one result of several runs, each of some of a suite's test files."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from reins.checks.running import MAX_CHECK_ARTIFACTS, MAX_STORED_OUTPUT
from reins.core.events import Events
from reins.core.evidence import CheckRun, Lines
from reins.core.verdict import equivalent_trees


def merge(batches: Sequence[CheckRun]) -> CheckRun:
    """What one run of all these files would have said. At least one batch passed or failed."""
    tested = [batch for batch in batches if batch.status in ("passed", "failed")]
    failing = [batch for batch in tested if batch.status == "failed"]
    result = replace((failing or tested)[0], selection=_union(batch.selection for batch in batches))
    if len(tested) == 1:
        return result
    if any(batch.passed is not None for batch in tested):
        # A batch that crashed counts as a failure with no name, so that it cannot pass for old.
        failed = sum(batch.failed or 1 for batch in failing)
        result = replace(result, passed=sum(batch.passed or 0 for batch in tested), failed=failed)
    shown = failing or tested
    room = MAX_STORED_OUTPUT // len(shown)
    return replace(
        result,
        skipped=sum(batch.skipped for batch in tested),
        failures=tuple(name for batch in failing for name in batch.failures),
        unloaded=_union(batch.unloaded for batch in tested),
        incomplete=any(batch.incomplete for batch in tested),
        output="\n".join(batch.output[-room:] for batch in shown),
        seconds=round(sum(batch.seconds for batch in batches), 3),
        altered=_union(batch.altered for batch in tested),
        stale_copies=_union(batch.stale_copies for batch in tested),
        unexercised=_run_by_none(tested),
    )


def with_artifacts_of(result: CheckRun, runs: Sequence[CheckRun], events: Events) -> CheckRun:
    """Tie `result` to the files that the first of `runs` saw, with all that they left behind.

    If one of them rewrote code, the result is left tied to files that are gone, and so is stale.
    """
    if len(runs) < 2:
        return result
    tree = left = runs[0].tree
    droppings: list[tuple[str, ...]] = []
    for each in runs:
        if each.tree not in equivalent_trees(events, left):
            break
        left = each.left or each.tree
        droppings.append(each.droppings)
    artifacts = _union(droppings)[:MAX_CHECK_ARTIFACTS]
    altered = tuple(path for path in result.altered if path not in artifacts)
    if left == tree:
        left = None
    return replace(result, tree=tree, left=left, droppings=artifacts, altered=altered)


def _run_by_none(batches: Sequence[CheckRun]) -> tuple[Lines, ...] | None:
    """The changed lines that every batch missed. None unless all were measured."""
    missed = []
    for batch in batches:
        if batch.unexercised is None:
            return None
        missed.append({file.path: set(file.lines) for file in batch.unexercised})
    common = {
        path: lines.intersection(*(other.get(path, ()) for other in missed))
        for path, lines in missed[0].items()
    }
    return tuple(Lines(path, tuple(sorted(lines))) for path, lines in common.items() if lines)


def _union(groups: Iterable[Sequence[str]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for group in groups for name in group))
