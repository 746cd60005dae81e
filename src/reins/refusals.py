"""Getting past a provider's refusal of something in a request, so that it never ends a session.

The request is sent again without one suspect after another. Only the form that is accepted holds
from then on, and the user and the model are told of it once.
"""

from collections.abc import Awaitable, Callable, Sequence

from msgspec.structs import replace

from reins.core.conversation import Item, conversation, request_for
from reins.core.errors import Halt, ModelError
from reins.core.events import (
    Began,
    Cleared,
    Compacted,
    Noted,
    Omitted,
    Requested,
    Returned,
    Said,
    every,
    latest,
)
from reins.core.messages import Omission, Reply, Request, ToolResult
from reins.core.omissions import IN_MESSAGES, describe, key_of
from reins.models.suspects import Search, incoming, text_part
from reins.run import Run

Send = Callable[[Run, Requested], Awaitable[Reply]]


async def get_past(run: Run, draft: Requested, error: ModelError, send: Send) -> Reply:
    """Find a form of the failed request that the provider accepts, or raise its error."""
    search = Search(draft.model, () if draft.aside else _last_resorts(run))
    has_cleared = False
    while True:
        requested = latest(Requested, run.events)
        assert requested
        refused = request_for(requested, run.events)
        if error.blocked:
            if not draft.aside:
                _withhold_blocked(run)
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
        other = replace(draft, sampling=sampling, again=True, refusal=str(error))
        try:
            reply = await send(run, other)
        except ModelError as later:
            error = later
        else:
            _settle(run, search)
            return reply


def _last_resorts(run: Run) -> tuple[Omission, ...]:
    """What else than results may be the trouble, the least needed first.

    Never the user's words of this task. While those are the only ones, nothing else either: the
    likelier causes are the words or the set-up, and the user should hear of it.
    """
    new = _unaccepted(conversation(run.events))
    said = [item for item in new if type(item.event) is Said]
    start = (latest(Began, run.events) or run.events[0]).seq
    current = [item for item in said if item.event.seq > start]
    if said and said == current:
        return ()
    items = [item for item in new if type(item.message) is not ToolResult and item not in current]
    items.sort(key=lambda item: (_is_lasting(item), not _has_calls(item)))
    return _parts(items)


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
    items = _unaccepted(conversation(run.events)[:-1])
    _withhold(run, [item for item in items if type(item.event) is Returned])


def _withhold_blocked(run: Run) -> None:
    """Keep what was blocked from being sent again. Each further block takes more of what is new.

    First go the results. Then their calls, the user's words and the notes. Then the summary.
    """
    gone = {part for omitted in every(Omitted, run.events) for part in omitted.parts}
    new = _unaccepted(conversation(run.events))
    left = [item for item in new if not (item.reduced and text_part(item.message) in gone)]
    results = [item for item in left if type(item.event) is Returned]
    words = [item for item in left if _has_calls(item) or type(item.event) in (Said, Noted)]
    words = [item for item in words if not _is_lasting(item)]
    if any(type(item.event) is Said and item not in left for item in new):
        words += [item for item in left if type(item.event) is Compacted]
    _withhold(run, results or words)


def _unaccepted(items: list[Item]) -> list[Item]:
    """The latest reply and all that follows it, the newest first."""
    start = max((n for n, item in enumerate(items) if isinstance(item.message, Reply)), default=0)
    return items[start:][::-1]


def _is_lasting(item: Item) -> bool:
    return type(item.event) is Compacted or (type(item.event) is Noted and item.event.pinned)


def _has_calls(item: Item) -> bool:
    return isinstance(item.message, Reply) and bool(item.message.calls) and not item.reduced


def _parts(items: list[Item]) -> tuple[Omission, ...]:
    return tuple(text_part(item.message) for item in items)


def _withhold(run: Run, items: list[Item]) -> None:
    if parts := _parts(items):
        run.record(Omitted(run.model.name, parts))
        labels = ", ".join(dict.fromkeys(part.label for part in reversed(parts)))
        run.warn(f"So that the session can go on, later requests leave out {labels}.")
