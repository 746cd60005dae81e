"""Lines that were written for Claude Code, with only the program's name changed."""

import json
import os
import shlex
import signal

import pytest
from anthropic.lib.streaming._messages import accumulate_event
from support.provider import MockProvider
from support.script import bash, call, calls, read, say, write
from support.sessions import agent_with

from reins.core.errors import UsageError
from reins.core.events import Noted, every
from reins.core.options import Options
from reins.frontends import claude_flags
from reins.frontends.cli import main, parse
from reins.settings import load_settings
from reins.settings.claude_code import TABLE
from reins.tools.mcp.sources import find_servers

ID = "11111111-2222-4333-8444-555555555555"
SCHEMA = json.dumps({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]})
TRIES = [write("a", ""), bash("touch b"), bash("echo > c"), say("Done.")]
OVERLOADED = {"status": 529, "error": {"type": "overloaded_error", "message": "Overloaded"}}
PIXEL = "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"
STREAMS = ("--input-format", "stream-json", "--output-format", "claude-stream-json")


def user(content):
    return json.dumps({"type": "user", "message": {"role": "user", "content": content}}) + "\n"


def lines(done, kind=None):
    parsed = map(json.loads, done.stdout.splitlines())
    return [line for line in parsed if kind in (None, line["type"])]


def made(reins):
    return "".join(sorted(name for name in os.listdir(reins.project) if len(name) == 1))


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            "-p go --allowedTools 'Bash(git log:*),Read' 'Bash(a, b (c) d) Edit' --max-turns 3",
            {"allowed_tools": ["Bash(git log:*)", "Read", "Bash(a, b (c) d)", "Edit"]},
        ),
        (
            "-p --allowed-tools=Read --allowed-tools mcp__x -- go",
            {"allowed_tools": ["Read", "mcp__x"]},
        ),
        ("-p go --allowedTools ''", {"allowed_tools": []}),
        (
            "--print --model opus --dangerously-skip-permissions --verbose go",
            {"permission_mode": "bypassPermissions"},
        ),
        (
            "-p go --dangerously-skip-permissions --permission-mode acceptEdits",
            {"permission_mode": "bypassPermissions"},
        ),
        ("-p go --permission-mode auto", {"permission_mode": "sandbox"}),
        ("-p go --tools ''", {"tools": []}),
        ("-p go --tools default", {"tools": None}),
        ("-p go --tools Read,Glob,WebSearch,NotebookEdit", {"tools": ["Read", "Grep"]}),
        ("-p go --fork-session", {"fork": False}),
        ("-p go -c --fork-session", {"fork": True}),
        ("-p go --fallback-model sonnet,haiku", {"fallback_model": ["sonnet", "haiku"]}),
        ("-p go --setting-sources ''", {"setting_sources": []}),
        ("-p go -n nightly --betas a b --no-chrome", {}),
    ],
)
def test_how_a_line_is_read(line, expected):
    args = vars(parse(shlex.split(line)))
    assert args["prompt"] == ["go"]
    assert {key: args[key] for key in expected} == expected


@pytest.mark.parametrize(
    ("line", "told"),
    [
        ("--tools Read,Glob,WebSearch", ["Grep does the work of Glob", "no built-in WebSearch."]),
        (
            "--debug --max-thinking-tokens=9 --debug",
            ["`--debug` (--verbose shows every request), `--max-th"],
        ),
        ("--add-dir /usr /tmp", ["--add-dir takes one value"]),
        ("--include-partial-messages", ["has no effect without"]),
        ("--output-format stream-json --verbose", ["use --output-format claude-stream-json"]),
        ("--output-format stream-json --bare", ["use --output-format claude-stream-json"]),
        ("--output-format stream-json --allow Read", []),
        ("--output-format claude-stream-json --verbose", []),
    ],
)
def test_what_takes_no_effect_is_named_once(line, told):
    notices = parse(["-p", "go", *shlex.split(line)]).notices
    assert len(notices) == len(told)
    assert all(part in notice for part, notice in zip(told, notices, strict=True))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("-p --allowedTools Read 'Fix the test'", "Put the prompt before that flag"),
        ("-p go --disallowedTools 'Bash(rm'", "cannot read the rule"),
        ("-p go --session-id ../../x", "takes a UUID"),
        (f"-p go --session-id {ID} -c", "add --fork"),
        ("-p go --settings '{\"a\": '", "not valid JSON"),
        ("-p go --settings none.json", "no settings file"),
        ("-p go --setting-sources all", "takes user, project and local"),
        ("-p go --system-prompt-file none.md", "cannot read none.md"),
        ('-p go --json-schema \'{"type": "objekt"}\'', "wrong at $.type"),
        ("-p go --json-schema '[]'", "must be a JSON object"),
        ("-p go --tools Nope", "no tool 'Nope'"),
        ("-p go --agent nobody", "no agent 'nobody'"),
        ("-p go --restricted", "Reins has no --restricted"),
        ("-p go --from-next-year", "unrecognized arguments"),
        ("go --input-format stream-json", "add -p"),
    ],
)
def test_a_wrong_line_is_a_usage_error(in_process, capsys, monkeypatch, line, cause):
    monkeypatch.setattr("reins.frontends.headless.piped_text", lambda wait: "")
    assert main(shlex.split(line)) == 2
    assert cause in capsys.readouterr().err


