"""A session as Markdown, for an issue or a review.

Text that Reins did not write is set as code, so that it cannot act as markup.
"""

from collections.abc import Iterator

from reins.core.text import printable
from reins.frontends.exports.record import Record
from reins.frontends.exports.steps import Step, steps_of
from reins.frontends.exports.tasks import Task, models_of, tasks_of
from reins.frontends.markup import code_block, inline_code


def markdown(record: Record) -> str:
    opened = record.opened
    models = ", ".join(map(inline_code, models_of(record))) or "none"
    head = [
        f"# Reins session {inline_code(opened.name or opened.id)}",
        f"Model: {models}",
        record.notice,
    ]
    tasks = [part for n, task in enumerate(tasks_of(record), 1) for part in _task(n, task)]
    return printable("\n\n".join([*head, *tasks, "## Steps", *_steps(record)])) + "\n"


def _task(number: int, task: Task) -> Iterator[str]:
    yield f"## Task {number}: {task.stop}, {task.verdict}"
    yield code_block(task.prompt)
    names, values = zip(*task.figures, strict=True)
    yield "\n".join(f"| {' | '.join(row)} |" for row in (names, ["---"] * len(names), values))
    evidence = "\n".join(task.evidence)
    for name, text, language in (
        ("Answer", task.answer, "text"),
        ("Evidence", evidence, "text"),
        ("Diff", task.diff, "diff"),
    ):
        if text.strip():
            yield f"{name}:\n\n{code_block(text, language)}"


def _steps(record: Record) -> Iterator[str]:
    for step in steps_of(record.events):
        if step.phase == "request":
            yield f"### {step.title}"
        elif step.phase == "decision":
            yield f"**decision** {inline_code(step.title)}"
        elif step.phase == "effect":  # the proposal has the arguments already
            yield from (code_block(b.text, "diff") for b in step.blocks if b.style == "diff")
        elif step.phase == "setup":
            yield f"**setup** {inline_code(step.title)}"
        else:
            yield from _step(step)
        if child := record.subagents.get(step.seq):
            yield "\n".join(f"> {line}" for line in "\n\n".join(_steps(child)).split("\n"))


def _step(step: Step) -> Iterator[str]:
    parts = [f"**{step.phase}** from the {step.actor}"]
    # Any other title only repeats the start of its blocks.
    if not step.blocks or step.phase in ("check", "compaction", "verdict"):
        parts.append(inline_code(step.title))
    if step.facts:
        parts.append(inline_code(step.facts))
    yield " ".join(parts)
    for block in step.blocks:
        if block.label:
            yield inline_code(block.label)
        yield code_block(block.text)
