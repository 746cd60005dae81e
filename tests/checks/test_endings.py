"""What follows an answer: which check runs, what the model is told, and the exit code."""

import asyncio

import pytest
from support.projects import (
    FIX,
    GREEN,
    PY,
    UNITTEST,
    WRONG,
    case_file,
    feedback,
    own_runs,
    play,
    put,
    swap,
)
from support.script import bash, say

from reins import Agent
from reins.workspace.snapshots import Snapshots

TEST = bash(UNITTEST)
BREAK = swap("calc.py", "-a", "a")
WEAKEN = swap("test_add.py", "== 5", "< 5")
RENAME = [swap("calc.py", "neg", "minus"), swap("test_neg.py", "calc.neg", "calc.minus")]
COMPLAINS = {"Makefile": "test:\n\t@od -An -N6 -tx1 /dev/urandom | sed 's/ /0/g'; false\n"}
NO_RUNNER = {"Makefile": "test:\n\tno-such-runner\n"}

# files, moves, verdict, then (times told, exit code) for a declared check and for an inferred one
TABLE = {
    "it fails": (GREEN, [BREAK], "failed", (3, 3), (1, 3)),
    "only old failures": (PY, [put("other.py", "")], "failed", (3, 3), (0, 3)),
    "the same old complaint": (COMPLAINS, [put("other.py", "")], "failed", (3, 3), (0, 3)),
    "tests changed, red before": (PY, [WEAKEN], "tests_changed", (1, 3), (1, 3)),
    "tests changed otherwise": (GREEN, RENAME, "tests_changed", (0, 3), (0, 0)),
    "no test ran": (PY, [put("calc.py", "import os\nos._exit(0)")], "not_run", (0, 3), (0, 3)),
    "no runner": (NO_RUNNER, [put("other.py", "")], "not_run", (0, 3), (0, 0)),
}


@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize("name", TABLE)
def test_a_declared_check_is_strict_and_an_inferred_one_never_nags(in_process, name, declared):
    files, moves, verdict, strict, lenient = TABLE[name]
    check = "make test" if "Makefile" in files else UNITTEST
    result, events = play(in_process, files, moves, check=check if declared else None)
    assert (result.verdict, result.stop) == (verdict, "answered")
    assert (len(feedback(events)), result.exit_code) == (strict if declared else lenient)


HANGS = "import time\ntime.sleep(600)"


@pytest.mark.parametrize(("check", "code"), [(UNITTEST, 3), (None, 0)])
def test_a_check_that_does_not_finish(in_process, monkeypatch, check, code):
    for cap in ("INFERRED_SECONDS", "MAX_SECONDS"):
        monkeypatch.setattr(f"reins.checks.execution.{cap}", 0.2)
    result, _ = play(in_process, PY | {"calc.py": HANGS}, [put("other.py", "")], check=check)
    assert (result.verdict, result.exit_code) == ("not_run", code)
    assert "did not finish in 0.2 s" in result.evidence[-1]


@pytest.mark.parametrize("check", [UNITTEST, None])
def test_a_check_that_ended_before_the_task_and_now_hangs_has_failed(
    in_process, monkeypatch, check
):
    for cap in ("INFERRED_SECONDS", "MAX_SECONDS"):
        monkeypatch.setattr(f"reins.checks.execution.{cap}", 6)
    result, _ = play(in_process, GREEN, [put("calc.py", HANGS)], check=check, check_retries=0)
    assert (result.verdict, result.exit_code) == ("failed", 3)
    assert "failed: it did not finish in 6 s · passed before the change" in result.evidence[-1]


def test_a_check_known_to_be_slow_is_offered_and_not_run(in_process, monkeypatch):
    monkeypatch.setattr("reins.checks.execution.INFERRED_SECONDS", 0.001)
    result, events = play(in_process, PY, [TEST, FIX])
    assert [run.exit_code for run in own_runs(events)] == [None]
    assert "--check runs it" in result.evidence[-1]
    assert "before the last write: 1 failed" in result.evidence[-1]


def test_a_fed_back_failure_can_be_fixed(in_process):
    moves = [WRONG, say("Done."), swap("calc.py", "a [*] b", "a + b")]
    result, events = play(in_process, PY, moves, check=UNITTEST)
    assert (result.verdict, result.exit_code) == ("verified", 0)
    assert ["test_add" in told for told in feedback(events)] == [True]


def test_the_model_is_told_to_leave_an_old_failure(in_process):
    result, events = play(in_process, PY, [BREAK])
    assert "leave them: test_add (" in feedback(events)[0]
    assert result.evidence[-2].startswith("failing: test_neg (")
    assert result.evidence[-1].startswith("old failures, from before the change: test_add (")


@pytest.mark.parametrize("check", [UNITTEST, None])
def test_a_check_that_ran_on_these_very_files_is_not_run_again(in_process, check):
    result, events = play(in_process, PY, [TEST, FIX, TEST, bash("ls")], check=check)
    assert (result.verdict, own_runs(events)) == ("verified", [])


