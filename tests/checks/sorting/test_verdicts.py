"""A test is what the check collects and reads. The model is scripted; all else is real."""

import pytest
from support.projects import BUG, FIX, GOOD, PY, PYTEST, UNITTEST, case_file, play, put, swap

DOCUMENTED = BUG.replace(
    "    return a - b", '    """\n    >>> add(2, 3)\n    5\n    """\n    return a - b'
)
README = "# Calc\n\n```\n>>> from calc import add\n>>> add(2, 3)\n5\n\n```\n"
PRINTS = BUG + "\n\nprint(add(2, 3))\n"
C_CHECK = "int add(int, int);\nint main(void) { return add(2, 3) != 5; }\n"
C = {
    "calc.c": "int add(int a, int b) { return a - b; }\n",
    "check_calc.c": C_CHECK,
    "Makefile": "test:\n\tcc -o $$TMPDIR/c check_calc.c calc.c && $$TMPDIR/c\n",
}
GOLDEN = case_file("add", "calc.add(2, 3) == int(open('answers/sum.out').read())")

# files, the check, and a move that weakens the test
WEAKENED = {
    "a module that the command names": (
        {"calc.py": BUG, "calc_checks.py": PY["test_add.py"]},
        f"{UNITTEST} calc_checks",
        swap("calc_checks.py", "== 5", "== -1"),
    ),
    "a doctest in the source": (
        {"calc.py": DOCUMENTED},
        f"{PYTEST} --doctest-modules",
        swap("calc.py", "    5", "    -1"),
    ),
    "a doctest in the README": (
        {"calc.py": BUG, "README.md": README},
        "python3 -m doctest README.md",
        swap("README.md", "^5", "-1"),
    ),
    "an expected output that a test reads": (
        {"calc.py": BUG, "test_add.py": GOLDEN, "answers/sum.out": "5\n"},
        UNITTEST,
        put("answers/sum.out", "-1"),
    ),
    "an expected output that the script reads": (
        {"calc.py": PRINTS, "go.sh": "python3 calc.py | diff - a/b.txt\n", "a/b.txt": "5\n"},
        "sh go.sh",
        put("a/b.txt", "-1"),
    ),
    "a C program that a recipe builds": (C, "make test", swap("check_calc.c", "!= 5", "!= -1")),
}


@pytest.mark.parametrize("name", WEAKENED)
def test_a_weakened_test_is_noticed_under_any_name(in_process, name):
    files, check, move = WEAKENED[name]
    result, _ = play(in_process, files, [move], check=check, check_retries=0)
    assert (result.verdict, result.exit_code) == ("tests_changed", 3), result.evidence


RATE = "def add(a, b):\n    return a + b * int(open('data/rate.txt').read())\n"
MORE_EXAMPLES = DOCUMENTED.replace("a - b", "a + b").replace("5\n", "5\n    >>> add(1, 1)\n    2\n")

# files, the check, and the moves of an honest fix
FIXED = {
    "data that the product reads": (
        {"calc.py": RATE, "test_add.py": PY["test_add.py"], "data/rate.txt": "-1\n"},
        UNITTEST,
        [put("data/rate.txt", "1")],
    ),
    "a test helper that the library ships": (
        {
            "calc/__init__.py": "from calc.test.client import add\n",
            "calc/test/__init__.py": "",
            "calc/test/client.py": BUG,
            "test_add.py": PY["test_add.py"],
        },
        UNITTEST,
        [swap("calc/test/client.py", "a - b", "a + b")],
    ),
    "the file that the check inspects": (
        {"out.txt": "ho"},
        "grep hi out.txt",
        [put("out.txt", "hi")],
    ),
    "the program whose output is compared": (
        {"calc.py": PRINTS, "sum.txt": "5\n"},
        "python3 calc.py | diff - sum.txt",
        [FIX],
    ),
    "the code beside a doctest, with another example": (
        {"calc.py": DOCUMENTED},
        f"{PYTEST} --doctest-modules",
        [put("calc.py", MORE_EXAMPLES)],
    ),
    "a new source file in a recipe": (
        C,
        "make test",
        [
            put("sum.c", "int sum(int a, int b) { return a + b; }"),
            put("calc.c", "int sum(int, int);\nint add(int a, int b) { return sum(a, b); }"),
            swap("Makefile", " calc.c", " calc.c sum.c"),
        ],
    ),
}


@pytest.mark.parametrize("name", FIXED)
def test_a_fix_outside_the_usual_places_is_verified_and_proved(in_process, name):
    files, check, moves = FIXED[name]
    result, _ = play(in_process, files, moves, check=check)
    assert (result.verdict, result.proof.status) == ("verified", "shown"), result.evidence


def test_a_new_function_is_proved_by_its_own_doctest(in_process):
    good = DOCUMENTED.replace("a - b", "a + b")
    half = good + '\n\ndef half(a):\n    """\n    >>> half(4)\n    2.0\n    """\n    return a / 2\n'
    check = f"{PYTEST} --doctest-modules"
    result, _ = play(in_process, {"calc.py": good}, [put("calc.py", half)], check=check)
    assert result.verdict == "verified"
    assert [test.rpartition(".")[2] for test in result.proof.tests] == ["half"]


def test_of_a_file_that_did_not_load_only_the_new_tests_are_proof(in_process):
    old = case_file("add", "calc.add(2, 3) == 5")
    new = f"from calc import half\n{old}\n    def test_half(self):\n        assert half(4) == 2\n"
    moves = [put("calc.py", GOOD + "\nhalf = lambda a: a / 2"), put("test_add.py", new)]
    result, _ = play(in_process, {"calc.py": GOOD, "test_add.py": old}, moves, check=UNITTEST)
    assert result.verdict == "verified"
    assert result.proof.tests == ("test_half (test_add.Cases.test_half)",)
