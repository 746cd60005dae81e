"""Servers on stdio: what the model is offered, what a call passes through, and what can fail."""

import json
import os
import subprocess
import sys
from itertools import pairwise

import pytest
from support.command import wait_until
from support.mcp_server import real_server, server
from support.provider import MockProvider, units
from support.script import call, calls, say
from support.sessions import Seen, agent_with, attempt, child

from reins.core.events import Briefed, Decided, Requested, Returned, every


@pytest.fixture
def reins(reins):
    reins.env["MCP_TIMEOUT"] = "120000"  # the machine may be busy
    return reins


def config(**servers):
    return [{"mcpServers": servers}]


def use(tool, **arguments):
    return calls(call(f"mcp__{tool}", **arguments))


def wrapped(tool, **arguments):
    return calls({"name": "McpCall", "arguments": {"name": f"mcp__{tool}", "arguments": arguments}})


def search(query):
    return calls(call("McpSearch", query=query))


def is_alive(pid):
    try:
        os.kill(int(pid), 0)
    except ProcessLookupError:
        return False
    return True


def test_the_real_server_gives_text_an_image_and_a_structure(reins):
    reins.write({"servers.json": json.dumps({"mcpServers": {"all": real_server("everything")}})})
    replies = [
        use("all__get-sum", a=2, b=40),
        use("all__get-tiny-image"),
        use("all__get-structured-content", location="Chicago"),
        use("all__get-sum", a="two", b=40),
        say("Done."),
    ]
    with MockProvider("anthropic", replies) as mock:
        done = reins.task(mock, "--mcp-config", "servers.json", "--allow", "mcp__all")
    assert (done.code, mock.rejections) == (0, []), done.stderr
    total, image, weather, invalid = done.results
    assert "42" in total
    assert "[image/png" in image and "iVBORw0KGgo" in mock.requests[2].text
    assert weather.count("temperature") == 1
    assert "'two' is not of type 'number', at `$.a`" in invalid


def test_a_few_tools_are_listed_and_need_approval_or_a_rule(in_process):
    made = in_process.folder / "calls"
    seen = attempt(
        in_process,
        use("s__echo", text="hello"),
        use("s__echo", text=5),
        use("s__act"),
        mcp_config=config(s=server(calls=made, instructions="Be brief.")),
        allow=["mcp__s__echo"],
        deny=["mcp__s__look"],
    )
    assert seen.tools[7:] == ["mcp__s__act", "mcp__s__echo"]
    assert seen.notes("mcp") == ["From the MCP server s: Be brief."]
    assert seen.results[0] == "hello"
    assert "Invalid arguments: 5 is not of type 'string'" in seen.results[1]
    assert "--allow mcp__s__act" in seen.results[2]
    assert made.read_text() == "echo\n"


def test_150_tools_cost_a_fixed_budget_and_each_keeps_its_rules(in_process):
    made, asked = in_process.folder / "calls", []
    bare = attempt(in_process).all(Requested)[0].estimate
    seen = attempt(
        in_process,
        search("something about a zebra"),
        wrapped("big__tool_77", size=3),
        wrapped("big__tool_77", size="three"),
        wrapped("big__tool_5"),
        wrapped("big__tool_149"),
        search("mcp__big__tool_5"),
        wrapped("big__ecko"),
        search("big"),
        mcp_config=config(big=server(many=150, calls=made, instructions="Mind the gap.")),
        allow=["mcp__big__tool_77"],
        deny=["mcp__big__tool_5"],
        approve=lambda question: asked.append(question.action.tool) or True,
    )
    assert seen.tools[7:] == ["McpCall", "McpSearch"]
    assert seen.all(Requested)[0].estimate - bare < 450
    found, fine, invalid, denied, approved, hidden, misspelt, whole = seen.results
    assert found.startswith("mcp__big__tool_77: ") and '"size":{"type":"integer"}' in found
    assert (fine, approved, asked) == ("tool_77", "tool_149", ["mcp__big__tool_149"])
    assert "is not of type 'integer'" in invalid
    assert "denied by the rule mcp__big__tool_5" in denied
    assert "mcp__big__tool_5:" not in hidden + whole
    assert "Did you mean mcp__big__echo" in misspelt
    assert whole.startswith("Mind the gap.\n") and whole.count("mcp__big__") == 152
    assert made.read_text().split() == ["tool_77", "tool_149"]
    assert seen.all(Decided)[1].action.tool == "mcp__big__tool_77"


