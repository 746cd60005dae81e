"""The sandbox, which limits what a command can read, write and connect to.

The network, the temp folder and the package caches last for the whole session, while the mounts
follow each command's `Confinement`. Start with `Sandbox` below. `layout.py` plans the mounts,
`bubblewrap.py` (Linux) and `seatbelt.py` (macOS) enforce them, and `probe.py` tests that they do.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from reins.core.lazy import LazyModule
from reins.workspace.confinement import Confinement
from reins.workspace.launcher import Launcher, LaunchError, find_bash

# None of these is needed before the first request has been sent.
if TYPE_CHECKING:
    from reins.workspace.sandbox import (
        bubblewrap,
        cleanup,
        layout,
        network,
        probe,
        protected,
        repository,
        seatbelt,
        throwaway,
    )
    from reins.workspace.sandbox import instance as instances
    from reins.workspace.sandbox.backend import Backend
else:
    instances = LazyModule("reins.workspace.sandbox.instance")
    layout = LazyModule("reins.workspace.sandbox.layout")
    probe = LazyModule("reins.workspace.sandbox.probe")
    protected = LazyModule("reins.workspace.sandbox.protected")
    repository = LazyModule("reins.workspace.sandbox.repository")
    bubblewrap = LazyModule("reins.workspace.sandbox.bubblewrap")
    cleanup = LazyModule("reins.workspace.sandbox.cleanup")
    throwaway = LazyModule("reins.workspace.sandbox.throwaway")
    network = LazyModule("reins.workspace.sandbox.network")
    seatbelt = LazyModule("reins.workspace.sandbox.seatbelt")

MAX_OVERLAY_MOUNTS = 1_000  # the time to make mounts grows with the square of their number


class Sandbox:
    """One session's sandbox. It keeps an `Instance` running for each confinement in use."""

    def __init__(
        self,
        root: Path,
        files: Path,
        env: Mapping[str, str],
        ports: Sequence[int],
        layered: Sequence[str] = (),
    ) -> None:
        self._root, self._files, self._env, self._ports = root, files, env, list(ports)
        self._layered = layered
        self._scratch = Path(os.path.realpath(files / "sandbox"))
        self._setting_up, self._probing = threading.Lock(), threading.Lock()
        self.spawned = threading.Event()  # the first launcher has been started, or has failed
        self._backend: Backend | None = None
        self._problem: str | None = None  # None until the probe has run; empty if it passed
        self._instances: list[instances.Instance] = []
        self._network: network.Network | None = None

    def problem(self) -> str | None:
        """Return why commands cannot be confined here, or None. The first call runs the probe."""
        with self._probing:
            if self._problem is None:
                try:
                    probe.probe(self._get_backend(), self._scratch / "probe", find_bash(self._root))
                    self._problem = ""
                except (LaunchError, OSError, subprocess.TimeoutExpired) as error:
                    self._problem = f"The sandbox cannot work here: {error}"
            return self._problem or None

    def can_overlay(self, overlays: Sequence[tuple[str | None, str]]) -> bool:
        """Whether these overlays (see `Confinement`) can be mounted here, in reasonable time."""
        if sys.platform != "linux" or self.problem():
            return False
        entries = sum(len(os.listdir(folder)) for folder in layout.folders_to_rebuild(overlays))
        return entries + len(overlays) <= MAX_OVERLAY_MOUNTS or self._can_layer()

    def find_launcher(self, confinement: Confinement) -> Launcher | None:
        """Return the launcher of a running instance that fits this confinement, if there is one."""
        for instance in self._instances[::-1]:
            if instance.fits(confinement):
                return instance.launcher
        return None

    def mounts(self, launcher: Launcher) -> "layout.Layout":
        """Return what the commands of this launcher find at each path."""
        return next(each.layout for each in self._instances if each.launcher is launcher)

    def open(self, confinement: Confinement) -> Launcher:
        """Start an instance for this confinement, and return its launcher. This blocks.

        The probe may run meanwhile, but it must pass before the launcher is handed out.
        """
        if self._problem:
            raise LaunchError(self._problem)
        backend = self._get_backend()
        attributes = self._scratch.with_name("git-attributes")
        for_git = repository.keep_out_of_diffs(confinement, str(self._root), attributes, self._env)
        instance = self._start_instance(backend, confinement, {**self._env, **for_git})
        try:
            if problem := self.problem():
                raise LaunchError(problem)
            while self._ports and self._is_isolated(confinement):
                self._get_network().forward(self._ports[0])
                del self._ports[0]
            if gate := confinement.gate:
                instance.launcher.env |= self._get_network().proxy_variables(gate, self._has_gate)
        except BaseException:
            instance.close()
            raise
        self._instances.append(instance)
        return instance.launcher

    def forward(self, port: int) -> bool:
        """Join a port with the host's. True if the host has the server. This blocks."""
        if problem := self.problem():
            raise LaunchError(problem)
        if not self._get_backend().own_loopback:
            raise LaunchError("Commands share this machine's ports here, so none needs forwarding.")
        return self._get_network().forward(port)

    def servers(self, publish: bool) -> dict[int, tuple[int, int]]:
        """Find the background servers that the host can reach: port -> (job, port on the host).

        With `publish`, first let it reach those on the sandbox's own network. This blocks.
        """
        found: dict[int, tuple[int, int]] = {}
        isolated: dict[int, int] = {}
        for instance in self._instances[:]:
            ports = instance.launcher.servers()
            if self._is_isolated(instance.confinement):
                isolated |= ports
            else:
                found |= {port: (job, port) for port, job in ports.items()}
        if self._network or (publish and isolated):
            on_host = self._get_network().publish(isolated if publish else ())
            found |= {
                port: (job, on_host[port]) for port, job in isolated.items() if port in on_host
            }
        return found

    def may_be_busy(self) -> bool:
        """Whether a process was alive at the last `quarantine`. This asks nobody."""
        return any(instance.active for instance in self._instances)

    def activate(self, launcher: Launcher) -> None:
        """Note that a command is about to start in this launcher, and close idle instances."""
        for instance in self._instances[:]:
            if instance.launcher is launcher:
                instance.used = instance.active = True
            elif not instance.active:
                self._instances.remove(instance)
                instance.close()

    def busy(self) -> bool:
        """Whether any sandboxed process is still alive."""
        return bool(self.job_limits())

    def job_limits(self) -> list[Confinement]:
        """The confinements in which a process is still alive."""
        busy = (each for each in self._instances[:] if each.active and each.launcher.busy())
        return [instance.confinement for instance in busy]

    def quarantine(self) -> list[str]:
        """Move aside what commands created at protected paths, and return a warning for each."""
        notes = []
        for instance in self._instances[:]:
            if instance.active:
                instance.active = instance.launcher.busy()
                notes += protected.quarantine(instance.watched, self._files / "set-aside")
        return notes

    def host_path(self, path: Path) -> Path:
        """Translate a path as commands see it to the host's: their /tmp is a private folder."""
        name = os.path.normpath(path)
        if (
            self._instances
            and path.is_absolute()
            and layout.is_temp(self._instances[-1].layout, name)
        ):
            private = Path(f"{self._scratch}{name}")
            if os.path.lexists(private) or not os.path.lexists(path):
                return private
        return path

    def end_processes(self) -> list[str]:
        """End every sandboxed process, and return the warnings of a last `quarantine`."""
        for instance in self._instances:
            instance.close()
        notes = self.quarantine()
        self._instances.clear()
        return notes

    def close(self) -> None:
        """End every sandboxed process, and delete the private temp folders and cache layers."""
        self.end_processes()
        if self._network:
            self._network.close()
        with self._probing, self._setting_up:
            if self._backend:
                self._backend.close()
            cleanup.remove_tree(self._scratch)
            self._backend = self._network = None
            self._problem = "The session is closed."

    def _is_isolated(self, confinement: Confinement) -> bool:
        return bool(self._backend and self._backend.own_loopback and not confinement.network)

    def _has_gate(self) -> bool:
        """Whether a process is alive that may use the proxy. One in plan mode may not."""
        return any(limits.gate for limits in self.job_limits())

    def _get_network(self) -> "network.Network":
        backend = self._get_backend()
        with self._setting_up:
            self._network = self._network or network.Network(backend, self._env)
            return self._network

    def _start_instance(
        self, backend: "Backend", confinement: Confinement, env: Mapping[str, str]
    ) -> "instances.Instance":
        """Start an instance: with throwaway layers, if they are asked for and can be had."""
        if confinement.throwaway:
            try:
                instance = instances.Instance(backend, confinement, env, self.spawned)
                throwaway.mark_as_used(confinement.throwaway)
                return instance
            except (LaunchError, OSError):
                if confinement.kept:
                    raise
        without_layers = replace(confinement, throwaway="")
        instance = instances.Instance(backend, without_layers, env, self.spawned)
        instance.confinement = confinement
        return instance

    def _can_layer(self) -> bool:
        """Whether the workspace can be put behind a throwaway layer. This tries it."""
        trial = Confinement(writable=(str(self._root),), throwaway=str(self._scratch / "trial"))
        try:
            instances.Instance(self._get_backend(), trial, self._env).close()
        except (LaunchError, OSError):
            return False
        return True

    def _get_backend(self) -> "Backend":
        with self._setting_up:
            if self._backend is None:
                cleanup.remove_tree(self._scratch)  # left by a run that was killed
                self._scratch.mkdir(mode=0o700, parents=True, exist_ok=True)
                if sys.platform == "darwin":
                    self._backend = seatbelt.Seatbelt(self._scratch, self._env)
                else:
                    self._backend = bubblewrap.Bubblewrap(
                        self._root, self._scratch, self._env, self._layered
                    )
            return self._backend
