"""Makes docs/images/view*.png, with Chromium.

Usage: python scripts/viewer_pictures.py

The short run is the recording of the embedded model that `reins demo --replay` shows. The others
are run now, with a script for a model, and their pages say so.
"""

import re
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from support.browser import chromium  # noqa: E402
from support.command import Reins  # noqa: E402
from support.script import BILL, BUGGY, FIXED, RUN_TESTS, bash, calls, edit, read, say  # noqa: E402

WIDTH = 1280
GO_TO_LAST = "sort => go(ROOT, ROOT.steps.findLastIndex(s => [s.phase, s.actor].includes(sort)))"
FALSE_CLAIM = [
    calls(bash(RUN_TESTS), text="First the failing test."),
    read("split.py"),
    calls(edit("split.py", BUGGY, "total + tip_percent / 100"), text="The tip is a percentage."),
    say("Fixed the tip. All tests pass now."),
    say("The change is right, so the test must be flaky. Done."),
]
GUARD = '    if people < 1:\n        raise ValueError("Nobody pays.")\n    return'
TRUE_CLAIM = [
    read("split.py"),
    calls(edit("split.py", BUGGY, FIXED), edit("split.py", "    return", GUARD)),
    say("The tip was not divided by 100. I also refuse a bill for nobody."),
]


def page_of(reins: Reins, log: str | Path) -> Path:
    html = reins("export", "--format", "html", "--session", log).stdout
    page = reins.folder / f"{len(html)}.html"
    temporary = rf"{re.escape(str(reins.folder))}(/reins-\w+-\w+)?"
    page.write_text(re.sub(temporary, "~", html), encoding="utf-8")
    return page


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        reins = Reins(Path(folder).resolve())
        reins.write(BILL)
        flags = ["--check", RUN_TESTS, "--check-retries=1"]
        prompt = "The bill comes out too high. Fix the tip."
        failed = reins.task(FALSE_CLAIM, *flags, prompt=prompt)
        reins.write(BILL)
        fixed = reins.task(TRUE_CLAIM, *flags, "--gate=python3 -m compileall -q .", prompt=prompt)
        compacted = reins("demo", "compaction", "--output-format=json", env={"TMPDIR": folder})
        logs = [done.json["session_file"] for done in (fixed, failed, compacted)]
        recording = ROOT / "src/reins/demos/bill/replay.jsonl"
        pictures = [
            ("view", recording, "light", "model", "#stepper", "#stepper"),
            ("view-evidence", logs[0], "light", "model", "#overview", "#changes"),
            ("view-failed", logs[1], "dark", "check", "#stepper", "#stepper"),
            ("view-compacted", logs[2], "light", "compaction", "#stepper", "#growth"),
        ]
        for name, log, scheme, sort, first, last in pictures:
            tab = browser.new_page(viewport={"width": WIDTH, "height": 820}, color_scheme=scheme)
            tab.goto(page_of(reins, log).as_uri())
            tab.evaluate(GO_TO_LAST, sort)
            top = tab.locator(first).evaluate("card => card.getBoundingClientRect().top") - 11
            bottom = tab.locator(last).evaluate("card => card.getBoundingClientRect().bottom") + 11
            clip = {"x": 0, "y": top, "width": WIDTH, "height": bottom - top}
            tab.screenshot(path=ROOT / f"docs/images/{name}.png", full_page=True, clip=clip)


if __name__ == "__main__":
    main()
