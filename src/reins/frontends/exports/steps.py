"""Turns a log into steps for the viewer and for Markdown: who did what to whom.

Every turn has the same phases. The harness sends a request, and the model makes a proposal. The
harness makes a decision, and only then is there an effect, and a result. A check tests the claim.
"""

from collections.abc import Iterator
from typing import Literal

import msgspec
from msgspec import Struct

from reins.changes import report
from reins.core import events as e
from reins.core.evidence import CheckRun
from reins.core.history import exchanges, label
from reins.core.messages import Call, Media, Reply, Usage
from reins.core.omissions import describe
from reins.core.summary import Summary
from reins.core.text import count, dollars, shorten
from reins.frontends.check_words import Tone, news_of, setting_of, status_of, tone_of
from reins.frontends.exports.tasks import duration
from reins.frontends.trace import gist_of, without_code

Actor = Literal["user", "harness", "model", "tools"]
_MAX_TITLE_CHARS = 110


class Block(Struct, frozen=True, array_like=True):
    """A labelled text in the body of a step."""

    label: str
    text: str
    style: Literal["prose", "code", "diff"] = "code"


class Step(Struct, omit_defaults=True):
    """One thing that `actor` did to `to`. The viewer's scripts read these fields by name."""

    phase: str
    actor: Actor
    to: Actor
    title: str
    blocks: list[Block] = []
    facts: str = ""
    tone: Tone = ""
    seq: int = 0
    request: int = 0  # the number of the latest request
    summary: Summary | None = None


def steps_of(events: e.Events) -> list[Step]:
    builder, steps = _StepBuilder(events), []
    for event in events:
        for step in builder.steps_for(event):
            step.seq, step.request = event.seq, builder.requests
            step.title = shorten(step.title, _MAX_TITLE_CHARS)
            step.blocks = [block for block in step.blocks if block.text.strip()]
            steps.append(step)
    return steps


class _StepBuilder:
    """Turns each event into steps, remembering what later events refer to."""

    def __init__(self, events: e.Events) -> None:
        self.requests = 0
        self._purpose = "turn"
        pairs = exchanges(events)
        self._calls = {result.seq: call for call, result in pairs}
        self._diffs = {call.id: result.outcome.diff for call, result in pairs}
        self._proposed: set[str] = set()

    def steps_for(self, event: e.Event) -> Iterator[Step]:
        match event:
            case e.Said(message=said):
                blocks = [Block("", said.text, "prose"), *_attachments(said.media)]
                yield Step("message", "user", "harness", said.text, blocks)
            case e.Requested():
                self.requests, self._purpose = self.requests + 1, event.purpose
                yield _request(event, self.requests)
            case e.Replied(reply=reply):
                self._proposed.update(call.id for call in reply.calls)
                yield _reply(event, self._purpose)
            case e.Proposed(call, by):
                self._proposed.add(call.id)
                facts = f"by the {by}, not the model"
                yield Step("proposal", by, "harness", label(call), _arguments(call), facts)
            case e.Decided(call, _, decision):
                yield _decision(event)
                # A check is decided like any command, but its run is an event of its own.
                if decision.effect == "allow" and call.id in self._proposed:
                    self._proposed.remove(call.id)
                    blocks = _arguments(call)
                    if diff := self._diffs.get(call.id):
                        blocks = [Block("What changed", diff, "diff")]
                    yield Step("effect", "harness", "tools", label(call), blocks)
            case e.Returned():
                yield _result(event, self._calls.get(event.seq))
            case e.Checked(run):
                yield _check(run)
            case e.Cleared(stubs) if stubs:
                blocks = [Block(_label(self._calls.get(seq)), stub) for seq, stub in stubs]
                title = f"Cleared {count(len(stubs), 'old result')}"
                yield Step("clearing", "harness", "harness", title, blocks, tone="warn")
            case _:
                yield from _other_steps(event)


