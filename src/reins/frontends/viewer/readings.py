"""What the model read at each request, what that cost, and why the cache was lost."""

from collections import defaultdict

from msgspec import Struct

from reins.core import events as e
from reins.core.breakdown import KINDS, Kind, Piece, timeline
from reins.core.conversation import items_of
from reins.core.messages import Omission, Reply, Usage
from reins.core.omissions import IN_MESSAGES, describe, key_of
from reins.core.text import shorten
from reins.core.tokens import estimate_text
from reins.frontends.exports.sending import refused_requests
from reins.frontends.exports.steps import reply_as_json
from reins.frontends.exports.tasks import duration, model_of

_CACHE_BLOCK = 256  # providers cache whole blocks, so this many tokens short is still a hit


class Item(Struct, array_like=True):
    """One thing in the window, for the requests from `first` to just before `until`."""

    seq: int
    kind: Kind
    label: str
    tokens: int  # a guess from its text
    first: int
    until: int | None = None
    cleared: bool = False
    text: str = ""  # only if no event of the conversation holds it


class Alteration(Struct, frozen=True):
    """An item that was not sent as the log has it, because the provider refuses it."""

    item: int  # its place in the list of items
    words: str
    whole: bool  # it was left out altogether


class Reading(Struct, omit_defaults=True):
    """What the model read at one request. The page's scripts read these fields by name."""

    seq: int
    model: str
    sizes: list[int]  # guesses, for each of KINDS
    own: list[Item]  # what only this request read
    alone: bool  # it read nothing else
    input: int
    estimated: bool = True
    cached: int = 0
    total: int = 0  # the tokens read, and the dollars spent, in the session so far
    cost: float | None = 0.0
    reply: str = ""  # as JSON
    after: list[str] = []  # "clearing", "compaction" or "rewind", since the request before
    uncompacted: int = 0  # the tokens that it would have had without that compaction
    differs: str = ""  # the first thing that is not as the request before had it
    lost: int = 0  # the tokens that the cache could have served, and did not
    pause: str = ""  # if so, the time since the request before
    refused: bool = False  # by the provider, so that the model never read it
    altered: list[Alteration] = []


def readings_of(events: e.Events) -> tuple[list[Reading], list[Item]]:
    """A reading for each request, and every item that was ever in the window."""
    readings: list[Reading] = []
    items: list[Item] = []
    present: dict[Piece, Item] = {}
    sizes: dict[str, int] = dict.fromkeys(KINDS, 0)
    cleared = {seq: event.seq for event in e.every(e.Cleared, events) for seq, _ in event.stubs}
    briefs = {brief.seq: brief for brief in e.every(e.Briefed, events)}
    earlier: e.Requested | None = None
    for number, (request, came, went) in enumerate(timeline(events), 1):
        for piece in went:
            present.pop(piece).until = number
            sizes[piece.kind] -= piece.tokens
        for piece in came:
            is_stub = cleared.get(piece.seq, request.seq) < request.seq
            name = piece.label
            if is_stub:
                name = name.removeprefix("cleared: ")
            items.append(Item(piece.seq, piece.kind, name, piece.tokens, number, None, is_stub))
            present[piece] = items[-1]
            sizes[piece.kind] += piece.tokens
        own, alone = _own_items(request, number), request.prompt is not None
        guesses: dict[str, int] = dict.fromkeys(KINDS, 0)
        if not alone:
            guesses |= sizes
        for item in own:
            guesses[item.kind] += item.tokens
        totals = list(guesses.values())
        differs = ""
        if earlier:
            differs = _difference(earlier, request, came, went, briefs)
        if request.again and readings:  # the refused one left nothing in the cache
            differs = readings[-1].differs or differs
        reading = Reading(request.seq, model_of(request), totals, own, alone, request.estimate)
        reading.differs = differs
        readings.append(reading)
        earlier = request
    _add_omissions(readings, items, events)
    _add_rewrites(readings, events)
    _add_spend(readings, events)
    _add_cache_misses(readings, e.every(e.Requested, events))
    return readings, items


def _own_items(request: e.Requested, number: int) -> list[Item]:
    """The items that only this request read: its own prompt, and its suffix."""
    texts: list[tuple[Kind, str, str]] = []
    if prompt := request.prompt:
        texts += [("instructions", "its own system prompt", prompt.system)]
        texts += [("tools", tool.name, tool.description) for tool in prompt.tools]
        texts += [("messages", "its own message", message.text) for message in prompt.messages]
    if request.suffix:
        texts += [("messages", "asked in this request alone", request.suffix)]
    return [
        Item(request.seq, kind, name, estimate_text(text), number, text=text)
        for kind, name, text in texts
    ]


