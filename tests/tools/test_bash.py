"""Bash: unattended, bounded, and nothing left behind."""

import os
import re
import signal
from pathlib import Path

import pytest
from support.command import wait_until
from support.sandbox import UNCONFINED, outputs, processes_of, python, run, until
from support.script import bash, read, say

from reins.workspace.environment import command_environment

both_ways = pytest.mark.parametrize("flags", [(), UNCONFINED], ids=["sandbox", "unconfined"])


def expect(reins, table, **more):
    assert dict(zip(table, outputs(reins, *table, **more), strict=True)) == table


@both_ways
def test_statuses_are_told_also_from_inside_a_pipe(reins, flags):
    hidden = "[a stage of a pipe failed: exit codes 3 | 0]"
    table = {
        "echo out; echo error >&2; exit 7": "out\nerror\n[exit code 7]",
        "true": "[no output]",
        "(exit 3) | cat": hidden,
        "(exit 3) | cat; echo $?": f"0\n{hidden}",
        "yes | head -1": "y",
        "true | false": "[exit code 1]",
        "false | true; echo ${PIPESTATUS[0]} >/dev/null; exit 2": (
            "[exit code 2]\n[a stage of a pipe failed: exit codes 1 | 0]"
        ),
        "kill -9 $$": "[exit code 137]",
        "exec echo replaced": "replaced",
        "nosuch": "bash: line 1: nosuch: command not found\n[exit code 127]",
        " ": "Refused: The command is empty.",
        "echo a\0b": "Refused: A command cannot hold a NUL character. Write it as $'\\0'.",
        f"wc -c <<'END'\n{'é' * 200_000}\nEND": "400001",
    }
    expect(reins, table, flags=flags)


def test_nothing_waits_for_a_person(reins):
    reins.commit_all()
    table = {
        "cat; read line; echo $?": "1",
        "test -t 0 || test -t 1 || (: </dev/tty) 2>/dev/null || echo none": "none",
        "git --paginate log --format=%s": "Start",
        "$EDITOR notes": "[exit code 1]",
    }
    env = {"PAGER": "less", "GIT_PAGER": "less", "EDITOR": "vi"}
    expect(reins, table, flags=UNCONFINED, env=env, input="not for the command")


def test_the_folder_carries_over_and_variables_do_not(reins):
    inner = reins.project / "a b"
    moved, kept, _, gone, back = outputs(
        reins, "mkdir 'a b'; cd 'a b'; export X=1", 'echo "$PWD$X"', "rmdir ../a*", "touch f", "pwd"
    )
    assert (moved, kept, back) == (f"[now in {inner}]", str(inner), str(reins.project))
    assert gone.endswith(f"The shell is now in {reins.project}.")
    assert not (reins.project / "f").exists()


@both_ways
def test_a_timeout_ends_all_that_the_command_started(reins, flags):
    stubborn = "trap '' TERM; sleep 911 & setsid sleep 911 & echo begun; sleep 911"
    alive = "grep -qas '^sleep.91[1]' /proc/[0-9]*/cmdline"
    late, after = outputs(reins, bash(stubborn, timeout=2000), until(f"! {alive}"), flags=flags)
    assert late.startswith("begun\n[timed out after 2 s")
    assert after == "[no output]"


@both_ways
def test_a_child_that_keeps_the_pipes_neither_holds_up_the_call_nor_outlives_reins(reins, flags):
    table = {
        "sleep 900 & echo $! >pid; (setsid sleep 900 &); echo up; exit 5": "up\n[exit code 5]",
        "kill -0 $(cat pid) && echo alive": "alive",
    }
    expect(reins, table, flags=flags)
    assert not processes_of(reins)


@both_ways
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_no_process_is_left_however_reins_ends(reins, flags, number):
    steps = [
        bash("sleep 900", run_in_background=True),
        bash("trap '' TERM HUP; (setsid sleep 900 &); touch ready; sleep 900"),
        say("Done."),
    ]
    process = reins.start("-p", "Wait.", *reins.script(steps), *flags)
    wait_until((reins.project / "ready").exists)
    assert len(processes_of(reins)) >= 4
    process.send_signal(number)
    reins.finish(process)
    wait_until(lambda: not processes_of(reins))


