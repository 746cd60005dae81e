"""The decision on a shell command: every part must be harmless, allowed by a rule, or confined."""

import re
from posixpath import basename

from msgspec import Struct

from reins.core.actions import Access, Action, Decision
from reins.core.policy import git, touched_files
from reins.core.policy.decisions import how_to_allow, quoted, restriction, strictest, unchangeable
from reins.core.policy.facts import Facts
from reins.core.policy.programs import classify, has_safe_variables
from reins.core.policy.rules import Rule, first
from reins.core.shell.parse import Part, Script, parse
from reins.core.shell.words import Words, operands, texts

_NEEDS = {"network": "the network", "git": "to write to .git", "full": "to leave the sandbox"}
_GIT_NEEDS: dict[git.Use, Access] = {"writes": "git", "syncs": "full"}
_MOST_NAMED = 8
# A saved rule keeps these words and leaves the rest open. Any other command is saved as it is.
_STEM = re.compile(
    r"(python[\d.]* -m (pytest|unittest|mypy)|(npm|pnpm|yarn|bun) run \w[\w:.-]*"
    r"|(git|npm|pnpm|cargo|go|pip3?|uv|make|ruff|mvn|gradle|dotnet) (?!run|exec|dlx|tool|x )"
    r"[a-z][\w-]*|((uv|poetry) run )?(pytest|mypy|tsc|eslint|jest|vitest))(?= |$)"
)


class _Weighed(Struct, frozen=True):
    part: Part
    rule: Rule | None  # an allow rule that matches it
    plain: bool  # it needs no rule: it only reads, or changes only files that may be changed
    harmless: bool  # it changes nothing
    objections: list[Decision]  # to its files. No rule for the command lifts these.


def decide_command(action: Action, facts: Facts) -> Decision:
    script = read_script(action, facts)
    parts = [part for part in script.parts if not part.suspected]
    rules = [rule for rule in facts.rules if rule.covers("Bash")]
    access = _access(action, parts, facts) if facts.confined else None
    usable = rules if script.parsed else []
    deliberate = [rule for rule in usable if rule.may_leave_sandbox]
    weighed = [
        _weigh(part, deliberate if _leaves(part, action, access) else usable, facts, access)
        for part in parts
    ]
    redirects = [
        touched_files.decide_file(path, redirect.writes, facts, access)
        for redirect in script.redirects
        for path in touched_files.locate(redirect.target, redirect.folders)
    ]
    harmless = (
        script.parsed
        and all(each.harmless for each in weighed)
        and all(each.read_only for each in redirects)
    )
    ruled = _restrictions(action, script, rules)
    objections = ruled + [each for each in redirects if each.effect != "allow"]
    objections += [objection for each in weighed for objection in each.objections]
    if (worst := strictest(objections)) and worst.effect == "deny":
        return worst
    if facts.frozen and (access or not (harmless or facts.confined)):
        return unchangeable(facts, quoted(action.command))

    used = [each.rule for each in weighed if each.rule]
    wall_is_enough = facts.confined and not access and facts.mode in ("sandbox", "plan")
    if wall_is_enough or facts.mode == "bypassPermissions":
        used = []
    else:
        unapproved = [each.part for each in weighed if not (each.rule or each.plain)]
        ungranted = access is not None and not used  # plain parts never bring access with them
        if unapproved or ungranted or not script.parsed:
            advise = not ruled  # no allow rule would beat an ask rule
            asked = _question(action, script, unapproved or parts, access, facts, advise)
            objections.insert(0, asked)

    read_only = harmless and not action.background
    if not objections:
        why = "; ".join(dict.fromkeys(map(str, used))) or facts.by_mode
        return Decision(
            "allow", "harmless" if harmless and not used else why, "", read_only, access
        )
    binding = [each for each in objections if each.binding]
    return Decision(
        "ask",
        (binding or objections)[0].rule,
        " ".join(list(dict.fromkeys(each.reason for each in objections))[:_MOST_NAMED]),
        read_only,
        access,
        () if ruled else tuple(dict.fromkeys(r for each in objections for r in each.suggestion)),
        binding=bool(binding or access),
    )


def read_script(action: Action, facts: Facts) -> Script:
    return parse(action.command, action.cwd or facts.places.root, facts.places.home)


def restricts(rule: Rule, part: Part) -> bool:
    """A restriction sees past variables, quotes, a program's folder and git's own options."""
    if not part.words:
        return rule.matches(part.text)
    name, arguments = basename(part.words[0].text), part.words[1:]
    forms = [part.text, " ".join(texts(part.words)), " ".join([name, *texts(arguments)])]
    if name == "git":
        forms.append(" ".join([name, *texts(git.split(part.words)[1])]))
    return any(map(rule.matches, forms))


def _leaves(part: Part, action: Action, access: Access | None) -> bool:
    """Whether it would run outside the sandbox, though it is no git command that has to."""
    return access == "full" and (action.access == "full" or not _is_git(part))


