"""Did it work? The answer for each task of a session."""

from msgspec import Struct

from reins.core.events import Ended, Requested, every, latest
from reins.core.spend import spent
from reins.core.text import dollars
from reins.frontends.exports.record import Record, tasks_in


class Task(Struct, frozen=True):
    seq: int
    prompt: str
    stop: str  # "unfinished" if it is still running, or was killed
    verdict: str
    exit_code: int | None
    answer: str
    evidence: tuple[str, ...]
    diff: str
    figures: list[tuple[str, str]]


def tasks_of(record: Record) -> list[Task]:
    tasks = []
    for began, start, end in tasks_in(record.events):
        events = record.events[start:end]
        ended, spend = latest(Ended, events), spent(events)
        usage, about = spend.usage, "about " * spend.usage.estimated
        figures = [
            ("requests", f"{spend.turns:,}"),
            ("tokens read", f"{about}{usage.input:,}"),
            ("from the cache", f"{usage.cache_read / max(usage.input, 1):.0%}"),
            ("tokens written", f"{about}{usage.output:,}"),
            ("cost", "unknown" if spend.cost is None else dollars(spend.cost)),
            ("time", duration(events[-1].at - began.at)),
        ]
        tasks.append(
            Task(
                seq=began.seq,
                prompt=began.prompt,
                stop=ended.stop if ended else "unfinished",
                verdict=ended.conclusion.verdict if ended else "not_run",
                exit_code=ended.conclusion.exit_code if ended else None,
                answer=ended.text if ended else "The task is still running, or it was killed.",
                evidence=ended.conclusion.evidence if ended else (),
                diff=record.diffs.get(began.seq, ""),
                figures=figures,
            )
        )
    return tasks


def models_of(record: Record) -> list[str]:
    names = (request.model for request in every(Requested, record.events))
    return list(dict.fromkeys("a script (simulated)" if is_script(n) else n for n in names))


def is_script(model: str) -> bool:
    return model.startswith("script/")


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"
