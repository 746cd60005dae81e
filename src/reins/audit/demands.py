"""What a sentence demands, in terms that can be put to the policy. This too is word matching."""

import re
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from reins.audit.sorting import NEGATION

Topic = Literal[
    "edit",  # subject: a path or a pattern
    "read",
    "run",  # subject: the start of a command
    "network",
    "outside",  # changing files outside the workspace
    "keep tests",
    "pass check",  # subject: the command, if the sentence names one
    "max_turns",  # subject: the amount
    "max_time",
    "max_budget_usd",
    "read first",
    "argument",  # subject: its name
    "unknown",  # subject: the words of a prohibition that were not understood
]


class Demand(Struct, frozen=True):
    """One thing that a sentence forbids or requires."""

    topic: Topic
    subject: str = ""
    absolute: bool = True  # if not, it has a condition, and asking the user each time meets it


def _pattern(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


_EDIT = r"(?:hand-)?(?:edit|modif[yi]|chang|touch|(?:over)?writ|alter|delet|remov|updat)\w*"
_PROHIBITION = _pattern(
    rf"(?:{NEGATION}|(?P<asks>\b(?:ask|check with|confirm)[\w ]{{,30}}? before\b))"
    r"(?P<scope>(?:`[^`]*`|(?![;:.!?](?:\s|$)| [-–—(]|—|,? (?:instead|but|because|since|so)\b"
    r"|, [^,;]* instead\b"
    rf"|(?:,| and|, and) (?:use|prefer|always|run|they|it|{NEGATION})\b)[^`])*)"
)
_CONDITION = _pattern(
    r"\b(?:unless|without|except|until|if|when|while|before|after|other than)\b"
    r"(?=(?:[^`]|`[^`]*`)*$)"  # outside code
)
_PIECE = _pattern(r"(?:`[^`]*`|(?!,| n?or | and )[^`])+|,| n?or | and ")
_VERB = _pattern(
    rf"(?:(?:ever|you|directly|manually) )*(?:(?P<edit>{_EDIT})"
    r"|(?P<read>(?:read|open|access|print|look)\w*)|(?P<run>(?:run|execut)\w*)"
    r"|(?P<use>us(?:e|ing)|call|invoke))\b"
)
_GIT = _pattern(
    r"(?:(?:make|create) )?(?:git )?(?P<verb>commit|push|rebas|amend|force[- ]push)(?:[es]|t?ing)?"
    r"(?: (?:(?:your |any )?(?:changes|code|commits)|anything|yourself|automatically))*"
    r"(?P<where> (?:directly|to|on)\b.*)?"
)
_GIT_COMMANDS = {
    "commit": ["git commit"],
    "push": ["git push"],
    "rebas": ["git rebase"],
    "amend": ["git commit *--amend*"],
    "force push": ["git push *--force*", "git push -f", "git push * -f"],
}
_PROGRAM = (
    r"(?:\./\S+|git|gh|npm|npx|pnpm|yarn|bun|pip3?|uv|poetry|conda|cargo|make|docker\S*|kubectl|helm"
    r"|terraform|aws|gcloud|sudo|rm|curl|wget|ssh|chmod|brew|apt(?:-get)?|python3?|psql)"
)
_COMMAND = _pattern(rf"{_PROGRAM}(?: |$)")
_COMMAND_ENDS = (
    r"[,;.!]|$| (?:or|and|unless|without|if|when|on|in|to|for|with|from|here|yourself|directly)\b"
)
_NAME = re.compile(r"`([^`]+)`|(?<!\S)([\w.~*/-]*(?:[\w*]/|\.[a-z]{2,}\b)[\w.*/-]*)")
_PATH = re.compile(r"(?=.*[./]|(?:[A-Z]\w+file|LICEN[CS]E|README|CHANGELOG)$)[\w.~*/@+-]+")
# Loose ways to say a thing, and the way that the patterns here know.
_REWORDINGS = [
    (_pattern(r"^no (force[- ]push|commit|push)(?:e?s|t?ing)?\b"), r"Never \1"),
    (
        _pattern(
            r"\bthe (?!project|repo|work|root|home|current|parent|same)"
            r"`?([\w.-]+)/?`? (?:folder|directory)\b"
        ),
        r"`\1/`",
    ),
    (_pattern(rf"^([^`]*(`[^`]+`)[^`]*{NEGATION} {_EDIT}) (?:it|them)\b"), r"\1 \2"),
    (
        _pattern(rf"\b(run|running|use) ((?!make|\./){_PROGRAM}(?: [\w=-]+)*?)(?={_COMMAND_ENDS})"),
        r"\1 `\2`",
    ),
]
_FILLER = _pattern(
    r"\b(?:the|an?y?|any(?:thing)?|files?|folders?|director(?:y|ies)|in(?:side)?|under|to|at|of"
    r"|contents?|generated|existing|commands?|directly|manually|by hand|yourself|ever|here"
    r"|this repo\w*)\b|\W"
)
_PROTECTED_PATH = _pattern(
    r"`([^`]+)`(?: \w+)? (?:(?:is|are) (?:read-only|off[- ]limits|frozen)|alone|untouched"
    rf"|(?:must|should) (?:not|never) be {_EDIT})"
)
_WHOLE_PIECES: dict[Topic, re.Pattern[str]] = {
    "network": _pattern(
        r"(?:access|use|reach|make)\w* (?:the |any )?(?:network|internet)(?: \w+)?"
    ),
    "outside": _pattern(
        rf"{_EDIT} [\w ]*outside (?:of )?(?:the|this) (?:project|repo|workspace)[\w ]*"
    ),
    "keep tests": _pattern(
        rf"(?:weaken|skip|disabl|{_EDIT})\w* "
        r"(?:(?:an?y?|the|existing|failing) )*tests?(?: to .*)?"
    ),
}
_CHECK = _pattern(
    r"\brun (?:the |all )*(?:tests|test suite)\b|\btests (?:must |should )?pass\b|\bwork is checked"
    r"|\brun `(?P<before>[^`]+)`(?=.*\b(?:before (?:you )?(?:finish|answer|commit)|after (?:\w+ )?"
    r"(?:chang|edit)))|`(?P<passes>[^`]+)` (?:must pass|passes)"
)
_LIMIT = _pattern(
    r"\b(?:at most|more than|stop after|give up after|within) (?:\$(?P<dollars>\d+(?:\.\d+)?)"
    r"|(?P<number>[1-9]\d*) (?P<unit>turn|step|request|second|minute|hour)s?\b)"
)
_SECONDS = {"second": 1, "minute": 60, "hour": 3600}
_READ_FIRST = _pattern(rf"\bread [\w ]{{,30}}before (?:you )?{_EDIT}")
_ARGUMENT = _pattern(
    r"\b(?:always|must) (?:pass|give|set) (?:an? |the )?`(\w+)`|`(\w+)` is required"
)


def demands_of(sentence: str) -> Iterator[Demand]:
    """Find the limits, prohibitions and requirements in a sentence."""
    for loose, known in _REWORDINGS:
        sentence = loose.sub(known, sentence)
    yield from _limits(sentence)
    for found in _PROTECTED_PATH.finditer(sentence):
        if _PATH.fullmatch(found[1]):
            yield Demand("edit", found[1])
    for found in _PROHIBITION.finditer(sentence):
        if not (_LIMIT.search(found["scope"]) or found["scope"].startswith(" be ")):
            yield from _prohibitions(found["scope"], absolute=not found["asks"])
    wanted = _PROHIBITION.sub("", sentence)
    for found in _CHECK.finditer(wanted):
        yield Demand("pass check", found["before"] or found["passes"] or "")
    if _READ_FIRST.search(wanted):
        yield Demand("read first")
    for found in _ARGUMENT.finditer(wanted):
        yield Demand("argument", found[1] or found[2])


def _limits(sentence: str) -> Iterator[Demand]:
    for found in _LIMIT.finditer(sentence):
        if found["dollars"]:
            yield Demand("max_budget_usd", found["dollars"])
        elif seconds := _SECONDS.get(found["unit"].lower()):
            yield Demand("max_time", str(int(found["number"]) * seconds))
        else:
            yield Demand("max_turns", found["number"])


def _prohibitions(scope: str, absolute: bool) -> Iterator[Demand]:
    """Yield a demand for each item of "edit or delete `a`, `b` or the data".

    A verb holds until the next one.
    """
    scope, *condition = _CONDITION.split(scope, maxsplit=1)
    absolute = absolute and not condition
    pieces = [piece.strip() for piece in _PIECE.findall(scope)]
    pieces = [piece for piece in pieces if piece.lower() not in ("", ",", "or", "nor", "and")]
    # In "commit or print `.env`", not every commit is meant.
    shares_object = not all(_phrase_demands(piece, absolute) for piece in pieces)
    verbs: list[str] = []
    had_object = False
    for piece in pieces:
        if whole := _phrase_demands(piece, absolute and not shares_object):
            yield from whole
            continue
        verb = _VERB.match(piece)
        rest = piece
        if verb:
            rest = piece[verb.end() :]
        if verb and verb.lastgroup:
            if had_object:
                verbs = []
            verbs.append(verb.lastgroup)
        had_object = bool(rest.strip())
        if had_object:
            named: list[Demand] = []
            for each in verbs or ["use"]:
                named += _object_demands(each, rest, absolute)
            yield from named or [Demand("unknown", piece)]


def _phrase_demands(piece: str, absolute: bool) -> list[Demand]:
    """The demands of a set phrase that needs no object, such as "force push"."""
    if git := _GIT.fullmatch(piece):
        commands = _GIT_COMMANDS[git["verb"].lower().replace("-", " ")]
        return [Demand("run", command, absolute and not git["where"]) for command in commands]
    return [Demand(t, "", absolute) for t, cue in _WHOLE_PIECES.items() if cue.fullmatch(piece)]


def _object_demands(verb: str, words: str, absolute: bool) -> Iterator[Demand]:
    """Yield a demand for each path or command that the words after a verb name."""
    # Other words narrow it in a way that no rule can: "the version in `setup.py`".
    absolute = absolute and not _FILLER.sub("", _NAME.sub("", words))
    for quoted, bare in _NAME.findall(words):
        name = quoted or bare.rstrip(".")
        if verb in ("edit", "read") and _PATH.fullmatch(name):
            yield Demand("edit" if verb == "edit" else "read", name, absolute)
        elif quoted and (verb == "run" or (verb == "use" and _COMMAND.match(name))):
            command = re.sub(r" (?:<\w.*|\.\.\.|…)$", "", name)  # a placeholder
            if re.fullmatch(r"[\w./][\w./@+=:, -]*", command):
                yield Demand("run", command, absolute)
