"""The page, driven in Chromium. Every session here is a real run with a simulated model."""

import json
import math
import re
import shlex
from pathlib import Path

import pytest
from playwright.sync_api import expect
from support.command import Reins, read_events
from support.page import html_of, items, pick, step
from support.provider import MockProvider
from support.script import BILL, BUGGY, FIXED, RUN_TESTS, bash, call, calls, edit, read, say

MARKUP = '</script><img src=x onerror="document.title=1"><b id=made>$data \x1b[2J\u202e'
KEY = "sk-ant-" + "a1B2" * 8


@pytest.fixture(scope="module")
def fixed(tmp_path_factory):
    """A fix with a subagent and a refusal, on a provider that caches and then drops its cache."""
    reins = Reins(tmp_path_factory.mktemp("fixed").resolve())
    reins.write(BILL | {"notes.txt": "The needle is in the tip.\n"})
    replies = [
        read("split.py"),
        calls(call("Agent", prompt="Read the notes.", subagent_type="Explore")),
        read("notes.txt") | {"purpose": "subagent"},
        say("It is about the tip.") | {"purpose": "subagent"},
        calls(bash("rm split.py"), edit("split.py", BUGGY, FIXED)),
        say("Fixed the tip.") | {"usage": {"input": 2_000}},
    ]
    flags = ["--check", RUN_TESTS, "--deny", "Bash(rm *)", "--permission-mode=bypassPermissions"]
    with MockProvider("anthropic", replies) as mock:
        done = reins.task(mock, *flags, prompt="Fix the tip.")
    assert done.json["verdict"] == "verified", done.stderr
    return html_of(reins), done, [r for r in mock.requests if r.purpose == "turn"]


def test_the_top_says_whether_it_worked(visit, fixed):
    html, done, _ = fixed
    tab = visit(html)
    top = tab.locator("#overview")
    text = top.inner_text()
    for words in ("Verified", "stopped: answered", "Fix the tip.", "Fixed the tip.", "1 passed"):
        assert words in text
    assert FIXED in tab.inner_text("#changes .added")
    figures = dict(zip(*(top.locator(tag).all_inner_texts() for tag in ("dt", "dd")), strict=True))
    assert figures["requests"] == "6"
    assert figures["tokens read"] == f"{done.json['tokens_read']:,}"
    assert float(figures["cost"][1:]) == pytest.approx(done.json["total_cost_usd"], abs=0.005)


def test_the_arrow_keys_walk_a_turn_and_the_diagram_follows(visit, fixed):
    tab = visit(fixed[0])
    seen = [step(tab)]
    for _ in range(5):
        tab.keyboard.press("ArrowRight")
        seen.append(step(tab))
    assert seen == [
        ("", "user", "harness"),
        ("request", "harness", "model"),
        ("proposal", "model", "harness"),
        ("decision", "harness", "harness"),
        ("effect", "harness", "tools"),
        ("result", "tools", "harness"),
    ]
    assert BUGGY in tab.inner_text("#detail")
    tab.keyboard.press("Shift+ArrowRight")
    tab.keyboard.press("Shift+ArrowRight")
    assert "Request 3" in tab.inner_text("#headline")
    tab.keyboard.press("ArrowRight")
    tab.keyboard.press("ArrowRight")
    assert re.search(r"denied: .*Bash\(rm \*\)", tab.inner_text("#headline"))
    tab.keyboard.press("ArrowRight")
    assert step(tab) == ("result", "harness", "harness")  # a refusal reaches no tool
    tab.press("#list", "End")
    tab.keyboard.press("ArrowLeft")
    assert step(tab) == ("check", "harness", "tools")
    tab.reload()
    assert step(tab) == ("check", "harness", "tools")


def test_what_the_model_read_is_marked_new_cached_or_stale(visit, fixed):
    html, _, requests = fixed
    tab = visit(html)
    pick(tab, "Request 2")
    marks = items(tab)
    assert (marks["system prompt"], marks["user: Fix the tip."]) == ("cached", "cached")
    assert marks["Read split.py"] == "new"
    usage = requests[1].usage
    assert f"{usage['input']:,}" in tab.inner_text("#gauge b")
    sizes = [int(re.sub(r"\D", "", size)) for size in tab.locator(".size").all_inner_texts()]
    assert sum(sizes) == pytest.approx(usage["input"], abs=len(sizes))
    pick(tab, "Request 4")
    assert items(tab)["Read split.py"] == "stale"


def test_the_exact_request_and_reply_are_one_click_away(visit, fixed):
    html, _, requests = fixed
    tab = visit(html)
    for received in requests:
        tab.keyboard.press("Shift+ArrowRight")
        tab.click("#show-request")
        tab.check("#indent")
        assert json.loads(tab.text_content("#exact-text")) == received.json
        tab.uncheck("#indent")
        assert tab.text_content("#exact-text") == received.text
        tab.keyboard.press("Escape")
    tab.click("#show-reply")
    assert json.loads(tab.text_content("#exact-text"))["text"] == "Fixed the tip."


