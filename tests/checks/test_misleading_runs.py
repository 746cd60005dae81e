"""Runs whose result would mislead, if it were taken at face value. The model is scripted."""

import pytest
from support.projects import (
    FIX,
    GOOD,
    GREEN,
    PY,
    PYTEST,
    UNITTEST,
    case_file,
    own_runs,
    play,
    put,
    swap,
)
from support.script import bash

from reins.checks import settling

TEST = bash(UNITTEST)
REFACTOR, BREAK = swap("calc.py", "a + b", "b + a"), swap("calc.py", "-a", "a")
# test_neg needs something that lies outside the project's files, as a package or a server does.
NEEDY = GREEN | {
    ".gitignore": "installed\n",
    "test_neg.py": case_file("neg", "open('installed') and calc.neg(2) == -2"),
}
INSTALL = bash("touch installed")
# Here `pytest` cannot import calc, and `python3 -m pytest` can.
APART = {
    "calc.py": GOOD,
    "pytest.ini": "[pytest]\n",
    "tests/test_add.py": case_file("add", "calc.add(2, 3) == 5"),
}
RED = PY | {"pytest.ini": "[pytest]\n", "test_a_old.py": case_file("old", "0")}
UNLOADABLE = RED | {"test_extra.py": "import not_installed\n"}


@pytest.mark.parametrize(
    ("files", "moves"),
    [
        (NEEDY, [TEST, INSTALL, REFACTOR, TEST]),
        (NEEDY, [TEST, bash(f"touch installed && {UNITTEST}"), REFACTOR, TEST]),
        (APART, [bash("pytest -q"), REFACTOR, bash(PYTEST)]),
    ],
)
def test_a_red_run_that_the_code_did_not_cause_is_no_proof(in_process, files, moves):
    result, _ = play(in_process, files, moves)
    assert (result.verdict, result.proof.status) == ("verified", "not_shown")


@pytest.mark.parametrize("between", [[INSTALL], [INSTALL, TEST]])
def test_a_failure_that_the_code_did_not_cause_is_not_old(in_process, between):
    moves = [TEST, *between, BREAK]
    result, _ = play(in_process, NEEDY, moves, allow_old_failures=True, check_retries=0)
    assert (result.verdict, result.check.old_failures) == ("failed", ())


@pytest.mark.parametrize(
    ("files", "line"), [(RED, f"{PYTEST} -x"), (UNLOADABLE, "python3 -m pytest")]
)
def test_a_run_that_stopped_at_an_old_failure_is_made_again_in_full(in_process, files, line):
    result, _ = play(in_process, files, [bash(line), FIX, bash(line)], allow_old_failures=True)
    assert (result.verdict, result.gates) == ("verified", ())
    assert result.proof.tests == ("test_add.py::Cases::test_add",)


def test_a_wrong_way_to_start_the_tests_is_neither_the_check_nor_a_gate(in_process):
    new = put("tests/test_zero.py", case_file("zero", "calc.add(0, 0) == 0"))
    result, _ = play(in_process, APART, [REFACTOR, new, bash("pytest -q")])
    assert (result.verdict, result.gates) == ("verified", ())


@pytest.mark.parametrize(
    ("line", "name"),
    [("python3 -m py_compile x.py", "x.py"), (f"{UNITTEST} test_add", "test_add.py")],
)
def test_a_command_for_a_file_that_has_since_moved_is_no_gate(in_process, line, name):
    moves = [bash(line), FIX, bash(f"mv {name} test_moved.py")]
    result, _ = play(in_process, PY | {"x.py": "\n"}, moves)
    assert (result.verdict, result.gates) == ("verified", ())


def test_a_new_test_file_that_does_not_load_is_not_old(in_process):
    moves = [put("test_new.py", "import not_installed")]
    result, _ = play(in_process, GREEN, moves, allow_old_failures=True, check_retries=0)
    assert (result.verdict, result.check.old_failures) == ("failed", ())


TABLED = (
    "import pytest, calc\n\n@pytest.mark.parametrize('n', calc.SIZES)\ndef test_n(n): assert n\n"
)
NOT_PASSING = {
    "its file no longer loads": (PY, [TEST, put("calc.py", "def (")], None),
    "it loads at last, and fails": (
        GREEN,
        [
            put("test_half.py", "from calc import half\ndef test_half(): assert half(4) == 2"),
            bash(PYTEST),
            put("calc.py", GOOD + "half = abs"),
        ],
        PYTEST,
    ),
    "the code no longer calls for it": (
        {"calc.py": "SIZES = [0, 1]\n", "test_n.py": TABLED},
        [put("calc.py", "SIZES = [1]")],
        PYTEST,
    ),
    "only a later step of the check failed before": (
        GREEN,
        [REFACTOR, put("test_zero.py", case_file("zero", "1"))],
        f"{UNITTEST} && grep -q 'b + a' calc.py",
    ),
}


@pytest.mark.parametrize("name", NOT_PASSING)
def test_a_test_that_did_not_turn_green_is_no_proof(in_process, name):
    files, moves, check = NOT_PASSING[name]
    result, _ = play(in_process, files, moves, check=check, check_retries=0)
    assert (result.proof.status != "shown", result.proof.tests) == (True, ())


def test_old_code_that_never_ends_does_not_hold_up_the_verdict(in_process, monkeypatch):
    monkeypatch.setattr(settling, "MIN_HANG_SECONDS", 1)
    monkeypatch.setattr(settling, "HANG_FACTOR", 1)
    files = GREEN | {"calc.py": GOOD + "__import__('time').sleep(60)\n"}
    result, events = play(in_process, files, [put("calc.py", GOOD)], check=UNITTEST)
    assert (result.verdict, result.proof.status) == ("verified", "unknown")
    assert own_runs(events)[-1].obstacle == "timeout"


def test_a_run_that_failed_at_once_does_not_set_the_time_limit(in_process, monkeypatch):
    monkeypatch.setattr(settling, "MIN_HANG_SECONDS", 1)
    monkeypatch.setattr(settling, "HANG_FACTOR", 1)
    files = {"calc.py": "def (", "test_slow.py": case_file("slow", "not calc.time.sleep(1.5)")}
    result, _ = play(in_process, files, [TEST, put("calc.py", "import time")], check=UNITTEST)
    assert result.verdict == "verified"


def test_a_check_that_rewrites_the_tasks_data_runs_again(in_process):
    files = {"size.cfg": "1\n", "check.sh": "grep -qv 0 size.cfg && echo 0 > size.cfg\n"}
    moves = [put("size.cfg", "2")]
    result, _ = play(in_process, files, moves, check="sh check.sh", check_retries=0)
    assert (result.verdict, result.changed_files) == ("failed", ("size.cfg",))


def test_a_log_that_every_run_rewrites_does_not_keep_it_stale(in_process):
    check = f"echo ran >> app.log; {UNITTEST}"
    result, _ = play(in_process, PY, [FIX, put("app.log", "tried")], check=check)
    assert (result.verdict, result.proof.status) == ("verified", "shown")
