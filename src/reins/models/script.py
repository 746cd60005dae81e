"""A simulated model that gives fixed replies: for tests, and for demos of the harness itself.

A script is a JSON list, or JSON Lines, of {"text", "thinking", "calls", "purpose"}, where a call
is {"name", "arguments"}. A session's log works too, and replays that session's replies.
"""

import json
from collections import defaultdict, deque
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from reins.core.errors import ModelError, UsageError
from reins.core.messages import Call, Delta, Json, Purpose, Reply, Request
from reins.models.model import OnDelta


class _Call(Struct, forbid_unknown_fields=True):
    name: str
    arguments: Json = {}
    id: str = ""


class _Line(Struct, forbid_unknown_fields=True):
    text: str = ""
    thinking: str = ""
    calls: list[_Call] = []
    purpose: Purpose = "turn"


class ScriptedModel:
    def __init__(self, path: Path) -> None:
        self.name = f"script/{path}"
        self._replies: dict[Purpose, deque[Reply]] = defaultdict(deque)
        try:
            records = _records(path.expanduser().read_text(encoding="utf-8-sig"))
            is_log = bool(records) and isinstance(records[0], dict) and "format" in records[0]
            for purpose, reply in _recorded(records) if is_log else _written(records):
                self._replies[purpose].append(reply)
        except OSError as error:
            raise UsageError(f"Cannot read the script {path}: {error.strerror}.") from None
        except (ValueError, msgspec.ValidationError) as error:
            raise UsageError(
                f"{path} is not a script: {error}. It should be a JSON list such as "
                '[{"calls": [{"name": "Bash", "arguments": {"command": "ls"}}]}, {"text": "Done"}].'
            ) from None

    async def reply(self, request: Request, on_delta: OnDelta) -> Reply:
        if not self._replies[request.purpose]:
            raise ModelError(f"The script has no reply left for this {request.purpose}.")
        reply = self._replies[request.purpose].popleft()
        if reply.thinking:
            on_delta(Delta("thinking", reply.thinking))
        if reply.text:
            on_delta(Delta("text", reply.text))
        return reply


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


def _recorded(records: list[Json]) -> list[tuple[Purpose, Reply]]:
    """The replies of a log, aimed at the current folder and without what they cost back then."""
    old_root = json.dumps(records[0].get("cwd", "\0") + "/")[:-1]
    replies: list[tuple[Purpose, Reply]] = []
    purpose: Purpose = "turn"
    for record in records:
        if record.get("type") == "requested":
            purpose = record["purpose"]
        elif record.get("type") == "replied":
            old = msgspec.json.decode(
                json.dumps(record["reply"]).replace(old_root, '"'), type=Reply
            )
            replies.append((purpose, Reply(old.text, old.calls, old.thinking, old.finish)))
    return replies