@both_ways
def test_a_job_writes_to_a_file_and_can_be_stopped(reins, flags):
    def file():
        [path] = reins.home.rglob("output-*.txt")
        return path

    started, _, seen, unknown, stopped, _ = outputs(
        reins,
        bash("echo serving; sleep 900 &", run_in_background=True),
        lambda: until(f"grep -q serving {file()}"),
        lambda: read(file()),
        "stop_job 7",
        "stop_job 1",
        lambda: until(f"grep -q ended {file()}"),
        flags=flags,
    )
    assert started.endswith(str(file()))
    assert seen == "1\tserving"
    assert unknown == "[there is no job '7'; the jobs are: 1]"
    assert stopped == "[job 1 is stopped]"
    assert "the job ended with exit code" in file().read_text()


def test_long_output_keeps_a_head_and_a_longer_tail_and_the_whole_in_a_file(reins):
    [text] = outputs(reins, "seq 100000")
    head, path, tail = re.split(r"\[[\d,]+ bytes of output cut; all of it is in (.*)\]\n", text)
    whole = "".join(f"{number}\n" for number in range(1, 100_001))
    assert Path(path).read_text() == whole
    assert whole.startswith(head)
    assert whole.endswith(f"\n{tail}\n")
    assert 3_000 < len(head) < len(tail) < 13_000


def test_a_flood_on_one_line_costs_neither_memory_nor_log(reins):
    def peak():
        every = [Path(f"/proc/{pid}/status").read_text() for pid in processes_of(reins)]
        [lines] = [status for status in every if f"PPid:\t{os.getpid()}\n" in status]
        peaks.append(int(lines.partition("VmHWM:")[2].split()[0]))
        return "echo next"

    peaks = []
    flood = python("import os\nfor _ in range(1500): os.write(1, b'text\\0\\xff\\xfe ok' * 10000)")
    done = run(reins, "true", peak, flood, peak)
    *_, text, after = done.results
    assert "bytes of output cut; the first 64 MB are in" in text
    assert len(text) < 17_000
    assert after == "next"
    assert peaks[1] - peaks[0] < 10_000  # KB
    assert Path(done.json["session_file"]).stat().st_size < 100_000
    [kept] = reins.home.rglob("output-*.txt")
    assert kept.stat().st_size < 65 * 2**20
    kept.unlink()


def test_python_sees_an_edit_made_in_the_same_second(reins):
    change = "printf 'x = %s\\n#%3000s' {} '' >m.py; python3 -c 'import m; print(m.x)'".format
    assert outputs(reins, "; ".join(map(change, range(4)))) == ["0\n1\n2\n3"]


@both_ways
def test_secrets_reach_a_command_only_if_settings_pass_them(reins, flags):
    reins.write({".config/reins/settings.toml": 'pass_env = ["NPM_*"]'}, under=reins.home)
    env = {"ANTHROPIC_API_KEY": "dummy", "NPM_TOKEN": "dummy", "COLOUR": "dummy"}
    expect(
        reins, {"env | grep dummy | sort": "COLOUR=dummy\nNPM_TOKEN=dummy"}, flags=flags, env=env
    )


def test_the_kind_of_terminal_is_the_users():
    assert command_environment({"TERM": "xterm"})["TERM"] == "xterm"
    assert "TERM" not in command_environment({})


def test_which_variables_look_secret():
    secret = """OPENAI_API_KEY REINS_API_KEY ANTHROPIC_AUTH_TOKEN AWS_SECRET_ACCESS_KEY GH_TOKEN
        AWS_ACCESS_KEY_ID PGPASSWORD MYSQL_PWD db_pass SENTRY_DSN ANTHROPIC_CUSTOM_HEADERS
        GOOGLE_APPLICATION_CREDENTIALS npm_config__authToken"""
    plain = """PATH HOME PWD KEYBOARD GIT_AUTHOR_NAME TOKENIZERS_PARALLELISM XAUTHORITY
        SSH_AUTH_SOCK MAX_TOKENS COMPASS_DIR"""
    given = dict.fromkeys(f"{secret} {plain}".split(), "x")
    given |= {"DATABASE_URL": "postgres://me:dummy@db/app", "REDIS_URL": "redis://db:6379/0"}
    assert set(command_environment(given)) & set(given) == {*plain.split(), "REDIS_URL"}
