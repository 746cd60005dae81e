"""No refusal ends a session. The real command against the strict mock; the model is simulated."""

import base64
import json
import random
import struct
import zlib

import pytest
from support.mcp_server import server
from support.provider import FORMATS, MockProvider
from support.script import BILL, FIX_BILL, RUN_TESTS, bash, calls, read, say, write

from reins.models.failures import from_response

each_format = pytest.mark.parametrize("format", FORMATS)
SEEING = {"anthropic": None, "responses": None, "chat": "gemini/gemini-3.5-flash"}
SESSION = ("--session", "s")


def png(seed, side=8):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + zlib.crc32(kind + data).to_bytes(4)

    rows = b"".join(b"\0" + random.Random(seed + n).randbytes(side) for n in range(side))
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def refusing(judge, replies):
    """Answer with `judge`'s error while it finds one, and otherwise with the next reply."""
    replies = iter(replies)

    def answer(request):
        if error := judge(request):
            return {"status": error.pop("status", 400), "error": error}
        return next(replies)

    return answer


def warnings(done):
    return [event["text"] for event in done.events("warned")]


def with_tools(reins, *tools):
    reins.write({"mcp.json": json.dumps({"mcpServers": {"m": server(tools=list(tools))}})})
    return "--mcp-config", "mcp.json", "--allow", "mcp__m"


@each_format
def test_a_damaged_image_is_found_among_sound_ones_and_stays_out(reins, format):
    damaged = png(0)[:50] + bytes(20) + png(0)[70:]
    reins.write({"a.png": png(100), "hole.png": damaged, "c.png": png(200)})
    look = calls(read("a.png"), read("hole.png"), read("c.png")) | {"thinking": "Hm."}
    replies = [look, {"thinking": "So.", **say("Seen.")}, say("Again.")]
    with MockProvider(format, replies, model=SEEING[format]) as mock:
        first = reins.task(mock, *SESSION, "--max-turns", "2")
        refused = list(mock.rejections)
        second = reins.task(mock, *SESSION)
    assert (first.json["result"], first.json["num_turns"]) == ("Seen.", 2)
    assert (second.json["result"], mock.rejections) == ("Again.", refused)
    last = mock.requests[-1]
    assert last.text.count("iVBORw0KGgo") == 2 and "refuses hole.png" in last.text
    [warning] = warnings(second)
    assert "hole.png" in warning and "Could not process image" in warning
    assert "Could not process image" in reins("raw", 2).stderr
    for number, request in enumerate(mock.requests, 1):
        assert json.loads(reins("raw", number, "--request").stdout) == request.json


def test_images_that_are_too_large_only_together(reins):
    reins.write({f"{n}.png": png(n * 1000, side=150) for n in range(8)})
    error = {"status": 413, "type": "request_too_large", "message": "Request exceeds the maximum"}
    replies = [*({"thinking": "Hm.", **read(f"{n % 8}.png")} for n in range(9)), say("Seen.")]
    judge = refusing(lambda request: len(request.body) > 220_000 and dict(error), replies)
    with MockProvider("anthropic", judge) as mock:
        done = reins.task(mock)
    assert (done.json["result"], mock.rejections, done.events("compacted")) == ("Seen.", [], [])
    [warning] = warnings(done)
    assert "images and PDFs together" in warning and "0.png" in warning and "window" not in warning
    assert mock.requests[-1].text.count("iVBORw0KGgo") == 6  # the first was read again


def test_images_in_one_message_are_left_out_until_it_fits(reins):
    reins.write({f"{n}.png": png(n * 1000, side=150) for n in range(6)})
    error = {"status": 413, "type": "request_too_large", "message": "Request exceeds the maximum"}
    judge = refusing(lambda request: len(request.body) > 80_000 and dict(error), [say("Seen.")])
    with MockProvider("anthropic", judge) as mock:
        done = reins.task(mock, prompt=" ".join(f"@{n}.png" for n in range(6)))
    assert (done.json["result"], done.events("compacted"), len(mock.requests)) == ("Seen.", [], 3)


ODD = {
    "name": "find",
    "inputSchema": {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "type": "object",
        "properties": {
            "filter[name]": {"type": "string"},
            "tags": {"type": "array"},
            "size": {"enum": [1, 2], "exclusiveMinimum": 0},
            "tree": {"$ref": "#/$defs/tree"},
        },
        "oneOf": [
            {"required": ["filter[name]"]},
            {"properties": {"id": {"const": "x"}}, "required": ["id"]},
        ],
        "$defs": {"tree": {"type": "object", "properties": {"sub": {"$ref": "#/$defs/tree"}}}},
    },
}


