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
    network = "the network" if options.allow_network and not facts.frozen else "no network"
    writable = "nothing" if facts.frozen else ", ".join(facts.places.writable)
    rows = [
        ("mode", f"{facts.mode}: {MODES[facts.mode]}"),
        ("commands", f"confined, with {network}" if facts.confined else "not confined"),
        ("writable", writable),
        ("protected", ", ".join(PROTECTED_NAMES)),
        ("folder", "trusted" if settings.trusted else "not trusted"),
    ]
    rows += [
        (effect, f"{rule.text}  (from {rule.source})")
        for effect in ("deny", "ask", "allow")
        for rule in facts.rules
        if rule.effect == effect
    ] or [("rules", "none")]
    return printable("\n".join(f"{label:<10} {text}" for label, text in rows))
