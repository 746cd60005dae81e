"""The model's part of a summary is a list of claims, and each is checked against the record."""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from reins.core.compaction.sentences import chosen, given_up, same_polarity, sentences, share, words
from reins.core.events import Checked, Compacted, Events, Noted, Replied, Said, every, since
from reins.core.history import exchanges, failing_checks, label, subject
from reins.core.messages import Reply
from reins.core.summary import Kept, Part
from reins.core.text import shorten

CLAIMS = 40  # from one summary
CLAIM_WIDTH = 400
_MATCH = 0.7  # the share of a claim's words that its source must hold
_SAME = 0.85

_LABELS: dict[str, Part] = {
    "task": "task",
    "constraint": "constraint",
    "decision": "constraint",
    "rule": "constraint",
    "finding": "attempt",
    "tried": "attempt",
    "next": "next",
}
_LABELLED = re.compile(rf"\**({'|'.join(_LABELS)})(?:s| steps?)?\**\s*(?::\**\s*|$)", re.IGNORECASE)
_SUCCESS = re.compile(r"\b(?:tests?|checks?|suite)\b.{0,20}\b(?:pass|green|succeed)", re.IGNORECASE)


def request(focus: str) -> str:
    wish = f" The user asks you to focus on: {focus}" if focus else ""
    return (
        "<reins>The conversation so far is about to be replaced by a summary. Call no tool. "
        "Reins itself keeps the user's words, the edits, the checks and the list of files. "
        "Write what else is needed to carry on, one item a line, in the words of the message that "
        "it came from, each line starting with one of:\n"
        "CONSTRAINT: a rule that the work must respect\n"
        'DECISION: what was chosen and why; add "instead of X" if it replaces an earlier choice\n'
        "FINDING: what was learnt, or what was tried and how it failed\n"
        "NEXT: the next step\n"
        f"At most {CLAIMS} short lines.{wish}</reins>"
    )


def claims_in(reply: Reply) -> list[Kept]:
    """Prose and headed lists are taken too. Nothing is taken from a reply that is no summary."""
    if reply.calls or reply.finish == "declined" or reply.text.lstrip().startswith(("{", "[")):
        return []
    lines = reply.text.splitlines()[: -1 if reply.finish == "cut" else None]
    claims: dict[str, Kept] = {}
    heading: Part = "attempt"
    for line in lines:
        text = " ".join(sentences(re.sub(r"</?(?:reins|summary|user)>", "", line)))
        part, parts = heading, list(sentences(text))
        if found := _LABELLED.match(text):
            part, parts = _LABELS[found[1].lower()], [text[found.end() :]]
            heading = heading if parts[0] else part
        elif line.startswith("#"):
            heading, parts = "attempt", []
        for claim in parts:
            if words(claim):
                claims[claim] = Kept(part, "model", shorten(claim, CLAIM_WIDTH))
    # The next step comes last, and must survive a list that runs on.
    steps = [claim for claim in claims.values() if claim.part == "next"][:5]
    return [claim for claim in claims.values() if claim.part != "next"][:CLAIMS] + steps


def merge(record: list[Kept], claims: list[Kept], events: Events) -> list[Kept]:
    """The record's items, the model's earlier claims, and its new ones with their sources."""
    said = words(" ".join(claim.text for claim in claims))
    items = [replace(i, restored=bool(claims) and _dropped(i, claims, said)) for i in record]
    known = [(item.text, words(item.text)) for item in items if _is_fact(item)]
    sources = list(_sources(events)) if claims else []
    failing = bool(failing_checks(events))
    for claim in [*_earlier_claims(events, claims), *claims]:
        own = words(claim.text)
        if claim.part == "next":
            items.append(claim)  # a plan is no statement of fact, so it needs no source
        elif not any(_says(claim.text, own, text, theirs, _SAME) for text, theirs in known):
            known.append((claim.text, own))
            if failing and _SUCCESS.search(claim.text) and same_polarity(claim.text, ""):
                items.append(replace(claim, source=None, where="", unverified=True))
            elif claim.source is not None or claim.unverified:
                items.append(claim)
            else:
                items.append(_traced(claim, own, sources))
    return _mark_replaced(items)


