"""Notices the servers that commands leave running, and tells the user where they are."""

import asyncio
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from reins.core.errors import ReinsError

QUICK_SECONDS, SLOW_SECONDS = 0.2, 2.0  # between two looks
BUSY_SECONDS = 30  # for how long after a command the looks are quick

# A server's port -> its job's number (0 if a command left it behind), and its port on the host.
Servers = Mapping[int, tuple[int, int]]


def url(port: int) -> str:
    return f"http://localhost:{port}"


class ServerWatch:
    """Calls `find` again and again in a thread, and `tell` on the event loop for what is new."""

    def __init__(self, find: Callable[[], Servers], tell: Callable[[str], object]) -> None:
        self._find, self._tell = find, tell
        self._told: set[tuple[int, int]] = set()
        self._for_user: list[str] = []
        self._for_model: list[str] = []
        self._looking = threading.Lock()
        self._closed = False
        self._woken = threading.Event()
        self.expect()
        threading.Thread(target=self._watch, daemon=True).start()

    def expect(self) -> None:
        """Note that a command has run, so that a server may soon appear."""
        self._loop = asyncio.get_running_loop()
        self._quick_until = time.monotonic() + BUSY_SECONDS
        self._woken.set()

    def look(self) -> Servers:
        """Find the servers now. This blocks."""
        with self._looking:
            servers = {} if self._closed else self._find()
            for port, (job, on_host) in servers.items():
                if (port, on_host) not in self._told:
                    self._told.add((port, on_host))
                    self._announce(port, job, on_host)
            return servers

    def deliver(self) -> None:
        """Tell the user what was found. Call it on the event loop."""
        while self._for_user and not self._closed:
            with suppress(ReinsError):  # the log cannot be written, which the next event will say
                self._tell(self._for_user.pop(0))

    def take_notes(self) -> list[str]:
        """What the model should know, so that it gives the user the right address."""
        return [self._for_model.pop(0) for _ in range(len(self._for_model))]

    def close(self) -> None:
        with self._looking:
            self._closed = True
        self._woken.set()

    def _announce(self, port: int, job: int, on_host: int) -> None:
        text = f"{f'Job {job}' if job else 'A command'} is serving {url(on_host)}"
        if on_host != port:
            text += f" (its own port, {port}, is in use or reserved on this machine)"
            self._for_model.append(f"the user reaches port {port} at {url(on_host)}")
        self._for_user.append(text)
        with suppress(RuntimeError):  # that loop has ended, so the next command delivers it
            self._loop.call_soon_threadsafe(self.deliver)

    def _watch(self) -> None:
        while not self._closed:
            self._woken.clear()
            if time.monotonic() < self._quick_until:
                time.sleep(QUICK_SECONDS)
            else:
                self._woken.wait(SLOW_SECONDS)
            with suppress(ReinsError, OSError):
                self.look()
