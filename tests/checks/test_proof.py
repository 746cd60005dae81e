"""Whether any test can tell the change from no change. The model is scripted; all else is real."""

import pytest
from support.projects import (
    FIX,
    GOOD,
    GREEN,
    NODE,
    PY,
    PYTEST,
    UNITTEST,
    case_file,
    feedback,
    own_runs,
    play,
    put,
    swap,
)
from support.script import bash, say, write

TEST = bash(UNITTEST)
REFACTOR = swap("calc.py", "a + b", "b + a")
HALF = put("calc.py", GOOD + "\n\ndef half(a):\n    return a / 2")
TEST_HALF = put("test_half.py", case_file("half", "calc.half(4) == 2"))
EITHER_WAY = put("test_zero.py", case_file("zero", "calc.add(0, 0) == 0"))
IMPORTS_HALF = "from calc import half\n\n\ndef test_half():\n    assert half(4) == 2"

# files, moves, the tests that prove it (None: no proof), and the runs that Reins has to make
TABLE = {
    "red, fix, green": (PY, [TEST, FIX, TEST], ["test_add"], []),
    "a new test, red, fix, green": (GREEN, [TEST_HALF, TEST, HALF, TEST], ["test_half"], []),
    "red and green of one file": (PY, [bash(f"{UNITTEST} test_add"), FIX, TEST], ["test_add"], []),
    "a fix alone": (PY, [FIX], ["test_add"], ["current", "original_code"]),
    "a test written after the code": (
        GREEN,
        [TEST, HALF, TEST_HALF, TEST],
        ["test_half"],
        ["original_code"],
    ),
    "a red test that was then rewritten to pass either way": (
        GREEN,
        [put("test_zero.py", case_file("zero", "0")), TEST, EITHER_WAY, REFACTOR, TEST],
        None,
        ["original_code"],
    ),
    "a red run on code that the task itself broke": (
        GREEN,
        [swap("calc.py", "a + b", "a * b"), TEST, swap("calc.py", "a . b", "b + a"), TEST],
        None,
        ["original_code"],
    ),
    "a test that passes either way": (GREEN, [REFACTOR, EITHER_WAY, TEST], None, ["original_code"]),
    "a refactoring between two green runs": (GREEN, [TEST, REFACTOR, TEST], None, []),
    "a fix under npm": (NODE, [FIX, bash("npm test")], ["add"], ["original_code"]),
}


@pytest.mark.parametrize("name", TABLE)
def test_proof_names_the_tests_that_the_change_turned_green(in_process, name):
    files, moves, tests, runs = TABLE[name]
    result, events = play(in_process, files, moves)
    assert (result.verdict, result.exit_code, feedback(events)) == ("verified", 0, [])
    assert result.proof.status == ("shown" if tests else "not_shown")
    assert [test.split()[0] for test in result.proof.tests] == (tests or [])
    assert [run.basis for run in own_runs(events)] == runs


def test_a_test_that_failed_only_on_an_import_is_weaker_proof(in_process):
    result, _ = play(in_process, GREEN, [HALF, put("test_half.py", IMPORTS_HALF), bash(PYTEST)])
    assert (result.proof.status, result.proof.tests) == ("shown", ("test_half.py::test_half",))
    assert "only on an import" in result.proof.reason


def test_a_test_that_is_skipped_now_proves_nothing(in_process):
    skips = (
        "import unittest\n\n\ndef add(a, b):\n    raise unittest.SkipTest()\n\n\nneg = int.__neg__"
    )
    result, _ = play(in_process, PY, [put("calc.py", skips)])
    assert (result.proof.status, result.proof.tests) == ("unknown", ())


@pytest.mark.parametrize("moves", [[], [write("NOTES.md", "Hm.")], [EITHER_WAY]])
def test_there_is_no_proof_where_no_code_changed(in_process, moves):
    result, _ = play(in_process, GREEN, moves, check=UNITTEST)
    assert (result.verdict, result.proof) == ("verified", None)


