"""Gathers the facts that the pure policy needs, and turns its decisions into confinement."""

from pathlib import Path
from weakref import WeakKeyDictionary

from reins.core import policy
from reins.core.actions import Action, Decision
from reins.core.errors import ReinsError, UsageError
from reins.core.policy.facts import Facts
from reins.core.policy.rules import BUILT_IN, plain_host
from reins.permissions.confinement import confine
from reins.permissions.matching import MAX_FOLDERS
from reins.permissions.rights import Rights
from reins.run import Run
from reins.settings import stored
from reins.workspace.confinement import Confinement

_RIGHTS: WeakKeyDictionary[Run, Rights] = WeakKeyDictionary()
_FOREIGN = ("Glob", "MultiEdit", "NotebookEdit", "WebSearch", "TodoWrite", "Skill", "LS")


def judge(run: Run, action: Action) -> Decision:
    """Decide by `run.mode`, the rules and the paths. A read-only run may change nothing."""
    return policy.decide(action, _facts(run, for_command=action.kind == "shell"))


def remember(run: Run, rules: tuple[str, ...]) -> None:
    """The user answered "always": allow these now and in later sessions."""
    _rights(run).parse("allow", rules, "the approval")
    run.top.granted.extend(rules)
    try:
        stored.save_approvals(run.top.root, [*stored.approvals(run.top.root), *rules])
    except ReinsError as error:
        run.warn(f"{error} The approval holds for this session only.")


def confinement(run: Run, decision: Decision | None = None) -> Confinement | None:
    """The limits for a command under the rights in force; None if it runs unconfined."""
    rights, facts = _rights(run), _facts(run, for_command=True)
    if not facts.sandboxed:
        return None
    access = decision.access if decision else None
    limits = confine(rights, facts, access, run.top.options.allow_network)
    if not (rights.unreadable.complete and rights.unwritable.complete):
        _warn_once(
            run,
            f"A deny rule's pattern spans more than {MAX_FOLDERS:,} folders, so commands may reach "
            "matches deeper down. Start the pattern with the folder that it is meant for.",
        )
    return limits


def expected_confinement(run: Run) -> Confinement | None:
    """That of an ordinary command if the sandbox works. It does not wait to find out."""
    rights = _rights(run)
    facts = rights.facts(run.mode, True, _is_read_only(run))
    return confine(rights, facts, None, run.top.options.allow_network)


def unreadable(run: Run, path: Path) -> bool:
    """Whether a search must leave this file out. Called for every file that it finds."""
    action = Action("Read", "read", path=str(run.root / path))
    return policy.decide(action, _rights(run).facts("manual")).effect != "allow"


def offered(run: Run, tool: str) -> bool:
    """False if a deny rule names the whole tool, which hides it from the model."""
    rules = _rights(run).rules
    return not any(r.effect == "deny" and not r.specifier and r.covers(tool) for r in rules)


def names_host(run: Run, host: str) -> bool:
    """Whether an allow rule names this host, as a private address needs in every mode."""
    return any(
        rule.effect == "allow"
        and rule.tool == "WebFetch"
        and rule.specifier.strip("*.")
        and rule.matches(plain_host(host))
        for rule in _rights(run).rules
    )


def matches(run: Run, rule: str, action: Action) -> bool:
    """Whether a hook's `if` rule speaks of this action. Raises `UsageError` for a bad rule."""
    [parsed] = _rights(run).parse("deny", [rule], "a hook's `if`")
    return policy.matches(parsed, action, _facts(run))


def validate(run: Run) -> None:
    """Called once at the start. Raises `UsageError` for a rule that cannot be read."""
    functions = [tool.__name__ for tool in run.options.tools or () if hasattr(tool, "__name__")]
    known = [*BUILT_IN, *run.tools, *functions, "McpSearch"]
    for rule in _rights(run).rules:
        if rule.tool.startswith("mcp__") or any(map(rule.covers, known)):
            continue
        meant = next((tool for tool in known if tool.lower() == rule.tool.lower()), None)
        # Claude Code has more tools than Reins, and its users' rules name them.
        if meant or not (rule.is_foreign or rule.tool in _FOREIGN):
            advice = f"Write {meant}." if meant else f"The tools are {', '.join(BUILT_IN)}."
            raise UsageError(f"{rule.source}: the rule `{rule.text}` names no tool. {advice}")


def describe(run: Run) -> str:
    """The mode, the limits and every rule with its source."""
    from reins.permissions.overview import overview

    return overview(_facts(run, for_command=True), run.top.options, run.top.settings)


def _rights(run: Run) -> Rights:
    top = run.top  # a subagent has no rights of its own
    if (rights := _RIGHTS.get(top)) is None:
        rights = _RIGHTS[top] = Rights(top.root, top.options, top.settings, top.log.folder)
    rights.grant(top.granted)
    return rights


def _facts(run: Run, for_command: bool = False) -> Facts:
    """Only a command makes the sandbox prove itself, and only if it would be used."""
    rights, mode = _rights(run), run.mode
    read_only = _is_read_only(run)
    has_denials = any(rule.effect == "deny" and rule.areas for rule in rights.rules)
    if not for_command or (mode == "bypassPermissions" and not (read_only or has_denials)):
        return rights.facts(mode, False, read_only)
    if problem := run.shell.sandbox_problem():
        instead = "Falling back to acceptEdits" if mode == "sandbox" else "Nothing is confined"
        _warn_once(run, f"{problem} {instead}: commands that run are outside any sandbox.")
    return rights.facts(mode, problem is None, read_only)


def _is_read_only(run: Run) -> bool:
    return run.read_only or (run.parent is not None and _is_read_only(run.parent))


def _warn_once(run: Run, text: str) -> None:
    if text not in (warned := _rights(run).warned):
        warned.add(text)
        run.warn(text)
