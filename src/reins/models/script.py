"""A simulated model that gives fixed replies: for tests, and for demos of the harness itself.

A script is a JSON list, or JSON Lines, of {"text", "thinking", "calls", "purpose"}, where a call
is {"name", "arguments"}. A session's log works too, and replays that session's replies.
"""

import json
import re
from collections import defaultdict, deque
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from reins.core.errors import ModelError, UsageError
from reins.core.events import Began, Events, Opened, Replied, Requested, latest
from reins.core.lazy import lazy_pattern
from reins.core.messages import Call, Delta, Json, Purpose, Reply, Request
from reins.core.model import OnDelta
from reins.sessions.log import read_log
from reins.sessions.subagents import subagent_logs

_FOLDER = lazy_pattern(r"<reins>Folder: (.+)")  # as every model learns it: from the first note


class _Call(Struct, forbid_unknown_fields=True):
    name: str
    arguments: Json = {}
    id: str = ""


class _Line(Struct, forbid_unknown_fields=True):
    text: str = ""
    thinking: str = ""
    calls: list[_Call] = []
    purpose: Purpose = "turn"


class _AgentScript:
    """The replies of one agent, in order for each purpose."""

    def __init__(self, replies: list[tuple[Purpose, Reply]], task: str = "") -> None:
        self.task = task
        self.replies: dict[Purpose, deque[Reply]] = defaultdict(deque)
        for purpose, reply in replies:
            self.replies[purpose].append(reply)


class ScriptedModel:
    """Answers each request with the next reply in a script or a session's log."""

    def __init__(self, path: Path) -> None:
        self.name = f"script/{path}"
        self._old_root = ""  # where a recorded session ran
        self._unassigned: list[_AgentScript] = []  # recorded subagents that have not started again
        self._assigned: dict[str, _AgentScript] = {}  # by the id of the session that replays each
        path = path.expanduser()
        try:
            events, _ = read_log(path)
            if opened := latest(Opened, events[:1]):
                self._old_root, self._main = opened.cwd, _script_from_log(events)
                logs = subagent_logs(path, events).values()
                self._unassigned = [_script_from_log(read_log(log)[0]) for log in logs]
            else:
                self._main = _AgentScript(
                    _parse_lines(_load_records(path.read_text(encoding="utf-8-sig")))
                )
        except OSError as error:
            raise UsageError(f"Cannot read the script {path}: {error.strerror}.") from None
        except (ValueError, msgspec.ValidationError) as error:
            raise UsageError(
                f"{path} is not a script: {error}. It should be a JSON list such as "
                '[{"calls": [{"name": "Bash", "arguments": {"command": "ls"}}]}, {"text": "Done"}].'
            ) from None

    async def reply(self, request: Request, on_delta: OnDelta) -> Reply:
        replies = self._script_for(request).replies[request.purpose]
        if not replies:
            problem = f"The script has no reply left for this {request.purpose}."
            raise ModelError(problem, model_fault=True)
        reply = _relocate_calls(replies.popleft(), self._old_root, request)
        if reply.thinking:
            on_delta(Delta("thinking", reply.thinking))
        if reply.text:
            on_delta(Delta("text", reply.text))
        return reply

    def _script_for(self, request: Request) -> _AgentScript:
        """The script of the agent that asks.

        Subagents run side by side, so each is known by its task and not by when it asks.
        """
        if request.purpose == "subagent" and request.cache_key not in self._assigned:
            texts = [message.text for message in request.prompt.messages]
            if script := next(
                (script for script in self._unassigned if script.task in texts), None
            ):
                self._unassigned.remove(script)
                self._assigned[request.cache_key] = script
        return self._assigned.get(request.cache_key, self._main)


def _load_records(text: str) -> list[Any]:
    if text.lstrip().startswith("["):
        return list(json.loads(text))
    return [json.loads(line) for line in text.split("\n") if line.strip()]


def _parse_lines(records: list[Any]) -> list[tuple[Purpose, Reply]]:
    replies: list[tuple[Purpose, Reply]] = []
    for line in msgspec.convert(records, list[_Line]):
        calls = tuple(Call(call.id, call.name, call.arguments) for call in line.calls)
        replies.append((line.purpose, Reply(line.text, calls, line.thinking)))
    return replies


def _script_from_log(events: Events) -> _AgentScript:
    """The replies of a log, without what they cost back then."""
    replies: list[tuple[Purpose, Reply]] = []
    purpose: Purpose = "turn"
    for event in events:
        if type(event) is Requested:
            purpose = event.purpose
        elif type(event) is Replied:
            old = event.reply
            replies.append((purpose, Reply(old.text, old.calls, old.thinking, old.finish)))
    began = latest(Began, events)
    return _AgentScript(replies, began.prompt if began else "")


def _relocate_calls(reply: Reply, old_root: str, request: Request) -> Reply:
    """Replace the recorded session's folder with this session's in the reply's calls."""
    if old_root in ("", "/") or not reply.calls:
        return reply
    notes = (_FOLDER.match(message.text) for message in request.prompt.messages)
    root = next((note[1] for note in notes if note), ".")
    old = re.compile(rf"(?<![\w.-]){re.escape(old_root)}(?![\w.-])")

    def move(value: object) -> object:
        if isinstance(value, str):
            return old.sub(lambda _: root, value)
        return value

    calls = []
    for call in reply.calls:
        arguments = {key: move(value) for key, value in call.arguments.items()}
        calls.append(replace(call, arguments=arguments))
    return replace(reply, calls=tuple(calls))
