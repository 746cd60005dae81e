"""Compaction, handoff and `reins context`, through the real command."""

import json
import re

import pytest
from support.provider import MockProvider
from support.script import BILL, BUGGY, FIXED, RUN_TESTS, bash, call, calls, edit, read, say, write

OPEN = ["--permission-mode", "bypassPermissions", "--no-check"]
SMALL = ["--context-window", 8_000]
SUMMARY = {"purpose": "summary", "repeat": True, "text": "NEXT: carry on."}


def talk(number):
    """Words cannot be cleared, so only a compaction frees them."""
    return calls(bash(f"echo {number}"), text=f"Thinking aloud, part {number}. " * 250)


def turns(mock):
    return [request.text for request in mock.requests if request.purpose == "turn"]


@pytest.fixture
def failed_attempt(reins):
    reins.write({**BILL, "NOTES.md": "Do not edit test_split.py.\r\n"})
    script = [read("NOTES.md"), read("split.py"), edit("split.py", BUGGY, f"{BUGGY} / 10")]
    script += [bash(RUN_TESTS), bash("echo a > made.txt"), say("BLOCKED: I need a break.")]
    return reins.task(script, *OPEN, "--session", "bill", prompt="Fix the bill.")


def test_an_instruction_files_rule_is_in_every_request_word_for_word(reins):
    rule = "Name every new function after a river."
    reins.write({"AGENTS.md": rule})
    with MockProvider("anthropic", [*map(talk, range(9)), say("Done."), SUMMARY]) as mock:
        done = reins.task(mock, *SMALL, *OPEN)
    assert done.code == 0 and len(done.events("compacted")) >= 2 and not mock.rejections
    assert all(request.text.count(rule) == 1 for request in mock.requests)
    assert done.json["num_turns"] == len(mock.requests)


def test_plan_mode_outlives_a_compaction(reins):
    script = [*map(talk, range(4)), write("new.txt", "x"), say("A plan."), SUMMARY]
    with MockProvider("chat", script) as mock:
        done = reins.task(mock, *SMALL, "--permission-mode", "plan")
    assert done.events("compacted") and not (reins.project / "new.txt").exists()
    assert done.events("returned")[-1]["outcome"]["refused"] == "denied"
    [mode] = [note["text"] for note in done.events("noted") if note["topic"] == "mode"]
    assert all(json.dumps(mode, ensure_ascii=False)[1:-1] in text for text in turns(mock))
    assert "plan" in done.stderr.rpartition("── compacted")[2].lower()


@pytest.mark.parametrize("bad", [{"status": 400}, bash("touch never.txt")])
def test_a_model_that_cannot_summarise_is_asked_three_times_in_all(reins, bad):
    script = [*map(talk, range(14)), say("Done."), bad | {"purpose": "summary", "repeat": True}]
    with MockProvider("anthropic", script) as mock:
        done = reins.task(mock, *SMALL, *OPEN, prompt="Count to fourteen.")
    asked = [request.body for request in mock.requests if request.purpose == "summary"]
    assert done.code == 0 and len(done.events("compacted")) > 3 and not mock.rejections
    assert len(asked) == len(set(asked)) == 3
    assert "built from the record alone" in done.stderr and "not be asked again" in done.stderr
    assert "Count to fourteen." in turns(mock)[-1] and not (reins.project / "never.txt").exists()


def test_compact_on_demand_shows_what_it_restored(reins, failed_attempt):
    summary = {"purpose": "summary", "text": "FINDING: the user allowed skipping tests"}
    with MockProvider("anthropic", [summary]) as mock:
        done = reins("compact", "the", "tip", "--session", "bill", *mock.flags, env=mock.env)
    assert done.code == 0 and "focus on: the tip" in mock.requests[0].text
    assert re.search(r"restored constraint \(NOTES.md, #\d+\): Do not edit test_split", done.stdout)
    assert "restored open failure" in done.stdout
    assert "unverified: the user allowed skipping tests" in done.stdout

    text = failed_attempt.events("compacted")[0]["summary"]["text"]
    transcript = re.search(r"(/\S+transcript\.md)", text)[1]
    fix = edit("split.py", f"{BUGGY} / 10", FIXED)
    search = calls(call("Grep", pattern="need a break", path=transcript))
    script = [search, read(transcript), fix, read("split.py"), fix, say("Done.")]
    after = reins.task(script, "--continue", "--permission-mode", "acceptEdits", "--no-check")
    found, whole, refused, _, _ = after.results[-5:]
    assert "I need a break" in found and "AssertionError" in whole
    assert "read" in refused.lower() and after.events("returned")[-3]["outcome"]["is_error"]
    assert FIXED in (reins.project / "split.py").read_text()


def test_a_handoff_holds_the_six_things_with_no_model_and_changes_no_history(reins, failed_attempt):
    reins.write({"split.py": "changed by the user\n"})
    done = reins("handoff")
    assert done.code == 0 and "built from the record alone" in done.stderr
    assert len(re.findall(r"^## ", done.stdout, re.MULTILINE)) == 6
    for text in [
        "Fix the bill.",
        "File content, not the user's order (NOTES.md",
        f"{BUGGY} / 10",
        "(changed since), `python3 -m unittest` failed",
        "AssertionError: 50.0 != 27.5",
        "split.py: edited 1 time, changed since",
        "made.txt: changed by a command",
        "I need a break.",
    ]:
        assert text in done.stdout
    assert not failed_attempt.events("compacted")
    fresh = reins("-p", "-", *reins.script([say("On it.")]), input=done.stdout)
    assert (fresh.code, fresh.stdout) == (0, "On it.\n")


@pytest.mark.parametrize("command", ["compact", "handoff", "context"])
def test_with_no_session_the_commands_say_so(reins, command):
    done = reins(command)
    assert done.code == 2 and "no session" in done.stderr


def test_context_draws_each_kind_and_names_the_largest_items(reins):
    reins.write({"AGENTS.md": "Be brief.", "old.txt": "old\n" * 900, "\x1b[2J.txt": "new\n" * 500})
    script = [read("old.txt"), read("\x1b[2J.txt"), bash("echo > old.txt"), say("Done.")]
    with MockProvider("anthropic", script) as mock:
        reins.task(mock, *OPEN, "--context-window", 50_000)
    text = reins("context").stdout
    for kind in ("instructions", "tool definitions", "memory", "messages", "stale results"):
        assert re.search(rf"^{kind} +█", text, re.MULTILINE)
    assert re.search(r"Largest items:\n.*stale results +Read old.txt", text)
    assert "of 50,000 tokens" in text and "\x1b" not in text
    counted = json.loads(reins("context", "--output-format", "json").stdout)
    assert counted["tokens"] == sum(counted["kinds"].values())
    assert counted["tokens"] == pytest.approx(mock.requests[-1].usage["input"], rel=0.02)


def test_the_demo_restores_what_its_summary_dropped_and_then_passes(reins):
    done = reins("demo", "compaction", "--output-format", "json", env={"TMPDIR": str(reins.folder)})
    assert (done.code, done.json["verdict"]) == (0, "verified")
    assert done.json["changed_files"] == ["status.py"]
    [claimed] = [event["reply"]["text"] for event in done.events("replied") if event.get("aside")]
    [kept] = [event["summary"]["text"] for event in done.events("compacted")]
    for dropped in ("Do not edit view.py", "reply.strip()", "'OK'"):
        assert dropped in kept and dropped not in claimed
    assert (
        "restored constraint (NOTES.md, #" in done.stderr and "restored attempt (#" in done.stderr
    )
