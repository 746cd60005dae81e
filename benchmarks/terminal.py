"""How soon the prompt is ready, how soon Esc takes hold, and the memory of a long session.

Usage: python benchmarks/terminal.py [start] [esc] [memory]

The real command runs on a pseudo-terminal, against the tests' mock of the Anthropic API (a
simulated model). Times end when an emulator shows the result. Exits 1 if a target is missed.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.command import Reins
from support.provider import MockProvider
from support.script import bash, say
from support.terminal import ESC, Terminal

RUNS, TURNS = 15, 200
MAX_START, MAX_ESC = 0.5, 0.1  # seconds
MAX_MEMORY, MAX_GROWTH = 120, 0.1  # MB, and MB a turn over the second half
SUMMARY = {"purpose": "summary", "repeat": True, "text": "NEXT: go on."}


@contextmanager
def project() -> Iterator[Reins]:
    with tempfile.TemporaryDirectory() as folder:
        reins = Reins(Path(folder).resolve())
        reins.env["PYTHONPYCACHEPREFIX"] = f"{folder}/bytecode"  # as after an installation
        yield reins


def report(name: str, seconds: list[float], target: float) -> bool:
    median = statistics.median(seconds)
    print(f"{name}: median {median * 1e3:.0f} ms, worst {max(seconds) * 1e3:.0f} ms of {RUNS}")
    return median < target


def start() -> bool:
    seconds = []
    with project() as reins, MockProvider("anthropic", []) as mock:
        for _ in range(RUNS + 1):
            began = time.monotonic()
            with Terminal(reins, *mock.flags, env=mock.env) as terminal:
                terminal.ready()
                terminal.type("x")
                seconds.append(time.monotonic() - began)
    return report("launch to the echo of a first key", seconds[1:], MAX_START)


def esc() -> bool:
    met = True
    for name, reply, sign in (
        ("a stream", {"fault": "endless"}, "and on"),
        ("a command", bash("echo tick$((1 + 1)); sleep 60"), "tick2"),
    ):
        seconds = []
        with (
            project() as reins,
            MockProvider("anthropic", [{**reply, "repeat": True}]) as mock,
            Terminal(reins, *mock.flags, env=mock.env) as terminal,
        ):
            for number in range(1, RUNS + 1):
                terminal.ready()
                before = " ".join(terminal.text.split()).count(sign)
                terminal.send("Go.")
                terminal.see(sign, before + 1)
                began = time.monotonic()
                terminal.press(ESC)
                terminal.see("Interrupted.", number)
                seconds.append(time.monotonic() - began)
        met &= report(f'Esc in {name} to "Interrupted."', seconds, MAX_ESC)
    return met


def resident(pid: int) -> float:
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) / 1024


def memory() -> bool:
    replies = [SUMMARY]
    for turn in range(TURNS):
        first = 1_000_000 + turn * 2_000  # 2,000 lines of 8 bytes
        replies += [bash(f"seq -f %.0f {first} {first + 1_999}"), say(f"Turn **{turn}** is done.")]
    sizes = []
    with project() as reins, MockProvider("anthropic", [*replies, say("Resumed.")]) as mock:
        with Terminal(reins, *mock.flags, env=mock.env) as terminal:
            for turn in range(TURNS):
                terminal.do(f"Count, {turn}.", f"Turn {turn} is done.")
                sizes.append(resident(terminal.process.pid))
                terminal.screen.scrollback.clear()
                mock.requests.clear()
        with Terminal(reins, "--continue", *mock.flags, env=mock.env) as terminal:
            terminal.see(f"Turn {TURNS - 1} is done.")
            terminal.do("Still there?", "Resumed.")
    half = TURNS // 2
    growth = (sizes[-1] - sizes[half - 1]) / half
    marks = ", ".join(f"{sizes[n - 1]:.0f} MB at turn {n}" for n in (1, 50, half, 150, TURNS))
    print(f"resident: {marks}; {growth * 1024:.0f} KB a turn in the second half; it resumed")
    return max(sizes) < MAX_MEMORY and growth < MAX_GROWTH and not mock.rejections


if __name__ == "__main__":
    parts: dict[str, Callable[[], bool]] = {"start": start, "esc": esc, "memory": memory}
    results = [parts[name]() for name in sys.argv[1:] or parts]
    sys.exit(0 if all(results) else 1)
