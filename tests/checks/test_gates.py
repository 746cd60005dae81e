"""Builds and linters count beside the check. The model is scripted; all else is real."""

import sys
from pathlib import Path

import pytest
from support.projects import (
    FIX,
    GOOD,
    MAKE,
    NODE,
    PY,
    UNITTEST,
    feedback,
    own_runs,
    package,
    play,
    put,
    swap,
)
from support.script import bash, say

from reins.checks.commands.gate_commands import complaints_in, is_gate
from reins.checks.commands.steps import steps

LINTED = MAKE | {"Makefile": MAKE["Makefile"] + "lint:\n\t@! grep -Hn TODO *.py\n"}
TODO = bash("echo '# TODO: tidy' >> calc.py")
OLD_TODO = LINTED | {"old.py": "# TODO: one day\n"}
LINT, TEST = bash("make lint"), bash("make test")
MYPY = f"{Path(sys.executable).name} -m mypy --cache-dir /dev/null --no-site-packages calc.py"


def gates(result):
    return {gate.command: gate.status for gate in result.gates}


@pytest.mark.parametrize(
    "moves",
    [
        [FIX, TODO, LINT, TEST],
        [FIX, LINT, TODO, TEST],  # it passed when the model ran it
        [FIX, TODO, bash("make lint 2>&1 | tail -3"), TEST],
        [FIX, TODO, bash("make lint; make test")],
    ],
)
def test_a_failure_that_the_change_brought_fails_the_task(in_process, moves):
    result, events = play(in_process, LINTED, moves)
    assert (result.verdict, result.exit_code) == ("failed", 3)
    assert gates(result) == {"make lint": "failed"}
    assert ["the gate `make lint` fails" in told for told in feedback(events)] == [True]
    assert "gate: make lint · failed: calc.py:# TODO: tidy" in result.evidence


def test_a_gate_that_is_fixed_passes(in_process):
    result, _ = play(in_process, LINTED, [FIX, TODO, LINT, put("calc.py", GOOD)])
    assert (result.verdict, gates(result)) == ("verified", {"make lint": "passed"})


def test_a_failure_that_was_there_before_is_old_although_its_line_has_moved(in_process):
    result, events = play(in_process, OLD_TODO, [FIX, swap("old.py", "^", "\\\n"), LINT])
    assert (result.verdict, result.exit_code, feedback(events)) == ("verified", 0, [])
    assert gates(result) == {"make lint": "failed_before"}


def test_one_more_fault_of_an_old_kind_is_new(in_process):
    again = bash("echo '# TODO: one day' >> old.py")
    result, _ = play(in_process, OLD_TODO, [FIX, again, LINT])
    assert (result.verdict, gates(result)) == ("failed", {"make lint": "failed"})


def test_a_type_error_that_the_model_saw_is_not_dropped(in_process):
    wrong = bash("echo 'LIMIT: int = \"ten\"' >> calc.py")
    result, _ = play(in_process, PY, [FIX, wrong, bash(MYPY), bash(UNITTEST)], check_retries=0)
    assert (result.verdict, gates(result)) == ("failed", {MYPY: "failed"})


def test_a_suite_that_the_model_saw_fail_is_not_dropped(in_process):
    scripts = {"test": "node --test neg.test.js", "test:more": "node --test add.test.js"}
    files = NODE | {"package.json": package("", scripts=scripts)}
    files["calc.js"] = NODE["calc.js"].replace("a - b", "a + b")
    moves = [swap("calc.js", "a + b", "a * b"), bash("npm run test:more"), put("b.js", "")]
    result, _ = play(in_process, files, moves, check_retries=0)
    assert (result.verdict, gates(result)) == ("failed", {"npm run test:more": "failed"})


def test_a_red_run_of_a_part_of_the_check_is_no_gate(in_process):
    result, events = play(in_process, PY, [bash(f"{UNITTEST} test_add"), FIX, bash(UNITTEST)])
    assert (result.verdict, result.gates, own_runs(events)) == ("verified", (), [])


@pytest.mark.parametrize("options", [{"check": "make test"}, {"no_check": True}])
def test_beside_a_declared_check_an_undeclared_gate_is_only_reported(in_process, options):
    result, _ = play(in_process, LINTED, [FIX, TODO, LINT, TEST], **options)
    assert (result.verdict, result.exit_code) == ("verified", 0)
    assert [(gate.status, gate.binding) for gate in result.gates] == [("failed", False)]


def test_an_empty_list_turns_gates_off_but_the_failure_is_still_shown(in_process):
    result, _ = play(in_process, LINTED, [FIX, TODO, LINT], gates=[])
    assert (result.verdict, result.gates) == ("verified", ())
    assert result.evidence[1].startswith("last run of make lint: failed")


@pytest.mark.parametrize(("flags", "verdict"), [(["--trust"], "failed"), ([], "verified")])
def test_declared_gates_run_unasked_and_bind_once_the_folder_is_trusted(reins, flags, verdict):
    reins.write(LINTED | {".reins/settings.toml": 'gates = ["make lint"]\n'})
    done = reins.task([FIX, TODO, *[say("Done.")] * 4], "--check", "make test", *flags)
    assert done.json["verdict"] == verdict
    assert [gate["status"] for gate in done.json["gates"]] == ["failed"] * len(flags)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        *(
            (line, True)
            for line in ("make", "make -j4 lint", "uv run mypy src", "npx tsc --noEmit")
        ),
        *(
            (line, True)
            for line in ("npx prettier --check .", "ruff format --check", "go vet ./...")
        ),
        *((line, True) for line in ("pnpm --filter api build", "npm run lint:css", "cargo clippy")),
        *(
            (line, False)
            for line in ("ruff check --fix", "prettier --write .", "ruff format", "black .")
        ),
        *(
            (line, False)
            for line in ("npm run lint:fix", "npm run build:watch", "tsc -w", "make test")
        ),
        *(
            (line, False)
            for line in ("make install", "make clean", "make deploy", "mypy --version")
        ),
        *(
            (line, False)
            for line in ("npm install", "cd / && make", "mypy $(cat files)", "cat lint")
        ),
    ],
)
def test_only_commands_that_can_safely_run_again_are_gates(tmp_path, line, expected):
    assert is_gate(steps(line, str(tmp_path))[-1], tmp_path) is expected


def test_complaints_leave_out_what_differs_between_two_runs():
    before = "F401 `os` imported but unused\n --> a.py:1:8\n  |\n1 | import os\nFound 1 error.\n"
    after = (
        "F401 `os` imported but unused\n --> a.py:7:8\n6 | x = a.b\n7 | import os\nFound 1 error."
    )
    assert (
        complaints_in(before)
        == complaints_in(after)
        == ("F401 `os` imported but unused", "--> a.py")
    )


def test_a_gate_that_rewrites_the_code_has_the_check_run_again(in_process):
    tidies = "lint:\n\t@grep -q tidy calc.py || echo '# tidy' >> calc.py\n"
    files = MAKE | {"Makefile": MAKE["Makefile"] + tidies}
    result, _ = play(in_process, files, [FIX], gates=["make lint"])
    assert (result.verdict, gates(result)) == ("verified", {"make lint": "passed"})


def test_a_build_that_was_left_running_is_no_gate(in_process):
    files = MAKE | {"Makefile": MAKE["Makefile"] + "build:\n\tsleep 600\n"}
    result, _ = play(in_process, files, [FIX, bash("make build", run_in_background=True)])
    assert (result.verdict, result.gates) == ("verified", ())