@each_format
def test_a_schema_is_made_to_fit_and_the_tool_gets_its_own_names(reins, format):
    call = {"name": "mcp__m__find", "arguments": {"filter_name_": "a", "tags": ["b"]}}
    with MockProvider(format, [{"calls": [call]}, say("Found.")], model=SEEING[format]) as mock:
        done = reins.task(mock, *with_tools(reins, ODD))
    assert (done.results, mock.rejections, warnings(done)) == (["find"], [], [])
    assert '"filter_name_"' in mock.requests[0].text
    assert done.events("decided")[0]["call"]["arguments"] == {"filter[name]": "a", "tags": ["b"]}


@pytest.mark.parametrize(
    ("message", "always", "said"),
    [
        ("Invalid schema for function 'mcp__m__odd': 'format' is wrong", False, "a simpler one"),
        ("Request contains an invalid argument.", False, "a simpler one"),
        ("Request contains an invalid argument.", True, "tool mcp__m__odd, so it is left out"),
    ],
)
def test_a_refused_tool_is_simplified_or_left_out(reins, message, always, said):
    def judge(request):
        tools = {tool["name"]: tool.get("parameters") for tool in request.json["tools"]}
        is_bad = "mcp__m__odd" in tools and (always or "format" in str(tools["mcp__m__odd"]))
        return is_bad and {"message": message}

    odd = {"type": "object", "properties": {"when": {"type": "string", "format": "moon"}}}
    flags = with_tools(reins, {"name": "odd", "inputSchema": odd})
    with MockProvider("responses", refusing(judge, [bash("true"), say("Hello.")])) as mock:
        done = reins.task(mock, *flags)
    [warning] = warnings(done)
    assert done.json["result"] == "Hello." and said in warning
    assert mock.requests[-1].json["tools"] == mock.requests[-2].json["tools"]
    assert mock.requests[-1].text.count(said) == 1 and "mcp__m__echo" in mock.requests[-1].text


def test_optional_fields_are_dropped_or_lowered_once(reins):
    def judge(request):
        if "summary" in request.json["reasoning"]:
            message = "Your organization must be verified to generate reasoning summaries"
            return {"param": "reasoning.summary", "code": "unsupported_value", "message": message}
        if request.json["max_output_tokens"] > 4096:
            return {"message": "max_output_tokens: 32000 > 4096, which is the maximum for m-2025"}
        return None

    with MockProvider("responses", refusing(judge, [bash("true"), say("A."), say("B.")])) as mock:
        reins.task(mock, *SESSION, "--effort", "high")
        done = reins.task(mock, *SESSION, "--effort", "high")
    assert (done.json["result"], len(mock.requests), len(warnings(done))) == ("B.", 5, 2)
    last = mock.requests[-1].json
    assert (last["reasoning"], last["max_output_tokens"]) == ({"effort": "high"}, 4096)


@pytest.mark.parametrize(
    ("field", "error", "then"),
    [
        ("stream_options", {"message": "Unknown parameter: 'stream_options'."}, {}),
        ("stream_options", {"msg": "Extra inputs", "loc": ["body", "stream_options"]}, {}),
        (
            "max_tokens",
            {"message": "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'."},
            {"max_completion_tokens": 8192},
        ),
        ("tools", {"message": "m does not support tools"}, {}),
    ],
)
def test_a_field_that_a_server_does_not_know(reins, field, error, then):
    judge = refusing(lambda request: field in request.json and dict(error), [say("Hello.")])
    with MockProvider("chat", judge) as mock:
        done = reins.task(mock)
    assert (done.json["result"], len(mock.requests)) == ("Hello.", 2)
    assert mock.requests[1].json.items() >= then.items()


def test_a_reply_limit_that_fills_the_window_is_lowered_and_nothing_is_compacted(reins):
    said = "This model's maximum context length is 8192 tokens. You asked for 8192 of output"
    judge = refusing(lambda r: r.json["max_tokens"] > 7000 and {"message": said}, [say("Hello.")])
    with MockProvider("chat", judge) as mock:
        done = reins.task(mock)
    assert (done.json["result"], done.events("compacted")) == ("Hello.", [])


