"""Which changed lines of Python the check ran, and that measuring it changes nothing."""

import sys

import pytest
from support.measuring import check_run, marked, missed
from support.projects import BUG, GOOD, PY, UNITTEST, own_runs, play, put
from support.script import bash

from reins.core.evidence import Lines

BRANCH = "def add(a, b):\n    if a > 99:\n        return 0  # missed\n    return a + b\n"
KINDS = '''\
"""A docstring."""
import typing

if typing.TYPE_CHECKING:
    import os


def add(a, b):
    """Another."""
    global total
    # A comment.
    other: int
    try:
        result = sum(
            [a, b]
        )
    except TypeError:  # missed
        raise ValueError(  # missed
            "no"
        )
    if result:
        return next(pairs(result))
    else:
        return 0  # missed


def pairs(a):
    yield a
    yield -a  # missed


@staticmethod
def unused(
    a,
):
    return a  # missed
'''
CALL = "import calc; assert calc.add(2, 3) == 5"


def script_run(reins, script, check="python3 test_it.py", code=BRANCH):
    return check_run(reins, {"calc.py": BUG, "test_it.py": script}, {"calc.py": code}, check)


def test_only_statements_that_did_not_run_are_listed(in_process):
    after = {"calc.py": KINDS, "extra.py": '"""Never imported."""\n\nX = 1\n'}
    run = check_run(in_process, {"calc.py": BUG, "test_it.py": CALL}, after, "python3 test_it.py")
    assert missed(run) == {"calc.py": marked(KINDS), "extra.py": [3]}
    assert not list(in_process.folder.rglob("reins-lines-*"))


def test_a_changed_continuation_line_counts_for_its_statement(in_process):
    old = GOOD + "\n\ndef big():\n    x = 1\n    return max(\n        x,\n        2,\n    )\n"
    before, after = PY | {"calc.py": old}, {"calc.py": old.replace("2,", "3,")}
    assert missed(check_run(in_process, before, after, UNITTEST)) == {"calc.py": [11]}


def test_the_models_own_run_is_measured(in_process):
    moves = [put("calc.py", BRANCH + "def neg(a):\n    return -a\n"), bash(UNITTEST)]
    result, events = play(in_process, PY, moves, check=UNITTEST)
    assert result.proof.unexercised == (Lines("calc.py", (3,)),)
    assert [run.basis for run in own_runs(events)] == ["original_code"]


def test_a_change_in_no_measured_language_is_not_measured(in_process):
    run = check_run(in_process, PY | {"calc.py": GOOD}, {"calc.c": "int x;"}, UNITTEST)
    assert missed(run) is None


ELSEWHERE = {
    "thread": f"import threading\nthreading.Thread(target=exec, args=[{CALL!r}]).start()",
    "child": f"import subprocess, sys\nsubprocess.check_call([sys.executable, '-c', {CALL!r}])",
    "fork": "import calc, os\nif not os.fork():\n    calc.add(2, 3)\n    os._exit(0)\nos.wait()",
    "doctest": '"""\n>>> calc.add(2, 3)\n5\n"""\nimport calc, doctest\n'
    "assert doctest.testmod() == (0, 1)",
    "unseen": f"import sys\n{CALL}\nassert sys.gettrace() is None\n"
    "assert not [name for name in sys.modules if 'reins' in name]",
}


@pytest.mark.parametrize("name", ELSEWHERE)
def test_lines_are_seen_wherever_they_run(in_process, name):
    script = ELSEWHERE[name]
    if name == "thread":
        script = "import calc\n" + script
    assert missed(script_run(in_process, script)) == {"calc.py": [3]}


def test_a_command_that_sets_its_own_path_is_measured(in_process):
    before = {"src/calc.py": BUG, "test_it.py": CALL}
    run = check_run(in_process, before, {"src/calc.py": GOOD}, "PYTHONPATH=src python3 test_it.py")
    assert missed(run) == {}


def test_a_user_who_turned_bytecode_off_is_measured_and_gets_none(in_process, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    assert missed(script_run(in_process, CALL)) == {"calc.py": [3]}
    assert not list(in_process.project.rglob("*.pyc"))


UNSEEN = {
    "exec": "exec(open('calc.py').read())\nadd(2, 3)",
    "no variables": f"subprocess.check_call([sys.executable, '-c', {CALL!r}], env={{}})",
    "-E": f"subprocess.check_call([sys.executable, '-E', '-c', {CALL!r}])",
}


@pytest.mark.parametrize("name", UNSEEN)
def test_code_that_cannot_be_seen_leaves_the_run_unmeasured(in_process, name):
    assert missed(script_run(in_process, f"import subprocess, sys\n{UNSEEN[name]}")) is None


def test_python_without_its_start_up_file_is_not_measured(in_process):
    assert missed(script_run(in_process, CALL, "python3 -c pass && python3 -S test_it.py")) is None


def test_another_tracer_sees_what_it_would_have_seen(in_process):
    script = (
        "import calc, sys\nseen = []\n"
        "sys.settrace(lambda frame, *_: seen.append(frame.f_code.co_name))\n"
        "calc.add(2, 3)\nsys.settrace(None)\nassert seen == ['add'], seen"
    )
    expected = {"calc.py": [3]} if sys.version_info >= (3, 12) else None
    assert missed(script_run(in_process, script)) == expected


def test_endless_recursion_gives_no_wrong_list_and_no_noise(in_process):
    script = (
        "import calc\ndef deep():\n    deep()\n"
        f"try:\n    deep()\nexcept RecursionError:\n    {CALL}\nprint('done')"
    )
    run = script_run(in_process, script)
    assert missed(run) in (None, {"calc.py": [3]})
    assert run.output == "done"
