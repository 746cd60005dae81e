"""`--output-format claude-stream-json`: a session's events as Claude Code's message lines."""

import uuid
from collections.abc import Iterator

from reins.agent import Agent
from reins.core.events import (
    Began,
    Briefed,
    Compacted,
    Event,
    Opened,
    Replied,
    Requested,
    Retried,
    Returned,
    every,
    latest,
    this_task,
)
from reins.core.messages import Delta, Json, Media, Reply, Usage
from reins.core.result import Result, usage_json
from reins.sessions.log import encode


class MessageLines:
    """Turns each event into no line, one or several. With `partial`, streamed pieces too."""

    def __init__(self, agent: Agent, partial: bool) -> None:
        self._agent = agent
        self._partial = partial
        self._is_introduced = False  # the task has had its `init` line
        self._message: Json = {}  # what all lines of the current reply share; empty for an aside
        self._tokens = 0  # of the latest request
        self._calls: set[str] = set()  # the model's, as against those of Reins itself
        self._blocks: list[str] = []  # the kind of each block that has started to stream

    def of(self, item: Event | Delta) -> Iterator[Json]:
        """The lines for an event or a streamed piece."""
        return map(self._stamped, self._lines(item))

    def replayed(self, line: Json) -> Json:
        """The line that confirms a message from stdin."""
        own = {"session_id": self._agent.session_id, "parent_tool_use_id": None, "isReplay": True}
        return self._stamped(line | own)

    def result(self, result: Result) -> Json:
        task = this_task(self._agent.events)
        seconds = sum(event.seconds for event in every(Replied, task))
        return self._stamped(result.to_json() | {"duration_api_ms": round(seconds * 1000)})

    def _stamped(self, line: Json) -> Json:
        return line | {
            "session_id": self._agent.session_id,
            "uuid": line.get("uuid") or str(uuid.uuid4()),
        }

    def _lines(self, item: Event | Delta) -> Iterator[Json]:
        match item:
            case Began():
                self._is_introduced = False
            case Requested():
                if not self._is_introduced:
                    self._is_introduced = True
                    yield _init(item, self._agent)
                self._message, self._blocks = {}, []
                if not item.aside:
                    self._message, self._tokens = _message(item), item.estimate
            case Delta(kind="text" | "thinking") if self._partial and self._message:
                yield from map(_streamed, self._piece(item))
            case Retried():
                self._blocks = []
                delay = round(item.delay * 1000)
                yield _system(
                    "api_retry", attempt=item.attempt, retry_delay_ms=delay, error=item.reason
                )
            case Replied(aside=False):
                self._calls = {call.id for call in item.reply.calls}
                yield from self._reply(item.reply)
            case Returned() if item.call_id in self._calls:
                message = {"role": "user", "content": [_tool_result(item)]}
                yield {"type": "user", "message": message, "parent_tool_use_id": None}
            case Compacted():
                yield _system(
                    "compact_boundary",
                    compact_metadata={"trigger": "auto", "pre_tokens": self._tokens},
                )

    def _reply(self, reply: Reply) -> Iterator[Json]:
        """One line for each block, all with the same message id."""
        stop = {"stop_reason": _stop_reason(reply), "stop_sequence": None}
        usage = usage_json(reply.usage or Usage())
        if self._partial:
            yield from map(_streamed, self._end_of_stream(reply, stop, usage))
        for block in _blocks(reply):
            message = self._message | {"content": [block], "usage": usage} | stop
            yield {"type": "assistant", "message": message, "parent_tool_use_id": None}

    def _piece(self, delta: Delta) -> Iterator[Json]:
        if self._blocks[-1:] != [delta.kind]:
            yield from self._start_block({"type": delta.kind, delta.kind: ""})
        yield self._delta({"type": f"{delta.kind}_delta", delta.kind: delta.text})

    def _end_of_stream(self, reply: Reply, stop: Json, usage: Json) -> Iterator[Json]:
        """What has not streamed. A call's name is known only now, so it comes in one piece."""
        if reply.text and "text" not in self._blocks:
            yield from self._piece(Delta("text", reply.text))
        for call in reply.calls:
            yield from self._start_block(
                {"type": "tool_use", "id": call.id, "name": call.name, "input": {}}
            )
            yield self._delta(
                {"type": "input_json_delta", "partial_json": encode(call.arguments).decode()}
            )
        yield self._boundary()
        yield {"type": "message_delta", "delta": stop, "usage": usage}
        yield {"type": "message_stop"}

    def _start_block(self, block: Json) -> Iterator[Json]:
        yield self._boundary()
        yield {"type": "content_block_start", "index": len(self._blocks), "content_block": block}
        self._blocks.append(block["type"])

    def _boundary(self) -> Json:
        """End the open block or, if there is none yet, start the message."""
        if self._blocks:
            return {"type": "content_block_stop", "index": len(self._blocks) - 1}
        empty = {"content": [], "usage": usage_json(Usage())}
        return {"type": "message_start", "message": self._message | empty}

    def _delta(self, delta: Json) -> Json:
        return {"type": "content_block_delta", "index": len(self._blocks) - 1, "delta": delta}


def _system(subtype: str, **fields: object) -> Json:
    return {"type": "system", "subtype": subtype, **fields}


def _streamed(event: Json) -> Json:
    return {"type": "stream_event", "event": event, "parent_tool_use_id": None}


def _init(first: Requested, agent: Agent) -> Json:
    opened, briefed, mode = latest(Opened, agent.events), latest(Briefed, agent.events), agent.mode
    tools = [spec.name for spec in briefed.tools] if briefed else []
    return _system(
        "init",
        cwd=opened and opened.cwd,
        tools=tools,
        slash_commands=list(agent.commands()),
        model=_message(first)["model"],
        permissionMode="default" if mode == "manual" else mode,
    )


def _message(request: Requested) -> Json:
    model = request.model.removeprefix("anthropic/")
    return {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": model}


def _blocks(reply: Reply) -> Iterator[Json]:
    if reply.thinking:
        yield {"type": "thinking", "thinking": reply.thinking, "signature": ""}
    if reply.text:
        yield {"type": "text", "text": reply.text}
    for call in reply.calls:
        yield {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}


def _stop_reason(reply: Reply) -> str:
    if reply.finish == "done" and reply.calls:
        return "tool_use"
    return {"done": "end_turn", "cut": "max_tokens", "declined": "refusal"}[reply.finish]


def _tool_result(returned: Returned) -> Json:
    outcome = returned.outcome
    content: str | list[Json] = outcome.text
    if outcome.media:
        content = [{"type": "text", "text": outcome.text}, *map(_media_block, outcome.media)]
    return {
        "type": "tool_result",
        "tool_use_id": returned.call_id,
        "content": content,
        "is_error": outcome.is_error,
    }


def _media_block(media: Media) -> Json:
    kind = "image" if media.media_type.startswith("image/") else "document"
    source = {"type": "base64", "media_type": media.media_type, "data": media.data}
    return {"type": kind, "source": source}
