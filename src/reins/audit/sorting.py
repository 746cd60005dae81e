"""Cuts Markdown into sentences, and sorts each by its cue words. It knows English only."""

import re
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from reins.core.compaction.sentences import sentences

Kind = Literal["role or goal", "tool contract", "stopping or escalation", "request for caution"]

MAX_SENTENCE_CHARS = 1_000  # characters; the rest is cut off
NEGATION = (
    r"\b(?:(?:never|do not|don['’]?t)(?: ever)?|(?:must|should|shall|may) (?:not|never)"
    r"|(?:must|should)n['’]t|avoid|(?:not allowed|forbidden) to)\b"
)
# Words that limit what follows to some occasion, and words that allow what was forbidden.
NARROWING = re.compile(
    r"\W*(?:when(?:ever)?|if|while|during|after|before|once|until|for|in(?:side)?|on|as)\b", re.I
)
EXCEPTION = re.compile(
    r"\b(?:(?<!no )(?<!without )except\w*|unless|but|however|otherwise"
    r"|only (?:if|when|for)|you (?:may|can)|allowed|(?:is|are) (?:fine|ok|okay))\b",
    re.I,
)

_NOT_PROSE = re.compile(
    r"\A---\n.*?\n---$|^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|^<!--.*?(?:-->|\Z)", re.DOTALL | re.M
)
_NEIGHBOURS = 3  # sentences on each side that may limit one
_PARAGRAPH = 10  # its depth: below any heading, and above the list items that follow it
_ITEM = re.compile(r"\s*(?:[-*+]|\d+[.)])\s")
_EMPHASIS = re.compile(r"(`[^`]*`)|(?<![\w/*])\*\*(?=[\w`])|(?<=[\w`.:!])\*\*(?![\w/*])")
# A heading or a lead-in that turns the items below it into prohibitions.
_LEAD = re.compile(rf"\W*(?:(?:you|what|things to) )?({NEGATION}|not to do)(?: do)?\W*", re.I)
_CUES: dict[Kind, str] = {
    "stopping or escalation": r"\b(?:stop|give up|escalate|BLOCKED|ask (?:me|the user|first|before"
    r"|for)|check with|if you (?:cannot|can['’]t|are (?:stuck|unsure))|(?:done|finished) (?:when"
    r"|until)|before (?:you )?(?:finish|answer)\w*|(?:at most|more than) \$?\d+)\b",
    "tool contract": r"\b(?:refused call|(?:tool|independent) calls|before you (?:change|edit))\b",
    "request for caution": NEGATION + r"|^no\b|\b(?:careful\w*|beware|make sure|ensure|only"
    r"|read-only|off[- ]limits|not orders|alone|untouched|double-check)\b",
}
_NAMES_TOOL = re.compile(
    r"\b(?:Bash|Grep|WebFetch|Edit and Write|tools?)\b|\b(?i:run|use|call|pass)\b[^.]*`"
    r"|\b(?i:run) (?:the |all )*tests\b"
)


class Sentence(Struct, frozen=True):
    line: int  # where its paragraph or list item starts
    text: str
    is_general: bool = True  # no heading, lead-in or sentence beside it seems to limit it


def sentences_of(markdown: str) -> Iterator[Sentence]:
    """Split Markdown into sentences, without headings, code, comments and front matter."""
    lead = ""
    above: list[tuple[int, str]] = []  # the headings, lead-in and items that it stands under
    for line, depth, block in _blocks(markdown):
        block = _EMPHASIS.sub(lambda found: found[1] or "", block)
        is_item = bool(_ITEM.match(block))
        if not is_item:
            lead = "Never " if _LEAD.fullmatch(block) else ""
        above = [(level, words) for level, words in above if level < depth]
        is_limited = any(NARROWING.match(words) or EXCEPTION.search(words) for _, words in above)
        above.append((depth, block.lstrip("0123456789.)")))
        if block.startswith("#") or (lead and not is_item):
            continue
        texts = list(sentences(block))
        for index, text in enumerate(texts):
            has_occasion = any(map(NARROWING.match, texts[max(0, index - _NEIGHBOURS) : index]))
            has_exception = any(map(EXCEPTION.search, texts[index + 1 : index + 1 + _NEIGHBOURS]))
            if lead and not index and not re.search(NEGATION, text, re.I):
                text = lead + text[:1].lower() + text[1:]
            if re.search(r"\w", text):
                yield Sentence(
                    line,
                    text[:MAX_SENTENCE_CHARS],
                    not (is_limited or has_occasion or has_exception),
                )


def _blocks(markdown: str) -> list[tuple[int, int, str]]:
    """Each paragraph, heading, list item and table row as one line, after its number and depth."""
    prose = _NOT_PROSE.sub(lambda found: "\n" * found[0].count("\n"), markdown)
    blocks: list[tuple[int, int, list[str]]] = []
    previous = ""
    for number, indented in enumerate(prose.split("\n"), 1):
        line = indented.strip()
        starts = _ITEM.match(line) or line.startswith(("#", "|"))
        if line and (starts or not previous or previous[0] == "#" or previous[-1] in ".:!?|"):
            blocks.append((number, _depth(indented), [line]))
        elif line:
            blocks[-1][2].append(line)
        previous = line
    return [(number, depth, " ".join(lines)) for number, depth, lines in blocks]


def _depth(line: str) -> int:
    if line.startswith("#"):
        return len(line) - len(line.lstrip("#"))
    return _PARAGRAPH + len(line) - len(line.lstrip()) + bool(_ITEM.match(line))


def kind_of(sentence: str) -> Kind:
    """Classify a sentence by its cue words. One with none counts as role or goal."""
    for kind, cue in _CUES.items():
        if re.search(cue, sentence, re.IGNORECASE):
            return kind
    if _NAMES_TOOL.search(sentence):
        return "tool contract"
    return "role or goal"
