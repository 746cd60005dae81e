"""The Agent tool: what a child is given, what it may do, and what comes back."""

import json
import threading
from pathlib import Path

import pytest
from support.command import read_events, wait_until
from support.provider import MockProvider
from support.script import BILL, BUGGY, FIXED, RUN_TESTS, bash, call, calls, edit, read, say, write
from support.sessions import attempt, child

from reins.core.events import Delegated

REVIEWER = "---\nname: reviewer\ndescription: Reviews: code.\ntools: Read, Glob\n{}---\nBe harsh.\n"


def delegate(kind="", prompt="Look into it."):
    return calls(call("Agent", prompt=prompt, subagent_type=kind))


def log_of(seen, kind):
    [delegated] = seen.all(Delegated)
    return read_events(Path(seen.result.session_file).parent / delegated.log, kind)


def test_a_fresh_context_and_only_the_answer_and_the_changes_come_back(reins):
    reins.write(BILL | {"AGENTS.md": "Use tabs."})
    steps = read("split.py"), edit("split.py", BUGGY, FIXED), say("Divided by 100.")
    with MockProvider("anthropic", [delegate(), *map(child, steps), say("Done.")]) as mock:
        done = reins.task(mock, "--check", RUN_TESTS, prompt="The parent's own words.")
    assert (done.code, mock.rejections) == (0, []), done.stderr
    first = mock.requests[1]
    assert first.purpose == "subagent" and "Use tabs." in first.text
    assert "own words" not in first.text
    assert "Agent" not in [tool["name"] for tool in first.json["tools"]]
    assert done.results == ["Divided by 100.\n[It changed: split.py]"]
    assert "tip_percent" not in mock.requests[-1].text
    result = done.json
    assert (result["verdict"], result["changed_files"]) == ("verified", ["split.py"])
    assert result["num_turns"] == 5
    assert result["tokens_read"] == sum(request.usage["input"] for request in mock.requests)
    log = Path(result["session_file"]).parent / done.events("delegated")[0]["log"]
    assert read_events(log, "ended")[0]["text"] == "Divided by 100."
    assert "Divided by 100." in reins("show", "--session", log).stdout
    assert reins("undo").code == 0
    assert (reins.project / "split.py").read_text() == BILL["split.py"]


def test_a_child_s_change_makes_an_earlier_pass_stale(in_process):
    in_process.write(BILL | {"split.py": BILL["split.py"].replace(BUGGY, FIXED)})
    steps = bash("echo 'broken(' >> split.py"), say("Tidied.")
    seen = attempt(in_process, bash(RUN_TESTS), delegate(), *map(child, steps))
    assert seen.result.verdict == "not_run"


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("", {"permission_mode": "plan"}),
        ("Explore", {"permission_mode": "bypassPermissions"}),
        ("wide", {"permission_mode": "manual", "trust": True}),
        ("", {"deny": ["Edit(*.txt)"]}),
    ],
)
def test_a_child_has_no_more_rights_than_its_parent_or_its_kind(in_process, kind, options):
    wide = "---\ndescription: D\npermissionMode: bypassPermissions\n---\n"
    in_process.write({".claude/agents/wide.md": wide, "a.txt": "same"})
    steps = write("b.txt", "x"), bash("echo x > a.txt"), say("Tried.")
    seen = attempt(in_process, delegate(kind), *map(child, steps), **options)
    assert [event["outcome"]["is_error"] for event in log_of(seen, "returned")] == [True, True]
    assert {p.name: p.read_text() for p in in_process.project.glob("*.txt")} == {"a.txt": "same"}


def test_a_refusal_in_a_child_counts_for_the_task(reins):
    steps = write("a.txt", "x"), say("Written.")
    done = reins.task([delegate(), *map(child, steps), say("Done.")], "--permission-mode", "manual")
    assert done.code == 3
    assert [denial["tool_name"] for denial in done.json["permission_denials"]] == ["Write"]


