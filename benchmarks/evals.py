"""How much of an eval's time goes to scheduling.

Usage: python benchmarks/evals.py [RUNS]

A script (a simulated model) does RUNS runs (1,000) through the real command, sandbox and grading:
two at a time in one process, then on a loopback Dask cluster of two workers. A script answers at
once, so these are the shortest runs there are. Scheduling is all of the command's time in which
a slot held no run: starting up, sending, waiting and writing results. The pages, which are drawn
after the last run, are timed apart. Exits 1 unless scheduling is under 10% both times.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.cluster import cluster
from support.command import Reins
from support.suites import FIX, add_task

TASKS, SLOTS, TARGET = 10, 2, 0.10


def measure(reins: Reins, name: str, repeats: int, *flags: str) -> float:
    words = ["eval", "suite", "--out", name, "--repeats", str(repeats)]
    started = time.time()
    process = reins.start(*words, "-q", "--output-format=json", *reins.script(FIX), *flags)
    output, errors = process.communicate()
    ended = time.time()
    report = json.loads(output) if process.returncode == 0 else sys.exit(errors.decode())
    if not report["runs"] == report["solved"] == TASKS * repeats:
        sys.exit(f"{name}: only {report['solved']} runs were solved")
    last = (reins.project / name / "results.jsonl").stat().st_mtime
    working = sum(record["worker_seconds"] for record in report["results"])
    share = 1 - working / (SLOTS * (last - started))
    print(
        f"{name:<8}{report['runs']:,} runs in {last - started:.0f} s, "
        f"{working / report['runs']:.2f} s a run, scheduling {share:.1%}; "
        f"pages {ended - last:.1f} s"
    )
    return share


def main() -> int:
    repeats = max(1, int(sys.argv[1] if sys.argv[1:] else 1_000) // TASKS)
    with tempfile.TemporaryDirectory() as folder:
        reins = Reins(Path(folder).resolve())
        for number in range(TASKS):
            add_task(reins, f"task-{number}")
        shares = [measure(reins, "threads", repeats, "--jobs", str(SLOTS))]
        with cluster(reins.folder, [reins.env] * SLOTS) as (address, _):
            shares.append(measure(reins, "dask", repeats, "--scheduler", address))
    return 0 if max(shares) < TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
