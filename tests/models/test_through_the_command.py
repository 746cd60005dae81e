"""The real command against the strict mock. The model is simulated; the wire is real."""

import json
from itertools import pairwise

import pytest
from support.provider import FORMATS, MockProvider, units
from support.script import BILL, FIX_BILL, FIXED, RUN_TESTS, say, write

from reins.models.retry import RETRIES

each_format = pytest.mark.parametrize("format", FORMATS)
CHECKED = ["--check", RUN_TESTS, "--allow", f"Bash({RUN_TESTS})"]


@each_format
def test_the_bill_splitter_is_fixed(reins, format):
    reins.write(BILL)
    with MockProvider(format, [{"thinking": "Hm.", **reply} for reply in FIX_BILL]) as mock:
        done = reins.task(mock, *CHECKED)
    assert (done.code, done.json["verdict"], mock.rejections) == (0, "verified", [])
    assert FIXED in (reins.project / "split.py").read_text()
    for first, second in pairwise(mock.requests):
        before = units(format, first.json)
        assert units(format, second.json)[: len(before)] == before
    usage = done.json["usage"]
    assert usage["cache_read_input_tokens"] == sum(r.usage["input"] for r in mock.requests[:-1])
    assert done.json["tokens_read"] == sum(r.usage["input"] for r in mock.requests)
    assert (done.json["total_cost_usd"] is None) == (format == "chat")


def test_the_bill_splitter_is_fixed_with_calls_as_text(reins):
    def written(reply):
        actions = [f"Action: {json.dumps(call)}" for call in reply.get("calls", ())]
        return say("\n".join(["Thought: on we go.", *actions])) if actions else reply

    reins.write(BILL)
    with MockProvider("chat", map(written, FIX_BILL)) as mock:
        done = reins.task(mock, "--text-tools", *CHECKED)
    assert (done.code, done.json["verdict"], mock.rejections) == (0, "verified", [])
    assert not any("tools" in request.json for request in mock.requests)
    assert mock.requests[1].json["messages"][-1]["content"].startswith("Observation")


@pytest.mark.parametrize(("format", "fault"), [("anthropic", "cut"), ("responses", "stalled")])
def test_a_fragment_is_never_the_answer(reins, format, fault):
    env = {"REINS_IDLE_TIMEOUT": "0.1"} if fault == "stalled" else {}
    with MockProvider(format, lambda request: {"fault": fault}) as mock:
        done = reins("-p", "Hi.", *mock.flags, env=mock.env | env)
    assert done.code == 1
    assert "first half" not in done.stdout
    assert f"Gave up after {len(mock.requests)} attempts" in done.stderr
    assert 1 < len(mock.requests) <= RETRIES + 1


def test_a_retry_is_shown_and_only_the_whole_answer_is_printed(reins):
    replies = [{"status": 529, "error": {"message": "Overloaded"}}, {"fault": "cut"}, say("Hello.")]
    with MockProvider("anthropic", replies) as mock:
        done = reins("-p", "Hi.", *mock.flags, env=mock.env)
    assert (done.code, done.stdout) == (0, "Hello.\n")
    assert "Overloaded" in done.stderr and "broke off" in done.stderr


@each_format
def test_a_write_with_cut_arguments_never_runs(reins, format):
    cut = {**write("a.txt", "line\n" * 40), "thinking": "Hm.", "finish": "cut"}
    with MockProvider(format, [cut, say("I ran out of room.")]) as mock:
        done = reins.task(mock)
    assert not (reins.project / "a.txt").exists()
    assert (len(mock.requests), mock.rejections) == (2, [])
    assert "cut" in done.results[0]


def test_a_call_written_as_text_runs_under_the_usual_permissions(reins):
    def written(path):
        return json.dumps(write(path, "x")["calls"][0])

    replies = [written("a.txt"), written("b.txt"), f"A call looks like {written('c.txt')}."]
    with MockProvider("anthropic", [{"thinking": "Hm.", "text": text} for text in replies]) as mock:
        reins.task(mock, "--deny", "Edit(b.txt)")
    assert [path.name for path in reins.project.glob("*.txt")] == ["a.txt"]
    assert (len(mock.requests), mock.rejections) == (3, [])


def test_a_session_moves_between_providers(reins):
    reins.write({"a.txt": "text"})
    weak = {"name": "Read", "arguments": {"file_path": "a.txt"}, "id": "functions.Read:0"}
    for format in ("chat", "anthropic", "responses", "anthropic"):
        replies = [{"thinking": "Hm.", "calls": [weak, weak]}, say("Read.")]
        with MockProvider(format, replies) as mock:
            done = reins.task(mock, "--session", "tour")
        assert (done.code, mock.rejections) == (0, [])


def test_the_spend_cap_stops_an_endless_stream(reins):
    with MockProvider("anthropic", [{"fault": "endless", "interval": 0.001}]) as mock:
        done = reins.task(mock, "--max-budget-usd", "0.02")
    assert (done.code, done.json["stop"]) == (4, "max_budget")


def test_a_refusal_is_declined(reins):
    with MockProvider("responses", [{"text": "I cannot.", "finish": "declined"}]) as mock:
        done = reins.task(mock)
    assert (done.code, done.json["stop"], done.json["result"]) == (3, "declined", "I cannot.")


def test_a_missing_key_is_a_usage_error(reins):
    with MockProvider("anthropic", []) as mock:
        done = reins("-p", "Hi.", *mock.flags)
    assert done.code == 2 and "ANTHROPIC_API_KEY" in done.stderr
    assert not mock.requests
