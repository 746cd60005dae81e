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
from reins.core.omissions import IN_MESSAGES, message_without, request_without

INTERRUPTED = "interrupted; effects unknown"
CANNOT_SEE = "[An image or PDF is left out: this model cannot see.]"


class Item(Struct, frozen=True):
    """One message, with the event that it came from."""

    event: Event
    message: Message
    cleared: bool = False  # it is a result whose text has been replaced by a stub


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
    events = events_in_effect(events)
    recent = since(Compacted, events)
    notes = every(Noted, events)
    older = notes[: len(notes) - len(every(Noted, recent))]
    pinned = {(note.topic, note.source): note for note in older if note.pinned}
    clearings = every(Cleared, recent)
    if pinned:
        recent = [*pinned.values(), *recent]
    return convert(recent, clearings)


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
    messages = [item.message for item in items]
    for omitted in every(Omitted, events):
        if parts := [part for part in omitted.parts if part.kind in IN_MESSAGES]:
            for index, item in enumerate(items):
                if item.event.seq < omitted.seq:  # the same words, said again, get their chance
                    messages[index] = message_without(messages[index], parts)
    return Prompt(brief.system, tuple(messages), brief.tools, signed_from)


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
    results = every(Returned, since(Compacted, events_in_effect(events)))
    return {path: digest for event in results for path, digest in event.outcome.seen}