def test_the_list_is_the_same_whoever_is_first_and_whoever_dies(reins):
    def launch(first, second, replies, *flags):
        signal = reins.folder / f"{first}-listed"
        servers = {second: server(after=signal, backwards=True), first: server(listed=signal)}
        reins.write({".mcp.json": json.dumps({"mcpServers": servers})})
        with MockProvider("anthropic", replies) as mock:
            done = reins.task(mock, "--trust", "--allow", "mcp__a", *flags)
        assert (done.code, mock.rejections) == (0, []), done.stderr
        return done, [request.json for request in mock.requests]

    replies = [use("a__act", die=True), use("a__echo", text="back"), say("Done.")]
    done, bodies = launch("a", "b", replies)
    assert 'closed the connection, after saying "out of memory"' in done.results[0]
    assert done.results[1] == "back"
    resumed, later = launch("c", "b", [use("a__act"), say("Done.")], "--continue")
    assert "No MCP server offers 'mcp__a__act' now" in resumed.results[-1]
    assert "such as mcp__c__act, start another" in resumed.stderr
    prompts = [units("anthropic", body) for body in bodies + later]
    assert all(b[: len(a)] == a for a, b in pairwise(prompts))
    _, other = launch("b", "a", [say("Done.")])
    assert json.dumps(other[0]["tools"]) == json.dumps(bodies[0]["tools"])


def test_dead_and_noisy_servers_cost_one_line_each(reins):
    servers = {
        "crashes": {"command": "sh", "args": ["-c", "echo 'no database' >&2; exit 1"]},
        "missing": {"command": "no-such-program"},
        "noisy": server(noisy=True),
        "off": {"command": "no-such-program", "disabled": True},
        "shapeless": {"command": ["a", "b"]},
        "socket": {"type": "ws", "url": "ws://127.0.0.1/"},
        "unset": server() | {"env": {"KEY": "${NOT_SET}"}},
    }
    reins.write({".config/reins/mcp.json": json.dumps({"mcpServers": servers})}, reins.home)
    done = reins.task([use("noisy__echo", text="hi"), say("Done.")], "--allow", "mcp__noisy", "-q")
    assert (done.code, done.results) == (0, ["hi"])
    causes = ["no database", "no-such-program: No such file", "$.command", '"ws"', "NOT_SET is not"]
    lines = done.stderr.splitlines()
    assert all(cause in line for cause, line in zip(causes, lines, strict=True))


def test_a_slow_server_joins_later_without_changing_the_list(in_process, monkeypatch):
    go, pids = in_process.folder / "go", in_process.folder / "pids"
    servers = config(slow=server(after=go, pids=pids), never=server(after="/none", pids=pids))
    replies = [say("Hello."), search("slow"), wrapped("slow__echo", text="here"), say("Done.")]
    monkeypatch.setenv("MCP_TIMEOUT", "50")
    with agent_with(in_process, replies, mcp_config=servers, allow=["mcp__slow"]) as agent:
        first = Seen(agent.run("Hello."), list(agent.events))
        assert "slow has not answered in 0.05 s" in first.warnings[1]
        wait_until(lambda: pids.exists() and len(pids.read_text().split()) == 2)
        go.touch()
        monkeypatch.setenv("MCP_TIMEOUT", "120000")
        assert Seen(agent.run("Go."), agent.events).results[1] == "here"
        assert len(every(Briefed, agent.events)) == 1
    assert not any(map(is_alive, pids.read_text().split()))


def test_a_call_that_hangs_ends_and_the_server_is_still_there(in_process):
    servers = config(s=server() | {"timeout": "1500"})
    seen = attempt(
        in_process, use("s__act", hang=True), use("s__act"), mcp_config=servers, allow=["mcp__s"]
    )
    assert seen.results == [
        "The MCP server s gave no result in 1.5 s. The call's effects are unknown.",
        "act",
    ]


