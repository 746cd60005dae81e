"""The real command at a usual size and at ten times it: CPU time and peak memory.

Usage: python benchmarks/growth.py [NAME ...]

The model is simulated, and its work is not counted. Memory is that of the largest process.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.command import BIN, Reins
from support.provider import MockProvider
from support.script import bash, calls, read, say

Figures = tuple[float, float]  # seconds, MB
# A child's peak starts at its parent's size, so a small parent does the measuring.
METER = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)
sys.exit(bool(status))
"""


def measure(
    reins: Reins, *args: object, env: dict[str, str] | None = None, piped: bytes = b""
) -> Figures:
    printed = subprocess.check_output(
        [sys.executable, "-IS", "-c", METER, BIN / "reins", *map(str, args)],
        cwd=reins.project,
        env=reins.env | (env or {}),
        input=piped,
    )
    seconds, memory = map(float, printed.split()[-2:])
    return seconds, memory


def task(reins: Reins, replies: list[dict], *flags: object, piped: bytes = b"") -> Figures:
    script = iter(replies)

    def answer(request):
        mock.requests.clear()  # they would fill the memory
        return say("NEXT: go on.") if request.purpose == "summary" else next(script)

    with MockProvider("anthropic", answer, strict=False) as mock:
        flags = (*mock.flags, "-q", "--max-turns", 10_000, *flags)
        return measure(reins, "-p", "Go on.", *flags, env=mock.env, piped=piped)


def turns(reins: Reins, n: int) -> Figures:
    return task(reins, [*(bash(f"echo {turn}") for turn in range(n)), say("Done.")])


def files(reins: Reins, n: int) -> Figures:
    """A task that changes one file, in a repository that Reins has not seen before."""
    reins.write({f"{k // 100}/{k}.txt": f"file {k}\n" * 100 for k in range(n)})
    time.sleep(1.1)  # git distrusts a file that is as new as its index
    reins.write({".gitconfig": "[gc]\nauto = 0\n"}, under=reins.home)
    reins.commit_all()
    return task(reins, [bash("echo more >> 0/0.txt"), say("Done.")])


def output(reins: Reins, megabytes: int) -> Figures:
    return task(reins, [bash(f"seq -f %099.0f {megabytes * 10_000}"), say("Done.")])


def paste(reins: Reins, megabytes: int) -> Figures:
    line = b"%07d: a line of a pasted log. It must not fail.\n"
    text = b"".join(line % k for k in range(megabytes * 19_000))
    return task(reins, [say("Done.")], piped=text)


def reads(reins: Reins, n: int) -> Figures:
    reins.write({f"{k}.txt": f"file {k}\n" for k in range(n)})
    return task(reins, [calls(*(read(f"{k}.txt") for k in range(n))), say("Done.")])


def resume(reins: Reins, megabytes: int) -> Figures:
    """One more request, in a session whose log has this size."""
    pages = range(megabytes * 20)
    reins.write({f"{k}.txt": f"{k:09} and so on, line after line.....\n" * 1_100 for k in pages})
    task(reins, [*(read(f"{k}.txt") for k in pages), say("Done.")])
    [log] = reins.home.rglob("log.jsonl")
    assert 0.9 < log.stat().st_size / 1e6 / megabytes < 1.2, log.stat().st_size
    return task(reins, [say("Done.")], "--continue")


def sessions(reins: Reins, n: int) -> Figures:
    turns(reins, 200)
    [log] = reins.home.rglob("log.jsonl")
    for k in range(n - 1):
        shutil.copytree(log.parent, log.parent.with_name(f"{k:012}"), symlinks=True)
    return measure(reins, "sessions")


CASES: dict[Callable[[Reins, int], Figures], tuple[int, str]] = {
    turns: (200, "turns of `echo N`"),
    files: (5_000, "files, one changed"),
    output: (50, "MB of command output"),
    paste: (1, "MB pasted into the prompt"),
    reads: (200, "reads in one reply"),
    resume: (5, "MB of log, resumed"),
    sessions: (100, "sessions, listed"),
}


def main() -> None:
    print("| usual size | CPU, s | MB | ten times it: CPU, s | MB |\n" + "| --- " * 5 + "|")
    for case, (usual, unit) in CASES.items():
        if case.__name__ in sys.argv[1:] or not sys.argv[1:]:
            cells = [f"{usual:,} {unit}"]
            for size in (usual, usual * 10):
                with tempfile.TemporaryDirectory() as scratch:
                    seconds, memory = case(Reins(Path(scratch)), size)
                cells += [f"{seconds:.2f}", f"{memory:.0f}"]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
