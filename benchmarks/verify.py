"""Measures `reins verify`: its verdicts on merged changes, and the time that it adds.

`history` checks out older commits, so give it clones that you do not work in, each with its
dependencies installed.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

REINS = Path(sys.executable).with_name("reins")
CHANGES = 10
FILES, FOLDERS, ROUNDS = 5_000, 250, 11
TEST = """import unittest
import calc
class Cases(unittest.TestCase):
    def test_add(self):
        assert calc.add(2, 3) == 5
"""


def git(folder: Path, *words: str) -> str:
    who = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]
    return subprocess.check_output(["git", "-C", folder, *who, *words], text=True).strip()


def verify(folder: Path, *flags: str) -> dict[str, Any]:
    command = [REINS, "verify", "-q", "--output-format=json", *flags]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode not in (0, 3):
        raise SystemExit(f"{folder}: {done.stderr}")
    return json.loads(done.stdout)


def history(clones: list[Path]) -> None:
    """Judge each of the last ten commits of the main line against the one before it."""
    verdicts, proofs = Counter[str](), Counter[str]()
    for clone in clones:
        tip = git(clone, "rev-parse", "HEAD")
        try:
            for commit in git(clone, "rev-list", "--first-parent", f"-{CHANGES}", tip).split():
                git(clone, "checkout", "-q", commit)
                result = verify(clone, "--base=HEAD~1")
                verdict = result["verdict"]
                if verdict == "not_run" and not result["exit_code"]:
                    verdict = "only prose"
                verdicts[verdict] += 1
                proofs[(result["proof"] or {"status": "null"})["status"]] += 1
                print(clone.name, commit[:7], verdict, flush=True)
                print("".join(f"    {line[:300]}\n" for line in result["evidence"]), end="")
        finally:
            git(clone, "checkout", "-q", tip)
    print(f"Verdicts: {dict(verdicts)}\nProof: {dict(proofs)}")


def overhead() -> None:
    """Time a fix that takes two runs of the check, and those two runs by themselves."""
    with tempfile.TemporaryDirectory() as name:
        project = Path(name)
        for number in range(FILES):
            path = project / f"part{number % FOLDERS}" / f"module{number}.py"
            path.parent.mkdir(exist_ok=True)
            path.write_text(f"value = {number}\n" * 300)
        (project / "test_calc.py").write_text(TEST)
        (project / "calc.py").write_text("def add(a, b):\n    return a - b\n")
        for step in ("init -q -b main", "add .", "commit -q -m start"):
            git(project, *step.split())
        (project / "calc.py").write_text("def add(a, b):\n    return a + b\n")
        time.sleep(1)  # git reads every file that is as new as its index
        git(project, "status")
        added = []
        for _ in range(ROUNDS):
            began = time.monotonic()
            result = verify(project)
            between = time.monotonic()
            for _ in range(2):
                command = result["check"]["command"]
                subprocess.run(command, shell=True, cwd=project, capture_output=True, check=True)
            added.append((between - began) - (time.monotonic() - between))
            if result["proof"]["status"] != "shown":
                raise SystemExit(f"No proof was found: {result}")
    median = statistics.median(added)
    print(f"Added on {FILES:,} files: median {median:.2f} s, at most {max(added):.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("history").add_argument("clones", type=Path, nargs="+")
    commands.add_parser("overhead")
    args = parser.parse_args()
    if args.command == "history":
        history(args.clones)
    else:
        overhead()
