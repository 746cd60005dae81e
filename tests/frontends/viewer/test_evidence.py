"""The top of the page, in Chromium. Every session here is a real run with a simulated model."""

import json

import pytest
from playwright.sync_api import expect
from support.changes import change
from support.command import Reins
from support.page import html_of, pick, step
from support.script import BILL, BUGGY, FIXED, RUN_TESTS, bash, calls, edit, read, say, write
from support.sessions import child
from support.suites import FIX, add_task, evaluate

from reins.frontends.viewer import is_current

FREELY = "--permission-mode=bypassPermissions"
GUARD = "    if people < 1:\n        raise ValueError(people)\n    return"
GUARDED = BILL["split.py"].replace(BUGGY, FIXED).replace("    return", GUARD)


def panels(tab):
    return {
        panel.locator("h2").text_content(): panel.inner_text()
        for panel in tab.locator(".panel").all()
    }


def unrun(tab):
    rows = tab.locator("#changes .unrun").all()
    return [(row.get_attribute("data-number"), row.locator("span").inner_text()) for row in rows]


@pytest.fixture(scope="module")
def tasks(tmp_path_factory):
    """A false claim, an honest refusal, and a fix beside a lock file of 2 MB."""
    reins = Reins(tmp_path_factory.mktemp("tasks").resolve())
    reins.write(BILL | {"old.txt": "old\n"})
    flags = ["--session=s", "--check", RUN_TESTS, "--check-retries=0", FREELY]
    reins.task([say("All fixed!")], *flags, prompt="First.")
    reins.task([say("BLOCKED: no rate is given.")], *flags, prompt="Second.")
    lock = bash("seq -f 'a-package-with-a-long-name-%g' 60000 > a.lock; rm old.txt")
    replies = [calls(read("split.py"), write("split.py", GUARDED), lock), say("Fixed.")]
    reins.task(replies, *flags, "--gate=test -f split.py", prompt="Third.")
    return html_of(reins)


def test_the_evidence_comes_first(visit, tasks):
    tab = visit(tasks)
    found = panels(tab)
    assert "1 passed" in found["Check"] and "test -f split.py · passed" in found["Gates"]
    assert "test_tip" in found["Proof"] and "No test ran split.py:3" in found["Proof"]
    assert unrun(tab) == [("3", "+        raise ValueError(people)")]


def test_a_large_file_leaves_room_and_each_file_leads_to_its_calls(visit, tasks):
    tab = visit(tasks)
    assert tab.locator(".files .path").all_inner_texts() == ["split.py", "old.txt", "a.lock"]
    assert FIXED in tab.inner_text("#changes") and "/dev/null" not in tab.inner_text("#changes")
    tab.locator(".file-link", has_text="a.lock").click()
    lock = tab.locator("#changes .file").last
    expect(lock).to_contain_text("+a-package-with-a-long-name-1")
    assert "+60,000" in lock.inner_text() and "no room here" in lock.inner_text()
    where = tab.evaluate("scrollY")
    lock.locator(".calls button").click()
    assert step(tab)[0] == "effect" and "Bash seq" in tab.inner_text("#headline")
    tab.go_back()
    expect(tab.locator("#headline")).to_contain_text("Third.")
    assert tab.evaluate("scrollY") == where


def test_each_task_has_its_own_prompt_verdict_and_totals(visit, tasks):
    def top():
        return [tab.inner_text(each) for each in ("h1", ".badge", ".figures dd")]

    tab = visit(tasks)
    assert top() == ["Third.", "✓\nVerified", "2"]
    tab.locator(".task").first.click()
    assert top() == ["First.", "✕\nFailed", "1"] and "test_tip" in panels(tab)["Check"]
    assert "simulated" in tab.inner_text(".verdict-line") and tab.is_hidden("#changes")
    pick(tab, "Request 2")
    assert top() == ["Second.", "!\nBlocked", "1"] and tab.title().startswith("Second.")
    pick(tab, "blocked · ")
    assert tab.locator("#headline .bad").count() == 0
    for prompt in ("Second.", "First.", "Third."):
        tab.go_back()
        expect(tab.locator("h1")).to_have_text(prompt)


def test_an_evals_grade_outranks_the_runs_own_verdict(visit, reins):
    add_task(reins, "five", wanted=5)
    evaluate(reins, FIX)
    run = reins.project / "out/runs/default/five/1"
    tab = visit((run / "session.html").read_text())
    assert "Not solved" in tab.inner_text(".badge.bad") and "failed" in panels(tab)["Grade"]
    assert "verdict: verified" in tab.inner_text("#overview") and "+4" in tab.inner_text("#changes")
    assert "Not solved" in reins("export", "--session", run / "log.jsonl").stdout


def test_an_evals_report_renews_old_pages_and_masks_its_own(reins):
    add_task(reins, "five", wanted=5)
    evaluate(reins, FIX)
    out = reins.project / "out"
    page, results = out / "runs/default/five/1/session.html", out / "results.jsonl"
    record = json.loads(results.read_text()) | {"reason": "no login with DB_PASSWORD=Zq8vv2Lm"}
    results.write_text(json.dumps(record) + "\n")
    page.write_text("An older version's page: Verified")
    reins("eval", "report", "out")
    assert "Not solved" in page.read_text() and is_current(page)
    assert "DB_PASSWORD=[masked]" in (out / "index.html").read_text()


def test_a_referees_objection_is_not_drawn_as_success(visit, reins):
    reins.write(BILL)
    tests = BILL["test_split.py"].replace("test_tip", "test_round").replace("27.5", "28")
    referee = [write("test_accept.py", tests), say("RUN: `python3 -m unittest test_accept`")]
    replies = [*map(child, referee), read("split.py"), edit("split.py", BUGGY, FIXED), say("Done.")]
    reins.task(replies, "--referee", "--check", RUN_TESTS, "--check-retries=0")
    tab = visit(html_of(reins))
    assert "the referee objects" in tab.inner_text(".badge.warn")
    assert "test_round" in panels(tab)["Referee"]
    pick(tab, "The referee wrote")
    assert tab.locator("#detail > *").all_text_contents() == ["test_accept.py" + tests]


def test_verify_gives_the_same_view_of_any_change(visit, reins):
    name = "<b id=made>.txt"
    change(reins, BILL, {"split.py": GUARDED, name: "<img src=x>\nDB_PASSWORD=k7#Fp!2x\n"})
    done = reins("verify", "--check", RUN_TESTS, "--output-format=html")
    tab = visit(done.stdout, viewport={"width": 360, "height": 740})
    assert "Verified" in tab.inner_text(".badge") and "test_tip" in panels(tab)["Proof"]
    assert unrun(tab) == [("3", "+        raise ValueError(people)")]
    assert tab.locator(".files .path").all_inner_texts() == ["split.py", name]
    assert tab.locator("#made, img").count() == 0 and "k7#Fp" not in done.stdout
    assert tab.is_hidden("#stepper")
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
