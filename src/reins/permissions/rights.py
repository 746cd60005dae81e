"""What stays the same from one call to the next: the rules and the places of one session."""

import os
from collections.abc import Iterable
from pathlib import Path

from reins.core.actions import Mode
from reins.core.options import Options
from reins.core.policy.facts import Facts
from reins.core.policy.rules import REMEMBERED, Effect, Rule, parse_rule
from reins.permissions.matching import Finder
from reins.permissions.places import find_places, git_folders
from reins.settings import Settings, stored
from reins.settings.files import bases


class Rights:
    def __init__(
        self, root: Path, options: Options, settings: Settings, session: Path | None = None
    ) -> None:
        self._bases = bases(root)
        self._fixed = (
            *self.parse("deny", options.deny, "--deny"),
            *self.parse("allow", options.allow, "--allow"),
            *settings.rules,
            *self.parse("allow", stored.approvals(root), REMEMBERED),
        )
        self._granted: tuple[str, ...] = ()
        self.rules = self._fixed
        self.places = find_places(root, settings, options.add_dir, session)
        self.git = git_folders(root)  # found once, so that no command can point it elsewhere
        self.unreadable = self._finder("Read")
        self.unwritable = self._finder("Edit")
        self.warned: set[str] = set()

    def parse(self, effect: Effect, texts: Iterable[str], source: str) -> tuple[Rule, ...]:
        return tuple(parse_rule(effect, text, source, self._bases) for text in texts)

    def grant(self, texts: Iterable[str]) -> None:
        """Take in the rules that have been allowed since the start."""
        if (granted := tuple(texts)) != self._granted:
            self.rules = self._fixed + self.parse("allow", granted, REMEMBERED)
            self._granted = granted

    def facts(self, mode: Mode, sandboxed: bool = False, read_only: bool = False) -> Facts:
        return Facts(
            mode, self.rules, self.places, sandboxed, read_only, _resolve, self.unreadable.paths
        )

    def _finder(self, tool: str) -> Finder:
        denying = [rule for rule in self._fixed if rule.effect == "deny" and rule.tool == tool]
        return Finder([area for rule in denying for area in rule.areas], self.places.writable)


def _resolve(path: str) -> str:
    try:
        return os.path.realpath(path)
    except (OSError, ValueError):  # no file has such a name, and opening it will say so
        return os.path.normpath(path)
