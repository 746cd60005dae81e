"""The rights in force, as text for the user."""

from reins.core.actions import Mode
from reins.core.options import Options
from reins.core.policy.facts import PROTECTED_NAMES, Facts
from reins.core.text import printable
from reins.settings import Settings

MODES: dict[Mode, str] = {
    "sandbox": "edits in the workspace and confined commands need no approval",
    "manual": "edits and commands need approval, unless they only read",
    "acceptEdits": "edits in the workspace need no approval, but commands do",
    "plan": "nothing may be changed",
    "dontAsk": "whatever would need approval is refused",
    "bypassPermissions": "only deny and ask rules apply",
}


def overview(facts: Facts, options: Options, settings: Settings) -> str:
    """A table of the mode, the sandbox, the writable and protected places, and the rules."""
    network = "the network" if options.allow_network and not facts.frozen else "no network"
    hosts = [rule for rule in facts.rules if rule.tool == "Host" and rule.effect != "deny"]
    if hosts and not (options.allow_network or facts.frozen):
        network = "only the hosts that the rules allow"
    writable = "nothing" if facts.frozen else ", ".join(facts.places.writable)
    rows = [
        ("mode", f"{facts.mode}: {MODES[facts.mode]}"),
        ("commands", f"confined, with {network}" if facts.confined else "not confined"),
        ("writable", writable),
        ("protected", ", ".join(PROTECTED_NAMES)),
        ("folder", "trusted" if settings.trusted else "not trusted"),
    ]
    for effect in ("deny", "ask", "allow"):
        rules = [rule for rule in facts.rules if rule.effect == effect]
        rows += [(effect, f"{rule.text}  (from {rule.source})") for rule in rules]
    if not facts.rules:
        rows.append(("rules", "none"))
    return printable("\n".join(f"{label:<10} {text}" for label, text in rows))
