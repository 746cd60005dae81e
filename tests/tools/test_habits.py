"""Calls as models are trained to write them. The real command; the model is simulated."""

import json
import os
import re
import sys

import pytest
from support.command import read_events
from support.provider import MockProvider
from support.script import BILL, bash, call, calls, edit, read, say, write

from reins import Agent, tool

DONE = say("Done.")
TREE = {
    "src/a.py": "one\nTwo\nthree\nfour two\n",
    "src/deep/b.js": "two\n",
    "c.md": "two\n",
    "build/out.py": "two\n",
    ".gitignore": "build/\n",
}


def results(reins, *moves, flags=()):
    replies = [move if "calls" in move else calls(move) for move in moves]
    return reins.task([*replies, DONE], "--no-check", *flags).results


def grep(pattern="two", **more):
    """An option such as -n is given as _n."""
    options = {re.sub("^_", "-", name): value for name, value in more.items()}
    return call("Grep", pattern=pattern, **options)


def hook(reins, event, matcher, code):
    script = reins.folder / "hook.py"
    script.write_text(f"import json, sys\ngiven = json.load(sys.stdin)\n{code}\n")
    hooks = [{"type": "command", "command": f"{sys.executable} -IS {script}"}]
    settings = {"hooks": {event: [{"matcher": matcher, "hooks": hooks}]}}
    reins.write({".claude/settings.json": json.dumps(settings)})


def test_claude_codes_options_for_grep_and_glob(reins):
    reins.write(TREE)
    expected = [
        (grep(output_mode="files_with_matches"), "c.md\nsrc/a.py\nsrc/deep/b.js"),
        (grep(output_mode="count", type="py", _i=True), "src/a.py:2"),
        (grep("Two", _n=True, _A=1, _B=1), "1-one\nsrc/a.py:2:Two\n3-three"),
        (grep("one", _C="1", output_mode="content"), "src/a.py:1:one\n2-Two"),
        (grep("one.Two", multiline=True), "src/a.py:1:one\nsrc/a.py:2:Two"),
        (grep(offset=2, head_limit=1), "src/deep/b.js:1:two"),
        (grep("f\\w+", _o=True, glob="*.md,*.py"), "src/a.py:4:four"),
        (grep(path="src", glob="deep/*"), "src/deep/b.js:1:two"),
        (grep(path="src", glob="src/deep/*"), "src/deep/b.js:1:two"),
        (call("Glob", pattern="**/*.{py,js}"), "src/a.py\nsrc/deep/b.js"),
        (call("Glob", pattern=f"{reins.project}/src/*"), "src/a.py"),
        (call("Glob", pattern="deep/**", path="src"), "src/deep/b.js"),
        (call("Glob", pattern="build/*.py"), "build/out.py"),
        (call("Glob", pattern="missing/**"), "Nothing found."),
        (call("Glob", pattern="x" * 300 + "/*"), "Nothing found."),
        (call("Glob", pattern="**/*"), ".gitignore\nc.md\nsrc/a.py\nsrc/deep/b.js"),
    ]
    assert results(reins, *(each for each, _ in expected)) == [text for _, text in expected]


def test_links_that_a_search_passes_over_are_named(reins):
    reins.write({"store/pkg/a.py": "needle", "packages/b.py": "needle"})
    (reins.project / "packages/pkg").symlink_to("../store/pkg")
    found, again = results(
        reins, grep("needle", path="packages"), grep("needle", path="packages/pkg")
    )
    assert "not followed" in found and found.endswith("packages/pkg]")
    assert again == "packages/pkg/a.py:1:needle"


def test_another_spelling_obeys_the_tool_that_it_stands_for(reins):
    reins.write(TREE | {".claude/skills/s/SKILL.md": "---\ndescription: d\n---\nThe steps."})
    moves = call("Glob", pattern="**/*.py"), call("Skill", skill="/s"), call("Task", prompt="Hi.")
    texts = results(reins, *moves, flags=["--tools", "Bash"])
    assert all("There is no tool named" in text for text in texts)
    texts = results(
        reins, *moves, flags=["--deny", "Read(src/**)", "--deny", "Skill(s)", "--deny", "Agent"]
    )
    assert texts[0] == "Nothing found." and "ruled out by deny Skill(s)" in texts[1]
    assert "There is no tool" in texts[2]
    hook(reins, "PreToolUse", "Grep", "sys.exit(2)")
    texts = results(reins, *moves[:2], flags=["--trust"])
    assert "hook blocked" in texts[0] and "The steps." in texts[1]


