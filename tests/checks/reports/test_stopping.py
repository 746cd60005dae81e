"""A failed run says whether its failures kept other tests from running."""

import json

import pytest
from support.projects import NODE, PY
from support.reports import report

from reins.checks.commands.scripts import expand_steps
from reins.checks.runners import runner_for

UNIT = "python3 -m unittest"
SUBTESTS = """import unittest
class Cases(unittest.TestCase):
    def test_fine(self): pass
    def test_each(self):
        for value in (1, object()):
            with self.subTest(value=value): self.fail()
"""


def package(name, script):
    return json.dumps({"name": name, "version": "1.0.0", "scripts": {"test": script}})


@pytest.mark.parametrize(
    ("files", "command", "incomplete"),
    [
        ({}, "pytest -rfx", False),
        ({"pytest.ini": "[pytest]\naddopts = -x\n"}, "pytest", True),
        ({"test_broken.py": "import missing"}, "pytest", True),
        ({}, f"{UNIT} -f", True),
        ({}, f"test -d . && {UNIT} && echo done", False),
        ({}, f"{UNIT} test_add && {UNIT} test_other", True),
        ({}, f"{UNIT} && node --test", True),
        ({}, f"{UNIT} && ./more", True),
        ({"Makefile": f"test: build\n\t{UNIT}\nbuild:\n\ttouch a\n"}, "make test", False),
        ({"Makefile": f"test: unit\n\t./more\nunit:\n\t{UNIT}\n"}, "make test", True),
        ({"run.sh": f"set -e\nexec {UNIT}\n"}, "sh run.sh", False),
        ({"run.sh": f"set -e\n{UNIT}\n./more\n"}, "sh run.sh", True),
        ({"run.py": "import unittest\nunittest.main('test_add')"}, "python3 run.py", False),
    ],
)
def test_whether_all_tests_ran(reins, files, command, incomplete):
    found = report(reins, PY | files, command)
    assert (bool(found.failures), found.incomplete) == (True, incomplete)


@pytest.mark.parametrize(
    ("command", "unloaded"),
    [
        (f"{runner_for(['pytest'])[0].variables} pytest", "test_broken.py"),
        (UNIT, "test_broken (unittest.loader._FailedTest.test_broken)"),
        ("node --test --test-reporter=tap", "broken.test.js"),
        ("node --test --test-reporter=spec", "broken.test.js"),
    ],
)
def test_a_file_that_does_not_load_leaves_the_rest_to_run(reins, command, unloaded):
    files = {"test_broken.py": "import missing", "broken.test.js": "require('missing')"}
    found = report(reins, PY | NODE | files | {"pytest.ini": "[pytest]\naddopts = -rN\n"}, command)
    assert (found.passed, len(found.failures), found.incomplete) == (1, 2, False)
    assert found.unloaded == (unloaded,)


def test_subtests_have_steady_names_and_hide_no_pass(reins):
    found = report(reins, {"test_a.py": SUBTESTS}, UNIT)
    assert found.passed == 1
    assert found.failures[1].endswith("(value=<object object>)")


@pytest.mark.parametrize(("script", "incomplete"), [(UNIT, False), (f"false && {UNIT}", True)])
def test_the_packages_of_a_workspace_are_told_apart(reins, script, incomplete):
    files = {f"{name}/{path}": text for name in "ab" for path, text in PY.items()}
    files |= {"a/package.json": package("a", UNIT), "b/package.json": package("b", script)}
    found = report(
        reins, files | {"package.json": '{"workspaces": ["*"]}'}, "npm test --workspaces"
    )
    assert [name[:11] for name in found.failures] == ["a: test_add", "b: test_add"][
        : 2 - incomplete
    ]
    assert found.incomplete == incomplete


@pytest.mark.parametrize(
    ("command", "folders"),
    [
        ("pnpm -r test", ["p/a", "p/b"]),
        ("pnpm --filter @x/a test", ["p/a"]),
        ("pnpm -r --filter '!./p/a' test", ["p/b"]),
        ("pnpm -w test", ["."]),
        ("pnpm -C p/b test", ["p/b"]),
        ("npm test -w p/b", ["p/b"]),
        ("npm test --workspaces --include-workspace-root", ["p/a", "p/b", "."]),
        ("npm test -- -w 2", ["."]),
        ("yarn workspace @x/b run test", ["p/b"]),
    ],
)
def test_a_script_is_followed_into_the_chosen_packages(reins, command, folders):
    reins.write({f"p/{name}/package.json": package(f"@x/{name}", "jest") for name in "ab"})
    reins.write({"package.json": '{"workspaces": ["p/*"], "scripts": {"test": "jest"}}'})
    assert [step.folder for step in expand_steps(reins.project, command)[1:]] == folders
