"""What the model reads, as a function of the log.

Two invariants are kept here, whatever was interrupted or lost. Every call is followed by exactly
one result, before anything else. And until a clearing or a compaction, each request only extends
the one before, which prompt caches and signed thinking both depend on.
"""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from reins.core.events import (
    Briefed,
    Cleared,
    Compacted,
    Event,
    Events,
    Noted,
    Omitted,
    Opened,
    Replied,
    Requested,
    Returned,
    Rewound,
    Said,
    every,
    latest,
    since,
)
from reins.core.messages import Call, Message, Prompt, Reply, Request, ToolResult, UserText
from reins.core.omissions import IN_MESSAGES, message_without, plain_characters, request_without

INTERRUPTED = "interrupted; effects unknown"
CANNOT_SEE = "[An image or PDF is left out: this model cannot see.]"


class Item(Struct, frozen=True):
    """One message, with the event that it came from."""

    event: Event
    message: Message
    cleared: bool = False  # its text has been replaced by a stub
    reduced: bool = False  # the provider refuses it as it was


def events_in_effect(events: Events) -> Events:
    """The events that are still in effect: those that no rewind has taken back."""
    for rewind in reversed(every(Rewound, events)):
        events = [e for e in events if not rewind.to <= e.seq < rewind.seq or _outlives_rewind(e)]
    return events


def _outlives_rewind(event: Event) -> bool:
    return isinstance(event, Opened | Briefed) or (isinstance(event, Noted) and event.pinned)


def items_of(events: Events, clearings: list[Cleared], start: int = 0) -> list[Item]:
    """Turn `events[start:]` into messages, with each result straight after its call."""
    events = events[start:]
    results = {event.call_id: event for event in every(Returned, events)}
    stubs = {seq: stub for event in clearings for seq, stub in event.stubs}
    items = []
    for event in events:
        if type(event) is Replied and not event.aside:
            items.append(Item(event, event.reply))
            items += [_result_item(c, results.get(c.id), event, stubs) for c in event.reply.calls]
        elif type(event) is Said:
            items.append(Item(event, event.message))
        elif type(event) is Noted:
            items.append(Item(event, UserText(f"<reins>{event.text}</reins>")))
        elif type(event) is Compacted:
            items.append(Item(event, UserText(event.summary.text, event.summary.media)))
    return items


def starts_turn(_: Event, event: Event) -> bool:
    """Whether this event starts a model turn, where a cache may split the input of `items_of`."""
    return type(event) is Replied and not event.aside


def conversation(
    events: Events, convert: Callable[[Events, list[Cleared]], list[Item]] = items_of
) -> list[Item]:
    """The pinned notes from before the latest compaction, and every message from there on.

    A run passes a cached form of `items_of` as `convert`.
    """
    omissions = every(Omitted, events)  # a rewind does not make the provider take anything
    events = events_in_effect(events)
    recent = since(Compacted, events)
    notes = every(Noted, events)
    older = notes[: len(notes) - len(every(Noted, recent))]
    pinned = {(note.topic, note.source): note for note in older if note.pinned}
    clearings = every(Cleared, recent)
    if pinned:
        recent = [*pinned.values(), *recent]
    return _reduced(convert(recent, clearings), omissions)


def _reduced(items: list[Item], omissions: list[Omitted]) -> list[Item]:
    for omitted in omissions:
        if parts := [part for part in omitted.parts if part.kind in IN_MESSAGES]:
            items = list(items)
            for index, item in enumerate(items):
                message = message_without(item.message, parts)
                # The same words, said again, get their chance.
                if message is not item.message and item.event.seq < omitted.seq:
                    items[index] = replace(item, message=message, reduced=True)
    return items


def events_as_sent(events: Events) -> Events:
    """The events in effect, without what the provider refuses, which no summary may bring back."""
    omissions, events = every(Omitted, events), events_in_effect(events)
    if not omissions:
        return events
    items = _reduced(items_of(events, []), omissions)
    sent = {item.event.seq: _as_sent(item) for item in items if item.reduced}
    return [sent.get(event.seq, event) for event in events]


def _as_sent(item: Item) -> Event:
    match item.event, item.message:
        case Said() as event, UserText() as message:
            return replace(event, message=message)
        case Replied() as event, Reply() as reply:
            return replace(event, reply=reply)
        case Returned(_, outcome) as event, ToolResult(_, text, _, media):
            seen = outcome.seen if text.startswith(plain_characters(outcome.text)) else ()
            return replace(event, outcome=replace(outcome, text=text, media=media, seen=seen))
    return item.event


def _result_item(call: Call, event: Returned | None, reply: Replied, stubs: dict[int, str]) -> Item:
    if event is None:
        return Item(reply, ToolResult(call.id, INTERRUPTED, is_error=True))
    outcome = event.outcome
    if event.seq in stubs:
        return Item(event, ToolResult(call.id, stubs[event.seq], outcome.is_error), cleared=True)
    return Item(event, ToolResult(call.id, outcome.text, outcome.is_error, outcome.media))


def prompt_for(events: Events) -> Prompt:
    """What the model would read if it were asked now."""
    return prompt_of(conversation(events), events)


def prompt_of(items: list[Item], events: Events) -> Prompt:
    """As `prompt_for`, for a caller that has the conversation at hand."""
    brief = latest(Briefed, events) or Briefed("", ())
    rewritten_at = brief.seq
    if clearing := latest(Cleared, events):
        rewritten_at = max(rewritten_at, clearing.seq)
    signed_from = next(
        (n for n, item in enumerate(items) if _is_reply_after(item, rewritten_at)), len(items)
    )
    return Prompt(brief.system, tuple(item.message for item in items), brief.tools, signed_from)


def _is_reply_after(item: Item, seq: int) -> bool:
    return type(item.event) is Replied and item.event.seq > seq


def request_for(requested: Requested, before: Events) -> Request:
    """The request that an event stands for, given the events before it."""
    return request_with(requested, requested.prompt or prompt_for(before), before)


def request_with(requested: Requested, prompt: Prompt, before: Events) -> Request:
    """As `request_for`, for a caller that has the prompt at hand."""
    if requested.suffix:
        prompt = replace(prompt, messages=(*prompt.messages, UserText(requested.suffix)))
    if requested.sampling.blind:
        prompt = replace(prompt, messages=tuple(map(_without_media, prompt.messages)))
    session = ""
    if before and isinstance(before[0], Opened):
        session = before[0].id
    request = Request(prompt, requested.sampling, requested.purpose, session)
    own = (omitted.parts for omitted in every(Omitted, before) if omitted.model == requested.model)
    settled = [part for parts in own for part in parts if part.kind not in IN_MESSAGES]
    if parts := (*settled, *requested.sampling.without):
        return request_without(request, parts)
    return request


def _without_media(message: Message) -> Message:
    if isinstance(message, Reply) or not message.media:
        return message
    return replace(message, text=f"{message.text}\n{CANNOT_SEE}", media=())


def open_calls(events: Events) -> list[Call]:
    """The calls of the latest reply that have no result yet."""
    recent = since(Replied, events)
    if not recent or not isinstance(recent[0], Replied) or recent[0].aside:
        return []
    answered = {event.call_id for event in every(Returned, recent)}
    return [call for call in recent[0].reply.calls if call.id not in answered]


def seen_files(events: Events) -> dict[str, str]:
    """The content hash of each file as the model last saw it, since the latest compaction."""
    results = every(Returned, since(Compacted, events_as_sent(events)))
    return {path: digest for event in results for path, digest in event.outcome.seen}