def test_a_miss_in_form_works_and_anything_else_says_what_would(reins):
    reins.write({"a": "x\ny\nx\n"})
    texts = results(
        reins,
        call("read", file_path="a", offset="3", limit=1.0),
        edit("a", "x", "z", replace_all="true"),
        bash("cat a", timeout="5000", run_in_background="False", access="", description=None),
        edit("new", "", "text"),
        read("a", offset="three"),
        read("a", lines=2),
        call("Bash", command=["ls"]),
        grep(output_mode="names"),
    )
    assert texts[:4] == ["3\tx", "Edited a in 2 places.", "z\ny\nz", "Edited new in 1 place."]
    assert all("Invalid arguments" in text and " takes: " in text for text in texts[4:])
    assert "output_mode (content|count|files_with_matches)" in texts[-1]


def test_a_function_stays_strict(in_process):
    @tool
    def double(number: int) -> int:
        """Double it."""
        return number * 2

    [_, model] = in_process.script([calls(call("double", number="3")), DONE])
    [event] = read_events(Agent(model=model, tools=[double]).run("Go.").session_file, "returned")
    assert "Expected `int`, got `str`" in event["outcome"]["text"]


def test_text_that_was_seen_in_the_shell_can_be_edited(reins):
    reins.write({"a": "one\ntwo\nthree\n", "b": "one\n", "c": "one\n"})
    texts = results(
        reins,
        bash("nl a | head -2"),
        edit("a", "one\ntwo", "1\n2"),
        write("a", "lost"),
        bash("cat b"),
        write("b", "whole"),
    )
    assert texts[1].startswith("Edited") and "Read a before" in texts[2]
    assert texts[4].startswith("Wrote") and (reins.project / "a").read_text() == "1\n2\nthree\n"


@pytest.mark.parametrize("by", ["command", "hook"])
def test_the_agents_own_formatter_costs_no_second_read(reins, by):
    reins.write({"a": "x=1\ny=2\nz=3\n"})
    tidy = "sed -i 's/x=/x = /' a"
    if by == "hook":
        hook(reins, "PostToolUse", "Edit", f"import os; os.system({tidy!r})")
    between = [bash(tidy)] if by == "command" else []
    moves = read("a"), edit("a", "y=2", "y=4"), *between, edit("a", "z=3", "z=5")
    results(reins, *moves, flags=["--trust"])
    assert (reins.project / "a").read_text() == "x = 1\ny=4\nz=5\n"


def test_an_edit_quotes_nothing_of_a_file_that_may_not_be_read(reins):
    reins.write({"keys": "secret = 12345\n"})
    [text] = results(reins, edit("keys", "secret = 1", "x"), flags=["--deny", "Read(keys)"])
    assert text.startswith("Refused") and "12345" not in text


def test_nothing_that_can_write_follows_a_failed_edit(reins):
    reins.write({"a": "text"})
    reply = calls(read("a"), edit("a", "missing", "x"), bash("touch b"), write("c", ""), bash("ls"))
    texts = results(reins, reply, bash("touch d"))
    assert all("skipped, as Edit a failed" in text for text in texts[2:4]) and texts[4] == "a"
    assert sorted(os.listdir(reins.project)) == ["a", "d"]


@pytest.mark.parametrize("encoding", ["shift_jis", "cp1252"])
def test_a_file_in_another_encoding_is_said_to_be(reins, encoding):
    reins.write({"a": "price ±5°\n".encode(encoding), "b": "mark \ufffd " + "é" * 3_000})
    foreign, sound = results(reins, read("a"), read("b"))
    assert "not UTF-8" in foreign and "is not in the file" in foreign and "UTF-8" not in sound


def test_the_first_request_says_what_the_model_would_have_to_find_out(reins):
    reins.write(BILL | {".venv/pyvenv.cfg": "", ".venv/bin/python": "", ".gitignore": ".venv"})
    reins.commit_all()
    with MockProvider("anthropic", [DONE, DONE]) as mock:
        reins.task(mock)
        reins.write({"new": ""})
        reins.task(mock, "--allow-network", "--check", "true")
    first, second = (request.text for request in mock.requests)
    for fact in ("branch main, clean", "Tests: python", "no network"):
        assert fact in first and fact not in second
    assert "on PATH: .venv/bin" in first
    assert "1 uncommitted change" in second and mock.requests[0].usage["input"] <= 1_200


def test_a_job_shows_how_it_started_and_output_has_no_colours(reins):
    serve = r"printf '\033[1mhttp://localhost:1\033[0m'; sleep 60"
    moves = bash(serve, run_in_background=True), bash("printf '\\033[32mok'")
    started, plain = results(reins, *moves)
    assert started.startswith("http://localhost:1\n\nStarted") and plain == "ok"
