"""A Harbor environment that needs no container. It is imported by Harbor's own Python.

Commands see this machine read-only, with the folders that Harbor writes to laid over it.
"""

import asyncio
import json
import os
import shutil
from pathlib import Path

from harbor.environments.base import BaseEnvironment, ExecResult

OWN = ("app", "installed-agent", "logs", "tests", "usr/local/bin", "tmp")


class Box(BaseEnvironment):
    @staticmethod
    def type():
        return "box"

    def _validate_definition(self):
        self.root = Path(os.environ["BOX_ROOT"])

    def _outside(self, path):
        return self.root / str(path).lstrip("/")

    async def start(self, force_build):
        for name in (*OWN, "logs/agent", "logs/verifier", "logs/artifacts"):
            self._outside(name).mkdir(parents=True, exist_ok=True)

    async def stop(self, delete):
        for name in ("app", "logs"):  # the install stays, to spare the next trial its time
            shutil.rmtree(self._outside(name))

    async def upload_file(self, source_path, target_path):
        shutil.copy(source_path, self._outside(target_path))

    async def upload_dir(self, source_dir, target_dir):
        shutil.copytree(source_dir, self._outside(target_dir), dirs_exist_ok=True)

    async def download_file(self, source_path, target_path):
        shutil.copy(self._outside(source_path), target_path)

    async def download_dir(self, source_dir, target_dir):
        shutil.copytree(self._outside(source_dir), target_dir, dirs_exist_ok=True)

    async def exec(self, command, cwd=None, env=None, timeout_sec=None, user=None):
        base = json.loads(os.environ["BOX_ENV"])
        mounts = []
        for name in set(os.listdir("/")) - {*OWN, "dev", "proc"}:
            mounts += ["--ro-bind-try", f"/{name}", f"/{name}"]
        for name in OWN:
            mounts += ["--bind", self._outside(name), f"/{name}"]
        for program in Path("/usr/local/bin").glob("python3*"):  # the only Python, on some machines
            mounts += ["--ro-bind-try", program, program]
        mounts += ["--bind", base["UV_CACHE_DIR"], base["UV_CACHE_DIR"]]
        process = await asyncio.create_subprocess_exec(
            *("bwrap", *mounts, "--dev", "/dev", "--proc", "/proc", "--die-with-parent"),
            *("--chdir", cwd or "/app", "bash", "-c", command),
            env=base | (self._merge_env(env) or {}),
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        out, err = await process.communicate()
        return ExecResult(stdout=out.decode(), stderr=err.decode(), return_code=process.returncode)
