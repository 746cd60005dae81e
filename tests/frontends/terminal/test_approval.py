"""Questions, on a pseudo-terminal. The model is a script."""

from support.script import bash, calls, edit, read, say, write
from support.terminal import DOWN, ENTER, ESC, SHIFT_TAB, Terminal

MANUAL = ("--permission-mode", "manual")


def results(terminal):
    return [event["outcome"]["text"] for event in terminal.events("returned")]


def test_yes_runs_it_once_and_always_saves_the_rule_that_was_shown(reins):
    replies = [bash("mkdir one"), bash("mkdir -p two"), bash("mkdir -p two"), say("Made.")]
    with Terminal(reins, "Make them.", *reins.script(replies), *MANUAL) as terminal:
        terminal.see("Allow this?")
        assert "│   mkdir one" in terminal.rows
        assert "approval" in terminal.text
        assert "--allow" not in terminal.text
        assert not (reins.project / "one").exists()
        terminal.press("y")
        terminal.see("│ mkdir -p two")
        terminal.see("Allow this?")
        assert (reins.project / "one").exists()
        rule = next(row for row in terminal.rows if "always" in row).partition(": ")[2]
        terminal.press("a")
        terminal.see("Made.")
        assert terminal.text.count("? Bash") == 2
    assert rule.startswith("Bash(mkdir")
    assert rule in reins("trust", "--show").stdout


def test_no_shows_the_diff_changes_nothing_and_gives_the_model_the_reason(reins):
    reins.write({"a.txt": "one\r\ntwo\r\n"})
    replies = [read("a.txt"), edit("a.txt", "two", "2"), write("b.txt", "b"), say("As you wish.")]
    with Terminal(reins, "Edit.", *reins.script(replies), *MANUAL) as terminal:
        terminal.see("Allow this?")
        assert {"? Edit a.txt", "│ 2 - two", "│ 2 + 2"} <= set(terminal.rows)
        terminal.press("n")
        terminal.see("Why not")
        terminal.send("Spell numbers out.")
        terminal.see("? Write b.txt")
        terminal.see("Allow this?")
        terminal.press(DOWN * 3 + ENTER)
        terminal.see("Why not")
        terminal.press(ENTER)
        terminal.see("As you wish.")
        assert results(terminal)[1:] == [
            "Refused: The user said no: Spell numbers out.",
            "Refused: The user said no.",
        ]
    assert [path.read_text() for path in reins.project.iterdir()] == ["one\ntwo\n"]


def test_keys_meant_for_a_message_answer_nothing(reins):
    wait = "until [ -e go ]; do sleep 0.05; done"
    replies = [bash(wait), write("b.txt", "b"), say("Done.")]
    with Terminal(reins, "Go.", *reins.script(replies), *MANUAL, "--allow=Bash") as terminal:
        terminal.see("Running")
        terminal.type("y")
        reins.write({"go": ""})
        terminal.see("? Write b.txt")
        terminal.see("Allow this?")
        terminal.press(ENTER + DOWN)  # a question has no default
        terminal.see("› y yes")
        terminal.press("an")  # nor is the start of a word an answer
        terminal.until(lambda: terminal.input == "yan")
        terminal.see("Allow this?")
        terminal.press(ESC)
        terminal.see("Interrupted.")
        terminal.ready()
        assert terminal.input == "yan"
        assert terminal.events("ended")[0]["stop"] == "interrupted"
    assert not (reins.project / "b.txt").exists()


def test_escape_sequences_are_shown_as_text(reins):
    hostile = "\x1b]52;c;aGk=\x07\x1b[2J\x1b[3A\x9b1m\u202e"
    reins.write({"evil.txt": hostile + "\n", "AGENTS.md": "Be brief."})
    replies = [
        calls(bash("cat evil.txt"), text=f"Look {hostile} &#x202e; &#13;\n```sh\n{hostile}\n```"),
        write(f"x{hostile}", hostile),
        bash(f"touch x #{hostile}\r\nAllow this?\n  y  yes, once"),
    ]
    with Terminal(reins, "Go.", *reins.script(replies), *MANUAL, size=(120, 40)) as terminal:
        terminal.see("y yes, once")
        terminal.press("y")
        terminal.see("? Bash")
        terminal.until(lambda: "Allow this?" in terminal.rows)
        assert terminal.rows.count("Allow this?") == 1
        assert "│   Allow this?" in terminal.rows
        terminal.press(ESC)
        terminal.see("Interrupted.")
        terminal.do("!cat evil.txt", r"\x1b]52")
        terminal.do("/diff", r"\x1b]52")
        assert r"  └ \x1b]52;c;aGk=\x07\x1b[2J\x1b[3A\x9b1m\u202e" in terminal.rows
    for sequence in ("\x1b]52", "\x1b[2J", "\x9b", "\u202e"):
        assert sequence.encode() not in terminal.raw


def test_shift_tab_reaches_plan_mode_whose_plan_is_revised_and_accepted(reins):
    replies = [say("Plan A."), say("Plan B."), say("Plan C."), write("b.txt", "b"), say("Built.")]
    with Terminal(reins, *reins.script(replies)) as terminal:
        terminal.ready()
        for mode in ("manual", "acceptEdits", "plan"):
            terminal.press(SHIFT_TAB)
            terminal.until(lambda mode=mode: mode in terminal.status)
        terminal.send("Plan it.")
        terminal.see("Carry out this plan?")
        terminal.press("n")
        terminal.see("What should change?")
        terminal.send("Shorter.")
        terminal.see("Plan B. Carry out this plan?")
        terminal.type("more tests")  # "m" is also a choice
        terminal.press(ENTER)
        terminal.see("Plan C. Carry out this plan?")
        terminal.press("y")
        terminal.see("Built.")
        assert terminal.said == ["Plan it.", "Shorter.", "more tests", "Carry out the plan."]
        assert "sandbox" in terminal.status
    assert (reins.project / "b.txt").exists()


def test_a_limit_holds_and_offers_to_go_on(reins):
    replies = [write("a", "a"), write("b", "b"), write("c", "c")]
    with Terminal(reins, "Go.", *reins.script(replies), "--max-turns", 1) as terminal:
        terminal.see("Go on?")
        terminal.press("y")
        terminal.see("limit of 1 turn", 2)
        terminal.see("Go on?")
        terminal.press("n")
        terminal.ready()
    assert sorted(path.name for path in reins.project.iterdir()) == ["a", "b"]


def test_an_untrusted_folder_is_asked_about_until_it_is_trusted(reins):
    reins.write({".reins/settings.toml": 'allow = ["Bash(make *)"]'})
    for answer, counts in (("n", False), ("y", True), ("", True)):
        with Terminal(reins, *reins.script([])) as terminal:
            if answer:
                terminal.see("allow Bash(make *) Trust them?")
                terminal.press(answer)
            terminal.see("sandbox")
            terminal.do("/permissions", "protected")
            assert ("Bash(make *)  (from" in terminal.text) == counts


def test_the_first_start_explains_the_choices_and_downloads_nothing_unasked(reins):
    with Terminal(reins) as terminal:
        terminal.see("ANTHROPIC_API_KEY")
        terminal.see("use the embedded model")
        assert "Ollama" not in terminal.text
        terminal.press("n")
        terminal.see("name a model with /model")
        terminal.send("Hello")
        terminal.see("Download it now?")
        terminal.press("n")
        terminal.until(lambda: terminal.input == "Hello")
        terminal.press("\x03")
        terminal.do(f"/model {reins.script([say('Hi there.')])[1]}", "The model is now")
        terminal.do("Hello", "Hi there.")
    assert not (reins.home / ".cache").exists()
