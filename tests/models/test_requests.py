"""What is sent: valid for the strict mock and the vendors' own types, and only ever extended."""

import json
from collections import abc
from types import UnionType
from typing import Annotated, Any, Literal, Required, Union, get_args, get_origin

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from support.provider import MODELS, Rejected, stream_for, units, validate
from typing_extensions import get_type_hints, is_typeddict

from reins.core.messages import Media, Prompt, Request, Sampling, ToolResult, ToolSpec, UserText
from reins.models.factory import request_body
from reins.models.hosted import format_of
from reins.models.providers import PROVIDERS

TOOLS = (ToolSpec("Read", "Read a file.", {"type": "object", "properties": {}}),)
IMAGE, PDF = Media("image/png", "aW1hZ2U=", "a.png"), Media("application/pdf", "cGRm", "a.pdf")
NAMES = [*MODELS.values(), "deepseek/deepseek-flash", "gemini/gemini-3.5-flash"]
READ = {"thinking": "Hm.", "text": "Reading.", "calls": [{"name": "Read"}, {"name": "Read"}]}


def format_for(name):
    return PROVIDERS[name.partition("/")[0]].format


def body(name, messages, sampling=None, signed_from=0, system="Be brief."):
    prompt = Prompt(system, tuple(messages), TOOLS, signed_from)
    return json.loads(request_body(name, Request(prompt, sampling or Sampling(), "turn", "key")))


def turn(name, messages, script, text="ok", media=(), signed_from=0):
    """The history after the mock has answered it with `script`, and each call has a result."""
    stream, sent = format_of(name).Stream(name), body(name, messages, signed_from=signed_from)
    stream.feed(stream_for(format_for(name), sent, script, len(messages)))
    reply = stream.finish()
    calls = [replace(c, id=f"{c.id}{len(messages)}.{n}") for n, c in enumerate(reply.calls)]
    results = [ToolResult(c.id, text, n == 1, media) for n, c in enumerate(calls)]
    return [*messages, replace(reply, calls=tuple(calls)), *(results or [UserText(text, media)])]


def history(name):
    messages = turn(name, [UserText("Look.", (IMAGE, PDF))], READ, media=(IMAGE, PDF))
    return turn(name, turn(name, messages, READ), {"thinking": "So.", "text": "Done."})


