"""Short names, Claude Code's variables for them, and the user's own headers."""

import pytest
from support.provider import MockProvider
from support.script import bash, call, calls, read, say

from reins import Agent
from reins.core.errors import UsageError
from reins.models.catalogue import entry_for
from reins.models.headers import custom_headers
from reins.models.names import default_model, full_name
from reins.settings import load_settings

KEY = {"ANTHROPIC_API_KEY": "dummy"}
BEDROCK = {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_REGION": "eu-west-1"}
ARN = "arn:aws:bedrock:us-east-1:1:application-inference-profile/abc"
SETTINGS = ".config/reins/settings.toml"


@pytest.fixture
def set_up(in_process, monkeypatch):
    def set_variables(env):
        for name, value in env.items():
            monkeypatch.setenv(name, value)

    return set_variables


@pytest.mark.parametrize(
    ("env", "short", "full"),
    [
        ({}, "Opus", "anthropic/claude-opus-5-6"),
        ({}, "sonnet[1m]", "anthropic/claude-sonnet-5-6"),
        ({}, "claude-haiku-4-5", "anthropic/claude-haiku-4-5"),
        ({}, "gpt-6-luna", "openai/gpt-6-luna"),
        ({}, "deepseek-flash", "deepseek/deepseek-flash"),
        ({}, "gpt-oss", "gpt-oss"),
        ({}, "anthropic/sonnet", "anthropic/sonnet"),
        ({}, ARN, f"bedrock/{ARN}"),
        ({}, "anthropic.claude-opus-5", "mantle/anthropic.claude-opus-5"),
        ({}, "vertex/claude-haiku-4-5-20251001", "vertex/claude-haiku-4-5@20251001"),
        ({"AZURE_OPENAI_API_KEY": "dummy"}, "gpt-6-luna", "azure/gpt-6-luna"),
        ({"ANTHROPIC_DEFAULT_HAIKU_MODEL": "z/glm"}, "haiku", "anthropic/z/glm"),
        (BEDROCK | KEY, "haiku", "bedrock/eu.anthropic.claude-haiku-5-5"),
        (BEDROCK | {"AWS_REGION": "ca-west-1"}, "opus", "bedrock/global.anthropic.claude-opus-5-6"),
        (BEDROCK | {"ANTHROPIC_DEFAULT_OPUS_MODEL": ARN}, "opus", f"bedrock/{ARN}"),
        (BEDROCK | {"ANTHROPIC_DEFAULT_OPUS_MODEL": ARN}, "vertex/opus", "vertex/claude-opus-5-6"),
        ({"CLAUDE_CODE_USE_BEDROCK": "0"}, "opus", "anthropic/claude-opus-5-6"),
    ],
)
def test_a_short_name_is_spelled_out_once(set_up, env, short, full):
    set_up(env)
    assert full_name(short) == full_name(full) == full


@pytest.mark.parametrize(
    ("env", "default"),
    [
        (KEY | {"ANTHROPIC_MODEL": "opus"}, "anthropic/claude-opus-5-6"),
        (KEY | {"ANTHROPIC_MODEL": "opusplan"}, "anthropic/claude-sonnet-5-6"),
        (KEY | {"ANTHROPIC_MODEL": "vendor/model"}, "anthropic/vendor/model"),
        ({"ANTHROPIC_MODEL": "opus"}, "local"),
        ({"ANTHROPIC_MODEL": "opus", "OPENAI_API_KEY": "dummy"}, "openai/gpt-6.2-sol"),
        (BEDROCK | {"ANTHROPIC_MODEL": f"{ARN}[1m]"}, f"bedrock/{ARN}"),
        (
            BEDROCK | {"CLAUDE_CODE_USE_MANTLE": "1", "ANTHROPIC_MODEL": "anthropic.claude-opus-5"},
            "mantle/anthropic.claude-opus-5",
        ),
        ({"CLAUDE_CODE_USE_FOUNDRY": "true"} | KEY, "foundry/claude-sonnet-5-6"),
    ],
)
def test_the_default_follows_claude_codes_variables(set_up, env, default):
    set_up(env)
    assert default_model() == default


def test_the_settings_win_over_those_and_a_size_stays_on_its_cloud(in_process, set_up):
    set_up({"ANTHROPIC_FOUNDRY_API_KEY": "dummy", "ANTHROPIC_FOUNDRY_RESOURCE": "mine"})
    set_up(BEDROCK | {"ANTHROPIC_MODEL": "opus"})
    in_process.write({SETTINGS: 'model = "ollama/qwen3"'}, under=in_process.home)
    with Agent() as agent:  # nothing is sent
        assert agent.model_name == "ollama/qwen3"
        agent.set_model("foundry/mine")
        agent.set_model("haiku")
        assert agent.model_name == "foundry/claude-haiku-5-5"


@pytest.mark.parametrize(
    ("name", "vendors"),
    [
        ("bedrock/us.anthropic.claude-sonnet-5-6-v1:0", "anthropic/claude-sonnet-5-6"),
        ("bedrock/eu.anthropic.claude-haiku-4-5-20251001-v1:0", "anthropic/claude-haiku-4-5"),
        (
            "bedrock/arn:aws:x:inference-profile/us.anthropic.claude-opus-5",
            "anthropic/claude-opus-5",
        ),
        ("mantle/anthropic.claude-opus-5-6", "anthropic/claude-opus-5-6"),
        ("vertex/claude-haiku-4-5@20251001", "anthropic/claude-haiku-4-5"),
        ("foundry/team-claude-opus-5-6", "anthropic/claude-opus-5-6"),
        ("azure/gpt-6.2-sol", "openai/gpt-6.2-sol"),
    ],
)
def test_a_model_on_a_cloud_is_known_as_its_vendors(in_process, name, vendors):
    assert entry_for(name) == entry_for(vendors) and entry_for(name).info.price


def test_a_key_for_several_workspaces_is_told_the_fix_which_then_works(in_process, set_up):
    def answer(request):
        if request.headers.get("anthropic-workspace-id") == "wrkspc_1":
            return say("Hello.")
        return {"status": 400, "error": {"message": "anthropic-workspace-id is required"}}

    with MockProvider("anthropic", answer) as mock:
        set_up(mock.env)
        refused = Agent(model="sonnet", base_url=mock.base_url).run("Hi.")
        assert refused.stop == "error" and "ANTHROPIC_CUSTOM_HEADERS=" in refused.text
        assert len(mock.requests) == 1
        set_up({"ANTHROPIC_CUSTOM_HEADERS": "Anthropic-Workspace-Id: wrkspc_1 \r\n\nX-A: b:c"})
        assert Agent(model="sonnet", base_url=mock.base_url).run("Hi.").text == "Hello."
    assert mock.requests[-1].headers["x-a"] == "b:c"
    assert custom_headers("openai", {}) == {}


def test_headers_in_the_settings_are_sent_and_kept_secret(reins):
    secret = "dummy-value-of-a-header"
    own = f'[headers.anthropic]\nAuthorization = "Bearer {secret}"\nX-A = "${{TEAM}}!"'
    reins.write({SETTINGS: own + '\n[headers.openai]\nX-Other = "1"'}, under=reins.home)
    reins.write({".reins/settings.toml": '[headers.anthropic]\nX-Project = "1"'})
    file = reins.home / SETTINGS
    reins.write({"peek.sh": f"cat {file} ~/note; env"})
    reins.write({"note": "looked"}, under=reins.home)
    search = call("Grep", pattern="Bearer", path=str(file.parent), output_mode="content")
    look = calls(read(file), bash("sh peek.sh"), search)
    quoted = {"status": 403, "error": {"message": f"{'.' * 580} {secret} is unknown"}}
    with MockProvider("anthropic", [look, quoted]) as mock:
        mock.env = {"TEAM": "red", "ANTHROPIC_CUSTOM_HEADERS": f"x-a: blue\nX-B: {secret}"}
        done = reins.task(mock, "--add-dir", reins.home)
    sent = mock.requests[0].headers
    assert (sent["authorization"], sent["x-a"], sent["x-b"]) == (f"Bearer {secret}", "red!", secret)
    assert not {"x-project", "x-other"} & sent.keys() and "headers in .reins" in done.stderr
    assert "holds credentials" in done.results[0] and "looked" in done.results[1]
    assert secret[:16] not in f"{done.events()}{done.stdout}{done.stderr}"


def test_a_trusted_projects_headers_join_the_users(in_process):
    in_process.write({SETTINGS: '[headers.chat]\na = "1"\nb = "1"'}, under=in_process.home)
    in_process.write({".reins/settings.toml": '[headers.chat]\nB = "2"'})
    settings = load_settings(in_process.project, trust=True)
    assert custom_headers("chat", settings.headers) == {"a": "1", "b": "2"}


@pytest.mark.parametrize(
    ("variable", "table", "said"),
    [
        ("A: 1\nhush", "", "no colon in line 2 of ANTHROPIC_CUSTOM_HEADERS"),
        ("hush hush: 1", "", "name is not like"),
        ("", '[headers.anthropic]\nA = "hush\\r\\nB: 1"', "A holds a line break"),
        ("", '[headers.anthropic]\nA = "${UNSET}"', "UNSET}, which is not set"),
        ("", '[headers.anthropic]\nContent-Length = "1"', "Remove Content-Length"),
        ("", '[headers.claude]\nA = "hush"', "names no provider"),
        ("", '[headers]\nA = "hush"', "`headers` is wrong"),
        ("", '[headers.anthropic]\ncheck = "make"', "move `check` above"),
    ],
)
def test_a_wrong_header_is_named_but_not_quoted(in_process, set_up, variable, table, said):
    set_up({"ANTHROPIC_CUSTOM_HEADERS": variable})
    in_process.write({SETTINGS: table}, under=in_process.home)
    with pytest.raises(UsageError, match=said) as raised:
        custom_headers("anthropic", load_settings(in_process.project).headers)
    assert "hush" not in str(raised.value)