@pytest.mark.parametrize(("poison", "kept"), [("<|endoftext|>", True), ("forbidden", False)])
def test_a_result_that_is_refused_loses_as_little_as_possible(reins, poison, kept):
    reins.write({"a.txt": f"needle {poison}", "b.txt": "sound"})
    replies = [calls(read("a.txt"), read("b.txt")), say("Read.")]
    judge = refusing(lambda request: poison in request.text and {"message": "No."}, replies)
    with MockProvider("anthropic", judge) as mock:
        assert reins.task(mock).json["result"] == "Read."
    assert "sound" in mock.requests[-1].text and ("needle" in mock.requests[-1].text) == kept


def test_a_refusal_that_nothing_cures_costs_the_session_nothing(reins):
    reins.write({"a.txt": "needle"})
    wrong = {"status": 400, "error": {"message": "No."}}
    with MockProvider("anthropic", [read("a.txt"), *[wrong] * 4, say("Read.")]) as mock:
        first, second = reins.task(mock, *SESSION), reins.task(mock, *SESSION)
    assert (first.code, first.json["result"], second.code) == (1, "HTTP 400: No.", 0)
    assert "needle" in mock.requests[-1].text and not warnings(second)


@pytest.mark.parametrize("source", ["file", "prompt"])
def test_what_a_policy_blocks_is_not_sent_again(reins, source):
    def answer(request):
        if "touchy" in request.text:
            return {"fault": "error", "error": {"code": "cyber_policy", "message": "Flagged."}}
        return say("Fine.") if "Next." in request.text else read("a.txt")

    reins.write({"a.txt": "touchy"})
    with MockProvider("responses", answer) as mock:
        first = reins.task(mock, *SESSION, prompt="Read." if source == "file" else "Be touchy.")
        second = reins.task(mock, *SESSION, prompt="Next.")
    assert (first.code, first.json["stop"], second.json["result"]) == (3, "declined", "Fine.")
    assert sum("touchy" in request.text for request in mock.requests) == 1


def blocking(replies):
    return refusing(lambda r: "touchy" in r.text and {"code": "cyber_policy"}, replies)


def test_a_second_block_is_got_past_and_no_summary_brings_either_back(reins):
    reins.write({"a.txt": "Never be touchy."})
    replies = [read("a.txt"), say("Fine."), say("No summary."), say("Still fine.")]
    with MockProvider("responses", blocking(replies)) as mock:
        for prompt in ("Read.", "Be touchy.", "Next."):
            done = reins.task(mock, *SESSION, prompt=prompt)
        assert done.json["result"] == "Fine."
        assert reins("compact", *SESSION, env=mock.env).code == 0
        reins.task(mock, *SESSION, prompt="Be touchy again.")
        assert reins.task(mock, *SESSION, prompt="Last.").json["result"] == "Still fine."
    assert "Next." in mock.requests[-1].text  # the summary is innocent


@pytest.mark.parametrize("source", ["mention", "call"])
def test_a_firewall_that_refuses_other_text_than_a_result(reins, source):
    def answer(request):
        if "DROP TABLE" in request.text:
            return {"status": 403, "body": "<html>", "headers": {"content-type": "text/html"}}
        return next(replies)

    reins.write({"a.sql": "DROP TABLE"})
    first = [{"thinking": "Hm.", **write("b.sql", "DROP TABLE")}] * (source == "call")
    replies = iter([*first, say("Fine."), say("Fine.")])
    with MockProvider("anthropic", answer) as mock:
        reins.task(mock, *SESSION, prompt="Write." if first else "See @a.sql")
        done = reins.task(mock, *SESSION, prompt="Next.")
    assert (done.json["result"], mock.rejections) == ("Fine.", [])
    assert all(kept in mock.requests[-1].text for kept in ["Next.", "Folder:"])
    assert ("Created b.sql" in mock.requests[-1].text) == bool(first)


def test_a_result_that_was_left_out_does_not_count_as_read(reins):
    reins.write({"a.txt": "forbidden"})
    replies = [read("a.txt"), write("a.txt", "lost"), say("Done.")]
    judge = refusing(lambda request: "forbidden" in request.text and {"message": "No."}, replies)
    with MockProvider("anthropic", judge) as mock:
        assert "Read a.txt before" in reins.task(mock).results[1]


