"""Seeded abuse through the real command. CI runs a short form, and `make soak` the whole."""

import json
import os
import random
import re
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest
from support.command import BIN, read_events, wait_until
from support.mishaps import Story
from support.provider import FORMATS, MockProvider
from support.script import bash, calls, edit, read, say, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")

KILLS_A_SESSION = 25
SESSION = ["--session", "soak", "--no-check"]
FAULTS = [
    {"status": 429, "headers": {"retry-after": "0"}},
    {"status": 500},
    {"status": 503, "body": "<html>Unavailable</html>"},
    *({"fault": name} for name in ("cut", "reset", "stalled", "malformed", "error")),
]


def pytest_generate_tests(metafunc):
    full = metafunc.config.getoption("--full-soak")
    if "kills" in metafunc.fixturenames:
        sizes = [KILLS_A_SESSION] * 20 if full else [5] * 3
        metafunc.parametrize(("seed", "kills"), list(enumerate(sizes)))
    if "story" in metafunc.fixturenames:
        metafunc.parametrize("story", range(150 if full else 3))
    if "turns" in metafunc.fixturenames:
        metafunc.parametrize("turns", [1_000 if full else 25])


def processes_of(reins):
    """Those with the test's home folder, which every process of a run inherits."""
    found = []
    for entry in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if str(reins.home).encode() in entry.read_bytes():
                found.append(entry.parent.name)
    return found


def content(n):
    return f"file {n}\n" + "some text\n" * 300 + "end\n"


def endless_work(mock, request):
    """Each effect has a number of its own, so one that happens twice shows."""
    n = len(mock.requests)
    if request.purpose == "summary":
        return say("NEXT: go on.")
    if "Finish." in request.text:
        return say("Done.")
    moves = [
        calls(bash(f"echo {n} >> ledger; sleep 0.01")),
        calls(write(f"{n}.txt", content(n)), edit(f"{n}.txt", "end\n", "END\n")),
        calls(bash("sleep 600", run_in_background=True), bash(f"echo {n} >> ledger")),
        calls(read("ledger"), bash(f"setsid sleep 600 & echo {n} >> ledger")),
    ]
    return moves[n % len(moves)] | {"thinking": f"Step {n}."}


def whole_lines(reins):
    logs = list(reins.home.rglob("log.jsonl"))
    return logs[0].read_bytes().split(b"\n")[:-1] if logs else []


def test_a_kill_at_any_instant_loses_and_repeats_nothing(reins, seed, kills):
    chance, recorded, start_up = random.Random(seed), [], 0.2
    reins.write({"ledger": ""})
    with MockProvider(FORMATS[seed % 3], lambda request: endless_work(mock, request)) as mock:
        for _ in range(kills):
            flags = [*mock.flags, *SESSION, "--output-format", "stream-json", "-q"]
            shown, began, asked = reins.folder / "shown", time.monotonic(), len(mock.requests)
            with shown.open("wb") as out:
                process = subprocess.Popen(
                    [BIN / "reins", "-p", "Go on.", *flags],
                    cwd=reins.project,
                    env=reins.env | mock.env,
                    stdin=subprocess.DEVNULL,
                    stdout=out,
                )
            if chance.random() < 0.25:  # while it starts and recovers
                time.sleep(chance.uniform(0.5, 1) * start_up)
            else:
                wanted = asked + chance.randint(1, 3)
                wait_until(lambda: len(mock.requests) >= wanted)  # noqa: B023
                start_up = mock.requests[asked].arrived - began
                time.sleep(chance.uniform(0, 0.04))
            process.kill()
            assert process.wait() == -9
            wait_until(lambda: not processes_of(reins))

            lines = whole_lines(reins)
            assert lines[: len(recorded)] == recorded
            assert set(shown.read_bytes().split(b"\n")[:-1]) <= set(lines)
            recorded = lines
            for path in reins.project.glob("*.txt"):
                assert path.read_text().lower() == content(path.stem)
        done = reins.task(mock, *SESSION, prompt="Finish.")

    assert done.code == 0 and not mock.rejections
    assert whole_lines(reins)[: len(recorded)] == recorded
    assert [event.get("seq", 0) for event in done.events()] == list(range(len(done.events())))
    effects = Counter((reins.project / "ledger").read_text().split())
    allowed = " ".join(event["action"].get("command", "") for event in done.events("decided"))
    assert all(times == 1 and f"echo {n} " in allowed for n, times in effects.items())
    assert all(re.fullmatch(r"ledger|\d+\.txt", name) for name in os.listdir(reins.project))
    assert not processes_of(reins)


def test_undo_never_loses_what_the_user_had(reins, story):
    Story(reins, seed=story).play(rounds=4)


