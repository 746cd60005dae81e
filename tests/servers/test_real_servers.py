"""Reins against real servers, in each of the three wire formats. Run by `make test-servers`."""

import asyncio

import pytest
from support.command import wait_until

from reins import Agent
from reins.core.messages import Delta, Prompt, Request, Sampling, UserText
from reins.models.factory import open_model

pytestmark = pytest.mark.servers
SMALL_WINDOW = 1_024
MODELS = ("smol", "plain", "small")
CAPITAL = "What is the capital of France?"
PROSE = "The river runs past the old mill and on to the sea. "


class Route:
    """One wire format to one server."""

    def __init__(self, reins, server, provider):
        if (provider, server.name) == ("chat", "Ollama"):
            provider = "ollama"
        self.reins, self.server, self.provider = reins, server, provider

    def address(self, model="smol"):
        url = self.server.urls[model]
        return f"{self.provider}/{model}", url if self.provider == "anthropic" else f"{url}/v1"

    def flags(self, model="smol"):
        name, url = self.address(model)
        return ["--model", name, "--base-url", url]

    def task(self, prompt, *flags, model="smol"):
        return self.reins("-p", prompt, "--output-format=json", *self.flags(model), *flags)

    def ask(self, text, on_delta=lambda _: None):
        request = Request(Prompt("", (UserText(text),)), Sampling(max_output=24, temperature=0))
        return asyncio.run(open_model(*self.address()).reply(request, on_delta))


def set_up(reins, max_output):
    """Greedy and short replies. The servers take any key, and two of the providers want one."""
    lines = ["temperature = 0"]
    for provider in ("ollama", "chat", "anthropic", "openai"):
        lines += [f'[models."{provider}/{m}"]\nmax_output = {max_output}' for m in MODELS]
    reins.write({".config/reins/settings.toml": "\n".join(lines)}, under=reins.home)


@pytest.fixture(params=["chat", "anthropic", "openai"])
def route(request, server, in_process, monkeypatch):
    for variable in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY"):
        in_process.env[variable] = "dummy"
        monkeypatch.setenv(variable, "dummy")
    set_up(in_process, max_output=64)
    return Route(in_process, server, request.param)


def warnings(done):
    return "\n".join(event["text"] for event in done.events("warned"))


def test_a_reply_streams_and_is_counted(route):
    deltas = []
    reply = route.ask(CAPITAL, deltas.append)
    assert "Paris" in reply.text
    assert len(deltas) > 3 and "".join(delta.text for delta in deltas) == reply.text
    assert reply.usage.input > 8 and reply.usage.output >= len(deltas)
    assert route.ask(CAPITAL).usage.input == reply.usage.input  # also when it is in the cache


def test_a_reply_that_reaches_the_output_limit_is_known_to_be_cut(route):
    done = route.task("Tell a long story about a river.", "--no-tools", "--max-turns=1")
    assert done.events("replied")[0]["reply"]["finish"] == "cut"
    assert done.json["stop"] == "max_turns"  # and so it is not taken for the answer


def test_a_native_call_runs_and_its_result_is_read(route):
    route.reins.write({"notes.txt": "The door code is 7291.\n"})
    prompt = 'Call the tool Read with the file_path "notes.txt".'
    done = route.task(prompt, "--tools=Read", "--max-turns=2")
    assert done.results[:1] == ["1\tThe door code is 7291."], done.stderr
    first, second = (event["reply"] for event in done.events("replied"))
    assert not first["calls"][0]["id"].startswith("text_")  # the server parsed it, not Reins
    assert second["usage"]["input"] > first["usage"]["input"] + 20
    assert not done.events("omitted") and not done.events("retried"), done.stderr


def test_a_model_with_no_native_calls_is_asked_for_them_as_text(route):
    done = route.task(CAPITAL, "--tools=Read", "--max-turns=1", model="plain")
    assert "no native tool calls" in warnings(done)
    [request], [replied] = done.events("requested"), done.events("replied")
    assert request["sampling"]["text_tools"]
    assert replied["reply"]["usage"]["input"] > request["estimate"]  # the tools were not dropped


def test_too_long_a_task_is_kept_within_the_real_window(route):
    logged = route.server.log.stat().st_size
    done = route.task(PROSE * 150 + CAPITAL, "--no-tools", "--max-turns=1", model="small")
    assert "window of only 1,024 tokens" in warnings(done)
    [request], [replied] = done.events("requested"), done.events("replied")
    assert request["window"] == SMALL_WINDOW
    assert 200 < replied["reply"]["usage"]["input"] < SMALL_WINDOW
    assert b"truncating" not in route.server.log.read_bytes()[logged:]


def test_an_overflow_that_was_not_foreseen_is_never_silent(route):
    digits = "3141592653" * 130  # a token each, and so four times as many as Reins expects
    turns = 1 if route.server.name == "Ollama" else 4
    done = route.task(f"{digits}\n{CAPITAL}", "--no-tools", f"--max-turns={turns}", model="small")
    if route.server.name == "Ollama":  # it cuts the request, and only its count shows that
        assert "The server is truncating" in warnings(done), done.stderr
    else:
        assert "as too long" in warnings(done) and done.events("compacted"), done.stderr
        assert done.events("replied")[0]["reply"]["usage"]["input"] < SMALL_WINDOW


def test_an_interrupt_stops_the_reply_and_the_session_goes_on(route):
    def interrupt_once_it_writes(event):
        if isinstance(event, Delta):
            agent.interrupt()

    set_up(route.reins, max_output=1_000)
    server, (model, url) = route.server, route.address()
    before = server.log.read_bytes().count(b"cancel task")
    with Agent(model=model, base_url=url, tools=[], on_event=interrupt_once_it_writes) as agent:
        assert agent.run("Tell a long story about a river.").stop == "interrupted"
        if server.name == "llama-server":  # Ollama logs nothing that tells this from an ending
            wait_until(lambda: server.log.read_bytes().count(b"cancel task") > before, 20)
    set_up(route.reins, max_output=16)
    done = route.task(CAPITAL, "--continue", "--no-tools", "--max-turns=1")
    assert len(done.events("said")) == 2 and len(done.events("replied")) == 1, done.stderr


def test_doctor_finds_that_all_works(route):
    done = route.reins("doctor", "--live", *route.flags())
    assert done.code == 0, done.stdout
    assert "called echo with 'hello'" in done.stdout
    assert "4,096 tokens, says the server" in done.stdout
