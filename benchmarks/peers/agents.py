"""The table of agents under test. To add one, append an Agent to AGENTS.

In argv, env and files, these are filled in: $root (the agent's install folder), $url (the mock,
without /v1), $key (a dummy key), $prompt, $path (the scrubbed PATH) and $turns (the turn limit).
"""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from support.script import call

Call = dict[str, object]


@dataclass(frozen=True)
class Tools:
    """How each scripted step is spelled for one agent. Edits replace one whole line."""

    shell: Callable[[str], Call]
    read: Callable[[str], Call]
    edit: Callable[[str, str, str], Call]


@dataclass(frozen=True)
class Agent:
    name: str
    folder: str  # under --peers
    package: str  # npm or pip name, to look up the installed version
    argv: str  # split like a shell command line, then filled in
    wire: str  # one of the mock's formats
    tools: Tools
    env: dict[str, str] = field(default_factory=dict)  # added to PATH and HOME
    files: dict[str, str] = field(default_factory=dict)  # written under the fresh HOME
    turn_limit: str = ""  # arguments that stop it after $turns turns


def _patch(path: str, old: str, new: str) -> str:
    return f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch\n"


def _codex_js(tool: str, argument: object) -> Call:
    return {"name": "exec", "input": f"text(await tools.{tool}({json.dumps(argument)}));"}


CLAUDE_CODE = Agent(
    name="claude-code",
    folder="claude-code",
    package="@anthropic-ai/claude-code",
    argv="$root/node_modules/.bin/claude -p $prompt --output-format json"
    " --allowedTools Bash,Read,Edit,Write",
    wire="anthropic",
    tools=Tools(
        shell=lambda command: call("Bash", command=command),
        read=lambda path: call("Read", file_path=path),
        edit=lambda p, old, new: call("Edit", file_path=p, old_string=old, new_string=new),
    ),
    env={
        "PATH": "$root/node_modules/.bin:$path",
        "ANTHROPIC_API_KEY": "$key",
        "ANTHROPIC_BASE_URL": "$url",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_ERROR_REPORTING": "1",
        "DISABLE_TELEMETRY": "1",
    },
    turn_limit="--max-turns $turns",
)

CODEX = Agent(
    name="codex",
    folder="codex",
    package="@openai/codex",
    argv="$root/node_modules/.bin/codex exec $prompt --json --sandbox danger-full-access",
    wire="responses",
    # Codex's default model reaches its tools through one JavaScript tool, `exec`.
    tools=Tools(
        shell=lambda command: _codex_js("exec_command", {"cmd": command}),
        read=lambda path: _codex_js("exec_command", {"cmd": f"cat {path}"}),
        edit=lambda p, old, new: _codex_js("apply_patch", _patch(p, old, new)),
    ),
    env={"MOCK_API_KEY": "$key"},
    files={
        ".codex/config.toml": """\
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false  # otherwise it syncs a plugin catalogue at start-up

[model_providers.mock]
name = "mock"
base_url = "$url/v1"
env_key = "MOCK_API_KEY"
wire_api = "responses"
"""
    },
)

PI = Agent(
    name="pi",
    folder="pi",
    package="@mariozechner/pi-coding-agent",
    argv="$root/node_modules/.bin/pi --provider anthropic --model claude-sonnet-4-5 -p $prompt",
    wire="anthropic",
    tools=Tools(
        shell=lambda command: call("bash", command=command),
        read=lambda path: call("read", path=path),
        edit=lambda p, old, new: call("edit", path=p, edits=[{"oldText": old, "newText": new}]),
    ),
    env={"ANTHROPIC_API_KEY": "$key", "PI_OFFLINE": "1", "PI_TELEMETRY": "0"},
    files={".pi/agent/models.json": json.dumps({"providers": {"anthropic": {"baseUrl": "$url"}}})},
)

REINS = Agent(
    name="reins",
    folder="reins",
    package="reins-agent",
    argv="$root/bin/reins -p $prompt --output-format json"
    " --model anthropic/claude-sonnet-5-6 --base-url $url",
    wire="anthropic",
    tools=CLAUDE_CODE.tools,
    env={"ANTHROPIC_API_KEY": "$key"},
    turn_limit="--max-turns $turns",
)

AGENTS = [
    REINS,
    replace(REINS, name="reins-4tools", argv=REINS.argv + " --tools Bash,Read,Edit,Write"),
    replace(REINS, name="reins-released", folder="reins-released"),
    CLAUDE_CODE,
    CODEX,
    PI,
]
