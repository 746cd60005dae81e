"""A tool call in the terms that hook scripts know, and their decision in ours."""

from typing import get_args

from reins.core.actions import Action, Decision, Outcome
from reins.core.messages import Call, Json
from reins.core.registry import ALIASES
from reins.hooks.replies import Permission, Reply


def names(action: Action) -> list[str]:
    """What a matcher may call this tool."""
    return [action.tool, *(alias for alias, name in ALIASES.items() if name == action.tool)]


def before(call: Call, action: Action) -> Json:
    given = dict(call.arguments.get("arguments") or {} if _wraps(call, action) else call.arguments)
    for key in ("file_path", "path"):
        if action.path and key in given:
            given[key] = action.path
    return {"tool_name": action.tool, "tool_input": given, "tool_use_id": call.id}


def after(call: Call, action: Action, outcome: Outcome) -> Json:
    if outcome.is_error:
        return before(call, action) | {"error": outcome.text, "is_interrupt": False}
    response: Json
    match action.kind:
        case "shell":  # the two streams are one by now
            response = {"stdout": outcome.text, "stderr": "", "interrupted": False}
        case "edit":
            response = {"filePath": action.path, "success": True}
        case _:
            response = {"content": outcome.text}
    return before(call, action) | {"tool_response": response}


def decision(replies: list[Reply]) -> Decision | None:
    """The strictest one."""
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
    updates = [reply.updated_input for reply in replies if reply.updated_input is not None]
    if not updates:
        return None
    return call.arguments | {"arguments": updates[-1]} if _wraps(call, action) else updates[-1]


def _wraps(call: Call, action: Action) -> bool:
    """Whether an MCP tool is being reached through the tool that calls others by name."""
    return action.kind == "mcp" and call.name != action.tool
