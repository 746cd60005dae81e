"""The user's own status line. The model is simulated."""

import json

from support.script import say
from support.terminal import Terminal

SCRIPT = r"""
import json, sys
given = json.load(sys.stdin)
used = given["context_window"]["total_input_tokens"] > 0
print(f"\033]0;title\a\033[2J\033[32m{given['model']['display_name']}\033[0m used={used}\nrow\btwo")
"""


def test_its_output_follows_the_session_and_cannot_steer_the_terminal(reins):
    line = {"type": "command", "command": "python3 line.py"}
    reins.write({".claude/settings.json": json.dumps({"statusLine": line}), "line.py": SCRIPT})
    with Terminal(reins, "--trust", *reins.script([say("Hello.")])) as terminal:
        terminal.see("script (simulated) used=False")
        terminal.do("Hi.", "Hello.")
        terminal.see("used=True")
        assert terminal.screen.title != "title" and "Hello." in terminal.text
        assert "rotwo" not in terminal.text and "sandbox" in terminal.text
