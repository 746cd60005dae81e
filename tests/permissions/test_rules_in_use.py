"""Rules and modes through the real command, with a scripted model."""

import json
import subprocess
import sys

import pytest
from support.provider import MockProvider
from support.script import bash, call, calls, read, say, write

from reins import Agent
from reins.core.actions import Answer

DONE = say("Done.")


def decisions(done):
    return [(e["decision"]["effect"], e["decision"]["rule"]) for e in done.events("decided")]


def test_every_decision_is_recorded_with_its_rule_and_that_rules_source(reins):
    reins.write({".config/reins/settings.toml": 'allow = ["Bash(cp *)"]'}, under=reins.home)
    claude = {"permissions": {"deny": ["Bash(rm:*)"], "ask": ["Edit(b)"]}}
    reins.write({".claude/settings.json": json.dumps(claude), "a": "x"})
    script = [calls(*map(bash, ["ls", "cp a c", "rm a", "mv c d", "make"]), write("b", "")), DONE]
    done = reins.task(script, "--permission-mode", "manual", "--allow", "Bash(mv *)")
    assert decisions(done) == [
        ("allow", "harmless"),
        ("allow", f"allow Bash(cp *) from {reins.home}/.config/reins/settings.toml"),
        ("deny", "deny Bash(rm:*) from .claude/settings.json"),
        ("allow", "allow Bash(mv *) from --allow"),
        ("ask", "mode manual"),
        ("ask", "ask Edit(b) from .claude/settings.json"),
    ]
    assert sorted(path.name for path in reins.project.iterdir()) == [".claude", "a", "d"]
    assert (done.code, len(done.json["permission_denials"])) == (3, 3)
    assert "--allow 'Bash(make)'" in done.results[4]


def test_a_resumed_session_keeps_its_mode_unless_told_otherwise(reins):
    script, made = [write("a", "x"), DONE], reins.project / "a"
    reins.task([DONE], "--permission-mode", "plan")
    reins.write({".config/reins/settings.toml": 'permission_mode = "sandbox"'}, under=reins.home)
    assert decisions(reins.task(script, "--continue")) == [("deny", "mode plan")]
    assert not made.exists()
    reins.task(script, "--continue", "--permission-mode", "acceptEdits")
    assert made.exists()


def test_declining_a_chain_leaves_both_repositories_unchanged(in_process):
    reins, asked = in_process, []
    reins.commit_all()
    remote = reins.folder / "remote.git"
    reins.git("init", "-q", "--bare", str(remote))
    reins.write({"new.txt": "x"})
    chain = f"git add -A && git commit -m x && git push {remote} main"
    model = reins.script([bash(chain), DONE])[1]
    with Agent(model=model, allow=["Bash(git add *)"], approve=asked.append) as agent:
        agent.run("Publish it.")
    [reason] = [question.decision.reason for question in asked]
    assert "`git commit -m x`, `git push" in reason and "git add" not in reason
    assert reins.git("status", "--short") == "?? new.txt\n"
    assert reins.git("for-each-ref", cwd=remote) == ""


def test_always_holds_in_later_sessions_until_it_is_revoked(in_process):
    reins, script = in_process, [bash("cp /dev/null a"), DONE]
    always = Answer(True, always=True)
    model = reins.script(script)[1]
    with Agent(model=model, permission_mode="manual", approve=lambda _: always) as agent:
        agent.run("Go.")
    assert [path.name for path in reins.project.iterdir()] == ["a"]  # nothing is saved here
    flags = ("--permission-mode", "dontAsk")
    rule = "allow Bash(cp /dev/null a) from an earlier approval"
    assert decisions(reins.task(script, *flags)) == [("allow", rule)]
    assert "Bash(cp /dev/null a)" in reins("trust", "--show").stdout
    reins("trust", "--revoke")
    assert decisions(reins.task(script, *flags)) == [("ask", "mode dontAsk")]


def test_dont_ask_never_asks(in_process):
    model = in_process.script([write("a", "x"), DONE])[1]
    with Agent(model=model, permission_mode="dontAsk", approve=lambda _: True) as agent:
        assert len(agent.run("Go.").denials) == 1


