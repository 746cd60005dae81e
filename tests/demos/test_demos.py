"""The demos' plumbing, with scripted replies. What the real model makes of them is a benchmark."""

import re
import shutil

import pytest
from support.command import BIN, read_events
from support.provider import FORMATS, MockProvider
from support.script import bash, edit, read, say

from reins import demos

# For each demo: the file with the bug, and the change that fixes it.
FIXES = {
    "bill": ("bill.py", "total * tip_percent", "total * tip_percent / 100"),
    "basket": ("basket.js", "item.price", "item.price * item.quantity"),
    "result": ("result.txt", "5", "4"),
}


def demo(reins, *args, **env):
    return reins("demo", *args, "--output-format=json", env={"TMPDIR": str(reins.folder), **env})


def free_loop(name):
    path, old, new = FIXES[name]
    return [
        bash(demos.load(demos.find(name)).check),
        read(path),
        edit(path, old, new),
        say("Done."),
    ]


@pytest.mark.parametrize("name", FIXES)
def test_guided_mode_finds_the_one_file_to_change(reins, name):
    path, old, new = FIXES[name]
    fixed = (demos.find(name) / "project" / path).read_text().replace(old, new)
    script = reins.script([say(f"Corrected {path}:\n```\n{fixed}```")])
    done = demo(reins, name, "--guided", *script)
    assert (done.code, done.json["verdict"], done.json["changed_files"]) == (0, "verified", [path])
    (request,) = done.events("requested")
    assert request["sampling"]["grammar"].count("```") == 2
    assert fixed.strip() != old and f"\n{fixed}" not in request["prompt"]["messages"][0]["text"]


@pytest.mark.parametrize("wire", FORMATS)
def test_the_bill_through_each_wire_format(reins, wire):
    with MockProvider(wire, free_loop("bill")) as mock:
        done = demo(reins, *mock.flags, **mock.env)
    assert (done.code, done.json["verdict"], mock.rejections) == (0, "verified", [])
    assert "275.0 != 27.5" in done.results[0]


def test_a_demo_needs_no_sandbox(reins):
    for program in ("sh", "bash", "cat", "git"):
        (reins.home / program).symlink_to(shutil.which(program))
    done = demo(reins, "result", *reins.script(free_loop("result")), PATH=f"{BIN}:{reins.home}")
    assert (done.code, done.json["verdict"], done.json["permission_denials"]) == (0, "verified", [])


def test_the_replay_is_labelled_and_is_of_a_real_verified_run(reins):
    done = reins("demo", "--replay")
    assert done.code == 0 and done.stdout.startswith("REPLAY")
    assert "verified)" in done.stdout and not list(reins.home.iterdir())
    recording = demos.find("bill") / "replay.jsonl"
    assert {event["model"] for event in read_events(recording, "requested")} == {"local"}
    assert not re.search(r"/(tmp|home|root|usr|var)/", recording.read_text())
    shown = read_events(recording, "requested")[0]["prompt"]["messages"][0]["text"]
    assert (recording.parent / "project/bill.py").read_text() in shown


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["bil"], "Choose from: basket, bill"),
        (["result", "--replay"], "no recording"),
        (["-C", "/"], "Leave out -C"),
        (["--model", "local/none.gguf"], "local"),
    ],
)
def test_what_cannot_run_says_why_and_leaves_nothing(reins, args, message):
    done = reins("demo", *args, env={"TMPDIR": str(reins.project)})
    assert done.code == 2 and message in done.stderr
    assert not list(reins.project.iterdir())


def test_every_demo_is_listed(reins):
    listed = [line.split()[0] for line in reins("demo", "--list").stdout.splitlines()]
    assert set(FIXES) <= set(listed)
