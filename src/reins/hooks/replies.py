"""What a hook's exit code and output mean."""

from typing import Any, Literal

import msgspec
from msgspec import Struct

from reins.core.messages import Json
from reins.core.text import shorten
from reins.hooks.process import Exit

MAX_TEXT = 10_000

Permission = Literal["allow", "ask", "defer", "deny"]  # from the weakest to the strongest


class _Specific(Struct, frozen=True, rename="camel"):
    additional_context: str | None = None
    permission_decision: Permission | None = None
    permission_decision_reason: str | None = None
    updated_input: Json | None = None
    updated_tool_output: Any = None
    updated_mcp_output: Any = msgspec.field(default=None, name="updatedMCPToolOutput")


class _Output(Struct, frozen=True, rename="camel"):
    go_on: bool = msgspec.field(default=True, name="continue")
    stop_reason: str | None = None
    system_message: str | None = None
    decision: Literal["block", "approve"] | None = None
    reason: str | None = None
    hook_specific_output: _Specific | None = None


class Reply(Struct, frozen=True):
    """What one hook asked for."""

    command: str
    permission: Permission | None = None  # "deny" is a block, whatever the event
    reason: str = ""
    updated_input: Json | None = None
    context: str = ""  # for the model
    message: str = ""  # for the user
    problem: str = ""  # for the user: the hook failed
    halt: str = ""  # why the task must end
    updated_output: Any = None  # in place of a call's result
    fields: tuple[str, ...] = ()  # the keys of its JSON


def interpret(command: str, ended: Exit, *, plain_is_context: bool) -> Reply:
    """Turn a hook's exit code and output into a reply. Exit code 2 is a block.

    With `plain_is_context`, output that is not JSON goes to the model.
    """
    output, problem = _decode(ended.stdout)
    if ended.code not in (0, 2) and output is None:
        problem = f"exited {ended.code}: {shorten(ended.stderr or ended.stdout, 300)}"
    is_plain = output is None and ended.code == 0 and not problem
    is_json = output is not None
    output = output or _Output()
    specific = output.hook_specific_output or _Specific()
    permission = specific.permission_decision
    reason = specific.permission_decision_reason or output.reason
    if ended.code == 2:
        permission, reason = "deny", ended.stderr or reason
    elif output.decision == "block":
        permission = "deny"
    elif output.decision == "approve":
        permission = permission or "allow"
    if permission == "deny" and not reason:
        reason = "no reason given"
    context = specific.additional_context
    if is_plain and plain_is_context:
        context = ended.stdout
    halt = ""
    if not output.go_on:
        halt = output.stop_reason or "no reason given"
    updated_output = specific.updated_tool_output
    if updated_output is None:
        updated_output = specific.updated_mcp_output
    return Reply(
        command,
        permission,
        _truncate(reason),
        specific.updated_input,
        _truncate(context),
        _truncate(output.system_message),
        problem,
        _truncate(halt),
        updated_output,
        _fields(ended.stdout) if is_json else (),
    )


def as_block(reply: Reply, exit_code: int | None) -> Reply:
    """The reply of a hook with `onFailure: "block"`. `exit_code` is None if it did not finish."""
    if exit_code == 2 or (exit_code == 0 and not reply.problem):
        return reply
    reason = f"`{reply.command}` {reply.problem or f'exited {exit_code}'}"
    return msgspec.structs.replace(reply, permission="deny", reason=reason)


def _fields(stdout: str) -> tuple[str, ...]:
    written = msgspec.json.decode(stdout)
    return (*written, *(written.get("hookSpecificOutput") or ()))


def _decode(stdout: str) -> tuple[_Output | None, str]:
    """Parse a hook's JSON output, if it printed any. Also return the problem with it, if any."""
    if not stdout.startswith("{"):
        return None, ""
    try:
        return msgspec.json.decode(stdout, type=_Output), ""
    except msgspec.DecodeError as error:
        return None, f"printed JSON that cannot be used: {error}"


def _truncate(text: str | None) -> str:
    text = text or ""
    if len(text) <= MAX_TEXT:
        return text
    return f"{text[:MAX_TEXT]}\n[cut at {MAX_TEXT:,} characters]"