def test_a_refusal_after_the_reply_began_is_not_paid_for_again(reins):
    error = {"type": "invalid_request_error", "message": "No."}
    replies = [
        calls(bash("echo a"), bash("echo b")),
        {"fault": "error", "error": error, "repeat": 1},
    ]
    with MockProvider("anthropic", replies) as mock:
        assert (reins.task(mock).code, len(mock.requests)) == (1, 2)


@pytest.mark.parametrize(
    ("status", "message", "meaning"),
    [
        (429, "Request too large for m on tokens per min (TPM): Limit 30000", "overflow"),
        (422, "`inputs` tokens + `max_new_tokens` must be <= 8193. Given: 9000", "overflow"),
        (400, "prompt token count of 140000 exceeds the limit of 128000", "overflow"),
        (
            400,
            "`thinking` blocks in the latest assistant message cannot be modified",
            "stale_thinking",
        ),
        (400, "API key not valid. Please pass a valid API key.", None),
        (400, "some/model is not a valid model ID", None),
        (400, "Output blocked by content filtering policy", None),
    ],
)
def test_wordings_that_must_cost_no_result(status, message, meaning):
    error = from_response(status, {}, json.dumps({"error": {"message": message}}).encode())
    assert not (error.transient or error.blocked)
    assert getattr(error, meaning) if meaning else not error.refused


@each_format
def test_silence_after_a_fix_ends_on_the_evidence(reins, format):
    reins.write(BILL)
    replies = [*FIX_BILL[:-1], {"fault": "empty", "repeat": True}]
    with MockProvider(format, replies) as mock:
        done = reins.task(mock, "--check", RUN_TESTS, "--allow", f"Bash({RUN_TESTS})")
    assert (done.code, done.json["verdict"], mock.rejections) == (0, "verified", [])
    assert len({request.body for request in mock.requests}) == len(FIX_BILL) + 1
    assert done.json["tokens_read"] == sum(request.usage["input"] for request in mock.requests)


def test_silence_with_no_evidence_is_an_error(reins):
    with MockProvider("chat", [{"fault": "empty", "repeat": True}]) as mock:
        done = reins.task(mock)
    assert (done.code, len(mock.requests)) == (1, 2) and "empty" in done.json["result"]


def test_a_reply_that_keeps_failing_is_paid_for_three_times_and_counted(reins):
    usage = {"input": 1_000}
    with MockProvider("anthropic", [{"fault": "cut", "usage": usage, "repeat": True}]) as mock:
        done = reins.task(mock)
    assert (done.code, len(mock.requests), done.json["tokens_read"]) == (1, 3, 3_000)


def chunks(*events):
    return b"".join(b"data: %s\n\n" % each for each in events)


def test_the_providers_own_cost_and_hidden_thinking_count(reins):
    usage = {"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 905, "cost": 0.25}
    usage |= {"is_byok": True, "cost_details": {"upstream_inference_cost": 0.5}}
    choice = {"delta": {"content": "Hello."}, "finish_reason": "stop"}
    raw = chunks(json.dumps({"choices": [choice], "usage": usage}).encode(), b"[DONE]")
    with MockProvider("chat", [{"raw": raw}], model="openrouter/some/model") as mock:
        done = reins.task(mock)
    assert (done.json["total_cost_usd"], done.json["usage"]["output_tokens"]) == (0.75, 805)


def test_one_bad_character_loses_neither_a_reply_nor_a_result(reins):
    tool = {"name": "cut", "inputSchema": {"type": "object"}, "description": "half \ud83d"}
    event = rb'{"choices": [{"delta": {"content": "a\ud83d b%s"}, "finish_reason": "stop"}]}'
    replies = [{"calls": [{"name": "mcp__m__cut"}]}, {"raw": chunks(event % b"\xff", b"[DONE]")}]
    with MockProvider("chat", replies) as mock:
        done = reins.task(mock, *with_tools(reins, tool | {"says": "kept \ud83d"}))
    assert (done.json["result"], done.results) == ("a\ufffd b\ufffd", ["kept \ufffd"])


def test_an_image_in_a_failed_result_is_accepted(reins):
    image = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(png(0)).decode()}
    call = {"name": "mcp__m__act", "arguments": {"result": {"content": [image], "isError": True}}}
    with MockProvider("anthropic", [{"calls": [call]}, say("Seen.")]) as mock:
        assert reins.task(mock, *with_tools(reins)).json["result"] == "Seen."
    assert not mock.rejections and '"type":"image","source"' in mock.requests[-1].text
