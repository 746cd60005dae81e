"""`reins mcp add|list|remove`."""

import json

import pytest
from support.mcp_server import server

PATIENT = {"MCP_TIMEOUT": "120000"}
COMMAND = [server()["command"], *server()["args"]]


def test_add_list_remove(reins):
    file = reins.home / ".config/reins/mcp.json"
    assert "no MCP servers" in reins("mcp", "list").stdout
    assert reins("mcp", "add", "mine", "-e", "KEY=s3cret=", "--", *COMMAND).code == 0
    assert json.loads(file.read_text())["mcpServers"]["mine"] == server() | {
        "env": {"KEY": "s3cret="}
    }
    assert file.stat().st_mode & 0o077 == 0
    assert "already has mine" in reins("mcp", "add", "mine", "other").stderr
    reins("-C", ".", "mcp", "add", "dead", "--", "no-such-program", "-e", "--", "x")
    listed = reins("mcp", "list", env=PATIENT)
    assert listed.code == 1 and "s3cret" not in listed.stdout
    assert "connected, 3 tools" in listed.stdout and "could not start" in listed.stdout
    assert ": no-such-program -e -- x\n" in listed.stdout
    assert reins("mcp", "remove", "mine").code == 0
    assert list(json.loads(file.read_text())["mcpServers"]) == ["dead"]


def test_the_project_s_file_keeps_its_other_keys_and_its_trust(reins):
    pids = reins.folder / "pids"
    reins.write({".mcp.json": json.dumps({"note": 1, "mcpServers": {"s": server(pids=pids)}})})
    add = (
        "mcp",
        "add",
        "-s",
        "project",
        "web",
        "-t",
        "http",
        "http://127.0.0.1/mcp",
        "-H",
        "X-Key: ${KEY}",
    )
    assert "reins trust" in reins(*add).stdout
    table = json.loads((reins.project / ".mcp.json").read_text())
    assert (table["note"], table["mcpServers"]["web"]["headers"]) == (1, {"X-Key": "${KEY}"})
    assert reins("mcp", "list").stdout.count("not started") == 2 and not pids.exists()
    reins("trust", "-y")
    reins("mcp", "remove", "web")
    assert "is trusted with" in reins("trust", "--show").stdout


@pytest.mark.parametrize(
    ("words", "told"),
    [
        (["add", "a b", "x"], "Try a_b"),
        (["add", "a", "x", "-e", "KEY"], "NAME=VALUE"),
        (["add", "a", "-t", "http", "host/mcp"], "takes one URL"),
        (["add", "a", "npx", "-y", "x"], "put -- before"),
        (["add", "a"], "give the server"),
        (["remove", "a"], "no server 'a'"),
    ],
)
def test_mistakes_are_named(reins, words, told):
    done = reins("mcp", *words)
    assert done.code == 2 and told in done.stderr
    assert not (reins.home / ".config").exists()