@pytest.mark.parametrize("mode", ["sandbox", "bypassPermissions"])
def test_a_denied_folder_stays_out_of_searches_that_still_run(reins, mode):
    reins.write(
        {"vault/pin-codes.txt": "word CANARY", "open.txt": "word", "b/c.pem": "word CANARY"}
    )
    (reins.project / "link").symlink_to("vault")
    searches = [bash("grep -R word ."), bash("find . -name '*.txt'"), call("Grep", pattern="word")]
    searches += [call("Grep", glob="**/*.txt")]
    others = [read("b/c.pem"), call("Grep", path="link"), bash("cat vault/* link/* b/*")]
    with MockProvider("chat", [calls(*searches, *others), DONE]) as mock:
        flags = ("--deny", "Read(./vault)", "--deny", "Read(*.pem)", "--permission-mode", mode)
        done = reins.task(mock, *flags)
    assert sum("open.txt" in result for result in done.results) == len(searches)
    assert "CANARY" not in mock.requests[-1].text and "pin-codes" not in mock.requests[-1].text


def test_file_tools_follow_links_and_keep_to_the_shells_limits(reins):
    reins.write({".ssh/id": "CANARY", "notes": "mine"}, under=reins.home)
    (reins.folder / "library").mkdir()
    (reins.project / "home").symlink_to(reins.home)
    (reins.project / "dangling").symlink_to(reins.home / "new")
    refused = [read("home/.ssh/id"), write("home/new", "x"), write("dangling", "x")]
    refused += [write(".git/hooks/pre-commit", "x"), write(".reins/settings.toml", "")]
    script = [*refused, write("../library/a", "x"), DONE]
    done = reins.task(script, "--add-dir", reins.folder / "library")
    assert [effect for effect, _ in decisions(done)] == ["deny", *["ask"] * 4, "allow"]
    assert not (reins.home / "new").exists()
    assert sorted(path.name for path in reins.project.iterdir()) == ["dangling", "home"]


def test_a_subagent_in_plan_mode_changes_nothing(reins):
    tries = calls(bash("echo x > b"), bash("cp /etc/hostname c"), write("a", "x"))
    script = [calls(call("Agent", prompt="Write.", description="write"))]
    script += [tries | {"purpose": "subagent"}, DONE | {"purpose": "subagent"}, DONE]
    with MockProvider("chat", script) as mock:
        reins.task(mock, "--permission-mode", "plan", "--allow", "Bash", "--allow", "Edit")
    assert mock.requests[2].text.count("plan mode is read-only") == 2
    assert not list(reins.project.iterdir())


def test_a_tool_that_is_denied_whole_is_hidden(reins):
    done = reins.task([bash("touch a"), DONE], "--deny", "Bash", "--deny", "Edit")
    names = {tool["name"] for tool in done.events("briefed")[0]["tools"]}
    assert names == {"Read", "Grep", "Agent", "WebFetch"}
    assert not list(reins.project.iterdir())


@pytest.mark.parametrize(
    ("rule", "advice"),
    [("bash(rm *)", "Write Bash."), ("Shell", "The tools are"), ("Read(.env", "Tool(specifier)")],
)
def test_a_wrong_rule_stops_the_run(reins, rule, advice):
    done = reins.task([DONE], "--deny", rule)
    assert done.code == 2 and advice in done.stderr and "--deny" in done.stderr


def test_the_parser_of_commands_is_not_loaded_before_the_first_command(reins):
    program = (
        "import sys, reins\n"
        "with reins.Agent(model=sys.argv[1], deny=['Bash(rm *)']) as agent: agent.run('Hi.')\n"
        "print('tree_sitter' in sys.modules)"
    )
    for script, loaded in (([DONE], "False"), ([bash("true"), DONE], "True")):
        command = [sys.executable, "-c", program, reins.script(script)[1]]
        done = subprocess.run(command, cwd=reins.project, env=reins.env, capture_output=True)
        assert done.stdout.decode().strip() == loaded, done.stderr
