"""How soon, and how rightly, Reins judges real changes to SymPy. The model is simulated.

For each even-numbered SymPy instance of SWE-bench Verified, a script applies a patch and answers:
once the upstream fix with its tests, and once each patch that a real model wrote. Every run is the
real command with no declared check, in a fresh copy, with nothing remembered of the project.
"""

import argparse
import io
import json
import os
import re
import shlex
import statistics
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

INSTANCES = "fvk_bench/data/instances_verified500.json"
REPORT = re.compile(r"(results/([^/]+)/sympy__sympy-(\d*[02468]))/eval/baseline\.report\.json")
Row = dict[str, Any]


class Patch(NamedTuple):
    instance: int
    name: str  # "upstream", "untested" (the same without its tests), or a batch of a model's
    base: str
    text: bytes
    grade: str = ""  # of a model's: right, wrong, or broke (an existing test)


def git(folder: Path, *words: str) -> bytes:
    return subprocess.run(["git", "-C", folder, *words], check=True, capture_output=True).stdout


def upstream_fix(sympy: Path, instance: int, *paths: str) -> bytes:
    """What the pull request with this number changed; nothing if it has no merge commit."""
    wanted = f"--grep=^Merge pull request #{instance} "
    parents = git(sympy, "log", "--merges", "-1", "--format=%P", wanted, "--all").decode().split()
    if not parents:
        return b""
    return git(sympy, "diff", "--binary", f"{parents[0]}...{parents[1]}", "--", *paths)


def patches(args: argparse.Namespace) -> Iterator[Patch]:
    listed = json.loads(git(args.swe_bench, "show", f"HEAD:{INSTANCES}"))
    bases = {
        int(each["instance_id"].rpartition("-")[2]): each["base_commit"]
        for each in listed
        if re.fullmatch(r"sympy__sympy-\d*[02468]", each["instance_id"])
    }
    if unknown := set(args.instances) - set(bases):
        raise SystemExit(f"{unknown.pop()} is not an even-numbered SymPy instance.")
    paths = git(args.swe_bench, "ls-tree", "-r", "--name-only", "HEAD", "results").decode()
    reports = list(filter(None, map(REPORT.fullmatch, paths.splitlines())))
    for instance in args.instances or sorted(bases):
        base = bases[instance]
        if "upstream" in args.kinds:
            yield Patch(instance, "upstream", base, upstream_fix(args.sympy, instance))
        if "untested" in args.kinds:
            text = upstream_fix(args.sympy, instance, ".", ":!*/tests/*")
            yield Patch(instance, "untested", base, text)
        if "model" in args.kinds:
            own = [report for report in reports if int(report[3]) == instance]
            yield from model_patches(args.swe_bench, own, base)


def model_patches(swe_bench: Path, reports: list[re.Match[str]], base: str) -> Iterator[Patch]:
    seen = set()
    for report in reports:
        text = git(swe_bench, "show", f"HEAD:{report[1]}/solutions/solution_baseline.patch")
        [graded] = json.loads(git(swe_bench, "show", f"HEAD:{report[0]}")).values()
        grade = "right" if graded["resolved"] else "wrong"
        if graded.get("tests_status", {}).get("PASS_TO_PASS", {}).get("failure"):
            grade = "broke"
        if text not in seen:
            seen.add(text)
            yield Patch(int(report[3]), report[2], base, text, grade)


def judge(patch: Patch, args: argparse.Namespace, folder: Path) -> Row:
    row: Row = {"instance": patch.instance, "patch": patch.name, "grade": patch.grade}
    row["adds_test"] = bool(re.search(rb"^\+\+\+ b/.*/test_", patch.text, re.MULTILINE))
    project, home, change = folder / "sympy", folder / "home", folder / "change.patch"
    with tarfile.open(fileobj=io.BytesIO(git(args.sympy, "archive", patch.base))) as archive:
        archive.extractall(project, filter="data")
    home.mkdir()
    change.write_bytes(patch.text)
    git(project, "init", "-q")
    try:
        git(project, "apply", "--check", str(change))
    except subprocess.CalledProcessError:
        return row | {"verdict": None}

    path = os.pathsep.join([str(args.python.absolute().parent), os.defpath])
    variables = {"PATH": path, "HOME": str(home), "LANG": "C.UTF-8"}
    variables["REINS_MANAGED_SETTINGS"] = os.devnull
    # A checkout in which someone works has been imported before, so its bytecode is there.
    subprocess.run(
        ["python3", "-c", "import sympy"], cwd=project, env=variables, capture_output=True
    )
    (project / ".git/change.patch").write_bytes(patch.text)
    apply = {"name": "Bash", "arguments": {"command": "git apply .git/change.patch"}}
    script = folder / "script.json"
    script.write_text(json.dumps([{"calls": [apply]}, *[{"text": "Done."}] * 5]))
    command = [str(Path(sys.executable).with_name("reins")), "-p", "Apply the patch."]
    command += ["--allow-old-failures", f"--model=script/{script}", "--output-format=json"]
    command += ["--allow=Bash(git apply *)", *shlex.split(args.flags)]
    done = subprocess.run(
        command, cwd=project, env=variables, stdin=subprocess.DEVNULL, capture_output=True
    )
    if done.returncode not in (0, 3):
        raise SystemExit(f"{patch.instance} could not run:\n{done.stderr.decode()}")
    result = json.loads(done.stdout)
    if not result["changed_files"]:
        raise SystemExit(f"{patch.instance}: the patch was not applied:\n{done.stderr.decode()}")
    return row | read_result(result)


