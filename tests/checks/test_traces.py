"""A run on older files builds them, and leaves nothing that could be taken for the new code."""

import os
import subprocess
import sys

import pytest
from support.projects import PY, UNITTEST, own_runs, play, put, swap
from support.script import bash, say

from reins import Agent
from reins.core.events import Returned, every

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
C = {
    ".gitignore": "build/\n",
    "add.c": "int add(int a, int b) { return a - b; }\n",
    "tests/main.c": "int add(int, int);\nint main(void) { return add(2, 3) != 5; }\n",
    "Makefile": (
        "OUT = build\ntest: $(OUT)/run\n\t$(OUT)/run\n"
        "$(OUT)/run: add.c tests/main.c\n\tmkdir -p $(OUT) && cc -o $@ $^\n"
    ),
}
FIX_C = swap("add.c", "a - b", "a + b")


@pytest.fixture(params=[pytest.param("binds", marks=linux), "swap"])
def fallback(request, in_process, monkeypatch):
    """The options of an agent that has no throwaway layers."""
    broken = in_process.home / "bin/unshare"
    broken.parent.mkdir(exist_ok=True)
    broken.write_text("#!/bin/sh\nexit 1\n")
    broken.chmod(0o755)
    monkeypatch.setenv("PATH", str(broken.parent), prepend=os.pathsep)
    return {"permission_mode": {"binds": "sandbox", "swap": "bypassPermissions"}[request.param]}


def warnings(events):
    return [event.text for event in events if type(event).__name__ == "Warned"]


@linux
def test_a_build_of_the_old_code_leaves_no_trace(in_process):
    root = in_process.project
    check = "make test || { touch failed-here; exit 1; }"
    result, events = play(in_process, C, [FIX_C], check=check)
    assert (result.verdict, result.proof.status, warnings(events)) == ("verified", "shown", [])
    assert subprocess.run([root / "build/run"]).returncode == 0
    assert not (root / "failed-here").exists()
    assert subprocess.run(["make", "-q", "build/run"], cwd=root).returncode == 0  # nothing touched
    assert not list(in_process.home.rglob("swaps/*"))


@linux
def test_a_build_in_the_temp_folder_is_thrown_away_too(in_process):
    in_process.write(C)
    model = in_process.script([FIX_C, say("Done."), bash("/tmp/out/run"), say("Seen.")])[1]
    with Agent(model=model, check="make test OUT=/tmp/out") as agent:
        assert agent.run("Fix it.").proof.status == "shown"
        agent.run("Run it.")
        assert every(Returned, agent.events)[-1].outcome.exit_code == 0


@linux
def test_in_a_layer_files_come_and_go_and_hidden_and_protected_ones_stay_so(in_process):
    files = PY | {"secret.txt": "hush", "old/gone.py": "", ".reins/note": "mine", "data/a": ""}
    moves = [swap("calc.py", "a - b", "a + b"), bash("rm -r old"), put("new/made.py", "x = 1")]
    look = "ls old/*.py new/*.py; cat secret*; echo >.reins/settings.toml; mv data d; mv d data"
    options = {"check": f"{look}; {UNITTEST}", "deny": ["Read(secret.txt)"]}
    _, events = play(in_process, files | {".reins/settings.toml": ""}, moves, **options)
    [old] = [run for run in own_runs(events) if run.basis == "original_code"]
    assert "\nold/gone.py" in old.output and "made.py" not in old.output
    assert "hush" not in old.output and "Read-only file system" in old.output
    assert "mv:" not in old.output and old.failed == 1


@linux
def test_a_large_folder_needs_no_swap_on_disk(in_process):
    files = C | {f"note{number}.txt": "" for number in range(1_100)}
    result, events = play(in_process, files, [FIX_C, put("more.c", "")], check="make test")
    assert (result.proof.status, warnings(events)) == ("shown", [])


def test_without_layers_the_user_is_told_and_the_next_build_is_fresh(in_process, fallback):
    result, events = play(in_process, C, [FIX_C], check="make test", **fallback)
    assert (result.verdict, result.proof.status) == ("verified", "shown")
    assert any("wrote to build/. Build again" in text for text in warnings(events))
    assert subprocess.run(["make", "test"], cwd=in_process.project).returncode == 0


COMPILES = f"env -u PYTHONDONTWRITEBYTECODE -u PYTHONPYCACHEPREFIX {UNITTEST}"


def test_without_layers_no_bytecode_of_the_old_code_is_left(in_process, fallback):
    moves = [swap("calc.py", "a - b", "a + b")]  # of the same size, and in the same second
    result, events = play(in_process, PY, moves, check=COMPILES, **fallback)
    assert result.proof.status == "shown"
    assert not any("older" in text for text in warnings(events))
    assert not list(in_process.project.glob("__pycache__/calc.*"))


@linux
def test_the_old_code_does_not_run_from_the_bytecode_of_the_new(in_process):
    result, _ = play(in_process, PY, [swap("calc.py", "a - b", "a + b")], check=COMPILES)
    assert result.proof.status == "shown"
    assert os.system(f"cd {in_process.project} && {COMPILES} 2>/dev/null") == 0
