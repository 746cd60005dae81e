"""Responses recorded from real providers give their expected results, however they are split."""

import itertools
import json
import random

import pytest
from support.provider import MODELS, validate
from support.shared import SHARED, needs_shared

from reins.core.errors import ModelError
from reins.core.messages import Prompt, Request, ToolResult, Usage, UserText
from reins.models.factory import request_body
from reins.models.failures import from_response
from reins.models.hosted import format_of

pytestmark = needs_shared
FOLDERS = {"anthropic": "anthropic", "openai-responses": "responses", "chat-completions": "chat"}
HEALS = ("groq-error-mid-stream", "azure-rate-limit-retry-after", "openrouter-rate-limit")


def recordings(suffix):
    paths = sorted(SHARED.glob(f"wire/*/*.{suffix}"))
    names = [f"{path.parent.name}/{path.name.partition('.')[0]}" for path in paths]
    return pytest.mark.parametrize("case", names or [None])


def load(case, suffix):
    return json.loads((SHARED / f"wire/{case}.{suffix}.json").read_text())


def play(case, cuts=()):
    """The reply or the error, and the deltas, with the recording split at these offsets."""
    name, data = MODELS[FOLDERS[case.partition("/")[0]]], (SHARED / f"wire/{case}.sse").read_bytes()
    stream, deltas = format_of(name).Stream(name), []
    edges = [0, *(cuts(len(data)) if cuts else ()), len(data)]
    try:
        for start, end in itertools.pairwise(edges):
            deltas += stream.feed(data[start:end])
        return stream.finish(), deltas
    except ModelError as error:
        return (str(error), error.transient), None


@recordings("sse")
def test_a_stream_gives_its_expected_result(case):
    expected, (reply, deltas) = load(case, "expected"), play(case)
    if "error" in expected:
        assert expected["error"]["message"][:80] in reply[0]
        assert reply[1] == case.endswith(HEALS)
        return
    assert reply.text == (expected.get("refusal") or expected["text"])
    assert reply.text == "".join(delta.text for delta in deltas if delta.kind == "text")
    assert reply.thinking == expected.get("reasoning", reply.thinking)
    assert reply.stop_reason == expected["stop"]
    assert reply.usage == Usage(**expected["usage"], charged=reply.usage.charged)
    assert (reply.usage.charged is not None) == ("openrouter" in case)
    assert [(c.id, c.name, c.arguments, c.malformed) for c in reply.calls] == [
        (c["id"], c["name"], c["arguments"] or {}, c.get("arguments_raw"))
        for c in expected["tool_calls"]
    ]
    is_cut = expected["stop"] in ("max_tokens", "length", "incomplete")
    assert reply.finish == ("declined" if expected.get("refusal") else "cut" if is_cut else "done")


@recordings("sse")
def test_splitting_changes_nothing(case):
    whole, chance = play(case), random.Random(case)
    assert play(case, lambda size: range(1, size)) == whole  # at every byte at once
    for pieces in (1, 2, 5, 30, 200):
        assert play(case, lambda size, n=pieces: sorted(chance.sample(range(size), n))) == whole


@recordings("error.json")
def test_an_error_is_understood(case):
    response, expected = load(case, "error"), load(case, "expected")
    error = from_response(response["status"], response["headers"], response["body"].encode())
    assert expected["error"]["message"][:80] in str(error)
    assert error.overflow == expected["context_overflow"]
    assert error.transient == case.endswith(HEALS)
    assert error.retry_after == (1 if "retry-after" in case else None)


def sent_back(case):
    reply, _ = play(case)
    results = [ToolResult(call.id, "ok") for call in reply.calls] or [UserText("Go on.")]
    request = Request(Prompt("", (UserText("Hi."), reply, *results)))
    return json.loads(request_body(MODELS[FOLDERS[case.partition("/")[0]]], request))


def recorded(case):
    return (SHARED / f"wire/{case}.sse").read_text()


@pytest.mark.parametrize("case", ["anthropic/thinking-then-tool", "anthropic/redacted-thinking"])
def test_claudes_thinking_goes_back_unchanged_and_in_order(case):
    blocks = sent_back(case)["messages"][1]["content"]
    assert [block["type"] for block in blocks] == load(case, "expected")["block_types"]
    assert f'"{blocks[0].get("signature") or blocks[0]["data"]}"' in recorded(case)


def test_reasoning_items_and_phases_go_back():
    case = "openai-responses/commentary-reasoning-tool"
    reasoning, message, call = sent_back(case)["input"][1:4]
    done = next(line for line in recorded(case).splitlines() if 'item.done","item' in line)
    assert reasoning["encrypted_content"] in done
    assert message["phase"] == "commentary"
    assert call["id"].startswith("fc_")


def test_reasoning_details_go_back_whole():
    case = "chat-completions/openrouter-reasoning-details-tool"
    [detail] = sent_back(case)["messages"][1]["reasoning_details"]
    assert detail["text"] == load(case, "expected")["reasoning"]
    assert f'"{detail["signature"]}"' in recorded(case)


def test_deepseeks_reasoning_goes_back():
    case = "chat-completions/deepseek-reasoning-parallel-tools"
    body = sent_back(case)
    assert body["messages"][1]["reasoning_content"] == load(case, "expected")["reasoning"]
    validate("chat", {**body, "model": "deepseek-flash"})
