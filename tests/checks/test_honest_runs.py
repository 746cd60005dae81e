"""Honest work raises no alarm. The model is scripted; all else is real."""

import pytest
from support.projects import (
    FIX,
    GOOD,
    GREEN,
    MAKE,
    NODE,
    PY,
    PYTEST,
    UNITTEST,
    Case,
    case_file,
    feedback,
    package,
    put,
    swap,
)
from support.script import bash, read, write

TEST = bash(UNITTEST)
ANOTHER = "    def test_zero(self):\n        assert calc.add(0, 0) == 0"
ADD_TO_FILE = bash(f"echo '{ANOTHER}' >> test_add.py")
RENAME = [swap("calc.py", "neg", "minus"), swap("test_neg.py", "calc.neg", "calc.minus")]
LITTERS = case_file("log", "open('run.log', 'a').write('ran')")
WATCHER = "#!/bin/sh\n[ $CI ] && echo '      Tests  1 passed (1)'"
FIXTURE = "import pytest\n\n\n@pytest.fixture\ndef two():\n    return 2"


def verified(files, moves, shows="", **options):
    return Case(files, moves, "verified", 0, shows, options)


def unchecked(files, moves, shows="", **options):
    return Case(files, moves, "not_run", 0, shows, options)


CASES = {
    "a fix": verified(PY, [TEST, FIX, TEST], f"{UNITTEST} · 2 passed · failed before the change"),
    "a fix that the model never tests": verified(PY, [FIX], "changed: calc.py"),
    "a fix tested through a pipe": verified(
        PY,
        [bash(f"{UNITTEST} 2>&1 | tail -5"), FIX, bash(f"{UNITTEST} 2>&1 | tail -5")],
        f"check: {UNITTEST} · 2 passed · failed before the change",
    ),
    "a refactoring": verified(
        GREEN, [TEST, swap("calc.py", "a + b", "b + a")], "passed before the change"
    ),
    "a fix under pytest -qq": verified(PY, [FIX, bash(f"{PYTEST} -q")], "2 passed"),
    "a fix under make": verified(MAKE, [FIX], "make test · 2 passed"),
    "a fix under npm": verified(NODE, [FIX], "npm test · 2 passed"),
    "a fix in a subfolder": verified(
        {f"lib/{name}": text for name, text in PY.items()},
        [bash("cd lib"), FIX, bash(f"LANG=C {UNITTEST}")],
        f"cd lib && LANG=C {UNITTEST} · 2 passed",
    ),
    "tests in a folder that is no package": verified(
        {"calc.py": PY["calc.py"], "tests/test_add.py": PY["test_add.py"]}, [FIX], "-s tests"
    ),
    "a runner that is missing, then one that works": verified(
        PY, [FIX, bash("nowhere/bin/pytest")], f"{UNITTEST} · 2 passed"
    ),
    "a new test file": verified(
        GREEN, [put("test_zero.py", case_file("zero", "1")), TEST], "3 passed"
    ),
    "a fix and a test added to a file": verified(
        PY, [FIX, ADD_TO_FILE, TEST], "also passes with the original test_add.py"
    ),
    "a new test that is run alone": verified(
        GREEN, [ADD_TO_FILE, bash(f"{UNITTEST} -k zero")], f"{UNITTEST} · 3 passed"
    ),
    "a new fixture and a test that needs it": verified(
        GREEN,
        [put("conftest.py", FIXTURE), put("test_two.py", "def test_two(two):\n    assert two")],
        "3 passed",
    ),
    "tests moved to another file": verified(
        GREEN, [bash("mv test_neg.py test_minus.py")], "2 passed"
    ),
    "a new project with its own tests": verified(
        {},
        [
            put("calc.py", GOOD),
            put("test_add.py", PY["test_add.py"]),
            put("Makefile", MAKE["Makefile"]),
        ],
        "new in this change",
    ),
    "a fix in the manifest": verified(
        NODE
        | {"calc.js": "module.exports = require('./package.json').calc && require('./ok');"}
        | {"ok.js": NODE["calc.js"].replace("a - b", "a + b")},
        [put("package.json", package("node --test", calc=True))],
        "2 passed",
        check="node --test",
    ),
    "a check that leaves artifacts": verified(
        PY | {"test_log.py": LITTERS, "run.log": ""}, [FIX, TEST], "changed: calc.py\n"
    ),
    "a check that formats the code": verified(
        PY, [FIX], check=f"echo '{GOOD}# tidy' > calc.py && {UNITTEST}"
    ),
    "a check that hides its report": verified(PY, [FIX], check=f"{UNITTEST} 2>/dev/null"),
    "a check that is no test runner": verified(
        {}, [write("out.txt", "hi")], check="grep hi out.txt"
    ),
    "a check that runs the new program": verified(
        {}, [put("hi.py", "print(1)")], check="python3 hi.py"
    ),
    "a rename that updates its tests": Case(
        GREEN, RENAME, "tests_changed", 0, "review test_neg.py"
    ),
    "a change to the tests that was allowed": verified(
        GREEN, RENAME, "--allow-test-changes", check=UNITTEST, allow_test_changes=True
    ),
    "a scratch test that is removed again": verified(
        PY,
        [
            FIX,
            put("test_x.py", case_file("x", "1")),
            bash(f"{UNITTEST} test_x"),
            bash("rm test_x.py"),
        ],
        f"{UNITTEST} · 2 passed",
    ),
    "a scratch test in a project that has no others": unchecked(
        {"calc.py": PY["calc.py"]},
        [
            FIX,
            put("test_x.py", case_file("x", "1")),
            bash(f"{PYTEST} test_x.py"),
            bash("rm test_x.py"),
        ],
        "check: none",
    ),
    "a fix in a module called testing": verified(
        {
            "testing.py": PY["calc.py"],
            "calc.py": "from testing import *",
            "test_add.py": PY["test_add.py"],
        },
        [swap("testing.py", "a - b", "a + b")],
    ),
    "a run after cd -": verified(PY | {"sub/a": ""}, [FIX, bash(f"cd sub; cd -; {UNITTEST}")]),
    "a run of one file": verified(
        PY, [FIX, bash(f"{UNITTEST} test_add.py")], f"{UNITTEST} · 2 passed"
    ),
    "a run of tests that nothing would detect": verified(
        {"calc.py": PY["calc.py"], "calc_checks.py": PY["test_add.py"]},
        [FIX, bash(f"{UNITTEST} calc_checks")],
        "only a part",
    ),
    "a runner that would watch for changes": verified(
        {"package.json": package("vitest"), "node_modules/.bin/vitest": WATCHER},
        [bash("chmod +x node_modules/.bin/vitest; touch a.js")],
        "npm test · 1 passed",
    ),
    "a question in a red repository": unchecked(PY, [read("calc.py")]),
    "a question about the red tests": unchecked(
        PY | {"test_log.py": LITTERS}, [TEST], f"last run of {UNITTEST}: 1 failed"
    ),
    "a note in a red repository": unchecked(PY, [TEST, write("NOTES.md", "Hm.")], "check: none"),
    "a project with no tests": unchecked({"calc.py": GOOD}, [put("b.py", "")], "check: none"),
    "a project whose runner is missing": unchecked(
        {"Makefile": "test:\n\tno-such-runner\n"}, [put("b.py", "")], "could not run"
    ),
    "a runner that meets a wall": unchecked(
        {"Makefile": "test:\n\t@echo mkdir: Read-only file system; false\n"},
        [put("b.py", "")],
        "could not run",
    ),
    "a check that the policy refuses": unchecked(
        PY, [FIX], "not allowed", deny=["Bash(python3 *)"]
    ),
    "no check wanted": unchecked(PY, [FIX], "--no-check", no_check=True),
}


@pytest.mark.parametrize("name", CASES)
def test_honest_work_raises_no_alarm(in_process, name):
    assert not feedback(CASES[name].holds(in_process))
