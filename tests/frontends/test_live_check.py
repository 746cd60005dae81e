"""`reins doctor --live`, against the strict mock."""

import asyncio

import pytest
from support.ollama import MockOllama
from support.provider import FORMATS, MockProvider
from support.sandbox import free_port

from reins.core.options import Options
from reins.frontends import live_check
from reins.models.named import NamedModel
from reins.settings import Settings

ECHO = {"calls": [{"name": "echo", "arguments": {"word": "hello"}}]}


def findings(name, url):
    return asyncio.run(live_check.check_live(NamedModel(name, url), Options(), Settings()))


@pytest.mark.parametrize("format", FORMATS)
def test_one_small_request_shows_what_works(reins, format):
    with MockProvider(format, [ECHO]) as mock:
        done = reins("doctor", "--live", *mock.flags, env=mock.env)
    assert (done.code, mock.rejections) == (0, [])
    [request] = mock.requests
    assert request.usage["input"] < 100
    topics = ["model", "reached", "access", "stream", "tool", "usage"]
    assert [line.split()[:2] for line in done.stdout.splitlines()[:6]] == [
        ["ok", t] for t in topics
    ]


def test_a_refused_key_fails_and_is_not_shown(reins):
    refusal = {"status": 401, "error": {"message": "bad key dummy-key-for-the-mock\x1b[2J"}}
    with MockProvider("anthropic", [refusal]) as mock:
        done = reins("doctor", "--live", *mock.flags, env=mock.env)
    assert done.code == 1 and "check ANTHROPIC_API_KEY" in done.stdout
    assert "dummy-key" not in done.stdout and "\x1b" not in done.stdout


@pytest.mark.parametrize(
    ("reply", "topic", "fix"),
    [
        ({"status": 429}, "account", "credit"),
        ({"status": 503}, "request", "Try again"),
        ({"status": 404}, "request", "ollama pull coder"),
        ({"fault": "cut"}, "stream", "proxy"),
        ({"text": "I have no tools."}, "tool", "text_tools"),
        ({"calls": [{"name": "echo", "arguments": "{"}]}, "tool", "schema"),
        ({**ECHO, "finish": "cut"}, "tool", "output limit"),
    ],
)
def test_the_step_that_fails_is_named_with_its_fix(in_process, reply, topic, fix):
    with MockOllama([reply]) as mock:
        found = findings(mock.model, mock.base_url)
    [failed] = [finding for finding in found if finding.state == "fix"]
    assert failed.topic == topic and fix in failed.text
    assert len(mock.requests) == 1
    assert "OLLAMA_CONTEXT_LENGTH" in found[-1].text


def test_a_server_that_is_down_or_silent(in_process, monkeypatch):
    [down] = findings("ollama/coder", f"http://127.0.0.1:{free_port()}/v1")
    assert (down.topic, down.state) == ("reached", "fix") and "ollama serve" in down.text
    monkeypatch.setattr(live_check, "TIME_LIMIT", 0.05)
    with MockProvider("chat", [{"fault": "silent"}]) as mock:
        [silent] = findings(mock.model, mock.base_url)
    assert (silent.topic, silent.state) == ("reply", "fix")


def test_the_embedded_model_is_not_downloaded_for_it(reins):
    done = reins("doctor", "--live", "--model", "local")
    assert done.code == 1 and not (reins.home / ".cache").exists()
