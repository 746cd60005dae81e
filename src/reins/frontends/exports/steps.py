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
from reins.frontends.exports.diffs import FileDiff, parse
from reins.frontends.exports.evidence import headline
from reins.frontends.exports.sending import first_requests, refused_requests
from reins.frontends.exports.tasks import duration
from reins.frontends.trace import gist_of, without_code

Actor = Literal["user", "harness", "model", "tools"]
_MAX_TITLE_CHARS = 110


class Block(Struct, frozen=True, array_like=True):
    """A labelled text in the body of a step."""

    label: str
    text: str
    style: Literal["prose", "code"] = "code"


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
    files: list[FileDiff] = []  # what an edit changed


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
        self._outcomes = {call.id: result.outcome for call, result in pairs}
        self._first_requests = first_requests(events)
        self._refused = refused_requests(events)
        self._tasks = [began.seq for began in e.every(e.Began, events)]
        self._running: e.Began | None = None
        # A patch is decided on file by file, and has its one effect after the last.
        self._last_decisions = {d.call.id: d.seq for d in e.every(e.Decided, events)}
        self._proposed: dict[str, Call] = {}
        self._own: set[str] = set()  # the ids of the calls that the model did not make

    def steps_for(self, event: e.Event) -> Iterator[Step]:
        match event:
            case e.Briefed(system, tools):
                blocks = [Block("System prompt", system)]
                blocks += [Block(t.name, f"{t.description}\n\n{_json(t.schema, 0)}") for t in tools]
                title = f"System prompt and {count(len(tools), 'tool')}"
                yield Step("setup", "harness", "harness", title, blocks, self._sending(event))
            case e.Began():
                self._running = event
                if len(self._tasks) > 1:
                    title = f"Task {self._tasks.index(event.seq) + 1} of {len(self._tasks)}"
                    yield Step("task", "user", "harness", title, [Block("", event.prompt, "prose")])
            case e.Said(message=said):
                blocks = [Block("", said.text, "prose"), *_attachments(said.media)]
                yield Step("message", "user", "harness", said.text, blocks)
            case e.Noted(topic="undo") if self._running and event.seq not in self._first_requests:
                pass  # it is worded for the user's undo, and was taken back with the attempt
            case e.Noted(topic, text, source):
                title, blocks = f"{topic}: {source or text}", [Block("", text)]
                yield Step("note", "harness", "harness", title, blocks, self._sending(event))
            case e.Requested():
                self.requests, self._purpose = self.requests + 1, event.purpose
                yield _request(event, self.requests, event.seq in self._refused)
            case e.Replied(reply=reply):
                self._proposed.update((call.id, call) for call in reply.calls)
                yield _reply(event, self._purpose)
            case e.Proposed(call, by):
                self._proposed[call.id] = call
                self._own.add(call.id)
                facts = f"by the {by}, not the model"
                yield Step("proposal", by, "harness", label(call), _arguments(call), facts)
            case e.Decided():
                # Where no step beside it names the call, its title does.
                yield _decision(
                    event, event.call.id not in self._proposed or bool(event.action.spelling)
                )
                yield from self._effect(event)
            case e.Returned():
                yield _result(event, self._calls.get(event.seq), event.call_id in self._own)
            case e.Cleared(stubs) if stubs:
                blocks = [Block(_label(self._calls.get(seq)), stub) for seq, stub in stubs]
                title = f"Cleared {count(len(stubs), 'old result')}"
                yield Step("clearing", "harness", "harness", title, blocks, tone="warn")
            case e.Rewound(to):
                title = f"The conversation goes back to before #{to}"
                yield Step("rewind", self._who_goes_back(to), "harness", title, tone="warn")
            case e.Undone(reversal):
                text, actor = report.render(reversal), self._who_goes_back(reversal.task)
                yield Step("undo", actor, "harness", text, [Block("", text)])
            case e.Ended():
                self._running = None
                yield _verdict(event)
            case _:
                yield from _other_steps(event)

    def _sending(self, event: e.Briefed | e.Noted) -> str:
        if (number := self._first_requests.get(event.seq)) is None:
            return "not sent to the model"
        facts = f"sent to the model from request {number} on"
        if type(event) is e.Noted and event.pinned:
            facts += ", also after a compaction"
        return facts

    def _effect(self, event: e.Decided) -> Iterator[Step]:
        """A check or a subagent's call is decided here too, but has its effect elsewhere."""
        call, proposed = event.call, self._proposed.get(event.call.id)
        if not proposed or self._last_decisions[call.id] != event.seq:
            return
        outcome = self._outcomes.get(call.id)
        if event.decision.effect != "allow" or (outcome and outcome.refused):
            return
        if outcome and outcome.diff:
            files = parse(outcome.diff).files
            # `call` has what a hook changed, but of a patch it is only the last edit.
            title = label(proposed if event.action.spelling else call)
            yield Step("effect", "harness", "tools", title, files=files)
        else:
            yield Step("effect", "harness", "tools", label(call), _arguments(call))

    def _who_goes_back(self, to: int) -> Actor:
        """Going back within a task that is running is the harness's way to a new attempt."""
        return "harness" if self._running and to > self._running.seq else "user"


