"""Getting past a provider's refusal of something in a request, so that it never ends a session.

The request is sent again without one suspect after another. Only the form that is accepted holds
from then on, and the user and the model are told of it once.
"""

from collections.abc import Awaitable, Callable, Sequence

from msgspec.structs import replace

from reins.core.conversation import conversation, request_for
from reins.core.errors import Halt, ModelError
from reins.core.events import Cleared, Noted, Omitted, Replied, Requested, Returned, latest
from reins.core.messages import Omission, Reply, Request
from reins.core.omissions import IN_MESSAGES, describe, key_of
from reins.models.suspects import Search, incoming, text_part
from reins.run import Run

Send = Callable[[Run, Requested], Awaitable[Reply]]


async def get_past(run: Run, draft: Requested, error: ModelError, send: Send) -> Reply:
    """Find a form of the failed request that the provider accepts, or raise its error."""
    search = Search(draft.model)
    has_cleared = False
    while True:
        requested = latest(Requested, run.events)
        assert requested
        refused = request_for(requested, run.events)
        if error.blocked:
            _withhold_blocked(run, draft)
            raise Halt("declined", f"The provider's policy blocked the request. {error}")
        if error.stale_thinking and not has_cleared:
            run.warn("The provider refused the model's earlier thinking, so it is left out.")
            must_clear = True
        elif search.go_on(error, refused):
            must_clear = _voids_thinking(search.parts, refused)
        else:
            raise error
        if must_clear and not has_cleared:
            run.record(Cleared(()))
            has_cleared = True
        sampling = replace(draft.sampling, without=search.parts)
        try:
            reply = await send(run, replace(draft, sampling=sampling, again=True))
        except ModelError as later:
            error = later
        else:
            _settle(run, search)
            return reply


def _voids_thinking(parts: Sequence[Omission], request: Request) -> bool:
    """Whether leaving these out changes what earlier thinking was signed to."""
    new = incoming(request)
    if len(new) == len(request.prompt.messages):
        return False
    keys = set(map(key_of, new))
    return any(
        part.key.rpartition("/")[0] not in keys
        if part.kind == "media"
        else part.kind in ("schema", "tool", "native_calls")
        for part in parts
    )


def _settle(run: Run, search: Search) -> None:
    """Make the accepted form last, and say so. A message says by itself what it has lost."""
    if not (parts := search.parts):
        return
    run.record(Omitted(run.model.name, parts))
    told = {(part.kind.replace("schema", "tool"), part.key): part for part in parts}.values()
    for reason in dict.fromkeys(search.reasons[part] for part in told):
        own = [part for part in told if search.reasons[part] == reason]
        run.warn_once(f"{_for_the_user(own)} ({reason})")
    if news := [describe(part) for part in told if part.kind not in IN_MESSAGES]:
        run.note("refused", " ".join(news))


def _for_the_user(parts: Sequence[Omission]) -> str:
    if parts[0].kind == "media" and parts[0].limit:
        return (
            f"The images and PDFs together ({parts[0].limit / 1e6:.1f} MB) are more than the "
            "provider takes in one request, so the oldest are left out: "
            f"{', '.join(part.label for part in parts)}."
        )
    return " ".join(map(describe, parts))


def withhold_results(run: Run) -> None:
    """Leave out the results that a declined reply followed, or every later reply might be one."""
    _withhold(run, _unanswered(run, Returned, skip=1))


def _withhold_blocked(run: Run, draft: Requested) -> None:
    """Keep what was blocked from being sent again: new results, or else the user's new words."""
    if not draft.aside:
        _withhold(run, _unanswered(run, Returned) or _unanswered(run, object))


def _unanswered(run: Run, kind: type, skip: int = 0) -> list[Omission]:
    """The messages from events of this kind that follow the last reply, Reins's notes aside."""
    parts = []
    for item in conversation(run.events)[::-1][skip:]:
        if isinstance(item.message, Reply):
            break
        if isinstance(item.event, kind) and not isinstance(item.event, Noted | Replied):
            parts.append(text_part(item.message))
    return parts


def _withhold(run: Run, parts: list[Omission]) -> None:
    if parts:
        run.record(Omitted(run.model.name, tuple(parts)))
        labels = ", ".join(dict.fromkeys(part.label for part in reversed(parts)))
        run.warn(f"So that the session can go on, later requests leave out {labels}.")
