"""Resources and prompts of the real server-everything: under -p, at the terminal and in editors."""

import asyncio
import json

import pytest
from support.editor import editor, until
from support.mcp_server import real_server
from support.provider import MockProvider
from support.script import say
from support.sessions import agent_with
from support.terminal import ENTER, TAB, Terminal, control

from reins.core.events import Requested, Said, Warned, every, latest, this_task

SERVERS = {"mcpServers": {"all": real_server("everything")}}
TEXT = "all:demo://resource/dynamic/text/7"


@pytest.fixture
def reins(reins):
    reins.env["MCP_TIMEOUT"] = "120000"  # the machine may be busy
    reins.write({"servers.json": json.dumps(SERVERS)})
    return reins


def test_resources_are_attached_and_prompts_filled_in(in_process):
    with agent_with(in_process, [say("Done.")] * 9, mcp_config=[SERVERS]) as agent:

        def sent(prompt):
            assert agent.run(prompt).stop == "answered"
            return latest(Said, agent.events).message.text

        text = sent(f"Read (@{TEXT}), not `@{TEXT}8` or @other:demo://x.")
        assert text.count("<attached") == 1 and f'resource="{TEXT}"' in text
        assert "Resource 7: This is a plaintext resource" in text
        sent("Read @all:demo://nothing")
        assert "@all:demo://nothing was not attached" in latest(Warned, agent.events).text
        assert "San Jose, New Mexico" in sent('/mcp__all__args-prompt "San Jose" New Mexico')
        assert "Austin, TX" in sent("/mcp__all__args-prompt state=TX Austin")
        assert "Resource 3:" in sent("/mcp__all__resource-prompt Text 3")
        for prompt, error in {
            "/mcp__all__args-prompt": "needs city. It takes: <city> [state]",
            "/mcp__all__arg-prompt": "Did you mean /mcp__all__args-prompt",
            "/mcp__al__args-prompt": "The servers are: all.",
            "/mcp__all__resource-prompt Wrong 3": "answered with an error",
        }.items():
            result = agent.run(prompt)
            assert result.stop == "error" and error in result.text
            assert every(Requested, this_task(agent.events)) == []


def test_a_denied_server_gives_neither(in_process):
    with agent_with(
        in_process, [say("Done.")], mcp_config=[SERVERS], deny=["mcp__all__*"]
    ) as agent:
        agent.run(f"Read @{TEXT}")
        assert "plaintext" not in latest(Said, agent.events).message.text
        assert "deny rule" in agent.run("/mcp__all__simple-prompt").text


def test_the_terminal_completes_both_before_the_first_task(reins):
    with (
        MockProvider("anthropic", [say("Seen.")]) as mock,
        Terminal(reins, *mock.flags, "--mcp-config", "servers.json", env=mock.env) as terminal,
    ):
        terminal.ready()

        def offers(typed, entry):
            """Type it again, since the server may still be starting."""
            terminal.press(control("u"))
            terminal.type(typed)
            terminal.read(0.3)
            return entry in terminal.text

        terminal.until(lambda: offers("@architec", "architecture.md"))
        terminal.until(lambda: offers("/args", "<city> [state]"))
        terminal.press(TAB)
        terminal.until(lambda: terminal.input == "/mcp__all__args-prompt")
        terminal.type(" Oslo @dynamic/text")
        terminal.see("{resourceId}")
        terminal.press(TAB)
        terminal.until(lambda: terminal.input.endswith(f"@{TEXT[:-1]}"))
        terminal.type("7")
        terminal.press(ENTER)
        terminal.see("Seen.")
    assert "weather in Oslo" in mock.requests[0].text and "Resource 7:" in mock.requests[0].text


def test_an_editor_is_offered_the_prompts(reins):
    async def work(mock):
        async with editor(
            reins, mock, "--mcp-config", str(reins.project / "servers.json")
        ) as client:
            await until(lambda: len(client.of("available_commands_update")) == 2)
            offered = client.of("available_commands_update")[1].available_commands
            assert "mcp__all__simple-prompt" in [command.name for command in offered]
            await client.say(f"/mcp__all__simple-prompt @{TEXT}")

    with MockProvider("anthropic", [say("Seen.")]) as mock:
        asyncio.run(work(mock))
    assert "simple prompt" in mock.requests[0].text and "Resource 7:" in mock.requests[0].text
