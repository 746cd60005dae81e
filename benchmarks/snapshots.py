"""What a snapshot costs, beside `git status` in the same repository.

Usage: python benchmarks/snapshots.py [FILES ...]
"""

import asyncio
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from reins.workspace.snapshots import Snapshots

ROUNDS = 15
FILES_A_FOLDER = 20
GIT = ["git", "-c", "user.name=b", "-c", "user.email=b@example.com", "-c", "gc.auto=0"]


def make_repository(root: Path, files: int) -> None:
    """Distinct files of about 2 KB, three folders deep, with a .gitignore of 100 lines."""
    chance = random.Random(0)
    for number in range(files):
        folder = number // FILES_A_FOLDER
        file = root / f"package{folder // 50}" / f"module{folder}" / f"file{number}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(f"value_{n} = {chance.random()}\n" for n in range(70)))
    (root / ".gitignore").write_text("".join(f"*.out{n}\nbuild{n}/\n" for n in range(50)))
    for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "start"]):
        subprocess.run([*GIT, *arguments], cwd=root, check=True)
    time.sleep(1.1)  # until git no longer has to read the files to be sure of them
    git_status(root)


def git_status(root: Path) -> None:
    subprocess.run(["git", "status", "--porcelain"], cwd=root, check=True, capture_output=True)


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """Milliseconds on the clock, and of CPU. Git spreads its work over threads; we do not."""
    began, cpu = time.perf_counter(), cpu_seconds()
    work()
    return (time.perf_counter() - began) * 1000, (cpu_seconds() - cpu) * 1000


async def first_snapshot(snapshots: Snapshots) -> tuple[float, float]:
    """How long it takes, and the longest that the event loop is held up meanwhile."""
    began, stall = time.perf_counter(), 0.0
    future = snapshots.take()
    while not future.done():
        before = time.perf_counter()
        await asyncio.sleep(0.002)
        stall = max(stall, time.perf_counter() - before - 0.002)
    return (time.perf_counter() - began) * 1000, stall * 1000


async def measure(scratch: Path, files: int) -> str:
    root, store = scratch / "project", scratch / "store"
    make_repository(root, files)
    snapshots = Snapshots(root, store)
    first, stall = await first_snapshot(snapshots)
    await snapshots.close()
    snapshots = Snapshots(root, store)
    later_session, _ = await first_snapshot(snapshots)
    start = snapshots.take().result()
    ours, theirs = [], []
    for number in range(ROUNDS):
        (root / "package0" / "module0" / "file0.py").write_text(f"changed = {number}\n")
        ours.append(timed(lambda: snapshots.take(start).result()))
        theirs.append(timed(lambda: git_status(root)))
    await snapshots.close()
    one, one_cpu = map(statistics.median, zip(*ours, strict=True))
    status, status_cpu = map(statistics.median, zip(*theirs, strict=True))
    ratios = f"{one / status:.2f} | {one_cpu / status_cpu:.2f}"
    size = sum(file.stat().st_size for file in store.iterdir()) / 1e6
    times = " | ".join(f"{ms:,.1f} ms" for ms in (first, later_session, one, status))
    return f"| {files:,} | {times} | {ratios} | {stall:.0f} ms | {size:.1f} MB |"


def main() -> None:
    print(
        "| files | first ever | first of a later session | after one change | `git status` "
        "| ratio | ratio of CPU | longest stall | store |\n" + "| --- " * 9 + "|"
    )
    for files in map(int, sys.argv[1:] or ["2", "5000", "50000"]):
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["HOME"] = os.environ["REINS_HOME"] = f"{scratch}/home"
            print(asyncio.run(measure(Path(scratch).resolve(), files)), flush=True)


if __name__ == "__main__":
    main()
