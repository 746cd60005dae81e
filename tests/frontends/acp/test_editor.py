"""`reins acp`, driven by the protocol's official client. The model is scripted or a mock."""

import asyncio
import base64
import functools
import json
import struct
import sys

import acp
import pytest
from acp import schema
from support.command import read_events
from support.editor import editor, until
from support.mcp_site import mcp_site
from support.provider import MockProvider
from support.script import BILL, BUGGY, FIX_BILL, FIXED, RUN_TESTS, bash, call, calls, say, write

MANUAL = ("--permission-mode", "manual")
PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR%bIEND" % struct.pack(">II", 2, 3)).decode()


def in_loop(test):
    @functools.wraps(test)
    def run(*args, **keywords):
        asyncio.run(test(*args, **keywords))

    return run


def image(data):
    return schema.ImageContentBlock(type="image", data=data, mime_type="image/png")


def link(uri):
    return schema.ResourceContentBlock(type="resource_link", name="a file", uri=uri)


def last_statuses(client):
    updates = [u for u in client.updates if u.session_update.startswith("tool_call")]
    return list({u.tool_call_id: u.status for u in updates}.values())


def diffs(contents):
    return [(c.path, c.old_text, c.new_text) for c in contents or () if c.type == "diff"]


@in_loop
async def test_a_task_shows_its_calls_diff_usage_and_verdict_and_loads_again(reins):
    reins.write(BILL)
    async with editor(reins, FIX_BILL, "--check", RUN_TESTS) as live:
        assert live.hello.agent_capabilities.load_session
        done = await live.say("Fix the bill.")
    assert done.stop_reason == "end_turn"
    assert done.field_meta["reins"]["verdict"] == "verified"
    assert done.field_meta["reins"]["changed_files"] == ["split.py"]
    usage = live.last_result["usage"]
    assert usage["totalTokens"] > usage["outputTokens"] > 0
    assert [(c.kind, c.title) for c in live.of("tool_call")] == [
        ("execute", RUN_TESTS),
        ("read", "Read split.py"),
        ("edit", "Edit split.py"),
        ("execute", RUN_TESTS),
    ]
    assert last_statuses(live) == ["failed", "completed", "completed", "completed"]
    change = (
        str(reins.project / "split.py"),
        BILL["split.py"],
        BILL["split.py"].replace(BUGGY, FIXED),
    )
    assert [d for u in live.of("tool_call_update") for d in diffs(u.content)] == [change]
    assert live.text().count("Fixed: the tip") == 1
    assert "verdict: verified" in live.text()
    used = [update.used for update in live.of("usage_update")]
    assert len(used) == 4 and 0 < used[0] < used[-1] < live.of("usage_update")[0].size

    async with editor(reins, [say("Again.")], new=False) as later:
        [listed] = (await later.agent.list_sessions(cwd=str(reins.project))).sessions
        assert (listed.session_id, listed.title) == (live.id, "Fix the bill.")
        later.id = live.id
        await later.agent.load_session(cwd=str(reins.project), session_id=live.id, mcp_servers=[])
        before_the_answer = [update["sessionUpdate"] for update in later.sent]
        assert before_the_answer.count("tool_call") == 4
        await later.caught_up()
        assert later.text("user_message") == "Fix the bill."
        assert (later.text(), last_statuses(later)) == (live.text(), last_statuses(live))
        assert [d for u in later.of("tool_call_update") for d in diffs(u.content)] == [change]
        log = (await later.say("More.")).field_meta["reins"]["session_file"]
    assert [event["prompt"] for event in read_events(log, "began")] == ["Fix the bill.", "More."]


