"""Whatever the text, the parsers do not crash, and allow nothing that they cannot read."""

import subprocess
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st
from support.policy import judge, reading, rule, writing

from reins.core.errors import UsageError
from reins.core.shell.parse import MAX_LENGTH, parse

MARKS = [*" \n\t;&|()<>{}[]'\"`$\\#*=!~-", "&&", "$(", "${", "<<", "EOF", "\r", " ", " ", "; "]
WORDS = ["echo", "echo a", "true", "a", "mark", "mark a", "if", "then", "fi", "bash -c ", "time "]
pieces = st.lists(st.sampled_from(MARKS + WORDS * 2), max_size=12).map("".join)
commands = pieces | st.text(max_size=30) | pieces.map("echo {}".format)
specifiers = st.lists(st.sampled_from([*"*?[]\\/!~.a -:()\n\0^", "**", "domain:"]), max_size=8)
tools = st.sampled_from(["Read", "Edit", "Bash", "WebFetch", "Agent", "mcp__a", "*"])
rules = st.builds("{}({})".format, tools, specifiers.map("".join)) | st.text(max_size=20)


@settings(max_examples=600)
@given(commands)
def test_what_cannot_be_parsed_is_allowed_by_no_rule(command):
    decision = judge(command, allow=["Bash", "Bash(*)", "Edit"], deny=["Bash(rm *)", "Read(.env)"])
    if not parse(command, "/w", "/h").parsed:
        assert decision.effect != "allow"
        assert not decision.suggestion


@settings(max_examples=600)
@given(pieces.map("echo {}".format))
def test_bash_runs_nothing_else_in_a_command_that_passed_as_harmless(tmp_path_factory, command):
    if judge(command).effect == "allow":
        folder = tmp_path_factory.mktemp("bash")
        script = "mark() { : > marked; }; command_not_found_handle() { mark; }\n" + command
        env = {"HOME": str(folder), "PATH": "/usr/bin:/bin"}
        run = ["bash", "-c", script]
        subprocess.run(run, cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True)
        assert not list(folder.iterdir())


@settings(max_examples=400)
@given(rules, st.sampled_from(["allow", "ask", "deny"]))
def test_a_rule_is_refused_with_a_message_or_can_be_used(text, effect):
    with suppress(UsageError):
        assert rule(effect, text).text == text.strip()
        for action in (reading("/w/a/b"), writing("/w/a"), "make a"):
            assert judge(action, **{effect: [text]}).rule


def test_commands_past_the_limits_are_not_allowed():
    for command in ("echo " + "a" * MAX_LENGTH, "echo " + "$(echo " * 2000 + ")" * 2000):
        assert judge(command, allow=["Bash"]).effect == "ask"
