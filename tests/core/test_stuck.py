import pytest
from support.history import History

from reins.core.actions import Outcome
from reins.core.events import Noted, Said
from reins.core.messages import UserText
from reins.core.stuck import WARNING, detect_loop


def play(step, turns=40, jobs=False):
    """The turns at which the loop would warn and stop."""
    history, answers = History(), []
    for turn in range(1, turns + 1):
        step(history, turn)
        if answer := detect_loop(history, lambda: jobs):
            answers.append((answer, turn))
            if answer == "stop":
                break
            history.add(Noted("stuck", WARNING))
    return answers


def test_one_call_over_and_over_is_warned_once_and_then_stopped():
    assert play(lambda h, n: h.bash("make", "error", 2, tree="a")) == [("warn", 4), ("stop", 7)]


@pytest.mark.parametrize("period", [2, 3, 8])
def test_a_circle_of_calls_is_a_loop(period):
    answers = play(lambda h, n: h.bash(f"cat {n % period}", "same"))
    assert answers == [("warn", 3 * period + 1), ("stop", 3 * period + 4)]


def test_an_edit_that_is_made_and_taken_back_is_a_loop():
    answers = play(lambda h, n: h.bash(f"sed -i {n % 2} f", tree="ab"[n % 2]))
    assert [answer for answer, _ in answers] == ["warn", "stop"]


def test_timings_and_descriptions_do_not_hide_a_loop():
    def step(history, n):
        outcome = Outcome(f"1 failed in 0.{n}s at 0x7f00{n:04}", exit_code=1)
        history.call("Bash", {"command": "pytest", "description": f"try {n}"}, outcome)

    assert play(step) == [("warn", 4), ("stop", 7)]


@pytest.mark.parametrize(
    "step",
    [
        lambda h, n: h.bash(f"echo {n}", str(n)),
        lambda h, n: h.edit(f"file{n}.py", "old", "new"),
        lambda h, n: h.bash("echo x >> log", tree=str(n)),
        lambda h, n: h.bash("wc -l out", f"{n} out"),
        lambda h, n: h.bash("pytest", "F", 1, tree=str(n)) if n % 2 else h.edit("a", "x", str(n)),
        lambda h, n: h.bash("sleep 5; cat status", "running"),
        lambda h, n: h.bash("sleep 5" if n % 2 else "cat status", "running"),
    ],
)
def test_work_and_waiting_are_not_loops(step):
    assert play(step) == []


def test_looking_at_a_job_is_waiting_only_while_one_runs():
    assert play(lambda h, n: h.bash("tail job.log", "building"), jobs=True) == []
    assert play(lambda h, n: h.bash("tail job.log", "building"))[-1] == ("stop", 7)
    assert play(lambda h, n: h.bash("make", "error", 2), jobs=True)[-1] == ("stop", 7)


def test_a_new_loop_after_a_heeded_warning_gets_its_own():
    answers = play(lambda h, n: h.bash("make" if n <= 4 else "ninja", "error", 2))
    assert answers == [("warn", 4), ("warn", 8), ("stop", 11)]


def test_the_count_starts_again_when_the_user_speaks():
    def step(history, n):
        if n % 3 == 0:
            history.add(Said(UserText("Again, please.")))
        history.bash("make", "error", 2)

    assert play(step) == []
