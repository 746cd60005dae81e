"""The durable log: continuing, forking, damage and locks."""

import json
import resource
import stat
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.command import read_events, wait_until
from support.provider import MockProvider
from support.script import bash, say

from reins.core.events import FORMAT, Opened, Warned
from reins.sessions.log import Log


def go_on(reins, *flags, wire="anthropic"):
    """Resume against the strict mock. Returns the run and the request as text."""
    with MockProvider(wire, [say("Again.")]) as mock:
        done = reins.task(mock, *flags, prompt="Go on.")
    assert (done.code, mock.rejections) == (0, []), done.stderr
    return done, json.dumps(json.loads(mock.requests[0].body), ensure_ascii=False)


def test_names_continue_resume_and_fork(reins):
    first = reins.task([say("apple")], "--session", "fruit", prompt="First").json
    other = reins.task([say("brick")], prompt="Second").json
    assert go_on(reins, "--continue")[0].json["session_id"] == other["session_id"]
    named, sent = go_on(reins, "--session", "fruit")
    assert named.json["session_id"] == first["session_id"]
    assert "apple" in sent
    assert "brick" not in sent

    before = Path(other["session_file"]).read_bytes()
    fork, sent = go_on(reins, "--resume", other["session_id"][:6], "--fork")
    assert fork.json["session_id"] != other["session_id"]
    assert "brick" in sent
    assert Path(other["session_file"]).read_bytes() == before

    listing = reins("sessions").stdout.splitlines()
    assert [line[:12] for line in listing] == [
        run["session_id"] for run in (fork.json, first, other)
    ]
    assert listing[1].endswith("[fruit] First")


def test_a_resume_keeps_the_prompt_and_the_tools(reins):
    reins.task([say("Hi.")], "--tools", "Read")
    done, sent = go_on(reins, "--continue")
    assert len(done.events("briefed")) == 1
    assert [tool["name"] for tool in json.loads(sent)["tools"]] == ["Read"]


def test_a_resume_goes_to_the_same_server(reins):
    with MockProvider("chat", [say("One."), say("Two.")]) as mock:
        reins.task(mock)
        again = reins("-p", "Go on.", "--continue")
    assert (again.code, again.stdout) == (0, "Two.\n")


def test_state_is_private_and_outside_the_project(reins):
    log = Path(reins.task([say("Hi.")]).json["session_file"])
    assert stat.S_IMODE(log.stat().st_mode) == 0o600
    assert stat.S_IMODE((reins.home / ".local/state/reins").stat().st_mode) == 0o700
    assert not list(reins.project.iterdir())
    inside = reins.task([say("Hi.")], env={"REINS_HOME": str(reins.project / "state")})
    assert inside.code == 2
    assert "inside the project" in inside.stderr


@pytest.mark.parametrize("wire", ["anthropic", "responses", "chat"])
def test_a_call_cut_by_a_kill_is_answered_and_not_run_again(reins, wire):
    process = reins.start("-p", "Go.", *reins.script([bash("echo ran >> count; sleep 100")]))
    wait_until((reins.project / "count").exists)
    assert "in use by another process" in reins.task([say("Hi.")], "--continue").stderr
    process.kill()
    process.communicate()
    _, sent = go_on(reins, "--continue", wire=wire)
    assert "interrupted; effects unknown" in sent
    assert (reins.project / "count").read_text() == "ran\n"


@pytest.mark.parametrize(
    "damage",
    [
        lambda lines, n: [*lines[:n], b"\0" * 300 + lines[n], *lines[n + 1 :]],
        lambda lines, n: [*lines[:n], lines[n][:20] + b"\xff", *lines[n + 1 :]],
        lambda lines, n: [b"?", *lines[1:]],
    ],
    ids=["zeros", "garbled", "first line"],
)
def test_damage_loses_nothing_else(reins, damage):
    script = [bash("echo before"), bash("echo middle"), bash("echo after"), say("Done.")]
    with MockProvider("anthropic", [step | {"thinking": "Hm."} for step in script]) as mock:
        log = Path(reins.task(mock).json["session_file"])
    lines = log.read_bytes().split(b"\n")
    middle = next(n for n, line in enumerate(lines) if b"echo middle" in line)
    log.write_bytes(b"\n".join(damage(lines, middle)))
    done, sent = go_on(reins, "--continue")
    assert "damaged at line" in done.stderr
    assert "echo before" in sent
    assert "echo after" in sent


def test_line_separators_in_output_survive_a_resume(reins):
    reins.task([bash(r"printf 'a\u2028b\u2029c'"), say("Done.")])
    done, sent = go_on(reins, "--continue")
    assert "a\u2028b\u2029c" in sent
    assert "warning" not in done.stderr


def test_a_log_from_a_newer_release_is_left_alone(reins):
    log = Path(reins.task([say("Hi.")]).json["session_file"])
    log.write_bytes(newer := log.read_bytes().replace(b'"format":1', b'"format":99', 1))
    assert "newer Reins" in reins.task([say("Hi.")], "--continue").stderr
    assert log.read_bytes() == newer


def test_with_no_room_for_the_log_nothing_runs(reins):
    log = Path(reins.task([say("Hi.")]).json["session_file"])
    size = log.stat().st_size + 2_000
    script = reins.script([bash("touch effect # " + "x" * 3_000), say("Done.")])

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    flags = ["--continue", "--output-format", "json"]
    env = {"PYTHONDONTWRITEBYTECODE": "1"}
    done = reins.finish(reins.start("-p", "Go.", *flags, *script, preexec_fn=limit, env=env))
    assert (done.code, done.json["stop"]) == (1, "error")
    assert "Cannot write the session log" in done.json["result"]
    assert not (reins.project / "effect").exists()
    assert read_events(log)
    go_on(reins, "--continue")


@settings(max_examples=60)
@given(texts=st.lists(st.text(st.characters()), min_size=1, max_size=5), cut=st.integers(0, 400))
def test_a_log_torn_at_any_byte_keeps_every_whole_line(tmp_path_factory, texts, cut):
    log = Log.create(tmp_path_factory.mktemp("log"), Opened(FORMAT, "id", "/", "0"))
    for text in texts:
        log.append(Warned(text))
    log.close()
    whole = log.path.read_bytes()
    log.path.write_bytes(whole[:cut])
    reopened = Log(log.folder)
    reopened.append(Warned("next"))
    reopened.close()
    again = Log(log.folder)
    again.close()
    assert again.events[:-1] == log.events[: whole[: cut + 1].count(b"\n")]
    assert (again.events[-1].text, again.damaged) == ("next", [])
