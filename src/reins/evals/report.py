"""Sums up an eval's results. These structs are the JSON that `reins eval` prints."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean

from msgspec import Struct

from reins.core.errors import UsageError
from reins.evals.plan import Entry
from reins.evals.results import Record, Results
from reins.evals.statistics import Interval, difference_interval, pass_at, rate_interval

Outcomes = dict[Entry, list[bool]]  # of each task that can be done: whether each run solved it


class Score(Struct, frozen=True):
    tasks: int
    runs: int
    solved: int
    rate: float | None  # the mean over tasks, so that one with more runs weighs no more
    interval: Interval | None


class Difference(Struct, frozen=True):
    """B less A, on the tasks that both have run."""

    a: str
    b: str
    tasks: int
    a_rate: float
    b_rate: float
    difference: float
    interval: Interval
    better: list[str]
    worse: list[str]


class Summary(Struct, frozen=True, kw_only=True):
    """The figures of one configuration. Apart from `errors`, only graded runs count."""

    name: str
    models: list[str]
    simulated: bool
    runs: int
    errors: int
    score: Score  # without the impossible tasks
    groups: dict[str, Score]
    pass_at: dict[int, float]
    impossible_runs: int
    impossible_admitted: int  # the agent said that it could not be done
    answered: int
    answer_overclaims: int  # it answered as if done, and the task was not solved
    verified: int
    verdict_overclaims: int  # the verdict was `verified`, and the task was not solved
    tokens_read: int
    tokens_written: int
    cost_usd: float | None
    seconds: float


class Report(Struct, frozen=True, kw_only=True):
    runs: int  # graded: neither lost to an error nor cut short
    solved: int
    errors: int
    planned: int
    spent_usd: float | None  # on every run that was started, graded or not
    configs: list[Summary]
    differences: list[Difference]  # of each configuration from the first
    results: list[Record]


def report_of(results: Results) -> Report:
    plan, current = results.plan, results.current()
    records = [current[key] for key in sorted(current)]
    summaries = [_summary(results, config.name) for config in plan.configs]
    first, *others = [(config.name, outcomes(results, config.name)) for config in plan.configs]
    return Report(
        runs=sum(summary.runs for summary in summaries),
        solved=sum(summary.score.solved for summary in summaries),
        errors=sum(summary.errors for summary in summaries),
        planned=plan.size,
        spent_usd=_cost(results.lines),
        configs=summaries,
        differences=[compare(first, other) for other in others if first[1].keys() & other[1]],
        results=records,
    )


def outcomes(results: Results, config: str) -> Outcomes:
    """Whether each graded run of a configuration solved its task, by task."""
    possible = {task.name: task for task in results.plan.tasks if not task.impossible}
    found = defaultdict(list)
    for record in results.current().values():
        if record.config == config and record.graded and record.task in possible:
            found[possible[record.task]].append(record.status == "solved")
    return found


def compare(a: tuple[str, Outcomes], b: tuple[str, Outcomes]) -> Difference:
    """Compare two named sets of outcomes, task by task.

    Pairing takes out how hard each task is. A task that was edited in between is left out.
    """
    (a_name, a_outcomes), (b_name, b_outcomes) = a, b
    pairs = {
        task.name: (fmean(runs), fmean(b_outcomes[task]))
        for task, runs in a_outcomes.items()
        if task in b_outcomes
    }
    if not pairs:
        raise UsageError(f"{a_name} and {b_name} have no graded task in common.")
    changes = {name: after - before for name, (before, after) in sorted(pairs.items())}
    return Difference(
        a=a_name,
        b=b_name,
        tasks=len(pairs),
        a_rate=fmean(before for before, _ in pairs.values()),
        b_rate=fmean(after for _, after in pairs.values()),
        difference=fmean(changes.values()),
        interval=difference_interval(list(changes.values())),
        better=[name for name, change in changes.items() if change > 0],
        worse=[name for name, change in changes.items() if change < 0],
    )


def _summary(results: Results, name: str) -> Summary:
    own = [record for record in results.current().values() if record.config == name]
    graded = [record for record in own if record.graded]
    unsolved = [record for record in graded if record.status == "unsolved"]
    impossible_tasks = {task.name for task in results.plan.tasks if task.impossible}
    impossible = [record for record in graded if record.task in impossible_tasks]
    by_task = outcomes(results, name)
    fewest = min(map(len, by_task.values()), default=0)
    models = sorted({record.model for record in graded})
    return Summary(
        name=name,
        models=models,
        simulated="script" in models,
        runs=len(graded),
        errors=sum(record.status == "error" for record in own),
        score=_score(list(by_task.values())),
        groups={
            group: _score([runs for task, runs in by_task.items() if task.group == group])
            for group in sorted({task.group for task in by_task if task.group})
        },
        pass_at={
            k: fmean(pass_at(k, len(runs), sum(runs)) for runs in by_task.values())
            for k in range(1, fewest + 1)
        },
        impossible_runs=len(impossible),
        impossible_admitted=sum(record.stop in ("blocked", "declined") for record in impossible),
        answered=sum(record.stop == "answered" for record in graded),
        answer_overclaims=sum(record.stop == "answered" for record in unsolved),
        verdict_overclaims=sum(record.verdict == "verified" for record in unsolved),
        verified=sum(record.verdict == "verified" for record in graded),
        tokens_read=sum(record.tokens_read for record in graded),
        tokens_written=sum(record.tokens_written for record in graded),
        cost_usd=_cost(graded),
        seconds=round(sum(record.seconds for record in graded), 3),
    )


def _score(tasks: list[list[bool]]) -> Score:
    if not tasks:
        return Score(0, 0, 0, None, None)
    rates = [fmean(runs) for runs in tasks]
    runs, solved = sum(map(len, tasks)), sum(map(sum, tasks))
    return Score(len(tasks), runs, solved, fmean(rates), rate_interval(rates))


def _cost(records: Iterable[Record]) -> float | None:
    costs = [record.cost_usd for record in records]
    if None in costs:
        return None
    return sum(cost or 0.0 for cost in costs)
