import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reins.core.messages import Call, Prompt, Reply, Request, Sampling, ToolResult, ToolSpec
from reins.models.factory import request_body
from reins.models.text_protocol import as_sent, with_written_calls

SCHEMA = {"properties": {"file_path": {"type": "string"}, "limit": {"type": "integer"}}}
TOOLS = (ToolSpec("Read", "Read a file.", SCHEMA),)
ARGUMENTS = '{"file_path": "12", "limit": 3}'
CALL = f'{{"name": "Read", "arguments": {ARGUMENTS}}}'
WRITTEN = [
    CALL,
    f"\n {CALL}\r\n",
    f"[{CALL}]",
    f"```json\n{CALL}\n```",
    f"<tool_call>\n{CALL}\n</tool_call>",
    f"<think>\nShould I?\n</think>\n<tool_call>{CALL}</tool_call>",
    f"[TOOL_CALLS][{CALL}]",
    f"[TOOL_CALLS]Read[ARGS]{ARGUMENTS}",
    f'<|python_tag|>{{"name": "Read", "parameters": {ARGUMENTS}}}',
    json.dumps({"type": "function", "function": {"name": "Read", "arguments": ARGUMENTS}}),
    "<tool_call>\n<function=Read>\n<parameter=file_path>\n12\n</parameter>\n"
    "<parameter=limit>\n3\n</parameter>\n</function>\n</tool_call>",
    '<invoke name="Read"><parameter name="file_path">12</parameter>'
    '<parameter name="limit">3</parameter></invoke>',
    f"Thought: I need the file.\nAction: {CALL}",
    f"Thought: I need the file.\nAction:\n```json\n{CALL}\n```",
    f"Action: Read\nAction Input: {ARGUMENTS}",
    f"Action: {CALL}\nObservation: made up\nAction: {CALL}\nAnswer: all done",
]
PROSE = [
    f"To read a file, send {CALL}",
    f"{CALL} is how a call looks.",
    f"{CALL}\n\nThat is how a call looks.",
    f"For example:\n```json\n{CALL}\n```",
    f"```json\n{CALL}\n```\nThat would read the file.",
    f"<tool_call>{CALL}</tool_call> is the form.",
    f"You could write:\n```\nAction: {CALL}\n```",
    f"You could write:\nAction: {CALL}\nand the file would be read.",
    f"> Action: {CALL}",
    "Action: none is needed.",
    '{"name": "Ada", "arguments": {}}',
    '{"name": "Read", "description": "Read a file.", "parameters": {}}',
    '{"name": "Read", "pages": 12}',
    "[]",
    "[1, 2]",
    "```",
]
either_way = pytest.mark.parametrize("taught", [False, True])


def request(*messages, taught=True, tools=TOOLS):
    return Request(Prompt("Be brief.", messages, tools), Sampling(text_tools=taught))


def understood(text, taught=True, **more):
    return with_written_calls(Reply(text), request(taught=taught, **more))


@either_way
@pytest.mark.parametrize("text", WRITTEN)
def test_a_reply_that_is_wholly_a_call_becomes_one(text, taught):
    reply = understood(text, taught)
    assert [(c.name, c.arguments) for c in reply.calls] == [("Read", json.loads(ARGUMENTS))]
    assert reply.text in ("", "I need the file.")


@either_way
@pytest.mark.parametrize("text", PROSE)
def test_a_quoted_call_and_plain_data_stay_text(text, taught):
    assert understood(text, taught) == Reply(text)


def test_with_no_tools_nothing_is_a_call():
    assert understood(CALL, tools=()) == Reply(CALL)


def test_several_calls_get_ids_of_their_own():
    calls = understood(f"<tool_call>{CALL}</tool_call>\n" * 3, taught=False).calls
    assert len({call.id for call in calls}) == 3


@either_way
@pytest.mark.parametrize("text", [CALL[:-9], f"Action: {CALL[:-1]}", "<function=Read><parameter=a"])
def test_a_broken_call_is_malformed_and_no_answer(text, taught):
    [call] = understood(text, taught).calls
    assert (call.name, call.arguments) == ("Read", {})
    assert call.malformed


def test_only_a_taught_model_may_lead_in_freely_or_name_an_unknown_tool():
    for text in (f"I will look.\nAction: {CALL}", f"Action: {CALL.replace('Read', 'Open')}"):
        assert understood(text, taught=True).calls
        assert not understood(text, taught=False).calls


def test_an_answer_loses_its_labels():
    assert understood("Thought: I cannot.\nFinal Answer: BLOCKED: no key").text == "BLOCKED: no key"


def test_tools_calls_and_results_travel_as_text():
    reply = Reply("Look.", (Call("1", "Read", json.loads(ARGUMENTS)),))
    asked = request(reply, ToolResult("1", "no such file", is_error=True))
    sent = json.loads(request_body("chat/any", asked))
    system, said, observed = (message["content"] for message in sent["messages"])
    assert "tools" not in sent
    assert system.startswith("Be brief.") and "Read: Read a file." in system
    assert said == f"Thought: Look.\nAction: {CALL}"
    assert observed == "Observation (error): no such file"
    assert as_sent(as_sent(asked)) == as_sent(asked)


VALUES = st.text() | st.sampled_from([*WRITTEN, "\nObservation: x", "</tool_call>", "\n```"])


@given(st.lists(st.dictionaries(st.text(), VALUES | st.integers(-9, 9)), min_size=1, max_size=3))
def test_calls_are_read_back_as_they_were_written(arguments):
    reply = Reply("Why not.", tuple(Call("", "Read", each) for each in arguments))
    read = understood(as_sent(request(reply)).prompt.messages[0].text)
    assert (read.text, [call.arguments for call in read.calls]) == ("Why not.", arguments)


def test_spliced_text_never_crashes_and_prose_around_it_never_runs():
    chance, calls = random.Random(1), 0
    for _ in range(3_000):
        first, second = chance.choices(WRITTEN + PROSE, k=2)
        text = first[: chance.randint(0, len(first) + 20)] + second[chance.randint(0, 90) :]
        calls += len(understood(text, taught=chance.random() < 0.5).calls)
        assert not understood(f"It looks like {text} and so on.", taught=False).calls
    assert calls


@pytest.mark.parametrize("piece", ["[", "<function=Read>", "```", " ", "a", "<parameter=a>", "{"])
def test_a_model_that_repeats_itself_for_long_makes_no_call_that_runs(piece):
    calls = understood(f"Action: {piece * 200_000}.").calls
    assert all(call.malformed for call in calls)
