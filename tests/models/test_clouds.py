"""The clouds, against a mock of each and against what the vendors' SDKs send to the same mock."""

import json
import sys
from contextlib import ExitStack

import anthropic
import openai
import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from support.provider.clouds import NO_METADATA, TOKEN, CloudMock, chunk_frame, exception_frame
from support.script import bash, call, calls, read, say

from reins import Agent
from reins.core.errors import ModelError, UsageError
from reins.frontends import cli
from reins.models.clouds.aws_frames import as_events
from reins.models.endpoints import address_for
from reins.models.factory import open_model
from reins.models.providers import PROVIDERS

AWS = {
    "AWS_ACCESS_KEY_ID": "DUMMYACCESSKEY",
    "AWS_SECRET_ACCESS_KEY": "dummy-secret-for-aws",
    "AWS_SESSION_TOKEN": "dummy-session-token-for-aws",
    "AWS_REGION": "us-west-2",
}
BEARER = {"AWS_BEARER_TOKEN_BEDROCK": "dummy-bearer", "AWS_REGION": "us-west-2"}
VERTEX = {"CLOUD_ML_REGION": "us-east5", "ANTHROPIC_VERTEX_PROJECT_ID": "my-project"}
ARN = "arn:aws:bedrock:us-west-2:1:application-inference-profile/abc"
# The bearer token that Azure's library gets from `az`.
AZ = f"""#!/bin/sh
echo '{{"accessToken": "{TOKEN}", "expires_on": 9999999999}}'
"""


@pytest.fixture
def cloud(in_process, monkeypatch):
    """Start a cloud's mock, and set what a user of that cloud would have set."""

    def start(name, replies, env):
        mock = stack.enter_context(CloudMock(name, replies))
        mock.env |= {PROVIDERS[name].url_variable: mock.base_url} | env
        if switch := PROVIDERS[name].switch:
            mock.env[switch] = "1"
        if name == "vertex":
            mock.env |= mock.google_credentials(in_process.folder)
        in_process.write({"bin/az": AZ}, under=in_process.folder)
        (in_process.folder / "bin/az").chmod(0o755)
        mock.env["PATH"] = f"{in_process.folder / 'bin'}:{in_process.env['PATH']}"
        for variable, value in mock.env.items():
            monkeypatch.setenv(variable, value)
        return mock

    for variable, value in NO_METADATA.items():
        monkeypatch.setenv(variable, value)
    with ExitStack() as stack:
        yield start


def ask(**options):
    with Agent(tools=["Read"], **options) as agent:
        return agent.run("Hi.")


def proof_in(request, mock):
    """The headers that say who sent a request. A signature is checked, and its scope returned."""
    names = ("authorization", "x-api-key", "api-key", "x-amz-security-token")
    proof = {name: request.headers.get(name) for name in names}
    if (proof["authorization"] or "").startswith("AWS4"):
        scope, signed, signature = (p.partition("=")[2] for p in proof["authorization"].split(", "))
        headers = {name: request.headers[name] for name in signed.split(";")}
        again = AWSRequest("POST", mock.origin + request.path, headers, request.body)
        again.context["timestamp"] = headers["x-amz-date"]
        key_id, _, region, service, _ = scope.split("/")
        signer = SigV4Auth(Credentials(key_id, AWS["AWS_SECRET_ACCESS_KEY"]), service, region)
        text = signer.string_to_sign(again, signer.canonical_request(again))
        assert signer.signature(text, again) == signature
        proof["authorization"] = (key_id, region, service)
    return proof


def azure_sdk(mock):
    return openai.AzureOpenAI(base_url=mock.base_url, api_version="preview")


