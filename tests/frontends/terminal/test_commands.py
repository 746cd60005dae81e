"""The slash commands and the status line, on a pseudo-terminal. The models are simulated."""

import base64
import json

import pytest
from support.mcp_server import server
from support.provider import MockProvider
from support.script import BILL, BUGGY, FIX_BILL, FIXED, bash, say, write
from support.terminal import DOWN, ENTER, ESC, Terminal, control

from reins import Agent
from reins.agent import run_of
from reins.assembly.adjusting import remember_model
from reins.models.named import describe_model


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
        terminal.do("/diff", "split.py +1 -1 1 def split_bill")
        terminal.do("/context", "Largest items")
        assert reins("context").stdout.strip() in terminal.text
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
        assert (
            t.status == "  claude-sonnet-5-6 · sandbox · context 20% of 100k · cached 50% · $0.02"
        )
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
        assert "openai/gpt-6.2-sol" in reins("-p", "Hello.").stderr  # it is remembered
        t.do("/model default", "go by the settings")
        assert "No model is set up" in reins("-p", "Hello.").stderr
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


def test_the_commands_that_set_up_a_session_and_take_things_out_of_it(reins):
    reins.write(BILL)
    reins.commit_all()
    reins.write({"split.py": BILL["split.py"].replace(BUGGY, FIXED)})
    library, config = reins.home / "my library", reins.home / "servers.json"
    library.mkdir()
    config.write_text(json.dumps({"mcpServers": {"good": server(), "bad": {"command": "absent"}}}))
    replies = [say("It splits."), bash(f"touch '{library}/made'"), say("Made é.")]
    with (
        MockProvider("anthropic", replies) as mock,
        Terminal(reins, *mock.flags, "--mcp-config", config, env=mock.env) as terminal,
    ):
        terminal.do("/copy", "There is no answer")
        terminal.do("/mcp", "good connected, 3 tools: act, echo, look")
        terminal.see("bad The MCP server bad could not start")
        terminal.do("/plan What does it do?", "It splits.")
        assert "plan" in terminal.status
        terminal.do("/mode sandbox", "The mode is now")  # so no plan was offered
        terminal.do("/effort hihg", "There is no effort")
        terminal.do("/effort low", "The effort is now low")
        terminal.do("/add-dir nowhere", "There is no folder")
        terminal.do(r"/add-dir ~/my\ library", "may now change")
        terminal.do("Make it.", "Made é.")
        terminal.do("/copy", "Copied 1 line")
        terminal.do("/export ~/talk.md", "Wrote")
        terminal.do("/export ~/talk.md", "File exists")
        terminal.do("/verify", "(verified · since HEAD")
        terminal.do("/clear", "a new session")
        terminal.do("/status", "effort low")
        terminal.until(
            lambda: f"added{library}".replace(" ", "") in "".join("".join(terminal.rows).split())
        )
    assert (library / "made").exists()
    efforts = [json.loads(request.body).get("output_config") for request in mock.requests[:2]]
    assert efforts == [None, {"effort": "low"}]
    assert b"\x1b]52;c;" + base64.b64encode("Made é.".encode()) in terminal.raw
    assert "It splits." in (reins.home / "talk.md").read_text()


def test_a_picked_model_beats_only_the_users_setting_of_that_time(reins, monkeypatch):
    for name, value in (reins.env | {"REINS_API_KEY": "dummy"}).items():
        monkeypatch.setenv(name, value)

    def starts_with(**options):
        with Agent(cwd=reins.project, trust=True, **options) as agent:
            return describe_model(run_of(agent).model)

    own = {".config/reins/settings.toml": 'model = "chat/mine"\nbase_url = "http://127.0.0.1:1"\n'}
    reins.write(own, under=reins.home)
    with Agent(cwd=reins.project) as agent:
        agent.set_model("ollama/picked")
        remember_model(run_of(agent), None)
    assert starts_with() == "ollama/picked"  # and not at the other provider's address
    assert starts_with(model="chat/flag") == "chat/flag at http://127.0.0.1:1"
    reins.write({".reins/settings.toml": 'model = "chat/ours"'})
    assert starts_with().startswith("chat/ours")
    reins.write({".reins/settings.toml": ""})
    reins.write({".config/reins/settings.toml": 'model = "chat/newer"'}, under=reins.home)
    assert starts_with() == "chat/newer"