def _other_steps(event: e.Event) -> Iterator[Step]:
    """The steps for events that are not part of a turn."""
    match event:
        case e.Briefed(system, tools):
            tool_blocks = [Block(t.name, f"{t.description}\n\n{_json(t.schema, 0)}") for t in tools]
            title = f"System prompt and {count(len(tools), 'tool')}"
            yield Step(
                "setup", "harness", "harness", title, [Block("System prompt", system), *tool_blocks]
            )
        case e.ModeSet(mode):
            yield Step("setup", "user", "harness", f"Permission mode: {mode}")
        case e.Noted(topic, text, source):
            facts = "the model reads this"
            if event.pinned:
                facts += ", also after a compaction"
            title = f"{topic}: {source or text}"
            yield Step("note", "harness", "harness", title, [Block("", text)], facts)
        case e.Retried(reason, attempt, delay):
            title = f"Retry {attempt} in {duration(delay)}"
            yield Step("request", "harness", "model", title, [Block("Why", reason)], tone="warn")
        case e.Delegated(_, agent, _):
            yield Step("subagent", "harness", "tools", f"{agent} starts with a fresh context")
        case e.Challenged(challenge):
            blocks = [Block(path, source) for path, source in challenge.files.items()]
            yield Step("subagent", "tools", "harness", f"referee {news_of(challenge)}", blocks)
        case e.Refereed(run):
            yield _check(run, "the referee's tests ")
        case e.Compacted(summary):
            title = f"{summary.before:,} → {summary.after:,} tokens"
            facts = ""
            if summary.problem:
                facts = f"built from the record alone: {summary.problem}"
            blocks = [Block("As the model reads it", summary.text)]
            yield Step(
                "compaction", "harness", "harness", title, blocks, facts, "warn", summary=summary
            )
        case e.Rewound(to):
            yield Step("rewind", "user", "harness", f"Back to before #{to}", tone="warn")
        case e.Undone(reversal):
            text = report.render(reversal)
            yield Step("undo", "user", "harness", text, [Block("", text)])
        case e.Warned(text):
            yield Step("warning", "harness", "user", text, [Block("", text, "prose")], tone="warn")
        case e.Ended(stop, text, conclusion):
            blocks = [Block("", text, "prose"), Block("Evidence", "\n".join(conclusion.evidence))]
            title, code = f"{stop} · {conclusion.verdict}", conclusion.exit_code
            tone: Tone = ""
            if code:
                tone = "bad"
            elif conclusion.verdict == "verified":
                tone = "good"
            elif conclusion.verdict == "tests_changed":
                tone = "warn"
            yield Step("verdict", "harness", "user", title, blocks, f"exit code {code}", tone)


def _request(event: e.Requested, number: int) -> Step:
    title = f"Request {number}"
    if event.purpose == "summary":
        title += ", for a summary"
    blocks = [Block("Asked in this request alone", event.suffix)]
    if event.again:
        title += f", in place of request {number - 1}, which was refused"
        blocks += [Block("Why", event.refusal)]
        blocks += [Block("What is different", "\n".join(map(describe, event.sampling.without)))]
    if event.prompt:
        blocks += [Block("Its own system prompt", event.prompt.system)]
        blocks += [Block("Its own message", message.text) for message in event.prompt.messages]
    blocks += [Block("The grammar that the reply must fit", event.sampling.grammar or "")]
    return Step(
        "request", "harness", "model", title, blocks, f"a window of {event.window:,} tokens"
    )


