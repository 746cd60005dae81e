"""Handing runs to an executor and writing down what comes back, within the eval's caps."""

import math
import os
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from typing import Literal

from msgspec import Struct

from reins.core.errors import UsageError
from reins.evals.executors import Executor
from reins.evals.plan import Key
from reins.evals.results import Record, Results
from reins.evals.tasks import Suite
from reins.evals.trial import Finished, Job

ERRORS_IN_A_ROW = 10
_STOP_TIMEOUT = 30.0  # seconds that stopped runs get to report what they spent

Ending = Literal["done", "max_total_usd", "max_total_time", "errors", "interrupted"]


class Caps(Struct, frozen=True):
    usd: float | None = None  # for all that the folder holds, earlier invocations too
    seconds: float | None = None  # for this invocation


class Budget:
    """Shares out the spend cap. A run gets its share first, so parallel runs cannot overdraw."""

    def __init__(self, cap: float, earlier: list[Record]) -> None:
        self.left = cap - sum(record.cost_usd or 0.0 for record in earlier)  # and not handed out
        self._highest_cost = max((r.cost_usd or 0.0 for r in earlier if r.graded), default=None)

    def take(self, own_cap: float | None, free_slots: int, alone: bool) -> float | None:
        """Reserve dollars for one run, or return None if too little is left.

        Too small a share would be spent on a run that is then cut.
        """
        enough = math.inf  # until a run has shown what one costs
        if self._highest_cost is not None:
            enough = 2 * self._highest_cost
        if self.left <= 0 or (self.left < (own_cap or enough) and not alone):
            return None
        share = min(self.left, own_cap or max(enough, self.left / free_slots))
        self.left -= share
        return share

    def settle(self, share: float, record: Record) -> None:
        """Take back what a finished run did not spend of its share."""
        self.left += share - (record.cost_usd or 0.0)
        if record.status != "error":
            needed = record.cost_usd or 0.0
            if record.status == "cut":
                needed = share
            self._highest_cost = max(needed, self._highest_cost or 0.0)


class Schedule:
    """Does those of the plan's runs that have no grade yet."""

    def __init__(self, suite: Suite, results: Results, executor: Executor, caps: Caps) -> None:
        graded = {key for key, record in results.current().items() if record.graded}
        self._waiting = deque(key for key in results.plan.order() if key not in graded)
        self._results, self._executor = results, executor
        self._tasks = {task.name: task for task in suite.tasks}
        self._configs = {config.name: config for config in results.plan.configs}
        self._secrets = tuple(map(str, [*suite.places, results.folder]))
        self._batch = os.urandom(8).hex()
        self._budget = Budget(caps.usd, results.lines) if caps.usd else None
        self._deadline = time.monotonic() + (caps.seconds or math.inf)
        self._running: dict[Future[Finished], Job] = {}
        self._errors = 0
        self._out_of_money = self._interrupted = False

    def run(self, on_record: Callable[[Record], None]) -> Ending:
        """Do runs until none is left or a cap is reached, and return which it was."""
        try:
            while not (ending := self._ending()):
                self._start_more()
                self._collect(on_record, timeout=0.2)
        finally:
            self._stop_running(on_record)
        return ending

    def interrupt(self) -> None:
        """Ask `run` to stop. Safe in a signal handler."""
        self._interrupted = True

    def _ending(self) -> Ending | None:
        if not (self._waiting or self._running):
            return "done"
        if self._interrupted:
            return "interrupted"
        if time.monotonic() >= self._deadline:
            return "max_total_time"
        if self._errors >= ERRORS_IN_A_ROW:
            return "errors"
        if self._out_of_money:
            return "max_total_usd"
        return None

    def _start_more(self) -> None:
        while self._waiting and (free := self._executor.slots - len(self._running)):
            key, share = self._waiting[0], None
            config = self._configs[key.config]
            if self._budget:
                alone = not self._running
                share = self._budget.take(config.options.get("max_budget_usd"), free, alone)
                if share is None:
                    self._out_of_money = alone
                    return
            job = Job(self._batch, self._tasks[key.task], config, key.repeat, self._secrets, share)
            self._running[self._executor.submit(job)] = job
            self._waiting.popleft()

    def _collect(self, on_record: Callable[[Record], None], timeout: float) -> None:
        for future in wait(self._running, timeout, FIRST_COMPLETED).done:
            job = self._running.pop(future)
            finished = _outcome(job, future)
            record = finished.record
            self._results.add(record, finished.files)
            if record.status == "error":
                self._errors += 1
            else:
                self._errors = 0
            if self._budget and job.allowance is not None:
                had_everything = self._budget.left <= 0 and not self._running
                self._budget.settle(job.allowance, record)
                self._out_of_money |= record.status == "cut" and had_everything
            if record.status == "cut":
                self._waiting.appendleft(Key(record.config, record.task, record.repeat))
            on_record(record)

    def _stop_running(self, on_record: Callable[[Record], None]) -> None:
        if self._running:
            self._executor.stop(self._batch)
        until = time.monotonic() + _STOP_TIMEOUT
        while self._running and time.monotonic() < until:
            self._collect(on_record, timeout=0.2)


def _outcome(job: Job, future: Future[Finished]) -> Finished:
    try:
        return future.result()
    except UsageError:
        raise
    except (Exception, CancelledError) as error:  # the executor's own, such as workers that die
        return Finished(job.record("error", f"The run was lost: {error!r}"), {})