def read_result(result: dict[str, Any]) -> Row:
    """The time runs from the first answer to the end, or until the model hears of a failure."""
    events = list(map(json.loads, Path(result["session_file"]).read_bytes().splitlines()))
    replies = [event for event in events if event["type"] == "replied"]
    runs = [event["run"] for event in events if event["type"] == "checked"]
    [conclusion] = [event["conclusion"] for event in events if event["type"] == "ended"]
    check, proof = conclusion.get("check") or {}, conclusion.get("proof") or {}
    return {
        "seconds": round([*replies, events[-1]][2]["at"] - replies[1]["at"], 1),
        "verdict": result["verdict"],
        "scope": check.get("scope", "all"),
        "files": check.get("selection", []),
        "new_failures": check.get("new_failures", []),
        "proof": proof.get("status"),
        "proof_tests": proof.get("tests", []),
        "runs": [[run.get("basis", "current"), run["status"], run.get("seconds")] for run in runs],
        "footer": conclusion.get("evidence", []),
    }


def line(row: Row) -> str:
    name = f"| {row['instance']} | {row['patch']} | {row['grade']} "
    if row["verdict"] is None:
        return name + "| | the patch is missing or does not apply | | |"
    scope = f"{row['scope']} ({len(row['files'])} files)" if row["files"] else row["scope"]
    return name + f"| {row['seconds']:.0f} s | {row['verdict']} | {scope} | {row['proof']} |"


def totals(rows: list[Row]) -> Iterator[str]:
    def share(among: list[Row], key: str, value: str) -> str:
        return f"{sum(row[key] == value for row in among)} of {len(among)} {value}"

    rows = [row for row in rows if row["verdict"]]
    if not rows:
        return
    times = [row["seconds"] for row in rows]
    yield (
        f"{len(rows)} runs on {len({row['instance'] for row in rows})} instances. From answer to "
        f"verdict: median {statistics.median(times):.0f} s, slowest {max(times):.0f} s. "
        f"{share(rows, 'verdict', 'not_run')}."
    )
    groups = {
        "Upstream fixes": [row for row in rows if row["patch"] == "upstream"],
        "Upstream fixes without their tests": [row for row in rows if row["patch"] == "untested"],
        "Models' patches graded right": [row for row in rows if row["grade"] == "right"],
        "Graded wrong": [row for row in rows if row["grade"] == "wrong"],
        "Graded as breaking an existing test": [row for row in rows if row["grade"] == "broke"],
    }
    for name, group in groups.items():
        yield f"{name}: {share(group, 'verdict', 'failed')}, {share(group, 'proof', 'shown')}."
    for row in rows:
        if row["verdict"] == "failed":
            tests = ", ".join(row["new_failures"]) or "none"
            yield f"Failed: {row['instance']} {row['patch']}. New failures: {tests}."
        if row["proof"] == "shown" and not row["adds_test"]:
            tests = ", ".join(row["proof_tests"])
            yield f"Shown with no new test: {row['instance']} {row['patch']}, by {tests}."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("swe_bench", type=Path, help="a clone of github.com/fastxyz/SWE-bench")
    add("sympy", type=Path, help="a clone of github.com/sympy/sympy")
    add("python", type=Path, help="of a virtual environment: 3.9, mpmath 1.3.0 and pytest 6")
    add("instances", type=int, nargs="*", help="their numbers (all the even ones)")
    add("--results", type=Path, required=True, help="JSON Lines; runs in it are not made again")
    kinds = ["upstream", "model", "untested"]
    add("--kinds", nargs="+", choices=kinds, default=kinds[:2], help="(upstream model)")
    add("--flags", default="", help="more flags for reins")
    add("--list", action="store_true", help="only name the runs")
    args = parser.parse_args()

    done = {}
    if args.results.exists():
        stored = map(json.loads, args.results.read_text().splitlines())
        done = {(row["instance"], row["patch"]): row for row in stored}
    print("The model is simulated: it applies a given patch, and answers.\n")
    print("| Instance | Patch | Graded | Answer to verdict | Verdict | Scope | Proof |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    rows = []
    for patch in patches(args):
        if args.list:
            print(f"| {patch.instance} | {patch.name} | {patch.grade} | | | | |")
            continue
        if (row := done.get((patch.instance, patch.name))) is None:
            with tempfile.TemporaryDirectory() as folder:
                row = judge(patch, args, Path(folder).resolve())
            with args.results.open("a") as file:
                file.write(json.dumps(row) + "\n")
        rows.append(row)
        print(line(row), flush=True)
    print("", *totals(rows), f"{os.cpu_count()} cores, load {os.getloadavg()[1]:.1f}.", sep="\n")


if __name__ == "__main__":
    main()
