"""What real providers answer with a 400."""

import base64
import hashlib
import json
import re
import struct
import zlib

THINKING = ("thinking", "redacted_thinking")
PLAIN = re.compile(r"[A-Za-z0-9_-]{1,64}")
PROPERTY = re.compile(r"[a-zA-Z0-9_.-]{1,64}")
NOT_FOR_GEMINI = {"$schema", "$ref", "const", "exclusiveMinimum", "examples", "propertyNames"}


class Rejected(Exception):
    pass


def require(condition, reason):
    if not condition:
        raise Rejected(reason)


def validate(format, body):
    """Raise `Rejected` unless the provider would take this body (bytes or parsed)."""
    try:
        body = body if isinstance(body, dict) else json.loads(body)
        require(body["model"] and body["stream"] is True, "a model and a stream are required")
        names = [tool.get("function", tool)["name"] for tool in body.get("tools", ())]
        require(body.get("tools") != [], "tools may not be an empty list")
        require(len(set(names)) == len(names), "tool names must be unique")
        require(all(map(PLAIN.fullmatch, names)), f"bad tool name in {names}")
        for index, tool in enumerate(body.get("tools", ())):
            _tool_schema(format, body["model"], index, tool.get("function", tool))
        {"anthropic": _anthropic, "responses": _responses, "chat": _chat}[format](body)
    except (ValueError, LookupError, TypeError, AttributeError, struct.error) as error:
        raise Rejected(f"malformed request: {error!r}") from error


def _tool_schema(format, model, index, tool):
    root = tool.get("input_schema") or tool.get("parameters")
    if root is None:  # a free-form tool
        return
    where = f"Invalid schema for function '{tool['name']}'"
    if format == "anthropic":
        where = f"tools.{index}.custom.input_schema"
    require(root.get("type") == "object", f"{where}: the type must be object")
    require(not root.keys() & {"oneOf", "anyOf", "allOf"}, f"{where}: a choice at the top level")
    for node in _schemas_in(root):
        if format == "anthropic":
            names = node.get("properties", ())
            require(all(map(PROPERTY.fullmatch, names)), f"{where}: Property keys should match")
        elif node.get("type") == "array":
            require("items" in node, f"{where}: array schema missing items")
        if model.startswith("gemini"):
            require(not node.keys() & NOT_FOR_GEMINI, f"{where}: Unknown name in {list(node)}")
            require("enum" not in node or node.get("type") == "string", f"{where}: enum's type")


def _schemas_in(node):
    if isinstance(node, dict):
        yield node
        inner = [*node.get("properties", {}).values(), *node.get("anyOf", ()), node.get("items")]
        for each in inner:
            yield from _schemas_in(each)


def _require_sound_png(data):
    """The checksum of the pixels must hold."""
    content, at = base64.b64decode(data), 8
    while content.startswith(b"\x89PNG") and at < len(content):
        (size,) = struct.unpack_from(">I", content, at)
        chunk, stated = content[at + 4 : at + 8 + size], content[at + 8 + size : at + 12 + size]
        is_sound = zlib.crc32(chunk).to_bytes(4) == stated
        require(is_sound or not chunk.startswith(b"IDAT"), "Could not process image")
        at += size + 12


def units(format, body):
    """The prompt as a list of strings, in the order in which a cache reads it."""
    if format == "anthropic":
        parts = [_unmarked(block) for block in _blocks(body.get("system", []))]
        for message in body["messages"]:
            parts += [[message["role"], _unmarked(b)] for b in _blocks(message["content"])]
    elif format == "responses":
        parts = [body.get("instructions"), *body["input"]]
    else:
        parts = [piece for message in body["messages"] for piece in _paragraphs(message)]
    tools = [_unmarked(tool) for tool in body.get("tools", ())]
    return [json.dumps(part, ensure_ascii=False) for part in [tools, *parts]]


def _paragraphs(message):
    """A user's message that has grown at its end still shares its start with the cache."""
    if message["role"] == "user" and isinstance(message["content"], str):
        return message["content"].split("\n\n")
    return [message]


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _unmarked(block):
    return {key: value for key, value in block.items() if key != "cache_control"}


class Binding:
    """A signature covers the system prompt, the tools, the earlier messages and its own text.

    It also names the thinking before it, so that thinking can be dropped from the start of the
    history but not from the middle.
    """

    def __init__(self, body):
        system = [_unmarked(block) for block in _blocks(body.get("system", []))]
        tools = [_unmarked(tool) for tool in body.get("tools", ())]
        self._history = hashlib.sha256(json.dumps([system, tools]).encode())
        self._previous = None

    def sign(self, thinking):
        digest = self._history.copy()
        digest.update(thinking.encode())
        return f"{digest.hexdigest()[:24]}.{self._previous or 'first'}"

    def add(self, message):
        blocks = _blocks(message["content"])
        for block in blocks:
            if block["type"] == "thinking":
                own, _, previous = block["signature"].partition(".")
                require(
                    self.sign(block["thinking"]).startswith(f"{own}.")
                    and self._previous in (None, previous),
                    "Invalid `signature` in `thinking` block: bound to a different conversation",
                )
                self._previous = own
        rest = [_unmarked(block) for block in blocks if block["type"] not in THINKING]
        self._history.update(json.dumps([message["role"], rest]).encode())


