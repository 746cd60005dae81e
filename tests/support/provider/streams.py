"""A scripted reply as the events of each wire format."""

import json

from .rules import Binding

PIECE = 24  # characters in a delta
NO_USAGE = {"input": 0, "cache_read": 0, "cache_write": 0, "output": 0}


def stream_for(format, body, reply, serial=0):
    """The whole stream that answers `body` with `reply`. Ids are made from `serial`."""
    return b"".join(events_for(format, body, reply, serial, NO_USAGE))


def events_for(format, body, reply, serial, usage):
    calls = []
    for n, call in enumerate(reply.get("calls", ())):
        arguments = call.get("input", call.get("arguments", {}))
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        calls.append([call.get("id", f"call_{serial}_{n}"), call["name"], text])
    if calls and reply.get("finish") == "cut":
        calls[-1][2] = calls[-1][2][: len(calls[-1][2]) // 2]
    build = {"anthropic": _anthropic, "responses": _responses, "chat": _chat}[format]
    return [frame(event) for event in build(body, reply, calls, serial, usage)]


def frame(event):
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n".encode()


def _pieces(text):
    size = max(PIECE, len(text) // 200)
    return [text[at : at + size] for at in range(0, len(text), size)]


def _anthropic(body, reply, calls, serial, usage):
    counts = {
        "input_tokens": usage["input"] - usage["cache_read"] - usage["cache_write"],
        "cache_read_input_tokens": usage["cache_read"],
        "cache_creation_input_tokens": usage["cache_write"],
        "output_tokens": 1,
    }
    message = {"id": f"msg_{serial}", "type": "message", "role": "assistant", "content": []}
    yield {"type": "message_start", "message": {**message, "model": body["model"], "usage": counts}}
    blocks = []
    if "thinking" in reply:
        binding = Binding(body)
        for earlier in body["messages"]:
            binding.add(earlier)
        deltas = [{"type": "thinking_delta", "thinking": p} for p in _pieces(reply["thinking"])]
        deltas.append({"type": "signature_delta", "signature": binding.sign(reply["thinking"])})
        blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, deltas))
    if reply.get("text"):
        deltas = [{"type": "text_delta", "text": piece} for piece in _pieces(reply["text"])]
        blocks.append(({"type": "text", "text": ""}, deltas))
    for id, name, arguments in calls:
        deltas = [{"type": "input_json_delta", "partial_json": p} for p in _pieces(arguments)]
        blocks.append(({"type": "tool_use", "id": id, "name": name, "input": {}}, deltas))
    for index, (block, deltas) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    usual = "tool_use" if calls else "end_turn"
    stop = {"cut": "max_tokens", "declined": "refusal"}.get(reply.get("finish"), usual)
    output = {"output_tokens": usage["output"]}
    yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": output}
    yield {"type": "message_stop"}


def _responses(body, reply, calls, serial, usage):
    response = {"id": f"resp_{serial}", "object": "response", "model": body["model"], "output": []}
    yield {"type": "response.created", "response": {**response, "status": "in_progress"}}
    items = []  # (item, the kind of its deltas, their text)
    if "thinking" in reply:
        id, summary = f"rs_{serial}", [{"type": "summary_text", "text": reply["thinking"]}]
        item = {"type": "reasoning", "summary": summary, "encrypted_content": f"sealed-{id}"}
        items.append(({**item, "id": id}, "reasoning_summary_text", reply["thinking"]))
    if text := reply.get("text"):
        part = {"type": "output_text", "text": text, "annotations": []}
        if reply.get("finish") == "declined":
            part = {"type": "refusal", "refusal": text}
        item = {"type": "message", "id": f"msg_{serial}", "role": "assistant", "content": [part]}
        phase = "commentary" if calls else "final_answer"
        items.append(({**item, "status": "completed", "phase": phase}, part["type"], text))
    for n, (id, name, arguments) in enumerate(calls):
        item = {"type": "function_call", "id": f"fc_{serial}_{n}", "call_id": id, "name": name}
        if "input" in reply["calls"][n]:
            item |= {"type": "custom_tool_call", "input": arguments}
            items.append((item, "custom_tool_call_input", arguments))
        else:
            items.append(({**item, "arguments": arguments}, "function_call_arguments", arguments))
    if "thinking" in reply and len(items) > 1:
        items[1][0]["id"] += f"_rs_{serial}"
    for index, (item, kind, text) in enumerate(items):
        begun = {k: type(v)() if k in ("content", "arguments") else v for k, v in item.items()}
        yield {"type": "response.output_item.added", "output_index": index, "item": begun}
        for piece in _pieces(text):
            yield {"type": f"response.{kind}.delta", "output_index": index, "delta": piece}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    details = {"cached_tokens": usage["cache_read"], "cache_write_tokens": usage["cache_write"]}
    response["output"] = [item for item, _, _ in items]
    response["usage"] = {
        "input_tokens": usage["input"],
        "input_tokens_details": details,
        "output_tokens": usage["output"],
        "total_tokens": usage["input"] + usage["output"],
    }
    response["status"] = "incomplete" if reply.get("finish") == "cut" else "completed"
    if response["status"] == "incomplete":
        response["incomplete_details"] = {"reason": "max_output_tokens"}
    yield {"type": f"response.{response['status']}", "response": response}


def _chat(body, reply, calls, serial, usage):
    head = {"id": f"chatcmpl-{serial}", "object": "chat.completion.chunk", "model": body["model"]}
    field = "refusal" if reply.get("finish") == "declined" else "content"
    deltas = [{"role": "assistant", "content": ""}]
    deltas += [{"reasoning_content": piece} for piece in _pieces(reply.get("thinking", ""))]
    deltas += [{field: piece} for piece in _pieces(reply.get("text", ""))]
    for index, (id, name, arguments) in enumerate(calls):
        pieces = [{"id": id, "type": "function", "function": {"name": name, "arguments": ""}}]
        pieces += [{"function": {"arguments": piece}} for piece in _pieces(arguments)]
        if body["model"].startswith("gemini") and index == 0:
            pieces.append({"extra_content": {"google": {"thought_signature": f"sig-{serial}"}}})
        deltas += [{"tool_calls": [{"index": index, **piece}]} for piece in pieces]
    for delta in deltas:
        yield {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    stop = "length" if reply.get("finish") == "cut" else "tool_calls" if calls else "stop"
    yield {**head, "choices": [{"index": 0, "delta": {}, "finish_reason": stop}]}
    if body.get("stream_options", {}).get("include_usage"):
        details = {"cached_tokens": usage["cache_read"], "cache_write_tokens": usage["cache_write"]}
        counts = {"prompt_tokens": usage["input"], "completion_tokens": usage["output"]}
        yield {**head, "choices": [], "usage": {**counts, "prompt_tokens_details": details}}
    yield "[DONE]"


def error_body(format, error):
    return {"type": "error", "error": error} if format != "chat" else {"error": error}


def overflow_error(format, tokens, window):
    error = {"type": "invalid_request_error"}
    if format == "anthropic":
        return {**error, "message": f"prompt is too long: {tokens} tokens > {window} maximum"}
    if format == "responses":
        message = "Your input exceeds the context window of this model."
        return {**error, "code": "context_length_exceeded", "message": message}
    message = f"This model's maximum context length is {window} tokens. You requested {tokens}."
    return {**error, "message": message}
