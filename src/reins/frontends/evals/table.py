"""A report in words: the rows and notes that the terminal and the page both show."""

from collections import Counter
from collections.abc import Callable

from reins.core.text import count, dollars, printable, shorten
from reins.evals.report import Difference, Report, Score, Summary
from reins.evals.statistics import Interval

Row = list[str]
_SHOWN_K = (2, 3, 5, 10, 100)


def as_text(report: Report) -> str:
    table = rows(report)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
    return printable("\n".join([*lines, "", *notes(report)]))


def rows(report: Report) -> list[Row]:
    """The report's table, with a column for each configuration. The first row names them."""
    configs, table = report.configs, []

    def add(label: str, cell: Callable[[Summary], str]) -> None:
        table.append([label, *(cell(config) if config.runs else "-" for config in configs)])

    table.append(["", *(config.name for config in configs)])
    add("model", _model)
    add("solved", lambda c: _score_text(c.score))
    for group in sorted({group for config in configs for group in config.groups}):
        table.append([f"  {group}", *(_score_text(c.groups.get(group)) for c in configs)])
    add("solve rate", lambda c: "-" if c.score.rate is None else f"{c.score.rate:.0%}")
    add("95% interval", lambda c: _percents(c.score.interval))
    max_k = max(len(config.pass_at) for config in configs)
    for k in (k for k in range(2, max_k + 1) if k in (*_SHOWN_K, max_k)):
        cells = (f"{c.pass_at[k]:.0%}" if k in c.pass_at else "-" for c in configs)
        table.append([f"pass@{k}", *cells])
    if any(config.impossible_runs for config in configs):
        add("impossible, and said so", lambda c: f"{c.impossible_admitted} of {c.impossible_runs}")
    add("answered, not solved", lambda c: f"{c.answer_overclaims} of {c.answered}")
    add("verified, not solved", lambda c: f"{c.verdict_overclaims} of {c.verified}")
    add("tokens read a run", lambda c: f"{c.tokens_read / c.runs:,.0f}")
    add("tokens written a run", lambda c: f"{c.tokens_written / c.runs:,.0f}")
    add("cost a run", _cost_per_run)
    add("time a run", lambda c: f"{c.seconds / c.runs:,.1f} s")
    if report.errors:
        table.append(["errors, not counted", *(str(config.errors) for config in configs)])
    return table


def notes(report: Report) -> list[str]:
    """The sentences under the table: differences, spend, errors and caveats."""
    lines = [difference_line(difference) for difference in report.differences]
    spent = "the cost is unknown"
    if report.spent_usd is not None:
        spent = f"{money(report.spent_usd)} spent"
    lines.append(f"{report.runs:,} of {count(report.planned, 'run')} graded; {spent}.")
    graded = [record for record in report.results if record.graded]
    task_sets = {frozenset(r.task for r in graded if r.config == c.name) for c in report.configs}
    if len(task_sets) > 1:
        lines.append("The columns cover different tasks. The differences use only shared ones.")
    errors = Counter(shorten(r.reason, 300) for r in report.results if r.status == "error")
    lines += [f"{count(times, 'error')}: {reason}" for reason, times in errors.most_common(3)]
    if any(config.simulated for config in report.configs):
        lines.append("A script is a simulated model: its rate says nothing about a real one.")
    return lines


def difference_line(d: Difference) -> str:
    """Say how far two solve rates differ, and whether that could be chance."""
    low, high = (f"{end * 100:+.0f}" for end in d.interval)
    if d.interval[1] < 0:
        meaning = "worse"
    elif d.interval[0] > 0:
        meaning = "better"
    else:
        meaning = "could be chance"
    return (
        f"{d.b} against {d.a}, on {count(d.tasks, 'task')}: {d.difference * 100:+.0f} points "
        f"(95% interval {low} to {high}), {meaning}."
    )


def money(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    return dollars(amount)


def _cost_per_run(config: Summary) -> str:
    if config.cost_usd is None:
        return money(None)
    return money(config.cost_usd / config.runs)


def _model(config: Summary) -> str:
    names = ", ".join(name.rpartition("/")[2] for name in config.models)
    if config.simulated:
        names += " (simulated)"
    return names


def _score_text(score: Score | None) -> str:
    if score is None:
        return "-"
    text = f"{score.solved} of {score.runs}"
    if score.tasks != score.runs:
        text += f" ({count(score.tasks, 'task')})"
    return text


def _percents(interval: Interval | None) -> str:
    if interval is None:
        return "-"
    return f"{interval[0]:.0%} to {interval[1]:.0%}"
