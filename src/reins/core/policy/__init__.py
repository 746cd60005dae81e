"""The policy: a pure function from an action and the facts to allow, ask or deny.

The order is the same for every call: deny rules, hidden paths, read-only modes, ask rules, allow
rules, and last the mode. Start with `decide` below. It leaves files to `paths.py` and shell
commands to `commands.py`. `facts.py` holds what a decision may depend on; `rules.py` reads rules.
"""

import re
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from msgspec.structs import replace

from reins.core.actions import Action, Decision
from reins.core.lazy import LazyModule
from reins.core.policy import paths
from reins.core.policy.decisions import question, restriction, unchangeable
from reins.core.policy.facts import Facts
from reins.core.policy.rules import Rule, first, plain_host

if TYPE_CHECKING:
    from reins.core.policy import commands
else:
    commands = LazyModule("reins.core.policy.commands")


def decide(action: Action, facts: Facts) -> Decision:
    """Whether to allow the action, ask the user about it, or deny it, and why."""
    match action.kind:
        case "read":
            return paths.decide_read(action.path or facts.places.root, facts, action.tool)
        case "edit":
            return paths.decide_write(action.path, facts, action.tool)
        case "shell":
            return commands.decide_command(action, facts)
    return _decide_by_name(action, facts)


def matches(rule: Rule, action: Action, facts: Facts) -> bool:
    """Whether the rule applies to this action. In doubt it does, as a deny rule must."""
    if not rule.covers(action.tool):
        return False
    if action.kind in ("read", "edit"):
        return rule.matches_path(action.path) or rule.matches_path(facts.resolve(action.path))
    if action.kind == "shell":
        script = commands.read_script(action, facts)
        return not script.parsed or any(commands.restricts(rule, part) for part in script.parts)
    return rule.matches(_subject(action))


def _decide_by_name(action: Action, facts: Facts) -> Decision:
    """Decide on a call that names no file or command: a fetch, subagent, function or MCP tool."""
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
    if action.kind == "question":
        return Decision("allow", "a question", read_only=True)
    if action.kind == "function":
        return Decision("allow", "the caller's own function", read_only=action.overlaps)
    if rule := first(facts.rules, "allow", lambda rule: matches(rule, action, facts)):
        return Decision("allow", str(rule), read_only=read_only)
    if facts.mode == "bypassPermissions":
        return Decision("allow", facts.by_mode, read_only=read_only)
    if action.kind == "fetch":
        name = _subject(action)
        narrow_rule = f"WebFetch(domain:{name})"
    else:
        name = narrow_rule = action.tool
    suggestion = [narrow_rule] if re.fullmatch(r"[\w.:-]+", name) else []
    reason = f"{what} needs approval, because it acts outside the sandbox."
    asked = question(facts.by_mode, reason, suggestion)
    return replace(asked, read_only=read_only)


def _subject(action: Action) -> str:
    """What a rule's specifier is compared with. For a fetch that is the host."""
    if action.kind != "fetch":
        return action.subject
    try:
        url = urlsplit(action.subject)
        if "\\" in url.netloc:  # clients disagree about where the host of `http://a\@b` ends
            return ""
        return plain_host(url.hostname or "")
    except ValueError:
        return ""
