"""Calls that travel as text.

A model with no native calls is taught to think, act and observe, and its history is rewritten in
that form. And any model may slip and write a call as its whole reply, which must not pass for an
answer. Either way the result is an ordinary `Call`, which takes the ordinary path.
"""

from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from reins.core.lazy import LazyModule
from reins.core.messages import Message, Prompt, Reply, Request, ToolResult, UserText
from reins.models.wire import encode

if TYPE_CHECKING:
    from reins.models import written_calls
else:
    written_calls = LazyModule("reins.models.written_calls")

PROTOCOL = """\
To use a tool, reply in exactly this form, then stop:

Thought: what you need next, and why
Action: {"name": "TOOL", "arguments": {"ARGUMENT": "VALUE"}}

The result comes back as "Observation: ...". Never write an observation yourself.
When you are finished, reply with your answer and no Action.

The tools:"""

# How a written call can begin. Most replies hold none of these, and need no parser.
_OPENINGS = ("{", "[", "<", "```", "Thought:", "Action:")


def as_sent(request: Request) -> Request:
    """The request with its tools, calls and results as text, if it asks for that."""
    if not request.sampling.text_tools:
        return request
    prompt = request.prompt
    tool_list = [f"{t.name}: {t.description}\nArguments: {_json(t.schema)}" for t in prompt.tools]
    system = prompt.system
    if tool_list:
        system = "\n\n".join([system, PROTOCOL, *tool_list]).lstrip()
    messages = tuple([_as_text(message) for message in prompt.messages])
    return replace(request, prompt=Prompt(system, messages, (), prompt.signed_from))


def _as_text(message: Message) -> Message:
    match message:
        case ToolResult():
            label = "Observation (error)" if message.is_error else "Observation"
            return UserText(f"{label}: {message.text}", message.media)
        case Reply() if message.calls:
            lines = []
            if message.text:
                lines.append(f"Thought: {message.text}")
            for call in message.calls:
                lines.append("Action: " + _json({"name": call.name, "arguments": call.arguments}))
            return replace(message, text="\n".join(lines), calls=())
    return message


def _json(value: object) -> str:
    return msgspec.json.format(encode(value), indent=0).decode()


def with_written_calls(reply: Reply, request: Request) -> Reply:
    """Turn calls that the reply wrote as text into `Call`s. Quoted ones stay text."""
    tools, text_tools = request.prompt.tools, request.sampling.text_tools
    if reply.calls or reply.finish == "declined" or not tools:
        return reply
    if not text_tools and not reply.text.lstrip().startswith(_OPENINGS):
        return reply
    thought, calls = written_calls.calls_in(reply.text, tools, text_tools)
    if not calls:
        if text_tools:
            return replace(reply, text=written_calls.answer_in(reply.text))
        return reply
    turn = len(request.prompt.messages)
    named = [replace(call, id=f"text_{turn}_{n}") for n, call in enumerate(calls)]
    return replace(reply, text=thought, calls=tuple(named))