def _is_git(part: Part) -> bool:
    return bool(part.words) and basename(part.words[0].text) == "git"


def _restrictions(action: Action, script: Script, rules: list[Rule]) -> list[Decision]:
    def against(part: Part) -> Decision | None:
        return restriction(rules, lambda rule: restricts(rule, part), quoted(part.text))

    if all(rule.effect == "allow" for rule in rules):
        return []
    parts = list(script.parts)
    if not script.parsed:  # then any line, or any piece of one, may be a command
        parts += [Part(piece.strip()) for piece in re.split(r"[;&|\n()`]", action.command)]
    found = list(filter(None, map(against, parts)))
    whole = against(Part(action.command.strip()))  # for a rule such as `curl * | sh`
    return [*found, whole] if whole and all(whole.rule != each.rule for each in found) else found


def _weigh(part: Part, rules: list[Rule], facts: Facts, access: Access | None) -> _Weighed:
    kind = classify(part.words) if part.words else "unknown"
    opened = operands(part.words[1:]) if kind in ("reads", "writes") else ()
    files = [
        touched_files.decide_file(path, kind == "writes", facts, access)
        for word in (git.stored_files(part.words) if _is_git(part) else opened)
        for path in touched_files.locate(word, part.folders)
        if path or kind == "writes"
    ]
    known = kind != "unknown" and has_safe_variables(part.variables)
    reads = known and kind != "writes"
    harmless = reads and (facts.walls(access) or not touched_files.may_expose(part, kind, facts))
    return _Weighed(
        part,
        first(rules, "allow", lambda rule: _allows(rule, part)),
        plain=harmless if reads else known and all(file.effect == "allow" for file in files),
        harmless=harmless,
        objections=[file for file in files if file.effect == "deny" or file.binding],
    )


def _allows(rule: Rule, part: Part) -> bool:
    words = _as_matched(part)
    if not part.words or (words != part.words and "=" not in rule.specifier):
        return not rule.specifier
    forms = (texts(words), [word.raw for word in words], texts(_bare(words)))
    return any(rule.matches(" ".join(form)) for form in forms)


def _bare(words: Words) -> Words:
    return git.bare(words) if words and words[0].text == "git" else words


def _as_matched(part: Part) -> Words:
    """A variable such as PATH changes what runs, so an allow rule has to spell it out."""
    return part.words if has_safe_variables(part.variables) else part.variables + part.words


def _access(action: Action, parts: list[Part], facts: Facts) -> Access | None:
    """What the command asks for, together with what its git commands need."""
    needs = {action.access}
    for part in parts:
        if _is_git(part):
            folders = touched_files.git_folders(part)
            if any(f is None or facts.places.folder_of(facts.resolve(f)) for f in folders):
                needs.add(_GIT_NEEDS.get(git.use(part.words)))
    needs.discard(None)
    return "full" if len(needs) > 1 else next(iter(needs), None)


def _question(
    action: Action,
    script: Script,
    parts: list[Part],
    access: Access | None,
    facts: Facts,
    advise: bool,
) -> Decision:
    named = list(dict.fromkeys(quoted(part.text) for part in parts)) or [quoted(action.command)]
    if script.parsed:
        more = f" and {len(named) - _MOST_NAMED} more" if len(named) > _MOST_NAMED else ""
        reason = f"{', '.join(named[:_MOST_NAMED])}{more} need{'s' * (len(named) == 1)} approval"
    else:
        reason = f"{quoted(action.command)} cannot be parsed, so no rule helps. It needs approval"
    if access:
        reason += f", because the command needs {_NEEDS[access]}."
        if facts.mode == "sandbox" and not action.access and not all(map(_is_git, parts)):
            reason += " With git in a call of its own, the rest would need no approval."
    elif facts.mode == "sandbox":
        reason += ", because there is no sandbox here."
    else:
        reason += f" in {facts.mode} mode."
    rule = f"access {access}" if access else facts.by_mode
    if not (advise and script.parsed):
        return Decision("ask", rule, reason)
    rules = [_rule_for(part) for part in parts]
    narrow = tuple(dict.fromkeys(filter(None, rules))) if all(rules) else ()
    reason += how_to_allow(narrow[:_MOST_NAMED] or ["Bash"])
    leaves = any(_leaves(part, action, access) for part in parts)
    return Decision("ask", rule, reason, suggestion=() if leaves else narrow)


def _rule_for(part: Part) -> str | None:
    """A rule that allows this part and little else, if there is one."""
    words = _bare(_as_matched(part))
    line = " ".join(word.raw for word in words)
    if stem := _STEM.match(line):
        return f"Bash({stem[0]} *)"
    exact = part.words and all(word.plain for word in words) and len(line) <= 200
    return f"Bash({line})" if exact and not re.search(r"[*\n\0]|  |\)[\s,]+\w+\(", line) else None