def _is_fact(item: Kept) -> bool:
    """Whether a claim that repeats it adds nothing. The user's words may be cut, so they differ."""
    return item.origin != "user" and item.part != "next"


def _earlier_claims(events: Events, claims: list[Kept]) -> list[Kept]:
    """They keep their marks: a claim is no truer for being repeated from an earlier summary."""
    earlier = {
        item.text: replace(item, restored=bool(claims) and not _repeats(item, claims))
        for event in every(Compacted, events)
        for item in event.summary.items
        if item.origin == "model" and item.part != "next"
    }
    return list(earlier.values())


def _says(text: str, own: frozenset[str], other: str, theirs: frozenset[str], bar: float) -> bool:
    """Whether `other` says what `text` says. A name or a number must match exactly."""
    if share(own, theirs) < bar or not same_polarity(text, other):
        return False
    return all(word.isalpha() for word in own - theirs)


def _repeats(item: Kept, claims: Iterable[Kept]) -> bool:
    own = words(item.text)
    return any(_says(item.text, own, claim.text, words(claim.text), _MATCH) for claim in claims)


def _dropped(item: Kept, claims: list[Kept], said: frozenset[str]) -> bool:
    if item.part in ("task", "next"):
        return False  # the model is not asked for these
    if item.part == "file":
        return not words(item.text.rpartition(": ")[0]) & said
    if item.part == "constraint":
        return not _repeats(item, claims)
    return share(words(item.text), said) < 0.5


class _Source(Struct, frozen=True):
    seq: int
    where: str
    text: str
    words: frozenset[str]


def _sources(events: Events) -> Iterator[_Source]:
    """What the model could read, the most trusted first. An earlier summary is no source."""
    recent = since(Compacted, events)
    found: list[tuple[int, str, str]] = []
    found += [(e.seq, "the user", e.message.text) for e in every(Said, events)]
    found += [(e.seq, "a check", e.run.output) for e in every(Checked, recent)]
    found += [(e.seq, e.source or "a notice", e.text) for e in every(Noted, events)]
    for call, result in exchanges(recent):
        text = f"{subject(call)}\n{result.outcome.text}\n{result.outcome.diff}"
        found.append((result.seq, f"the result of {label(call, 60)}", text))
    replies = [event for event in every(Replied, recent) if not event.aside]
    found += [(e.seq, "the model", e.reply.text) for e in replies]
    return (_Source(seq, where, text, words(text)) for seq, where, text in found)


def _traced(claim: Kept, own: frozenset[str], sources: list[_Source]) -> Kept:
    for source in sources:
        if share(own, source.words) < _MATCH:
            continue
        parts = list(sentences(source.text))
        # Words from all over a long text prove nothing; they must stand close together.
        passages = [*parts, *(" ".join(parts[n : n + 3]) for n in range(len(parts) - 1))]
        if any(_says(claim.text, own, text, words(text), _MATCH) for text in passages):
            return replace(claim, source=source.seq, where=source.where)
    return replace(claim, unverified=True)


def _mark_replaced(items: list[Kept]) -> list[Kept]:
    """Only the user's own later words can replace the user's, or a rule from a file."""
    decisions = [item for item in items if item.origin == "user" or item.part == "constraint"]
    decisions.sort(key=lambda item: float("inf") if item.source is None else item.source)
    replaced: dict[Kept, str] = {}
    choices = [(item, chosen(item.text)) for item in decisions]
    for index, later in enumerate(decisions):
        for sentence, old in given_up(later.text) if later.origin != "file" else ():
            for earlier, options in choices[:index]:
                may_replace = later.origin == "user" or earlier.origin == "model"
                if may_replace and any(old <= option for option in options):
                    replaced[earlier] = shorten(sentence, 160)
    return [replace(item, replaced=replaced.get(item, "")) for item in items]
