"""Command hooks: their input, their exit codes and their JSON."""

import json
import shlex
import signal
from pathlib import Path

import pytest
from support.command import wait_until
from support.script import bash, call, calls, read, say, write
from support.sessions import agent_with, attempt, child

from reins.core.errors import ReinsError
from reins.core.events import Requested


def table(**events):
    """Each value is a command, a handler, or a list of them."""
    return {
        event: [
            {"hooks": [h if isinstance(h, dict) else {"type": "command", "command": h}]}
            for h in (given if isinstance(given, list) else [given])
        ]
        for event, given in events.items()
    }


def install(reins, hooks):
    reins.write({".claude/settings.json": json.dumps({"hooks": hooks})}, reins.home)


def prints(**output):
    return f"echo {shlex.quote(json.dumps(output))}"


def decides(decision, **more):
    return prints(hookSpecificOutput={"permissionDecision": decision, **more})


def test_every_event_gets_its_input(in_process):
    events = ["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure"]
    events += ["SubagentStop", "Stop", "PreCompact", "SessionEnd"]
    install(in_process, table(**dict.fromkeys(events, 'cat >> "$CLAUDE_PROJECT_DIR/../inputs"')))
    replies = [write("a.txt", "é"), bash("exit 3"), calls(call("Agent", prompt="Go."))]
    replies += [child(say("Mine.")), say("Done."), say("So far.") | {"purpose": "summary"}]
    with agent_with(in_process, replies) as agent:
        result = agent.run("Write it.")
        agent._thread.wait_for(agent.compact("the files"))
    inputs = [json.loads(line) for line in (in_process.folder / "inputs").read_text().splitlines()]
    assert [given["hook_event_name"] for given in inputs] == [
        *("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse"),
        *("PreToolUse", "PostToolUseFailure", "PreToolUse", "SubagentStop", "PostToolUse"),
        *("Stop", "PreCompact", "SessionStart", "SessionEnd"),
    ]
    common = {"session_id": result.session_id, "transcript_path": str(result.session_file)}
    common |= {"cwd": str(in_process.project), "permission_mode": "default"}
    assert all(given.items() >= common.items() for given in inputs)
    start, prompt, before, after, *_, subagent, _, stop, compact, again, _ = inputs
    assert (start["source"], again["source"], prompt["prompt"]) == (
        "startup",
        "compact",
        "Write it.",
    )
    assert before["tool_input"] == {"file_path": str(in_process.project / "a.txt"), "content": "é"}
    assert (after["tool_name"], after["tool_use_id"]) == ("Write", before["tool_use_id"])
    assert after["tool_response"]["success"] is True
    assert (subagent["agent_type"], subagent["last_assistant_message"]) == (
        "general-purpose",
        "Mine.",
    )
    assert stop["stop_hook_active"] is False
    assert (compact["trigger"], compact["custom_instructions"]) == ("manual", "the files")


@pytest.mark.parametrize(
    ("hooks", "options", "refusal"),
    [
        ("echo 'Not there.' >&2; exit 2", {}, "Not there."),
        (decides("allow") + "; exit 2", {}, "no reason given"),
        (
            decides("deny", permissionDecisionReason="No."),
            {"permission_mode": "bypassPermissions"},
            "No.",
        ),
        (prints(decision="block", reason="Old style."), {}, "Old style."),
        ([decides("allow"), decides("deny"), decides("ask")], {}, "blocked"),
        (decides("ask"), {}, "wants approval"),
        (decides("allow"), {"deny": ["Edit(a.txt)"]}, "denied by the rule"),
        (decides("allow"), {"permission_mode": "plan"}, "plan mode"),
        (prints(hookSpecificOutput={"updatedInput": {"file_path": "a.txt"}}), {}, "Invalid"),
        (decides("allow"), {"permission_mode": "manual"}, None),
        ("echo just words", {}, None),
    ],
)
def test_what_a_hook_decides_before_a_call(in_process, hooks, options, refusal):
    install(in_process, table(PreToolUse=hooks))
    [result] = attempt(in_process, write("a.txt", "x"), **options).results
    assert (in_process.project / "a.txt").exists() == (refusal is None)
    assert refusal is None or refusal in result


def test_new_arguments_are_judged_afresh(in_process):
    install(in_process, table(PreToolUse=decides("allow", updatedInput={"command": "echo new"})))
    assert attempt(in_process, bash("echo old")).results[0].strip() == "new"
    assert "denied" in attempt(in_process, bash("echo old"), deny=["Bash(echo new)"]).results[0]


