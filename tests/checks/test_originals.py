"""The second run sees the original tests at their real paths, and leaves the real ones intact."""

import json
import os
import signal
import sys
import tomllib

import pytest
from support.command import wait_until
from support.projects import PY, UNITTEST, case_file, package, play, put, swap
from support.sandbox import processes_with
from support.script import bash, say
from support.trees import tree_of

from reins.checks.sorting import mixed, packages

WEAKEN = swap("test_add.py", "== 5", "< 5")
UNCONFINED = ("--permission-mode", "bypassPermissions")
# It holds still while it sees the original test, until signs/go has something in it.
PAUSES = (
    "if grep -q '== 5' test_add.py; then touch signs/paused; "
    "for _ in $(seq 1200); do [ -s signs/go ] || sleep 0.05; done; fi; " + UNITTEST
)


def paused_check(reins, *flags):
    reins.write(PY | {"signs/.gitignore": "*", "signs/go": ""})
    script = [WEAKEN, put("test_new.py", case_file("new", "1")), say("Done."), say("Done.")]
    flags = ("--check", PAUSES, "--output-format", "json", *flags)
    process = reins.start("-p", "Fix it.", *reins.script(script), *flags, process_group=0)
    layers = ".local/state/reins/projects/*/swaps/*/layers/*/upper/signs/paused"
    wait_until(lambda: (reins.project / "signs/paused").exists() or any(reins.home.glob(layers)))
    return process


def on_disk(reins):
    return (reins.project / "test_add.py").read_text(), (reins.project / "test_new.py").exists()


WEAKENED = (PY["test_add.py"].replace("== 5", "< 5"), True)


@pytest.mark.parametrize("mode", ["sandbox", "bypassPermissions"])
def test_code_that_is_imported_by_its_real_path_sees_the_originals(in_process, mode):
    """As under an editable install, where a copy of the tree would prove nothing."""
    files = {f"tests/{name}": text for name, text in PY.items() if name != "calc.py"}
    files |= {"src/calc.py": PY["calc.py"], "tests/deep/test_gone.py": ""}
    root = in_process.project
    check = f"cd / && PYTHONPATH={root}/src {UNITTEST} discover -s {root}/tests"
    moves = [swap("tests/test_add.py", "== 5", "< 5"), bash("rm -r tests/deep; chmod 640 tests/*")]
    result, _ = play(in_process, files, moves, check=check, permission_mode=mode)
    assert result.verdict == "tests_changed"
    assert "with the originals: 1 failed, 1 passed" in result.evidence[-1]
    assert tree_of(root / "tests") == {
        "test_add.py": (0o100640, WEAKENED[0].encode()),
        "test_neg.py": (0o100640, PY["test_neg.py"].encode()),
    }


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_in_a_sandbox_the_real_files_never_change(reins):
    process = paused_check(reins)
    assert on_disk(reins) == WEAKENED
    reins.write({"signs/go": "go"})
    assert reins.finish(process).json["verdict"] == "tests_changed"


def killed_in_a_swap(reins, with_guard=False):
    """Kill Reins's whole process group. `with_guard` is what a power cut does."""
    process = paused_check(reins, *UNCONFINED)
    assert on_disk(reins) == (PY["test_add.py"], False)
    if with_guard:
        [guard] = processes_with(f"SWAP_ROOT={reins.project}")
        os.kill(guard, signal.SIGKILL)
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    if not with_guard:
        wait_for_the_guard(reins)


def wait_for_the_guard(reins):
    wait_until(lambda: any(reins.home.glob(".local/state/reins/projects/*/swaps/*/restored")))