def test_the_table_and_the_parser_agree():
    names = TABLE["flag"]
    assert set(names.advice) <= {*claude_flags.UNUSED, *claude_flags.REFUSED}
    assert not set(names.work) & set(claude_flags.UNUSED)
    for flag in names.work:
        try:
            parse([flag])
        except UsageError as error:
            assert "expected" in str(error)  # a value, so the flag itself is known
    for flag in claude_flags.REFUSED:
        with pytest.raises(UsageError, match="Reins has no"):
            parse([flag])


@pytest.mark.parametrize(
    ("flags", "files"),
    [
        (["--allowedTools", "Read,Glob,Grep,WebSearch,View"], ""),
        (["--allowedTools", "Bash(touch *) Write"], "ab"),
        (["--allowedTools", "Edit"], ""),
        (["--allowedTools", "Bash"], "bc"),
        (["--disallowedTools", "WebFetch"], ""),
        (["--dangerously-skip-permissions", "--disallowedTools", "Bash"], "a"),
        (
            [
                "--allowedTools",
                "Read",
                "--settings",
                '{"permissions": {"allow": ["Bash(touch *)"]}}',
            ],
            "b",
        ),
    ],
)
def test_only_what_is_listed_is_allowed(reins, flags, files):
    reins.task(TRIES, *flags)
    assert made(reins) == files


def test_a_list_binds_a_resumed_session_and_keeps_commands_in_the_sandbox(reins):
    first = reins.task([say("Hi.")], "--dangerously-skip-permissions", "--session-id", ID.upper())
    assert first.json["session_id"] == ID
    leave = bash("touch d", access="full")
    flags = ["--resume", ID, "--fork-session", "--session-id", ID.replace("1", "a")]
    done = reins.task(
        [write("a", ""), bash("touch b"), leave, say("Done.")],
        *flags,
        "--allowedTools",
        "Bash",
    )
    assert (made(reins), done.json["session_id"]) == ("b", ID.replace("1", "a"))
    assert len(done.events("began")) == 2 and len(first.events("began")) == 1
    again = reins.task([say("Hi.")], "--session-id", ID)
    assert again.code == 2 and "exists already" in again.stderr


def test_settings_from_a_file_need_no_trust_and_sources_can_be_left_out(reins):
    hook = {"hooks": [{"type": "command", "command": "touch h"}]}
    reins.write({"ci": "\ufeff" + json.dumps({"hooks": {"SessionStart": [hook]}})})
    reins.write({".claude/settings.json": '{"permissions": {"allow": ["Bash"]}}'}, reins.home)
    reins.task(TRIES, "--settings", "ci", "--setting-sources", "project", "--allowedTools", "Read")
    assert made(reins) == "h"


