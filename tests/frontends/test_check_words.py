"""Gates, proof, narrowed runs and changed tests, as each front end shows them."""

import json
import shutil

import pytest
from support.browser import chromium
from support.command import BIN
from support.projects import FIX, GREEN, PY, UNITTEST, swap
from support.script import bash, edit, read, say
from support.terminal import Terminal

from reins.core.evidence import CheckRun
from reins.frontends.check_words import setting_of

GATED = ("--check", UNITTEST, "--gate", "test -f calc.py")
RENAME = [swap("calc.py", "def neg", "def minus"), swap("test_neg.py", "calc.neg", "calc.minus")]
ON_OLD_CODE = "failed on the code before the change"


def test_the_trace_and_the_exports_name_the_gate_and_the_proof(reins):
    reins.write(PY)
    done = reins.task([FIX, say("Done.")], *GATED)
    assert "harness checks a gate: test -f calc.py → passed" in done.stderr
    assert "on the code before the change → failed (" in done.stderr
    markdown = reins("export", "--format", "markdown").stdout
    assert "`gate passed: test -f calc.py`" in markdown and ON_OLD_CODE in markdown
    atif = json.loads(reins("export", "--format", "atif").stdout)
    [task] = atif["extra"]["tasks"]
    assert (task["gates"], task["proof"]) == (done.json["gates"], done.json["proof"])
    assert task["proof"]["status"] == "shown"
    assert sum(step.get("extra", {}).get("gate", False) for step in atif["steps"]) == 1


def test_the_terminal_shows_a_check_running_and_no_cross_for_the_proof(reins):
    reins.write(PY | {".gitignore": "go"})
    check = f"until [ -e go ]; do sleep 0.02; done; {UNITTEST}"
    model = reins.script([FIX, say("Done.")])
    with Terminal(reins, "Fix it.", *model, *GATED[2:], "--check", check) as terminal:
        terminal.see("Running a check")
        reins.write({"go": ""})
        terminal.see("✓ verified")
        assert "● Gate test -f calc.py" in terminal.rows
        assert ON_OLD_CODE in terminal.text and "✗" not in terminal.text


def test_a_rename_is_something_to_review_in_the_terminal_and_the_page(reins):
    reins.write(GREEN)
    with Terminal(reins, "Rename it.", *reins.script([*RENAME, say("Done.")])) as terminal:
        terminal.see("! tests changed: review them")
        assert "✗" not in terminal.text
    (page := reins.folder / "page.html").write_text(reins("export", "--format", "html").stdout)
    with chromium() as browser:
        (tab := browser.new_page()).goto(page.as_uri())
        assert "Review their changes" in tab.inner_text(".verdict-line")
        assert tab.locator(".badge.warn").count() == 1 and tab.locator(".row.warn").count()
        assert tab.locator(".bad").count() == 0


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({}, ""),
        (
            {"scope": "related", "selection": ("a", "b"), "suite_files": 9},
            ", only the 2 related of 9 test files",
        ),
        (
            {"basis": "task_start", "selection": ("a", "b")},
            " on the files before the change, only a and 1 more",
        ),
    ],
)
def test_a_narrowed_run_says_so(fields, words):
    assert setting_of(CheckRun("pytest", "detected", "passed", 0, "", **fields)) == words


def test_a_check_that_could_not_run_is_said_even_under_quiet(reins):
    reins.write(PY)
    for program in ("sh", "bash", "git", "python3"):  # and no sandbox
        (reins.home / program).symlink_to(shutil.which(program))
    moves = [read("calc.py"), edit("calc.py", "a - b", "a + b"), say("Done.")]
    done = reins("-p", "Fix it.", "-q", *reins.script(moves), env={"PATH": f"{BIN}:{reins.home}"})
    assert (done.code, done.stdout) == (0, "Done.\n")
    assert "not run (it was not allowed" in done.stderr


@pytest.mark.parametrize("moves", [[FIX], [bash("true")]])
def test_quiet_stays_quiet_when_all_is_well(reins, moves):
    reins.write(PY)
    assert reins("-p", "Fix it.", "-q", *reins.script([*moves, say("Done.")])).stderr == ""
