"""Runs commands for one session. Each gets a fresh bash, started by a long-lived launcher."""

import asyncio
import itertools
import os
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from reins.core.errors import ReinsError
from reins.core.lazy import LazyModule
from reins.workspace import environment
from reins.workspace.command import Command, follow_job
from reins.workspace.confinement import Confinement
from reins.workspace.launcher import NOT_STARTED, Launcher, LaunchError, StartedCommand, find_bash
from reins.workspace.output import Output
from reins.workspace.sandbox import Sandbox

if TYPE_CHECKING:
    from reins.workspace import activation, servers
    from reins.workspace.sandbox import hints
    from reins.workspace.sandbox.layout import Layout
else:
    activation = LazyModule("reins.workspace.activation")
    hints = LazyModule("reins.workspace.sandbox.hints")
    servers = LazyModule("reins.workspace.servers")

MAX_ARGUMENT_CHARS = 30_000  # Linux takes at most 128 KB in one argument
MAX_HEAD_START = 0.03  # seconds


class CommandResult(Struct, frozen=True):
    """The result of a command that ran in the foreground."""

    exit_code: int | None  # None: it ran out of time
    output: str  # stdout and stderr together, capped to a head and a longer tail
    output_file: Path | None = None  # the whole of it, if it was capped
    stages: tuple[int, ...] = ()  # the status of each stage of the last pipeline, if known
    failed_pipe: tuple[int, ...] = ()  # those of a pipeline whose last stage hid a failure
    notes: tuple[str, ...] = ()  # for the model
    warnings: tuple[str, ...] = ()  # for the model and the user
    refusals: tuple[str, ...] = ()  # of connections; for both too


class Job(Struct):
    """A command that was started in the background."""

    number: int
    command: str
    output_file: Path
    started: StartedCommand
    warnings: tuple[str, ...] = ()
    exit_code: int | None = None  # None: it is running