def test_system_prompts_and_a_bare_run(reins):
    hook = {"hooks": [{"type": "command", "command": "touch h"}]}
    reins.write(
        {
            "CLAUDE.md": "MEMORY",
            "sub/CLAUDE.md": "MEMORY",
            "sub/x.txt": "",
            ".claude/skills/s/SKILL.md": "---\ndescription: MEMORY\n---\n",
            ".claude/settings.json": json.dumps({"hooks": {"SessionStart": [hook]}}),
            ".mcp.json": json.dumps({"mcpServers": {"s": {"command": "touch", "args": ["m"]}}}),
            "more.md": "\ufeffBe brief.",
        }
    )
    replies = [
        read("sub/x.txt"),
        calls(call("Agent", prompt="Look.", description="Look")),
        say("Seen.") | {"purpose": "subagent"},
        say("Done."),
        say("Again."),
    ]
    with MockProvider("anthropic", replies) as mock:
        flags = ["--system-prompt", "You review.", "--append-system-prompt-file", "more.md"]
        assert reins.task(mock, "--bare", "--trust", *flags).code == 0
        assert made(reins) == "" and not any("MEMORY" in each.text for each in mock.requests)
        reins.task(mock, "-c", "--append-system-prompt", "Be kind.")
    first, last = (each.json["system"][0]["text"] for each in (mock.requests[0], mock.requests[-1]))
    assert first == "You review.\n\nBe brief."
    assert last.startswith("You are Reins") and last.endswith("\n\nBe kind.")


def test_an_agents_file_binds_the_whole_session(reins):
    text = "---\ndescription: Reviews\ntools: Read, Glob\n---\nYou review."
    reins.write({".claude/agents/critic.md": text})
    done = reins.task(TRIES, "--agent", "critic", "--dangerously-skip-permissions")
    [brief] = done.events("briefed")
    assert (brief["system"], [tool["name"] for tool in brief["tools"]]) == (
        "You review.",
        ["Read", "Grep"],
    )
    assert made(reins) == ""


def test_an_inline_server_gets_its_variables(reins):
    server = {"command": "touch", "args": ["${NAME}"]}
    reins.write({".mcp.json": json.dumps({"other": {"command": "touch", "args": ["o"]}})})
    flags = ["--mcp-config", json.dumps({"mcpServers": {"s": server}}), "--strict-mcp-config"]
    reins.task([say("Done.")], *flags, "--trust", env={"NAME": "m"})
    assert made(reins) == "m"


def test_an_answer_is_asked_for_again_until_it_fits_the_schema(reins):
    done = reins.task(
        [say("Seven."), say('{"n": "7"}'), say('```json\n{"n": 7}\n```')], "--json-schema", SCHEMA
    )
    assert (done.code, done.json["structured_output"], done.json["result"]) == (
        0,
        {"n": 7},
        '{"n":7}',
    )
    assert "at $.n, '7' is not of type 'integer'" in done.events("noted")[-1]["text"]
    done = reins.task([say("{}")] * 4, "--json-schema", SCHEMA)
    assert (done.code, done.json["structured_output"]) == (1, None)


def test_a_schema_fetches_nothing(reins):
    with MockProvider("anthropic", []) as mock:
        done = reins.task([say("{}")], "--json-schema", json.dumps({"$ref": mock.base_url}))
    assert done.code == 1 and "does not hold" in done.json["result"] and not mock.requests


def test_a_fallback_model_lasts_one_task_and_is_not_for_rate_limits(reins):
    gone = {"status": 404, "error": {"type": "not_found_error", "message": "model"}}
    limited = {"status": 429, "error": {"type": "rate_limit_error", "message": "Slow down"}}
    with MockProvider("anthropic", [*[OVERLOADED] * 6, gone, say("One."), *[limited] * 6]) as mock:
        flags = [*STREAMS, *mock.flags, "--fallback-model", "opus,haiku"]
        done = reins(
            "-p", *flags, input=user("a") + user("b"), env=mock.env | {"REINS_RETRY_DELAY": "0.001"}
        )
    models = [request.json["model"].split("-")[1] for request in mock.requests]
    assert models == [*["sonnet"] * 6, "opus", "haiku", *["sonnet"] * 6]
    assert [line["is_error"] for line in lines(done, "result")] == [False, True]
    assert "is unavailable, so this task goes on with" in done.stderr and done.code == 1


