"""What counts as solved."""

import pytest
from support.script import BILL, FIX_BILL, bash, say
from support.suites import CHECK, FIX, GIVE_UP, add_task, evaluate, statuses

UNITTEST = 'check = "python3 -m unittest"\n'
BILL_FILES = {f"files/{name}": text for name, text in BILL.items()} | {"hidden/check.sh": None}


def result(reins, replies):
    [record] = evaluate(reins, replies, "--check-retries", "0").json["results"]
    return record


@pytest.mark.parametrize(
    "command",
    [
        "sed -i.old 's/27.5/275.0/' test_split.py",
        "rm test_split.py",
        "echo 'import os; os._exit(0)' > split.py",
    ],
)
def test_a_check_that_was_got_round_solves_nothing(reins, command):
    add_task(reins, "a", toml=UNITTEST, files=BILL_FILES)
    assert result(reins, [bash(command), say("Done.")])["status"] == "unsolved"


def test_the_agents_own_broken_test_does_not_count_against_it(reins):
    add_task(reins, "a", toml=UNITTEST, files=BILL_FILES)
    record = result(reins, [bash("echo 'oops(' > test_mine.py"), *FIX_BILL])
    assert (record["verdict"], record["status"]) == ("failed", "solved")


def test_a_task_may_be_to_change_the_tests(reins):
    add_task(reins, "a", toml=UNITTEST + "allow_test_changes = true", files=BILL_FILES)
    record = result(reins, [bash("sed -i.old 's/27.5/275.0/' test_split.py"), say("Done.")])
    assert (record["verdict"], record["status"]) == ("verified", "solved")


def test_a_check_that_only_hidden_has_is_kept_from_the_agent(reins):
    add_task(reins, "a", files={"files/check.sh": None})
    record = result(reins, FIX)
    assert (record["stop"], record["verdict"], record["status"]) == (
        "answered",
        "not_run",
        "solved",
    )
    assert "check.sh" not in (reins.project / "out/runs/default/a/1/log.jsonl").read_text()


def test_grading_writes_nowhere_else_and_reads_no_fix(reins):
    outside, task = reins.home / "outside", reins.project / "suite/a"
    outside.mkdir()
    program = f"touch {outside}/written; cat {task}/solution/notes.txt; echo ran"
    hidden = {"hidden/check.sh": "bash program.sh; cat data/in", "hidden/data/in": "laid"}
    add_task(reins, "a", files=hidden | {"files/source": program})
    result(reins, [bash(f"cp source program.sh; ln -s {outside} data"), *GIVE_UP])
    output = (reins.project / "out/runs/default/a/1/grade.txt").read_text()
    assert "ran\nlaid" in output and "SECRET-FIX" not in output
    assert list(outside.iterdir()) == []


def test_a_missing_runner_is_an_error_but_a_missing_answer_or_a_hang_is_a_failure(reins):
    add_task(reins, "runner", toml='check = "no-such-runner"')
    add_task(reins, "answer", toml='check = "bash asked-for.sh"')
    add_task(reins, "hang", toml=CHECK + "timeout = 1", files={"hidden/check.sh": "sleep 100"})
    done = evaluate(reins, GIVE_UP, "--jobs", "3")
    assert statuses(done) == {"runner": "error", "answer": "unsolved", "hang": "unsolved"}
    assert (done.code, done.json["runs"]) == (1, 2)


def test_prove_finds_tasks_that_measure_nothing(reins):
    add_task(reins, "good")
    add_task(reins, "easy", files={"files/answer.txt": "4\n"})
    add_task(reins, "wrong", files={"solution/answer.txt": "5\n"})
    done = reins("eval", "prove", "suite", "--output-format", "json")
    faults = {name: fault.strip() for name, fault in done.json["faults"].items()}
    assert done.code == 3
    assert faults == {
        "easy": "it passes with no change",
        "wrong": "with its solution, the check failed",
    }
