"""Reading the model's part of a summary as claims, and checking each against the record."""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from reins.core.compaction.sentences import (
    chooses,
    overlap,
    rejected_options,
    same_polarity,
    sentences,
    words,
)
from reins.core.events import Checked, Compacted, Events, Noted, Replied, Said, every, since
from reins.core.history import exchanges, failing_checks, label, subject
from reins.core.lazy import lazy_pattern
from reins.core.messages import Reply
from reins.core.summary import Kept, Part
from reins.core.text import shorten

MAX_CLAIMS = 40  # from one summary
MAX_CLAIM_LENGTH = 400
_MIN_MATCH = 0.7  # the share of a claim's words that its source must hold
_MIN_DUPLICATE = 0.85  # the share at which a claim only repeats another item

_LABELS: dict[str, Part] = {
    "task": "task",
    "constraint": "constraint",
    "decision": "constraint",
    "rule": "constraint",
    "finding": "attempt",
    "tried": "attempt",
    "next": "next",
}
_LABELLED = lazy_pattern(
    rf"\**({'|'.join(_LABELS)})(?:s| steps?)?\**\s*(?::\**\s*|$)", re.IGNORECASE
)
_SUCCESS = lazy_pattern(
    r"\b(?:tests?|checks?|suite)\b.{0,20}\b(?:pass|green|succeed)", re.IGNORECASE
)


def request(focus: str) -> str:
    """Return the message that asks the model for its part of a summary."""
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
        f"At most {MAX_CLAIMS} short lines.{wish}</reins>"
    )


def claims_in(reply: Reply) -> list[Kept]:
    """Parse the model's summary into claims. A reply that is no summary gives none.

    Labelled lines are asked for, but prose and headed lists are taken too.
    """
    if reply.calls or reply.finish == "declined" or reply.text.lstrip().startswith(("{", "[")):
        return []
    lines = reply.text.splitlines()
    if reply.finish == "cut":
        lines = lines[:-1]
    claims: dict[str, Kept] = {}
    heading: Part = "attempt"
    for line in lines:
        text = " ".join(sentences(re.sub(r"</?(?:reins|summary|user)>", "", line)))
        part, parts = heading, list(sentences(text))
        if found := _LABELLED.match(text):
            part, parts = _LABELS[found[1].lower()], [text[found.end() :]]
            if not parts[0]:  # a label alone heads the lines below it
                heading = part
        elif line.startswith("#"):
            heading, parts = "attempt", []
        for claim in parts:
            if words(claim):
                claims[claim] = Kept(part, "model", shorten(claim, MAX_CLAIM_LENGTH))
    # The next step comes last, and must survive a list that runs on.
    steps = [claim for claim in claims.values() if claim.part == "next"][:5]
    return [claim for claim in claims.values() if claim.part != "next"][:MAX_CLAIMS] + steps


def merge(record: list[Kept], claims: list[Kept], events: Events) -> list[Kept]:
    """Combine the record's items, the model's earlier claims, and its new ones.

    A new claim gets its source, or is marked unverified. An item that the model left out is marked
    restored.
    """
    said = words(" ".join(claim.text for claim in claims))
    items = list(record)
    sources = []
    if claims:
        items = [replace(item, restored=_is_omitted(item, claims, said)) for item in record]
        sources = list(_sources(events))
    known = [(item.text, words(item.text)) for item in items if _is_fact(item)]
    failing = bool(failing_checks(events))
    for claim in [*_earlier_claims(events, claims), *claims]:
        own = words(claim.text)
        if claim.part == "next":
            items.append(claim)  # a plan is no statement of fact, so it needs no source
        elif not any(
            _says(claim.text, own, text, theirs, _MIN_DUPLICATE) for text, theirs in known
        ):
            known.append((claim.text, own))
            if failing and _SUCCESS.search(claim.text) and same_polarity(claim.text, ""):
                # It says that the tests pass, and the record says that they fail.
                items.append(replace(claim, source=None, where="", unverified=True))
            elif claim.source is not None or claim.unverified:
                items.append(claim)
            else:
                items.append(_attach_source(claim, own, sources))
    return _mark_replaced(items)


def _is_fact(item: Kept) -> bool:
    """Whether a claim that repeats this item adds nothing.

    The user's words do not count, because they may be cut later.
    """
    return item.origin != "user" and item.part != "next"


def _earlier_claims(events: Events, claims: list[Kept]) -> list[Kept]:
    """Return the model's claims from earlier summaries.

    They keep their marks: a claim is no truer for being repeated from an earlier summary.
    """
    earlier = {}
    for event in every(Compacted, events):
        for item in event.summary.items:
            if item.origin == "model" and item.part != "next":
                restored = bool(claims) and not _is_repeated(item, claims)
                earlier[item.text] = replace(item, restored=restored)
    return list(earlier.values())


def _says(
    text: str, own: frozenset[str], other: str, theirs: frozenset[str], minimum: float
) -> bool:
    """Whether `other` says what `text` says, going by their words `theirs` and `own`.

    A name or a number must match exactly.
    """
    if overlap(own, theirs) < minimum or not same_polarity(text, other):
        return False
    return all(word.isalpha() for word in own - theirs)


def _is_repeated(item: Kept, claims: Iterable[Kept]) -> bool:
    own = words(item.text)
    return any(_says(item.text, own, claim.text, words(claim.text), _MIN_MATCH) for claim in claims)


def _is_omitted(item: Kept, claims: list[Kept], said: frozenset[str]) -> bool:
    """Whether the model's claims, whose words are `said`, leave out this item of the record."""
    if item.part in ("task", "next"):
        return False  # the model is not asked for these
    if item.part == "file":
        return not words(item.text.rpartition(": ")[0]) & said
    if item.part == "constraint":
        return not _is_repeated(item, claims)
    return overlap(words(item.text), said) < 0.5


class _Source(Struct, frozen=True):
    seq: int
    where: str
    text: str
    words: frozenset[str]


def _sources(events: Events) -> Iterator[_Source]:
    """Return what the model could read, the most trusted first. An earlier summary is no source."""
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


def _attach_source(claim: Kept, own: frozenset[str], sources: list[_Source]) -> Kept:
    """Give a claim the first source that says the same, or else mark it unverified."""
    for source in sources:
        if overlap(own, source.words) < _MIN_MATCH:
            continue
        parts = list(sentences(source.text))
        # Words from all over a long text prove nothing; they must stand close together.
        passages = [*parts, *(" ".join(parts[n : n + 3]) for n in range(len(parts) - 1))]
        if any(_says(claim.text, own, text, words(text), _MIN_MATCH) for text in passages):
            return replace(claim, source=source.seq, where=source.where)
    return replace(claim, unverified=True)


def _mark_replaced(items: list[Kept]) -> list[Kept]:
    """Mark each decision that a later "instead of" replaces.

    Only the user's own later words can replace the user's, or a rule from a file.
    """
    decisions = [item for item in items if item.origin == "user" or item.part == "constraint"]
    decisions.sort(key=lambda item: float("inf") if item.source is None else item.source)
    replaced: dict[Kept, str] = {}
    for index, later in enumerate(decisions):
        if later.origin == "file":
            continue
        for sentence, old in rejected_options(later.text):
            for earlier in decisions[:index]:
                may_replace = later.origin == "user" or earlier.origin == "model"
                if may_replace and chooses(earlier.text, old):
                    replaced[earlier] = shorten(sentence, 160)
    return [replace(item, replaced=replaced.get(item, "")) for item in items]
