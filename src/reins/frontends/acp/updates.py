"""Turns events into `session/update` notifications, both live and when a session is loaded."""

from pathlib import Path

from reins.core import summary
from reins.core.events import (
    Began,
    Charged,
    Compacted,
    Decided,
    Ended,
    Event,
    Events,
    ModeSet,
    Noted,
    Proposed,
    Replied,
    Requested,
    Retried,
    Returned,
    Said,
    Warned,
)
from reins.core.messages import Call, Delta, Json, Usage
from reins.core.spend import spent
from reins.core.tokens import size_limits
from reins.frontends.acp import calls

_MAX_LIVE_OUTPUT = 4_000  # characters, from the end
_CHUNKS = {"text": "agent_message", "thinking": "agent_thought"}


def chunk(kind: str, text: str) -> Json:
    """Return an update that adds text to a message or a thought."""
    return {"sessionUpdate": f"{kind}_chunk", "content": {"type": "text", "text": text}}


def _notice(*lines: str) -> list[Json]:
    """Return an update with Reins's own words, set apart from the model's."""
    text = calls.code_fence("\n".join(lines))
    return [chunk("agent_message", f"\n\n{text}\n\n")]


class Updates:
    """Translates one session's events. Give `translate` each event and delta in order."""

    def __init__(self, root: Path, replaying: bool = False) -> None:
        self._root, self._replaying = root, replaying
        self._request: Requested | None = None
        self._streamed: set[str] = set()  # which of text and thinking this reply has shown
        self._open_calls: dict[str, Call] = {}
        self._output: dict[str, str] = {}
        self._prompt = ""  # of a task whose message has not been replayed yet
        self._cost: float | None = 0.0

    def count_spend(self, events: Events) -> None:
        """Add the cost of these events to the total. Once any is unknown, so is the total."""
        if (more := spent(events).cost) is None or self._cost is None:
            self._cost = None
        else:
            self._cost += more

    def has_shown(self, call: Call) -> bool:
        """Return whether the editor knows of this call, and it has no result yet."""
        return self._open_calls.get(call.id) == call

    def translate(self, item: Event | Delta) -> list[Json]:
        match item:
            case Delta():
                return self._on_delta(item)
            case Began(prompt):
                self._prompt = prompt
            case Said(message) if self._replaying:
                typed, self._prompt = self._prompt or message.text, ""
                images = [
                    {"type": "image", "mimeType": media.media_type, "data": media.data}
                    for media in message.media
                    if media.media_type.startswith("image/")
                ]
                said = chunk("user_message", typed)
                return [said, *(said | {"content": image} for image in images)]
            case Requested():
                self._request, self._streamed = item, set()
            case Retried(reason, attempt, delay) if not self._replaying:
                self._streamed = set()
                return _notice(f"retry {attempt} in {delay:.1f} s: {reason}")
            case Replied():
                return self._on_replied(item)
            case Charged():
                self.count_spend([item])
            case Proposed(call):
                return [self._announce(call)]
            case Decided(call, _, decision) if decision.effect == "allow":
                return [calls.update(call.id, "in_progress", [])]
            case Returned(call_id, outcome) if call_id in self._open_calls:
                self._output.pop(call_id, None)
                return [calls.result_update(self._open_calls.pop(call_id), outcome, self._root)]
            case Noted("check", text):
                return _notice(text.partition("\n")[0])
            case ModeSet(mode):
                return [{"sessionUpdate": "current_mode_update", "currentModeId": mode}]
            case Compacted():
                return _notice(*summary.describe(item.summary))
            case Warned():
                return _notice(item.line)
            case Ended():
                return self._on_ended(item)
        return []

    def _on_delta(self, delta: Delta) -> list[Json]:
        if delta.kind == "output" and delta.call_id in self._open_calls:
            tail = (self._output.get(delta.call_id, "") + delta.text)[-_MAX_LIVE_OUTPUT:]
            self._output[delta.call_id] = tail
            return [calls.update(delta.call_id, "in_progress", [calls.text_content(tail)])]
        if delta.kind not in _CHUNKS or (self._request and self._request.aside):
            return []
        self._streamed.add(delta.kind)
        return [chunk(_CHUNKS[delta.kind], delta.text)]

    def _on_replied(self, event: Replied) -> list[Json]:
        self.count_spend([event])
        if event.aside:
            return []
        reply, usage = event.reply, event.reply.usage or Usage()
        said = {"thinking": reply.thinking, "text": reply.text}
        updates = []
        for kind, text in said.items():
            if text and kind not in self._streamed:
                updates.append(chunk(_CHUNKS[kind], text))
        updates += map(self._announce, reply.calls)
        room = 0  # the size at which Reins makes room, as the terminal's meter has it
        if request := self._request:
            room = size_limits(
                request.window, request.sampling.max_output or request.window
            ).working
        meter: Json = {
            "sessionUpdate": "usage_update",
            "used": usage.input + usage.output,
            "size": room,
        }
        if self._cost is not None:
            meter["cost"] = {"amount": self._cost, "currency": "USD"}
        return [*updates, meter]

    def _announce(self, call: Call) -> Json:
        self._open_calls[call.id] = call
        return {"sessionUpdate": "tool_call"} | calls.tool_call(call, self._root)

    def _on_ended(self, event: Ended) -> list[Json]:
        """Show why the task stopped, and its verdict unless it changed and checked nothing."""
        conclusion = event.conclusion
        already_shown = event.stop in ("answered", "blocked", "declined")
        sent_as_error = event.stop == "error" and not self._replaying
        lines = []
        if not (already_shown or sent_as_error):
            lines.append(event.text)
        if conclusion.evidence or conclusion.changed_files:
            lines += [*conclusion.evidence, f"verdict: {conclusion.verdict}"]
        if not lines:
            return []
        return _notice(*lines)