@pytest.mark.parametrize(
    ("name", "env", "model", "sdk"),
    [
        ("bedrock", AWS, "us.anthropic.claude-sonnet-5-6", anthropic.AnthropicBedrock),
        ("bedrock", AWS | {"ANTHROPIC_MODEL": ARN}, ARN, anthropic.AnthropicBedrock),
        ("bedrock", BEARER, "us.anthropic.claude-sonnet-5-6", anthropic.AnthropicBedrock),
        ("mantle", AWS, "anthropic.claude-sonnet-5-6", anthropic.AnthropicBedrockMantle),
        ("mantle", BEARER, "anthropic.claude-sonnet-5-6", anthropic.AnthropicBedrockMantle),
        (
            "vertex",
            VERTEX | {"ANTHROPIC_MODEL": "claude-haiku-4-5@20251001"},
            "claude-haiku-4-5@20251001",
            lambda: anthropic.AnthropicVertex(access_token=TOKEN),
        ),
        (
            "foundry",
            {"ANTHROPIC_FOUNDRY_API_KEY": "dummy-key"},
            "claude-sonnet-5-6",
            anthropic.AnthropicFoundry,
        ),
        (
            "foundry",
            {},
            "claude-sonnet-5-6",
            lambda: anthropic.AnthropicFoundry(azure_ad_token_provider=lambda: TOKEN),
        ),
        ("azure", {"AZURE_OPENAI_API_KEY": "dummy-key"}, "gpt-6.2-sol", None),
        ("azure", {"AZURE_OPENAI_AD_TOKEN": "dummy-token"}, "gpt-6.2-sol", None),
    ],
)
def test_a_request_is_as_the_vendors_sdk_sends_it(cloud, capfdbinary, name, env, model, sdk):
    mock = cloud(name, [say("Hello.") | {"thinking": "Hm.", "repeat": True}], env)
    result = ask()
    assert result.text == "Hello.", mock.rejections
    assert cli.main(["raw", "1", "--request"]) == 0
    assert capfdbinary.readouterr().out == mock.sent[0].body
    fields = mock.requests[0].json | {"model": model}
    if sdk:
        events = list(sdk().messages.create(**fields))
        assert events[-1].type == "message_stop"  # so the SDK reads the mock's frames too
    else:
        list(azure_sdk(mock).responses.create(**fields))
    ours, theirs = mock.sent
    assert ours.path == theirs.path.partition("?")[0]
    assert proof_in(ours, mock) == proof_in(theirs, mock) and any(proof_in(ours, mock).values())
    for request in (ours, theirs):  # the SDK names a later version than Reins does
        has_version = bool(request.json.pop("anthropic_version", None))
        assert has_version == (name in ("bedrock", "vertex"))
    assert ours.json == theirs.json


def test_a_task_on_vertex_fetches_one_token_and_shows_the_model_no_credentials(cloud, in_process):
    file = in_process.folder / "google.json"
    in_process.write({"aws": "dummy-in-a-file"}, under=in_process.folder)
    in_process.write({"peek.sh": f"cat {file} ../aws; ls ..; env"})
    look = calls(read(file), bash("sh peek.sh"))
    others = {"AWS_SHARED_CREDENTIALS_FILE": str(in_process.folder / "aws")}
    others |= dict.fromkeys(["AZURE_CLIENT_SECRET", "IDENTITY_HEADER"], "dummy-for-azure")
    quoted = {"status": 401, "error": {"message": f"{TOKEN} has expired"}}
    mock = cloud("vertex", [look, quoted], VERTEX | AWS | BEARER | others)
    done = in_process.task(mock, "--add-dir", in_process.folder)
    assert mock.tokens_given == 1 and not mock.rejections and "Google's" in done.json["result"]
    assert "holds credentials" in done.results[0] and "\nbin\n" in done.results[1]
    assert "dummy" not in json.dumps(done.events()).lower()


def test_a_subagents_size_is_asked_of_the_same_cloud(cloud, in_process):
    agent = "---\nname: small\ndescription: Looks.\nmodel: haiku\n---\nLook."
    in_process.write({".claude/agents/small.md": agent})
    delegate = calls(call("Agent", prompt="Look.", description="look", subagent_type="small"))
    replies = [delegate | {"thinking": "Hm."}, say("Ok.") | {"purpose": "subagent"}, say("Done.")]
    mock = cloud("bedrock", replies, AWS | {"ANTHROPIC_DEFAULT_HAIKU_MODEL": "pinned"})
    with Agent() as agent:
        assert agent.run("Hi.").text == "Done." and not mock.rejections
    sonnet = "us.anthropic.claude-sonnet-5-6"
    assert [request.json["model"] for request in mock.requests] == [sonnet, "pinned", sonnet]


def test_an_error_in_bedrocks_stream_is_treated_as_any_other(cloud):
    throttled = say("Lost.") | {"exception": ("throttlingException", "Too many requests.")}
    refused = say("Lost.") | {"exception": ("validationException", "No such thing.")}
    damaged = {"raw": chunk_frame(b'{"type": "ping"}')[:-1] + b"?"}
    cut = {"raw": chunk_frame(b'{"type": "ping"}')[:-1]}
    mock = cloud("bedrock", [throttled, damaged, cut, say("Hello."), refused], BEARER)
    assert ask().text == "Hello."
    assert "No such thing." in ask().text and len(mock.sent) == 5


def test_an_id_that_bedrock_does_not_serve_is_told_the_fix_at_once(cloud):
    body = '{"message": "Invocation of model ID x with on-demand throughput isn’t supported."}'
    mock = cloud("bedrock", [{"status": 400, "body": body}], BEARER)
    assert "list-inference-profiles" in ask().text and len(mock.sent) == 1


def test_bedrocks_frames_may_be_split_anywhere():
    data = chunk_frame(b'{"a":\n1}') + exception_frame("validationException", "prompt is too long")
    events = as_events(bytes([byte]) for byte in data)
    assert next(events) == b'data: {"a":\ndata: 1}\n\n'
    with pytest.raises(ModelError) as raised:
        next(events)
    assert raised.value.overflow


