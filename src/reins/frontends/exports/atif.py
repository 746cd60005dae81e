"""A session in the Agent Trajectory Interchange Format, which Harbor and its viewers read."""

from datetime import UTC, datetime

import msgspec

from reins.core import events as e
from reins.core.evidence import Conclusion
from reins.core.messages import Call, Json, Usage
from reins.core.omissions import describe
from reins.core.result import evidence_json
from reins.core.spend import spent
from reins.frontends.exports.record import Record
from reins.frontends.exports.sending import first_requests
from reins.frontends.exports.tasks import Task, tasks_of

SCHEMA = "ATIF-v1.8"


def atif(record: Record) -> str:
    """The session as the text of an ATIF file."""
    document = trajectory(record) | {"notes": record.notice}
    return msgspec.json.format(msgspec.json.encode(document)).decode() + "\n"


def trajectory(record: Record) -> Json:
    """The session as an ATIF trajectory, with those of its subagents inside."""
    events, opened = record.events, record.opened
    steps = _Steps(record).all or [{"step_id": 1, "source": "system", "message": ""}]
    spend = spent(events)  # with the subagents'
    brief, request = e.latest(e.Briefed, events), e.latest(e.Requested, events)
    tools = []
    if brief and brief.seq in first_requests(events):
        tools = [
            {"name": tool.name, "description": tool.description, "parameters": tool.schema}
            for tool in brief.tools
        ]
    totals = {f"total_{name}": value for name, value in _metrics(spend.usage, spend.cost).items()}
    tasks = list(map(_task, tasks_of(record)))
    return _without_none(
        schema_version=SCHEMA,
        session_id=opened.id,
        trajectory_id=opened.id,
        agent=_without_none(
            name="reins",
            version=opened.version,
            model_name=request.model if request else None,
            tool_definitions=[{"type": "function", "function": tool} for tool in tools],
        ),
        steps=steps,
        final_metrics=totals | {"total_steps": len(steps), "extra": _estimate_flag(spend.usage)},
        subagent_trajectories=[trajectory(child) for child in record.subagents.values()] or None,
        extra=_without_none(tasks=tasks, grade=record.grade),
    )


def _task(task: Task) -> Json:
    end = task.conclusion or Conclusion("not_run", 0)
    found = evidence_json(end.check, end.gates, end.proof, end.referee)
    return {"stop": task.stop, "verdict": end.verdict, "evidence": end.evidence} | found


class _Steps:
    """Builds ATIF's list of steps from a log.

    A result belongs to the step that made its call, so steps are filled in afterwards.
    """

    def __init__(self, record: Record) -> None:
        self.all: list[Json] = []
        self._record = record
        self._request: e.Requested | None = None
        self._results: dict[str, Json] = {}
        self._sent = first_requests(record.events)
        for event in record.events:
            self._add_event(event)

    def _add_event(self, event: e.Event) -> None:
        match event:
            case e.Briefed(system):
                self._add(event, "system", system, extra={"sent": event.seq in self._sent})
            case e.Said(message):
                self._add(event, "user", message.text)
            case e.Noted(topic, text):
                self._add(
                    event, "system", text, extra={"note": topic, "sent": event.seq in self._sent}
                )
            case e.Requested():
                self._request = event
                if not event.again:
                    self._own_prompt(event)
            case e.Omitted(_, parts):
                text = "\n".join(map(describe, parts))
                self._add(event, "system", text, extra={"context": "omitted"})
            case e.Replied():
                self._reply(event)
            case e.Proposed(call, by):
                calls = self._calls((call,))
                self._add(event, "agent", "", llm_call_count=0, extra={"by": by}, **calls)
            case e.Decided(call, _, decision) if call.id in self._results:
                decided = {"decision": decision.effect, "rule": decision.rule}
                self._results[call.id]["extra"] = decided
            case e.Delegated(call_id) if call_id in self._results:
                if child := self._record.subagents.get(event.seq):
                    reference = {"trajectory_id": child.opened.id}
                    self._results[call_id]["subagent_trajectory_ref"] = [reference]
            case e.Returned(call_id, outcome) if call_id in self._results:
                self._results[call_id]["content"] = outcome.text
                if outcome.refused:
                    self._results[call_id].setdefault("extra", {})["refused"] = outcome.refused
            case e.Checked(run) | e.Refereed(run) if not run.call_id:
                extra: Json = {"check": run.status, "basis": run.basis, "gate": run.gate}
                extra |= {"scope": run.scope, "selection": run.selection}
                extra["referee"] = type(event) is e.Refereed
                observation = {"results": [{"content": run.output}]}
                self._add(event, "system", run.command, observation=observation, extra=extra)
            case e.Cleared(stubs) if stubs:
                text = "\n".join(stub for _, stub in stubs)
                self._add(event, "system", text, extra={"context": "cleared"})
            case e.Compacted(summary):
                self._add(event, "system", summary.text, extra={"context": "compacted"})
            case e.Rewound():
                self._add(event, "system", "", extra={"context": "rewound"})

    def _own_prompt(self, event: e.Requested) -> None:
        if event.prompt:
            texts = [event.prompt.system, *(m.text for m in event.prompt.messages)]
            self._add(event, "system", "\n\n".join(texts), extra={"aside": True})
        if event.suffix:
            self._add(event, "system", event.suffix, extra={"aside": True})

    def _reply(self, event: e.Replied) -> None:
        reply, usage, request = event.reply, event.reply.usage or Usage(), self._request
        logprobs = [token.logprob for token in reply.tokens] or None
        model = extra = None
        if request:
            model, extra = request.model, {"purpose": request.purpose}
        self._add(
            event,
            "agent",
            reply.text,
            model_name=model,
            reasoning_content=reply.thinking or None,
            metrics=_metrics(usage, event.cost)
            | _without_none(logprobs=logprobs, extra=_estimate_flag(usage)),
            llm_call_count=1,
            extra=extra,
            **self._calls(reply.calls),
        )

    def _calls(self, calls: tuple[Call, ...]) -> Json:
        if not calls:
            return {}
        results = {call.id: {"source_call_id": call.id} for call in calls}
        self._results |= results
        return {
            "tool_calls": [
                {"tool_call_id": call.id, "function_name": call.name, "arguments": call.arguments}
                for call in calls
            ],
            "observation": {"results": list(results.values())},
        }

    def _add(self, event: e.Event, source: str, message: str, **more: object) -> None:
        at = datetime.fromtimestamp(event.at, UTC).isoformat(timespec="milliseconds")
        number = len(self.all) + 1
        self.all.append(
            _without_none(step_id=number, timestamp=at, source=source, message=message, **more)
        )


def _metrics(usage: Usage, cost: float | None) -> Json:
    return _without_none(
        prompt_tokens=usage.input,
        completion_tokens=usage.output,
        cached_tokens=usage.cache_read,
        cost_usd=cost,
    )


def _estimate_flag(usage: Usage) -> Json:
    return {"estimated": usage.estimated}


def _without_none(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
