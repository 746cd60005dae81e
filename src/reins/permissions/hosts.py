"""Judges each connection that a sandboxed command asks the proxy for, and asks the user.

The proxy calls from its own threads. A question is put on the event loop, while the connection
waits, so that a yes costs the model no turn.
"""

import asyncio
import os
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import CancelledError, Future
from contextlib import asynccontextmanager, suppress
from threading import Lock

from urllib3.util import Url, parse_url

from reins.core.actions import Decision
from reins.core.policy.hosts import REGISTRIES, Host, names_address, parse_host
from reins.core.policy.rules import Effect, Rule
from reins.models.network import proxy_for
from reins.workspace.registries import registry_hosts

MAX_QUESTIONS = 8  # for one command
MAX_REFUSALS = 8  # in one result

Ask = Callable[[Decision], Awaitable[Decision]]


class HostGate:
    """The `Gate` of one session. `rules` gives the rules in force, which "always" adds to."""

    def __init__(self, rules: Callable[[], tuple[Rule, ...]]) -> None:
        self._rules = rules
        self._registries = registry_hosts(os.environ)  # now, before any command has run
        self._refusals: deque[str] = deque(maxlen=100)
        self._lock = Lock()
        self._ask: Callable[[Host], Future[Decision]] | None = None
        self._answers: dict[Host, Future[Decision]] = {}  # for the command that is running
        self._granted: set[Host] = set()  # by a "yes, once"

    def allowed(self) -> list[Host]:
        return [*self._patterns("allow"), *self._granted]

    def refusal(self, target: Host) -> str | None:
        if self._matches("deny", target):
            return self._refuse(target, "a deny rule names it.")
        must_ask = self._matches("ask", target)
        allowed = self._granted if must_ask else self.allowed()
        if any(pattern.covers(target) for pattern in allowed):
            return None
        with self._lock:
            if self._ask and target not in self._answers and len(self._answers) < MAX_QUESTIONS:
                self._answers[target] = self._ask(target)
            answer = self._answers.get(target)
        with suppress(CancelledError):
            if answer and not answer.exception():
                if answer.result().effect == "allow":
                    return None
                return self._refuse(target, answer.result().reason)
        if must_ask:
            return self._refuse(target, "an ask rule names it, and nobody was there to ask.")
        how = f'The user can allow it with --allow-host {target}, or approve access "network".'
        return self._refuse(target, f"it is not an allowed host. {how}")

    def local_refusal(self, target: Host, address: str) -> str | None:
        local = Host(address, target.port)
        if names_address(self.allowed(), target, address) and not self._matches("deny", local):
            return None
        how = f"The user can allow that with --allow-host {local}."
        return self._refuse(target, f"it leads to {address}, which is local to this machine. {how}")

    def upstream(self, scheme: str, target: Host) -> Url | None:
        proxy = proxy_for(f"{scheme}://{Host(target.name)}:{target.port}")
        return parse_url(proxy) if proxy else None

    def take_refusals(self) -> list[str]:
        taken = [self._refusals.popleft() for _ in range(len(self._refusals))]
        return list(dict.fromkeys(taken))[:MAX_REFUSALS]

    @asynccontextmanager
    async def asking(self, ask: Ask) -> AsyncIterator[list[str]]:
        """Put unknown hosts to the user while one command runs. Yields notes for the model.

        If the command gives up before the answer comes, a yes holds for the next command.
        """
        loop = asyncio.get_running_loop()
        notes: list[str] = []
        if self._ask:  # for a command that runs beside this one
            yield notes
            return

        async def put(target: Host) -> Decision:
            reason = f"A command wants to connect to {target}, which is not an allowed host."
            asked = Decision("ask", "network", reason, suggestion=(f"Host({target})",))
            if self._matches("ask", target):  # no saved rule would beat that one
                asked = Decision("ask", "network", f"A command wants to connect to {target}.")
            if (decision := await ask(asked)).effect == "allow":
                self._granted = self._granted | {target}
                notes.append(f"the user allowed {target}")
            return decision

        self._ask = lambda target: asyncio.run_coroutine_threadsafe(put(target), loop)
        in_time = None
        try:
            yield notes
            with self._lock:
                self._ask = None
            in_time = self._granted
            for target, answer in self._answers.items():
                was_late = not answer.done()
                decision = await asyncio.wrap_future(answer)
                if was_late and decision.effect == "allow":
                    notes.append(f"the command ended before {target} was allowed; run it again")
                elif was_late:
                    notes.append(f"{target} is refused. {decision.reason}")
        finally:
            with self._lock:
                self._ask, answers, self._answers = None, self._answers, {}
            for answer in answers.values():
                answer.cancel()
            self._granted = set() if in_time is None else self._granted - in_time

    def _matches(self, effect: Effect, target: Host) -> bool:
        return any(pattern.covers(target) for pattern in self._patterns(effect))

    def _patterns(self, effect: Effect) -> list[Host]:
        patterns = []
        for rule in self._rules():
            if rule.tool == "Host" and rule.effect == effect:
                if rule.specifier == REGISTRIES:
                    patterns += self._registries
                elif pattern := parse_host(rule.specifier or "*"):
                    patterns.append(pattern)
        return patterns

    def _refuse(self, target: Host, why: str) -> str:
        self._refusals.append(text := f"The sandbox refused a connection to {target}: {why}")
        return text
