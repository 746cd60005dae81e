"""Typing, pasting, queueing and interrupting, on a pseudo-terminal. The models are simulated."""

import base64
import os
import signal
import subprocess

import pytest
from support.provider import MockProvider
from support.script import bash, say
from support.terminal import ENTER, ESC, TAB, UP, Terminal, control

WAIT = "echo begun; until [ -e go ]; do sleep 0.05; done"
PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


@pytest.mark.parametrize(
    ("form", "ending"),
    [("\x1b[200~{}\x1b[201~", "\r"), ("{}", "\r"), ("{}", "\r\n")],
    ids=["marked", "bare", "bare-crlf"],
)
def test_a_paste_waits_for_an_enter_of_its_own(reins, form, ending):
    lines = [f"{n}\t第{n}行：漢字とかな、한글 {'長' * 30} end{n}" for n in range(20)]
    with Terminal(reins, *reins.script([say("Read.")])) as terminal:
        terminal.ready()
        terminal.press(form.format("".join(line + ending for line in lines)))
        terminal.see("[Pasted text #1: 20 lines]")
        terminal.type("Well?")
        assert not terminal.events("began")
        terminal.press(ENTER)
        terminal.see("Read.")
        assert terminal.said == ["\n".join([*lines, "Well?"])]


def test_new_lines_the_editor_and_a_history_that_outlives_the_session(reins):
    reins.write({"editor": '#!/bin/sh\nprintf " edited" >> "$1"\n'}, under=reins.home)
    (reins.home / "editor").chmod(0o700)
    model, env = reins.script([say("One."), say("Two.")]), {"EDITOR": str(reins.home / "editor")}
    with Terminal(reins, *model, env=env) as terminal:
        terminal.ready()
        for word, new_line in (
            ("a", ESC + ENTER),
            ("b", "\n"),
            ("c\\", ENTER),
            ("d", "\x1b[13;2u"),
        ):
            terminal.type(word)
            terminal.press(new_line)
            terminal.until(lambda: not terminal.input)
        terminal.type("needle")
        terminal.press(control("g"))
        terminal.see("needle edited")
        terminal.press(ENTER)
        terminal.see("One.")
        terminal.do("later", "Two.")
        assert terminal.said == ["a\nb\nc\nd\nneedle edited", "later"]
    with Terminal(reins, *model) as terminal:
        terminal.ready()
        terminal.press(UP)
        terminal.until(lambda: terminal.input == "later")
        terminal.press(control("u") + control("r") + "NEED")
        terminal.see("needle edited")


def test_completed_paths_attach_files_and_a_command_shares_its_output(reins):
    reins.write({"deep/er/my notes.txt": "the secret is 42", "dot.png": PIXEL})
    reins.write({".claude/commands/greet.md": "Greet $ARGUMENTS warmly."})
    reins.write({"xclip": f"#!/bin/sh\ncat {reins.project}/dot.png\n"}, under=reins.home)
    (reins.home / "xclip").chmod(0o700)
    desktop = {"DISPLAY": "none", "PATH": f"{reins.home}:{reins.env['PATH']}"}
    with (
        MockProvider("anthropic", [say("Seen."), say("Hello."), say("Pasted.")]) as mock,
        Terminal(reins, *mock.flags, env=mock.env | desktop) as terminal,
    ):
        terminal.do("!echo $((6 * 9))", "54")
        for typed, completed in (("@mynts", r"@deep/er/my\ notes.txt"), ("@do", "@dot.png")):
            terminal.type(typed)
            terminal.see(completed[1:].replace("\\", ""))
            terminal.press(TAB)
            terminal.until(lambda completed=completed: terminal.input.endswith(completed))
        terminal.press(ENTER)
        terminal.see("Seen.")
        terminal.ready()
        terminal.type("/gre")
        terminal.see("/greet")
        terminal.press(TAB)
        terminal.until(lambda: terminal.input == "/greet")
        terminal.send("Ada")
        terminal.see("Hello.")
        terminal.press("\x1b[Ia\x1b[O\x1b[<0;3;4M\x1b[?62;4cb\x1b]11;rgb:0/0/0\a" + control("v"))
        terminal.until(lambda: terminal.input == "ab[Image #1]")
        terminal.press(ENTER)
        terminal.see("Pasted.")
    assert mock.requests[-1].text.count('"media_type"') == 2
    for expected in ("the secret is 42", "image/png", "54", "Greet Ada warmly."):
        assert expected in mock.requests[-1].text