@in_loop
async def test_permission_once_always_and_no(reins):
    script = [
        write("a.txt", "one\n"),
        *[bash("cp a.txt b.txt")] * 2,
        bash("cp a.txt c"),
        say("Ok."),
    ]
    answers = ["allow_once", "allow_always", "reject_once"]
    async with editor(reins, script, *MANUAL, answers=answers) as client:
        await client.say("Go.")
    (edit, _), (command, options), _ = client.questions
    assert edit.tool_call_id == client.of("tool_call")[0].tool_call_id
    assert diffs(edit.content) == [(str(reins.project / "a.txt"), None, "one\n")]
    assert "needs approval in manual mode" in command.content[-1].content.text
    assert options[1].name == "Always allow Bash(cp a.txt b.txt)"
    assert last_statuses(client) == ["completed", "completed", "completed", "failed"]
    assert sorted(path.name for path in reins.project.iterdir()) == ["a.txt", "b.txt"]


@pytest.mark.parametrize(("answer", "stop"), [("cancelled", "cancelled"), ("error", "end_turn")])
@in_loop
async def test_anything_but_a_yes_is_a_no(reins, answer, stop):
    async with editor(reins, [write("a", "x"), say("Ok.")], *MANUAL, answers=[answer]) as client:
        assert (await client.say("Go.")).stop_reason == stop
    assert not (reins.project / "a").exists()
    assert last_statuses(client) == ["failed"]


@in_loop
async def test_a_subagents_question_reaches_the_editor(reins):
    script = [
        calls(call("Agent", prompt="Write a.", description="write")),
        write("a", "x") | {"purpose": "subagent"},
        say("Written.") | {"purpose": "subagent"},
        say("Done."),
    ]
    with MockProvider("chat", script) as mock:
        async with editor(reins, mock, *MANUAL, answers=["allow_once"]) as client:
            await client.say("Go.")
    assert client.questions[0][0].title == "Subagent: Write a"
    assert (reins.project / "a").read_text() == "x"
    assert last_statuses(client) == ["completed", "completed"]
    assert "Written." not in client.text()


@pytest.mark.parametrize("during", ["a stream", "a command", "a question"])
@in_loop
async def test_cancelling_answers_cancelled_and_the_session_goes_on(reins, during):
    first, has_begun = {
        "a stream": ({"fault": "endless", "interval": 0.02}, lambda c: c.text()),
        "a command": (bash("echo $((40 + 2)); sleep 100"), lambda c: "42" in str(c.sent[-1:])),
        "a question": (write("a", "x"), lambda c: c.questions),
    }[during]
    with MockProvider("anthropic", [first, say("Still here.")]) as mock:
        async with editor(reins, mock, *MANUAL, answers=["hold"]) as client:
            turn = asyncio.create_task(client.say("Go."))
            await until(lambda: mock.requests and has_begun(client))
            with pytest.raises(acp.RequestError, match="busy"):
                await client.say("And this.")
            await client.agent.cancel(session_id=client.id)
            assert (await turn).stop_reason == "cancelled"
            assert "Interrupted." in client.text()
            assert set(last_statuses(client)) <= {"failed"}
            assert (await client.say("Again.")).stop_reason == "end_turn"
    assert client.text().count("Still here.") == 1
    assert not mock.rejections


@in_loop
async def test_closing_the_editor_in_a_task_leaves_a_whole_log(reins):
    async with editor(reins, [bash("touch begun; sleep 100")]) as client:
        turn = asyncio.create_task(client.say("Go."))
        await until((reins.project / "begun").exists)
    await asyncio.gather(turn, return_exceptions=True)
    [log] = reins.home.rglob(f"{client.id}/*.jsonl")
    assert read_events(log, "ended")[0]["stop"] == "interrupted"


@in_loop
async def test_modes_are_offered_obeyed_and_kept(reins):
    async with editor(reins, [write("a", "x"), say("A plan.")]) as client:
        modes = client.session.modes
        assert (modes.current_mode_id, len(modes.available_modes)) == ("sandbox", 6)
        await client.agent.set_session_mode(session_id=client.id, mode_id="plan")
        await client.say("Go.")
        with pytest.raises(acp.RequestError, match="yolo"):
            await client.agent.set_session_mode(session_id=client.id, mode_id="yolo")
        await client.agent.close_session(session_id=client.id)
        shown = len(client.of("tool_call"))
        again = await client.agent.resume_session(session_id=client.id, cwd=str(reins.project))
        await client.agent.set_session_mode(session_id=client.id, mode_id="manual")
        await client.caught_up()
    assert again.modes.current_mode_id == "plan"
    assert len(client.of("tool_call")) == shown  # a resume replays nothing
    assert [u.current_mode_id for u in client.of("current_mode_update")] == ["plan", "manual"]
    assert not (reins.project / "a").exists()


