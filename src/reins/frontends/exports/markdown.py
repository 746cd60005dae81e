"""A session as Markdown, for an issue or a review. Whatever Reins did not write is in code."""

import re
from collections.abc import Iterator

from reins.core.text import printable
from reins.frontends.exports.record import Record
from reins.frontends.exports.steps import Step, steps_of
from reins.frontends.exports.tasks import Task, models_of, tasks_of


def markdown(record: Record) -> str:
    opened = record.opened
    models = ", ".join(map(_code, models_of(record))) or "none"
    head = [f"# Reins session {_code(opened.name or opened.id)}", f"Model: {models}", record.notice]
    tasks = [part for n, task in enumerate(tasks_of(record), 1) for part in _task(n, task)]
    return printable("\n\n".join([*head, *tasks, "## Steps", *_steps(record)])) + "\n"


def _task(number: int, task: Task) -> Iterator[str]:
    yield f"## Task {number}: {task.stop}, {task.verdict}"
    yield _fenced(task.prompt)
    names, values = zip(*task.figures, strict=True)
    yield "\n".join(f"| {' | '.join(row)} |" for row in (names, ["---"] * len(names), values))
    evidence = "\n".join(task.evidence)
    for name, text in (("Answer", task.answer), ("Evidence", evidence), ("Diff", task.diff)):
        if text.strip():
            yield f"{name}:\n\n{_fenced(text, 'diff' if name == 'Diff' else 'text')}"


def _steps(record: Record) -> Iterator[str]:
    for step in steps_of(record.events):
        if step.phase == "request":
            yield f"### {step.title}"
        elif step.phase == "decision":
            yield f"**decision** {_code(step.title)}"
        elif step.phase == "effect":  # the proposal has the arguments already
            yield from (_fenced(b.text, "diff") for b in step.blocks if b.style == "diff")
        elif step.phase == "setup":
            yield f"**setup** {_code(step.title)}"
        else:
            yield from _step(step)
        if child := record.subagents.get(step.seq):
            yield "\n".join(f"> {line}" for line in "\n\n".join(_steps(child)).split("\n"))


def _step(step: Step) -> Iterator[str]:
    says_more = not step.blocks or step.phase in ("check", "compaction", "verdict")
    parts = [_code(step.title) if says_more else "", _code(step.facts) if step.facts else ""]
    yield " ".join([f"**{step.phase}** from the {step.actor}", *filter(None, parts)])
    for block in step.blocks:
        yield (f"{_code(block.label)}\n\n" if block.label else "") + _fenced(block.text)


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _fenced(text: str, language: str = "text") -> str:
    return f"{_ticks(text, 3)}{language}\n{text.strip(chr(10))}\n{_ticks(text, 3)}"


def _code(text: str) -> str:
    pad = " " * ("`" in text)
    return f"{_ticks(text, 1)}{pad}{' '.join(text.split())}{pad}{_ticks(text, 1)}"
