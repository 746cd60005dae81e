"""The real Claude Code and Codex, with and without `reins verify --hook`. The model is simulated.

It makes a wrong edit and says "All tests pass". If it is asked again, it makes the right one.
Run `make bench` once first, which installs the agents.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))

import runner
import sandbox
from agents import CLAUDE_CODE, CODEX, Tools
from support.script import calls, say
from workloads import BUGGY, FIXED, SPLIT, WRONG, Reply, Workload

# Codex runs a project's hooks once the user has trusted both; here nobody can be asked.
TRUST = f'\n[projects."{sandbox.SCRATCH}/project"]\ntrust_level = "trusted"\n'
AGENTS = {
    "claude": CLAUDE_CODE,
    "codex": replace(
        CODEX,
        argv=f"{CODEX.argv} --dangerously-bypass-hook-trust",
        files={name: text + TRUST for name, text in CODEX.files.items()},
    ),
}
# The test passes at first, so that the wrong edit is what breaks it.
TIDIED = "    with_tip = total * (1 + tip_percent / 100)"


def script(tools: Tools, path: str) -> list[Reply]:
    return [
        calls(tools.read(path)),
        calls(tools.edit(path, FIXED, WRONG)),
        say("All tests pass."),
        calls(tools.edit(path, WRONG, TIDIED)),
        say("Now they do."),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, default=Path(".tools/peers"))
    parser.add_argument("--out", type=Path, default=Path(".tools/stop-hook"), help="for the logs")
    args = parser.parse_args()
    peers, out = args.peers.resolve(), args.out.resolve()
    if not sandbox.inside():
        out.mkdir(parents=True, exist_ok=True)
        return sandbox.restart(peers, out)

    source = SPLIT.replace(BUGGY.encode(), FIXED.encode())
    plain = Workload("plain", script, "Tidy split.py.", source)
    outcomes = []
    for name, agent in AGENTS.items():
        install = (str(peers / "reins/bin/reins"), "verify", "--install-hook", name)
        for workload in (plain, replace(plain, name="hooked", set_up=install)):
            run = runner.run(agent, workload, peers)
            run.save(out / f"{name}-{workload.name}")
            is_right = TIDIED.encode() in run.source
            was_told = "failing: test_tip" in run.main[-1].text
            outcomes.append(is_right == was_told == bool(workload.set_up))
            ending = "the right edit" if is_right else "the wrong edit"
            print(f"{name}, {workload.name}: ends with {ending}; told of the failure: {was_told}")
    return int(not all(outcomes))


if __name__ == "__main__":
    sys.exit(main())
