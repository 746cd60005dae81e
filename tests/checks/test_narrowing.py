"""A narrowed line runs less, and names its failures as the whole run does."""

import json

import pytest
from support.projects import NODE
from support.reports import report

from reins.checks.narrowing import to_files, to_tests

CASES = """import unittest
class Cases(unittest.TestCase):
    def test_bad(self): self.fail()
    def test_bad_not(self): pass
"""
PARAMETERS = """import pytest
@pytest.mark.parametrize("text", ["a - b", "'; touch hacked; '$(touch hacked)::"])
def test_text(text): assert not text
def test_fine(): pass
"""
PYTHON = {"pkg/tests/test_a.py": CASES, "pkg/tests/test_b.py": CASES}
PYTHON |= {"Makefile": "RUN = pytest\ntest:\n\t@cd pkg && $(RUN) -q tests\n"}


@pytest.mark.parametrize(
    "command",
    [
        "cd pkg && A='b c' python3 -m pytest -q --tb short tests",
        "python3 -m unittest discover -s pkg/tests",
        "cd pkg/tests && python3 -m unittest test_a test_b",
        "make test",
    ],
)
def test_python(reins, command):
    whole = report(reins, PYTHON, command)
    assert (whole.passed, len(whole.failures)) == (2, 2)
    one_file = report(reins, {}, to_files(reins.project, command, ["pkg/tests/test_b.py"]))
    assert (one_file.passed, one_file.failures) == (1, whole.failures[1:])
    one_test = report(reins, {}, to_tests(reins.project, command, whole.failures[:1]))
    assert (one_test.passed, one_test.failures) == (0, whole.failures[:1])


def test_node_behind_npm(reins):
    twin = {"other/add.test.js": "require('node:test')('add', () => { throw 1 })"}
    whole = report(reins, NODE | twin, "npm test")
    assert sorted(whole.failures) == ["add (add.test.js)", "add (other/add.test.js)"]
    line = to_files(reins.project, "npm test", [*twin, "test_add.py", "add.js"])
    assert line == to_tests(reins.project, "npm test", ["add (other/add.test.js)"])
    assert report(reins, {}, line).failures == ("add (other/add.test.js)",)


@pytest.mark.parametrize(
    ("command", "failure", "line"),
    [
        ("go test -race ./...", "TestA/b (m/a)", "go test -race '-run=^(TestA)$' m/a"),
        ("go test ./...", "m/a", "go test m/a"),
        ("go test -run A ./...", "TestA (m/a)", None),
        ("cargo test --offline", "a::b (calc)", "cargo test --offline -- --exact a::b"),
        ("cargo test", "src/lib.rs - a (calc)", None),
        ("ctest --test-dir b", "a.b", r"ctest --test-dir b -R '^(a\.b)$'"),
        ("bundle exec rspec spec", "adds (spec/a_spec.rb)", "bundle exec rspec spec/a_spec.rb"),
        ("phpunit tests", r"N\ATest::testB", r"phpunit --filter '/\b(ATest::testB\b)/' tests"),
        ("mocha", "a (1)", r"mocha --grep '^\s*(?:a\s+\(1\))\s*$'"),
        ("mvn test", "adds(calc.AddTest)", None),
    ],
)
def test_lines_for_other_runners(tmp_path, command, failure, line):
    assert to_tests(tmp_path, command, [failure]) == line


def test_a_name_is_never_read_as_shell(reins):
    whole = report(reins, {"test_it's.py": PARAMETERS}, "pytest")
    assert whole.failures[0] == "test_it's.py::test_text[a - b]"
    part = report(reins, {}, to_tests(reins.project, "pytest", whole.failures))
    assert (part.passed, part.failures) == (0, whole.failures)
    assert not (reins.project / "hacked").exists()


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({}, "pytest other"),
        ({}, "pytest --ignore pkg"),
        ({}, "pytest --unknown pkg"),
        ({}, "pytest $WHERE"),
        ({}, "pytest | tail"),
        ({}, "pytest; true"),
        ({}, "pytest pkg/tests/test_a.py::Cases::test_bad"),
        ({}, "node --test && pytest"),
        ({}, "python3 -m unittest -k bad"),
        ({}, "python3 -m unittest test_b"),
        ({}, "python3 -m unittest discover -s other"),
        ({}, "python3 -m unittest discover -p '*_check.py'"),
        ({}, "tox"),
        ({"pytest.ini": "[pytest]\ntestpaths = other\n"}, "pytest"),
        ({"pkg/pytest.ini": "[pytest]\n"}, "pytest"),
        ({"Makefile": "export A=1\ntest:\n\tpytest\n"}, "make test"),
        ({"Makefile": "test:\n\tpytest\n\t./more\n"}, "make test"),
        ({"package.json": json.dumps({"scripts": {"pretest": "x", "test": "pytest"}})}, "npm test"),
    ],
)
def test_what_cannot_be_narrowed(reins, files, command):
    reins.write(PYTHON | files)
    assert to_files(reins.project, command, ["pkg/tests/test_a.py"]) is None


def test_a_huge_line_is_not_made(tmp_path):
    assert to_files(tmp_path, "pytest", [f"test_{n}.py" for n in range(5000)]) is None
