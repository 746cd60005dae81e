"""Gathers the facts that the pure policy needs, asks the user, and sets a command's limits.

Start with `Permissions.judge`. The decision itself is made in `core/policy/`. `rights.py` holds a
session's rules and places, and `confinement.py` turns them into limits for the sandbox.
"""

import asyncio
import inspect
import sys
from contextlib import AbstractAsyncContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct, field
from msgspec.structs import replace

from reins.core import policy
from reins.core.actions import Action, Answer, Decision, Mode, Question
from reins.core.errors import Refusal, ReinsError, UsageError
from reins.core.events import Warned, current_mode
from reins.core.messages import Call
from reins.core.options import Options
from reins.core.policy.facts import Facts
from reins.core.policy.rules import plain_host
from reins.core.registry import action_of
from reins.permissions.confinement import confine
from reins.permissions.matching import MAX_FOLDERS
from reins.permissions.rights import Rights
from reins.sessions.log import Log
from reins.settings import stored
from reins.workspace.confinement import Confinement
from reins.workspace.programs import find_program
from reins.workspace.shell import Shell

if TYPE_CHECKING:
    from reins.workspace.view import View


class Permissions(Struct, frozen=True):
    """What one run may do. A subagent gets a copy of its parent's, at most made read-only."""

    rights: Rights
    options: Options
    log: Log  # of the top run: it holds the mode, and takes the warnings
    shell: Shell
    read_only: bool = False  # a subagent that may change nothing, whatever the mode
    layers: Path | None = None  # a folder that takes what commands write, in place of the workspace
    asking: asyncio.Lock = field(default_factory=asyncio.Lock)  # held while the user is asked
    warned: set[str] = field(default_factory=set)  # what this process has said already
    view: "View | None" = None  # what this run finds in place of the workspace

    @property
    def mode(self) -> Mode:
        mode = current_mode(self.log.events)
        if self.view and mode == "bypassPermissions":  # only the sandbox shows a command the view
            return "sandbox"
        return mode

    @property
    def can_ask(self) -> bool:
        """Whether a call that needs approval is put to someone, and not refused."""
        return self.options.approve is not None and self.mode != "dontAsk"

    def judge(self, action: Action) -> Decision:
        """Decide on an action by the mode, the rules and the paths."""
        if action.kind == "shell":  # first, since `facts` may block until the sandbox is probed
            self.shell.prepare()
        facts = self.facts(for_command=action.kind == "shell")
        if self.view is None:
            return self._within_locks(policy.decide(action, facts))
        decision = policy.decide(action, replace(facts, resolve=self.view.resolve))
        if decision.access or action.access:
            return Decision("deny", "view", "This view of the project has no git and no network.")
        return decision

    def _within_locks(self, decision: Decision) -> Decision:
        """Deny a command that needs more than the settings let any command have."""
        locks = self.rights.locks
        needs = {"full": locks.no_escape or locks.managed_hosts, "network": locks.listed_hosts}
        if decision.effect != "deny" and (lock := needs.get(decision.access or "")):
            reason = f"The command needs {decision.access} access, which {lock} rules out."
            return Decision("deny", str(lock), reason)
        if locks.managed_rules:  # an "always" would not count
            return replace(decision, suggestion=())
        return decision

    async def ask_user(self, question: Question) -> Decision:
        """Put a call to the user, and turn the answer into a decision."""
        assert self.options.approve is not None
        async with self.asking:  # calls that run side by side still ask one at a time
            answer = self.options.approve(question)
            if inspect.isawaitable(answer):
                answer = await answer
        if not isinstance(answer, Answer | bool | None):  # to Python, "no" is true
            raise UsageError(f"approve must return a bool or an Answer, not {answer!r}.")
        if not isinstance(answer, Answer):
            answer = Answer(bool(answer))
        if not answer.allow:
            reason = "The user said no."
            if answer.reason:
                reason = f"The user said no: {answer.reason}"
            return replace(question.decision, effect="deny", rule="the user", reason=reason)
        if answer.always:
            self._remember(question.decision.suggestion)
        return replace(question.decision, effect="allow", rule="the user", reason="")

    def asking_about_hosts(
        self, call: Call, action: Action, limits: Confinement | None
    ) -> AbstractAsyncContextManager[list[str]]:
        """While this command runs, put each host that it is refused to the user. Yields notes."""
        may_ask = self.can_ask and not self.rights.locks.fixed_hosts
        if not (limits and limits.gate and self.rights.gate and may_ask):
            return nullcontext([])
        return self.rights.gate.asking(
            lambda decision: self.ask_user(Question(call, action, decision, action.command))
        )

    def confinement(self, decision: Decision | None = None) -> Confinement | None:
        """The sandbox's limits for a command. None if it runs unconfined."""
        facts = self.facts(for_command=True)
        if not facts.sandboxed:
            return None
        access = decision.access if decision else None
        limits = confine(self.rights, facts, access, self.options.allow_network)
        if limits and self.view:
            limits = self.view.confine(limits)
        if not (self.rights.unreadable.complete and self.rights.unwritable.complete):
            self._warn_once(
                f"A deny rule's pattern spans more than {MAX_FOLDERS:,} folders, so commands may "
                "reach matches deeper down. Start the pattern with the folder that it is meant for."
            )
        return self._behind_layers(limits)

    def expected_confinement(self) -> Confinement | None:
        """The limits that an ordinary command gets if the sandbox works. It runs no probe."""
        facts = self.rights.facts(self.mode, sandboxed=True, read_only=self.read_only)
        return self._behind_layers(confine(self.rights, facts, None, self.options.allow_network))

    def expects_network(self) -> bool:
        """Whether an ordinary command is likely to reach any host. It runs no probe."""
        has_sandbox = sys.platform == "darwin" or find_program("bwrap", self.rights.root)
        bypasses = self.mode == "bypassPermissions" and not self.rights.locks.keep_sandbox
        return self.options.allow_network or bypasses or not has_sandbox

    def _behind_layers(self, limits: Confinement | None) -> Confinement | None:
        if limits and self.layers:
            return replace(limits, throwaway=str(self.layers), kept=str(self.layers / "kept"))
        return limits

    def is_unreadable(self, path: Path) -> bool:
        """Whether a search must leave this file out. Called for every file that it finds."""
        action = action_of("Read", path=str(self.rights.root / path))
        facts = self.rights.facts("manual")
        if self.view:
            facts = replace(facts, resolve=self.view.resolve)
        try:
            return policy.decide(action, facts).effect != "allow"
        except Refusal:  # a loop of links
            return True

    def offers(self, tool: str) -> bool:
        """Whether the model is told of a tool. A deny rule for the whole tool hides it."""
        return not any(
            rule.effect == "deny" and not rule.specifier and rule.covers(tool)
            for rule in self.rights.rules
        )

    def names_host(self, host: str) -> bool:
        """Whether an allow rule names this host, as a private address needs in every mode."""
        return any(
            rule.effect == "allow"
            and rule.tool == "WebFetch"
            and rule.specifier.strip("*.")
            and rule.matches(plain_host(host))
            for rule in self.rights.rules
        )

    def rule_matches(self, rule: str, action: Action) -> bool:
        """Whether a hook's `if` rule matches this action. Raises `UsageError` for a bad rule."""
        [parsed] = self.rights.parse("deny", [rule], "a hook's `if`")
        return policy.matches(parsed, action, self.facts())

    def facts(self, *, for_command: bool = False) -> Facts:
        """The facts for a decision. The sandbox is probed only for a command that would use it."""
        mode = self.mode
        has_denials = any(rule.effect == "deny" and rule.areas for rule in self.rights.rules)
        is_kept = self.read_only or has_denials or self.rights.locks.keep_sandbox
        unconfined = mode == "bypassPermissions" and not is_kept
        if unconfined or not for_command:
            return self.rights.facts(mode, sandboxed=False, read_only=self.read_only)
        if problem := self.shell.sandbox_problem():
            instead = "Falling back to acceptEdits" if mode == "sandbox" else "Nothing is confined"
            self._warn_once(f"{problem} {instead}: commands that run are outside any sandbox.")
        return self.rights.facts(mode, sandboxed=problem is None, read_only=self.read_only)

    def _remember(self, rules: tuple[str, ...]) -> None:
        """Allow these rules from now on, and in later sessions."""
        root = self.rights.root
        self.rights.add_approvals(rules)
        try:
            stored.save_approvals(root, [*stored.approvals(root), *rules])
        except ReinsError as error:
            self.log.append(Warned(f"{error} The approval holds for this session only."))

    def _warn_once(self, text: str) -> None:
        if text not in self.warned:
            self.warned.add(text)
            self.log.append(Warned(text))
