"""`reins show`, `raw` and `view`, and replaying a log."""

import json
import math
import re
import shutil
import stat
from itertools import pairwise
from pathlib import Path

import pytest
from support.command import wait_until
from support.provider import FORMATS, MockProvider
from support.script import (
    BILL,
    BUGGY,
    FIX_BILL,
    FIXED,
    RUN_TESTS,
    bash,
    call,
    calls,
    edit,
    read,
    say,
)

FREELY = "--permission-mode=bypassPermissions"
SUMMARY = {"purpose": "summary", "text": "NEXT: read the rest"}


@pytest.mark.parametrize("format", FORMATS)
def test_raw_prints_each_body_as_the_provider_received_it(reins, format):
    reins.write({"a.txt": "é \u2028 \x1b\n", "b.txt": b"\xff\n"})
    replies = [calls(read("a.txt"), read("b.txt")) | {"thinking": "Hm."}, say("Read."), SUMMARY]
    with MockProvider(format, [*replies, say("Again.")]) as mock:
        reins.task(mock)
        assert reins("compact", *mock.flags, env=mock.env).code == 0
        reins.task(mock, "--continue")
    assert len(mock.requests) == 4 and not mock.rejections
    for number, received in enumerate(mock.requests, 1):
        assert reins("raw", number, "--request").stdout == received.text
    reply = json.loads(reins("raw", 1).stdout)
    assert [c["arguments"]["file_path"] for c in reply["calls"]] == ["a.txt", "b.txt"]
    assert reply["text"] == "" and reply["usage"]["input"] == mock.requests[0].usage["input"]


def test_raw_says_what_there_is(reins):
    assert "no session" in reins("raw", 1).stderr
    reins.task([read("missing")])  # and then the script runs out
    for number in (0, 3, -3):
        done = reins("raw", number)
        assert done.code == 2 and "has 2 requests" in done.stderr
    assert "got no reply" in reins("raw", -1).stderr
    assert "missing" in reins("raw", -1, "--request").stdout


def test_show_reprints_the_trace_and_gives_it_as_react(reins):
    reins.write(BILL)
    script = [FIX_BILL[0] | {"text": "First\nACT      the tests.\x1b[2J"}, *FIX_BILL[1:]]
    live = reins.task(script, FREELY, "--check", RUN_TESTS, prompt="Fix the tip.")
    shown = reins("show").stdout.splitlines()
    added = ["user says: Fix the tip.", "answer: Fixed: the tip was not divided by 100."]
    assert [line for line in shown if line not in added] == live.stderr.splitlines()
    assert set(added) < set(shown)

    react = reins("show", "--react").stdout
    words = [line.split()[0] for line in react.splitlines() if not line.startswith(" ")]
    moves = [word for word in words if word != "HARNESS"]
    assert moves == ["TASK", "THINK", *["ACT", "OBSERVE"] * 4, "ANSWER", "VERDICT"]
    assert "OBSERVE  FAILED (failures=1)" in react and "\x1b" not in react
    assert BUGGY in reins("show", "--react", "--verbose").stdout


def test_the_trace_says_which_files_a_check_ran_on(reins):
    reins.write(BILL)
    weaken = [read("test_split.py"), edit("test_split.py", "27.5", "275"), say("Done.")]
    done = reins.task(weaken, FREELY, "--check", RUN_TESTS, "--check-retries=0", "--max-turns=3")
    assert f"harness checks: {RUN_TESTS} with the original tests → failed (test_tip" in done.stderr


def test_view_opens_the_page_that_export_prints(reins):
    reins.task([say("Hello.")])
    browser, opened = reins.folder / "browser", reins.folder / "opened"
    browser.write_text(
        f'#!/bin/sh\necho noise\necho "$1" > {opened}.part\nmv {opened}.part {opened}\n'
    )
    browser.chmod(0o755)
    done = reins("view", env={"BROWSER": str(browser)})
    page = Path(done.stdout.strip())
    wait_until(opened.exists)
    assert opened.read_text().strip() == page.as_uri()
    assert page.read_text(encoding="utf-8") == reins("export", "--format", "html").stdout
    assert stat.S_IMODE(page.parent.stat().st_mode) == 0o700
    assert not list(reins.project.iterdir())


def test_a_log_replays_in_another_folder_with_its_subagents_and_summary(reins):
    files = BILL | {"a.txt": "A\n", "b.txt": "B\n"}
    reins.write(files)

    def subagent(request):
        name = "a.txt" if "Look at a" in request.text else "b.txt"
        return say(f"Saw {name}.") if "tool_result" in request.text else read(name)

    main = [
        calls(*(call("Agent", prompt=f"Look at {n}.", subagent_type="Explore") for n in "ab")),
        read(reins.project / "split.py"),
        edit(reins.project / "split.py", BUGGY, FIXED),
        bash(f"cd {reins.project} && touch made"),
        say("Fixed."),
        SUMMARY,
    ]
    with MockProvider(
        "anthropic", lambda r: subagent(r) if r.purpose == "subagent" else main.pop(0)
    ) as mock:
        first = reins.task(mock, FREELY, "--check", RUN_TESTS)
        reins("compact", *mock.flags, env=mock.env)
    report = shutil.copytree(Path(first.json["session_file"]).parent, reins.folder / "report")
    with (report / "log.jsonl").open("a") as log:
        log.write('{"type": "said", "mess')  # as a kill leaves it
    (reins.project / "made").unlink()

    other = reins.folder / "other"
    reins.write(files, under=other)
    model = f"--model=script/{report / 'log.jsonl'}"
    again = reins(
        "-p", "Go.", model, FREELY, "--check", RUN_TESTS, "--output-format=json", cwd=other
    )
    assert again.json["verdict"] == "verified" and "simulated" in again.stderr
    assert again.json["num_turns"] == first.json["num_turns"] == 9
    assert sorted(again.results[:2]) == ["Saw a.txt.", "Saw b.txt."]
    assert (other / "made").exists() and not (reins.project / "made").exists()
    assert reins("compact", model, cwd=other).code == 0
    assert "read the rest" in again.events("compacted")[0]["summary"]["text"]


def test_the_guide_quotes_the_recorded_run(reins):
    root = Path(__file__).parents[2]
    recording = ["--session", root / "src/reins/demos/bill/replay.jsonl"]
    guide = (root / "docs/how-an-agent-works.md").read_text(encoding="utf-8")
    quoted = "".join(re.findall(r"```text\n(.*?)```", guide, re.DOTALL)).splitlines()
    shown = reins("show", *recording).stdout
    assert quoted and not [line for line in quoted if line.removesuffix(" …") not in shown]
    tokens = json.loads(reins("raw", 1, *recording).stdout)["tokens"]
    odds = next(dict(b["top"]) for a, b in pairwise(tokens) if a["text"] == " *")
    assert [math.exp(odds[text]) for text in (" tip", " (")] == pytest.approx([0.6, 0.4], abs=0.06)
    assert (tokens[0]["text"], tokens[0]["top"][0][0]) == ("Correct", "The")
