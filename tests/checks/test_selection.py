"""The project's own check is the check. The model is scripted; all else is real."""

import json

import pytest
from support.projects import (
    FIX,
    GREEN,
    MAKE,
    NODE,
    PY,
    PYTEST,
    UNITTEST,
    case_file,
    feedback,
    own_runs,
    package,
    play,
    swap,
)
from support.script import bash, say

from reins.checks.commands.comparison import covers

BREAK = swap("calc.py", "a + b", "a - b")
TESTS = ["test_add.py", "test_neg.py", "tests/test_deep.py", "add.test.js", "neg.test.js"]


@pytest.mark.parametrize(
    "narrow", [f"{UNITTEST} test_neg", f"{PYTEST} -k neg", f"{PYTEST} test_neg.py"]
)
def test_a_narrower_run_never_replaces_the_projects_check(in_process, narrow):
    result, _ = play(in_process, GREEN, [BREAK, bash(narrow)])
    assert (result.verdict, result.exit_code, result.check.source) == ("failed", 3, "detected")


@pytest.mark.parametrize(
    ("wide", "narrow", "expected"),
    [
        ("pytest -q", UNITTEST, True),
        (UNITTEST, "pytest", False),
        ("pytest -x .", "python3 -m pytest", True),
        ("pytest tests", "pytest", False),
        ("pytest tests test_add.py test_neg.py", "pytest", True),
        ("pytest -k add", "pytest", False),
        ("PYTEST_ADDOPTS=-kadd pytest", "pytest", False),
        ("pytest", "pytest --doctest-modules", False),
        ("pytest", "pytest test_add.py::Cases -k add", True),
        ("pytest", "pytest -m slow", False),
        ("pytest", "pytest calc.py", False),
        ("pytest test_add.py::Cases", "pytest test_add.py", False),
        (UNITTEST, f"{UNITTEST} test_add.Cases.test_add", True),
        ("cd tests && pytest", "pytest", False),
        (UNITTEST, "make test", True),
        ("make test TESTS=test_add", "make test", False),
        ("node --test", "npm test", False),  # the script lints too
        ("npm run test", "npm test", True),
        ("npm test -- add.test.js", "npm test", False),
        ("cargo test", "cargo test --workspace --no-fail-fast", False),
        ("cargo test --workspace", "cargo test --workspace --no-fail-fast", True),
        ("cargo test parse", "cargo test", False),
    ],
)
def test_whether_one_command_covers_another(reins, wide, narrow, expected):
    files = MAKE | NODE | {"package.json": package("eslint . && node --test")}
    reins.write(files | {"tests/test_deep.py": ""})
    assert covers(reins.project, wide, narrow, TESTS) is expected


def test_a_check_that_the_change_keeps_from_starting_has_failed(in_process):
    files = {"greet.sh": "echo hi\n", "Makefile": "test:\n\tsh greet.sh\n"}
    result, events = play(in_process, files, [swap("greet.sh", "echo", "ecoh")])
    assert (result.verdict, result.exit_code) == ("failed", 3)
    assert "ecoh" in feedback(events)[0]


def test_a_flag_beats_the_setting_that_turns_checks_off(reins):
    reins.write(PY | {".reins/settings.toml": "no_check = true\n"})
    done = reins.task([FIX, say("Done.")], "--trust", "--check", UNITTEST)
    assert (done.json["verdict"], done.json["check"]["source"]) == ("verified", "declared")


def test_a_hook_that_blocks_commands_blocks_the_inferred_check(in_process):
    hook = {"matcher": "Bash", "hooks": [{"type": "command", "command": "echo no >&2; exit 2"}]}
    files = PY | {".claude/settings.json": json.dumps({"hooks": {"PreToolUse": [hook]}})}
    write = {"calls": [{"name": "Write", "arguments": {"file_path": "b.py", "content": ""}}]}
    result, events = play(in_process, files, [write], trust=True)
    assert (result.verdict, result.exit_code) == ("not_run", 0)
    assert "PreToolUse hook blocked this: no" in result.evidence[-1]
    assert [run.exit_code for run in own_runs(events)] == [None]


def test_a_failure_that_does_not_repeat_is_called_flaky(in_process):
    once = "__import__('os').path.exists('state/seen') or open('state/seen', 'w').close()"
    files = PY | {"test_once.py": case_file("once", once), "state/.gitignore": "*"}
    result, events = play(in_process, files, [FIX])
    assert (result.verdict, feedback(events)) == ("verified", [])
    [line] = [line for line in result.evidence if line.startswith("flaky: test_once")]
    assert line.endswith("on the same files 1 failed, 2 passed, and then 3 passed")
    assert [name.split()[0] for name in result.proof.tests] == ["test_add"]
