"""What stays the same from one call to the next: the rules and the places of one session."""

import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from reins.core.actions import Mode
from reins.core.errors import UsageError
from reins.core.lazy import LazyModule
from reins.core.options import Options
from reins.core.policy.facts import Facts
from reins.core.policy.rules import Effect, Rule, parse_rule
from reins.core.registry import ALIASES, BUILT_IN, SPELLINGS
from reins.permissions.matching import Finder
from reins.permissions.places import find_places, git_folders
from reins.settings import Settings, stored
from reins.settings.files import rule_bases
from reins.workspace.tool_files import user_files
from reins.workspace.worktree import Worktree, worktree_at

if TYPE_CHECKING:
    from reins.permissions import hosts
else:
    hosts = LazyModule("reins.permissions.hosts")

# Claude Code has more tools than Reins, and its users' rules name them.
_FOREIGN_TOOLS = (*ALIASES, *SPELLINGS, "WebSearch", "TodoWrite", "LS")


class Rights:
    """The permission rules and the places of one session, gathered from flags and settings."""

    def __init__(
        self, root: Path, options: Options, settings: Settings, session: Path | None = None
    ) -> None:
        self.root, self.locks = root, settings.locks
        self._bases = rule_bases(root)
        self.rules = (
            *self.parse("deny", options.deny, "--deny"),
            *self.parse("allow", options.allow, "--allow"),
            *self.parse("allow", (f"Host({host})" for host in options.allow_host), "allow_host"),
            *settings.rules,
        )
        if worktree := worktree_at(root):
            self.rules = tuple(_also_in_main(rule, worktree) for rule in self.rules)
        self.add_approvals(stored.approvals(root))
        self.git = git_folders(root)  # found once, so that no command can point it elsewhere
        files = user_files(os.environ).items()
        self.tool_files = {_resolve(p) if os.path.lexists(p) else p: tool for p, tool in files}
        self.scripts = settings.scripts
        self.skills_in_use: set[str] = set()  # those whose rules this task has dealt with
        self._for_task: list[Rule] = []
        self.set_places(settings, options, session)

    def set_places(self, settings: Settings, options: Options, session: Path | None) -> None:
        """Find the places, and what the deny rules cover in them. /add-dir does so again."""
        self.places = find_places(self.root, settings, options.add_dir, session)
        self._follow_rules()

    def _follow_rules(self) -> None:
        self.unreadable = self._finder("Read")
        self.unwritable = self._finder("Edit")
        self._names_hosts = any(r.tool == "Host" and r.effect != "deny" for r in self.rules)

    @cached_property
    def gate(self) -> "hosts.HostGate | None":
        """What judges connections to named hosts. None if no rule opens the network to any."""
        return hosts.HostGate(lambda: self.rules) if self._names_hosts else None

    def parse(self, effect: Effect, texts: Iterable[str], source: str) -> tuple[Rule, ...]:
        return tuple(parse_rule(effect, text, source, self._bases) for text in texts)

    def add_approvals(self, texts: Iterable[str]) -> None:
        """Add the allow rules that the user has answered "always" to."""
        rules = self._unlocked(self.parse("allow", texts, "an earlier approval"))
        self.rules += tuple(replace(rule, remembered=True) for rule in rules)

    def add_for_task(self, rules: Sequence[Rule]) -> None:
        """Add a skill's rules, which hold until `end_task`."""
        rules = self._unlocked(rules)
        if rules:
            self._for_task += rules
            self.rules += tuple(rules)
            self._follow_rules()

    def _unlocked(self, rules: Sequence[Rule]) -> list[Rule]:
        """Leave out the allow rules that only managed settings may give."""
        every, of_hosts = self.locks.managed_rules, self.locks.managed_hosts
        return [
            rule
            for rule in rules
            if rule.effect != "allow" or not (every or (of_hosts and rule.tool == "Host"))
        ]

    def end_task(self) -> None:
        self.skills_in_use.clear()
        if self._for_task:
            self.rules = tuple(rule for rule in self.rules if rule not in self._for_task)
            self._for_task.clear()
            self._follow_rules()

    def require_known_tools(self, functions: Iterable[str]) -> None:
        """Raise `UsageError` for a rule that names neither a tool nor one of these functions."""
        known = [*BUILT_IN, *functions, "McpSearch", "Host"]
        for rule in self.rules:
            if rule.tool.startswith("mcp__") or any(map(rule.covers, known)):
                continue
            problem = f"{rule.source}: the rule `{rule.text}` names no tool."
            for tool in known:
                if tool.lower() == rule.tool.lower():
                    raise UsageError(f"{problem} Write {tool}.")
            if not (rule.is_foreign or rule.tool in _FOREIGN_TOOLS):
                raise UsageError(f"{problem} The tools are {', '.join(BUILT_IN)}.")

    def facts(self, mode: Mode, sandboxed: bool = False, read_only: bool = False) -> Facts:
        """The facts that the policy needs for a decision in this mode."""
        denied, keeps_sandbox = self.unreadable.paths, bool(self.locks.keep_sandbox)
        return Facts(
            mode, self.rules, self.places, sandboxed, read_only, _resolve, denied, keeps_sandbox
        )

    def _finder(self, tool: str) -> Finder:
        denying = [rule for rule in self.rules if rule.effect == "deny" and rule.tool == tool]
        return Finder([area for rule in denying for area in rule.areas], self.places.writable)


def _also_in_main(rule: Rule, worktree: Worktree) -> Rule:
    """Extend a deny or ask rule to the main checkout, which has the real `.env`."""
    if rule.effect == "allow":
        return rule
    twins = (replace(area, base=str(worktree.in_main(Path(area.base)))) for area in rule.areas)
    return replace(rule, areas=tuple(dict.fromkeys((*rule.areas, *twins))))


def _resolve(path: str) -> str:
    try:
        return os.path.realpath(path)
    except (OSError, ValueError):  # no file has such a name, and opening it will say so
        return os.path.normpath(path)
