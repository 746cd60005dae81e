"""SmolLM2-135M-Instruct, fetched and converted by the product. It is too small to fix a bug."""

import asyncio
import math
import signal

import pytest
from support.command import read_events, wait_until
from support.script import BILL, RUN_TESTS

from reins.core.errors import ModelError
from reins.core.messages import Prompt, Reply, Request, Sampling, UserText
from reins.models.embedded import EmbeddedModel, prepare

pytestmark = pytest.mark.model
NAME = "local/HuggingFaceTB/SmolLM2-135M-Instruct"
CAPITAL = "What is the capital of France?"


@pytest.fixture(scope="module")
def model():
    """As a file's name, so that commands with a home of their own need no second download."""
    return f"local/{prepare(NAME)}"


@pytest.fixture(autouse=True)
def one_thread(reins, monkeypatch):
    reins.env["REINS_THREADS"] = "1"  # on a busy machine, more are far slower
    monkeypatch.setenv("REINS_THREADS", "1")


def ask(model, *messages, **sampling):
    sampling = Sampling(**{"temperature": 0, "max_output": 24, **sampling})
    request = Request(Prompt("Answer briefly.", messages), sampling)
    return asyncio.run(EmbeddedModel(model).reply(request, lambda _: None))


def task(reins, model, prompt, *flags):
    return reins("-p", prompt, "--model", model, "--temperature=0", "--output-format=json", *flags)


def test_the_conversion_kept_what_the_model_knows(reins, model):
    done = task(reins, model, CAPITAL, "--no-tools", "--logprobs", "--max-turns=1")
    reply = done.events("replied")[0]["reply"]
    assert "Paris" in reply["text"]
    assert "".join(token["text"] for token in reply["tokens"]) == reply["text"]
    for token in reply["tokens"]:
        assert len(token["top"]) == 5 and token["top"][0] == [token["text"], token["logprob"]]
        assert 0 < sum(math.exp(logprob) for _, logprob in token["top"]) < 1.001


def test_a_real_tool_call(reins, model):
    reins.write({"notes.txt": "The door code is 7291.\n"})
    prompt = (
        "Repeat these two lines exactly.\n\nThought: I need the file.\n"
        'Action: {"name": "Read", "arguments": {"file_path": "notes.txt"}}'
    )
    done = task(reins, model, prompt, "--tools=Read", "--max-turns=1")
    assert done.results == ["1\tThe door code is 7291."]


def test_guided_mode_is_the_default_and_its_grammar_holds(reins, model):
    reins.write(BILL)
    done = task(reins, model, "Fix it.", f"--check={RUN_TESTS}", "--check-retries=0")
    text = done.events("replied")[0]["reply"]["text"]
    assert text.startswith("Corrected split.py:\n```python\n")


def test_a_prefix_is_read_once(model):
    first = ask(model, UserText(CAPITAL))
    second = ask(model, UserText(CAPITAL), Reply(first.text), UserText("And of Italy?"))
    assert second.usage.cache_read >= first.usage.input and "Rome" in second.text


def test_reading_ahead_does_not_change_a_reply(model, monkeypatch):
    from reins.models.embedded import sampling

    asked = UserText("Repeat: one two three four five six seven eight nine ten eleven")
    quick = ask(model, asked, max_output=12)
    for guess in ([], [5, 6, 7]):
        monkeypatch.setattr(sampling, "_guess", lambda _, guess=guess: guess)
        assert ask(model, asked, max_output=12).text == quick.text


def test_memory_that_grows_keeps_what_was_read(model, monkeypatch):
    from reins.models.embedded import completion, runtime

    monkeypatch.setattr(runtime, "_FIRST_SIZE", 256)
    completion.load.cache_clear()
    start = "My dog is called Biscuit. " + "It rains. " * 60
    ask(model, UserText(start), max_output=1)
    reply = ask(model, UserText(start + "It rains. " * 20 + "What is my dog called?"))
    assert 150 < reply.usage.cache_read < 256 < reply.usage.input and "Biscuit" in reply.text


def test_a_grammar_and_the_output_limit_hold(model):
    assert ask(model, UserText(CAPITAL), grammar='root ::= "Zürich 東"').text == "Zürich 東"
    assert ask(model, UserText(CAPITAL), max_output=2).finish == "cut"


def test_too_long_a_prompt_is_an_overflow(model):
    with pytest.raises(ModelError, match="this model reads 8,192") as caught:
        ask(model, UserText("word " * 9_000))
    assert caught.value.overflow


def test_an_interrupt_stops_it_while_it_reads(reins, model):
    flags = ["--model", model, "--no-tools", "--output-format=json"]
    process = reins.start("-p", "word " * 4_000, *flags)
    wait_until(
        lambda: any(b'"requested"' in log.read_bytes() for log in reins.home.rglob("*.jsonl"))
    )
    process.send_signal(signal.SIGINT)
    done = reins.finish(process)
    assert done.code == 130 and not read_events(done.json["session_file"], "replied")


def test_cancelling_stops_a_batch_halfway_and_the_model_still_answers(model):
    from reins.models.embedded import completion, runtime

    memory = completion.load(prepare(model))
    memory.cancel.set()
    with pytest.raises(runtime.Cancelled):
        memory.read(memory.weights.tokenize(CAPITAL))
    assert "Paris" in ask(model, UserText(CAPITAL)).text


def test_a_damaged_file_is_named(reins):
    reins.write({"bad.gguf": b"GGUF and nothing more"})
    done = task(reins, "local/bad.gguf", "Hello", "--no-tools")
    assert done.code == 1 and "bad.gguf is damaged" in done.stderr


def test_tokens_are_those_of_the_reference_tokenizer(reins, model):
    from reins.models.embedded.vocabulary import _by_hub_file

    text = BILL["test_split.py"] + "naïve 東京 12345 <|im_end|>"
    reins.write({"sample.txt": text})
    *rows, summary = reins("tokens", "sample.txt", "--model", model).stdout.splitlines()
    reference = _by_hub_file(NAME.removeprefix("local/"), text)
    assert [int(row.split()[0]) for row in rows] == [token for token, _ in reference]
    assert "SmolLM2-135M-Instruct" in summary