def test_message_lines(reins):
    replies = [calls(bash("echo hi"), text="Looking."), say("One."), say("Two.")]
    source = {"type": "base64", "media_type": "image/gif", "data": PIXEL}
    second = user([{"type": "text", "text": "And this?"}, {"type": "image", "source": source}])
    flags = [*STREAMS, "--replay-user-messages", "--include-partial-messages"]
    with MockProvider("anthropic", replies) as mock:
        given = "\ufeff" + user("Go.").replace("\n", "\r\n\n") + second
        done = reins("-p", *flags, *mock.flags, input=given, env=mock.env)
    assert done.code == 0 and not mock.rejections and PIXEL in mock.requests[-1].text
    whole = [line for line in lines(done) if line["type"] != "stream_event"]
    assert " ".join(line["type"] for line in whole) == (
        "user system assistant assistant user assistant result user system assistant result"
    )
    assert len({line["session_id"] for line in lines(done)}) == 1
    [use], [result] = whole[3]["message"]["content"], whole[4]["message"]["content"]
    assert (use["input"], result["tool_use_id"]) == ({"command": "echo hi"}, use["id"])
    assert result["content"].strip() == "hi" and "Bash" in whole[1]["tools"]

    rebuilt, message, buffers = [], None, {}  # by the vendor's own code, from the streamed pieces
    for line in lines(done, "stream_event"):
        message = accumulate_event(event=line["event"], current_snapshot=message, json_bufs=buffers)
        if line["event"]["type"] == "message_stop":
            rebuilt.append(message)
            message = None
    assert [each.content[0].text for each in rebuilt] == ["Looking.", "One.", "Two."]
    assert rebuilt[0].content[1].input == use["input"]


def test_a_bad_line_ends_the_input_where_it_stands(reins):
    done = reins(
        "-p", *STREAMS, *reins.script([say("One.")]), input=user("a") + "Hello\n" + user("b")
    )
    assert done.code == 2 and "Line 2 of the input is no message" in done.stderr
    assert [line["is_error"] for line in lines(done, "result")] == [False, True]


def test_an_open_pipe_can_interrupt_go_on_and_leave_no_session(reins):
    model = reins.script([bash("sleep 100"), say("Two.")])
    process = reins.start("-p", *STREAMS, *model, "--no-session-persistence", stdin=-1)

    def send(text, until):
        process.stdin.write(text.encode())
        process.stdin.flush()
        return next(line for line in map(json.loads, process.stdout) if line["type"] == until)

    send(user("a"), "assistant")
    request = {"type": "control_request", "request_id": "1", "request": {"subtype": "interrupt"}}
    assert send(json.dumps(request) + "\n", "result")["stop"] == "interrupted"
    assert send(user("b"), "result")["result"] == "Two."
    process.send_signal(signal.SIGTERM)
    assert process.wait(60) == 130
    reins.finish(process)
    assert not list(reins.home.rglob("*.jsonl"))


def test_a_path_after_write_allows_nothing(reins):
    replies = [write("a", ""), write("b", ""), say("Done."), say("Done.")]
    done = reins.task(replies, "--allowedTools", "Write(a)", "Edit(b)")
    assert made(reins) == "b" and "Write Edit(a)." in done.stderr


@pytest.mark.parametrize("source", ["user", "project", "local"])
def test_setting_sources_choose_servers_and_instructions_too(in_process, source):
    def servers(name):
        return {"mcpServers": {name: {"command": "never-started"}}}

    state = servers("user") | {"projects": {str(in_process.project): servers("local")}}
    files = {".claude.json": json.dumps(state), ".claude/CLAUDE.md": "user"}
    in_process.write(files | {".claude/commands/user.md": "Go."}, in_process.home)
    files = {
        "CLAUDE.md": "project",
        "CLAUDE.local.md": "local",
        ".claude/commands/project.md": "Go",
    }
    in_process.write(files | {".mcp.json": json.dumps(servers("project"))})
    flags = Options(setting_sources=[source])
    settings = load_settings(in_process.project, True, flags=flags)
    found = find_servers(in_process.project, settings, [], flags)
    assert [entry.name for entry in found.entries] == [source]
    with agent_with(
        in_process, [say("Done.")], setting_sources=[source], strict_mcp_config=True
    ) as agent:
        assert set(agent.commands()) & {"user", "project"} == {source} - {"local"}
        agent.run("Go.")
        told = [note.text for note in every(Noted, agent.events) if note.topic == "instructions"]
    assert [text.split()[-1] for text in told] == [source]