def test_what_is_typed_during_work_joins_the_next_request(reins):
    with (
        MockProvider("chat", [bash(WAIT), say("Both done.")]) as mock,
        Terminal(reins, "Go.", *mock.flags, env=mock.env) as terminal,
    ):
        terminal.until(lambda: "    begun" in terminal.rows)  # live, before the command ends
        terminal.send("Also that.")
        terminal.see("queued: Also that.")
        terminal.press(UP)
        terminal.until(lambda: terminal.input == "Also that.")
        terminal.send(" And this.")
        terminal.send("/diff")
        terminal.send("/cost")
        terminal.see("Session:")
        assert "queued: /diff" in terminal.text
        reins.write({"go": ""}, under=reins.project)
        terminal.see("Both done.")
        terminal.see("› /diff")
        assert terminal.said == ["Go.", "Also that. And this."]
        assert len(terminal.events("began")) == 1
    assert "Also that. And this." in mock.requests[1].text


def test_esc_stops_a_stream_and_a_command_and_the_history_stays_valid(reins):
    replies = [{"fault": "endless"}, bash(WAIT + "; touch late"), say("Fine.")]
    with (
        MockProvider("anthropic", replies) as mock,
        Terminal(reins, "Go.", *mock.flags, env=mock.env) as terminal,
    ):
        terminal.see("on and on")
        terminal.press(ESC)
        terminal.see("Interrupted.")
        terminal.until(lambda: mock.requests[0].hung_up)
        terminal.send("Again.")
        terminal.until(lambda: "    begun" in terminal.rows)
        terminal.send("Unread.")
        terminal.see("queued: Unread.")
        terminal.press(ESC)
        terminal.see("Interrupted.", 2)
        terminal.until(lambda: terminal.input == "Unread.")
        terminal.press(control("c"))
        terminal.send(f"!{WAIT}; touch late")
        terminal.until(lambda: "    begun" in terminal.rows)
        terminal.press(ESC)
        terminal.see("Interrupted.", 3)
        reins.write({"go": ""})
        terminal.do("And now?", "Fine.")
    assert not mock.rejections
    assert not (reins.project / "late").exists()


@pytest.mark.parametrize(
    ("way", "code"), [("c", 0), ("d", 0), (signal.SIGTERM, 143), (signal.SIGHUP, 129)]
)
def test_every_way_out_restores_the_terminal_and_ends_the_task(reins, way, code):
    with Terminal(reins, "Go.", *reins.script([bash(WAIT)])) as terminal:
        terminal.until(lambda: "    begun" in terminal.rows)
        assert terminal.modes != terminal.modes_before
        if way == "c":
            terminal.type("a draft")
            terminal.press(control("c"))
            terminal.until(lambda: "a draft" not in terminal.text)
            terminal.press(control("c"))
            terminal.see("Interrupted.")
            terminal.ready()
            terminal.press(control("c"))
            terminal.see("Ctrl-C again")
        if isinstance(way, str):
            terminal.press(control(way))
        else:
            terminal.process.send_signal(way)
        assert terminal.finish() == code
        assert terminal.modes == terminal.modes_before
        assert not terminal.screen.cursor.hidden
        assert terminal.raw.rfind(b"\x1b[?2004l") > terminal.raw.rfind(b"\x1b[?2004h")
        assert terminal.status.startswith("To go on: reins --resume ")
        assert terminal.events("ended")[0]["stop"] == "interrupted"


def test_piped_input_joins_the_prompt_and_the_keyboard_still_works(reins):
    reins.write({"secret": "Piped text attaches nothing."})
    model = reins.script([say("One."), say("Two.")])
    with Terminal(reins, "Why?", *model, stdin=subprocess.PIPE) as terminal:
        terminal.process.stdin.write(b"error: 42 @secret\n")
        terminal.process.stdin.close()
        terminal.see("One.")
        terminal.do("More.", "Two.")
        assert terminal.said == ["Why?\n\nerror: 42 @secret", "More."]


def test_with_no_terminal_it_points_to_print_mode(reins):
    done = reins("Hello", *reins.script([]))
    assert done.code == 2
    assert "reins -p" in done.stderr
    assert not os.listdir(reins.home)
