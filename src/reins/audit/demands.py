"""What a sentence demands, in terms that can be put to the policy. This too is word matching."""

import re
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from reins.audit.sorting import EXCEPTION, NARROWING, NEGATION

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
    exact: bool = True  # if not, a rule might forbid more than the sentence does


class _Reading(Struct, frozen=True):
    """What the words around a prohibition say about all that it names."""

    absolute: bool
    exact: bool
    by_hand: bool = False  # a program may still change the files

    def narrowed(self) -> "_Reading":
        return _Reading(False, False, self.by_hand)

    def demand(self, topic: Topic, subject: str = "") -> Demand:
        return Demand(topic, subject, self.absolute, self.exact)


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
# The only conditions that a rule can test, by asking.
_CONSENT = _pattern(
    r"(?:(?:unless|until) (?:(?:the|a) user |I |you are |you're |it is )?(?:\w+ly )?"
    r"(?:ask|request|told|tell|instruct|approv|say)\w*(?: (?:you|to|so|for|it|do|by the user))*"
    r"|without (?:(?:my|the|an|explicit|prior|express|user|user['’]s|human|being|first) )*"
    r"(?:\w+ly )?(?:ask|approval|permission|confirmation|consent|request|instruction)\w*"
    r"(?: (?:me|first|to|from|the user))*)\W*"
)
# What may stand before a prohibition that is meant for the agent, and always.
_ADDRESSED = _pattern(
    r"(?:^|[;:—–]| -|, and)\W*(?:(?:and|so|please|you|agents?|claude|always|also)\s+)*$"
)
_BY_HAND = _pattern(r"generat|manual|\bhand\b|directly|automatic|\bbuilt\b|\bsynced\b")
_WRITTEN_BY_TOOLS = _pattern(
    r"[.-]lock|\bgo\.sum|\bgen\b|generated|\b(?:dist|build|target|out|node_modules|\.?venv)/"
)
_PIECE = _pattern(r"(?:`[^`]*`|(?!,| n?or | and )[^`])+|,| n?or | and ")
_VERB = _pattern(
    r"(?:(?:ever|you|directly|manually) )*(?:"
    r"(?P<part_of_edit>(?:creat|overwrit|delet|remov)\w*)|(?P<part_of_read>print\w*)"
    rf"|(?P<edit>{_EDIT})|(?P<read>(?:read|open|access|look)\w*)|(?P<run>(?:run|execut)\w*)"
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
    r"(?-i:\./\S+|git|gh|npm|npx|pnpm|yarn|bun|pip3?|uv|poetry|conda|cargo|make|docker\S*|kubectl|helm"
    r"|terraform|aws|gcloud|sudo|rm|curl|wget|ssh|chmod|brew|apt(?:-get)?|python3?|psql|pytest)"
)
_COMMAND = _pattern(rf"{_PROGRAM}(?: |$)")
_COMMAND_ENDS = (
    r"[,;.!]|$| (?:or|and|unless|without|if|when|on|in|to|for|with|from|here|yourself|directly)\b"
)
_NAME = re.compile(r"`([^`]+)`|(?<!\S)([\w.~*/-]*(?:[\w*]/|\.[a-z]{2,}\b)[\w.*/-]*)")
# `process.env` and `@scope/name` only look like paths.
_PATH = re.compile(
    r"(?!(?:process|os|import\.meta|self|this)\.|@)"
    r"(?=.*[./]|(?:[A-Z]\w+file|LICEN[CS]E|README|CHANGELOG)$)[\w.~*/@+-]+"
)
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
    r"|contents?|generated|commands?|directly|manually|by hand|yourself|ever|here"
    r"|this repo\w*)\b|\W"
)
_PROTECTED_PATH = _pattern(
    r"`([^`]+)`(?: \w+)? (?:(?:is|are) (?:read-only|off[- ]limits|frozen)|alone|untouched"
    rf"|(?:must|should) (?:not|never) be {_EDIT})"
)
_WHOLE_PIECES: dict[Topic, re.Pattern[str]] = {
    "network": _pattern(
        r"(?:access|use|reach|make)\w* (?:the |any )?(?:network|internet)(?: (?:call|request)s?)?"
    ),
    "outside": _pattern(
        rf"{_EDIT} [\w ]*outside (?:of )?(?:the|this) (?:project|repo|workspace)[\w ]*"
    ),
    "keep tests": _pattern(
        rf"(?:weaken|skip|disabl|{_EDIT})\w* "
        r"(?:(?:an?y?|the|existing|failing) )*tests?(?: to .*)?"
    ),
}
_ALWAYS = (
    r"(?:before (?:you )?(?:finish|answer)\w*(?: (?:a|any|the|your) (?:task|work))?"
    r"|after (?:(?:a|any|every|each|making|code) )*(?:change|edit)s?)"
)
_CHECK = _pattern(
    r"\btests (?:must|should) pass\b|\bwork is checked"
    r"|^(?=.*\b(?:before|after|always)\b).*?\brun (?:the |all )*(?:tests|test suite)\b"
    r"|\brun `(?P<before>[^`]+)`(?=.*\b(?:before (?:you )?(?:finish|answer|commit)|after (?:\w+ )?"
    r"(?:chang|edit)))|`(?P<passes>[^`]+)` must pass"
)
# A gate runs its command after every task that changed code, so the sentence must ask for that.
_EVERY_TASK = _pattern(
    rf"(?:[\w ]+: )?(?:{_ALWAYS}, )?(?:always )?"
    rf"(?:run `[^`]+`|`[^`]+` must pass)(?: {_ALWAYS})?\W*"
)
_JUDGES = _pattern(r"test|lint|check|verify|tsc|mypy|pyright|clippy|\bvet\b")
_REWRITES = _pattern(r"fix|write|watch|[<…]")
# A number elsewhere in a sentence is about the project: "a request must end within 30 seconds".
_LIMIT = _pattern(
    r"(?:(?:stop|give up) after|(?:take|spend|use) at most|finish within"
    rf"|{NEGATION} (?:take|spend|use) more than) (?:\$(?P<dollars>\d+(?:\.\d+)?)"
    r"|(?P<number>[1-9]\d*) (?P<unit>turn|step|request|second|minute|hour)s?)"
    r"(?: (?:on|for|per) (?:a |one |each )?task)?\W*"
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
    if limit := _LIMIT.fullmatch(sentence):
        yield _limit(limit)
        return
    by_hand = bool(_BY_HAND.search(sentence))
    for found in _PROTECTED_PATH.finditer(sentence):
        if _PATH.fullmatch(found[1]):
            is_all = not _FILLER.sub("", sentence.replace(found[0], "").replace("Leave", ""))
            yield _edit_demand(found[1], _Reading(True, is_all, by_hand))
    for found in _PROHIBITION.finditer(sentence):
        if not found["scope"].startswith(" be "):
            yield from _prohibitions(found, by_hand)
    wanted = _PROHIBITION.sub("", sentence)
    for found in _CHECK.finditer(wanted):
        command = found["before"] or found["passes"] or ""
        only_judges = _JUDGES.search(command) and not _REWRITES.search(command)
        yield Demand(
            "pass check", command, exact=bool(only_judges and _EVERY_TASK.fullmatch(sentence))
        )
    if _READ_FIRST.search(wanted):
        yield Demand("read first")
    for found in _ARGUMENT.finditer(wanted):
        yield Demand("argument", found[1] or found[2])


def _limit(found: re.Match[str]) -> Demand:
    if found["dollars"]:
        return Demand("max_budget_usd", found["dollars"])
    if seconds := _SECONDS.get(found["unit"].lower()):
        return Demand("max_time", str(int(found["number"]) * seconds))
    return Demand("max_turns", found["number"])


def _read_context(found: re.Match[str], by_hand: bool) -> tuple[str, _Reading]:
    """Split a prohibition's condition from what it names, and weigh the rest of its sentence."""
    scope, condition = found["scope"], ""
    if start := _CONDITION.search(scope):
        scope, condition = scope[: start.start()], scope[start.start() :]
    before, after = found.string[: found.start()], found.string[found.end() :]
    is_exact = (
        _ADDRESSED.search(before)
        and not NARROWING.match(before)
        and not (_CONDITION.search(before) or _CONDITION.search(after) or EXCEPTION.search(after))
        and (not condition or _CONSENT.fullmatch(condition))
    )
    return scope, _Reading(not (found["asks"] or condition), bool(is_exact), by_hand)


def _prohibitions(found: re.Match[str], by_hand: bool) -> Iterator[Demand]:
    """Yield a demand for each item of "edit or delete `a`, `b` or the data".

    A verb holds until the next one.
    """
    scope, reading = _read_context(found, by_hand)
    pieces = [piece.strip() for piece in _PIECE.findall(scope)]
    pieces = [piece for piece in pieces if piece.lower() not in ("", ",", "or", "nor", "and")]
    # In "commit or print `.env`", not every commit is meant.
    shares_object = not all(_phrase_demands(piece, reading) for piece in pieces)
    # In "run `a` or `b` on the server", the last words may hold for both.
    if pieces and _NAME.search(pieces[-1]) and _is_narrowed(_VERB.sub("", pieces[-1], count=1)):
        reading = replace(reading, exact=False)
    # So may they in "use `a` or other tools for this".
    if (
        pieces
        and re.search(r" (?:for|in|on|to) [^`]*$", pieces[-1])
        and not _VERB.match(pieces[-1])
    ):
        reading = replace(reading, exact=False)
    verbs: list[str] = []
    had_object = False
    for piece in pieces:
        if whole := _phrase_demands(piece, reading.narrowed() if shares_object else reading):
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
                whole_verb = each.removeprefix("part_of_")
                if whole_verb == each:
                    named += _object_demands(each, rest, reading)
                elif whole_verb not in verbs:  # no rule forbids deleting a file and nothing else
                    named += _object_demands(whole_verb, rest, reading.narrowed())
            yield from named or [Demand("unknown", piece)]


def _phrase_demands(piece: str, reading: _Reading) -> list[Demand]:
    """The demands of a set phrase that needs no object, such as "force push"."""
    if git := _GIT.fullmatch(piece):
        if git["where"]:
            reading = reading.narrowed()
        commands = _GIT_COMMANDS[git["verb"].lower().replace("-", " ")]
        return [reading.demand("run", command) for command in commands]
    return [reading.demand(topic) for topic, cue in _WHOLE_PIECES.items() if cue.fullmatch(piece)]


def _is_narrowed(words: str) -> bool:
    """Whether other words narrow a name in a way that no rule can: "the version in `setup.py`"."""
    return bool(_FILLER.sub("", _NAME.sub("", words)))


def _object_demands(verb: str, words: str, reading: _Reading) -> Iterator[Demand]:
    """Yield a demand for each path or command that the words after a verb name."""
    if _is_narrowed(words):
        reading = reading.narrowed()
    for quoted, bare in _NAME.findall(words):
        name = quoted or bare.rstrip(".")
        if verb == "edit" and _PATH.fullmatch(name):
            yield _edit_demand(name, reading)
        elif verb == "read" and _PATH.fullmatch(name):
            # "Do not read `config.json` directly" is about the project's code, or about cost.
            yield replace(reading, exact=reading.exact and not reading.by_hand).demand("read", name)
        elif quoted and (verb == "run" or (verb == "use" and _COMMAND.match(name))):
            command = re.sub(r" (?:<\w.*|\.\.\.|…)$", "", name)  # a placeholder
            if re.fullmatch(r"[\w./][\w./@+=:, -]*", command):
                # A lone word, such as `build`, may be a script of the package and no program.
                is_program = " " in command or "/" in command or bool(_COMMAND.match(command))
                yield replace(reading, exact=reading.exact and is_program).demand("run", command)


def _edit_demand(path: str, reading: _Reading) -> Demand:
    """A deny rule would also stop the program that generates a file. An ask rule does not."""
    if reading.by_hand or _WRITTEN_BY_TOOLS.search(path):
        reading = replace(reading, absolute=False)
    return reading.demand("edit", path)
