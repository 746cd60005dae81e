"""The policy: a pure function from an action and the facts to allow, ask or deny.

The order is the same for every call: deny rules, hidden paths, read-only modes, ask rules, allow
rules, and last the mode.
"""

import re
from urllib.parse import urlsplit

from msgspec.structs import replace

from reins.core.actions import Action, Decision
from reins.core.policy import paths
from reins.core.policy.decisions import question, restriction, unchangeable
from reins.core.policy.facts import Facts
from reins.core.policy.rules import Rule, first, plain_host


def decide(action: Action, facts: Facts) -> Decision:
    match action.kind:
        case "read":
            return paths.decide_read(action.path or facts.places.root, facts, action.tool)
        case "edit":
            return paths.decide_write(action.path, facts, action.tool)
        case "shell":
            from reins.core.policy.commands import decide_command

            return decide_command(action, facts)
    return _decide_by_name(action, facts)


def matches(rule: Rule, action: Action, facts: Facts) -> bool:
    """Whether the rule speaks of this action, erring as a deny rule does toward yes."""
    if not rule.covers(action.tool):
        return False
    if action.kind in ("read", "edit"):
        return rule.matches_path(action.path) or rule.matches_path(facts.resolve(action.path))
    if action.kind == "shell":
        from reins.core.policy.commands import read_script, restricts

        script = read_script(action, facts)
        return not script.parsed or any(restricts(rule, part) for part in script.parts)
    return rule.matches(_subject(action))


def _decide_by_name(action: Action, facts: Facts) -> Decision:
    what = f"{action.tool} {_subject(action)}".strip()
    ruled = restriction(facts.rules, lambda rule: matches(rule, action, facts), what)
    if ruled and ruled.effect == "deny":
        return ruled
    if action.kind == "mcp" and facts.frozen and not action.overlaps:
        return unchangeable(facts, what)
    if ruled:
        return ruled
    # A subagent's calls are each judged, and snapshotted, by themselves.
    read_only = action.kind in ("fetch", "agent")
    if action.kind == "agent":
        return Decision("allow", "subagent", read_only=read_only)
    if action.kind == "function":
        return Decision("allow", "the caller's own function", read_only=action.overlaps)
    if rule := first(facts.rules, "allow", lambda rule: matches(rule, action, facts)):
        return Decision("allow", str(rule), read_only=read_only)
    if facts.mode == "bypassPermissions":
        return Decision("allow", facts.by_mode, read_only=read_only)
    host = _subject(action)
    narrow = f"WebFetch(domain:{host})" if action.kind == "fetch" else action.tool
    reason = f"{what} needs approval, because it acts outside the sandbox."
    is_narrow = re.fullmatch(r"[\w.:-]+", host if action.kind == "fetch" else action.tool)
    asked = question(facts.by_mode, reason, [narrow] if is_narrow else [])
    return replace(asked, read_only=read_only)


def _subject(action: Action) -> str:
    if action.kind != "fetch":
        return action.subject
    try:
        # Clients disagree about where the host of `http://a\@b` ends, so it has none here.
        url = urlsplit(action.subject)
        return "" if "\\" in url.netloc else plain_host(url.hostname or "")
    except ValueError:
        return ""