def _other_steps(event: e.Event) -> Iterator[Step]:
    """The steps for events that need no other event to be understood."""
    match event:
        case e.ModeSet(mode):
            yield Step("setup", "user", "harness", f"Permission mode: {mode}")
        case e.Retried(reason, attempt, delay):
            title = f"Retry {attempt} in {duration(delay)}"
            yield Step("retry", "harness", "model", title, [Block("Why", reason)], tone="warn")
        case e.Omitted(_, parts):
            text = "\n".join(map(describe, parts))
            blocks, facts = [Block("", text, "prose")], "from now on"
            yield Step("omission", "harness", "harness", text, blocks, facts, "warn")
        case e.Cleared():
            title = "The model's earlier thinking is no longer sent"
            yield Step("clearing", "harness", "harness", title, tone="warn")
        case e.Checked(run):
            yield _check(run)
        case e.Delegated(_, agent, _):
            yield Step("subagent", "harness", "tools", f"{agent} starts with a fresh context")
        case e.Challenged(challenge):
            blocks = [Block(path, source) for path, source in challenge.files.items()]
            yield Step("referee", "tools", "harness", f"The referee {news_of(challenge)}", blocks)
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
        case e.Warned(text, is_news=True):
            yield Step("note", "harness", "user", text, [Block("", text, "prose")])
        case e.Warned(text):
            yield Step("warning", "harness", "user", text, [Block("", text, "prose")], tone="warn")


def _verdict(event: e.Ended) -> Step:
    conclusion = event.conclusion
    blocks = [Block("", event.text, "prose"), Block("Evidence", "\n".join(conclusion.evidence))]
    title, facts = f"{event.stop} · {conclusion.verdict}", f"exit code {conclusion.exit_code}"
    tone = headline(conclusion, event.stop).tone
    return Step("verdict", "harness", "user", title, blocks, facts, tone)


def _request(event: e.Requested, number: int, is_refused: bool) -> Step:
    title = f"Request {number}"
    if event.purpose == "summary":
        title += ", for a summary"
    if event.again:
        title += f", in place of {number - 1}"
    if is_refused:
        title += ": the provider refused it"
    blocks = [Block("Why the one before was refused", event.refusal)]
    blocks += [Block("What is different", "\n".join(map(describe, event.sampling.without)))]
    if event.prompt:
        blocks += [Block("Its own system prompt", event.prompt.system)]
        blocks += [Block("Its own message", message.text) for message in event.prompt.messages]
    blocks += [Block("Asked in this request alone", event.suffix)]
    blocks += [Block("The reply's grammar, which is not read", event.sampling.grammar or "")]
    facts = f"a window of {event.window:,} tokens"
    return Step("request", "harness", "model", title, blocks, facts, "warn" if is_refused else "")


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


def _decision(event: e.Decided, names_call: bool) -> Step:
    decision = event.decision
    word = {"allow": "allowed", "deny": "denied", "ask": "needs approval"}[decision.effect]
    blocks = [Block("The rule", decision.rule), Block("Why", decision.reason, "prose")]
    blocks += [Block("Access beyond the sandbox", decision.access or "")]
    blocks += [Block("A rule that would allow it", "\n".join(decision.suggestion))]
    blocks += [Block("The call", label(event.call, 400))]
    tone: Tone = "" if decision.effect == "allow" else "bad"
    title = f"{word}: {decision.rule}"
    if names_call:
        title += f" ({label(event.call)})"
    return Step("decision", "harness", "harness", title, blocks, tone=tone)


def _result(event: e.Returned, call: Call | None, is_own: bool) -> Step:
    outcome = event.outcome
    blocks = [Block(_label(call), outcome.text), *_attachments(outcome.media)]
    actor: Actor = "harness" if outcome.refused else "tools"
    tone: Tone = "bad" if outcome.is_error else ""
    facts = duration(event.seconds)
    if outcome.refused == "skipped":
        tone, facts = "warn", "skipped, so it never ran"
    elif outcome.refused:
        facts = "refused, so it had no effect"
    if outcome.exit_code is not None:
        facts += f" · exit code {outcome.exit_code}"
    if is_own:
        facts += " · not sent to the model as a result"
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