@in_loop
async def test_images_resources_and_links_reach_the_model(reins):
    reins.write({"my notes.txt": "one\ntwo\nthree\n", ".env": "CANARY", "other.txt": "UNASKED"})
    unsaved = schema.TextResourceContents(
        uri=(reins.project / "a.py").as_uri(), text="see @other.txt"
    )
    with MockProvider("anthropic", [{"thinking": "Hm.", "text": "Seen."}]) as mock:
        async with editor(reins, mock, "--deny", "Read(.env)") as client:
            await client.say(
                "Compare",
                link((reins.project / "my notes.txt").as_uri() + "#L2:2"),
                link((reins.project / ".env").as_uri()),
                schema.EmbeddedResourceContentBlock(type="resource", resource=unsaved),
                image(PNG),
            )
    sent = mock.requests[0].text
    assert "two" in sent.partition("my notes.txt")[2] and "three" not in sent
    assert "see @other.txt" in sent and PNG in sent
    assert "CANARY" not in sent and "UNASKED" not in sent
    assert client.text("agent_thought") == "Hm."
    assert client.of("usage_update")[-1].cost.amount > 0
    assert not mock.rejections


@in_loop
async def test_bad_prompts_name_their_cause_and_spoil_nothing(reins):
    async with editor(reins, [say("Fine.")]) as client:
        for block, cause in [
            (" ", "prompt is empty"),
            (image("AAAA"), "not text, PNG"),
            (image("A"), "base64"),
            (image(PNG[:16]), r"attachment \(image 1\) is a damaged image"),
            (schema.AudioContentBlock(type="audio", data="AAAA", mime_type="audio/wav"), "audio"),
        ]:
            with pytest.raises(acp.RequestError, match=cause):
                await client.say(block)
        with pytest.raises(acp.RequestError, match="absolute path"):
            await client.agent.new_session(cwd="project")
        with pytest.raises(acp.RequestError, match="no session"):
            await client.agent.load_session(cwd=str(reins.project), session_id="", mcp_servers=[])
        assert (await client.say(image(PNG))).stop_reason == "end_turn"


@in_loop
async def test_limits_refusals_and_failures_have_their_stop_reasons(reins):
    replies = [bash("true"), {"text": "No.", "finish": "declined"}, {"status": 401}]
    with MockProvider("anthropic", replies) as mock:
        async with editor(reins, mock, "--max-turns", "1") as client:
            assert (await client.say("One.")).stop_reason == "max_turn_requests"
            assert "--max-turns" in client.text()
            assert (await client.say("Two.")).stop_reason == "refusal"
            with pytest.raises(acp.RequestError, match="ANTHROPIC_API_KEY"):
                await client.say("Three.")


@in_loop
async def test_commands_and_an_untrusted_folder(reins):
    reins.write({".claude/commands/greet.md": "Say hello.", ".reins/settings.toml": "check='x'"})
    async with editor(reins, [write("a.txt", "```\n"), say("Done.")]) as client:
        await client.say("/greet")
        assert "reins trust" in client.text()
        offered = client.of("available_commands_update")[0].available_commands
        assert {"greet", "undo", "check"} <= {command.name for command in offered}
        await client.say("/diff")
        assert client.text().endswith("+```\n````")
        await client.say("/undo")
        assert not (reins.project / "a.txt").exists()
        await client.say("/permissions")
        await client.say("/check")
    assert "not trusted" in client.text() and "No check is declared" in client.text()


