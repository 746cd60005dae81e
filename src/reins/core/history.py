"""Questions about the record that clearing, summaries and the breakdown all ask."""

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
from reins.core.messages import Call
from reins.core.registry import BUILT_IN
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
_FAILED_COMMANDS = 3  # most commands that fail are only probes, so few are worth keeping
_TELLING = re.compile(r"(Error|Exception|error)\b.*:|^E {2,}|\bassert|\bpanicked\b|\b[Ee]xpected\b")


def exchanges(events: Events) -> list[tuple[Call, Returned]]:
    """Each result with its call. Some servers reuse ids, so a call is the latest of its id."""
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


def unseen(events: Events) -> Events:
    """What has happened since the model last spoke."""
    for index in range(len(events) - 1, -1, -1):
        event = events[index]
        if type(event) is Replied and not event.aside:
            return events[index + 1 :]
    return events


def subject(call: Call) -> str:
    """The argument that says most about a call."""
    if call.malformed is not None:
        return call.malformed
    names = _MAIN_ARGUMENTS
    if row := BUILT_IN.get(call.name):
        names = (row.subject, *names)
    main = next((call.arguments[name] for name in names if call.arguments.get(name)), None)
    if isinstance(main, str):
        return main
    return msgspec.json.encode(call.arguments).decode()


def label(call: Call, width: int = 80) -> str:
    return shorten(f"{call.name} {subject(call)}", width)


def checks(events: Events) -> list[Checked]:
    """The runs on the files as they stood, without those on a copy with older files put back."""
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
    """The latest other commands that failed, with no success of theirs or of a check since."""
    runs = checks(events)
    tests = {event.run.call_id for event in runs}
    passed = max((event.seq for event in runs if event.run.status == "passed"), default=-1)
    failing: dict[str, tuple[Call, Returned]] = {}
    for call, result in exchanges(events):
        if result.outcome.exit_code is not None and result.seq > passed and call.id not in tests:
            failing.pop(subject(call), None)
            if result.outcome.exit_code:
                failing[subject(call)] = call, result
    return list(failing.values())[-_FAILED_COMMANDS:]


def why_it_failed(output: str, lines: int) -> list[str]:
    """The lines of a failure's output that say most: its errors, or else its end."""
    said = [line.strip() for line in output.splitlines() if re.search(r"\w", line)]
    errors = list(dict.fromkeys(line for line in said if _TELLING.search(line[:300])))
    # The line that raised is worth less than the message that it raised.
    messages = [line for line in errors if not line.startswith(("self.", "assert ", ">"))]
    return [shorten(line, 200) for line in (messages or errors)[:lines] or said[-lines:]]


def keeps_failing(events: Events, times: int) -> CheckRun | None:
    """The latest check, if the same tests have now failed on that many versions of the files."""
    runs = [event.run for event in checks(events)]
    if not runs or (last := runs[-1]).status != "failed":
        return None
    same = (last.command, last.status, last.failures)
    trees = {run.tree for run in runs if (run.command, run.status, run.failures) == same}
    return last if len(trees) >= times else None
