"""Helpers for the tests of the shell and the sandbox."""

import os
import shlex
import socket
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

from support.provider import MockProvider
from support.script import bash, say

UNCONFINED = ("--permission-mode", "bypassPermissions")
CANARY = "canary-7f3a-not-a-real-secret"


def run(reins, *steps, flags=(), **more):
    """A simulated model takes these steps. A string is a command. A function is called between
    two steps, as the user at work beside the agent, and returns the next step."""

    def reply(step):
        if callable(step):
            return lambda _: reply(step())
        return bash(step) if isinstance(step, str) else step

    flags = flags if "--check" in flags else ("--no-check", *flags)
    replies = [*map(reply, steps), say("Done.")]
    if not any(map(callable, steps)):
        return reins.task(replies, *flags, **more)
    with MockProvider("chat", replies) as mock:
        return reins.task(mock, *flags, **more)


def outputs(reins, *steps, **more):
    return run(reins, *steps, **more).results


def python(code):
    """A command that no rule can see into, so that only the sandbox stands in its way."""
    return f"python3 -ISc {shlex.quote(code)}"


def connect(address):
    """A command that prints what the server at this port or socket path says."""
    family, where = ("INET", ("127.0.0.1", address)) if type(address) is int else ("UNIX", address)
    return python(
        f"import socket; s = socket.socket(socket.AF_{family}); s.connect({where!r}); "
        "print(s.recv(99).decode())"
    )


def until(condition):
    return f"until {condition}; do sleep 0.02; done"


@contextmanager
def listener(path=None):
    """The test's own server, which says "hello". Gives its address and a list of its callers."""
    server = socket.socket(socket.AF_UNIX if path else socket.AF_INET)
    server.bind(str(path) if path else ("127.0.0.1", 0))
    server.listen()
    callers = []

    def serve():
        with suppress(OSError):
            while True:
                with server.accept()[0] as caller:
                    callers.append(caller)
                    caller.sendall(b"hello")

    threading.Thread(target=serve, daemon=True).start()
    with server:
        yield str(path) if path else server.getsockname()[1], callers
        server.shutdown(socket.SHUT_RDWR)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def processes_of(reins):
    """The ids of the live processes that have this test's home folder."""
    return processes_with(f"HOME={reins.home}")


def processes_with(variable):
    found = []
    for pid in filter(str.isdecimal, os.listdir("/proc")):
        with suppress(OSError):
            if os.fsencode(variable) + b"\0" in Path("/proc", pid, "environ").read_bytes():
                found.append(int(pid))
    return found
