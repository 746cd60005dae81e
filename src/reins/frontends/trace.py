"""A session as plain lines: what `reins -p` prints as it works, and `reins show` afterwards."""

import re

import msgspec

from reins.core import summary
from reins.core.actions import Decision, Outcome
from reins.core.diffs import parse_diff
from reins.core.errors import MODEL_STOPS
from reins.core.events import (
    Began,
    Challenged,
    Checked,
    Cleared,
    Compacted,
    Decided,
    Delegated,
    Ended,
    Event,
    Noted,
    Proposed,
    Refereed,
    Replied,
    Requested,
    Retried,
    Returned,
    Rewound,
    Warned,
)
from reins.core.evidence import CheckRun
from reins.core.history import label, subject
from reins.core.messages import Call, Usage
from reins.core.spend import format_cost, spent
from reins.core.text import count, printable, shorten
from reins.core.tokens import estimate_text
from reins.frontends.check_words import news_of, setting_of, status_of

__all__ = ["WIDTH", "Trace", "gist_of", "without_code"]

WIDTH = 160
_MAX_DIFF_LINES = 8
_MAX_FAILURES = 3
_ROUTINE_NOTES = ("environment", "project", "network", "goal", "output type", "guided", "old build")


class Trace:
    """Turns events into lines of text. Give `lines` each event in order."""

    def __init__(self, verbose: bool = False) -> None:
        self._verbose = verbose
        self._task: list[Event] = []
        self._requests = 0
        self._request: Requested | None = None
        self._calls: dict[str, Call] = {}  # of the latest reply, to be shown as each is taken up
        self._shown = ""  # the id of the call on the latest line

    def lines(self, event: Event) -> list[str]:
        if isinstance(event, Began):
            self._task = []
        self._task.append(event)
        return [printable(line) for line in self._describe(event)]

    def _describe(self, event: Event) -> list[str]:
        match event:
            case Requested():
                return self._request_lines(event)
            case Replied():
                return self._reply_lines(event)
            case Retried(reason, attempt, delay):
                return [f"retry {attempt} in {delay:.1f} s: {shorten(reason, WIDTH)}"]
            case Proposed(call, by):
                self._shown = call.id
                return [f"{by} runs: {self._call_text(call)}"]
            case Decided(call, _, decision):
                return self._decision_lines(call, decision)
            case Returned(call_id, outcome):
                return [*self._call_lines(call_id), *self._result_lines(call_id, outcome)]
            case Noted(topic, _, source) as note if note.withdraws:
                return [f"dropped {topic}: {source}"]
            case Noted(topic, text, source) if source and topic != "stale":
                return [f"loaded {topic}: {source} (about {count(estimate_text(text), 'token')})"]
            case Noted(topic, text) if self._verbose or topic not in _ROUTINE_NOTES:
                return self._block("harness says: ", text)
            case Checked(run) if not run.call_id:
                return self._check_lines(run)
            case Challenged(challenge):
                return [f"referee {shorten(news_of(challenge), 2 * WIDTH)}"]
            case Refereed(run):
                return self._check_lines(run, "harness runs the referee's tests")
            case Delegated(_, agent, log):
                return [f"  subagent {agent}, logged in {log}"]
            case Cleared(stubs) if stubs:
                return [f"── cleared {count(len(stubs), 'old result')}"]
            case Compacted():
                return summary.describe(event.summary)
            case Rewound():
                return ["── rewound"]
            case Warned():
                return [event.line]
            case Ended():
                return self._end_lines(event)
        return []

    def _request_lines(self, event: Requested) -> list[str]:
        is_new = self._request is None or self._request.model != event.model
        self._request = event
        self._requests += 1
        if event.again:
            head = f"── request {self._requests - 1} · refused; sent again in another form"
            return [head, f"  {shorten(event.refusal, WIDTH)}"]
        if not is_new:
            return []
        if event.model.startswith("script/"):
            return ["model: a script (simulated: its replies are fixed)"]
        return [f"model: {event.model}"]

    def _reply_lines(self, event: Replied) -> list[str]:
        reply, usage = event.reply, event.reply.usage or Usage()
        is_summary = self._request is not None and self._request.purpose == "summary"
        head = f"── request {self._requests}"
        if is_summary:
            head += " (summary)"
        head += " · model reads "
        head += f"{_about(usage)}{count(usage.input, 'token')} ({usage.cache_read:,} cached)"
        lines = [head + _speed(event, usage)]
        if reply.thinking and self._verbose:
            lines += self._block("model thinks: ", reply.thinking)
        if event.aside and not is_summary and not self._verbose:
            # It holds a whole file, which the diff that follows shows better.
            lines.append("model says: " + shorten(without_code(reply.text), 400))
        elif reply.text.strip() and (reply.calls or event.aside or self._verbose):
            lines += self._block("model says: ", reply.text)
        elif not reply.calls:
            lines.append(f"model answers: {shorten(reply.text, WIDTH)}")
        self._calls = {call.id: call for call in reply.calls}
        return lines

    def _decision_lines(self, call: Call, decision: Decision) -> list[str]:
        lines = self._call_lines(call.id)
        if self._verbose:
            why = f"  {decision.effect}: {decision.rule}"
            # A check, or a subagent's call, is decided here with no line of its own above.
            if call.id != self._shown:
                why += f" ({label(call)})"
            lines.append(why)
        return lines

    def _check_lines(self, run: CheckRun, lead: str = "harness checks") -> list[str]:
        if run.gate:
            lead += " a gate"
        line = f"{lead}: {shorten(run.command, WIDTH)}{setting_of(run)}"
        line += f" → {status_of(run)}"
        if run.failures:
            names = list(run.failures[:_MAX_FAILURES])
            if len(run.failures) > _MAX_FAILURES:
                names.append("…")
            line += f" ({shorten(', '.join(names), WIDTH)})"
        if self._verbose:
            return [line, *self._block("  ← ", run.output)]
        return [line]

    def _call_lines(self, call_id: str) -> list[str]:
        """The line for one of the model's calls, unless it has been shown already."""
        if (call := self._calls.pop(call_id, None)) is None:
            return []
        self._shown = call_id
        return [f"model asks: {self._call_text(call)}"]

    def _call_text(self, call: Call) -> str:
        if self._verbose:
            return f"{call.name}  {msgspec.json.encode(call.arguments).decode()}"
        return f"{call.name}  {shorten(subject(call), WIDTH)}"

    def _result_lines(self, call_id: str, outcome: Outcome) -> list[str]:
        arrow = "  ← "
        if call_id != self._shown:
            arrow += f"({call_id}) "
        if self._verbose:
            return self._block(arrow, f"{outcome.text}\n{outcome.diff}")
        files, changes = parse_diff(outcome.diff), []
        for file in files:
            changes += [f"{file.name}:"] * (len(files) > 1) + file.changes
        width = 2 * WIDTH if outcome.refused else WIDTH
        lines = [arrow + shorten(gist_of(outcome), width)]
        lines += [f"    {line[:WIDTH]}" for line in changes[:_MAX_DIFF_LINES]]
        if len(changes) > _MAX_DIFF_LINES:
            lines.append(f"    … {len(changes) - _MAX_DIFF_LINES} more")
        return lines

    def _block(self, lead: str, text: str) -> list[str]:
        """Format a text under a label: shortened to one line, or in full if verbose.

        Later lines are indented, so that none can pass for a line of the trace.
        """
        if not self._verbose:
            return [lead + shorten(text, WIDTH)]
        first, *rest = text.strip().split("\n")
        return [lead + first, *(f"    {line}" for line in rest)]

    def _end_lines(self, event: Ended) -> list[str]:
        spend = spent(self._task)
        cost = format_cost(spend)
        lines = []
        if event.stop not in MODEL_STOPS:
            lines.append(event.text)  # why there is no answer
        return [
            *lines,
            *event.conclusion.evidence,
            f"({count(spend.turns, 'request')} · {_about(spend.usage)}"
            f"{count(spend.usage.input, 'token')} read in all · {cost} · "
            f"stopped: {event.stop} · {event.conclusion.verdict})",
        ]


def without_code(text: str) -> str:
    """Replace each fenced code block with "[code]"."""
    return re.sub(r"(?ms)^(`{3,}).*?(?:^\1|\Z)", "[code]", text)


def gist_of(outcome: Outcome) -> str:
    """The line that says most about a result: a command's last, anything else's first."""
    lines = [line for line in outcome.text.split("\n") if line.strip()] or ["(no output)"]
    if outcome.exit_code is not None:
        notes = [line for line in lines[-3:] if line.startswith("[") and line.endswith("]")]
        return " ".join([*lines[: len(lines) - len(notes)][-1:], *notes])
    if outcome.seen and not outcome.diff and len(lines) > 1:
        return count(len(lines), "line")
    if len(lines) > 1:
        return f"{lines[0]} (+{count(len(lines) - 1, 'line')})"
    return lines[0]


def _about(usage: Usage) -> str:
    return "about " if usage.estimated else ""


def _speed(event: Replied, usage: Usage) -> str:
    if event.first_token is None or event.seconds - event.first_token < 0.05:
        return ""  # too quick to have been measured
    rate = usage.output / (event.seconds - event.first_token)
    return f" · first token {event.first_token:.1f} s · {rate:,.0f} tokens/s"
