"""How long the page of a long session takes to open, and how large it is.

Usage: python benchmarks/viewer.py [LOG]

Without a LOG, one is recorded first, which takes a minute or two: long_run.py's script (a simulated
model) works for 1,000 requests through the real tools and the tests' mock of the Anthropic API.
Exits 1 unless Chromium shows the page within a second.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from long_run import make_project, make_script
from support.browser import chromium
from support.provider import MockProvider

from reins import Agent
from reins.core.events import Requested, every
from reins.core.spend import spent
from reins.sessions.log import read_log

REQUESTS, REPEATS = 1_000, 5
# Milliseconds since the tab began to load, once what has changed is on the screen.
PAINTED = (
    "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"
)


def record(scratch: Path) -> Path:
    root = scratch / "project"
    with MockProvider("anthropic", make_script(root, make_project(root), REQUESTS)) as mock:
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        os.environ.clear()  # no key, proxy or setting of the user's takes part
        os.environ["REINS_MANAGED_SETTINGS"] = os.devnull
        os.environ.update(mock.env, PATH=path, HOME=str(scratch))
        with Agent(
            model=mock.model,
            base_url=mock.base_url,
            cwd=root,
            permission_mode="bypassPermissions",
            no_check=True,
            max_turns=2 * REQUESTS,
        ) as agent:
            result = agent.run("Review these packages.")
    if result.stop != "answered":
        sys.exit(f"The run did not finish: {result.text}")
    return Path(str(result.session_file))


def export(log: Path, page: Path) -> float:
    command = [sys.executable, "-m", "reins", "export", "--format", "html", "--session", str(log)]
    started = time.perf_counter()
    with page.open("wb") as file:
        subprocess.run(command, stdout=file, check=True)
    return time.perf_counter() - started


def browse(page: Path) -> tuple[float, float]:
    """The median seconds until the page is painted, and for a step to the next request."""
    opening, stepping = [], []
    with chromium() as browser:
        for _ in range(REPEATS):
            tab = browser.new_page(viewport={"width": 1440, "height": 900})
            tab.goto(page.as_uri())
            opening.append(tab.evaluate(PAINTED) / 1000)
            tab.evaluate("stepBy(Infinity)")
            before = tab.evaluate(PAINTED)
            stepping.append(
                (tab.evaluate(f"stepBy(-1, true), stepBy(-1, true), {PAINTED}") - before) / 1000
            )
            tab.close()
    return statistics.median(opening), statistics.median(stepping)


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder).resolve()
        log, page = Path(sys.argv[1]) if sys.argv[1:] else record(scratch), scratch / "page.html"
        writing = statistics.median(export(log, page) for _ in range(REPEATS))
        opening, stepping = browse(page)
        events, _ = read_log(log)
        print(f"requests              {len(every(Requested, events)):,}")
        print(f"tokens read in all    {spent(events).usage.input:,}")
        print(f"log                   {log.stat().st_size / 1e6:.1f} MB")
        print(f"page                  {page.stat().st_size / 1e6:.1f} MB")
    print(f"writing the page      {writing:.2f} s")
    print(f"opening it            {opening:.2f} s (the target is at most 1 s)")
    print(f"going back a request  {stepping:.2f} s")
    return int(opening > 1)


if __name__ == "__main__":
    sys.exit(main())
