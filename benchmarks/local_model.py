"""How often, and how fast, the embedded model fixes a small bug.

It prints the table in docs/local-model.md. Every run is the real command in a new process, so its
time includes loading the model.
"""

import argparse
import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

from reins import demos
from reins.models.embedded import prepare

BUGS = tomllib.loads(Path(__file__).with_name("local_model_bugs.toml").read_text("utf-8"))
TASKS = ["bill", "basket", "result", *BUGS]
TARGET_SECONDS = 90


class Attempt(NamedTuple):
    solved: bool
    seconds: float
    events: list[dict[str, Any]]

    @property
    def replies(self) -> list[dict[str, Any]]:
        return [event for event in self.events if event["type"] == "replied"]


def attempt(task: str, flags: list[str], folder: Path) -> Attempt:
    command, hidden = ["demo", task], "true"
    if bug := BUGS.get(task):
        (folder / "project").mkdir()
        for name, text in bug["files"].items():
            (folder / "project" / name).write_text(text, "utf-8")
        command = ["-p", demos.load(demos.find("bill")).task, "--check", bug["check"]]
        command += ["-C", "project", "--permission-mode=acceptEdits"]
        command += [f"--allow=Bash({bug['check']} *)"]
        hidden = f"cd project && {bug['hidden']}"
    places = dict.fromkeys(["TMPDIR", "XDG_CONFIG_HOME"], str(folder))
    started = time.monotonic()
    done = subprocess.run(
        [Path(sys.executable).with_name("reins"), *command, *flags, "--output-format=json"],
        cwd=folder,
        env=os.environ | places | {"REINS_HOME": str(folder / "state")},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    seconds, result = time.monotonic() - started, json.loads(done.stdout)
    if result["stop"] == "error":
        raise SystemExit(f"{task} could not run:\n{done.stderr}")
    holds = subprocess.run(hidden, shell=True, cwd=folder, capture_output=True).returncode == 0
    events = map(json.loads, Path(result["session_file"]).read_bytes().splitlines())
    return Attempt(result["verdict"] == "verified" and holds, seconds, list(events))


def record(events: list[dict[str, Any]]) -> None:
    """The whole log, with the temporary folder's name taken out."""
    text = "".join(json.dumps(event) + "\n" for event in events)
    text = text.replace(events[0]["cwd"], "/project")
    (demos.find("bill") / "replay.jsonl").write_text(text, "utf-8")


def row(task: str, runs: list[Attempt]) -> str:
    times, requests = sorted(run.seconds for run in runs), [len(run.replies) for run in runs]
    in_time = sum(run.solved and run.seconds < TARGET_SECONDS for run in runs)
    return (
        f"| `{task}` | {sum(run.solved for run in runs)} of {len(runs)} | {in_time} "
        f"| {statistics.mean(requests):.1f} "
        f"| {statistics.median(times):.0f} s | {times[-1]:.0f} s |"
    )


def machine(runs: list[Attempt]) -> str:
    replies = [reply for run in runs for reply in run.replies]
    written = sum(reply["reply"]["usage"]["output"] for reply in replies)
    rate = written / sum(reply["seconds"] - reply["first_token"] for reply in replies)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    return (
        f"{os.cpu_count()} cores ({os.uname().machine}), load {os.getloadavg()[1]:.1f}. The model "
        f"writes {rate:.1f} tokens a second, and the process peaks at {peak / 1e9:.1f} GB."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("tasks", nargs="*", default=TASKS, help=f"from: {', '.join(TASKS)}")
    add("--runs", type=int, default=10, help="of the bill demo (10)")
    add("--other-runs", type=int, default=1, help="of every other task (1)")
    add("--model", default="local")
    add("--free", action="store_true", help="the free loop, for ten requests, not guided mode")
    add("--record", action="store_true", help="make the first solved bill `reins demo --replay`")
    args = parser.parse_args()
    if unknown := set(args.tasks) - set(TASKS):
        parser.error(f"there is no task {unknown.pop()}")
    if not shutil.which("node"):
        parser.error("the JavaScript tasks need node")
    if args.model.partition("/")[0] == "local":
        prepare(args.model)
    flags = ["--model", args.model, *(["--no-guided", "--max-turns=10"] if args.free else [])]
    flags += ["--logprobs"] if args.record else []

    print(f"| Task | Solved | Solved in under {TARGET_SECONDS} s | Requests | Median | Slowest |")
    print("| --- | --- | --- | --- | --- | --- |")
    every: list[Attempt] = []
    for task in args.tasks:
        runs = []
        for _ in range(args.runs if task == "bill" else args.other_runs):
            with tempfile.TemporaryDirectory() as folder:
                runs.append(attempt(task, flags, Path(folder).resolve()))
            said = [reply["reply"].get("text", "") for reply in runs[-1].replies]
            how = "solved" if runs[-1].solved else f"not solved: {said}"
            print(f"{task}: {runs[-1].seconds:.0f} s, {how}", file=sys.stderr)
        print(row(task, runs), flush=True)
        if args.record and task == "bill" and (solved := [run for run in runs if run.solved]):
            record(solved[0].events)
        every += runs
    print(f"\n{machine(every)}")


if __name__ == "__main__":
    main()
