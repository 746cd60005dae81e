"""The slash commands and the status line, on a pseudo-terminal. The models are simulated."""

import pytest
from support.provider import MockProvider
from support.script import BILL, BUGGY, FIX_BILL, FIXED, say, write
from support.terminal import DOWN, ENTER, ESC, Terminal, control


def test_the_verdict_goes_stale_and_check_diff_and_undo_say_what_their_subcommands_do(reins):
    reins.write(BILL)
    with Terminal(reins, "Fix it.", *reins.script(FIX_BILL), size=(120, 40)) as terminal:
        terminal.see("1 passed")
        terminal.ready()
        assert terminal.status.endswith("✓ verified")
        reins.write({"other.py": "x = 1\n"})
        terminal.until(lambda: terminal.status.endswith("○ stale"))
        terminal.do("/check", "(verified)")
        assert terminal.status.endswith("✓ verified")
        for command, expected in (("diff", FIXED), ("context", "Largest items")):
            terminal.do(f"/{command}", expected)
            assert reins(command).stdout.strip() in terminal.text
        terminal.do("/undo", "restored split.py")
        assert (reins.project / "split.py").read_text() == BILL["split.py"]
        assert "verified" not in terminal.status
        terminal.do("/check", "(failed)")
        terminal.do("/undo --redo", "Redid")
    assert f"{BUGGY})" not in (reins.project / "split.py").read_text()


@pytest.mark.parametrize(("way", "forgets", "reverts"), [("b", 1, 1), ("c", 1, 0), ("f", 0, 1)])
def test_rewind(reins, way, forgets, reverts):
    replies = [write("a", "a"), say("Made a."), write("b", "b"), say("Made b."), say("Next.")]
    with (
        MockProvider("anthropic", replies) as mock,
        Terminal(reins, *mock.flags, env=mock.env) as terminal,
    ):
        terminal.do("First file.", "changed: a")
        terminal.do("Second file.", "changed: b")
        terminal.send("/rewind")
        terminal.see("1 of 2")
        terminal.press(ENTER)
        terminal.see("the files only")
        terminal.press(way)
        terminal.see("rewound to" if forgets else "removed b")
        terminal.ready()
        assert terminal.input == "Second file." * forgets
        terminal.press(control("u"))
        terminal.do("Third.", "Next.")
    assert not mock.rejections
    assert "Made a." in mock.requests[-1].text
    assert ("Made b." not in mock.requests[-1].text) == forgets
    assert {path.name for path in reins.project.iterdir()} == ({"a"} if reverts else {"a", "b"})


def test_resume_picks_from_titles_ages_and_verdicts_and_fork_and_clear_leave_it_be(reins):
    reins.write(BILL)
    fixed = reins.task(FIX_BILL, prompt="Mend the bill.").json["session_id"]
    reins.task([say("A poem.")], prompt="Write verse.")
    replies = [say("Same."), say("Forked."), say("Fresh."), say("Back.")]
    with (
        MockProvider("responses", replies) as mock,
        Terminal(reins, "--resume", *mock.flags, env=mock.env) as terminal,
    ):
        terminal.see("verified Mend the bill.")
        assert " ago " in terminal.text or "just now" in terminal.text
        terminal.press("bill")
        terminal.see("1 of 1")
        terminal.press(ENTER)
        terminal.see("Fixed: the tip was not divided by 100.")
        terminal.do("Go on.", "Same.")
        assert terminal.events("opened")[0]["id"] == fixed
        terminal.do("/fork side", "forked to side")
        terminal.do("In the fork.", "Forked.")
        terminal.do("/clear", "a new session")
        terminal.do("Anew.", "Fresh.")
        terminal.do("/resume nothing", "There is no session 'nothing'")
        terminal.send("/resume")
        terminal.see("1 of 3")
        terminal.press(DOWN + ENTER)
        terminal.see("Same.", 2)
        terminal.do("Again.", "Back.")
    seen = [[word in r.text for word in ("Mend the bill.", "In the fork.")] for r in mock.requests]
    assert seen == [[True, False], [True, True], [False, False], [True, False]]


def test_the_model_changes_across_providers_and_the_status_follows(reins):
    usage = {"input": 20_000, "cache_read": 10_000, "output": 0}
    with (
        MockProvider("anthropic", [{"text": "From one.", "usage": usage}]) as one,
        MockProvider("responses", [say("From two."), say("Still two.")]) as two,
        Terminal(reins, *one.flags, env=one.env | two.env | {"OPENAI_BASE_URL": two.base_url}) as t,
    ):
        t.do("Hello.", "From one.")
        assert t.status == "  claude-sonnet-5-6 · sandbox · context 2% · cached 50% · $0.02"
        t.do("/cost", "20,000 tokens read (10,000 from the cache)")
        t.do("/model gemini/gemini-4-neon", "set GEMINI_API_KEY")
        t.send("/model")
        t.see("Which model?")
        t.press("6.2-sol")
        t.see("1 of 1")
        t.press(ENTER)
        t.see("The model is now")
        t.do("And you?", "From two.")
        t.do("/mode MANUAL", "The mode is now manual")
        t.do("/clear", "a new session")
        t.do("Now?", "Still two.")
        assert t.status.startswith("  gpt-6.2-sol · manual")
    assert "From one." in two.requests[0].text
    assert not one.rejections + two.rejections


def test_the_other_commands(reins):
    reins.write({"CLAUDE.md": "Be brief."})
    summary = {"text": "Nothing more.", "purpose": "summary"}
    replies = [write("AGENTS.md", "Run make."), say("Drafted."), summary, summary, say("Taken.")]
    with (
        MockProvider("chat", replies) as mock,
        Terminal(reins, *mock.flags, env={"BROWSER": "true"}) as terminal,
    ):
        terminal.do("/help", "Shift-Tab")
        terminal.do("/hlp", "Did you mean /help?")
        terminal.do("/mode fast", "There is no mode 'fast'")
        terminal.do("/rewind", "There is no message")
        terminal.do("/memory", "CLAUDE.md")
        terminal.send("/mode")
        terminal.see("Which mode?")
        terminal.press(ESC)
        terminal.do("/init", "changed: AGENTS.md")
        terminal.do("/view", "The page is")
        terminal.do("/compact", "compacted")
        terminal.send("/handoff")
        terminal.see("Start a new session from this?")
        terminal.press("y")
        terminal.see("Taken.")
        terminal.ready()
        assert [text[:9] for text in terminal.said] == ["# Handoff"]
        terminal.press("/exit" + ENTER)
        assert terminal.finish() == 0
    assert list(reins.home.rglob("*.html"))
