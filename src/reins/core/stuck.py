"""Telling a loop from work.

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

WARN_AT = 4  # the times that one step has come round
STOP_AFTER = 3  # more steps with nothing new, after the warning
_HORIZON = 32  # steps; enough for a circle of eight

# What differs between two runs of one command although nothing has changed.
_NOISE = (
    r"\d+(\.\d+)? ?(ms|s|secs?|seconds)\b|\d\d:\d\d:\d\d(\.\d+)?|0x[0-9a-f]{6,}|/tmp/?[\w-]{6,}"
)
_WAITS = r"\b(sleep|wait|watch)\b"
_LOOKS = r"\s*(cat|tail|head|grep|ls|wc|test|\[|ps|pgrep|jobs|kill -0|curl|nc)\s"


class _Step(Struct, frozen=True):
    calls: tuple[Call, ...]
    after: Events  # up to the next reply


def going_in_circles(
    task: Events, jobs_running: Callable[[], bool] = lambda: False
) -> Literal["warn", "stop"] | None:
    """Asked after each reply's calls. The warning is logged as a note with the topic `stuck`."""
    steps = _latest_steps(task)
    asked = [[(call.name, _essence(call)) for call in step.calls] for step in steps]
    if not steps or asked.count(asked[-1]) < 2:
        return None
    if any(_waits(call, jobs_running) for call in steps[-1].calls):
        return None
    seen = list(zip(asked, _effects(steps), strict=True))
    news = max(n for n, step in enumerate(seen) if step not in seen[:n])
    # A pause is patience, and whatever follows one is part of the wait.
    if any(_waits(call, jobs_running) for step in steps[news:] for call in step.calls):
        return None
    warned = [n for n in range(news, len(steps)) if _holds_warning(steps[n])]
    if warned:
        return "stop" if len(steps) - 1 - warned[0] >= STOP_AFTER else None
    return "warn" if seen[news + 1 :].count(seen[-1]) >= WARN_AT - 1 else None


def _latest_steps(task: Events) -> list[_Step]:
    """Oldest first, and none from before the user last spoke."""
    steps: list[_Step] = []
    end = len(task)
    for index in range(len(task) - 1, -1, -1):
        event = task[index]
        if type(event) is Replied and not event.aside:
            steps.append(_Step(event.reply.calls, task[index:end]))
            end = index
        if type(event) is Said or len(steps) == _HORIZON:
            break
    return steps[::-1]


def _essence(call: Call) -> Json:
    if "description" not in call.arguments:
        return call.arguments
    return {key: value for key, value in call.arguments.items() if key != "description"}


def _effects(steps: list[_Step]) -> list[tuple[str, list[str]]]:
    """Each step's results, with the files as it found them."""
    effects = []
    # The task's first snapshot is logged when it is ready, which may be a few steps in.
    tree = next((_tree(e) for step in steps for e in step.after if type(e) is Snapped), "")
    for step in steps:
        results, found = [], tree
        for event in step.after:
            if type(event) is Snapped:
                tree = _tree(event)
                found = tree if event.when == "before" else found
            elif type(event) is Returned:
                kept_in = event.outcome.output_file
                text = event.outcome.text.replace(kept_in, "") if kept_in else event.outcome.text
                results.append(re.sub(_NOISE, "", text))
        effects.append((found, sorted(results)))
    return effects


def _tree(event: Snapped) -> str:
    return "" if event.snapshot.gap else event.snapshot.tree


def _waits(call: Call, jobs_running: Callable[[], bool]) -> bool:
    command = str(call.arguments.get("command", ""))
    if re.search(_WAITS, command):
        return True
    looks = kind_of_tool(call.name) == "read" or bool(re.match(_LOOKS, command + " "))
    return looks and jobs_running()


def _holds_warning(step: _Step) -> bool:
    return any(type(event) is Noted and event.topic == "stuck" for event in step.after)
