"""The client of a launcher: the helper process that starts commands, inside a sandbox or not.

`launcher_main.py` is that process, and describes the protocol.
"""

import marshal
import os
import shutil
import socket
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from pathlib import Path

from msgspec import Struct

from reins.core.errors import ReinsError
from reins.core.text import shorten
from reins.workspace.programs import find_program

PYTHON = os.path.realpath(sys.executable)
NOT_STARTED = -1  # in place of an exit status; the output says why
# The program comes on stdin, so that a sandbox need not show where Reins is installed.
_RUN_STDIN = "import marshal, sys; exec(marshal.loads(sys.stdin.buffer.read(%d)))"


class LaunchError(ReinsError):
    """A command could not be started, and nothing of it ran."""


def find_bash(root: Path) -> str:
    if found := find_program("bash", root) or shutil.which("bash", path=os.defpath):
        return found
    raise LaunchError("Commands need bash, which is not on PATH. Install it.")


def _program() -> bytes:
    """The bytecode of `launcher_main.py`. To compile it would cost the launcher a megabyte."""
    loader = SourceFileLoader("launcher_main", str(Path(__file__).with_name("launcher_main.py")))
    return marshal.dumps(loader.get_code(loader.name))


class StartedCommand(Struct, frozen=True):
    """A running command. Whoever holds this closes its channel and both pipes."""

    launcher: "Launcher"
    channel: socket.socket  # gives the exit status
    output: int  # the pipe that carries stdout and stderr
    report: int  # the pipe that startup/prelude.bash reports on

    def end(self) -> None:
        """Have the launcher end the command, with everything that it started."""
        with suppress(OSError):
            self.channel.shutdown(socket.SHUT_WR)

    def status(self) -> int:
        """Wait for the exit status. If the launcher died, the command was killed with it: 137."""
        try:
            status, self.launcher.idle_after = map(int, self.channel.recv(32).split())
        except (OSError, ValueError):
            return 137
        return status


class Launcher:
    """Starts the process, under a `wrapper` such as bubblewrap, and waits until it is ready."""

    def __init__(
        self,
        env: Mapping[str, str],
        wrapper: Sequence[str] = (),
        spawned: threading.Event | None = None,  # set once the process exists, before it is ready
    ) -> None:
        self.env = dict(env)
        self.idle_after = 0  # the number of a command at whose end no process was left
        self._commands = 0
        self._control_lock = threading.Lock()
        program = _program()
        self._control, theirs = socket.socketpair()
        with theirs:
            try:
                self._process = subprocess.Popen(
                    [*wrapper, PYTHON, "-ISBc", _RUN_STDIN % len(program), str(theirs.fileno())],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.PIPE,
                    pass_fds=[theirs.fileno()],
                    cwd="/",
                    env=env,
                    start_new_session=True,  # Ctrl-C is for Reins to act on
                )
            except OSError as error:
                self._control.close()
                raise LaunchError(f"The shell could not start: {error}") from None
        assert self._process.stdin and self._process.stderr
        with suppress(BrokenPipeError), self._process.stdin as stdin:
            stdin.write(program)
        if spawned:
            spawned.set()
        with self._process.stderr as errors:
            if not self._control.recv(1):
                complaint = errors.read().decode(errors="replace")
                self.close()
                raise LaunchError(f"The shell could not start: {shorten(complaint, 300)}")

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def start(self, argv: Sequence[str], cwd: Path, env: Mapping[str, str]) -> StartedCommand:
        """Start a command, with `env` added to the launcher's variables. This does not wait."""
        request = marshal.dumps((list(argv), str(cwd), {**self.env, **env}))
        self._commands += 1
        channel, theirs = socket.socketpair()
        output, report = os.pipe(), os.pipe()
        try:
            socket.send_fds(self._control, [b"r"], [theirs.fileno(), output[1], report[1]])
            theirs.close()
            channel.sendall(len(request).to_bytes(4, "big") + request)
        except OSError:
            channel.close()
            os.close(output[0])
            os.close(report[0])
            raise LaunchError("The shell was ended from outside. Try again.") from None
        finally:
            theirs.close()
            os.close(output[1])
            os.close(report[1])
        return StartedCommand(self, channel, output[0], report[0])

    def busy(self) -> bool:
        """Whether any process that it started is alive."""
        return self.idle_after != self._commands and self._request(b"?")[0] == b"y"

    def servers(self) -> dict[int, int]:
        """The ports on which its background processes listen, each with its job's number or 0."""
        if self.idle_after == self._commands:
            return {}
        answer, theirs = os.pipe()
        with self._control_lock, suppress(OSError):
            socket.send_fds(self._control, [b"l"], [theirs])
        os.close(theirs)
        with open(answer) as lines:
            return {int(port): int(job) for port, job in map(str.split, lines)}

    def new_socket(self, family: int) -> socket.socket:
        """A TCP socket on the launcher's network."""
        _, fds = self._request(b"4" if family == socket.AF_INET else b"6")
        if not fds:
            raise OSError("the sandbox has no such network")
        os.set_inheritable(fds[0], False)
        return socket.socket(fileno=fds[0])

    def close(self) -> None:
        """End the launcher, and wait until all its processes have exited."""
        with self._control_lock, self._control:
            try:
                self._control.settimeout(5)
                self._control.shutdown(socket.SHUT_WR)
                self._control.recv(1)  # it hangs up by exiting
            except TimeoutError:
                self._process.kill()
            except OSError:
                pass  # it is gone already
        self._process.wait()

    def _request(self, letter: bytes) -> tuple[bytes, list[int]]:
        with self._control_lock, suppress(OSError):
            self._control.send(letter)
            return socket.recv_fds(self._control, 1, 1)[:2]
        return b"", []
