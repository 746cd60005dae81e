"""Each task of a session by itself: its prompt, its verdict, its change and its cost."""

from collections.abc import Iterator

from msgspec import Struct

from reins.changes.spans import is_undone, undone
from reins.core.events import Began, Challenged, Ended, Events, Requested, every, latest
from reins.core.evidence import Conclusion
from reins.core.spend import spent
from reins.core.text import dollars
from reins.frontends.exports.changes import tasks_in
from reins.frontends.exports.diffs import Diff
from reins.frontends.exports.evidence import UNFINISHED, Headline, Panel, graded, headline, panels
from reins.frontends.exports.record import Record


class Task(Struct, kw_only=True):
    """A task, or a change that `reins verify` judged. The page's scripts read these by name."""

    prompt: str
    headline: Headline
    diff: Diff
    seq: int = 0
    stop: str = ""
    conclusion: Conclusion | None = None  # none until it has ended
    panels: list[Panel] = []
    answer: str = ""
    details: list[tuple[str, str]] = []  # longer texts, each with its label
    models: list[str] = []
    figures: list[tuple[str, str]] = []  # a label and a value each
    undone: bool = False


def tasks_of(record: Record) -> list[Task]:
    undos = undone(record.events)
    tasks = [_task(began, events, record) for began, events in tasks_in(record.events)]
    for task in tasks:
        task.undone = bool(task.diff.files) and is_undone(task.seq, undos)
    if tasks and (grade := record.grade):
        task = tasks[-1]
        task.headline, panel = graded(grade, task.headline)
        task.panels.insert(0, panel)
        if grade.output:
            task.details.insert(0, ("The output of the eval's check", grade.output))
    return tasks


def _task(began: Began, events: Events, record: Record) -> Task:
    task = Task(
        prompt=began.prompt,
        headline=UNFINISHED,
        diff=record.diffs.get(began.seq, Diff()),
        seq=began.seq,
        stop="unfinished",
        models=_models(events),
        figures=_figures(events),
    )
    if ended := latest(Ended, events):
        task.stop, task.answer, task.conclusion = ended.stop, ended.text, ended.conclusion
        task.headline = headline(ended.conclusion, ended.stop)
        task.panels = panels(ended.conclusion)
        task.details = list(_details(ended.conclusion, events))
    return task


def _details(conclusion: Conclusion, events: Events) -> Iterator[tuple[str, str]]:
    if (check := conclusion.check) and check.status != "passed" and check.output:
        yield "The output of the check", check.output
    if conclusion.referee and (challenged := latest(Challenged, events)):
        for path, source in challenged.challenge.files.items():
            yield f"The referee's {path}", source


def _figures(events: Events) -> list[tuple[str, str]]:
    spend = spent(events)
    usage = spend.usage
    about = "about " if usage.estimated else ""
    return [
        ("requests", f"{spend.turns:,}"),
        ("tokens read", f"{about}{usage.input:,}"),
        ("from the cache", f"{usage.cache_read / max(usage.input, 1):.0%}"),
        ("tokens written", f"{about}{usage.output:,}"),
        ("cost", "unknown" if spend.cost is None else dollars(spend.cost)),
        ("time", duration(events[-1].at - events[0].at)),
    ]


def _models(events: Events) -> list[str]:
    """The names of the models that were asked, in order of first use."""
    return list(dict.fromkeys(map(model_of, every(Requested, events))))


def model_of(request: Requested) -> str:
    return "a script (simulated)" if request.model.startswith("script/") else request.model


def duration(seconds: float) -> str:
    """Format a time in the unit that suits it, such as "40 ms" or "2 min 5 s"."""
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {rest} s"
    return f"{minutes // 60} h {minutes % 60} min"
