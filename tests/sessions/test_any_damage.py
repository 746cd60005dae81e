"""A seeded fuzz of the log reader: whatever happens to the lines, the session goes on."""

import random
import re

import pytest
from support.provider import FORMATS, MockProvider
from support.script import call, calls, say

from reins import Agent

ROUNDS = 40


def look_up(word: str) -> str:
    """Say what a word means."""
    return f"{word} is a word"


def drop(lines, at, rng):
    del lines[at : at + rng.choice([1, 1, 2, 5])]


def double(lines, at, rng):
    to = rng.choice([at, rng.randrange(len(lines) + 1)])
    lines[to:to] = lines[at : at + rng.choice([1, 1, 4])]


def swap(lines, at, rng):
    lines[at - 1], lines[at] = lines[at], lines[at - 1]


def garble(lines, at, rng):
    line = bytearray(lines[at])
    line[rng.randrange(len(line))] = rng.choice(b'\0\n\xff"')
    lines[at] = bytes(line)


def renumber(lines, at, rng):
    number = rng.choice(list(re.finditer(rb"(?<=:)\d+", lines[at])) or [None])
    if number:
        other = rng.choice([b"0", b"1", b"-1", b"7", b"99999"])
        lines[at] = lines[at][: number.start()] + other + lines[at][number.end() :]


def converse(mock, prompt, **options):
    with Agent(model=mock.model, base_url=mock.base_url, tools=[look_up], **options) as agent:
        return agent.run(prompt)


@pytest.mark.parametrize("wire", FORMATS)
def test_after_any_damage_the_strict_mock_accepts_the_next_request(in_process, monkeypatch, wire):
    asking = [
        calls(call("look_up", word="one"), call("look_up", word="two"), text="Looking."),
        calls(call("look_up", word="three")),
        say("They are words."),
    ]
    script = [reply | {"thinking": "Hm."} for reply in asking * 2]
    with MockProvider(wire, [*script, say("Again.") | {"repeat": True}]) as mock:
        for name, value in mock.env.items():
            monkeypatch.setenv(name, value)
        converse(mock, "What are these?")
        log = in_process.folder / converse(mock, "And these?", resume=True).session_file
        whole = log.read_bytes().splitlines()
        for seed in range(ROUNDS):
            rng, lines = random.Random(f"{wire} {seed}"), list(whole)
            for damage in rng.choices([drop, double, swap, garble, renumber], k=rng.randint(1, 3)):
                damage(lines, rng.randrange(len(lines)), rng)
            log.write_bytes(b"\n".join(lines) + b"\n")
            for _ in range(2):  # what the first resume appends must not upset the second
                result = converse(mock, "Go on.", resume=log.parent.name)
                assert (result.text, mock.rejections) == ("Again.", []), f"seed {seed}"


def test_a_log_that_was_edited_by_hand_goes_on_without_its_signed_thinking(reins):
    with MockProvider("anthropic", [say("Noted.") | {"thinking": "Hm.", "repeat": True}]) as mock:
        log = reins.folder / reins.task(mock, prompt="The word is swordfish.").json["session_file"]
        log.write_bytes(log.read_bytes().replace(b"swordfish", b"[removed]"))
        done, later = reins.task(mock, "--continue"), reins.task(mock, "--continue")
    assert (done.code, later.code, len(mock.rejections)) == (0, 0, 1)
    assert "refused the model's earlier thinking" in done.stderr


def test_lost_and_copied_lines_are_named_once(reins):
    log = reins.folder / reins.task([say("Hi.")]).json["session_file"]
    lines = log.read_bytes().splitlines(keepends=True)
    log.write_bytes(b"".join([*lines[:4], *lines[5:], lines[-2]]))
    first, second = (reins.task([say("Hi.")], "--continue") for _ in range(2))
    assert f"damaged at line 5, {len(lines)}." in first.stderr
    assert "damaged" not in second.stderr
