"""One table of slash commands serves the terminal and editors."""

import asyncio
import subprocess
import sys

from support.editor import editor
from support.terminal import Terminal

# CONTRIBUTING's recipe. Python runs a sitecustomize.py before the real command.
ONE_MORE_COMMAND = """
from reins.frontends import slash

async def shout(frontend, arguments):
    frontend.show(f"{arguments.upper()} in {frontend.agent.mode} mode")

slash.COMMANDS["shout"] = slash.Shared(shout, "say it louder", "[WORDS]")
"""


def add_command(reins):
    (reins.folder / "site").mkdir()
    (reins.folder / "site/sitecustomize.py").write_text(ONE_MORE_COMMAND)
    reins.env["PYTHONPATH"] = str(reins.folder / "site")


def test_a_new_row_is_completed_listed_and_run_at_the_terminal(reins):
    add_command(reins)
    with Terminal(reins, *reins.script([])) as terminal:
        terminal.ready()
        terminal.type("/sho")
        terminal.see("/shout say it louder")
        terminal.send("ut hello")
        terminal.see("HELLO in sandbox mode")
        terminal.do("/help", "/shout [WORDS] say it louder")


def test_a_new_row_is_offered_and_run_in_an_editor(reins):
    async def talk():
        async with editor(reins, []) as client:
            await client.say("/shout hello")
            await client.say("/undo --force")
        return client

    add_command(reins)
    client = asyncio.run(talk())
    offered = {c.name: c for c in client.of("available_commands_update")[0].available_commands}
    del offered["fix-the-test"]  # the built-in skill
    assert set(offered) >= {"check", "diff", "undo", "permissions", "compact", "status", "shout"}
    assert not set(offered) & {"copy", "resume", "exit"}
    assert [bool(offered[name].input) for name in ("shout", "undo")] == [True, False]
    assert offered["shout"].description == "say it louder"
    assert "HELLO in sandbox mode" in client.text()
    assert "/undo takes no arguments here" in client.text()


def test_the_table_loads_nothing_of_the_terminal():
    code = "import sys, reins.frontends.slash; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"prompt_toolkit", "rich", "reins.frontends.terminal"} & set(loaded)
