"""Fits an inferred check into its time cap.

A suite that is known or likely to fit runs whole, once. Otherwise the tests related to the change
run first, in a few batches, and then the whole suite if it turns out to be quick after all.
"""

import math
from collections.abc import Awaitable, Callable, Sequence

from msgspec.structs import replace

from reins.changes import tracking
from reins.checks.footer import join_names
from reins.checks.scope import batches, durations, suite
from reins.checks.scope.related import Related
from reins.checks.selection import changed_by_task, choose_check
from reins.core.evidence import CheckRun
from reins.core.verdict import runs_in
from reins.run import Run

RunFiles = Callable[[Sequence[str], float], Awaitable[CheckRun]]  # test files, or none for all
IsHang = Callable[[CheckRun], Awaitable[bool]]

FEW_FILES = 10  # a suite of no more than these is taken to be quick, until it proves not to be
FIT_SHARE = 0.75  # the share of the cap that a suite may be expected to take
RELATED_SHARE = 0.1  # the share of the cap that related tests fill
HANG_SHARE = 0.5  # the share of the cap for which a run goes on before it may be called a hang
HANG_FACTOR = 10  # and a quick suite goes on for this many times its usual duration
MAX_BATCH_FILES = 200  # their names go on one command line


async def run_in_scope(
    run: Run, command: str, cap: float, run_files: RunFiles, is_hang: IsHang
) -> CheckRun:
    """Run as much of the check as fits into `cap` seconds, and return one result for all of it."""
    attempt = _Attempt(run, command, cap, run_files, is_hang)
    try:
        result = await attempt.result()
    finally:
        durations.save(run.root, command, attempt.known)
    return batches.with_artifacts_of(result, attempt.runs, run.events)