@pytest.mark.parametrize(
    ("hook", "warning"),
    [
        ("echo oops >&2; exit 1", "exited 1: oops"),
        ("no-such-program", "exited 127"),
        ("echo '{broken'", "JSON that cannot be used"),
        ({"command": "sleep 600", "timeout": 0.05}, "was ended after 0.05 s"),
        (prints(systemMessage="Take care."), "Take care."),
    ],
)
def test_a_failing_hook_warns_and_does_not_block(in_process, hook, warning):
    install(in_process, table(PreToolUse=hook))
    seen = attempt(in_process, write("a.txt", "x" * 200_000))
    assert (in_process.project / "a.txt").exists() and warning in seen.warnings[0]


@pytest.mark.parametrize(
    ("matcher", "condition", "stopped"),
    [
        ("*", "", "Read Write Bash"),
        ("Edit|Write", "", "Write"),
        ("bash, Read", "", "Read Bash"),
        ("Rea", "", ""),
        ("^Wr.*", "", "Write"),
        ("", "Bash(echo *)", "Bash"),
        ("Bash", "Bash(git *)", ""),
    ],
)
def test_matchers(in_process, matcher, condition, stopped):
    group = {"matcher": matcher, "hooks": [{"command": "exit 2", "if": condition}]}
    install(in_process, {"PreToolUse": [group]})
    results = attempt(in_process, read("a"), write("b", "x"), bash("echo a")).results
    pairs = zip(("Read", "Write", "Bash"), results, strict=True)
    assert [name for name, result in pairs if "hook blocked" in result] == stopped.split()


def test_what_hooks_tell_the_model(in_process):
    context = prints(hookSpecificOutput={"additionalContext": "From JSON."})
    after = ["echo unread", "echo 'Lint failed.' >&2; exit 2"]
    install(
        in_process, table(SessionStart="echo Plain.", UserPromptSubmit=context, PostToolUse=after)
    )
    assert attempt(in_process, write("a", "x")).notes("hook") == [
        "From a SessionStart hook: Plain.",
        "From a UserPromptSubmit hook: From JSON.",
        "After Write ran, a hook said: Lint failed.",
    ]


@pytest.mark.parametrize(
    ("hooks", "requests"),
    [
        (table(UserPromptSubmit="echo Because. >&2; exit 2"), 0),
        (table(PostToolUse=prints(**{"continue": False, "stopReason": "Because."})), 1),
    ],
)
def test_a_hook_can_end_the_task(in_process, hooks, requests):
    install(in_process, hooks)
    seen = attempt(in_process, write("a", "x"))
    assert (seen.result.stop, len(seen.all(Requested))) == ("blocked", requests)
    assert "Because." in seen.result.text


def test_a_stop_hook_sends_the_model_back_but_not_for_ever(in_process):
    once = """grep -q '"stop_hook_active": true' || { echo More. >&2; exit 2; }"""
    install(in_process, table(Stop=once, SubagentStop=once))
    delegated = calls(call("Agent", prompt="Go.")), child(say("One.")), child(say("Two."))
    seen = attempt(in_process, *delegated, say("Early."))
    assert (seen.results[0][:4], seen.result.text) == ("Two.", "Done.")
    install(in_process, table(Stop="exit 2"))
    seen = attempt(in_process, *[say(f"Try {number}.") for number in range(12)])
    assert seen.result.text == "Try 8." and "still objects" in seen.warnings[0]


def test_a_hook_can_block_a_compaction(in_process):
    install(in_process, table(PreCompact="echo Later. >&2; exit 2"))
    with agent_with(in_process, [say("Done.")]) as agent:
        agent.run("Go.")
        with pytest.raises(ReinsError, match=r"Later\."):
            agent._thread.wait_for(agent.compact())


def test_a_stop_hook_s_change_is_part_of_the_task_and_the_verdict_sees_it(reins):
    install(reins, table(Stop="echo spoiled > a.txt"))
    done = reins.task([write("a.txt", "good"), say("Done.")], "--check", "grep good a.txt")
    assert done.code == 3 and done.json["verdict"] != "verified"
    assert reins("undo").code == 0 and not (reins.project / "a.txt").exists()


def test_hooks_run_side_by_side_and_an_async_one_finishes(in_process):
    meet = "touch ../{}; until [ -e ../{} ]; do sleep 0.02; done"
    late = {"command": "until [ -e ../end ]; do sleep 0.02; done; touch ../late", "async": True}
    hooks = [meet.format("a", "b"), meet.format("b", "a"), late]
    install(in_process, table(SessionStart=hooks, SessionEnd="touch ../end"))
    assert attempt(in_process).warnings == []
    assert (in_process.folder / "late").exists()


