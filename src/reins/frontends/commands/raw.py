"""`reins raw`: one reply, or the request that it answered, as JSON."""

import argparse
import sys
from itertools import takewhile

import msgspec

from reins.core.conversation import request_for
from reins.core.errors import ReinsError, UsageError
from reins.core.events import Events, Replied, Requested, every, latest
from reins.core.text import count, printable
from reins.frontends.exports.steps import reply_as_json
from reins.frontends.flags import add_session_flags, root_of
from reins.models.factory import request_body
from reins.sessions.store import read_session


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("number", type=int, metavar="N", help="the request's number in the trace; -1 is the last")
    add("--request", action="store_true", help="the body that was sent: to the byte, if piped")
    add_session_flags(parser)


def main(args: argparse.Namespace) -> int:
    _, events = read_session(root_of(args), args.session)
    index, request = _request(events, args.number)
    if args.request:
        data = request_body(request.model, request_for(request, events[:index]))
    else:
        after = takewhile(lambda event: not isinstance(event, Requested), events[index + 1 :])
        if (replied := latest(Replied, list(after))) is None:
            following = every(Requested, events[index + 1 :])[:1]
            why = "".join(f" ({each.refusal})" for each in following if each.again)
            raise ReinsError(
                f"Request {args.number} got no reply{why}. --request shows what was sent."
            )
        data = msgspec.json.format(reply_as_json(replied.reply).encode()) + b"\n"
    if sys.stdout.isatty():
        print(printable(msgspec.json.format(data).decode()))
    else:
        sys.stdout.buffer.write(data)
    return 0


def _request(events: Events, number: int) -> tuple[int, Requested]:
    """Find a request and its index in the log. Numbers count from 1, or back from -1."""
    requests = [(index, e) for index, e in enumerate(events) if isinstance(e, Requested)]
    if not 0 < abs(number) <= len(requests):
        has = count(len(requests), "request")
        raise UsageError(f"There is no request {number}. This session has {has}, counted from 1.")
    if number > 0:
        return requests[number - 1]
    return requests[number]