class _Attempt:
    """The runs that stand in for one run of the check."""

    def __init__(
        self, run: Run, command: str, cap: float, run_files: RunFiles, is_hang: IsHang
    ) -> None:
        self.run, self.command, self.run_files, self.is_hang = run, command, run_files, is_hang
        self.cap, self.hang_after, self.budget = cap, cap * HANG_SHARE, cap * RELATED_SHARE
        self.known = durations.load(run.root, command)
        self.known.learn_from_record(r for r in runs_in(run.events) if r.command == command)
        self.sizes: dict[str, int] = {}  # of the suite's test files, if they can run apart
        self.tried: set[str] = set()
        self.runs: list[CheckRun] = []
        self.finished: list[CheckRun] = []  # the batches that ran to their end
        self.overran: list[CheckRun] = []
        self.answer: CheckRun | None = None  # the whole suite's result, or a hang
        self.blocked: CheckRun | None = None  # a batch without which the others cannot pass

    @property
    def spent(self) -> float:
        """Seconds, on batches."""
        return sum(result.seconds for result in self.runs if result.selection)

    @property
    def has_tested(self) -> bool:
        return any(batch.status != "no_tests" for batch in self.finished)

    async def result(self) -> CheckRun:
        known = self.known
        if 0 < known.suite <= self.cap * FIT_SHARE and await self._run_whole():
            return await self._conclude()
        self.sizes = await suite.test_files(self.run, self.command)
        may_fit = max(known.suite, known.at_least) <= self.cap * FIT_SHARE
        if may_fit and len(self.sizes) <= FEW_FILES:
            if await self._run_whole():
                return await self._conclude()
            may_fit = False

        if self.sizes and known.suite < self.cap * len(self.sizes):  # or not one file would fit
            await self._run_related(await suite.related_tests(self.run, list(self.sizes)))
        if not (self.answer or self.blocked):
            if self.has_tested:
                may_fit = may_fit and await self._is_likely_to_fit()
            else:  # there is nothing else to show, so any chance will do
                may_fit = max(known.suite, known.at_least) < self.cap and not self.overran
            if may_fit:
                await self._run_whole()
        return await self._conclude()

    async def _conclude(self) -> CheckRun:
        has_failed = any(batch.status == "failed" for batch in self.finished)
        if self.answer:
            result = self.answer
        elif self.blocked and has_failed:
            result = replace(batches.merge(self.finished), incomplete=True)
        elif self.blocked:
            result = self.blocked
        elif self.has_tested:
            result = batches.merge(self.finished)
            left_out = {path for batch in self.overran for path in batch.selection}
            result = replace(result, altered=tuple(p for p in result.altered if p not in left_out))
        elif self.overran:
            result = self.overran[0]
        else:
            return await self._not_started()
        if result.selection:
            return replace(result, scope="related", suite_files=len(self.sizes))
        return result

    async def _run_whole(self) -> bool:
        """Run the whole suite. False if it overran, and was no hang."""
        seconds = self.cap
        if usual := self.known.suite:
            seconds = min(seconds, max(self.hang_after, round(usual * HANG_FACTOR)))
        result, is_hang = await self._run_watched((), seconds)
        if not is_hang:
            self.known.learn(result)
        if result.obstacle == "timeout" and not is_hang:
            self.overran.insert(0, result)
            return False
        self.answer = result
        return True

    async def _run_related(self, related: Related) -> None:
        """The changed tests and those named after the change, then others to fill the budget."""
        hang_after, budget = self.hang_after, self.budget
        while self.spent < self.cap and (files := self._choose(related.changed, budget, math.inf)):
            await self._run_vital(files)
        while self.spent < hang_after and (
            files := self._choose(related.named, budget, hang_after)
        ):
            await self._run_vital(files)
        # With nothing to show so far, a slow test is better than none.
        ranked = [*related.named, *related.others]
        while not self.has_tested and self.spent < self.cap:
            if not (files := self._choose(ranked, budget / 4, hang_after)):
                break
            await self._run_batch(files, hang_after / 2)
        await self._run_others(related.others)

    async def _run_others(self, ranked: Sequence[str]) -> None:
        """Fill the budget. A batch that overruns is lost, so guessed ones start small and grow."""
        budget, size = self.budget, 1
        while files := self._choose(ranked, budget / 4, budget / 2):
            if self.known.files.keys() >= set(files):
                await self._run_batch(files, budget * 0.75)
            elif await self._run_batch(files[:size], budget / 2, is_guess=True) in self.finished:
                size *= 3
            if self.spent > budget * 0.75:
                break

    def _choose(self, ranked: Sequence[str], share: float, slowest: float) -> list[str]:
        """The first untried file that takes at most `slowest`, and more that fit into `share`."""
        expected, chosen = self.known.expected(self.sizes), list[str]()
        if self.answer or self.blocked:
            return chosen
        for path in ranked:
            room = share if chosen else slowest
            if path not in self.tried and expected[path] <= room and len(chosen) < MAX_BATCH_FILES:
                chosen.append(path)
                share -= expected[path]
        return chosen

    async def _run_vital(self, files: Sequence[str]) -> None:
        """Run tests that the user would expect to have run, and say so if they did not."""
        result = await self._run_batch(files, self.hang_after)
        if result is None or result not in self.overran:
            return
        start = await tracking.start_snapshot(self.run)
        if start and await tracking.existing_paths(self.run, start, result.selection):
            self.run.warn_once(
                f"The check left out {join_names(result.selection)}: {result.reason}."
            )
        else:  # the task's own tests never end, and no earlier version can show that it is a hang
            self.blocked = result

    async def _run_batch(
        self, files: Sequence[str], seconds: float, is_guess: bool = False
    ) -> CheckRun | None:
        """`is_guess`: `seconds` may well be too few, so that running out of them is no hang."""
        self.tried.add(files[0])
        if not (files := suite.batch_of(self.run.root, self.command, files, self.sizes)):
            return None
        self.tried.update(files)
        if is_guess:
            result, is_hang = await self._start(files, seconds), False
        else:
            result, is_hang = await self._run_watched(files, seconds)
        if result.obstacle == "timeout" and not is_hang:
            self.overran.append(result)
            self.known.share_out(result.seconds * 2, files, self.sizes)
        elif is_hang or not result.selection:  # a hook may have put another command in its place
            self.answer = result
        elif result.status == "unfinished" or result.ended_early:
            self.blocked = result
        else:
            self.finished.append(result)
            if not (result.incomplete or result.unloaded):
                self.known.share_out(result.seconds, files, self.sizes)
        return result

    async def _is_likely_to_fit(self) -> bool:
        """Judge by the related tests if they leave no doubt, or else by a sample of the others."""
        spent, rest = self.spent, [path for path in self.sizes if path not in self.tried]
        at_this_rate = spent / len(self.tried) * len(self.sizes)
        if self.overran or (spent > self.budget / 2 and at_this_rate > self.cap * 3):
            return False
        sample = rest[:: round(1 / RELATED_SHARE)][:MAX_BATCH_FILES]
        if sum(self.known.files.get(path, 0) for path in sample) > self.budget:
            return False
        if sample and (result := await self._run_batch(sample, self.budget)):
            if result not in self.finished:
                return False
            spent += result.seconds * len(rest) / len(result.selection)
        return spent <= self.cap * FIT_SHARE

    async def _run_watched(self, files: Sequence[str], seconds: float) -> tuple[CheckRun, bool]:
        """A run, and whether it hung.

        A hang has to happen twice: the first run may have been filling a compiler's cache, from
        which the run on the original files then gained. The second gets ample time, since it
        measures coverage and that one did not.
        """
        result = await self._start(files, seconds)
        if result.obstacle != "timeout" or not await self.is_hang(result):
            return result, False
        before = [r.seconds for r in runs_in(self.run.events) if r.basis == "task_start"]
        limit = min(self.cap, max([self.budget, *(usual * HANG_FACTOR for usual in before[-1:])]))
        if seconds < self.hang_after:
            limit = max(limit, self.hang_after)
        again = await self._start(files, limit)
        if again.obstacle != "timeout":
            return again, False
        return max(result, again, key=lambda each: each.seconds), True

    async def _start(self, files: Sequence[str], seconds: float) -> CheckRun:
        self.runs.append(await self.run_files(files, seconds))
        return self.runs[-1]

    async def _not_started(self) -> CheckRun:
        seconds = max(self.known.suite, self.known.at_least, 1)
        reason = f"it takes {seconds:.0f} s or more; --check runs it"
        check = await choose_check(self.run, await changed_by_task(self.run))
        source = check.source if check else "detected"
        result = CheckRun(self.command, source, "unfinished", None, None, reason=reason)
        now = await tracking.snapshot_now(self.run)
        if now and not now.gap:
            return replace(result, tree=now.tree)
        return result
