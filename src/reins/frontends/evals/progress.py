"""A line on stderr for each run as it ends, and under them a bar if that is a terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from reins.core.text import printable, shorten
from reins.evals.results import Record
from reins.frontends.evals.table import money

_STYLES = {"solved": "green", "unsolved": "", "error": "red", "cut": "yellow"}


@contextmanager
def progress(earlier: list[Record], total: int, quiet: bool) -> Iterator[Callable[[Record], None]]:
    """Yield the function to call with each finished run. `earlier` runs count as done."""
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), "{task.description}"
    done, solved = len(earlier), sum(record.status == "solved" for record in earlier)
    hidden = quiet or not console.is_terminal
    bar = Progress(*columns, console=console, transient=True, disable=hidden, refresh_per_second=2)
    row = bar.add_task(f"{solved} solved", total=total, completed=done)

    def show(record: Record) -> None:
        nonlocal done, solved
        done += record.status != "cut"
        solved += record.status == "solved"
        bar.update(row, completed=done, description=f"{solved} solved")
        if not quiet or record.status == "error":
            console.print(f"[{done}/{total}] {_line(record)}", style=_STYLES[record.status])

    if not hidden:
        bar.start()
    try:
        yield show
    finally:
        if not hidden:
            bar.stop()


def _line(record: Record) -> str:
    if record.graded:
        facts = [record.stop, record.verdict, f"{record.seconds:.0f} s", money(record.cost_usd)]
        facts.append(shorten(record.reason, 60))
        details = " · ".join(filter(None, facts))
    else:
        details = shorten(record.reason, 300)
    return printable(
        f"{record.status:<8} {record.config} {record.task} #{record.repeat} · {details}"
    )
