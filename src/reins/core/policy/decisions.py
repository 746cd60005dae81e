"""The decisions that every kind of call has in common, and their wording."""

import shlex
from collections.abc import Callable, Iterable

from reins.core.actions import Decision
from reins.core.policy.facts import Facts
from reins.core.policy.rules import Rule, first
from reins.core.text import shorten


def restriction(rules: Iterable[Rule], test: Callable[[Rule], bool], what: str) -> Decision | None:
    """The decision of a deny rule, or else an ask rule, that passes `test`. None if there is none.

    Both beat every allow rule and every mode. `what` names the call, as in "Reading a.py".
    """
    applying = [rule for rule in rules if rule.effect != "allow" and test(rule)]
    if rule := first(applying, "deny", bool):
        reason = f"{what} is denied by the rule {rule.text} from {rule.source}."
        return Decision("deny", str(rule), reason)
    if rule := first(applying, "ask", bool):
        reason = f"{what} needs approval each time, by the rule {rule.text} from {rule.source}."
        return Decision("ask", str(rule), reason, binding=True)
    return None


def unchangeable(facts: Facts, what: str) -> Decision:
    """Deny a change because plan mode, or this subagent, is read-only."""
    if facts.mode == "plan":
        reason = f"{what} is refused: plan mode is read-only. Describe the change instead."
        return Decision("deny", facts.by_mode, reason)
    return Decision("deny", "read-only subagent", f"{what} is refused: this subagent is read-only.")


def question(rule: str, reason: str, suggestion: Iterable[str] = ()) -> Decision:
    """Ask the user, and suggest the rules that would allow the call from now on."""
    rules = tuple(dict.fromkeys(suggestion))
    advice = how_to_allow(rules)
    return Decision(
        "ask", rule, reason + advice, suggestion=rules, advice=(advice,) if advice else ()
    )


def quoted(command: str) -> str:
    """The command in backquotes, short enough for a message."""
    return f"`{shorten(command, 120)}`"


def how_to_allow(rules: Iterable[str]) -> str:
    """A sentence to append to a reason, naming the flags that add these rules."""
    flags = " ".join(f"--allow {shlex.quote(rule)}" for rule in rules)
    return f" The user can allow it with {flags}." if flags else ""


def strictest(decisions: Iterable[Decision | None]) -> Decision | None:
    """The first deny, or else the first ask, or else the first allow."""
    order = ("deny", "ask", "allow")
    return min(filter(None, decisions), key=lambda each: order.index(each.effect), default=None)