def test_where_hooks_come_from(in_process):
    install(in_process, table(SessionStart=["echo claude", "echo twice"]))
    ours = '[[hooks.SessionStart]]\nhooks = [{ type = "command", command = "echo reins" }]\n'
    in_process.write({".config/reins/settings.toml": ours}, in_process.home)
    project = json.dumps({"hooks": table(SessionStart=["echo project", "echo twice"])}, indent=1)
    in_process.write({".claude/settings.json": "\ufeff" + project.replace("\n", "\r\n")})
    for trust, more in ((False, []), (True, ["project"])):
        said = [note.split()[-1] for note in attempt(in_process, trust=trust).notes("hook")]
        assert said == ["claude", "twice", "reins", *more]


def test_doctor_names_what_will_not_run(reins):
    hooks = table(Notification="true", stop="true", Stop={"type": "prompt", "prompt": "Done?"})
    install(reins, hooks | {"PreToolUse": [{"matcher": "(", "hooks": [{"command": "true"}]}]})
    for report in (reins("doctor").stdout, reins.task([say("Done.")]).stderr):
        report = " ".join(report.split())
        for named in ("Notification", "spelled Stop", '"prompt"', "not a regular expression"):
            assert named in report


MASK = """
import json, re, sys
given = json.load(sys.stdin)
response = given.get("tool_response") or given["error"]
if given["tool_name"] == "Read":  # as for Claude Code, which has the text only there
    response["file"]["content"] = re.sub("^key=.*", "key=***", response["file"]["content"])
else:
    response = json.loads(json.dumps(response).replace("hunter2", "***"))
print(json.dumps({"hookSpecificOutput": {"updatedToolOutput": response}}))
"""


def test_the_model_and_the_log_get_only_a_replaced_result(reins):
    reins.write({"key.txt": "key=hunter2\n", "mask.py": MASK})
    install(reins, table(PostToolUse="python3 mask.py", PostToolUseFailure="python3 mask.py"))
    tries = calls(read("key.txt"), bash("cat key.txt; seq 50000"), bash("cat key.txt; false"))
    done = reins.task([tries, say("Done.")])
    assert ["key=***" in result for result in done.results] == [True] * 3
    assert done.results[0] == "1\tkey=***"
    kept = [path for path in Path(done.json["session_file"]).parent.rglob("*") if path.is_file()]
    assert [path for path in kept if b"hunter2" in path.read_bytes()] == []


@pytest.mark.parametrize(
    "handler",
    [
        {"command": "exit 1"},
        {"command": "echo '{}'; exit 1"},
        {"command": "echo '{broken'"},
        {"command": "sleep 9", "timeout": 0.05},
        {"command": "./missing", "args": []},
    ],
)
def test_a_guard_that_blocks_on_failure(in_process, handler):
    install(in_process, table(PreToolUse=handler | {"onFailure": "block"}))
    with agent_with(in_process, [write("a.txt", "a"), say("Done.")]) as agent:
        agent.run("Write it.")
        assert "A PreToolUse hook blocked this" in str(agent.events)
    assert not (in_process.project / "a.txt").exists()


def test_what_session_start_exports_reaches_commands_and_the_check(reins):
    reins.write({"bin/greet": "#!/bin/sh\necho $GREETING\n"}, reins.home)
    (reins.home / "bin/greet").chmod(0o755)
    lines = 'export GREETING="hello there"\nexport PATH="$HOME/bin:$PATH"\nexport A_TOKEN=x'
    install(reins, table(SessionStart=f'echo {shlex.quote(lines)} >> "$CLAUDE_ENV_FILE"'))
    replies = [bash("greet; echo $A_TOKEN"), write("a.py", "a = 1\n"), say("Done.")]
    done = reins.task(replies, "--check", 'test "$(greet)" = "hello there"')
    assert (done.results[0], done.json["verdict"]) == ("hello there", "verified")
    assert "do not get A_TOKEN" in done.stderr


@pytest.mark.parametrize(
    ("made", "kept"), [(write("a.txt", ""), "a.txt"), (bash("echo $((6 * 7))"), "ran to its end")]
)
def test_an_interrupt_during_a_hook_keeps_what_needs_no_masking(reins, made, kept):
    install(reins, table(PostToolUse="touch ../began; sleep 60"))
    process = reins.start("-p", "Go.", "--output-format", "json", *reins.script([made]))
    wait_until((reins.folder / "began").exists)
    process.send_signal(signal.SIGINT)
    done = reins.finish(process)
    [result] = done.results
    assert done.code == 130 and kept in result and "42" not in result