SERVER = """
import os
from mcp.server import MCPServer

server = MCPServer("notes", log_level="ERROR")
server.tool(name="motto")(lambda: os.environ["MOTTO"])
server.run()
"""


@in_loop
async def test_the_editors_mcp_servers_are_started(reins):
    env = [schema.EnvVariable(name="MOTTO", value="${kept} as it is")]
    server = schema.McpServerStdio(
        name="notes", command=sys.executable, args=["-c", SERVER], env=env
    )
    script = [calls(call("mcp__notes__motto")), say("Done.")]
    async with editor(reins, script, answers=["allow_once"], new=False) as client:
        await client.new(mcp_servers=[server])
        await client.say("Go.")
    assert "${kept} as it is" in client.of("tool_call_update")[-1].content[0].content.text


@in_loop
async def test_an_http_server_serves_a_loaded_session_and_its_token_is_not_kept(reins):
    reins.env["MCP_TIMEOUT"] = "120000"  # the machine may be busy
    replies = [calls(call("mcp__web__echo", text="hello")), say("Done.")] * 2
    with mcp_site() as site, MockProvider("anthropic", replies) as mock:
        headers = [schema.HttpHeader(name="Authorization", value="Bearer t0p")]
        servers = [schema.HttpMcpServer(type="http", name="web", url=site.url, headers=headers)]
        async with editor(reins, mock, answers=["allow_always"], new=False) as client:
            await client.new(mcp_servers=servers)
            await client.say("Go.")
            await client.agent.load_session(
                cwd=str(reins.project), session_id=client.id, mcp_servers=servers
            )
            response = await client.say("Again.")
    log = response.field_meta["reins"]["session_file"]
    assert [event["outcome"]["text"] for event in read_events(log, "returned")] == ["hello"] * 2
    assert "t0p" not in str(read_events(log)) and len(client.questions) == 1


@in_loop
async def test_compact_with_nothing_yet_and_then_with_a_focus(reins):
    summary = say("We counted.") | {"purpose": "summary"}
    replies = [bash("seq 2000"), say("Counted."), summary, say("Hello.")]
    with MockProvider("anthropic", replies) as mock:
        async with editor(reins, mock) as client:
            with pytest.raises(acp.RequestError, match=r"(?i)nothing"):
                await client.say("/compact")
            await client.say("Count.")
            assert (await client.say("/compact the numbers")).stop_reason == "end_turn"
            await client.say("Go on.")
    summarising, after = mock.requests[-2:]
    assert "the numbers" in summarising.text and "We counted." in after.text
    assert "now a summary" in client.text()


def test_every_line_gets_its_answer_however_wrong(reins):
    lines = [
        '{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":2}}\r',
        "",
        "not json",
        "[1]",
        '{"jsonrpc":"2.0","method":"unknown/notification"}',
        '{"jsonrpc":"2.0","id":99,"result":{}}',
        '{"jsonrpc":"2.0","id":"a","method":"unknown"}',
        '{"jsonrpc":"2.0","id":0,"method":"session/new","params":{"cwd":3}}',
        '{"jsonrpc":"2.0","id":4,"method":"session/prompt","params":{"sessionId":"x"}}',
    ]
    done = reins("acp", input="\n".join(lines).encode() + b"\n\xff\n")
    answers = [json.loads(line) for line in done.stdout.splitlines()]
    assert (done.code, done.stderr) == (0, "")
    assert [a["result"]["protocolVersion"] for a in answers if "result" in a] == [1]
    assert sorted((a["error"]["code"], str(a["id"])) for a in answers if "error" in a) == [
        (-32700, "None"),
        (-32700, "None"),
        (-32602, "0"),
        (-32602, "4"),
        (-32601, "a"),
        (-32600, "None"),
    ]


@pytest.mark.parametrize("flags", [["--continue"], ["--max-turns", "0"]])
def test_wrong_flags_stop_it_at_once(reins, flags):
    done = reins("acp", *flags)
    assert (done.code, done.stdout) == (2, "")
