"""Run one agent on one workload against the mock, and measure its processes (Linux only)."""

from __future__ import annotations

import os
import resource
import select
import shlex
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from ctypes import CDLL
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from string import Template

import sandbox
from agents import Agent
from prompts import Prompt, tool_names, tools_of
from support.provider import MockProvider, Received
from support.script import say
from workloads import TEST, TURN_LIMIT, Workload

TIMEOUT_S = 300.0
SAMPLE_S = 0.01
_PR_SET_CHILD_SUBREAPER = 36
_PF_FORKNOEXEC = 0x40


@dataclass
class Run:
    spawned: float
    wall_s: float
    cpu_s: float  # user + system, of the agent and everything it started
    exit_code: int | None  # None: killed at the timeout
    peak_rss: int  # bytes, summed over the process tree; 0 unless sampled
    requests: list[Received]
    main: list[Received]  # those that offer the shell tool, unlike a request for a title
    stdout: str
    stderr: str
    source: bytes  # split.py afterwards

    @cached_property
    def prompts(self) -> list[Prompt]:
        return [Prompt.of(request.json) for request in self.main]

    def tool_results(self) -> list[str]:
        """Every tool result the model had been shown by the end."""
        return self.prompts[-1].tool_results() if self.main else []

    def save(self, stem: Path) -> None:
        stem.parent.mkdir(parents=True, exist_ok=True)
        stem.with_suffix(".stdout").write_text(self.stdout)
        stem.with_suffix(".stderr").write_text(self.stderr)
        stem.with_suffix(".requests.jsonl").write_bytes(b"\n".join(r.body for r in self.requests))


def _descendants() -> dict[int, int]:
    """The resident bytes of every process started from this one, by pid."""
    children: dict[int, list[tuple[int, int]]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError):
            fields = Path("/proc", name, "stat").read_bytes().rpartition(b")")[2].split()
            # Between fork and exec a child shows its parent's memory: don't count that twice.
            pages = 0 if int(fields[6]) & _PF_FORKNOEXEC else int(fields[21])
            children.setdefault(int(fields[1]), []).append((int(name), pages))
    found, queue = {}, [os.getpid()]
    while queue:
        for pid, pages in children.get(queue.pop(), []):
            found[pid] = pages * resource.getpagesize()
            queue.append(pid)
    return found


def _end_leftovers() -> None:
    while pids := _descendants():
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        with suppress(ChildProcessError):
            os.wait()


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _wait(process: subprocess.Popen[bytes], sample_rss: bool) -> tuple[int | None, int]:
    """Wait for the exit code, and return it with the peak RSS."""
    deadline, peak = time.monotonic() + TIMEOUT_S, 0
    exited = os.pidfd_open(process.pid)
    try:
        while not select.select([exited], [], [], SAMPLE_S if sample_rss else TIMEOUT_S)[0]:
            if time.monotonic() >= deadline:
                process.kill()
                process.wait()
                return None, peak
            peak = max(peak, sum(_descendants().values()))
    finally:
        os.close(exited)
    return process.wait(), peak


def _fresh_folders(workload: Workload) -> tuple[Path, Path]:
    """An empty HOME and a one-commit git repository."""
    home, project = sandbox.SCRATCH / "home", sandbox.SCRATCH / "project"
    for folder in (home, project):
        if folder.exists():
            shutil.rmtree(folder)
        folder.mkdir()
    (project / "split.py").write_bytes(workload.source)
    (project / "test_split.py").write_bytes(TEST)
    git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]
    for step in ("init -q -b main", "add .", "commit -q -m start"):
        subprocess.run([*git, *step.split()], cwd=project, check=True)
    return home, project


def run(agent: Agent, workload: Workload, peers: Path, sample_rss: bool = False) -> Run:
    """Sampling memory takes CPU from the agent, so don't use the times of a sampled run."""
    if not sandbox.inside():
        raise RuntimeError("agents run only inside the sandbox")
    CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # so orphans stay ours to measure
    home, project = _fresh_folders(workload)
    limit = agent.turn_limit if workload.limit_turns else ""
    script = workload.script(agent.tools, str(project / "split.py"))
    stdout, stderr = sandbox.SCRATCH / "stdout", sandbox.SCRATCH / "stderr"

    main: list[Received] = []

    def answer(request: Received) -> dict[str, object]:
        if agent.tools.shell("")["name"] not in tool_names(tools_of(request.json)):
            return say("Bench session")
        main.append(request)
        return script[min(len(main), len(script)) - 1]

    with MockProvider(agent.wire, answer, strict=False) as mock:

        def fill(text: str) -> str:
            return Template(text).substitute(
                root=peers / agent.folder,
                url=f"http://127.0.0.1:{mock.port}",
                key="dummy-key",
                prompt=workload.prompt,
                path=os.environ["PATH"],
                turns=TURN_LIMIT,
            )

        for name, content in agent.files.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(fill(content))
        argv = [fill(word) for word in shlex.split(f"{agent.argv} {limit}")]
        env = {"PATH": os.environ["PATH"], "HOME": str(home), "REINS_MANAGED_SETTINGS": os.devnull}
        env |= {name: fill(value) for name, value in agent.env.items()}
        if workload.set_up:
            subprocess.run(workload.set_up, cwd=project, env=env, check=True, capture_output=True)

        with stdout.open("wb") as out, stderr.open("wb") as err:
            cpu_before, spawned = _children_cpu(), time.monotonic()
            process = subprocess.Popen(
                argv,
                cwd=project,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
            exit_code, peak_rss = _wait(process, sample_rss)
            wall_s = time.monotonic() - spawned
        _end_leftovers()

    return Run(
        spawned=spawned,
        wall_s=wall_s,
        cpu_s=_children_cpu() - cpu_before,
        exit_code=exit_code,
        peak_rss=peak_rss,
        requests=mock.requests,
        main=main,
        stdout=stdout.read_text(errors="replace"),
        stderr=stderr.read_text(errors="replace"),
        source=(project / "split.py").read_bytes(),
    )
