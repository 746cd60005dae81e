"""The stream readers, on dialects that no recording covers and on damaged input."""

import json
import random

import pytest
from support.provider import FORMATS, MODELS, stream_for

from reins.core.errors import ModelError
from reins.core.messages import Call, Prompt, Request, Token, ToolResult, UserText
from reins.models import wire
from reins.models.factory import request_body
from reins.models.hosted import format_of

REPLY = {
    "thinking": "Let me see about the café.",
    "text": "Reading 東京 \u2028 and \u0085 now.",
    "calls": [{"name": "Read", "arguments": {"file_path": "é.py"}}, {"name": "Grep"}],
}
each_format = pytest.mark.parametrize("format", FORMATS)


def stream(format, reply):
    body = request_body(MODELS[format], Request(Prompt("", (UserText("Hi."),))))
    return stream_for(format, json.loads(body), reply)


def read(format, *chunks):
    reader = format_of(MODELS[format]).Stream(MODELS[format])
    for chunk in chunks:
        reader.feed(chunk)
    return reader.finish()


def events(*items):
    return b"".join(b"data: %s\n\n" % json.dumps(item).encode() for item in items)


def chat(*deltas, finish="stop"):
    chunks = [{"choices": [{"delta": delta}]} for delta in deltas]
    return read("chat", events(*chunks, {"choices": [{"finish_reason": finish}]}))


@each_format
@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r"])
def test_line_endings_a_bom_and_comments_change_nothing(format, ending):
    plain = stream(format, REPLY)
    data = b"\xef\xbb\xbf" + plain.replace(b"\n\n", b"\n: alive\n\n").replace(b"\n", ending)
    reply = read(format, *(data[at : at + 1] for at in range(len(data))))
    assert reply == read(format, plain.rstrip())
    assert (reply.text, reply.thinking) == (REPLY["text"], REPLY["thinking"])
    assert [call.arguments for call in reply.calls] == [{"file_path": "é.py"}, {}]


@each_format
@pytest.mark.parametrize("script", [REPLY, {"text": REPLY["text"]}])
def test_a_stream_that_stops_anywhere_is_whole_or_an_error(format, script):
    data = stream(format, script)
    whole, errors = read(format, data), 0
    for end in range(0, len(data), 5):
        try:
            reply = read(format, data[:end])
        except ModelError as error:
            assert error.transient
            errors += 1
        else:
            assert (reply.text, reply.calls) == (whole.text, whole.calls)
    assert errors > len(data) / 10


@each_format
def test_a_gateways_done_does_not_complete_half_an_answer(format):
    frames = stream(format, {"text": "A long answer. " * 20}).split(b"\n\n")
    with pytest.raises(ModelError, match="broke off"):
        read(format, b"\n\n".join([*frames[:6], b"data: [DONE]", b""]))


@each_format
@pytest.mark.parametrize("arguments", ["", '{"file_path": "a.py", "content": "and so on"}'])
def test_the_output_limit_spoils_only_the_last_call(format, arguments):
    calls = [{"name": "Grep", "arguments": ""}, {"name": "Write", "arguments": arguments}]
    reply = read(format, stream(format, {"calls": calls, "finish": "cut"}))
    assert reply.finish == "cut"
    assert [call.malformed for call in reply.calls] == [None, arguments[: len(arguments) // 2]]


@each_format
@pytest.mark.parametrize("arguments", ["[1]", "null", "{'a': 1}", '{"a": "\\ud800"}', "[" * 9_999])
def test_arguments_that_are_no_object_are_marked(format, arguments):
    [call] = read(format, stream(format, {"calls": [{"name": "X", "arguments": arguments}]})).calls
    assert (call.arguments, call.malformed) == ({}, arguments)


@each_format
def test_a_refusal_is_declined_and_makes_no_call(format):
    reply = read(format, stream(format, {**REPLY, "text": "No.", "finish": "declined"}))
    assert (reply.finish, reply.text, reply.calls) == ("declined", "No.", ())


def test_calls_that_failed_schema_enforcement_are_discarded():
    data = stream("anthropic", REPLY)
    data = data.replace(b'"stop_reason": "tool_use"', b'"stop_reason": "schema_enforcement_failed"')
    with pytest.raises(ModelError, match="schema_enforcement_failed"):
        read("anthropic", data)


@pytest.mark.parametrize("format", ["anthropic", "responses"])
def test_new_kinds_of_event_are_passed_over(format):
    data = stream(format, REPLY)
    assert read(format, events({"type": "novelty"}), data) == read(format, data)


def piece(name=None, arguments=None, **more):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}, **more}]}


