"""The window and abilities that a server of one's own reports. The servers here are simulated."""

import pytest
from support.ollama import MockOllama
from support.provider import MockProvider
from support.script import say

from reins import Agent
from reins.core.events import Requested, Warned, every


def run(mock, model="ollama/coder", **options):
    """Do one task, and give its last request and the warnings."""
    with Agent(model=model, base_url=mock.base_url, tools=["Read"], **options) as agent:
        assert agent.run("Hi.").stop == "answered"
        return every(Requested, agent.events)[-1], [w.text for w in every(Warned, agent.events)]


def test_ollamas_small_window_is_kept_to_and_named_with_its_fix(reins):
    with MockOllama([say("Read.")]) as mock:
        done = reins.task(mock, prompt="A long task. " * 3_000)
    assert done.code == 0
    assert "4,096" in done.stderr and "OLLAMA_CONTEXT_LENGTH=32768 ollama serve" in done.stderr
    [request] = mock.requests
    assert request.usage["input"] + request.json["max_tokens"] <= 4_096


def test_a_restart_with_a_larger_window_counts_at_once(in_process):
    with MockOllama([say("One."), say("Two.")]) as mock:
        with Agent(model=mock.model, base_url=mock.base_url, tools=[]) as agent:
            agent.run("Hi.")
            mock.loaded["context_length"] = 65_536
            agent.run("Again.")
        assert [request.window for request in every(Requested, agent.events)] == [4_096, 65_536]
        assert len(every(Warned, agent.events)) == 1
    assert mock.asked.count("/api/generate") == mock.asked.count("/api/show") == 1


@pytest.mark.parametrize(
    ("served", "chosen", "window", "warns"),
    [(65_536, None, 65_536, False), (8_192, 4_096, 4_096, False), (40_000, 64_000, 40_000, True)],
)
def test_the_users_window_stands_if_the_server_has_it(in_process, served, chosen, window, warns):
    with MockOllama([say("Hi.")], served) as mock:
        request, warnings = run(mock, context_window=chosen)
    assert (request.window, bool(warnings)) == (window, warns)


def test_a_model_that_is_listed_under_its_twins_name_is_found_through_any_provider(in_process):
    with MockOllama([say("Hi.")]) as mock:
        mock.loaded["name"] = "twin:latest"
        assert run(mock, "chat/coder")[0].window == 4_096


@pytest.mark.parametrize("chosen", [None, False])
def test_abilities_come_from_the_server_unless_the_user_has_chosen(in_process, chosen):
    with MockOllama([say("Hi.")], 65_536, ["completion", "vision"]) as mock:
        sampling = run(mock, text_tools=chosen)[0].sampling
    assert (sampling.text_tools, sampling.blind) == (chosen is None, False)


@pytest.mark.parametrize(
    ("listed", "window", "fix"),
    [
        ({"id": "a.gguf", "owned_by": "llamacpp"}, 8_192, "--ctx-size 32768"),
        ({"owned_by": "llamacpp", "meta": {"n_ctx_train": 8_192}}, 8_192, "takes no more"),
        ({"id": "coder", "owned_by": "vllm", "max_model_len": 16_384}, 16_384, "length of 32768"),
    ],
)
def test_other_servers_say_their_window_too(in_process, listed, window, fix):
    with MockOllama([say("Hi.")]) as mock:
        properties = {"default_generation_settings": {"n_ctx": 8_192}}
        mock.answers = {"/v1/models": {"data": [listed]}, "/props": properties}
        request, [warning] = run(mock, "chat/coder")
    assert request.window == window and fix in warning


@pytest.mark.parametrize("loaded", [{"name": "coder:latest"}, {"context_length": "big"}, 7])
def test_a_server_that_says_nothing_useful_changes_nothing(in_process, loaded):
    with MockOllama([say("Hi.")]) as mock:
        mock.loaded = loaded
        request, warnings = run(mock)
    assert (request.window, warnings) == (32_768, [])


def test_a_request_that_fills_the_window_exactly_was_cut(in_process):
    with MockOllama([{"text": "Hi.", "usage": {"input": 65_536}}], 65_536) as mock:
        [warning] = run(mock)[1]
    assert "truncating" in warning


def test_a_reply_that_uses_every_token_it_may_is_not_the_answer(reins):
    reins.write({".reins/settings.toml": '[models."openai/mine"]\nmax_output = 50'})
    replies = [{"text": "The first half", "usage": {"output": 50}}, say("Whole.")]
    with MockProvider("responses", replies, model="openai/mine") as mock:
        assert reins.task(mock, "--trust").json["result"] == "Whole."
