import pytest
from support.provider import MockProvider
from support.script import BILL, BUGGY, FIXED, RUN_TESTS, calls, edit, read, say, write

CHECK = ["--check", RUN_TESTS, "--check-retries", "0"]
WRONG = [
    read("split.py"),
    calls(edit("split.py", BUGGY, BUGGY + " / 10"), write("litter.py", "x = 1\n")),
    say("Fixed, first try."),
]
RIGHT = [read("split.py"), edit("split.py", BUGGY, FIXED), say("Fixed.")]


def test_each_attempt_starts_afresh_and_the_first_verified_one_stays(reins):
    reins.write(BILL)
    with MockProvider("anthropic", WRONG + RIGHT + WRONG) as mock:
        done = reins.task(mock, *CHECK, "--attempts", "3")
    assert (done.code, done.json["verdict"], done.json["num_turns"]) == (0, "verified", 6)
    assert done.json["changed_files"] == ["split.py"] and not mock.rejections
    assert not (reins.project / "litter.py").exists()
    fresh = mock.requests[3]
    assert len(fresh.json["messages"]) == 1 and "first try" not in fresh.text
    assert "An earlier attempt changed litter.py, split.py and ended failed" in fresh.text
    assert "Fixed, first try." in reins("show").stdout
    assert reins("undo").code == 0 and (reins.project / "split.py").read_text() == BILL["split.py"]


def test_the_last_attempt_goes_to_the_stronger_model(reins):
    reins.write(BILL)
    stronger = reins.script(RIGHT)[1]
    done = reins.task(WRONG * 2, *CHECK, "--attempts", "3", "--escalate-to", stronger)
    assert [e["model"] == stronger for e in done.events("requested")] == [False] * 6 + [True] * 3
    assert done.json["verdict"] == "verified"


def test_all_attempts_share_one_budget(reins):
    reins.write(BILL)
    done = reins.task(WRONG * 3, *CHECK, "--attempts", "3", "--max-turns", "5")
    assert (done.code, done.json["stop"], done.json["num_turns"]) == (4, "max_turns", 5)


def test_when_all_fail_the_last_ones_changes_remain(reins):
    reins.write(BILL)
    last = [read("split.py"), edit("split.py", BUGGY, BUGGY + " / 7"), say("Fixed.")]
    done = reins.task(WRONG + last, *CHECK, "--attempts", "2")
    assert (done.code, done.json["verdict"], done.json["changed_files"]) == (
        3,
        "failed",
        ["split.py"],
    )
    assert "/ 7" in (reins.project / "split.py").read_text()


def test_with_no_check_there_is_no_retry_and_it_says_so(reins):
    done = reins.task([write("a.py", "x = 1\n"), say("Done.")], "--attempts", "3")
    assert (done.code, done.json["num_turns"]) == (0, 2)
    assert "There is no check to judge an attempt by" in done.stderr


@pytest.mark.parametrize(
    "giving_up", [say("BLOCKED: too hard."), say("No.") | {"finish": "declined"}]
)
def test_a_model_that_gives_up_hands_over_to_the_stronger_one(reins, giving_up):
    reins.write(BILL)
    with MockProvider("anthropic", [giving_up]) as mock:
        done = reins.task(mock, *CHECK, "--escalate-to", reins.script(RIGHT)[1])
    assert (done.code, done.json["verdict"]) == (0, "verified")