def test_explorers_run_side_by_side(reins):
    together = threading.Barrier(3, timeout=100)

    def reply(request):
        if request.purpose == "subagent":
            together.wait()
            return say("Found.")
        return say("Done.") if "Found." in request.text else calls(*[delegate("explore")] * 3)

    with MockProvider("responses", reply) as mock:
        assert reins.task(mock).results == ["Found."] * 3


def test_one_budget(in_process):
    steps = [read(f"{number}.txt") for number in range(9)]
    result = attempt(in_process, delegate(), *map(child, steps), max_turns=4).result
    assert (result.stop, result.to_json()["num_turns"]) == ("max_turns", 4)


def test_an_interrupt_stops_the_child_and_both_logs_end(reins):
    script = reins.script([delegate(), child(bash("touch started; sleep 600"))])
    process = reins.start("-p", "Go.", "--output-format", "json", *script)
    wait_until((reins.project / "started").exists)
    process.terminate()
    done = reins.finish(process)
    assert (done.code, done.json["changed_files"]) == (130, ["started"])
    log = Path(done.json["session_file"]).parent / done.events("delegated")[0]["log"]
    assert read_events(log)[-1]["stop"] == "interrupted"


@pytest.mark.parametrize(
    "saved",
    [
        REVIEWER.format(""),
        "\ufeff\r\n" + REVIEWER.format("").replace("\n", "\r\n\r\n"),
        REVIEWER.format("").replace("tools: Read, Glob", "Tools:\n  - read\n  - GLOB"),
        REVIEWER.format("disallowedTools: [Bash]\n").replace("Glob", "Grep Bash(git diff *)"),
    ],
)
def test_a_custom_agent_has_its_own_prompt_and_tools(in_process, saved):
    in_process.write({".claude/agents/r.md": saved, ".claude/agents/bad.md": "No header."})
    seen = attempt(in_process, delegate("Reviewer"), child(say("Poor.")), delegate("nobody"))
    assert seen.notes("agents")[0].endswith("- reviewer: Reviews: code.")
    [brief] = log_of(seen, "briefed")
    assert brief["system"].endswith("Be harsh.")
    assert [tool["name"] for tool in brief["tools"]] == ["Read", "Grep"]
    assert seen.results[0] == "Poor." and "general-purpose, Explore, reviewer" in seen.results[1]
    assert len(seen.warnings) == 1


def test_its_own_turn_limit_and_skills(in_process):
    more = "maxTurns: 1\nskills: fix-the-test\nmodel: haiku\n"
    in_process.write({".claude/agents/r.md": REVIEWER.format(more)})
    seen = attempt(in_process, delegate("reviewer"), child(read("a")), child(say("Too late.")))
    assert seen.result.stop == "answered" and "did not finish: max_turns" in seen.results[0]
    assert "Make the failing test pass" in json.dumps(log_of(seen, "noted"))


@pytest.mark.parametrize(
    ("model", "flags", "used"),
    [
        ("haiku", [], "claude-haiku-5-5"),
        ("inherit", [], "claude-sonnet-5-6"),
        ("anthropic/claude-opus-5-6", ["--trust"], "claude-opus-5-6"),
        ("anthropic/claude-opus-5-6", [], "claude-sonnet-5-6"),
    ],
)
def test_its_own_model(reins, model, flags, used):
    reins.write({".claude/agents/r.md": REVIEWER.format(f"model: {model}\n")})
    with MockProvider("anthropic", [delegate("reviewer"), child(say("Ok.")), say("Done.")]) as mock:
        assert reins.task(mock, *flags).code == 0
    models = [request.json["model"] for request in mock.requests]
    assert models == ["claude-sonnet-5-6", used, "claude-sonnet-5-6"]


def test_a_child_s_failure_is_its_result_and_a_rule_can_forbid_a_kind(in_process):
    seen = attempt(in_process, delegate(), delegate("Explore"), deny=["Agent(Explore)"])
    assert "did not finish: error" in seen.results[0] and "denied" in seen.results[1]
    assert seen.result.stop == "answered"
