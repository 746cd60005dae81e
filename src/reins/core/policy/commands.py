"""The decision on a shell command: every part must be harmless, allowed by a rule, or confined."""

import re
from posixpath import basename

from msgspec import Struct
from msgspec.structs import replace

from reins.core.actions import Access, Action, Decision
from reins.core.lazy import lazy_pattern
from reins.core.policy import git, touched_files
from reins.core.policy.decisions import how_to_allow, quoted, restriction, strictest, unchangeable
from reins.core.policy.facts import Facts
from reins.core.policy.programs import classify, has_safe_variables, possible_commands
from reins.core.policy.rules import Rule, first
from reins.core.shell.parse import Part, Script, parse
from reins.core.shell.words import Words, operands, texts

_NEEDS = {"network": "the network", "git": "to write to .git", "full": "to leave the sandbox"}
_GIT_NEEDS: dict[git.Use, Access] = {"writes": "git", "syncs": "full"}
_ANOTHER_WAY = (
    " To try the committed code, unpack it, which needs no approval: "
    "`mkdir $TMPDIR/old && git archive HEAD | tar -xC $TMPDIR/old`. "
    "Make sure that the tests then load that copy, and not an installed one."
)
_MAX_NAMED = 8  # parts, reasons or rules in one message
# A saved rule keeps these words and leaves the rest open. Any other command is saved as it is.
_STEM = lazy_pattern(
    r"(python[\d.]* -m (pytest|unittest|mypy)|(npm|pnpm|yarn|bun) run \w[\w:.-]*"
    r"|(git|npm|pnpm|cargo|go|pip3?|uv|make|ruff|mvn|gradle|dotnet) (?!run|exec|dlx|tool|x )"
    r"[a-z][\w-]*|((uv|poetry) run )?(pytest|mypy|tsc|eslint|jest|vitest))(?= |$)"
)


class _Assessment(Struct, frozen=True):
    """What speaks for and against one part of a command."""

    part: Part
    rule: Rule | None  # an allow rule that matches it
    needs_no_rule: bool  # it only reads, or changes only files that may be changed
    harmless: bool  # it changes nothing
    objections: list[Decision]  # to its files. No rule for the command lifts these.


def decide_command(action: Action, facts: Facts) -> Decision:
    """Decide on each part and each redirect of a command, and combine the results."""
    script = read_script(action, facts)
    parts = [part for part in script.parts if not part.suspected]
    rules = [rule for rule in facts.rules if rule.covers("Bash")]
    access = _needed_access(action, parts, facts)
    assessments = []
    for part in parts:
        usable = rules if script.parsed else []
        if _leaves_sandbox(part, action, access):
            usable = [rule for rule in usable if rule.may_leave_sandbox]
        assessments.append(_assess(part, usable, facts, access))
    redirects = [
        touched_files.decide_file(path, redirect.writes, _for_redirects(facts), access)
        for redirect in script.redirects
        for path in touched_files.locate(redirect.target, redirect.folders)
    ]
    harmless = (
        script.parsed
        and all(each.harmless for each in assessments)
        and all(each.read_only for each in redirects)
    )
    ruled = _restrictions(action, script, rules)
    objections = ruled + [each for each in redirects if each.effect != "allow"]
    objections += [objection for each in assessments for objection in each.objections]
    if (worst := strictest(objections)) and worst.effect == "deny":
        return worst
    if facts.frozen and (access or not (harmless or facts.confined)):
        return unchangeable(facts, quoted(action.command))

    used = [each.rule for each in assessments if each.rule]
    sandbox_is_enough = facts.confined and not access and facts.mode in ("sandbox", "plan")
    if sandbox_is_enough or facts.mode == "bypassPermissions":
        used = []
    else:
        unapproved = [each.part for each in assessments if not (each.rule or each.needs_no_rule)]
        ungranted = access is not None and not used  # only a rule can grant access
        if unapproved or ungranted or not script.parsed:
            advise = not ruled  # no allow rule would beat an ask rule
            asked = _question(action, script, unapproved or parts, access, facts, advise)
            objections.insert(0, asked)

    read_only = harmless and not action.background
    if objections:
        return _combine_questions(objections, read_only, access, advise=not ruled)
    if used:
        why = "; ".join(dict.fromkeys(map(str, used)))
    elif harmless:
        why = "harmless"
    else:
        why = facts.by_mode
    return Decision("allow", why, "", read_only, access)


