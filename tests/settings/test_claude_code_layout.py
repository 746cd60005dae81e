"""One repository that is laid out for Claude Code, and says nothing of Reins, works as it is."""

import json

from support.mcp_server import real_server
from support.provider import MockProvider
from support.script import BILL, BUGGY, FIXED, RUN_TESTS, bash, call, calls, edit, read, say
from support.sessions import child

GUARD = """\
import json, sys
if "--force" in json.load(sys.stdin)["tool_input"].get("command", ""):
    print("Never force.", file=sys.stderr)
    sys.exit(2)
"""


def hook(command, matcher=""):
    return [{"matcher": matcher, "hooks": [{"type": "command", "command": command}]}]


SETTINGS = {
    "enableAllProjectMcpServers": True,
    "permissions": {
        "allow": ["Bash(python3 -m unittest:*)", "mcp__everything", "mcp__files__read_text_file"],
        "deny": ["Read(./.env)", "mcp__everything__get-env", "WebSearch"],
    },
    "hooks": {
        "SessionStart": hook("echo On branch $(git branch --show-current)", "startup"),
        "PreToolUse": hook('python3 "$CLAUDE_PROJECT_DIR"/.claude/hooks/guard.py', "Bash"),
        "PostToolUse": hook("echo '# formatted' >> split.py", "Edit|MultiEdit|Write"),
    },
}
SERVERS = {
    "everything": real_server("everything", "stdio"),
    "files": real_server("filesystem", "${NOTES:-docs}") | {"type": "stdio"},
}
REPOSITORY = BILL | {
    "CLAUDE.md": "# Bills\nFollow @docs/style.md\n",
    "docs/style.md": "Money is never rounded early.\n",
    "docs/tips.txt": "A tip is a percentage.\n",
    "api/CLAUDE.md": "The API is frozen.\n",
    "api/routes.py": "ROUTES = []\n",
    ".env": "KEY=hunter2\n",
    ".mcp.json": json.dumps({"mcpServers": SERVERS}),
    ".claude/settings.json": json.dumps(SETTINGS),
    ".claude/hooks/guard.py": GUARD,
    ".claude/rules/python.md": "---\npaths: '*.py'\n---\nNo star imports.\n",
    ".claude/skills/money/SKILL.md": "---\nname: money\ndescription: Sums.\n---\nCount in cents.\n",
    ".claude/commands/fix.md": "---\nallowed-tools: Bash(git log:*)\n---\n"
    "Fix $ARGUMENTS. Last commit: !`git log -1 --format=%s`\n",
    ".claude/agents/reviewer.md": "---\nname: reviewer\ndescription: Reviews.\n"
    "tools: Read, Grep, Glob\nmodel: haiku\n---\nLook for slips.\n",
}


def mcp(name, **arguments):
    return {"name": "McpCall", "arguments": {"name": f"mcp__{name}", "arguments": arguments}}


def test_it_all_works_unchanged(reins):
    reins.write(REPOSITORY)
    reins.commit_all()
    assert reins("trust", "--yes").code == 0
    docs = reins.project / "docs"
    steps = [
        (read(".claude/skills/money/SKILL.md"), "Count in cents."),
        (read("api/routes.py"), "ROUTES"),
        (read(".env"), "denied by the rule"),
        (bash("git push --force"), "Never force."),
        (call("McpSearch", query="sum of two numbers"), "mcp__everything__get-sum: "),
        (mcp("everything__get-sum", a=100, b=10), "110"),
        (mcp("everything__get-env"), "denied by the rule"),
        (mcp("files__read_text_file", path=f"{docs}/tips.txt"), "A tip is a percentage."),
        (mcp("files__write_file", path=f"{docs}/new.txt", content="x"), "needs approval"),
        (read("split.py"), BUGGY),
        (edit("split.py", BUGGY, FIXED), "split.py"),
        (call("Agent", prompt="Review split.py.", subagent_type="reviewer"), "No slips."),
        (bash(RUN_TESTS), "OK"),
    ]
    replies = [*(calls(step) for step, _ in steps), child(say("No slips.")), say("Fixed.")]
    with MockProvider("anthropic", replies) as mock:
        done = reins.task(mock, prompt="/fix the tip", env={"MCP_TIMEOUT": "120000"})

    assert (done.code, done.json["verdict"], mock.rejections) == (0, "verified", []), done.stderr
    assert done.stderr.count("warning") == 1 and "in `allowed-tools`" in done.stderr
    for (_, expected), result in zip(steps, done.results[1:], strict=True):
        assert expected in result
    first, last = mock.requests[0].text, mock.requests[-1].text
    for early in ("never rounded", "money (", "reviewer: ", "On branch main", "commit: Start"):
        assert early in first
    for late in ("Count in cents", "API is frozen", "No star imports"):
        assert late not in first and last.count(late) == 1
    assert "hunter2" not in last
    [review] = [request for request in mock.requests if request.purpose == "subagent"]
    assert "haiku" in review.json["model"] and "Look for slips." in review.text
    assert (reins.project / "split.py").read_text().endswith("# formatted\n")
    assert reins("undo").code == 0 and reins.git("status", "--porcelain") == ""
