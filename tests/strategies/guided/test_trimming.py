"""Guided mode keeps only what the check needs, and then ends as the loop does."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.projects import UNITTEST, case_file, own_runs, play, put, swap
from support.script import say

from reins import Agent
from reins.changes.spans import CHECK_CALL_ID
from reins.core.events import Checked, every
from reins.strategies.guided import hunks
from reins.strategies.guided.trimming import MAX_TRIALS

OLD = '''\
# Sums.
def add(a, b):
    """Add two numbers."""
    return a - b


def neg(a):
    return -a


"""
>>> add(2, 3)
"""
'''
NEEDED = OLD.replace("a - b", "a + b")
FILES = {"calc.py": OLD, "test_add.py": case_file("add", "calc.add(2, 3) == 5")}


def fix(text):
    return say(f"Corrected calc.py:\n```python\n{text.rstrip()}\n```\nThe sign.")


def repair(reins, *moves, files=FILES, **options):
    result, events = play(reins, files, moves, guided=True, check=UNITTEST, **options)
    return result, len(own_runs(events)), (reins.project / "calc.py").read_bytes().decode()


def test_one_hunk_costs_no_extra_run(in_process):
    result, runs, text = repair(in_process, fix(NEEDED))
    assert (result.verdict, result.proof.status, runs, text) == ("verified", "shown", 2, NEEDED)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_comments_docstrings_and_spacing_come_back_in_one_run(in_process, end):
    bare = "def add(a,b):\n    return a + b\n\ndef neg(a):\n    return -a  # minus\n"
    files = FILES | {"calc.py": OLD.replace("\n", end)}
    result, runs, text = repair(in_process, fix(bare), files=files)
    assert (result.verdict, runs, text) == ("verified", 3, NEEDED.replace("\n", end))
    assert "that the check does not need" in result.text


def test_so_does_code_that_no_test_reaches(in_process):
    result, _, text = repair(in_process, fix(NEEDED.replace("-a\n", "a\n")))
    assert (result.verdict, text) == ("verified", NEEDED)


def test_after_a_last_trial_that_fails_the_files_are_those_that_passed(in_process):
    files = FILES | {"calc.py": OLD.replace("-a\n", "a\n")}
    files["test_neg.py"] = case_file("neg", "calc.neg(2) == -2")
    result, runs, text = repair(in_process, fix(NEEDED), files=files)
    assert (result.verdict, runs, text) == ("verified", 4, NEEDED)


def test_an_interrupt_during_a_trial_leaves_the_whole_repair(in_process):
    files = {
        "calc.py": OLD.replace("-a\n", "a\n"),
        "test_neg.py": case_file("n", "calc.neg(1) < 0"),
    }
    in_process.write(FILES | files)

    def interrupt_the_trial(event):
        starts_check = getattr(event, "when", "") == "before" and event.call_id == CHECK_CALL_ID
        if starts_check and len(every(Checked, agent.events)) == 2:
            agent.interrupt()

    model = in_process.script([fix(NEEDED)])[1]
    with Agent(model=model, guided=True, check=UNITTEST, on_event=interrupt_the_trial) as agent:
        assert agent.run("Fix it.").stop == "interrupted"
    assert (in_process.project / "calc.py").read_text() == NEEDED


def test_a_comment_that_the_check_needs_stays(in_process):
    files = FILES | {"test_top.py": case_file("top", "'Totals' in open('calc.py').read()")}
    wanted = NEEDED.replace("Sums", "Totals")
    result, _, text = repair(in_process, fix(wanted.partition('\n\n"""')[0]), files=files)
    assert (result.verdict, text) == ("verified", wanted)


def test_half_a_rename_is_never_left(in_process):
    files = FILES | {"calc.py": f"{OLD}\n\ndef twice(a):\n    return add(a, a)\n"}
    files["test_add.py"] = case_file("add", "calc.plus(2, 3) == -1")
    renamed = files["calc.py"].replace("def add", "def plus").replace("n add", "n plus")
    result, runs, text = repair(in_process, fix(renamed), files=files)
    assert (result.verdict, runs, text) == ("verified", 2, renamed)


def test_the_trials_are_bounded(in_process):
    many = "".join(f"v{n} = 0\npass\n" for n in range(10))
    files = FILES | {"calc.py": OLD + many}
    result, runs, _ = repair(in_process, fix(NEEDED + many.replace("= 0", "= 1")), files=files)
    assert (result.verdict, runs) == ("verified", 2 + MAX_TRIALS)


LINES = st.lists(st.sampled_from(["", "a", "b = 1", "b=1", "# c", '"""', "  a"])).map("\n".join)


@given(LINES, LINES)
def test_all_the_parts_make_the_rewrite_and_an_edit_makes_it_too(old, new):
    assert hunks.text_with(hunks.parts_of({"f": old}, {"f": new}), "f", old) == new
    was, now = hunks.smallest_edit(old, new)
    assert old.replace(was, now) == new


def test_a_gate_that_the_repair_breaks_goes_to_the_loop(in_process):
    moves = fix(NEEDED.replace("a + b", "b + a")), swap("calc.py", "b + a", "a + b")
    result, _, text = repair(in_process, *moves, gates=["! grep 'b + a' calc.py"])
    assert (result.verdict, result.gates[0].status, text) == ("verified", "passed", NEEDED)


@pytest.mark.parametrize(("allowed", "ending"), [(True, ("answered", 0)), (False, ("blocked", 3))])
def test_a_repair_may_leave_old_failures_if_they_are_allowed(in_process, allowed, ending):
    files = FILES | {"test_old.py": case_file("old", "False")}
    options = {"allow_old_failures": allowed, "check_retries": 0}
    result, _, text = repair(in_process, fix(NEEDED[8:]), files=files, **options)
    assert (result.stop, result.exit_code) == ending
    assert text.startswith("# Sums") == allowed


def test_allowing_old_failures_does_not_make_a_repair_of_nothing(in_process):
    options = {"allow_old_failures": True, "check_retries": 0}
    result, _, text = repair(in_process, fix(OLD.replace("a - b", "a * b")), **options)
    assert (result.stop, result.exit_code, text) == ("blocked", 3, OLD)


def test_an_attempt_without_the_required_proof_is_followed_by_another(in_process):
    files = FILES | {"calc.py": NEEDED}
    change = swap("calc.py", "-a$", "-abs(a)")
    moves = [change, say("Done."), change, put("test_n.py", case_file("n", "calc.neg(-1) == -1"))]
    options = {"attempts": 2, "require": "proof", "check_retries": 0}
    result, events = play(in_process, files, moves, check=UNITTEST, **options)
    assert (result.exit_code, result.proof.status) == (0, "shown")
    assert any("(--require proof). Starting again" in getattr(e, "text", "") for e in events)
