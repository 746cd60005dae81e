"""Queries over the event log about calls and failures, shared by compaction and the front ends."""

import re

import msgspec

from reins.core.events import (
    Checked,
    Events,
    Proposed,
    Replied,
    Returned,
    every,
)
from reins.core.evidence import CheckRun
from reins.core.lazy import lazy_pattern
from reins.core.messages import Call, UserText
from reins.core.registry import BUILT_IN, SPELLINGS
from reins.core.text import shorten

# For a tool that is not built in, or a call without its usual subject.
_MAIN_ARGUMENTS: tuple[str, ...] = (
    "command",
    "file_path",
    "pattern",
    "url",
    "description",
    "path",
    "query",
)
_MAX_FAILED_COMMANDS = 3  # most commands that fail are only probes, so few are worth keeping
_ERROR_LINE = lazy_pattern(
    r"(Error|Exception|error)\b.*:|^E {2,}|\bassert|\bpanicked\b|\b[Ee]xpected\b"
)


def exchanges(events: Events) -> list[tuple[Call, Returned]]:
    """Pair each result with its call. Some servers reuse ids, so an id's latest call counts."""
    calls: dict[str, Call] = {}
    pairs = []
    for event in events:
        if type(event) is Replied and not event.aside:
            calls.update((call.id, call) for call in event.reply.calls)
        elif type(event) is Proposed:
            calls[event.call.id] = event.call
        elif type(event) is Returned and event.call_id in calls:
            pairs.append((calls[event.call_id], event))
    return pairs


def since_last_reply(events: Events) -> Events:
    """The events since the model's latest reply, which it has not yet read."""
    for index in range(len(events) - 1, -1, -1):
        event = events[index]
        if type(event) is Replied and not event.aside:
            return events[index + 1 :]
    return events


def subject(call: Call) -> str:
    """A call's main argument, such as its command or path; failing that, all of them as JSON."""
    if call.malformed is not None:
        return call.malformed
    names = _MAIN_ARGUMENTS
    if row := BUILT_IN.get(call.name) or SPELLINGS.get(call.name):
        names = (row.subject, *names)
    main = next((call.arguments[name] for name in names if call.arguments.get(name)), None)
    if isinstance(main, str) and main.lstrip().startswith("*** Begin Patch"):
        return ", ".join(re.findall(r"(?m)^\*\*\* \w+ File: (.+)", main)) or main
    if isinstance(main, str):
        return main
    return msgspec.json.encode(call.arguments).decode()


def as_typed(message: UserText) -> str:
    """A user's message without the files that were attached to it."""
    return message.text.partition("\n\n<attached ")[0]


def label(call: Call, width: int = 80) -> str:
    """A call in one short line: the tool's name and its main argument."""
    return shorten(f"{call.name} {subject(call)}", width)


def checks(events: Events) -> list[Checked]:
    """The check runs on the files as they stood, leaving out those on a copy with older files."""
    return [event for event in every(Checked, events) if event.run.basis == "current"]


def failing_checks(events: Events) -> list[Checked]:
    """The latest run of each check that failed, unless one that covers it has since passed."""
    failing: dict[str, Checked] = {}
    for event in checks(events):
        check = event.run
        if check.status in ("failed", "no_tests"):
            failing.pop(check.command, None)
            failing[check.command] = event
        elif check.status == "passed":
            failing = {
                command: failed
                for command, failed in failing.items()
                if check.source != "declared" and not _covers(check.command, failed)
            }
    return list(failing.values())


def _covers(passed: str, failed: Checked) -> bool:
    # `pytest` covers `pytest tests/test_a.py`.
    return f"{failed.run.command} ".startswith(f"{passed} ")


def failing_commands(events: Events) -> list[tuple[Call, Returned]]:
    """The latest failed commands that are not checks, unless they or a check have since passed."""
    runs = checks(events)
    tests = {event.run.call_id for event in runs}
    passed = max((event.seq for event in runs if event.run.status == "passed"), default=-1)
    failing: dict[str, tuple[Call, Returned]] = {}
    for call, result in exchanges(events):
        if result.outcome.exit_code is not None and result.seq > passed and call.id not in tests:
            failing.pop(subject(call), None)
            if result.outcome.exit_code:
                failing[subject(call)] = call, result
    return list(failing.values())[-_MAX_FAILED_COMMANDS:]


def error_lines(output: str, lines: int) -> list[str]:
    """Pick the most informative lines of a failure's output: its errors, or else its last lines."""
    nonblank = [line.strip() for line in output.splitlines() if re.search(r"\w", line)]
    errors = list(dict.fromkeys(line for line in nonblank if _ERROR_LINE.search(line[:300])))
    # The line that raised is worth less than the message that it raised.
    messages = [line for line in errors if not line.startswith(("self.", "assert ", ">"))]
    return [shorten(line, 200) for line in (messages or errors)[:lines] or nonblank[-lines:]]


def keeps_failing(events: Events, times: int) -> CheckRun | None:
    """The latest check run, if the same tests have now failed on `times` versions of the files."""
    runs = [event.run for event in checks(events)]
    if not runs or (last := runs[-1]).status != "failed":
        return None
    same = (last.command, last.status, last.failures)
    trees = {run.tree for run in runs if (run.command, run.status, run.failures) == same}
    if len(trees) < times:
        return None
    return last
