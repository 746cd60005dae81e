"""A document that the tests run or read calls for a check, as other prose does not."""

from support.projects import BUG, PY, play, swap

README = ">>> from calc import add\n>>> add(2, 3)\n5\n"
SETTINGS = "[pytest]\naddopts = --doctest-glob=*.md\n"
FILES = {"calc.py": BUG, "README.md": README, "pytest.ini": SETTINGS}


def test_a_changed_example_alone_starts_the_check(in_process):
    files = FILES | {"test_neg.py": PY["test_neg.py"]}
    result, _ = play(in_process, files, [swap("README.md", "^5", "-1")])
    assert (result.verdict, result.exit_code) == ("tests_changed", 3)