class _Pairs:
    """Each call has a new id and exactly one result, before the conversation goes on."""

    def __init__(self):
        self._seen, self._open = set(), set()

    def call(self, id, name, arguments):
        require(id and id not in self._seen, f"call id {id!r} is empty or not unique")
        require(PLAIN.fullmatch(name), f"bad name {name!r} in a call")
        require(isinstance(arguments, dict), f"the arguments of {id} are not an object")
        self._seen.add(id)
        self._open.add(id)

    def result(self, id):
        require(id in self._open, f"result for {id!r}, which is no open call")
        self._open.remove(id)

    def settled(self):
        require(not self._open, f"calls without a result: {sorted(self._open)}")


def _content(content, kinds):
    require(content, "content may not be empty")
    for part in _blocks(content):
        require(isinstance(content, str) or part["type"] in kinds, f"unexpected {part['type']}")
        require(part.get("text", "-").strip(), "text may not be empty or only white space")
        url = part.get("image_url", "")
        url = url["url"] if isinstance(url, dict) else url
        _require_sound_png(part.get("source", {}).get("data") or url.partition(",")[2])


def _anthropic(body):
    require(body["max_tokens"] > 0, "max_tokens must be positive")
    thinking = body.get("thinking", {})
    require(not thinking or "temperature" not in body, "temperature cannot be set with thinking")
    if thinking.get("type") == "enabled":
        require(1024 <= thinking["budget_tokens"] < body["max_tokens"], "bad budget_tokens")
    if "system" in body:
        _content(body["system"], ("text",))
    messages, pairs, binding = body["messages"], _Pairs(), Binding(body)
    require(len(messages) % 2 == 1, "the conversation must end with a user message")
    marked = [body, *body.get("tools", ()), *_blocks(body.get("system", []))]
    for index, message in enumerate(messages):
        require(message["role"] == ("user", "assistant")[index % 2], "roles must alternate")
        blocks = _blocks(message["content"])
        marked += blocks
        if message["role"] == "user":
            _content(blocks, ("text", "image", "document", "tool_result"))
            for block in blocks:
                if block["type"] == "tool_result":
                    pairs.result(block["tool_use_id"])
                    _content(block["content"], ("text", "image", "document"))
                    kinds = {each["type"] for each in _blocks(block["content"])}
                    require(
                        kinds == {"text"} or not block.get("is_error"),
                        "all content must be type `text` if `is_error` is true",
                    )
                else:
                    pairs.settled()
            pairs.settled()
        else:
            _content(blocks, ("text", "tool_use", *THINKING))
            require(blocks[-1]["type"] not in THINKING, "the final block cannot be thinking")
            for block in blocks:
                if block["type"] == "tool_use":
                    require(PLAIN.fullmatch(block["id"]), f"bad tool_use id {block['id']!r}")
                    pairs.call(block["id"], block["name"], block["input"])
        binding.add(message)
    require(sum("cache_control" in it for it in marked) <= 4, "more than 4 cache_control blocks")


def _responses(body):
    items, pairs, free_form = body["input"], _Pairs(), set()
    require(items, "input may not be empty")
    require(body.get("max_output_tokens", 16) >= 16, "max_output_tokens is below 16")
    media = ("input_text", "input_image", "input_file")
    for before, item, after in zip([{}, *items], items, [*items[1:], {}], strict=False):
        kind, id = item.get("type", "message"), item.get("id", "")
        # The mock's ids say what came first: rs_7 is followed by an item whose id ends in _rs_7.
        if "_rs_" in id:
            require(id.endswith(f"_{before.get('id')}"), f"{id} is without its reasoning item")
        if kind == "reasoning":
            require(item["encrypted_content"] == f"sealed-{id}", f"{id} cannot be decrypted")
            require(
                after.get("id", "").endswith(f"_{id}"),
                f"Item '{id}' of type 'reasoning' was provided without its required following item",
            )
        elif kind == "function_call":
            require(len(item["call_id"]) <= 64, "call_id is too long")
            pairs.call(item["call_id"], item["name"], json.loads(item["arguments"]))
        elif kind == "custom_tool_call":
            pairs.call(item["call_id"], item["name"], {"input": item["input"].strip()})
            free_form.add(item["call_id"])
        elif kind in ("function_call_output", "custom_tool_call_output"):
            is_custom = kind.startswith("custom")
            require(is_custom == (item["call_id"] in free_form), f"no call of the kind of {kind}")
            pairs.result(item["call_id"])
            _content(item["output"], media)
        elif item["role"] == "assistant":
            _content(item["content"], ("output_text", "refusal"))
        else:
            pairs.settled()
            _content(item["content"], media)
    pairs.settled()


def _chat(body):
    pairs, before = _Pairs(), None
    for message in body["messages"]:
        role, calls = message["role"], message.get("tool_calls")
        require(role in ("system", "user", "assistant", "tool"), f"unknown role {role}")
        require(role != "system" or before is None, "a system message must come first")
        require(role != "user" or before != "user", "roles must alternate")
        require(calls != [], "tool_calls may not be an empty list")
        if role == "tool":
            pairs.result(message["tool_call_id"])
        else:
            pairs.settled()
        if not calls:
            media = ("image_url", "file") if role == "user" else ()
            media = media[:1] if body["model"].startswith("gemini") else media
            _content(message["content"], ("text", *media))
        for call in calls or ():
            function = call["function"]
            pairs.call(call["id"], function["name"], json.loads(function["arguments"]))
        if calls and body["model"].startswith("deepseek"):
            require("reasoning_content" in message, "reasoning_content must be passed back")
        if calls and body["model"].startswith("gemini"):
            signed = calls[0].get("extra_content", {}).get("google", {}).get("thought_signature")
            require(signed, "Function call is missing a thought_signature")
        before = role
    pairs.settled()
    require(before in ("user", "tool"), "the last message must be the user's or a tool's")