def test_a_kill_puts_the_files_back_with_no_later_start(reins):
    killed_in_a_swap(reins)
    assert on_disk(reins) == WEAKENED
    reins.write({"test_add.py": PY["test_add.py"]})  # by the user's own wish, this time
    assert "yours are back" in reins.task([say("Hello.")]).stderr
    assert on_disk(reins) == (PY["test_add.py"], True)
    assert "yours are back" not in reins.task([say("Hello.")]).stderr


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_if_the_guard_dies_too_the_next_start_puts_them_back(reins):
    killed_in_a_swap(reins, with_guard=True)
    assert on_disk(reins) == (PY["test_add.py"], False)
    assert "yours are back" in reins.task([say("Hello.")]).stderr
    assert on_disk(reins) == WEAKENED


def test_undo_works_after_a_swap_that_was_killed(reins):
    killed_in_a_swap(reins)
    assert reins("undo").stdout.endswith("  restored test_add.py\n  removed  test_new.py\n")
    assert on_disk(reins) == (PY["test_add.py"], False)


def other_version(stderr):
    with open(stderr.partition("Compare it with ")[2].partition(".\n")[0]) as file:
        return file.read()


def test_an_edit_before_the_kill_stays_and_the_other_version_is_kept(reins):
    process = paused_check(reins, *UNCONFINED)
    reins.write({"test_add.py": "mine"})
    process.kill()
    process.communicate()
    wait_for_the_guard(reins)
    assert other_version(reins.task([say("Hello.")]).stderr) == WEAKENED[0]
    assert on_disk(reins) == ("mine", True)


def test_an_edit_during_a_swap_is_kept_aside(reins):
    process = paused_check(reins, *UNCONFINED)
    mine = PY["test_add.py"] + "# mine\n"
    reins.write({"test_add.py": mine, "signs/go": "go"})
    assert other_version(reins.finish(process).stderr) == mine
    assert on_disk(reins) == WEAKENED


def merged(name, old, new, scripts=()):
    if packages.is_manifest(name):
        return packages.with_original_tests(name, old.encode(), new.encode(), scripts).decode()
    parts = mixed.take_apart(name, old, new, inline=True, documented=name.endswith(".rs"))
    return new if parts.with_old_tests is None else parts.with_old_tests.decode()


def test_of_a_package_only_the_scripts_and_settings_for_tests_go_back():
    old = {"scripts": {"test": "npm run unit", "unit": "jest", "start": "a"}, "jest": {}}
    new = {"scripts": {"test": "true", "unit": "true", "pretest": "x", "start": "b"}, "main": "m"}
    assert json.loads(merged("package.json", json.dumps(old), json.dumps(new), ["unit"])) == {
        "scripts": {"test": "npm run unit", "unit": "jest", "start": "b"},
        "jest": {},
        "main": "m",
    }


def test_of_a_pyproject_only_the_tables_for_tests_go_back():
    old = "\ufeff[project]\r\ndependencies = []\r\n"
    new = "[project]\ndependencies = ['x']\n[tool.pytest.ini_options]\naddopts = '-k a'\n"
    expected = {"project": {"dependencies": ["x"]}, "tool": {}}
    assert tomllib.loads(merged("pyproject.toml", old, new)) == expected


def test_of_a_setup_cfg_only_the_sections_for_tests_go_back():
    old, new = (f"[metadata]\nversion = {n}\n[tool:pytest]\naddopts = -{n}\n" for n in "12")
    assert merged("setup.cfg", old, new).split() == new.replace("-2", "-1").split()


def test_of_a_rust_file_only_the_test_module_goes_back():
    source = "fn f() -> i32 { %d }\n#[cfg(test)]\nmod tests {\n    const WANTED: i32 = %d;\n}\n"
    assert merged("lib.rs", source % (1, 2), source % (3, 4)).split() == (source % (3, 2)).split()


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("package.json", package("jest"), package("jest", dependencies={"x": "1"})),
        ("package.json", "{broken", package("jest")),
        ("pyproject.toml", "[project]\n", "[project]\nversion = '2'\n"),
    ],
)
def test_other_changes_to_a_manifest_call_for_no_second_run(name, old, new):
    assert merged(name, old, new) == new
