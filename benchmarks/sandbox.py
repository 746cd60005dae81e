"""What the sandbox costs: time for each command, start-up, and memory under a flood of output.

Usage: python benchmarks/sandbox.py [ROUNDS]        (Linux)
"""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from reins.assembly.opening import open_run
from reins.core.options import Options

TARGET = 3  # ms over a bare `bash -c`
FLOODS = (0, 50, 500)  # MB


def script(folder: Path, *commands: str) -> str:
    """A simulated model that runs these commands."""
    replies = [{"calls": [{"name": "Bash", "arguments": {"command": each}}]} for each in commands]
    (folder / "script.json").write_text(json.dumps([*replies, {"text": "Done."}]))
    return f"script/{folder}/script.json"


async def time_commands(project: Path, rounds: int) -> None:
    """Each timing includes working out the limits and checking that the mounts still fit."""
    run = open_run(Options(cwd=project, model=script(project.parent), deny=["Read(.env)"]))

    async def confined() -> float:
        began = time.perf_counter()
        limits = run.permissions.confinement()
        if limits is None:
            sys.exit(run.shell.sandbox_problem())
        ran = await run.shell.run("echo 1", limits, timeout=30)
        assert ran.output == "1\n"
        return (time.perf_counter() - began) * 1000

    def bare() -> float:
        began = time.perf_counter()
        subprocess.run(["bash", "-c", "echo 1"], stdin=subprocess.DEVNULL, capture_output=True)
        return (time.perf_counter() - began) * 1000

    async def after_a_change() -> float:
        (project / "new").write_text("DUMMY=1\n")
        (project / "new").replace(project / ".env")
        return await confined()

    async with run.exits:
        first = await confined()
        pairs = [(await confined(), bare()) for _ in range(rounds)]  # in turns, to share the noise
        remount = statistics.median([await after_a_change() for _ in range(15)])
    ours, theirs = map(statistics.median, zip(*pairs, strict=True))
    print(f"| `echo 1` in the sandbox, median of {rounds} | {ours:.2f} ms |")
    print(f"| `bash -c 'echo 1'` | {theirs:.2f} ms |")
    print(f"| the difference (target: at most {TARGET} ms) | {ours - theirs:.2f} ms |")
    print(f"| the first command, with set-up and probe | {first:.0f} ms |")
    print(f"| a command after the mounts have changed | {remount:.0f} ms |")


def peak_of_tree(pid: int) -> float:
    """The sum of the peak resident sizes of a process and its descendants, in MB."""
    folder = Path(f"/proc/{pid}")
    own = int((folder / "status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
    children = " ".join(path.read_text() for path in folder.glob("task/*/children")).split()
    return own + sum(map(peak_of_tree, map(int, children)))


def memory(project: Path, megabytes: int) -> float:
    """Through the real command, which is held at a second command while it is measured."""
    flood = f"yes 'a line of output' | head -c {megabytes}000000"
    model = script(project.parent, flood, "touch held; while [ -e held ]; do sleep 0.1; done")
    argv = [sys.executable, "-m", "reins", "-p", "Run.", "-q", "--no-check", "--model", model]
    null = subprocess.DEVNULL
    with subprocess.Popen(argv, cwd=project, stdin=null, stdout=null) as reins:
        while not (project / "held").exists():
            assert reins.poll() is None
            time.sleep(0.05)
        while True:
            try:
                peak = peak_of_tree(reins.pid)
                break
            except (OSError, IndexError):  # a `sleep` ended while it was being read
                continue
        (project / "held").unlink()
    return peak


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        home, project = Path(scratch, "home"), Path(scratch, "project").resolve()
        for folder in (home / ".ssh", home / ".cache", project):
            folder.mkdir(parents=True)
        path = os.environ["PATH"]
        os.environ.clear()
        os.environ["REINS_MANAGED_SETTINGS"] = os.devnull
        os.environ.update(PATH=path, HOME=str(home))
        subprocess.run(["git", "init", "-q"], cwd=project, check=True)
        (project / ".env").write_text("DUMMY=1\n")
        print("| what | measured |\n| --- | --- |")
        asyncio.run(time_commands(project, int(sys.argv[1]) if sys.argv[1:] else 500))
        for megabytes in FLOODS:
            peak = memory(project, megabytes)
            print(f"| memory of all processes after {megabytes} MB of output | {peak:.1f} MB |")


if __name__ == "__main__":
    main()