def test_a_limit_does_not_take_away_a_pass(in_process):
    result, events = play(in_process, PY, [TEST, FIX, TEST], max_turns=3)
    assert (result.stop, result.verdict, result.exit_code) == ("max_turns", "verified", 4)
    assert not own_runs(events)


def test_no_check_starts_none_but_records_the_models_own(in_process):
    result, events = play(in_process, PY, [WRONG, TEST], no_check=True)
    assert (result.verdict, own_runs(events), feedback(events)) == ("failed", [], [])


def test_a_blocked_task_is_not_done(in_process):
    result, events = play(in_process, PY, [WRONG, say("BLOCKED: it is too hard.")])
    assert (result.stop, result.exit_code, own_runs(events)) == ("blocked", 3, [])


def test_an_answer_straight_after_a_refusal_is_not_done(in_process):
    result, _ = play(in_process, PY, [FIX], permission_mode="manual")
    assert (result.verdict, result.exit_code) == ("not_run", 3)
    assert result.evidence[0].startswith("refused for want of approval: Bash sed")


def test_a_function_can_be_the_check(in_process):
    def adds():
        return "a + b" in (in_process.project / "calc.py").read_text()

    result, events = play(in_process, PY, [say("Done."), FIX], check=adds)
    assert (result.verdict, len(feedback(events))) == ("verified", 1)


def test_the_result_names_the_check_and_the_files(reins):
    reins.write(PY)
    done = reins.task([FIX, say("Done.")])
    check = done.json["check"]
    assert (check["command"], check["source"], check["exit_code"]) == (UNITTEST, "detected", 0)
    assert check["tree"] == done.events("snapped")[-1]["snapshot"]["tree"]
    assert f"changed: calc.py\ncheck: {UNITTEST} · 2 passed\n" in done.stderr


def test_reins_check_runs_the_sessions_check_now_and_records_it(reins):
    reins.write(PY)
    declared = f"{UNITTEST} test_add"
    done = reins.task([FIX, say("Done.")], "--check", declared)
    reins.write({"calc.py": PY["calc.py"]})
    red = reins("check")
    assert (red.code, red.stdout.splitlines()[-1]) == (3, "(failed)")
    assert "AssertionError" in red.stdout
    reins.write(GREEN)
    green = reins("check", "--output-format", "json")
    assert (green.code, green.json["verdict"]) == (0, "verified")
    current = [event["run"] for event in done.events("checked") if "basis" not in event["run"]]
    runs = [(run["command"], run["status"]) for run in current]
    assert runs == [(declared, status) for status in ("passed", "failed", "passed")]


def test_reins_check_after_a_question_finds_tests_that_were_added_since(reins):
    reins.write({"calc.py": ""})
    reins.task([say("It is empty.")])
    nothing = reins("check")
    assert (nothing.code, "--check CMD" in nothing.stdout) == (3, True)
    reins.write({"test_x.py": case_file("x", "1")})
    assert reins("check").stdout.endswith("1 passed\n(verified)\n")


@pytest.mark.parametrize("moves", [[FIX, TEST], [FIX]], ids=["the model's run", "Reins's run"])
def test_a_resumed_agent_that_takes_no_snapshots_trusts_no_earlier_pass(in_process, moves):
    assert play(in_process, PY, moves, check=UNITTEST)[0].verdict == "verified"
    in_process.write(PY)

    async def verify():
        model = in_process.script([])[1]
        async with Agent(model=model, resume=True, tools=["Read"], check=UNITTEST) as agent:
            return await agent.verify()

    conclusion = asyncio.run(verify())
    assert (conclusion.verdict, conclusion.exit_code) == ("failed", 3)


def test_a_word_in_a_recipe_that_is_too_long_for_a_file_name_is_no_error(in_process):
    recipe = f"test:\n\tbash -c 'echo {'a' * 300}'\n\t{UNITTEST}\n"
    result, _ = play(in_process, PY | {"Makefile": recipe}, [bash("make test"), FIX])
    assert (result.stop, result.verdict) == ("answered", "verified")


def test_a_list_of_test_paths_that_is_never_closed_does_not_hang_the_verdict(in_process):
    settings = "[tool:other]\ntestpaths = [" + '"folder", ' * 60
    result, _ = play(in_process, PY | {"setup.cfg": settings}, [TEST, FIX, TEST])
    assert result.verdict == "verified"


def test_a_verdict_on_the_model_s_own_run_scans_the_files_only_twice(in_process, monkeypatch):
    asked, take = [], Snapshots.take
    monkeypatch.setattr(Snapshots, "take", lambda *given: asked.append("scan") or take(*given))
    result, _ = play(in_process, PY, [TEST, FIX, TEST], on_event=asked.append)
    answered = max(at for at, each in enumerate(asked) if type(each).__name__ == "Replied")
    assert (result.verdict, result.proof.status) == ("verified", "shown")
    assert asked[answered:].count("scan") == 2  # to judge the answer, and for the ending


def test_a_test_s_name_that_is_too_long_for_a_file_name_is_no_error(in_process):
    result, _ = play(in_process, PY, [FIX, bash(f"{UNITTEST} {'a' * 300}"), TEST])
    assert result.stop == "answered", result.text
