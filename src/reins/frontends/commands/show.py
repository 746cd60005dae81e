"""`reins show`: a session's trace again, as it was printed or in the terms of ReAct."""

import argparse
from collections.abc import Iterator

from reins.core.events import (
    Checked,
    Compacted,
    Ended,
    Event,
    Events,
    Noted,
    Proposed,
    Replied,
    Returned,
    Said,
    Warned,
)
from reins.core.history import subject
from reins.core.messages import Call
from reins.core.text import printable, shorten
from reins.frontends.flags import add_session_flags, root_of
from reins.frontends.trace import WIDTH, Trace, gist_of
from reins.sessions.store import read_session

_MARGIN = 9


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--react", action="store_true", help="as THINK, ACT, OBSERVE and ANSWER")
    add("--verbose", action="store_true", help="every result in full, and the rule for each call")
    add_session_flags(parser)


def main(args: argparse.Namespace) -> int:
    _, events = read_session(root_of(args), args.session)
    render = _react if args.react else _trace
    for line in render(events, args.verbose):
        print(printable(line))
    return 0


def _trace(events: Events, verbose: bool) -> Iterator[str]:
    """The trace, with the two things that a live one leaves out: the prompt and the answer."""
    trace = Trace(verbose)
    for event in events:
        if isinstance(event, Said):
            yield _hanging_indent("user says: ", event.message.text, 4)
        yield from trace.lines(event)
        if isinstance(event, Ended) and event.stop in ("answered", "blocked", "declined"):
            yield _hanging_indent("answer: ", event.text, 4)


def _react(events: Events, verbose: bool) -> Iterator[str]:
    trace = Trace()
    waiting: dict[str, Call] = {}  # each call is shown with its result
    for event in events:
        traced = trace.lines(event)
        for word, text in _react_steps(event, traced, waiting, verbose):
            if text.strip():
                yield _hanging_indent(word.ljust(_MARGIN), text, _MARGIN)
    yield from ("ACT".ljust(_MARGIN) + _act(call, verbose) for call in waiting.values())


def _react_steps(
    event: Event, traced: list[str], waiting: dict[str, Call], verbose: bool
) -> Iterator[tuple[str, str]]:
    """Yield an event's ReAct labels and texts. `traced` is its lines in the ordinary trace."""
    match event:
        case Said(message):
            yield "TASK", message.text
        case Replied(reply=reply):
            waiting.update((call.id, call) for call in reply.calls)
            yield "THINK", reply.thinking
            if reply.calls or event.aside:
                yield "THINK", reply.text
            else:
                yield "ANSWER", reply.text
        case Proposed(call):
            waiting[call.id] = call
        case Returned(call_id, outcome):
            if call_id in waiting:
                yield "ACT", _act(waiting.pop(call_id), verbose)
            if verbose:
                yield "OBSERVE", outcome.text
            else:
                yield "OBSERVE", shorten(gist_of(outcome), WIDTH)
        case Noted(topic="guided"):  # the harness words the answer of a guided run
            yield "ANSWER", event.text
        case Checked() | Noted(pinned=False) | Compacted() | Warned():
            yield "HARNESS", "\n".join(traced).removeprefix("harness ").removeprefix("── ")
        case Ended():
            yield "VERDICT", "\n".join(traced)


def _act(call: Call, verbose: bool) -> str:
    if verbose:
        return f"{call.name}  {call.arguments}"
    return f"{call.name}  {shorten(subject(call), WIDTH)}"


def _hanging_indent(lead: str, text: str, indent: int) -> str:
    """Indent the lines after the first, so that none can pass for a line of the trace."""
    return lead + text.strip().replace("\n", "\n" + " " * indent)