def fits(value, kind):
    """Whether JSON has the shape of a vendor's type, with no key that the type lacks."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Required, Annotated):
        return fits(value, arguments[0])
    if origin in (Union, UnionType):
        return any(fits(value, option) for option in arguments)
    if origin is Literal:
        return value in arguments
    if is_typeddict(kind):
        fields = get_type_hints(kind, include_extras=True)
        required = {key for key, field in fields.items() if get_origin(field) is Required}
        if not isinstance(value, dict) or not required <= value.keys() <= fields.keys():
            return False
        return all(fits(value[key], fields[key]) for key in value)
    if origin in (dict, abc.Mapping):
        return isinstance(value, dict)
    if origin is not None:
        return isinstance(value, list) and all(fits(item, arguments[0]) for item in value)
    return kind is Any or (isinstance(kind, type) and isinstance(value, kind))


def vendors_type(format):
    if format == "anthropic":
        from anthropic.types.message_create_params import MessageCreateParamsStreaming as Params
    elif format == "responses":
        from openai.types.responses.response_create_params import (
            ResponseCreateParamsStreaming as Params,
        )
    else:
        from openai.types.chat.completion_create_params import (
            CompletionCreateParamsStreaming as Params,
        )
    return Params


@pytest.mark.parametrize(
    "name", [*MODELS.values(), "anthropic/claude-haiku-4-5", "openai/gpt-4.1", "chat/gpt-6-luna"]
)
def test_requests_fit_the_vendors_types(name):
    format, messages = format_for(name), history(name)
    kind = vendors_type(format)
    # OpenAI's own Chat Completions has no reasoning to send back.
    messages = history(MODELS["anthropic"]) if format == "chat" else messages
    choices = [Sampling(), Sampling(9_000, "high", 0.5, logprobs=True)]
    if format != "anthropic":  # the SDK is for a later API version, which has no temperature
        choices.append(Sampling(temperature=0.5, logprobs=True))
    for sampling in choices:
        for signed_from in (0, len(messages)):
            sent = body(name, messages, sampling, signed_from)
            assert fits(sent, kind)
            validate(format, sent)
    assert not fits({**sent, "unheard_of": 1}, kind)
    assert not fits(json.loads(json.dumps(sent).replace('"role"', '"part"', 1)), kind)


TEXTS = st.sampled_from(["", " \n", "word", "a\n\nb", "東京\u2028", "\x00"])
CALLS = st.fixed_dictionaries(
    {
        "name": st.sampled_from(["Read", "functions.Read", ""]),
        "id": st.sampled_from(["", "0", "functions.Read:0", "x" * 90]),
        "arguments": st.sampled_from([{}, {"a": [1, "é"]}, "{oops"]),
    }
)
SCRIPTS = st.fixed_dictionaries(
    {"text": TEXTS, "calls": st.lists(CALLS, max_size=3)},
    optional={"thinking": TEXTS, "finish": st.sampled_from(["cut", "declined"])},
)
ASIDES = st.sampled_from([None, None, None, "note", "rewrite", *NAMES])
STEPS = st.tuples(SCRIPTS, TEXTS, st.sampled_from([(), (), (IMAGE, PDF)]), ASIDES)


@settings(max_examples=150)
@given(st.sampled_from(NAMES), st.lists(STEPS, min_size=2, max_size=7))
def test_any_history_is_accepted_and_extends_the_last_request(name, steps):
    messages, signed_from = [UserText("Begin.")], 0
    for script, text, media, aside in steps:
        before = units(format_for(name), body(name, messages, signed_from=signed_from))
        messages = turn(name, messages, script, text, media, signed_from)
        after = units(format_for(name), body(name, messages, signed_from=signed_from))
        assert after[: len(before)] == before
        if aside == "note":
            messages.append(UserText("A note with a byte that is not UTF-8: \udce9."))
        elif aside == "rewrite":
            messages[0], signed_from = UserText(f"Cleared {len(messages)}."), len(messages)
        elif aside:
            name = aside
        validate(format_for(name), body(name, messages, signed_from=signed_from))


@pytest.mark.parametrize("name", MODELS.values())
def test_media_is_sent_from_the_user_and_from_a_tool(name):
    sent = json.dumps(body(name, history(name)))
    assert sent.count(IMAGE.data) == sent.count(PDF.data) == 3


@pytest.mark.parametrize("name", MODELS.values())
def test_thinking_goes_back_only_to_the_model_that_made_it(name):
    assert "Hm." in json.dumps(body(name, history(name)))
    assert "Hm." not in json.dumps(body(f"{name}-other", history(name)))


def test_a_cache_marker_sits_where_the_last_request_ended():
    name = MODELS["anthropic"]
    messages = turn(name, history(name), {"calls": [{"name": "Read"}] * 30})
    turns = body(name, messages)["messages"]
    marked = [n for n, message in enumerate(turns) if "cache_control" in message["content"][-1]]
    assert marked == [len(turns) - 3, len(turns) - 1]


@pytest.mark.parametrize(
    ("name", "sampling", "expected"),
    [
        (MODELS["anthropic"], {"effort": "low"}, {"output_config": {"effort": "low"}}),
        (MODELS["anthropic"], {"temperature": 0}, {"temperature": None}),
        ("anthropic/claude-haiku-4-5", {"temperature": 0}, {"temperature": 0, "thinking": None}),
        (
            "anthropic/claude-haiku-4-5-20251001",
            {"effort": "max", "max_output": 4_000},
            {"thinking": {"type": "enabled", "budget_tokens": 3_000}, "output_config": None},
        ),
        (
            "anthropic/claude-haiku-4-5",
            {},
            {"thinking": {"type": "enabled", "budget_tokens": 16_384}, "output_config": None},
        ),
        ("anthropic/claude-haiku-4-5", {"effort": "none"}, {"thinking": None}),
        (MODELS["responses"], {}, {"reasoning": {"effort": "medium", "summary": "auto"}}),
        ("anthropic/another-vendors", {}, {"thinking": None}),
        (MODELS["responses"], {"temperature": 0}, {"temperature": None, "store": False}),
        ("openai/gpt-4.1", {"temperature": 0}, {"temperature": 0, "reasoning": None}),
        ("chat/gpt-6-luna", {"max_output": 9}, {"max_completion_tokens": 9, "max_tokens": None}),
        ("ollama/qwen3:8b", {"max_output": 9}, {"max_tokens": 9, "model": "qwen3:8b"}),
        (
            "openrouter/anthropic/claude",
            {"effort": "low"},
            {"reasoning": {"effort": "low"}, "cache_control": {"type": "ephemeral"}},
        ),
    ],
)
def test_each_model_gets_the_options_that_it_takes(name, sampling, expected):
    sent = body(name, [UserText("Hi.")], Sampling(**sampling))
    assert {key: sent.get(key) for key in expected} == expected


@pytest.mark.parametrize("name", ["local", "script/a.json", "my-own-model"])
def test_a_model_with_no_wire_format_shows_the_request_itself(name):
    assert body(name, [UserText("Hi.")])["messages"] == [{"type": "user", "text": "Hi."}]


def mark_every_block(sent):
    for block in sent["messages"][1]["content"][1:]:
        block["cache_control"] = {"type": "ephemeral"}


@pytest.mark.parametrize(
    ("name", "spoil", "reason"),
    [
        (NAMES[0], lambda b: b["system"][0].update(text="Other."), "different conversation"),
        (NAMES[0], lambda b: b["messages"][0]["content"].pop(), "different conversation"),
        (NAMES[0], lambda b: b["messages"][3]["content"].pop(0), "different conversation"),
        (NAMES[0], lambda b: b["messages"][2]["content"].pop(), "without a result"),
        (NAMES[0], lambda b: b["messages"][6]["content"][0].update(text=" "), "empty"),
        (NAMES[0], lambda b: b["messages"].reverse(), "different conversation"),
        (NAMES[0], mark_every_block, "more than 4"),
        (NAMES[1], lambda b: b["input"].pop(2), "required following item"),
        (NAMES[1], lambda b: b["input"].pop(1), "without its reasoning"),
        (NAMES[1], lambda b: b["input"].insert(3, b["input"][3]), "not unique"),
        (NAMES[1], lambda b: b["input"][3].update(arguments="{"), "malformed"),
        (NAMES[2], lambda b: b["messages"].insert(3, b["messages"][3]), "no open call"),
        (NAMES[2], lambda b: b["messages"].append(b["messages"][-1]), "alternate"),
        (NAMES[3], lambda b: b["messages"][2].pop("reasoning_content"), "reasoning_content"),
        (NAMES[4], lambda b: b["messages"][2]["tool_calls"][0].pop("extra_content"), "signature"),
    ],
)
def test_the_mock_is_strict(name, spoil, reason):
    sent = body(name, history(name))
    validate(format_for(name), sent)
    spoil(sent)
    with pytest.raises(Rejected, match=reason):
        validate(format_for(name), sent)
