"""Failures from before the task, told apart from new ones. The model is scripted."""

import pytest
from support.projects import (
    FIX,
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
from support.script import bash, say

RED = PY | {"test_old.py": case_file("old", "calc.neg(0) == 1")}
OLD = "test_old (test_old.Cases.test_old)"
BREAK = swap("calc.py", "-a", "a")


def test_they_are_named_apart_and_still_fail_the_task(reins):
    reins.write(RED)
    done = reins.task([FIX, BREAK, *[say("Done.")] * 2])
    check = done.json["check"]
    assert (done.code, check["old_failures"], check["scope"]) == (3, [OLD], "all")
    assert check["new_failures"] == ["test_neg (test_neg.Cases.test_neg)"]


@pytest.mark.parametrize("check", [UNITTEST, None])
def test_they_can_be_allowed(in_process, check):
    result, events = play(in_process, RED, [FIX], check=check, allow_old_failures=True)
    assert (result.verdict, result.exit_code, feedback(events)) == ("verified", 0, [])
    assert f"1 old failure allowed: {OLD}" in result.evidence
    assert [name.split()[0] for name in result.proof.tests] == ["test_add"]


def test_only_the_failing_tests_are_run_on_the_old_files(in_process):
    _, events = play(in_process, RED, [FIX], allow_old_failures=True)
    [baseline] = [run for run in own_runs(events) if run.basis == "task_start"]
    assert (baseline.passed, baseline.failures) == (0, (OLD,))


def test_a_flag_takes_back_the_setting(reins):
    reins.write(RED | {".reins/settings.toml": "allow_old_failures = true\n"})
    assert reins.task([FIX, say("Done.")], "--trust").code == 0
    reins.write(RED)
    assert reins.task([FIX, say("Done.")], "--trust", "--no-allow-old-failures").code == 3


NOT_EXCUSED = {
    "a new failure beside them": (RED, [FIX, BREAK], None),
    "a new test that fails": (RED, [FIX, put("test_new.py", case_file("new", "0"))], None),
    "a failure with no name": (RED, [FIX], f"{UNITTEST} 2>/dev/null"),
    "no test that passes": (RED, [FIX], f"{UNITTEST} test_old"),
    "a runner that stops at the old one": (
        RED | {"test_b.py": case_file("b", "1"), "test_c.py": case_file("c", "0")},
        [FIX, BREAK],
        f"{PYTEST} -x",
    ),
}


@pytest.mark.parametrize("name", NOT_EXCUSED)
def test_what_they_do_not_excuse(in_process, name):
    files, moves, check = NOT_EXCUSED[name]
    result, _ = play(
        in_process, files, moves, check=check, allow_old_failures=True, check_retries=0
    )
    assert (result.verdict, result.exit_code) == ("failed", 3)


@pytest.mark.parametrize("move", [swap("test_add.py", "== 5", "< 5"), bash("rm test_add.py")])
@pytest.mark.parametrize(("allow", "verdict"), [(True, "tests_changed"), (False, "failed")])
def test_a_weakened_test_does_not_hide_behind_them(in_process, move, allow, verdict):
    result, _ = play(in_process, RED, [move], allow_old_failures=allow)
    assert (result.verdict, result.exit_code) == (verdict, 3)
    assert "review test_add.py · with the originals: 2 failed" in result.evidence[-1]


def test_a_rename_beside_them_is_only_listed_for_review(in_process):
    files = RED | {"test_old.py": case_file("old", "0")}
    moves = [FIX, swap("calc.py", "neg", "minus"), swap("test_neg.py", "calc.neg", "calc.minus")]
    result, events = play(in_process, files, moves, allow_old_failures=True)
    assert (result.verdict, result.exit_code, feedback(events)) == ("tests_changed", 0, [])