def test_the_chart_leads_to_a_request_and_names_a_lost_cache(visit, fixed):
    html, done, _ = fixed
    tab = visit(html)
    assert {"cache hit", "running cost", "total tokens read"} < set(
        tab.locator("#legend li").all_inner_texts()
    )
    [loss] = tab.locator("#losses li").all_inner_texts()
    assert loss.startswith("Request 4") and "Nothing differed" in loss
    tab.click("#chart", position={"x": 1100, "y": 100})
    assert "Request 4" in tab.inner_text("#headline")
    assert f"So far in the session: {done.json['tokens_read']:,} read" in tab.inner_text("#readout")


def test_a_subagent_opens_as_a_run_of_its_own_and_search_reaches_it(visit, fixed):
    tab = visit(fixed[0])
    tab.get_by_role("option").filter(has_text="fresh context").click()
    tab.get_by_text("Open its run").click()
    assert "subagent Explore" in tab.inner_text("#crumbs")
    assert tab.inner_text("h1") == "Read the notes."
    tab.keyboard.press("Escape")
    assert tab.inner_text("h1") == "Fix the tip."
    for title in ("Read the notes.", "Fix the tip."):
        tab.go_back()
        expect(tab.locator("h1")).to_have_text(title)
    tab.keyboard.press("/")
    tab.keyboard.type("NEEDLE is")
    tab.keyboard.press("Enter")
    assert tab.inner_text("h1") == "Read the notes."
    assert tab.inner_text("#detail mark") == "needle is"
    tab.fill("#query", "(no such [thing")
    assert tab.inner_text("#hits") == "0 steps"


def test_it_has_two_themes_and_fits_a_phone(visit, fixed):
    def lightness(tab):
        return int(
            re.findall(r"\d+", tab.evaluate("getComputedStyle(document.body).background"))[0]
        )

    tab = visit(fixed[0], color_scheme="dark", viewport={"width": 360, "height": 740})
    assert lightness(tab) < 50
    tab.click("#theme")
    assert lightness(tab) > 200
    tab.click("#forward")
    assert step(tab)[0] == "request"
    assert tab.evaluate("document.documentElement.scrollWidth") == 360


def test_a_compaction_shows_six_things_with_their_sources(visit, reins):
    flags = ["--output-format=json", "--permission-mode=bypassPermissions"]
    done = reins("demo", "compaction", *flags, env={"TMPDIR": str(reins.folder)})
    tab = visit(html_of(reins, "--session", done.json["session_file"]))
    assert "▼" in tab.text_content("#chart")
    pick(tab, "The history was compacted")
    assert tab.locator(".summary section").count() == 6
    assert "approved changes" in tab.locator(".summary li", has_text="unverified").inner_text()
    assert items(tab)["summary"] == "new" and "Read NOTES.md" not in items(tab)
    tab.locator(".restored", has_text="Do not edit view.py").get_by_role("button").click()
    assert step(tab)[0] == "result" and "Do not edit view.py" in tab.inner_text("#detail")
    tab.go_back()
    expect(tab.locator(".summary")).to_be_visible()


def test_a_clearing_is_named_as_what_lost_the_cache(visit, reins):
    reins.write({f"{n}.txt": f"line of file {n}\n" * 400 for n in range(8)})
    replies = [*(read(f"{n}.txt") for n in range(8)), say("Read.")]
    with MockProvider("anthropic", replies) as mock:
        assert reins.task(mock, "--context-window=20000").events("cleared")
    tab = visit(html_of(reins))
    loss = tab.locator("#losses li").first
    assert re.search(r"differed: “Read 0.txt” \(#\d+\), which was cleared", loss.inner_text())
    loss.get_by_role("button").click()
    assert "cleared" in items(tab)["Read 0.txt"]


def test_a_guided_run_shows_what_the_model_read_and_nothing_else(visit, reins):
    command = re.search(r"reins view (.*)", reins("demo", "--replay").stdout)
    flags = shlex.split(command[1])
    tab = visit(Path(reins("view", *flags).stdout.strip()).read_text())
    [prompt] = [event["prompt"] for event in read_events(flags[1], "requested")]
    texts = [prompt["system"], prompt["messages"][0]["text"]]
    assert list(items(tab)) == ["its own system prompt", "its own message"]
    assert tab.locator("#items pre").all_text_contents() == texts
    tab.locator("#items .item").first.click()
    assert tab.locator("#detail pre").all_text_contents()[:2] == texts
    pick(tab, "System prompt and")
    assert "not sent to the model" in tab.inner_text("#headline")
    assert texts[1] in reins("export", *flags).stdout