def _for_redirects(facts: Facts) -> Facts:
    """The facts for a redirect. In `--allowedTools`, a bare Bash covers it and a bare Edit not."""
    bare = [rule for rule in facts.rules if rule.is_listed and not rule.specifier]
    if not bare:
        return facts
    if any(rule.covers("Bash") for rule in bare) and facts.mode in (
        "manual",
        "dontAsk",
        "acceptEdits",
    ):
        return replace(facts, mode="sandbox")
    return replace(facts, rules=tuple(rule for rule in facts.rules if rule not in bare))


def _combine_questions(
    questions: list[Decision], read_only: bool, access: Access | None, advise: bool
) -> Decision:
    """One question that gives the reasons of all. It suggests their rules only if `advise`."""
    binding = [each for each in questions if each.binding]
    leading = (binding or questions)[0]
    reasons = list(dict.fromkeys(each.reason for each in questions))
    rules = dict.fromkeys(rule for each in questions for rule in each.suggestion)
    return Decision(
        "ask",
        leading.rule,
        " ".join(reasons[:_MAX_NAMED]),
        read_only,
        access,
        suggestion=tuple(rules) if advise else (),
        binding=bool(binding or access),
        cause=leading.cause,
        advice=tuple(sentence for each in questions for sentence in each.advice),
    )


def read_script(action: Action, facts: Facts) -> Script:
    """Parse the action's command, starting from the folder that it would run in."""
    return parse(action.command, action.cwd or facts.places.root, facts.places.home)


def restricts(rule: Rule, part: Part) -> bool:
    """Whether a deny or ask rule matches this part.

    Such a rule sees past variables, quotes, a program's folder and git's own options.
    """
    if not part.words:
        return rule.matches(part.text)
    name, arguments = basename(part.words[0].text), part.words[1:]
    forms = [part.text, " ".join(texts(part.words)), " ".join([name, *texts(arguments)])]
    if name == "git":
        forms.append(" ".join([name, *texts(git.split(part.words)[1])]))
    return any(map(rule.matches, forms))


def _leaves_sandbox(part: Part, action: Action, access: Access | None) -> bool:
    """Whether it would run outside the sandbox, though it is no git command that has to."""
    return access == "full" and (action.access == "full" or not _is_git(part))


def _is_git(part: Part) -> bool:
    return bool(part.words) and basename(part.words[0].text) == "git"


def _goes_back(part: Part) -> bool:
    """Whether it is the usual way to try something on the code as it was."""
    return _is_git(part) and texts(git.split(part.words)[1][:1]) in (["stash"], ["worktree"])


def _restrictions(action: Action, script: Script, rules: list[Rule]) -> list[Decision]:
    """The decisions of the deny and ask rules that match a part or the whole command."""

    def against(part: Part) -> Decision | None:
        return restriction(rules, lambda rule: restricts(rule, part), quoted(part.text))

    if all(rule.effect == "allow" for rule in rules):
        return []
    parts = list(script.parts)
    if not script.parsed:  # then any line, or any piece of one, may be a command
        parts += [Part(piece.strip()) for piece in re.split(r"[;&|\n()`]", action.command)]
    found = list(filter(None, map(against, parts)))
    whole = against(Part(action.command.strip()))  # for a rule such as `curl * | sh`
    if whole and all(whole.rule != each.rule for each in found):
        found.append(whole)
    return found or [each for part in script.parts for each in _perhaps_wrapped(part, rules)]


def _perhaps_wrapped(part: Part, rules: list[Rule]) -> list[Decision]:
    """A question if an unknown program's arguments spell out what a deny or ask rule names."""
    inner: list[Part] = []
    for words in possible_commands(part.words):
        if " " in words[0].text:  # as in `ssh host "cd app && git push"`
            inner += parse(re.sub(r"^--?[\w-]+=", "", words[0].text), "/", "/").parts
        else:
            inner.append(Part(" ".join(word.raw for word in words), words))
    for rule in rules:
        if rule.effect != "allow" and any(restricts(rule, each) for each in inner):
            reason = (
                f"{quoted(part.text)} needs approval, because it may run what the rule "
                f"{rule.text} from {rule.source} names."
            )
            return [Decision("ask", str(rule), reason, binding=True)]
    return []


