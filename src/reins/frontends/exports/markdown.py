"""A session as Markdown, for an issue or a review.

Text that Reins did not write is set as code, so that it cannot act as markup.
"""

from collections.abc import Iterator

from reins.core.text import printable
from reins.frontends.exports.diffs import FileDiff
from reins.frontends.exports.record import Record
from reins.frontends.exports.steps import Step, steps_of
from reins.frontends.exports.tasks import Task, tasks_of
from reins.frontends.markup import code_block, inline_code


def markdown(record: Record) -> str:
    opened = record.opened
    head = [f"# Reins session {inline_code(opened.name or opened.id)}", record.notice]
    tasks = [part for n, task in enumerate(tasks_of(record), 1) for part in _task(n, task)]
    return printable("\n\n".join([*head, *tasks, "## Steps", *_steps(record)])) + "\n"


def _task(number: int, task: Task) -> Iterator[str]:
    conclusion = task.conclusion
    ending = f"{task.stop}, {conclusion.verdict}" if conclusion else task.stop
    yield f"## Task {number}: {task.headline.title} ({ending})"
    yield code_block(task.prompt)
    if task.models:
        yield f"Model: {', '.join(map(inline_code, task.models))}"
    names, values = zip(*task.figures, strict=True)
    yield "\n".join(f"| {' | '.join(row)} |" for row in (names, ["---"] * len(names), values))
    evidence = [task.headline.meaning, *(conclusion.evidence if conclusion else ())]
    if task.undone:
        evidence.append("Its changes have since been undone.")
    evidence += task.diff.notes
    for name, text in (("Answer", task.answer), ("Evidence", "\n".join(evidence)), *task.details):
        if text.strip():
            yield f"{inline_code(name)}\n\n{code_block(text)}"
    yield from map(_file, task.diff.files)


def _file(file: FileDiff) -> str:
    parts = [f"{inline_code(file.path)} ({file.status}, +{file.added:,} -{file.removed:,})"]
    parts += [code_block(patch, "diff") for patch in file.patches if patch]
    return "\n\n".join([*parts, *file.notes])


def _steps(record: Record) -> Iterator[str]:
    for step in steps_of(record.events):
        if step.phase in ("task", "request"):
            yield f"### {step.title}"
            yield from _blocks(step)
        elif step.phase in ("decision", "setup"):
            yield " ".join([f"**{step.phase}**", *map(inline_code, _words(step))])
        elif step.phase == "effect":  # the proposal has the arguments already
            yield from map(_file, step.files)
        else:
            yield from _step(step)
        if child := record.subagents.get(step.seq):
            yield "\n".join(f"> {line}" for line in "\n\n".join(_steps(child)).split("\n"))


def _step(step: Step) -> Iterator[str]:
    words = _words(step)
    if step.blocks and step.phase not in ("check", "referee", "compaction", "verdict"):
        words = words[1:]  # the title only repeats the start of its blocks
    yield " ".join([f"**{step.phase}** from the {step.actor}", *map(inline_code, words)])
    yield from _blocks(step)


def _words(step: Step) -> list[str]:
    return [step.title, step.facts] if step.facts else [step.title]


def _blocks(step: Step) -> Iterator[str]:
    for block in step.blocks:
        if block.label:
            yield inline_code(block.label)
        yield code_block(block.text)
