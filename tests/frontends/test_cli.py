"""Arguments, piped input and errors before a task starts."""

import json
import os
import subprocess

import pytest
from support.command import BIN
from support.script import bash, say

from reins.core.errors import UsageError
from reins.frontends.cli import parse


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        (["--max-turns", "0"], "--max-turns must be at least 1"),
        (["--max-turns", "many"], "invalid int value"),
        (["--max-time", "nan"], "--max-time must be more than 0"),
        (["--tools", "Bash,Fly"], "There is no tool 'Fly'"),
        (["--permission-mode", "yolo"], "There is no mode 'yolo'"),
        (["-C", "nowhere"], "There is no folder nowhere"),
        (["--add-dir", "~no-such-user/x"], "There is no folder"),
        (["--check", "true", "--no-check"], "contradict"),
        (["--resume", "nothing"], "There is no session 'nothing'"),
        (["--continue"], "There is no session in"),
        (["--model", "acme/x"], "acme"),
        (["--model", "script/missing.json"], "Cannot read the script"),
        (["--frobnicate"], "unrecognized arguments"),
        (
            ["--model", "chat/x", "--base-url", "http://127.0.0.1:9/v1", "--max-budget-usd", "1"],
            "price",
        ),
    ],
)
def test_a_usage_error_names_its_cause_and_still_gives_json(reins, flags, told):
    done = reins.task([say("Hi.")], *flags)
    assert done.code == 2
    assert told in done.stderr
    assert (done.json["is_error"], done.json["stop"]) == (True, "error")
    assert "No sessions" in reins("sessions").stdout


def test_with_no_key_nothing_is_downloaded_and_the_choices_are_named(reins):
    done = reins("-p", "Hello.")
    assert done.code == 2
    assert "ANTHROPIC_API_KEY" in done.stderr
    assert "--model local" in done.stderr
    assert not (reins.home / ".cache").exists()


@pytest.mark.parametrize("piped", [b"one\ntwo\n", b"\xef\xbb\xbfone\r\ntwo\r\n"])
def test_piped_input_is_added_to_the_prompt(reins, piped):
    done = reins.task([say("Hi.")], prompt="Explain:", input=piped)
    assert done.events("said")[0]["message"]["text"] == "Explain:\n\none\ntwo"


def test_a_silent_pipe_is_passed_over_with_a_warning(reins):
    process = reins.start("-p", "Hello.", *reins.script([say("Hi.")]), stdin=subprocess.PIPE)
    assert process.wait(60) == 0
    assert "silent for 3 s" in reins.finish(process).stderr


def test_a_dash_takes_the_whole_prompt_from_the_pipe(reins):
    done = reins.task([say("Hi.")], prompt="-", input="From the pipe.\n")
    assert done.events("said")[0]["message"]["text"] == "From the pipe."


def test_a_prompt_past_the_limit_is_refused(reins):
    (reins.folder / "huge").write_text("x" * 10_000_100)
    with (reins.folder / "huge").open() as huge:
        done = reins.finish(reins.start("-p", "-", *reins.script([]), stdin=huge))
    assert done.code == 2
    assert "longer than 10,000,000" in done.stderr


@pytest.mark.parametrize("more", [[], ["--verbose"]])
def test_escape_sequences_stay_text_in_the_trace(reins, more):
    script = reins.script([bash(r"printf '\033]52;c;eA==\a\033[2J'"), say("Done.")])
    done = reins("-p", "Go.", *script, *more)
    assert "\x1b" not in done.stderr
    assert r"\x1b[2J" in done.stderr


def test_quiet_prints_only_the_answer(reins):
    done = reins("-p", "Go.", "-q", *reins.script([bash("echo 1"), say("Done.")]))
    assert (done.stdout, done.stderr) == ("Done.\n", "")


def test_a_plain_run_imports_no_heavy_library(reins):
    command = [BIN / "python", "-X", "importtime", "-m", "reins", "-p", "Hi."]
    done = subprocess.run(
        [*command, *reins.script([say("Hi.")])],
        cwd=reins.project,
        env=reins.env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    imported = {
        line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.split("\n")
    }
    assert "msgspec" in imported
    heavy = {"rich", "prompt_toolkit", "mcp", "yaml", "pypdf", "bs4", "numpy", "tomlkit", "httpx2"}
    assert not imported & heavy


@pytest.mark.parametrize(
    ("argv", "prompt"),
    [
        (["-p", "undo"], ["undo"]),
        (["--", "undo"], ["undo"]),
        (["undo the rename"], ["undo the rename"]),
        (["-p", "-q", "--", "--verbose", "is broken"], ["--verbose", "is broken"]),
        (["Fix", "--max-turns", "3", "it", "-p"], ["Fix", "it"]),
        (["--resume", "-p", "Go on."], ["Go on."]),
        (["-p", "--resume", "3f9a", "Go on."], ["Go on."]),
    ],
)
def test_a_prompt_is_found_wherever_it_stands(argv, prompt):
    assert parse(argv).prompt == prompt


@pytest.mark.parametrize(
    "line", ["show --session x -C d", "--session x -C d show", "-Cd show --session=x"]
)
def test_a_commands_flags_may_come_before_it(line):
    args = parse(line.split())
    assert (args.main.__module__, args.session, args.cwd) == (
        "reins.frontends.commands.show",
        "x",
        "d",
    )


def test_a_prompt_that_was_taken_for_something_else_is_explained(reins):
    with pytest.raises(UsageError, match="Quote a prompt that starts with `show`"):
        parse(["show", "me", "the", "code"])
    assert "--resume took 'Go on.' as its session" in reins("-p", "--resume", "Go on.").stderr
    assert "exit codes:" in reins("help").stdout


@pytest.mark.parametrize(
    ("before", "after", "code", "stdout", "told"),
    [
        ("", ">&-", 0, "", "answered"),
        ("", "--output-format json >&- <&-", 0, "", "answered"),
        ("", "2>&-", 0, "Olé.\n", ""),
        ("", "2</dev/null", 0, "Olé.\n", ""),  # open, but every write fails, as on a full disk
        ("", "--output-format stream-json 1</dev/null", 1, "", "answered"),
        ("PYTHONIOENCODING=ascii", "", 0, "Ol?.\n", "answered"),
        ("rmdir $PWD;", "", 2, "", "The current folder was deleted"),
    ],
)
def test_odd_surroundings_cause_no_crash(reins, before, after, code, stdout, told):
    line = f"{before} reins -p Go {' '.join(reins.script([say('Olé.')]))} {after}"
    done = subprocess.run(
        ["bash", "-c", line],
        cwd=reins.project,
        env=reins.env,
        input="",
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (code, stdout)
    assert told in done.stderr and "Traceback" not in done.stderr


@pytest.mark.skipif(os.uname().sysname != "Linux", reason="needs Linux")
def test_bytes_that_are_not_utf8_in_arguments_and_folders(reins):
    odd = os.fsdecode(b"caf\xe9")
    (reins.project / odd).mkdir()
    assert "is not UTF-8" in reins.task([say("Hi.")], "-C", odd).json["result"]
    where = {"env": {"REINS_HOME": str(reins.home / odd)}}
    assert reins.task([say("Hi.")], "--session", odd, prompt=odd, **where).code == 0
    assert (
        reins.task([say("Hi.")], "--resume", odd, "--fork", "--session", odd * 2, **where).json[
            "result"
        ]
        == "Hi."
    )
    assert len(json.loads(reins("sessions", "--output-format", "json", **where).stdout)) == 2