class Shell:
    """One session's shell. No process starts until it is first needed.

    `run` and `start` raise `LaunchError` if the command could not be started.
    """

    def __init__(
        self,
        root: Path,
        files: Path,
        pass_env: Sequence[str] = (),
        forward: Sequence[int] = (),
        layered: Sequence[str] = (),  # folders that get a layer, as the package caches do
        on_server: Callable[[str], object] | None = None,  # is told of each; None: nobody looks
        auto_forward: bool = False,  # the host may reach the servers that commands leave running
        variables: Mapping[str, str] = {},  # on top of Reins's own, and likewise without secrets
    ) -> None:
        self.root = root
        self.cwd = root  # where the model's last command ended
        self._files = files  # for output that is kept; made when first needed
        self.variables, self._pass_env = dict(variables), pass_env
        self._env = environment.for_workspace(root, pass_env, variables)
        self._added: dict[str, str] = {}  # to `_env`, perhaps after a launcher had started
        self._sandbox = Sandbox(root, files, self._env, forward, layered)
        self._unconfined: Launcher | None = None
        self._outside: Launcher | None = None  # that one, while an attempt is kept apart
        self._bash: str | None = None
        self._activation: activation.Activation | None = None
        self._starting = threading.Lock()
        self._closed = False
        self.jobs: dict[int, Job] = {}
        self._job_numbers = itertools.count(1)
        self._on_server, self._auto_forward = on_server, auto_forward
        self._watch: servers.ServerWatch | None = None

    def add_variables(self, variables: Mapping[str, str]) -> None:
        """Give every later command these too, except the secret ones."""
        self.variables |= variables
        env = environment.for_workspace(self.root, self._pass_env, self.variables)
        self._added |= {name: env[name] for name in variables if name in env}
        self._env |= self._added
        self._activation = None

    def sandbox_problem(self) -> str | None:
        """Why commands cannot be confined here, with the fix; None once a probe has passed."""
        return self._sandbox.problem()

    def warm(self, get_confinement: Callable[[], Confinement | None]) -> None:
        """Start, in threads, the launcher and the probe that such a command will need.

        A failure is passed over here. The first command meets it again, and reports it.
        """

        def launch(confinement: Confinement | None) -> None:
            with suppress(ReinsError, OSError):
                self._get_launcher(confinement)
            self._sandbox.spawned.set()

        loop = asyncio.get_running_loop()
        with suppress(ReinsError, OSError):
            confinement = get_confinement()
            if not self._find_launcher(confinement):
                loop.run_in_executor(None, launch, confinement)
                if confinement:
                    # The launcher is slowest to get ready, so until its process has started, no
                    # other preparation competes with it for the interpreter.
                    self._sandbox.spawned.wait(MAX_HEAD_START)
                    loop.run_in_executor(None, self.sandbox_problem)

    def prepare(self) -> None:
        """Load the shell parser and find the project's environment, once. This runs nothing."""
        if self._activation is None:
            self._get_activation().variables("make test", None, self.cwd, {})

    def jobs_running(self) -> bool:
        """Whether anything that an earlier command started is still alive."""
        return self._sandbox.busy() or bool(self._unconfined and self._unconfined.busy())

    def job_limits(self) -> list[Confinement]:
        """The confinements in which such a process is alive."""
        return self._sandbox.job_limits()

    def quarantine(self) -> list[str]:
        """Move aside what has appeared at protected paths, and return a warning for each."""
        return self._sandbox.quarantine()

    def can_overlay(self, overlays: Sequence[tuple[str | None, str]]) -> bool:
        """Whether a `Confinement` with these overlays can be had here."""
        return self._sandbox.can_overlay(overlays)

    def can_keep_apart(self, confinement: Confinement) -> bool:
        """Whether the layers of a `Confinement` with `kept` can be had here. This starts them."""
        try:
            return sys.platform == "linux" and self._get_launcher(confinement).alive
        except (LaunchError, OSError):
            return False

    def mounts(self, confinement: Confinement) -> "Layout":
        """What a command with this confinement finds at each path. This starts its sandbox."""
        return self._sandbox.mounts(self._get_launcher(confinement))

    def start_unconfined(self) -> None:
        """Start the launcher for unconfined commands now. If that fails, a command will say so."""
        with suppress(LaunchError):
            self._get_launcher(None)

    def set_apart(self, is_apart: bool) -> list[str]:
        """End the processes that see other files than commands now will. Returns warnings."""
        with self._starting:
            if is_apart:
                self._outside, self._unconfined = self._unconfined, None
            else:
                if self._unconfined:
                    self._unconfined.close()
                self._outside, self._unconfined = None, self._outside
            return self._sandbox.end_processes()

    def host_path(self, path: Path) -> Path:
        """Translate a path as confined commands see it to the host's: their /tmp is private."""
        return self._sandbox.host_path(path)

    async def run(
        self,
        command: str,
        confinement: Confinement | None,  # None: unconfined
        *,
        timeout: float,
        cwd: Path | None = None,  # None: start in `self.cwd`, and move it as the command does
        on_output: Callable[[str], None] | None = None,
        on_start: Callable[[], None] = lambda: None,
        variables: Mapping[str, str] = {},  # for this command alone
    ) -> CommandResult:
        """Run a command and wait for it. Cancelling this ends its whole process group."""
        began_in = self.cwd
        started, warnings = await self._start(command, confinement, cwd or began_in, variables)
        notes: list[str] = []
        output = Output(self._files)
        running = Command(started, output, on_output, lambda job: notes.append(self.stop_job(job)))
        on_start()
        try:
            exit_code = await running.finish(timeout)
        finally:
            warnings += self._sandbox.quarantine()
        if exit_code == NOT_STARTED:
            # Most likely its folder is gone. To run it elsewhere could do harm: think of `rm -r *`.
            if cwd is None:
                self.cwd = self.root
            raise LaunchError(f"{output.excerpt().strip()}. The shell is now in {self.cwd}.")
        refusals = confinement.gate.take_refusals() if confinement and confinement.gate else []
        if cwd is None and self._sandbox.may_be_busy() and (watch := self._watch_servers()):
            await self.find_servers()
            notes += watch.take_notes()
        ended_in = Path(running.report.get("d", ""))
        # One that did not move must not undo the `cd` of a command that ran beside it.
        if cwd is None and ended_in.is_absolute() and ended_in != began_in:
            self.cwd = ended_in
        stages = _parse_statuses(running.report.get("s", ""))
        earlier = _parse_statuses(running.report.get("f", ""))
        failed = next(filter(_hides_failure, (stages, earlier)), ())
        return CommandResult(
            exit_code,
            output.excerpt(),
            output.path,
            stages,
            failed,
            tuple(notes),
            tuple(warnings),
            tuple(refusals),
        )

    async def start(self, command: str, confinement: Confinement | None) -> Job:
        """Run a command in the background, until it ends, is stopped or the shell closes."""
        output = Output(self._files)
        try:
            path = output.open_file()
        except OSError as error:
            raise LaunchError(f"There is nowhere to keep the job's output: {error}") from None
        number = next(self._job_numbers)
        variables = {"REINS_JOB": str(number)}
        started, warnings = await self._start(command, confinement, self.cwd, variables)
        job = self.jobs[number] = Job(number, command, path, started, tuple(warnings))

        def on_end(exit_code: int) -> str:
            job.exit_code = exit_code
            notes = [f"the job ended with exit code {exit_code}"]
            failure = hints.Failure(command, output.excerpt(), (exit_code,))
            if 0 < exit_code < 128 and (hint := self.hint(failure, confinement)):
                notes.append(hint.for_command)
            return "".join(f"\n[{note}]" for note in notes) + "\n"

        threading.Thread(target=follow_job, args=[started, output, on_end], daemon=True).start()
        self._watch_servers()
        return job

    def stop_job(self, number: str) -> str:
        """End a job, and say what came of that."""
        jobs = {str(each): job for each, job in self.jobs.items()}
        if number in jobs:
            jobs[number].started.end()
            return f"job {number} is stopped"
        return f"there is no job {number!r}; the jobs are: {', '.join(jobs) or 'none'}"

    async def find_servers(self) -> "servers.Servers":
        """The servers that commands have left running, and that the user can reach."""
        if self._watch is None:
            return {}
        found = await asyncio.to_thread(self._watch.look)
        self._watch.deliver()
        return found

    async def forward(self, port: int) -> bool:
        """Join a port with the host's from now on. True if it is the host that listens there."""
        return await asyncio.to_thread(self._sandbox.forward, port)

    def hint(
        self, failure: "hints.Failure", confinement: Confinement | None
    ) -> "hints.Hint | None":
        """Advice, if a command failed for want of what Reins keeps from it."""
        secret = environment.secret_names(os.environ, ())
        return hints.hint_for(failure, confinement, [n for n in secret if n not in self._env])

    async def close(self) -> None:
        """End every process that was started."""
        if self._watch:
            self._watch.close()
        with self._starting:
            self._closed = True
            if self._unconfined:
                self._unconfined.close()
                self._unconfined = None
            self._sandbox.close()

    async def _start(
        self, command: str, confinement: Confinement | None, cwd: Path, variables: Mapping[str, str]
    ) -> tuple[StartedCommand, list[str]]:
        argv = self._argv(command)
        warnings = self._sandbox.quarantine()
        launcher = self._find_launcher(confinement)
        if launcher is None:
            launcher = await asyncio.to_thread(self._get_launcher, confinement)
        if not launcher.alive:  # it was closed as idle while this command waited
            launcher = self._get_launcher(confinement)
        self._sandbox.activate(launcher)
        # Without SHELL, bash would start by looking the user up.
        env = self._added | {"PWD": str(cwd), "SHELL": self._env.get("SHELL", argv[0]), **variables}
        env |= self._get_activation().variables(command, confinement, cwd, variables)
        return launcher.start(argv, cwd, env), warnings

    def _get_activation(self) -> "activation.Activation":
        self._activation = self._activation or activation.Activation(self.root, self._env)
        return self._activation

    def _argv(self, command: str) -> list[str]:
        """Return the bash command line. A long command is split over several arguments."""
        self._bash = self._bash or find_bash(self.root)
        if "\0" in command:
            raise LaunchError("A command cannot hold a NUL character. Write it as $'\\0'.")
        if len(command) <= MAX_ARGUMENT_CHARS:
            return [self._bash, "-c", "--", command, "bash"]
        pieces = [
            command[at : at + MAX_ARGUMENT_CHARS]
            for at in range(0, len(command), MAX_ARGUMENT_CHARS)
        ]
        # The `|` makes the prelude watch for pipes.
        return [self._bash, "-c", 'eval "set --; $(printf %s "$@")" # |', "bash", *pieces]

    def _find_launcher(self, confinement: Confinement | None) -> Launcher | None:
        if confinement:
            return self._sandbox.find_launcher(confinement)
        if self._unconfined and self._unconfined.alive:
            return self._unconfined
        return None

    def _get_launcher(self, confinement: Confinement | None) -> Launcher:
        """Return a launcher for this confinement. If one must be started, this blocks."""
        with self._starting:
            if self._closed:  # a thread may get here late
                raise LaunchError("The session is closed.")
            if ready := self._find_launcher(confinement):
                return ready
            if confinement:
                return self._sandbox.open(confinement)
            self._unconfined = Launcher(self._env)
            return self._unconfined

    def _watch_servers(self) -> "servers.ServerWatch | None":
        if self._watch:
            self._watch.expect()
        elif self._on_server:
            self._watch = servers.ServerWatch(self._list_servers, self._on_server)
        return self._watch

    def _list_servers(self) -> "servers.Servers":
        outside = self._unconfined
        ports = outside.servers() if outside and outside.busy() else {}
        unconfined = {port: (job, port) for port, job in ports.items()}
        return unconfined | self._sandbox.servers(self._auto_forward)


def _parse_statuses(text: str) -> tuple[int, ...]:
    return tuple(int(word) for word in text.split() if word.isdecimal() and len(word) < 4)


def _hides_failure(stages: tuple[int, ...]) -> bool:
    return any(status not in (0, 141) for status in stages[:-1])  # 141: its reader had enough