def test_after_a_limit_the_proof_is_read_from_the_record(in_process):
    result, events = play(in_process, PY, [FIX, TEST], max_turns=2)
    assert (result.verdict, result.proof.status, own_runs(events)) == ("verified", "unknown", [])


def test_the_json_and_the_footer_hold_it(reins):
    reins.write(PY)
    done = reins.task([FIX, say("Done.")])
    name = "test_add (test_add.Cases.test_add)"
    assert done.json["proof"] == {
        "status": "shown",
        "tests": [name],
        "unexercised": [],
        "reason": None,
    }
    assert f"\nproof: {name} fails without this change\n" in done.stderr


def test_required_proof_is_asked_for_and_can_be_given(in_process):
    result, events = play(in_process, GREEN, [HALF, say("Done."), TEST_HALF], require="proof")
    assert (result.proof.status, result.exit_code) == ("shown", 0)
    assert ["No test ran calc.py:" in told for told in feedback(events)] == [True]


def test_required_proof_that_never_comes_is_exit_3(in_process):
    result, events = play(in_process, GREEN, [REFACTOR], require="proof", check_retries=2)
    assert (result.verdict, result.exit_code, len(feedback(events))) == ("verified", 3, 2)


@pytest.mark.parametrize(
    ("files", "verdict", "code", "told"),
    [(GREEN, "verified", 0, 0), (PY, "failed", 3, 3), ({"calc.py": GOOD}, "not_run", 3, 3)],
)
def test_a_required_verdict_is_sought_even_if_nothing_changed(
    in_process, files, verdict, code, told
):
    result, events = play(in_process, files, [], require="verified")
    assert (result.verdict, result.exit_code, len(feedback(events))) == (verdict, code, told)


@pytest.mark.parametrize("flags", [["--require", "proof", "--no-check"], ["--require", "all"]])
def test_a_requirement_that_cannot_hold_is_a_usage_error(reins, flags):
    done = reins.task([], *flags)
    assert (done.code, "--require" in done.stderr) == (2, True)


@pytest.mark.parametrize(("assertion", "runs"), [("== 5", 1), ("!= 7", 2)])
def test_a_slow_check_tries_the_task_s_own_tests_first(in_process, monkeypatch, assertion, runs):
    monkeypatch.setattr("reins.checks.proof.SLOW_SECONDS", 0)
    old = "import calc\n\n\ndef test_old():\n    assert calc.add(1, 1) == 2\n"
    new = put("test_calc.py", f"{old}\n\ndef test_new():\n    assert calc.add(2, 3) {assertion}")
    files = {"calc.py": PY["calc.py"], "test_calc.py": old}
    result, events = play(in_process, files, [FIX, new], check=PYTEST)
    tried = [run.selection for run in own_runs(events) if run.basis == "original_code"]
    assert tried == [("test_calc.py::test_new",), ("test_calc.py",)][:runs]
    assert result.proof.tests == (("test_calc.py::test_new", "test_calc.py::test_old")[runs - 1],)


def test_a_name_that_the_runner_cannot_load_is_no_proof(in_process, monkeypatch):
    monkeypatch.setattr("reins.checks.proof.SLOW_SECONDS", 0)
    gone = put("test_more.py", case_file("more", "True") + "del Cases")
    result, _ = play(in_process, GREEN, [REFACTOR, gone], check=UNITTEST)
    assert result.proof.status == "not_shown"


def test_subtests_that_share_a_name_are_not_taken_for_tests_that_are_gone(in_process):
    same_name = (
        "import unittest, calc\n\n\nclass Cases(unittest.TestCase):\n    def test_add(self):\n"
        "        for a in range(3):\n"
        "            with self.subTest('sum'): self.assertEqual(calc.add(a, 1), a + 1)\n"
    )
    result, _ = play(in_process, PY | {"test_add.py": same_name}, [TEST, FIX, TEST])
    assert result.proof.status == "shown"
    assert result.proof.tests == ("test_add (test_add.Cases.test_add) [sum]",)
