"""Who may read and write which file. File tools, redirects and searches all come here."""

from posixpath import normpath

from msgspec.structs import replace

from reins.core.actions import Decision
from reins.core.lazy import lazy_pattern
from reins.core.policy.decisions import how_to_allow, question, restriction, unchangeable
from reins.core.policy.facts import PROTECTED_NAMES, Facts, Places
from reins.core.policy.rules import Rule, first, inside, literal_pattern, under

_HIDDEN = "hidden path"
_PROCESS = lazy_pattern(r"/proc/(\d+|self|thread-self)(/|$)")  # its environment holds the keys


def decide_read(path: str, facts: Facts, tool: str = "Read") -> Decision:
    """Allow reading a file, unless a rule restricts it or it is hidden."""
    forms = _forms(path, facts)
    what = f"Reading {facts.places.show(forms[0])}"
    ruled = restriction(facts.rules, lambda r: r.covers(tool) and _matches_any(r, forms), what)
    if ruled and ruled.effect == "deny":
        return ruled
    if hidden := _deny_if_hidden(forms, facts, what):
        return hidden
    return ruled or Decision("allow", "reading", read_only=True)


def decide_write(path: str, facts: Facts, tool: str = "Edit") -> Decision:
    """Decide on changing a file. Both its name and the place that a link leads to count."""
    places, forms = facts.places, _forms(path, facts)
    real = forms[-1]
    what = f"Changing {places.show(forms[0])}"
    if real != forms[0]:
        what += f" (which leads to {places.show(real)})"

    def restricts(rule: Rule) -> bool:
        hides = rule.tool == "Read" and rule.effect == "deny" and bool(rule.specifier)
        return (hides or rule.covers(tool)) and _matches_any(rule, forms)

    ruled = restriction(facts.rules, restricts, what)
    if ruled and ruled.effect == "deny":
        return ruled
    if hidden := _deny_if_hidden(forms, facts, what):
        return hidden
    is_temp = under(real, places.temp)
    if places.in_session(real) and not is_temp:
        return Decision("deny", _HIDDEN, f"{what} is refused: it is Reins's own record.")
    if facts.frozen:
        return unchangeable(facts, what)
    if ruled:
        return ruled
    if facts.mode == "bypassPermissions":
        return Decision("allow", facts.by_mode)
    allowing = [
        rule
        for rule in facts.rules
        if rule.effect == "allow" and rule.covers(tool) and all(map(rule.matches_path, forms))
    ]
    suggestion = [rule_for("Edit", real, places)] if len(forms) == 1 else []
    if protected := next(filter(None, (protected_ancestor(form, places) for form in forms)), None):
        if rule := first(allowing, "allow", lambda rule: names(rule, protected)):
            return Decision("allow", str(rule))
        reason = f"{what} needs approval: {places.show(protected)} is protected."
        asked = question("protected path", reason, suggestion)
        return replace(asked, suggestion=(), binding=True, cause="protected_path")
    if places.folder_of(real) is None and not is_temp:
        if rule := first(allowing, "allow", lambda rule: bool(rule.specifier)):
            return Decision("allow", str(rule))
        reason = f"{what} needs approval: it is outside the workspace and any --add-dir folder."
        return replace(
            question("outside the workspace", reason, suggestion), cause="outside_workspace"
        )
    if allowing:
        return Decision("allow", str(allowing[0]))
    if facts.mode in ("sandbox", "acceptEdits"):
        return Decision("allow", facts.by_mode)
    return question(facts.by_mode, f"{what} needs approval in {facts.mode} mode.", suggestion)


def protected_ancestor(path: str, places: Places) -> str | None:
    """The protected file or folder that holds the path, if there is one."""
    walked = (places.folder_of(path) or "").rstrip("/")
    for name in path[len(walked) + 1 :].split("/"):
        walked += "/" + name
        if name.lower() in PROTECTED_NAMES:
            return walked
    return next((protected for protected in places.protected if inside(path, protected)), None)


def names(rule: Rule, place: str) -> bool:
    """Whether the rule spells out this place, or something in it. A broad rule does not."""
    return any(inside(area.base, place) for area in rule.areas)


def rule_for(tool: str, path: str, places: Places) -> str:
    """The text of a rule that matches this path and no other."""
    shown = places.show(path)
    prefix = ""
    if shown.startswith("/"):
        prefix = "/"  # in a rule, an absolute path begins with two slashes
    elif "/" not in shown:
        prefix = "./"  # a bare name would match in every folder
    return f"{tool}({prefix}{literal_pattern(shown)})"


def _deny_if_hidden(forms: tuple[str, ...], facts: Facts, what: str) -> Decision | None:
    """Deny a path that belongs to a process, to Reins's state or to a store of credentials."""
    places, real = facts.places, forms[-1]
    workspace = places.folder_of(real) or ""

    def hides(place: str) -> bool:  # unless the user chose to work inside it
        return inside(real, place) and not inside(workspace, place)

    if any(map(_PROCESS.match, forms)):
        return Decision("deny", _HIDDEN, f"{what} is refused: it belongs to a process.")
    if places.state and hides(places.state) and not places.in_session(real):
        return Decision("deny", _HIDDEN, f"{what} is refused: it is Reins's own state.")
    for store in filter(hides, places.credentials):
        allowing = (rule for rule in facts.rules if rule.effect == "allow")
        if not any(names(rule, store) and rule.matches_path(real) for rule in allowing):
            reason = f"{what} is refused: {places.show(store)} holds credentials."
            how = how_to_allow([rule_for("Read", real, places)])
            return Decision("deny", _HIDDEN, reason + how)
    return None


def _forms(path: str, facts: Facts) -> tuple[str, ...]:
    """The path as named, and where it leads if that is elsewhere."""
    return tuple(dict.fromkeys((normpath("/" + path.lstrip("/")), facts.resolve(path))))


def _matches_any(rule: Rule, forms: tuple[str, ...]) -> bool:
    return any(map(rule.matches_path, forms))
