"""What a long task costs in input tokens, with and without clearing and compaction.

Usage: python benchmarks/long_run.py [TURNS]

A script (a simulated model) reads, searches, edits and compiles a copy of part of the standard
library, through the real tools and the tests' mock of the Anthropic API. The mock counts four
characters as a token and caches prefixes. The same script runs twice: as Reins ships, and with
the whole history resent. Exits 1 unless the first costs at most half of the second.
"""

import os
import random
import shutil
import sys
import sysconfig
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.provider import MockProvider
from support.script import bash, call, calls, edit, read, say

from reins import Agent
from reins.core import tokens

PACKAGES = ("asyncio", "email", "http", "json", "logging", "xml")
CACHE_READ, CACHE_WRITE = 0.1, 1.25  # times the price of an uncached token
SUMMARY = {"purpose": "summary", "repeat": True, "text": "NEXT: go on to the next module."}


def make_project(root: Path) -> list[Path]:
    for package in PACKAGES:
        source = Path(sysconfig.get_path("stdlib"), package)
        shutil.copytree(source, root / package, ignore=shutil.ignore_patterns("__pycache__"))
    return sorted(path for path in root.rglob("*.py") if path.stat().st_size > 4_000)


def make_script(root: Path, files: list[Path], turns: int) -> list[dict[str, Any]]:
    """Rounds of five turns: search, read, read on, edit, check."""
    chance, script = random.Random(0), []
    for number in range(turns // 5):
        file = chance.choice(files)
        name, lines = str(file.relative_to(root)), file.read_text().splitlines()
        once = [line for line in lines if line.endswith("):") and "\n".join(lines).count(line) == 1]
        line = chance.choice(once or lines)
        word = chance.choice(
            ["raise ValueError", "def close", "isinstance", "^class ", "import re"]
        )
        thought = f"Next I look at how {name} handles this, before I change anything. " * 2
        script += [
            calls(call("Grep", pattern=word, path=name.partition("/")[0]), text=thought),
            read(name, limit=chance.choice([100, 200, 400])),
            read(chance.choice(files).relative_to(root), limit=chance.choice([60, 120, 250])),
            edit(name, f"{line}\n", f"{line}  # reviewed in round {number}\n"),
            bash(f"python3 -m ast {name} | tail -n {chance.choice([5, 20, 80])}"),
        ]
    return [*script[:-1], say("Done."), SUMMARY]


def measure(turns: int, working_size: int, window: int) -> dict[str, float]:
    tokens.WORKING_SIZE = working_size
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "project")
        script = make_script(root, make_project(root), turns)
        with MockProvider("anthropic", script) as mock:
            os.environ.update(mock.env, HOME=scratch, REINS_HOME=f"{scratch}/state")
            with Agent(
                model=mock.model,
                base_url=mock.base_url,
                cwd=root,
                context_window=window,
                permission_mode="bypassPermissions",
                no_check=True,
            ) as agent:
                result = agent.run("Review these packages.")
                kinds = Counter(type(event).__name__ for event in agent.events)
    if result.stop != "answered" or mock.rejections:
        sys.exit(f"The run did not finish: {result.text} {mock.rejections}")
    usages = [request.usage for request in mock.requests]
    sent, cached = (sum(usage[key] for usage in usages) for key in ("input", "cache_read"))
    return {
        "requests": len(usages),
        "clearings": kinds["Cleared"],
        "compactions": kinds["Compacted"],
        "largest request": max(usage["input"] for usage in usages),
        "tokens sent": sent,
        "cache-weighted": cached * CACHE_READ + (sent - cached) * CACHE_WRITE,
    }


def main() -> int:
    turns = int(sys.argv[1]) if len(sys.argv) > 1 else 300
    path = os.environ["PATH"]
    os.environ.clear()  # no key, proxy or setting of the user's takes part
    os.environ["REINS_MANAGED_SETTINGS"] = os.devnull
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{path}"
    reins = measure(turns, tokens.WORKING_SIZE, 1_000_000)
    everything = measure(turns, 10**9, 10**9)
    print(f"{'':<18}{'Reins':>12}{'everything':>12}")
    for name in reins:
        print(f"{name:<18}{reins[name]:>12,.0f}{everything[name]:>12,.0f}")
    ratio = reins["cache-weighted"] / everything["cache-weighted"]
    print(f"cost ratio: {ratio:.2f} (the target is at most 0.50)")
    return int(ratio > 0.5)


if __name__ == "__main__":
    sys.exit(main())