def test_a_refused_request_a_patch_and_a_skipped_call(visit, reins):
    patch = "*** Begin Patch\n*** Add File: new.txt\n+new\n*** Delete File: a.txt\n*** End Patch"
    replies = iter(
        [
            calls(read("a.txt"), read("b.txt")),
            calls(call("apply_patch", input=patch), edit("a.txt", "x", "y"), bash("touch c")),
            say("Done."),
        ]
    )
    refusal = {"status": 400, "error": {"message": "No."}}
    reins.write({"a.txt": "sound\n", "b.txt": "poison\n"})
    with MockProvider("anthropic", lambda r: refusal if "poison" in r.text else next(replies)) as m:
        reins.task(m, "--permission-mode=bypassPermissions")
    tab = visit(html_of(reins))
    pick(tab, "Request 2")
    assert "the provider refused it" in tab.inner_text("#headline")
    accepted = len(m.requests) - 1
    pick(tab, f"Request {accepted}, in place of {accepted - 1}")
    assert (items(tab)["Read a.txt"], items(tab)["Read b.txt"]) == ("new", "left out new")
    assert "sound" in tab.inner_text("#detail") and "poison" not in tab.inner_text("#detail")
    tab.click("#show-request")
    assert json.loads(tab.text_content("#exact-text")) == m.requests[-2].json
    tab.go_back()
    expect(tab.locator("#exact")).to_be_hidden()
    assert "left out" in items(tab)["Read b.txt"]
    tab.locator("#changes .calls button").first.click()
    assert step(tab)[0] == "effect" and "apply_patch new.txt, a.txt" in tab.inner_text("#headline")
    heads = tab.locator("#detail summary").all_text_contents()
    assert heads == ["new.txtnew+1", "a.txtdeleted\u22121"]
    tab.keyboard.press("ArrowRight")
    assert step(tab) == ("result", "tools", "harness")
    pick(tab, "It was skipped")
    assert "never ran" in tab.inner_text("#headline")


def test_the_slider_reshapes_a_tokens_five_alternatives(visit, reins):
    odds = {" Paris": 0.4, " Lyon": 0.2, " the": 0.1, " a": 0.05, "<b>": 0.05}
    top = [{"token": text, "logprob": math.log(p)} for text, p in odds.items()]
    sure = {"token": "In", "logprob": -0.01}
    tokens = [sure | {"top_logprobs": [sure]}, top[0] | {"top_logprobs": top}]
    choice = {"delta": {"content": "In Paris"}, "logprobs": {"content": tokens}}
    chunk = json.dumps({"choices": [choice | {"finish_reason": "stop"}]})
    with MockProvider("chat", [{"raw": f"data: {chunk}\n\ndata: [DONE]\n\n".encode()}]) as mock:
        reins.task(mock, "--logprobs", "--no-tools")
    tab = visit(html_of(reins))
    pick(tab, "In Paris")
    shares = tab.locator(".odd .share").all_inner_texts
    assert tab.locator(".odd code").all_inner_texts()[::4] == ["␣Paris", "<b>"]
    assert shares()[:3] == ["50.0%", "25.0%", "12.5%"]
    tab.fill(".temperature input", "0.5")
    assert shares()[0] == f"{0.4**2 / sum(p**2 for p in odds.values()):.1%}"
    tab.fill(".temperature input", "0")
    assert shares()[:2] == ["100.0%", "0.0%"]
    tab.press(".tokens", "ArrowLeft")
    assert tab.locator(".odd code").all_inner_texts() == ["In"]


def test_text_stays_text_and_keys_are_masked(visit, reins):
    reins.write({"<b id=made>.html": f"{MARKUP}\n{KEY}\n"})
    reins.task([read("<b id=made>.html"), say(MARKUP)], prompt=MARKUP)
    html = html_of(reins)
    assert KEY[8:] not in html
    tab = visit(html)
    spelled = MARKUP.replace("\x1b", "\\u001b").replace("\u202e", "\\u202e")
    assert tab.inner_text("h1") == spelled
    tab.press("#list", "Home")
    for _ in range(tab.get_by_role("option").count()):
        tab.keyboard.press("ArrowRight")
        assert tab.locator("#made, img").count() == 0
    pick(tab, "[masked]")
    assert spelled in tab.inner_text("#detail")
    assert "1 value here" in tab.inner_text("#notice")


def test_a_log_that_stops_anywhere_still_opens(visit, reins, fixed):
    events = read_events(fixed[1].json["session_file"])
    first = {event["type"]: n for n, event in reversed(list(enumerate(events, 1)))}
    for kind in ("opened", "began", "requested", "delegated"):
        cut = reins.folder / f"{kind}.jsonl"
        cut.write_text("".join(json.dumps(event) + "\n" for event in events[: first[kind]]))
        tab = visit(html_of(reins, "--session", cut), "#9999/x")
        if kind == "opened":
            assert "Nothing has happened" in tab.inner_text("main")
        else:
            assert "stopped: unfinished" in tab.inner_text("#overview")
            tab.press("#list", "End")
    assert "Its log is not beside this one" in tab.inner_text("#detail")
