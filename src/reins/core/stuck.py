"""Detects a model that is stuck in a loop.

A step is one reply's calls, with their results and the version of the files. A step that equals a
recent one has taught the model nothing. A run of nothing but such steps is a loop, whether it is
one call over and over or several in a circle.
"""

import re
from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from reins.core.events import Events, Noted, Replied, Returned, Said, Snapped
from reins.core.messages import Call, Json
from reins.core.registry import kind_of_tool

WARNING = "The same calls keep giving the same results. Try something else, or answer BLOCKED:."

WARN_AT = 4  # warn when the same step occurs this many times
STOP_AFTER = 3  # more steps with nothing new, after the warning
_MAX_STEPS = 32  # steps; enough for a circle of eight

# What differs between two runs of one command although nothing has changed.
_NOISE = (
    r"\d+(\.\d+)? ?(ms|s|secs?|seconds)\b|\d\d:\d\d:\d\d(\.\d+)?|0x[0-9a-f]{6,}|/tmp/?[\w-]{6,}"
)
_WAITS = r"\b(sleep|wait|watch)\b"
_POLLS = r"\s*(cat|tail|head|grep|ls|wc|test|\[|ps|pgrep|jobs|kill -0|curl|nc)\s"


class _Step(Struct, frozen=True):
    calls: tuple[Call, ...]
    after: Events  # up to the next reply


def detect_loop(
    task: Events, jobs_running: Callable[[], bool] = lambda: False
) -> Literal["warn", "stop"] | None:
    """Say whether to warn the model or stop the task because it repeats itself.

    The loop asks after each reply's calls, and logs the warning as a note with the topic `stuck`.
    """
    steps = _latest_steps(task)
    calls = [[(call.name, _arguments_to_compare(call)) for call in step.calls] for step in steps]
    if not steps or calls.count(calls[-1]) < 2:
        return None
    if any(_is_waiting(call, jobs_running) for call in steps[-1].calls):
        return None
    seen = list(zip(calls, _effects(steps), strict=True))
    last_new = max(n for n, step in enumerate(seen) if step not in seen[:n])
    # Waiting is not looping, and whatever follows a wait is part of it.
    if any(_is_waiting(call, jobs_running) for step in steps[last_new:] for call in step.calls):
        return None
    warned = [n for n in range(last_new, len(steps)) if _holds_warning(steps[n])]
    if warned and len(steps) - 1 - warned[0] >= STOP_AFTER:
        return "stop"
    if not warned and seen[last_new + 1 :].count(seen[-1]) >= WARN_AT - 1:
        return "warn"
    return None


def _latest_steps(task: Events) -> list[_Step]:
    """The recent steps since the user last spoke, oldest first."""
    steps: list[_Step] = []
    end = len(task)
    for index in range(len(task) - 1, -1, -1):
        event = task[index]
        if type(event) is Replied and not event.aside:
            steps.append(_Step(event.reply.calls, task[index:end]))
            end = index
        if type(event) is Said or len(steps) == _MAX_STEPS:
            break
    return steps[::-1]


def _arguments_to_compare(call: Call) -> Json:
    if "description" not in call.arguments:
        return call.arguments
    return {key: value for key, value in call.arguments.items() if key != "description"}


def _effects(steps: list[_Step]) -> list[tuple[str, list[str]]]:
    """For each step, the hash of the files before it and its results without noise."""
    effects = []
    # The task's first snapshot is logged when it is ready, which may be a few steps in.
    tree = next((_tree(e) for step in steps for e in step.after if type(e) is Snapped), "")
    for step in steps:
        results, found = [], tree
        for event in step.after:
            if type(event) is Snapped:
                tree = _tree(event)
                if event.when == "before":
                    found = tree
            elif type(event) is Returned:
                text = event.outcome.text.replace(event.outcome.output_file, "")
                results.append(re.sub(_NOISE, "", text))
        effects.append((found, sorted(results)))
    return effects


def _tree(event: Snapped) -> str:
    if event.snapshot.gap:
        return ""
    return event.snapshot.tree


def _is_waiting(call: Call, jobs_running: Callable[[], bool]) -> bool:
    """Whether a call sleeps, or polls while a background job is running."""
    command = str(call.arguments.get("command", ""))
    if re.search(_WAITS, command):
        return True
    polls = kind_of_tool(call.name) == "read" or bool(re.match(_POLLS, command + " "))
    return polls and jobs_running()


def _holds_warning(step: _Step) -> bool:
    return any(type(event) is Noted and event.topic == "stuck" for event in step.after)