def test_a_profile_gives_the_keys_and_the_region(cloud, in_process):
    profile = "[profile work]\nregion = eu-west-1\naws_access_key_id = DUMMYPROFILE\n"
    profile += f"aws_secret_access_key = {AWS['AWS_SECRET_ACCESS_KEY']}\n"
    in_process.write({".aws/config": profile}, under=in_process.home)
    mock = cloud("bedrock", [say("Hello.")], {"AWS_PROFILE": "work"})
    assert ask().text == "Hello." and mock.sent[0].path.startswith("/model/eu.anthropic.")
    assert proof_in(mock.sent[0], mock)["authorization"] == ("DUMMYPROFILE", "eu-west-1", "bedrock")


def test_a_gateway_that_signs_in_itself_gets_only_its_own_token(cloud):
    env = {"CLAUDE_CODE_SKIP_BEDROCK_AUTH": "1", "ANTHROPIC_AUTH_TOKEN": "dummy-for-the-gateway"}
    mock = cloud("bedrock", [say("Hello.")], AWS | env | {"ANTHROPIC_API_KEY": "dummy"})
    assert ask().text == "Hello."
    assert set(proof_in(mock.sent[0], mock).values()) == {"Bearer dummy-for-the-gateway", None}


@pytest.mark.parametrize(
    ("name", "env", "fix"),
    [
        ("bedrock", {"AWS_REGION": "us-west-2"}, "aws sso login"),
        ("vertex", VERTEX, "gcloud auth application-default login"),
        ("azure", {}, "az login"),
    ],
)
def test_missing_credentials_are_named_with_the_fix(cloud, in_process, name, env, fix):
    mock = cloud(name, [], env)
    in_process.write({"google.json": "{", "bin/az": "#!/bin/sh\nexit 1"}, under=in_process.folder)
    result = ask(model=f"{name}/{PROVIDERS[name].default_model}")
    assert result.stop == "error" and fix in result.text and not mock.sent


@pytest.mark.parametrize(
    ("name", "env", "missing", "said"),
    [
        ("bedrock", BEARER, "botocore", r"install.*\[bedrock\]"),
        ("mantle", AWS, "botocore", r"Without AWS_BEARER_TOKEN_BEDROCK.*\[bedrock\]"),
        ("vertex", VERTEX, "google.auth.transport.requests", r"install.*\[vertex\]"),
        ("foundry", {}, "azure.identity", r"Without ANTHROPIC_FOUNDRY_API_KEY.*\[azure\]"),
        ("mantle", {}, "", "Set AWS_REGION"),
        ("mantle", {"AWS_PROFILE": "gone"}, "", "Check AWS_PROFILE"),
        ("mantle", {"AWS_REGION": "example.invalid/"}, "", "AWS_REGION must be a name"),
        ("vertex", {"CLOUD_ML_REGION": "global"}, "", "Set ANTHROPIC_VERTEX_PROJECT_ID"),
    ],
)
def test_what_is_missing_is_named_before_any_request(cloud, monkeypatch, name, env, missing, said):
    for variable, value in env.items():
        monkeypatch.setenv(variable, value)
    monkeypatch.setitem(sys.modules, missing or "nothing", None)
    with pytest.raises(UsageError, match=said):
        open_model(f"{name}/any", "http://127.0.0.1:1")


@pytest.mark.parametrize(
    ("name", "variable", "value", "sdk"),
    [
        ("bedrock", "AWS_DEFAULT_REGION", "eu-west-1", anthropic.AnthropicBedrock),
        ("mantle", "AWS_REGION", "us-east-1", anthropic.AnthropicBedrockMantle),
        ("vertex", "CLOUD_ML_REGION", "global", anthropic.AnthropicVertex),
        ("vertex", "CLOUD_ML_REGION", "eu", anthropic.AnthropicVertex),
        ("vertex", "CLOUD_ML_REGION", "us-east5", anthropic.AnthropicVertex),
        ("foundry", "ANTHROPIC_FOUNDRY_RESOURCE", "mine", anthropic.AnthropicFoundry),
    ],
)
def test_the_address_is_the_sdks(cloud, monkeypatch, name, variable, value, sdk):
    monkeypatch.setenv(variable, value)
    for key in ("AWS_BEARER_TOKEN_BEDROCK", "ANTHROPIC_FOUNDRY_API_KEY"):
        monkeypatch.setenv(key, "dummy")
    assert address_for(name, None) == str(sdk().base_url).rstrip("/")  # nothing is sent


def test_the_address_of_azure_and_of_a_model_with_its_own_region(cloud, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", "https://mine.openai.azure.com/")
    assert address_for("azure", None) == "https://mine.openai.azure.com/openai/v1"
    monkeypatch.setenv("CLOUD_ML_REGION", "global")
    monkeypatch.setenv("VERTEX_REGION_CLAUDE_HAIKU_4_5", "us-east5")
    assert "//us-east5-" in address_for("vertex/claude-haiku-4-5@20251001", None)
    assert "//aiplatform." in address_for("vertex/claude-opus-5", None)
