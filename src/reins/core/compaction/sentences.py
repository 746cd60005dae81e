"""Finding rules and decisions in prose, and telling whether two sentences say the same.

This is word matching and no more, and it knows English cues only. It errs on the safe side: a
sentence that is wrongly taken for a rule is kept as a quotation, and a true claim that is not
matched is kept as unverified.
"""

import re
from collections.abc import Iterator

from reins.core.lazy import lazy_pattern
from reins.core.text import shorten

MAX_RULE_LENGTH = 300

_BLOCK = lazy_pattern(r"(?s:.{1,100000})[^\n]*")  # a huge paste is taken a piece at a time
_BREAK = lazy_pattern(r"(?<=[.!?])\s+(?=[A-Z])|\n")
_MARKUP = lazy_pattern(r"^(?:\s*(?:[-*+>•#]+|//+|/\*+|<!--|\d+[.)])(?:\s+|$))+")
_ORDER = (
    r"(?:do not|don['’]t|never|always|avoid|only (?:use|edit|change|touch|modify|run)"
    r"|make sure|keep|leave|no new)\b"
)
_DUTY = (
    r"\b(?:must(?:n['’]t)?|(?:should|shall|may) (?:not|never|only|always)|shouldn['’]t"
    r"|off(?:-| )limits|not allowed|forbidden|frozen)\b"
)
_RULE = lazy_pattern(
    rf"(?:^|[:;,(—*]\s*|\b(?:please|but|and|so|also|we|you)\s+){_ORDER}|{_DUTY}", re.IGNORECASE
)
# For text that is not yet split into sentences, where a line may break between two words.
_MAY_HOLD_RULE = lazy_pattern(rf"\b{_ORDER}|{_DUTY}".replace(" ", r"\s+"), re.IGNORECASE)
# Code is full of "must" and "never" that bind nobody, so there only a guard on the file counts.
_GUARD = lazy_pattern(
    r"\b(?:do not|don['’]t|never|must not|should not) (?:be )?"
    r"(?:edit|modif|chang|touch|delet|remov|renam|commit)",
    re.IGNORECASE,
)
_DECISION = lazy_pattern(
    r"\b(?:decid(?:ed|e to)|decision:|going with|I chose|settled on|switch(?:ing|ed) to"
    r"|(?:I|we)(?: will|['’]ll) (?:use|keep|go with))",
    re.IGNORECASE,
)
_IN_PLACE_OF = lazy_pattern(
    r"\b(?:instead of|rather than|in place of|no longer|replac(?:es|ing):?|supersedes:?)\s+"
    r"([^,;()\n]+)",
    re.IGNORECASE,
)
_NEGATION = lazy_pattern(
    r"\b(?:not|no|never|cannot|without|avoid|forbidden|frozen|alone|untouched|unchanged)\b"
    r"|n['’]t\b",
    re.IGNORECASE,
)
_WORD = lazy_pattern(r"\w+(?:[./]\w+)*")
_ENDING = lazy_pattern(r"(?<=[a-z]{3})(?:ing|ed|es|s|e)$")
_FILLER = frozenset(
    re.findall(
        r"\w+",
        "a an and are as at be been but by can did do does don for from had has have i if in into "
        "is it its ll may must never no not of on or our s said says should so t than that the "
        "their then there these they this to use used uses using was we were when which will with "
        "would you your",
    )
)


def sentences(text: str) -> Iterator[str]:
    """Split text into sentences, without list marks or comment signs.

    A line that was only wrapped is joined to the next.
    """
    for block in _BLOCK.finditer(text):
        unwrapped = re.sub(r"(?<=[\w,`])[ \t]?\r?\n[ \t]{0,4}(?=[a-z`])", " ", block[0])
        for part in _BREAK.split(unwrapped):
            if sentence := _MARKUP.sub("", part).strip().strip("\ufeff"):
                yield sentence


def rules_in(text: str) -> list[str]:
    """The sentences that read like orders, guards on files first."""
    blocks = (block[0] for block in _BLOCK.finditer(text) if _MAY_HOLD_RULE.search(block[0]))
    found = (_excerpt_around(_RULE, sentence) for block in blocks for sentence in sentences(block))
    rules = dict.fromkeys(rule for rule in found if " " in rule)
    return sorted(rules, key=lambda rule: not _GUARD.search(rule))


def guards_in(code: str) -> list[str]:
    """The comments that say to leave something alone."""
    if not _GUARD.search(code):
        return []
    comments = re.findall(r'(?:#|//|/\*|<!--|"""|^\s?\*|^--) ?(.*)', code, re.MULTILINE)
    found = (_excerpt_around(_GUARD, comment.strip(' "*/->\r')) for comment in comments)
    return list(dict.fromkeys(guard for guard in found if guard))


def decisions_in(text: str) -> list[str]:
    """The sentences that announce a choice, such as "I will use tabs"."""
    if not _DECISION.search(text):
        return []
    return [
        found for sentence in sentences(text) if (found := _excerpt_around(_DECISION, sentence))
    ]


def _excerpt_around(cue: re.Pattern[str], sentence: str) -> str:
    """Return the sentence, cut around the cue if it is long, or "" if it lacks the cue."""
    if not (found := cue.search(sentence)):
        return ""
    start = found.start() - MAX_RULE_LENGTH // 4
    if len(sentence) > MAX_RULE_LENGTH and start > 0:
        sentence = "…" + sentence[start:]
    return shorten(sentence, MAX_RULE_LENGTH)


def words(text: str) -> frozenset[str]:
    """The words that carry meaning, without their endings."""
    found = set(_WORD.findall(text.lower())) - _FILLER
    return frozenset(_ENDING.sub("", word) for word in found)


def overlap(part: frozenset[str], whole: frozenset[str]) -> float:
    """The fraction of the words in `part` that are also in `whole`."""
    return len(part & whole) / len(part) if part else 0.0


def same_polarity(one: str, other: str) -> bool:
    """Whether neither says no where the other says yes, as far as single words can tell."""
    return bool(_NEGATION.search(one)) == bool(_NEGATION.search(other))


def rejected_options(text: str) -> list[tuple[str, frozenset[str]]]:
    """Each sentence such as "Use spaces instead of tabs", with the words for what it gives up."""
    if not _IN_PLACE_OF.search(text):
        return []
    rejected = []
    for sentence in sentences(text):
        for found in _IN_PLACE_OF.finditer(sentence):
            without_reason = re.split(r"\b(?:because|since|for|as|to|so)\b", found[1])[0]
            if old := words(without_reason):
                rejected.append((sentence, old))
    return rejected


def chooses(text: str, option: frozenset[str]) -> bool:
    """Whether a sentence opts for something with these words. "Never use tabs" opts for nothing."""
    rare = max(option, key=len)
    near = (sentence for sentence in sentences(text) if rare in sentence.lower())
    chosen = (_IN_PLACE_OF.sub("", sentence) for sentence in near)
    return any(option <= words(each) for each in chosen if not _NEGATION.search(each))