def _difference(
    old: e.Requested,
    new: e.Requested,
    came: list[Piece],
    went: list[Piece],
    briefs: dict[int, e.Briefed],
) -> str:
    """Name the first thing that changed between two requests; empty if it only grew."""
    if old.model != new.model:
        return f"the model, which was {old.model} and is now {new.model}"
    if old.prompt and new.prompt:
        return _first_new_line(old, new)
    if new.prompt:
        return "the system prompt, since this request had its own"
    if old.prompt:
        return "the system prompt, since the last request had its own"
    same = {(piece.seq, piece.label) for piece in came}  # going stale changes no text
    gone = [piece for piece in went if (piece.seq, piece.label) not in same]
    if was := next((briefs[piece.seq] for piece in gone if piece.seq in briefs), None):
        now = next(briefs[piece.seq] for piece in came if piece.seq in briefs)
        if was.tools != now.tools:
            return "the tool definitions"
        if was.system != now.system:
            return "the system prompt"
    if first := min((p for p in gone if p.seq not in briefs), key=lambda p: p.seq, default=None):
        stays = any(piece.seq == first.seq for piece in came)
        return f"“{first.label}” (#{first.seq}), which was {'cleared' if stays else 'taken out'}"
    if old.sampling.effort != new.sampling.effort:
        return "the effort"
    return ""


def _first_new_line(old: e.Requested, new: e.Requested) -> str:
    before, after = (
        "\n".join([r.prompt.system, *(m.text for m in r.prompt.messages)]).split("\n")
        for r in (old, new)
        if r.prompt
    )
    for old_line, new_line in zip(before, after, strict=False):
        if old_line != new_line:
            return f"the line “{shorten(new_line, 70)}”"
    return ""


def _add_omissions(readings: list[Reading], items: list[Item], events: e.Events) -> None:
    """Mark the refused requests, and the items that went out in another form or not at all."""
    refused, omitted = refused_requests(events), e.every(e.Omitted, events)
    if not (refused or omitted):
        return
    keys = {
        item.event.seq: key_of(item.message)
        for item in items_of(events, [])
        if not isinstance(item.message, Reply)
    }
    places = defaultdict(list)  # of the items, by what an omission would call them
    for place, item in enumerate(items):
        places[item.label if item.kind == "tools" else keys.get(item.seq)].append(place)
    requests = e.every(e.Requested, events)
    for number, (reading, request) in enumerate(zip(readings, requests, strict=True), 1):
        reading.refused = request.seq in refused
        for part, since in () if reading.alone else _omissions(request, omitted):
            for place in places[part.key.partition("/")[0] if part.kind == "media" else part.key]:
                item, whole = items[place], part.kind in ("text", "tool")
                is_present = item.first <= number < (item.until or number + 1)
                if is_present and (item.kind == "tools" or item.seq < since):
                    reading.altered.append(Alteration(place, describe(part), whole))
                    reading.sizes[KINDS.index(item.kind)] -= item.tokens * whole


def _omissions(request: e.Requested, omitted: list[e.Omitted]) -> list[tuple[Omission, int]]:
    """What a request went without, each with the seq at which that was settled."""
    found = [(part, request.seq) for part in request.sampling.without]
    for event in omitted:
        if event.seq < request.seq:
            is_own = event.model == request.model
            found += [
                (part, event.seq) for part in event.parts if is_own or part.kind in IN_MESSAGES
            ]
    return found


def _add_rewrites(readings: list[Reading], events: e.Events) -> None:
    """Mark each reading with the clearings, compactions and rewinds just before it."""
    upcoming = iter(readings)
    reading = next(upcoming, None)
    for event in events:
        if reading is None:
            return
        match event:
            case e.Requested():
                reading = next(upcoming, None)
            case e.Cleared(stubs) if stubs:
                reading.after.append("clearing")
            case e.Compacted(summary):
                reading.after.append("compaction")
                reading.uncompacted = summary.before
            case e.Rewound():
                reading.after.append("rewind")


def _add_spend(readings: list[Reading], events: e.Events) -> None:
    """Fill in usage and cost. A subagent's spend counts with the request that started it."""
    upcoming, reading, total = iter(readings), None, 0
    cost: float | None = 0.0
    for event in events:
        match event:
            case e.Requested():
                reading = next(upcoming)
            case e.Replied(reply) if reading:
                usage = reply.usage or Usage()
                reading.input, reading.cached = usage.input, usage.cache_read
                reading.estimated, reading.reply = usage.estimated, reply_as_json(reply)
                total, cost = total + usage.input, _add_cost(cost, event.cost)
            case e.Charged(usage):
                total, cost = total + usage.input, _add_cost(cost, event.cost)
        if reading:
            reading.total, reading.cost = total, cost


def _add_cost(cost: float | None, more: float | None) -> float | None:
    if cost is None or more is None:
        return None
    return cost + more


def _add_cache_misses(readings: list[Reading], requests: list[e.Requested]) -> None:
    """Fill in the tokens that the cache missed, once the provider has shown that it has one."""
    caches = False
    could = 0  # what the last answered request left in the cache
    for index, (reading, request) in enumerate(zip(readings, requests, strict=True)):
        if reading.estimated:
            continue
        caches = caches or reading.cached > 0
        missed = min(could, reading.input) - reading.cached
        tolerance = 0
        if not reading.differs:
            tolerance = max(_CACHE_BLOCK, could // 10)
        if caches and missed > tolerance:
            reading.lost = missed
            if not reading.differs and (
                request.again or reading.altered != readings[index - 1].altered
            ):
                reading.differs = "what the provider refused"
            reading.pause = duration(request.at - requests[index - 1].at)
        could = reading.input - estimate_text(request.suffix)
