"""Reading the output of runners that the tests cannot count on, as recorded from tiny projects.

Each file holds `$ command`, the output without stack traces and banners, and `exit N`.
"""

import json
import re
from pathlib import Path

import pytest

from reins.checks.commands.scripts import expand_steps
from reins.checks.reports.reading import read

RECORDED = Path(__file__).parents[2] / "fixtures" / "reports"
WORKSPACE = {"package.json": '{"workspaces": ["packages/*"]}'} | {
    f"packages/{name}/package.json": json.dumps(
        {"name": f"@x/{name}", "scripts": {"test": "node --test"}}
    )
    for name in "ab"
}
GO_TESTS = [f"TestAdd{part} (example.com/m/{name})" for name in "ab" for part in ("", "/one")]
# The passes, the names of the failures, and whether other tests may have been left unrun.
# In a broken project, the first name is that of the file that did not load.
FAILING = {
    "ava-broken": (
        2,
        ["test/c.js", *(f"{n} › {test}" for n in "ab" for test in ("adds (1)", "throws"))],
        True,
    ),
    "ava-hook": (2, ["d › before hook"], True),
    "ava-fast": (0, ["adds (1)"], True),
    "cargo-all": (1, ["adds (calc)", "adds (more)", "src/lib.rs - a (calc)"], False),
    "cargo-fail": (1, ["adds (calc)"], True),
    "ctest-fail": (1, ["add.one", "unbuilt"], False),
    "dotnet-fail": (1, ["Calc.AddTests.Adds"], False),
    "dotnet-detailed": (1, ["Calc.AddTests.Adds"], False),
    "go-broken": (1, ["example.com/m/c", *GO_TESTS], False),
    "go-fail-v": (4, GO_TESTS, False),
    "go-panic": (0, ["TestAdd (example.com/m/c)", "TestAdd/one (example.com/m/c)"], True),
    "gradle-fail": (1, ["AddTest > adds", "AddTest > divides"], True),
    "jest-broken": (
        2,
        ["test/c.test.js", *(f"calc › adds (1) (test/{n}.test.js)" for n in "ab")],
        False,
    ),
    "vitest-broken": (
        2,
        ["test/c.test.mjs", *(f"test/{n}.test.mjs > calc > adds (1)" for n in "ab")],
        False,
    ),
    "maven-fail": (1, ["adds(calc.AddTest)", "divides(calc.AddTest)"], False),
    "phpunit-fail": (2, [r"Calc\AddTest::testAdds", r"Calc\AddTest::testDivides"], False),
    "prove-fail": (3, ["adds (t/a.t)"], False),
    "prove-broken": (3, ["t/c.t", "adds (t/a.t)"], True),
    "rspec-fail": (2, ["calc adds (spec/a_spec.rb)", "calc adds (spec/b_spec.rb)"], False),
    "rspec-broken": (0, ["spec/c_spec.rb"], True),
    "pnpm-nobail": (0, [f"packages/{n}: adds (packages/{n}/a.test.js)" for n in "ab"], False),
    "yarn-ws": (0, ["@x/a: adds (packages/a/a.test.js)"], True),
}
PASSING = {"ctest": 1, "dotnet": 2, "gradle": 1, "maven": 3, "phpunit": 4, "pnpm": 2}
PASSING |= {"ava": 2, "prove": 4, "rspec": 4}


def recorded(reins, name):
    reins.write(WORKSPACE)
    root = reins.project
    text = (RECORDED / f"{name}.txt").read_text("utf-8").replace("/project", str(root))
    command, output, code = re.fullmatch(r"\$ (.*?)\n(.*)exit (\d+)\n", text, re.DOTALL).groups()
    return read(root, expand_steps(root, command), int(code), output)


@pytest.mark.parametrize("name", FAILING)
def test_a_failure(reins, name):
    passed, failures, incomplete = FAILING[name]
    found = recorded(reins, name)
    assert (found.status, found.passed, found.incomplete) == ("failed", passed, incomplete)
    assert sorted(found.failures) == sorted(failures)
    assert list(found.unloaded) == failures[: name.endswith("-broken")]


@pytest.mark.parametrize("runner", PASSING)
def test_a_pass_and_a_run_of_nothing(reins, runner):
    found = recorded(reins, f"{runner}-pass")
    assert (found.status, found.passed) == ("passed", PASSING[runner])
    assert recorded(reins, f"{runner}-none").status == "no_tests"


@pytest.mark.parametrize(
    ("code", "status"),
    [
        ("func init() {\n\tsetUp()\n\tos.Exit(0)\n}", "no_tests"),
        ("func init() { os.Exit(0) }", "no_tests"),
        ("func TestMain(m *testing.M) {\n\tos.Exit(0)\n}", "no_tests"),
        ("func TestMain(m *testing.M) {\n\tif offline {\n\t\tos.Exit(0)\n\t}\n}", "passed"),
        ("func TestMain(m *testing.M) {\n\tcheck(m.Run())\n\tos.Exit(0)\n}", "passed"),
        ("func init() {\n}\n\nfunc main() {\n\tos.Exit(0)\n}", "passed"),
    ],
)
def test_go_says_ok_to_a_package_that_exits_at_once(reins, code, status):
    reins.write({"go.mod": "module example.com/m\n", "a/a_test.go": f"package a\n\n{code}\n"})
    started = expand_steps(reins.project, "go test ./...")
    assert read(reins.project, started, 0, "ok  \texample.com/m/a\t0.003s\n").status == status


def test_a_file_that_exits_early_is_seen_behind_the_prefix_of_its_package(reins):
    early = "const test = require('node:test')\nprocess.exit(0)\ntest('adds', () => {})\n"
    reins.write(WORKSPACE | {"packages/a/a.test.js": early})
    output = "packages/a test: ok 1 - a.test.js\npackages/a test: # pass 1\n"
    assert read(reins.project, expand_steps(reins.project, "pnpm -r test"), 0, output).ended_early
