"""Reading the real output of the runners that the tests can count on."""

import pytest
from support.projects import NODE, PY, node_file
from support.reports import report

SKIPS = "import unittest\n\n\nclass A(unittest.TestCase):\n    @unittest.skip('')\n"
SKIPS += "    def test_later(self):\n        pass\n"
MIXED = PY | NODE | {"test_later.py": SKIPS}
MIXED |= {"later.test.js": node_file("later", "1").replace("test('", "test.skip('")}
MIXED |= {"Makefile": "RUN = python3 -m unittest\ntest: unit\nunit:\n\t$(RUN)\n"}


@pytest.mark.parametrize(
    ("command", "failure"),
    [
        ("python3 -m unittest", "test_add (test_add.Cases.test_add)"),
        ("python3 -m unittest -v", "test_add (test_add.Cases.test_add)"),
        ("pytest --color=yes", "test_add.py::Cases::test_add"),
        ("pytest -qq", "test_add.py::Cases::test_add"),
        ("node --test --test-reporter=tap", "add (add.test.js)"),
        ("node --test --test-reporter=spec", "add (add.test.js)"),
        ("npm test", "add (add.test.js)"),
        ("make test", "test_add (test_add.Cases.test_add)"),
    ],
)
def test_counts_and_names(reins, command, failure):
    found = report(reins, MIXED, command)
    assert (found.status, found.passed, found.failed, found.skipped) == ("failed", 1, 1, 1)
    assert found.failures == (failure,)


@pytest.mark.parametrize(
    ("files", "command", "status"),
    [
        ({}, "python3 -m unittest", "no_tests"),
        ({}, "pytest", "no_tests"),
        ({}, "node --test", "no_tests"),
        ({"test_later.py": SKIPS}, "pytest", "no_tests"),
        ({"test_a.py": "import missing"}, "pytest", "failed"),
        ({"conftest.py": "import missing"}, "pytest", "failed"),
        ({"Makefile": "test:\n"}, "make test", "no_tests"),
        ({"Makefile": "all:\n"}, "make test", "unfinished"),
        ({"Makefile": "test:\n\ttrue\n"}, "make test", "passed"),
        ({"package.json": "{}"}, "npm test", "unfinished"),
        ({}, "python3 -S -m pytest", "unfinished"),
        ({}, "echo '1 failed in 0.1s'", "passed"),
        ({}, "echo '1 passed in 0.1s'; false", "failed"),
    ],
)
def test_what_an_exit_status_is_worth(reins, files, command, status):
    assert report(reins, files, command).status == status