DIALECTS = {
    "no index": [piece("A", '{"n"', id="a"), piece(None, ":1}"), piece("B", '{"n":2}', id="b")],
    "no index or id": [piece("A", '{"n":1}'), piece("B", '{"n":'), piece(None, "2}")],
    "one index": [piece("A", '{"n":1}', index=0, id="a"), piece("B", '{"n":2}', index=0, id="b")],
    "one id": [piece("A", '{"n":1}', index=0, id="0"), piece("B", '{"n":2}', index=1, id="0")],
    "objects": [piece("A", {"n": 1}, index=0), piece("B", {"n": 2}, index=1)],
    "interleaved by id": [
        piece("A", '{"n":', id="a"),
        piece("B", '{"n":', id="b"),
        piece(None, "1}", id="a"),
        piece(None, "2}", id="b"),
    ],
    "names repeated": [
        piece("A", '{"n":', index=0, id="a"),
        piece("A", "1}", index=0, id="a"),
        piece("B", '{"n":2}', index=1, id="b"),
        piece("B", "", index=1, id="b"),
    ],
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_calls_are_told_apart_in_every_dialect(dialect):
    calls = chat(*DIALECTS[dialect]).calls
    assert [(call.name, call.arguments) for call in calls] == [("A", {"n": 1}), ("B", {"n": 2})]


def test_geminis_signature_may_come_in_a_delta_of_its_own():
    extra = {"google": {"thought_signature": "abc"}}
    reply = chat(piece("A", "{}", id="a"), {"tool_calls": [{"extra_content": extra}]})
    assert reply.calls == (Call("a", "A", {}),)
    request = Request(Prompt("", (UserText("Hi."), reply, ToolResult("a", "ok"))))
    sent = json.loads(request_body(MODELS["chat"], request))
    assert sent["messages"][1]["tool_calls"][0]["extra_content"] == extra


def test_reasoning_under_both_names_counts_once():
    assert chat({"reasoning": "hm", "reasoning_content": "hm"}, {"content": "a"}).thinking == "hm"


def test_an_error_after_the_finish_reason_still_counts():
    end = {"choices": [{"delta": {"content": "a"}, "finish_reason": "stop"}]}
    with pytest.raises(ModelError, match="upstream died"):
        read("chat", events(end, {"error": {"code": 502, "message": "upstream died"}}))


def test_log_probabilities_are_kept():
    entry = {"token": "a", "logprob": -0.5, "top_logprobs": [{"token": "b", "logprob": -1}]}
    choice = {"delta": {"content": "a"}, "logprobs": {"content": [entry]}, "finish_reason": "stop"}
    assert read("chat", events({"choices": [choice]})).tokens == (Token("a", -0.5, (("b", -1),)),)


def test_a_reply_cannot_grow_without_bound(monkeypatch):
    monkeypatch.setattr(wire, "MAX_REPLY_CHARACTERS", 100)
    with pytest.raises(ModelError, match="ran past"):
        chat(*[{"content": "word "}] * 21)
    with pytest.raises(ModelError, match="an event of over 32 MB"):
        read("chat", b"data: ", *[b"x" * 2**20] * 32)


def mutated(value, chance):
    if not isinstance(value, dict | list) or not value or chance.random() < 0.1:
        return chance.choice([None, 7, -1.5, True, "", "x", [], [None], {}, {"type": []}, [[1]]])
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if chance.random() < 0.2:
        del value[key]
    else:
        value[key] = mutated(value[key], chance)
    return value


@each_format
def test_damaged_events_give_a_model_error_or_a_reply_that_can_be_sent_back(format):
    lines = [line[5:] for line in stream(format, REPLY).split(b"\n") if line[:7] == b"data: {"]
    chance, outcomes = random.Random(format), set()
    for _ in range(1_000):
        items = [json.loads(line) for line in lines]
        for _ in range(chance.randint(1, 3)):
            items = mutated(items, chance) if isinstance(items, list) else items
        data = bytearray(events(*items) if isinstance(items, list) else events(items))
        if data and chance.random() < 0.1:
            data[chance.randrange(len(data))] = chance.randrange(256)
        try:
            reply = read(format, bytes(data))
        except ModelError:
            outcomes.add("error")
        else:
            outcomes.add("reply")
            assert request_body(MODELS[format], Request(Prompt("", (UserText("Hi."), reply))))
    assert outcomes == {"error", "reply"}


def test_an_error_in_a_choice_is_reported_with_no_finish_reason():
    with pytest.raises(ModelError, match="upstream died"):
        read("chat", events({"choices": [{"error": {"code": 502, "message": "upstream died"}}]}))
