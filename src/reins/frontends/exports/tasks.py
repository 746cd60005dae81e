"""A summary of each task of a session: its prompt, its verdict, its diff and its cost."""

from msgspec import Struct
from msgspec.structs import replace

from reins.core.events import Ended, Requested, every, latest
from reins.core.evidence import Gate, Proof
from reins.core.spend import spent
from reins.core.text import dollars
from reins.frontends.exports.record import Record, tasks_in


class Task(Struct, frozen=True):
    seq: int
    prompt: str
    diff: str
    figures: list[tuple[str, str]]  # a label and a value each
    # The defaults are those of a task that has not ended.
    stop: str = "unfinished"
    verdict: str = "not_run"
    exit_code: int | None = None
    answer: str = "The task is still running, or it was killed."
    evidence: tuple[str, ...] = ()
    gates: tuple[Gate, ...] = ()
    proof: Proof | None = None


def tasks_of(record: Record) -> list[Task]:
    tasks = []
    for began, start, end in tasks_in(record.events):
        events = record.events[start:end]
        ended, spend = latest(Ended, events), spent(events)
        usage = spend.usage
        about = "about " if usage.estimated else ""
        figures = [
            ("requests", f"{spend.turns:,}"),
            ("tokens read", f"{about}{usage.input:,}"),
            ("from the cache", f"{usage.cache_read / max(usage.input, 1):.0%}"),
            ("tokens written", f"{about}{usage.output:,}"),
            ("cost", "unknown" if spend.cost is None else dollars(spend.cost)),
            ("time", duration(events[-1].at - began.at)),
        ]
        task = Task(began.seq, began.prompt, record.diffs.get(began.seq, ""), figures)
        if ended:
            task = replace(
                task,
                stop=ended.stop,
                verdict=ended.conclusion.verdict,
                exit_code=ended.conclusion.exit_code,
                answer=ended.text,
                evidence=ended.conclusion.evidence,
                gates=ended.conclusion.gates,
                proof=ended.conclusion.proof,
            )
        tasks.append(task)
    return tasks


def models_of(record: Record) -> list[str]:
    """The names of the models that were asked, in order of first use."""
    names = (request.model for request in every(Requested, record.events))
    return list(dict.fromkeys("a script (simulated)" if is_script(n) else n for n in names))


def is_script(model: str) -> bool:
    return model.startswith("script/")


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
