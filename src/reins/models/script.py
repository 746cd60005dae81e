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
from reins.core.messages import Call, Delta, Json, Purpose, Reply, Request
from reins.core.model import OnDelta
from reins.sessions.log import read_log
from reins.sessions.subagents import subagent_logs

_FOLDER = re.compile(r"<reins>Folder: (.+)")  # as every model learns it: from the first note


class _Call(Struct, forbid_unknown_fields=True):
    name: str
    arguments: Json = {}
    id: str = ""


class _Line(Struct, forbid_unknown_fields=True):
    text: str = ""
    thinking: str = ""
    calls: list[_Call] = []
    purpose: Purpose = "turn"


class _Part:
    """The replies of one agent, in order for each purpose."""

    def __init__(self, replies: list[tuple[Purpose, Reply]], task: str = "") -> None:
        self.task = task
        self.replies: dict[Purpose, deque[Reply]] = defaultdict(deque)
        for purpose, reply in replies:
            self.replies[purpose].append(reply)


class ScriptedModel:
    def __init__(self, path: Path) -> None:
        self.name = f"script/{path}"
        self._old_root = ""  # where a recorded session ran
        self._uncast: list[_Part] = []  # recorded subagents that have not started again
        self._cast: dict[str, _Part] = {}  # by the id of the session that plays each
        path = path.expanduser()
        try:
            events, _ = read_log(path)
            if opened := latest(Opened, events[:1]):
                self._old_root, self._main = opened.cwd, _recorded(events)
                logs = subagent_logs(path, events).values()
                self._uncast = [_recorded(read_log(log)[0]) for log in logs]
            else:
                self._main = _Part(_written(_records(path.read_text(encoding="utf-8-sig"))))
        except OSError as error:
            raise UsageError(f"Cannot read the script {path}: {error.strerror}.") from None
        except (ValueError, msgspec.ValidationError) as error:
            raise UsageError(
                f"{path} is not a script: {error}. It should be a JSON list such as "
                '[{"calls": [{"name": "Bash", "arguments": {"command": "ls"}}]}, {"text": "Done"}].'
            ) from None

    async def reply(self, request: Request, on_delta: OnDelta) -> Reply:
        replies = self._part_for(request).replies[request.purpose]
        if not replies:
            raise ModelError(f"The script has no reply left for this {request.purpose}.")
        reply = _moved(replies.popleft(), self._old_root, request)
        if reply.thinking:
            on_delta(Delta("thinking", reply.thinking))
        if reply.text:
            on_delta(Delta("text", reply.text))
        return reply

    def _part_for(self, request: Request) -> _Part:
        """Subagents run side by side, so each is known by its task and not by when it asks."""
        if request.purpose == "subagent" and request.cache_key not in self._cast:
            said = [message.text for message in request.prompt.messages]
            if part := next((part for part in self._uncast if part.task in said), None):
                self._uncast.remove(part)
                self._cast[request.cache_key] = part
        return self._cast.get(request.cache_key, self._main)


def _records(text: str) -> list[Any]:
    if text.lstrip().startswith("["):
        return list(json.loads(text))
    return [json.loads(line) for line in text.split("\n") if line.strip()]


def _written(records: list[Any]) -> list[tuple[Purpose, Reply]]:
    return [
        (
            line.purpose,
            Reply(
                line.text, tuple(Call(c.id, c.name, c.arguments) for c in line.calls), line.thinking
            ),
        )
        for line in msgspec.convert(records, list[_Line])
    ]


def _recorded(events: Events) -> _Part:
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
    return _Part(replies, began.prompt if began else "")


def _moved(reply: Reply, old_root: str, request: Request) -> Reply:
    """Calls that named the recorded session's folder must act on the folder of this one."""
    if old_root in ("", "/") or not reply.calls:
        return reply
    told = (_FOLDER.match(message.text) for message in request.prompt.messages)
    root = next((found[1] for found in told if found), ".")
    old = re.compile(rf"(?<![\w.-]){re.escape(old_root)}(?![\w.-])")

    def move(value: object) -> object:
        return old.sub(lambda _: root, value) if isinstance(value, str) else value

    calls = [
        replace(c, arguments={k: move(v) for k, v in c.arguments.items()}) for c in reply.calls
    ]
    return replace(reply, calls=tuple(calls))