def _reply(event: e.Replied, purpose: str) -> Step:
    reply, usage = event.reply, event.reply.usage or Usage()
    blocks = [Block("Thinking", reply.thinking, "prose")]
    blocks += [Block("", reply.text, "code" if event.aside else "prose")]
    blocks += [block for call in reply.calls for block in _arguments(call)]
    about = "about " if usage.estimated else ""
    facts = [f"wrote {about}{count(usage.output, 'token')}", duration(event.seconds)]
    if event.cost:
        facts.append(dollars(event.cost))
    if reply.finish == "cut":
        facts.append("cut off at the output limit")
    elif reply.finish == "declined":
        facts.append("declined")
    if reply.calls or (event.aside and purpose != "summary"):
        phase = "proposal"
    elif purpose == "summary":
        phase = "summary"
    else:
        phase = "answer"
    title = ", ".join(map(label, reply.calls)) or without_code(reply.text) or "(nothing)"
    tone: Tone = "" if reply.finish == "done" else "warn"
    return Step(phase, "model", "harness", title, blocks, " · ".join(facts), tone)


def _decision(event: e.Decided) -> Step:
    decision = event.decision
    word = {"allow": "allowed", "deny": "denied", "ask": "needs approval"}[decision.effect]
    blocks = [Block("The rule", decision.rule), Block("Why", decision.reason, "prose")]
    blocks += [Block("Access beyond the sandbox", decision.access or "")]
    blocks += [Block("A rule that would allow it", "\n".join(decision.suggestion))]
    blocks += [Block("The call", label(event.call, 400))]
    tone: Tone = "" if decision.effect == "allow" else "bad"
    return Step("decision", "harness", "harness", f"{word}: {decision.rule}", blocks, tone=tone)


def _result(event: e.Returned, call: Call | None) -> Step:
    outcome = event.outcome
    blocks = [Block(_label(call), outcome.text), *_attachments(outcome.media)]
    actor: Actor = "tools"
    facts = duration(event.seconds)
    if outcome.refused:
        actor, facts = "harness", "refused, so it had no effect"
    if outcome.exit_code is not None:
        facts += f" · exit code {outcome.exit_code}"
    tone: Tone = "bad" if outcome.is_error else ""
    return Step("result", actor, "harness", gist_of(outcome), blocks, facts, tone)


def _check(run: CheckRun, lead: str = "") -> Step:
    title = f"{lead}{status_of(run)}{setting_of(run)}: {run.command}"
    if run.gate:
        title = f"gate {title}"
    facts: list[str] = [run.source]
    if run.call_id:
        facts.append("the model's own run, read by the harness")
    tallies = (("passed", run.passed), ("failed", run.failed), ("skipped", run.skipped))
    facts += [f"{number:,} {word}" for word, number in tallies if number]
    if run.tree:
        facts.append(f"on the files with hash {run.tree[:10]}")
    blocks = [Block("Why", run.reason, "prose"), Block("Failing", "\n".join(run.failures))]
    blocks += [Block("Only these ran", "\n".join(run.selection)), Block("Output", run.output)]
    return Step("check", "harness", "tools", title, blocks, " · ".join(facts), tone_of(run))


def _label(call: Call | None) -> str:
    return label(call) if call else ""


def _arguments(call: Call) -> list[Block]:
    if call.malformed is not None:
        return [Block(f"{call.name}, with malformed arguments", call.malformed)]
    lines = []
    for key, value in call.arguments.items():
        if not isinstance(value, str):
            value = _json(value, 2)
        if "\n" in value:
            lines.append(f"{key}:\n{value}")
        else:
            lines.append(f"{key}: {value}")
    return [Block(call.name, "\n".join(lines) or "(no arguments)")]


def _attachments(media: tuple[Media, ...]) -> list[Block]:
    names = [f"{m.name} {m.media_type}, {len(m.data) * 3 // 4:,} bytes".strip() for m in media]
    return [Block("Attached", "\n".join(names))]


def _json(value: object, indent: int) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=indent).decode()


def reply_as_json(reply: Reply) -> str:
    """A reply as JSON with every key, although the log leaves out those that are empty."""
    fields = msgspec.structs.asdict(reply)
    fields["usage"] = msgspec.structs.asdict(reply.usage or Usage())
    return msgspec.json.encode(fields).decode()
