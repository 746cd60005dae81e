"""Replays the file calls of public Claude Code and Codex runs, and counts those that Reins refuses.

    python benchmarks/habits.py RESULTS SYMPY

RESULTS is a checkout of github.com/fastxyz/SWE-bench, and SYMPY a clone of SymPy. Only the
even-numbered SymPy instances are used. No model is asked, and no command of a run is replayed.
"""

import gzip
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from reins import Agent

Call = dict[str, Any]
FILE_TOOLS = ("Read", "Edit", "Write", "Grep", "Glob")
THEIR_FOLDER = r"(/home|/Users)/[\w./-]+?/sympy__sympy-\d+"


def calls_that_worked(transcript: Path, folder: Path) -> Iterator[Call]:
    """The run's file calls that did not fail, with their paths moved to `folder`."""
    pending: dict[str, Call] = {}
    with gzip.open(transcript, "rt") as lines:
        for line in lines:
            event = json.loads(re.sub(THEIR_FOLDER, str(folder), line))
            content = (event.get("message") or {}).get("content")
            for part in content if isinstance(content, list) else [event.get("payload") or {}]:
                match part:
                    case {"type": "tool_use", "id": id, "name": name} if name in FILE_TOOLS:
                        pending[id] = {"name": name, "arguments": part["input"]}
                    case {"type": "custom_tool_call", "call_id": id, "input": patch}:
                        pending[id] = {"name": part["name"], "arguments": {"input": patch}}
                    case {"type": "tool_result", "tool_use_id": id} if id in pending:
                        if not part.get("is_error"):
                            yield pending[id]
                    case {"type": "custom_tool_call_output", "call_id": id, "output": output}:
                        if "Success." in output:
                            yield pending[id]


def replay(transcript: Path, sympy: Path, commit: str, scratch: Path) -> Iterator[tuple[Call, Any]]:
    """Each call with its outcome in Reins."""
    folder = scratch / "project"
    (folder / "repo").mkdir(parents=True)
    archive = subprocess.run(
        ["git", "-C", sympy, "archive", commit], capture_output=True, check=True
    )
    subprocess.run(["tar", "-xC", folder / "repo"], input=archive.stdout, check=True)
    calls = list(calls_that_worked(transcript, folder))
    script = scratch / "script.json"
    script.write_text(json.dumps([*({"calls": [call]} for call in calls), {"text": "Done."}]))
    os.environ["REINS_HOME"] = str(scratch / "state")
    with Agent(model=f"script/{script}", cwd=folder, no_check=True, context_window=10**6) as agent:
        log = Path(agent.run("Replay.").session_file).read_text()
    events = map(json.loads, log.split("\n")[:-1])
    yield from zip(calls, (e["outcome"] for e in events if e["type"] == "returned"), strict=True)


def main(results: Path, sympy: Path) -> None:
    instances = json.loads((results / "fvk_bench/data/instances_verified500.json").read_text())
    commits = {each["instance_id"]: each["base_commit"] for each in instances}
    transcripts = sorted(results.glob("results/*/sympy__sympy-*[02468]/transcripts/baseline*.gz"))
    counts: Counter[tuple[str, str]] = Counter()
    for transcript in transcripts:
        instance = transcript.parents[1].name
        with tempfile.TemporaryDirectory() as scratch:
            for call, outcome in replay(transcript, sympy, commits[instance], Path(scratch)):
                result = "refused" if outcome.get("is_error") else "worked"
                # The benchmark's own briefs lay beside the repository, and are not in its data.
                if re.search(
                    r"project/(?!repo/)\S+ (does not exist|is not a file)", outcome["text"]
                ):
                    result = "named a file that is not in the data"
                counts[call["name"], result] += 1
                if result == "refused":
                    print(f"{instance}: {call['name']}: {outcome['text'][:300]}", file=sys.stderr)
    print(f"{len(transcripts)} runs")
    for (name, result), number in sorted(counts.items()):
        print(f"{number:5} {name} {result}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
