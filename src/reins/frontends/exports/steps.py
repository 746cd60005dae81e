"""A log as a story: who did what to whom, one step at a time.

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
from reins.core.summary import Summary
from reins.core.text import count, dollars, shorten
from reins.frontends.exports.tasks import duration
from reins.frontends.trace import BASES, gist_of, without_code

Actor = Literal["user", "harness", "model", "tools"]
Tone = Literal["", "good", "bad", "warn"]
_TITLE = 110


class Block(Struct, frozen=True, array_like=True):
    label: str
    text: str
    style: Literal["prose", "code", "diff"] = "code"


class Step(Struct, omit_defaults=True):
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
    story, steps = _Story(events), []
    for event in events:
        for step in story.tell(event):
            step.seq, step.request = event.seq, story.requests
            step.title = shorten(step.title, _TITLE)
            step.blocks = [block for block in step.blocks if block.text.strip()]
            steps.append(step)
    return steps


class _Story:
    def __init__(self, events: e.Events) -> None:
        self.requests = 0
        self._purpose = "turn"
        pairs = exchanges(events)
        self._calls = {result.seq: call for call, result in pairs}
        self._diffs = {call.id: result.outcome.diff for call, result in pairs}
        self._proposed: set[str] = set()

    def tell(self, event: e.Event) -> Iterator[Step]:
        match event:
            case e.Said(message=said):
                blocks = [Block("", said.text, "prose"), *_attached(said.media)]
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
                    diff = self._diffs.get(call.id)
                    blocks = [Block("What changed", diff, "diff")] if diff else _arguments(call)
                    yield Step("effect", "harness", "tools", label(call), blocks)
            case e.Returned():
                yield _result(event, self._calls.get(event.seq))
            case e.Checked(run):
                yield _check(run)
            case e.Cleared(stubs) if stubs:
                blocks = [
                    Block(label(self._calls[seq]) if seq in self._calls else "", stub)
                    for seq, stub in stubs
                ]
                title = f"Cleared {count(len(stubs), 'old result')}"
                yield Step("clearing", "harness", "harness", title, blocks, tone="warn")
            case _:
                yield from _aside(event)


def _aside(event: e.Event) -> Iterator[Step]:
    """What happens around the turns."""
    match event:
        case e.Briefed(system, tools):
            menu = [Block(t.name, f"{t.description}\n\n{_json(t.schema, 0)}") for t in tools]
            title = f"System prompt and {count(len(tools), 'tool')}"
            yield Step(
                "setup", "harness", "harness", title, [Block("System prompt", system), *menu]
            )
        case e.ModeSet(mode):
            yield Step("setup", "user", "harness", f"Permission mode: {mode}")
        case e.Noted(topic, text, source):
            facts = "the model reads this" + ", also after a compaction" * event.pinned
            title = f"{topic}: {source or text}"
            yield Step("note", "harness", "harness", title, [Block("", text)], facts)
        case e.Retried(reason, attempt, delay):
            title = f"Retry {attempt} in {duration(delay)}"
            yield Step("request", "harness", "model", title, [Block("Why", reason)], tone="warn")
        case e.Delegated(_, agent, _):
            yield Step("subagent", "harness", "tools", f"{agent} starts with a fresh context")
        case e.Compacted(summary):
            title = f"{summary.before:,} → {summary.after:,} tokens"
            facts = summary.problem and f"built from the record alone: {summary.problem}"
            blocks = [Block("As the model reads it", summary.text)]
            yield Step(
                "compaction", "harness", "harness", title, blocks, facts, "warn", 0, 0, summary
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
            tone: Tone = "bad" if code else "good" if conclusion.verdict == "verified" else ""
            yield Step("verdict", "harness", "user", title, blocks, f"exit code {code}", tone)


def _request(event: e.Requested, number: int) -> Step:
    title = f"Request {number}" + ", for a summary" * (event.purpose == "summary")
    blocks = [Block("Asked in this request alone", event.suffix)]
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
    facts = [f"wrote {'about ' * usage.estimated}{count(usage.output, 'token')}"]
    facts += [duration(event.seconds)] + ([dollars(event.cost)] if event.cost else [])
    facts += {"cut": ["cut off at the output limit"], "declined": ["declined"]}.get(
        reply.finish, []
    )
    phase = "summary" if purpose == "summary" else "answer"
    if reply.calls or (event.aside and purpose != "summary"):
        phase = "proposal"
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
    blocks = [Block(label(call) if call else "", outcome.text), *_attached(outcome.media)]
    facts = "refused, so it had no effect" if outcome.refused else duration(event.seconds)
    if outcome.exit_code is not None:
        facts += f" · exit code {outcome.exit_code}"
    actor: Actor = "harness" if outcome.refused else "tools"
    tone: Tone = "bad" if outcome.is_error else ""
    return Step("result", actor, "harness", gist_of(outcome), blocks, facts, tone)


def _check(run: CheckRun) -> Step:
    title = f"{run.status.replace('_', ' ')}: {run.command}{BASES[run.basis]}"
    facts = [run.source, "the model's own run, read by the harness" if run.call_id else ""]
    tallies = (("passed", run.passed), ("failed", run.failed), ("skipped", run.skipped))
    facts += [f"{number:,} {word}" for word, number in tallies if number]
    facts += [f"on the files with hash {run.tree[:10]}" if run.tree else ""]
    blocks = [Block("Why", run.reason, "prose"), Block("Failing", "\n".join(run.failures))]
    blocks += [Block("Output", run.output)]
    tones: dict[str, Tone] = {"passed": "good", "failed": "bad"}
    tone = tones.get(run.status, "warn")
    return Step("check", "harness", "tools", title, blocks, " · ".join(filter(None, facts)), tone)


def _arguments(call: Call) -> list[Block]:
    if call.malformed is not None:
        return [Block(f"{call.name}, with malformed arguments", call.malformed)]
    texts = {key: v if isinstance(v, str) else _json(v, 2) for key, v in call.arguments.items()}
    lines = [f"{key}:{chr(10) if chr(10) in text else ' '}{text}" for key, text in texts.items()]
    return [Block(call.name, "\n".join(lines) or "(no arguments)")]


def _attached(media: tuple[Media, ...]) -> list[Block]:
    names = [f"{m.name} {m.media_type}, {len(m.data) * 3 // 4:,} bytes".strip() for m in media]
    return [Block("Attached", "\n".join(names))]


def _json(value: object, indent: int) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=indent).decode()


def reply_as_json(reply: Reply) -> str:
    """With the same keys every time, although the log leaves out those that are empty."""
    fields = msgspec.structs.asdict(reply)
    fields["usage"] = msgspec.structs.asdict(reply.usage or Usage())
    return msgspec.json.encode(fields).decode()
