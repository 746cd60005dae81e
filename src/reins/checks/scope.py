"""Fits an inferred check into its time cap."""

from collections.abc import Awaitable, Callable, Sequence

from reins.core.evidence import CheckRun
from reins.run import Run

RunFiles = Callable[[Sequence[str], float], Awaitable[CheckRun]]  # test files, or none for all


async def run_in_scope(
    run: Run,
    command: str,
    cap: float,
    run_files: RunFiles,
    is_hang: Callable[[CheckRun], Awaitable[bool]],
) -> CheckRun:
    """Run as much of the check as fits into `cap` seconds, and return one result for all of it."""
    result = await run_files((), cap)
    if result.obstacle == "timeout":
        await is_hang(result)
    return result