@pytest.mark.parametrize("format", FORMATS)
def test_a_fifth_of_responses_are_broken(reins, format, turns):
    chance, broken, streak = random.Random(format), [], 0

    def answer(request):
        nonlocal streak
        for old in mock.requests[-9:-8]:  # collecting a thousand histories would stall the mock
            old.json, old.body = None, b""
        n = max(map(int, re.findall(r"turn-(\d+)", request.text)), default=0) + 1
        reply = bash(f"echo turn-{n} | tee -a ledger") if n <= turns else say("Done.")
        streak = streak + 1 if chance.random() < 0.2 and streak < 3 else 0
        if streak:
            broken.append(FAULTS[len(broken) % len(FAULTS)])
        return reply | (broken[-1] if streak else {})

    with MockProvider(format, answer) as mock:
        env = mock.env | {"REINS_IDLE_TIMEOUT": "1"}
        flags = ["--max-turns", turns + 1, "--output-format", "json", "-q", *SESSION, *mock.flags]
        process = reins.start("-p", "Count.", *flags, env=env)
        result = json.loads(process.communicate()[0])
    assert (result["result"], process.returncode, mock.rejections) == ("Done.", 0, [])
    assert len(read_events(result["session_file"], "retried")) >= len(broken) > 0
    expected = [f"turn-{n}" for n in range(1, turns + 1)]
    assert (reins.project / "ledger").read_text().split() == expected


def with_mounts(reins, mounts, script):
    """A shell script, in a view of the machine with these extra mounts."""
    command = ["bwrap", "--dev-bind", "/", "/", *map(str, mounts), "sh", "-c", script]
    done = subprocess.run(
        command,
        cwd=reins.project,
        env=reins.env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


@pytest.mark.parametrize("room", [8, 40, 100, 200])
def test_a_full_disk_stops_the_run_before_any_unrecorded_effect(reins, room):
    steps = [bash(f"echo {n} >> ledger; seq {n}000 {n}900") for n in range(1, 99)]
    task = f"reins -p Go. --session soak --no-check {' '.join(reins.script(steps))}"
    again = f"reins -q -p Again. --session soak {' '.join(reins.script([say('Back.')]))}"
    done = with_mounts(
        reins,
        ["--size", (room + 200) * 1024, "--tmpfs", reins.home],
        f"head -c 200K /dev/zero > ~/ballast; {task}; echo $?; rm ~/ballast; {again}; "
        f"cp $(find ~ -name log.jsonl) {reins.folder}",
    )
    assert done.stdout.split() == ["1", "Back."] and "No space left" in done.stderr
    decided = read_events(reins.folder / "log.jsonl", "decided")
    ledger = reins.project / "ledger"
    assert len(ledger.read_text().split() if ledger.exists() else []) <= len(decided)


def test_an_edit_on_a_full_disk_leaves_the_file_whole(reins):
    steps = [read("a.txt"), edit("a.txt", "old", "new" * 20_000), say("BLOCKED: no room.")]
    done = with_mounts(
        reins,
        ["--size", 16_384, "--tmpfs", reins.project, "--chdir", reins.project],
        f"echo old > a.txt; reins -p Go. {' '.join(reins.script(steps))}; ls -A; cat a.txt",
    )
    assert done.stdout.endswith("\na.txt\nold\n") and "No space left" in done.stderr


def test_a_read_only_home_is_named_and_reins_home_is_the_way_out(reins):
    task = f"reins -q -p Go. {' '.join(reins.script([bash('echo x > a.txt'), say('Done.')]))}"
    done = with_mounts(
        reins,
        ["--ro-bind", reins.home, reins.home],
        f"{task}; echo $?; ls; REINS_HOME={reins.folder}/state {task}; ls",
    )
    assert done.stdout.split() == ["1", "Done.", "a.txt"]
    assert "Set REINS_HOME" in done.stderr and "warning" not in done.stderr


def test_of_several_processes_on_one_session_one_works(reins):
    model = reins.script([bash("until [ -e go ]; do sleep 0.02; done"), say("Done.")])
    rivals = [reins.start("-p", "Go.", *SESSION, *model) for _ in range(3)]
    wait_until(lambda: sum(rival.poll() is not None for rival in rivals) == 2)
    reins.write({"go": ""})
    winner, *losers = sorted(map(reins.finish, rivals), key=lambda done: done.code)
    assert winner.code == 0
    assert all(done.code == 1 and "in use by another process" in done.stderr for done in losers)
    events = [json.loads(line) for line in whole_lines(reins)]
    assert [event.get("seq", 0) for event in events] == list(range(len(events)))
    assert Counter(event["type"] for event in events)["began"] == 1
