"""Converts a tool call to the JSON that hooks read, and their replies to a decision."""

import json
import re
from typing import Any, get_args

from reins.core.actions import Action, Decision, Outcome
from reins.core.messages import Call, Json
from reins.core.registry import ALIASES
from reins.hooks.replies import Permission, Reply

_LINE_NUMBER = r"(?m)^ *\d+\t"


def tool_names(action: Action) -> list[str]:
    """The names that a hook's matcher may use for this tool."""
    aliases = [alias for alias, name in ALIASES.items() if name == action.tool]
    return [action.tool, *aliases, *filter(None, [action.spelling])]


def fields_before(call: Call, action: Action) -> Json:
    """The input fields of a PreToolUse hook."""
    given = dict(call.arguments)
    if _wraps(call, action):
        given = dict(call.arguments.get("arguments") or {})
    for key in ("file_path", "path"):
        if action.path and key in given:
            given[key] = action.path
    return {"tool_name": action.tool, "tool_input": given, "tool_use_id": call.id}


def fields_after(call: Call, action: Action, outcome: Outcome) -> Json:
    """The input fields of a PostToolUse or PostToolUseFailure hook."""
    if outcome.is_error:
        return fields_before(call, action) | {"error": outcome.text, "is_interrupt": False}
    response: Json
    match action.kind:
        case "shell":  # the two streams are one by now
            response = {"stdout": outcome.text, "stderr": "", "interrupted": False}
        case "edit":
            response = {"filePath": action.path, "success": True}
        case _:
            response = {"content": outcome.text}
    if action.tool == "Read":
        content = re.sub(_LINE_NUMBER, "", outcome.text)
        response |= {"type": "text", "file": {"filePath": action.path, "content": content}}
    return fields_before(call, action) | {"tool_response": response}


def output_text(output: Any, original: str) -> str:
    """The text of an `updatedToolOutput`: a string, blocks, or a changed `tool_response`."""
    match output:
        case str():
            return output
        case list():
            return "\n".join(output_text(block, original) for block in output)
        case {"stdout": str(stdout)}:
            return "\n".join(filter(None, [stdout, str(output.get("stderr") or "")]))
        # Read's text is there twice, and a hook changes the one that it knows of.
        case {"file": {"content": str(text)}} if output.get("content", original) == original:
            return _numbered_as(original, text)
        case {"content": inner} | {"text": inner}:
            return output_text(inner, original)
    return json.dumps(output, ensure_ascii=False)


def _numbered_as(original: str, text: str) -> str:
    """Give a file's text the line numbers of the original, if it still has as many lines."""
    old, new = original.split("\n"), text.split("\n")
    if len(old) != len(new):
        return text
    numbers = ("".join(re.findall(_LINE_NUMBER, line)) for line in old)
    return "\n".join(number + line for number, line in zip(numbers, new, strict=True))


def strictest_decision(replies: list[Reply]) -> Decision | None:
    """The strictest decision among the replies. None if no hook gave one."""
    order = get_args(Permission)
    deciding = [reply for reply in replies if reply.permission]
    if not deciding:
        return None
    reply = max(deciding, key=lambda reply: order.index(reply.permission))
    rule = f"hook: {reply.command}"
    match reply.permission:
        case "allow":
            return Decision("allow", rule)
        case "deny":
            return Decision("deny", rule, f"A PreToolUse hook blocked this: {reply.reason}")
        case _:  # a call is never left hanging, so "defer" is a question too
            return Decision(
                "ask", rule, f"A PreToolUse hook wants approval. {reply.reason}".strip()
            )


def new_arguments(replies: list[Reply], call: Call, action: Action) -> Json | None:
    """The call's arguments as the last hook to change them left them. None if no hook did."""
    updates = [reply.updated_input for reply in replies if reply.updated_input is not None]
    if not updates:
        return None
    if _wraps(call, action):
        return call.arguments | {"arguments": updates[-1]}
    return updates[-1]


def _wraps(call: Call, action: Action) -> bool:
    """Whether this is an MCP tool called through McpCall."""
    return action.kind == "mcp" and call.name != action.tool
