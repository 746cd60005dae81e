"""Servers over HTTP, on loopback: both eras of the protocol, headers and OAuth."""

import json
import socket
import sys
import threading
from contextlib import contextmanager

import pytest
from support.command import wait_until
from support.mcp_site import mcp_site
from support.script import call, calls, say
from support.sessions import Seen, agent_with, attempt

from reins.frontends.cli import main

ECHO = calls(call("mcp__web__echo", text="hello"))


@pytest.fixture
def reins(reins):
    reins.env["MCP_TIMEOUT"] = "120000"  # the machine may be busy
    return reins


@pytest.fixture
def site():
    with mcp_site() as site:
        yield site


def configure(reins, **entry):
    reins.write({".config/reins/mcp.json": json.dumps({"mcpServers": {"web": entry}})}, reins.home)


def test_headers_a_forgotten_session_and_a_dropped_connection(in_process, site, monkeypatch):
    monkeypatch.setenv("WEB_TOKEN", "t0p\n")
    configure(in_process, url=site.url, headers={"Authorization": "Bearer ${WEB_TOKEN}"})
    with agent_with(in_process, [ECHO, say("Done.")] * 5, allow=["mcp__web"]) as agent:
        assert Seen(agent.run("Go."), agent.events).results == ["hello"]
        site.session = "2"
        assert Seen(agent.run("Go."), agent.events).results == ["hello"]
        site.session = None
        assert "effects are unknown" in Seen(agent.run("Go."), agent.events).results[0]
        site.session = "3"
        assert Seen(agent.run("Go."), agent.events).results == ["hello"]
        site.token = "another"
        assert "answered HTTP 401" in Seen(agent.run("Go."), agent.events).results[0]
        assert "t0p" not in agent.session_file.read_text()


def test_a_server_that_is_not_there(in_process, monkeypatch):
    monkeypatch.setenv("WEB_TOKEN", "t0p")
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        configure(in_process, url=f"http://127.0.0.1:{unheard.getsockname()[1]}/${{WEB_TOKEN}}")
        seen = attempt(in_process)
    [warning] = seen.warnings
    assert warning.startswith("The MCP server web failed: ") and "t0p" not in warning
    assert seen.result.stop == "answered"


@pytest.mark.parametrize("registers", [True, False])
def test_oauth_from_login_through_renewal_to_logout(in_process, site, registers, capsys):
    browser = in_process.folder / "browser"
    browser.write_text(
        f"#!{sys.executable}\nimport sys, urllib.request\nurllib.request.urlopen(sys.argv[1])"
    )
    browser.chmod(0o755)
    site.registers = registers
    configure(in_process, type="http", url=site.url)
    assert "reins mcp login web" in attempt(in_process).warnings[0]
    if not registers:
        assert main(["mcp", "login", "web"]) == 1 and "clientId" in capsys.readouterr().err
        with socket.create_server(("127.0.0.1", 0)) as free:
            oauth = {"clientId": "mine", "callbackPort": free.getsockname()[1]}
        configure(in_process, type="http", url=site.url, oauth=oauth)

    done = in_process("mcp", "login", "web", env={"BROWSER": str(browser)})
    assert done.stdout == "Signed in to web.\n", done.stderr
    assert site.asked["client_id"] == ("registered" if registers else "mine")
    assert attempt(in_process, ECHO, allow=["mcp__web"]).results == ["hello"]
    site.token = "renewed"
    assert attempt(in_process, ECHO, allow=["mcp__web"]).results == ["hello"]
    [store] = in_process.home.rglob("oauth.sqlite3")
    assert store.stat().st_mode & 0o077 == 0
    assert main(["mcp", "logout", "web"]) == 0
    assert "reins mcp login web" in attempt(in_process).warnings[0]


CURRENT = """
from mcp.server.mcpserver import Context, MCPServer
server = MCPServer("current", log_level="ERROR")

@server.tool()
def version(context: Context) -> str:
    return context.request_context.protocol_version
"""


@contextmanager
def serving(app):
    import uvicorn

    with socket.create_server(("127.0.0.1", 0)) as listening:
        web = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
        thread = threading.Thread(target=web.run, args=([listening],), daemon=True)
        thread.start()
        wait_until(lambda: web.started)
        yield f"http://127.0.0.1:{listening.getsockname()[1]}"
        web.should_exit = True
        thread.join()


def test_the_official_server_on_every_transport(in_process):
    exec(CURRENT, made := {})
    official = made["server"]
    with serving(official.streamable_http_app()) as new, serving(official.sse_app()) as old:
        servers = {
            "http": {"type": "streamable-http", "url": f"{new}/mcp"},
            "stdio": {"command": sys.executable, "args": ["-c", f"{CURRENT}\nserver.run()"]},
            "sse": {"type": "sse", "url": f"{old}/sse"},
        }
        replies = [calls(call(f"mcp__{name}__version")) for name in servers]
        seen = attempt(in_process, *replies, mcp_config=[servers], approve=lambda _: True)
    assert seen.results == ["2026-07-28", "2026-07-28", "2025-11-25"]