@pytest.mark.parametrize("starts", [True, False])
def test_an_interrupt_ends_a_call_or_a_start_and_the_server(reins, starts):
    made, pids = reins.folder / "calls", reins.folder / "pids"
    entry = server(calls=made, pids=pids, after="/" if starts else "/none")
    reins.write({"s.json": json.dumps({"s": entry})})
    script = reins.script([use("s__act", hang=True)])
    process = reins.start("-p", "Go.", *script, "--mcp-config", "s.json", "--allow", "mcp__s")
    wait_until(made.exists if starts else lambda: pids.exists() and pids.read_text())
    process.terminate()
    assert reins.finish(process).code == 130
    assert not is_alive(pids.read_text())


def test_a_tool_that_a_server_gains_can_be_found(in_process):
    replies = wrapped("s__act", grow="fresh"), search("fresh"), wrapped("s__fresh")
    seen = attempt(in_process, *replies, mcp_config=config(s=server(many=9)), allow=["mcp__s"])
    assert seen.results[2] == "fresh"


def test_a_name_that_a_provider_would_reject_goes_behind_the_search(in_process):
    tool = {"name": "x" * 60, "inputSchema": {"type": "object"}}
    servers = config(s=server(tools=[tool]))
    seen = attempt(in_process, wrapped(f"s__{tool['name']}"), mcp_config=servers, allow=["mcp__s"])
    assert seen.results == [tool["name"]]


def test_odd_names_and_a_broken_schema_still_work(in_process):
    broken = {"type": "object", "properties": {"n": {"$ref": "#/nowhere"}}}
    tools = [{"name": name, "inputSchema": broken} for name in ("a.b", "a_b")]
    servers = config(**{"my__odd server": server(tools=tools)})
    replies = use("my_odd_server__a_b", n=1), use("my_odd_server__a_b_")
    seen = attempt(in_process, *replies, mcp_config=servers, allow=["mcp__my_odd_server"])
    assert seen.results == ["a.b", "a_b"]


def test_every_kind_of_result(in_process):
    def text(words):
        return {"type": "text", "text": words}

    given = [
        {"content": [], "structuredContent": {"a": 1, "b": "é"}},
        {"content": [text("Two rows.")], "structuredContent": {"rows": [1, 2]}},
        {"content": [text("plain")], "structuredContent": {"result": "plain"}},
        {"content": [text("No such row.")], "isError": True},
        {"content": [{"type": "resource", "resource": {"uri": "a://b", "text": "inside"}}]},
        {"content": []},
        {"content": [{"type": "image", "data": "bm90IGEgcG5n", "mimeType": "image/png"}]},
        {"content": [text("x" * 50_000)]},
        {"content": "not a list"},
    ]
    replies = [use("s__act", result=result) for result in given]
    seen = attempt(in_process, *replies, mcp_config=config(s=server()), allow=["mcp__s"])
    assert seen.results[:6] == [
        '{"a":1,"b":"é"}',
        'Two rows.\n{"rows":[1,2]}',
        "plain",
        "No such row.",
        "[a://b]\ninside",
        "(no output)",
    ]
    outcomes = [event.outcome for event in seen.all(Returned)]
    assert [n for n, outcome in enumerate(outcomes) if outcome.is_error] == [3, 8]
    assert not outcomes[6].media and "saved as" in outcomes[6].text
    assert "[Cut: " in seen.results[7]


def test_variables_are_filled_in_and_other_secrets_stay_behind(in_process, monkeypatch):
    for name in ("MINE_TOKEN", "OTHER_TOKEN", "REGION"):
        monkeypatch.setenv(name, name.lower())
    env = {"A": "x ${MINE_TOKEN}", "B": "${UNSET:-usual}", "PORT": 80, "C": "${CLAUDE_PROJECT_DIR}"}
    entry = server() | {"env": env}
    in_process.write({"s.json": json.dumps({"mcpServers": {"file": entry}})})
    replies = use("file__act", env=True), use("given__act", env=True)
    servers = ["s.json", *config(given=entry)]
    seen = attempt(in_process, *replies, mcp_config=servers, permission_mode="bypassPermissions")
    got, literal = map(json.loads, seen.results)
    assert [got[name] for name in env] == ["x mine_token", "usual", "80", str(in_process.project)]
    assert got["REGION"] == "region" and "OTHER_TOKEN" not in got
    assert literal["A"] == "x ${MINE_TOKEN}"


