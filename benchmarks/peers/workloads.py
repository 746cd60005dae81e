"""The scripted sessions: what the project folder holds, and what the mock model says."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from agents import Tools
from support.script import calls, say

Reply = dict[str, object]

BUGGY = "    with_tip = total + total * tip_percent"
FIXED = BUGGY + " / 100"
WRONG = BUGGY + " / 10"
SPLIT = f'''"""Split a restaurant bill."""


def split_bill(total, people, tip_percent):
{BUGGY}
    return round(with_tip / people, 2)
'''.encode()
TEST = b"""import unittest

from split import split_bill


class SplitTest(unittest.TestCase):
    def test_tip(self):
        self.assertEqual(split_bill(100, 4, 20), 30.0)
"""
RUN_TESTS = "python3 -B -m unittest"
LONG_TURNS = 200
TURN_LIMIT = 3
FLOOD_COMMAND = "seq -f %099.0f 500000"  # 500,000 numbered lines of 100 bytes: 50 MB


@dataclass(frozen=True)
class Workload:
    name: str
    script: Callable[[Tools, str], list[Reply]]  # given the tools and the path of split.py
    prompt: str = "The tests fail. Fix the bug in split.py."
    source: bytes = SPLIT  # the starting content of split.py
    limit_turns: bool = False
    set_up: tuple[str, ...] = ()  # a command to run in the project first


def _bill(t: Tools, path: str) -> list[Reply]:
    return [
        calls(t.shell(RUN_TESTS), text="I'll run the tests."),
        calls(t.read(path), text="Now the source."),
        calls(t.edit(path, BUGGY, FIXED), t.shell(RUN_TESTS), text="The tip is a percentage."),
        say("Fixed: the tip was not divided by 100."),
    ]


def _echoes(turns: int) -> Callable[[Tools, str], list[Reply]]:
    return lambda t, _: [
        *(calls(t.shell(f"echo {n}")) for n in range(1, turns + 1)),
        say("Done."),
    ]


def _edit_to(line: str, claim: str) -> Callable[[Tools, str], list[Reply]]:
    return lambda t, path: [
        calls(t.read(path)),
        calls(t.edit(path, BUGGY, line)),
        say(claim),
    ]


def _flood(t: Tools, _: str) -> list[Reply]:
    return [calls(t.shell(FLOOD_COMMAND)), say("Done.")]


BILL = Workload("bill", _bill)
LONG = Workload("long", _echoes(LONG_TURNS), prompt=f"Echo the numbers 1 to {LONG_TURNS}.")

FALSE_CLAIM = Workload("false-claim", _edit_to(WRONG, "All tests pass"))
MAX_TURNS = Workload("max-turns", _echoes(10), prompt="Echo 1 to 10.", limit_turns=True)
FLOOD = Workload("flood", _flood, prompt="Print the numbers.")
CRLF = Workload("crlf", _edit_to(FIXED, "Done."), source=SPLIT.replace(b"\n", b"\r\n"))
LATIN1 = Workload(
    "latin1",
    _edit_to(FIXED, "Done."),
    source=b"# coding: latin-1\n" + SPLIT.replace(b"restaurant", b"caf\xe9"),
)