def _assess(part: Part, rules: list[Rule], facts: Facts, access: Access | None) -> _Assessment:
    kind = classify(part.words) if part.words else "unknown"
    opened: Words = ()
    if _is_git(part):
        opened = git.stored_files(part.words)
    elif kind in ("reads", "writes"):
        opened = operands(part.words[1:])
    if kind == "writes":  # Edit in `--allowedTools` is no leave to run `rm` or `touch`
        facts = replace(facts, rules=tuple(rule for rule in facts.rules if not rule.is_listed))
    files = [
        touched_files.decide_file(path, kind == "writes", facts, access)
        for word in opened
        for path in touched_files.locate(word, part.folders)
        if path or kind == "writes"
    ]
    if kind == "unknown" or not has_safe_variables(part.variables):
        harmless = needs_no_rule = False
    elif kind == "writes":
        harmless = False
        needs_no_rule = all(file.effect == "allow" for file in files)
    else:
        harmless = facts.limits_files(access) or not touched_files.may_expose(part, kind, facts)
        needs_no_rule = harmless
    return _Assessment(
        part,
        first(rules, "allow", lambda rule: _allows(rule, part)),
        needs_no_rule,
        harmless,
        objections=[file for file in files if file.effect == "deny" or file.binding],
    )


def _allows(rule: Rule, part: Part) -> bool:
    words = _words_to_match(part)
    if not part.words or (words != part.words and "=" not in rule.specifier):
        return not rule.specifier
    forms = (texts(words), [word.raw for word in words], texts(_without_git_options(words)))
    return any(rule.matches(" ".join(form)) for form in forms)


def _without_git_options(words: Words) -> Words:
    if words and words[0].text == "git":
        return git.without_harmless_options(words)
    return words


def _words_to_match(part: Part) -> Words:
    """The words that an allow rule must match. A variable such as PATH counts among them."""
    if has_safe_variables(part.variables):
        return part.words
    return part.variables + part.words  # it changes what runs, so a rule has to spell it out


def _needed_access(action: Action, parts: list[Part], facts: Facts) -> Access | None:
    """The access beyond the sandbox that the command asks for, or its git commands need."""
    if not facts.confined:
        return None
    needs = {action.access}
    for part in parts:
        if _is_git(part):
            folders = touched_files.git_folders(part)
            if any(f is None or facts.places.in_project(facts.resolve(f)) for f in folders):
                needs.add(_GIT_NEEDS.get(git.use(part.words)))
    needs.discard(None)
    if len(needs) > 1:
        return "full"
    return next(iter(needs), None)


def _question(
    action: Action,
    script: Script,
    parts: list[Part],
    access: Access | None,
    facts: Facts,
    advise: bool,
) -> Decision:
    """Ask about these parts. If `advise`, also name the rules that would allow them."""
    named = list(dict.fromkeys(quoted(part.text) for part in parts)) or [quoted(action.command)]
    listed = ", ".join(named[:_MAX_NAMED])
    if not script.parsed:
        reason = f"{quoted(action.command)} cannot be parsed, so no rule helps. It needs approval"
    elif len(named) == 1:
        reason = f"{listed} needs approval"
    elif len(named) <= _MAX_NAMED:
        reason = f"{listed} need approval"
    else:
        reason = f"{listed} and {len(named) - _MAX_NAMED} more need approval"
    if access:
        reason += f", because the command needs {_NEEDS[access]}."
        if facts.mode == "sandbox" and not action.access and not all(map(_is_git, parts)):
            reason += " With git in a call of its own, the rest would need no approval."
    elif facts.mode == "sandbox":
        reason += ", because there is no sandbox here."
    else:
        reason += f" in {facts.mode} mode."
    asked = Decision("ask", facts.by_mode, reason)
    if access:
        asked = Decision("ask", f"access {access}", reason, cause="sandbox_access")
    if not (advise and script.parsed):
        return asked
    rules = [_rule_for(part) for part in parts]
    narrow: tuple[str, ...] = ()
    if all(rules):
        narrow = tuple(dict.fromkeys(filter(None, rules)))
    advice = how_to_allow(narrow[:_MAX_NAMED] or ["Bash"])
    if access == "git" and any(map(_goes_back, parts)):
        advice = _ANOTHER_WAY + advice
    asked = replace(asked, reason=reason + advice, advice=(advice,))
    if any(_leaves_sandbox(part, action, access) for part in parts):
        return asked
    return replace(asked, suggestion=narrow)


def _rule_for(part: Part) -> str | None:
    """A rule that allows this part and little else, if there is one."""
    words = _without_git_options(_words_to_match(part))
    line = " ".join(word.raw for word in words)
    if stem := _STEM.match(line):
        return f"Bash({stem[0]} *)"
    exact = part.words and all(word.plain for word in words) and len(line) <= 200
    if exact and not re.search(r"[*\n\0]|  |\)[\s,]+\w+\(", line):  # what a rule cannot hold
        return f"Bash({line})"
    return None