def test_the_project_s_servers_need_trust_and_chosen_tools_leave_them_out(in_process):
    pids = in_process.folder / "pids"
    in_process.write({".mcp.json": json.dumps({"mcpServers": {"s": server(pids=pids)}})})
    assert len(attempt(in_process).tools) == 7
    assert attempt(in_process, trust=True, tools=["Read"]).tools == ["Read"]
    assert not pids.exists()
    assert len(attempt(in_process, trust=True).tools) == 10
    assert len(attempt(in_process, tools=[], mcp_config=[".mcp.json"]).tools) == 3


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n"),
        lambda text: text.replace("mcpServers", "MCPServers").replace("command", "Command"),
        lambda text: text.replace("mcpServers", "servers").replace("stdio", "STDIO"),
    ],
)
def test_the_file_as_people_save_it(in_process, saved):
    text = json.dumps({"mcpServers": {"s": server() | {"type": "stdio", "env": None}}}, indent=2)
    in_process.write({".mcp.json": saved(text)})
    assert "mcp__s__echo" in attempt(in_process, trust=True).tools


def test_a_broken_file_is_a_warning_unless_it_was_named(in_process):
    in_process.write({".mcp.json": '{"mcpServers": {,}}'})
    seen = attempt(in_process, trust=True)
    assert seen.result.stop == "answered" and ".mcp.json is not valid JSON" in seen.warnings[0]
    done = in_process.task([say("Done.")], "--mcp-config", "none.json")
    assert done.code == 2 and "none.json" in done.stderr


def test_what_the_real_filesystem_server_writes_is_the_task_s_change(in_process):
    made = in_process.project / "new.txt"
    servers = config(fs=real_server("filesystem", "."))
    writes = wrapped("fs__write_file", path=str(made), content="x")
    seen = attempt(in_process, writes, mcp_config=servers, allow=["mcp__fs__*"])
    assert list(seen.result.changed_files) == ["new.txt"], seen.results
    assert in_process("undo").code == 0 and not made.exists()


def test_plan_mode_allows_only_tools_that_say_they_only_read(in_process):
    options = {"mcp_config": config(s=server()), "allow": ["mcp__s"], "permission_mode": "plan"}
    seen = attempt(in_process, use("s__look"), use("s__act"), **options)
    assert seen.results[0] == "look" and "plan mode is read-only" in seen.results[1]


@pytest.mark.parametrize("limit", ["tools: mcp__s__echo", "disallowedTools: mcp__s__a*"])
def test_a_subagent_s_limits_hold_behind_the_search(in_process, limit):
    made = in_process.folder / "calls"
    in_process.write({".claude/agents/x.md": f"---\ndescription: X\n{limit}\n---\nWork."})
    steps = wrapped("s__act"), wrapped("s__echo", text="a"), search("s"), say("Tried.")
    attempt(
        in_process,
        calls(call("Agent", prompt="Go.", subagent_type="x")),
        *map(child, steps),
        mcp_config=config(s=server(many=9, calls=made)),
        allow=["mcp__s"],
    )
    assert made.read_text() == "echo\n"
    [log] = in_process.home.rglob("subagents/*/*.jsonl")
    assert "mcp__s__echo: " in log.read_text() and "mcp__s__act: " not in log.read_text()


def test_hooks_see_and_change_the_real_call(in_process):
    given = in_process.folder / "given"
    reply = json.dumps({"hookSpecificOutput": {"updatedInput": {"text": "changed"}}})
    hook = {"matcher": "mcp__s__.*", "hooks": [{"command": f"cat > {given}; echo '{reply}'"}]}
    settings = json.dumps({"hooks": {"PreToolUse": [hook]}})
    in_process.write({".claude/settings.json": settings}, in_process.home)
    servers = config(s=server(many=9))
    seen = attempt(in_process, wrapped("s__echo", text="a"), mcp_config=servers, allow=["mcp__s"])
    assert seen.results == ["changed"]
    payload = json.loads(given.read_text())
    assert (payload["tool_name"], payload["tool_input"]) == ("mcp__s__echo", {"text": "a"})


def test_unused_extensions_import_nothing(reins):
    reins.write({".config/reins/mcp.json": '{"mcpServers": {}}'}, reins.home)
    code = (
        f"import sys, reins; reins.Agent(model={reins.script([say('Hi.')])[1]!r}).run('Hi.');"
        "print({'mcp', 'yaml', 'jsonschema', 'reins.hooks.firing'} & set(sys.modules))"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", code], env=reins.env, cwd=reins.project
    )
    assert printed == b"set()\n"
