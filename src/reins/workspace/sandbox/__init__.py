"""Confines commands. The network, the temp folder and the caches last for the whole session,
while the mounts follow each command's `Confinement`."""

import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from reins.workspace.confinement import Confinement
from reins.workspace.launcher import Launcher, LaunchError, find_bash
from reins.workspace.sandbox import layout, planted, repository
from reins.workspace.sandbox.backend import Backend
from reins.workspace.sandbox.cell import Cell
from reins.workspace.sandbox.probe import probe

if TYPE_CHECKING:
    from reins.workspace.sandbox.forward import Forwarding

MAX_OVERLAY_MOUNTS = 1_000  # the time to make mounts grows with the square of their number


class Sandbox:
    def __init__(
        self, root: Path, files: Path, env: Mapping[str, str], forward: Sequence[int]
    ) -> None:
        self._root, self._files, self._env, self._ports = root, files, env, forward
        self._scratch = Path(os.path.realpath(files / "sandbox"))
        self._setting_up, self._probing = threading.Lock(), threading.Lock()
        self._backend: Backend | None = None
        self._problem: str | None = None  # None until the probe has run; empty if it passed
        self._cells: list[Cell] = []
        self._forwarding: Forwarding | None = None

    def problem(self) -> str | None:
        """Why commands cannot be confined here; None once a probe has passed."""
        with self._probing:
            if self._problem is None:
                try:
                    probe(self._set_up(), self._scratch / "probe", find_bash(self._root))
                    self._problem = ""
                except (LaunchError, OSError, subprocess.TimeoutExpired) as error:
                    self._problem = f"The sandbox cannot work here: {error}"
            return self._problem or None

    def can_overlay(self, overlays: Sequence[tuple[str | None, str]]) -> bool:
        if sys.platform != "linux" or self.problem():
            return False
        entries = sum(len(os.listdir(folder)) for folder in layout.folders_to_rebuild(overlays))
        return entries + len(overlays) <= MAX_OVERLAY_MOUNTS

    def ready(self, limits: Confinement) -> Launcher | None:
        return next((cell.launcher for cell in self._cells[::-1] if cell.fits(limits)), None)

    def open(self, limits: Confinement) -> Launcher:
        """Blocks while a sandbox starts. The probe may run meanwhile, but must pass first."""
        if self._problem:
            raise LaunchError(self._problem)
        backend = self._set_up()
        attributes = self._scratch.with_name("git-attributes")
        for_git = repository.keep_out_of_diffs(limits, str(self._root), attributes, self._env)
        cell = Cell(backend, limits, {**self._env, **for_git})
        try:
            if problem := self.problem():
                raise LaunchError(problem)
            if self._ports and backend.own_loopback and not (limits.network or self._forwarding):
                from reins.workspace.sandbox.forward import Forwarding

                self._forwarding = Forwarding(self._ports, Launcher(self._env, backend.enter()))
        except BaseException:
            cell.close()
            raise
        self._cells.append(cell)
        return cell.launcher

    def use(self, launcher: Launcher) -> None:
        """A command is about to start there. Sandboxes that have done their work make way."""
        for cell in self._cells[:]:
            if cell.launcher is launcher:
                cell.used = cell.active = True
            elif not cell.active:
                self._cells.remove(cell)
                cell.close()

    def busy(self) -> bool:
        return any(cell.active and cell.launcher.busy() for cell in self._cells[:])

    def sweep(self) -> list[str]:
        """Undo what was planted at protected paths, and return a sentence about each."""
        notes = []
        for cell in self._cells[:]:
            if cell.active:
                cell.active = cell.launcher.busy()
                notes += planted.sweep(cell.watched, self._files / "set-aside")
        return notes

    def host_path(self, path: Path) -> Path:
        name = os.path.normpath(path)
        if self._cells and path.is_absolute() and layout.is_temp(self._cells[-1].layout, name):
            private = Path(f"{self._scratch}{name}")
            if os.path.lexists(private) or not os.path.lexists(path):
                return private
        return path

    def close(self) -> None:
        for cell in self._cells:
            cell.close()
        self.sweep()
        self._cells.clear()
        if self._forwarding:
            self._forwarding.close()
        with self._probing, self._setting_up:
            if self._backend:
                self._backend.close()
            _remove(self._scratch)
            self._backend = self._forwarding = None
            self._problem = "The session is closed."

    def _set_up(self) -> Backend:
        with self._setting_up:
            if self._backend is None:
                _remove(self._scratch)  # left by a run that was killed
                self._scratch.mkdir(mode=0o700, parents=True, exist_ok=True)
                if sys.platform == "darwin":
                    from reins.workspace.sandbox.seatbelt import Seatbelt

                    self._backend = Seatbelt(self._scratch)
                else:
                    from reins.workspace.sandbox.bubblewrap import Bubblewrap

                    self._backend = Bubblewrap(self._root, self._scratch, self._env)
            return self._backend


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    # Go's cache and the layers' work folders are made without write permission.
    for parent, names, _ in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            with suppress(OSError):
                if not path.is_symlink():
                    path.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)
