"""What a hook's exit code and output mean."""

from typing import Literal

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


class _Output(Struct, frozen=True, rename="camel"):
    go_on: bool = msgspec.field(default=True, name="continue")
    stop_reason: str | None = None
    system_message: str | None = None
    decision: Literal["block", "approve"] | None = None
    reason: str | None = None
    hook_specific_output: _Specific | None = None


class Reply(Struct, frozen=True):
    command: str
    permission: Permission | None = None  # "deny" is a block, whatever the event
    reason: str = ""
    updated_input: Json | None = None
    context: str = ""  # for the model
    message: str = ""  # for the user
    problem: str = ""  # for the user: the hook failed
    halt: str = ""  # why the task must end


def interpret(command: str, ended: Exit, *, plain_is_context: bool) -> Reply:
    output, problem = _decoded(ended.stdout)
    if ended.code not in (0, 2) and output is None:
        problem = f"exited {ended.code}: {shorten(ended.stderr or ended.stdout, 300)}"
    is_plain = output is None and ended.code == 0 and not problem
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
    return Reply(
        command,
        permission,
        _capped(reason or ("no reason given" if permission == "deny" else "")),
        specific.updated_input,
        _capped(ended.stdout if is_plain and plain_is_context else specific.additional_context),
        _capped(output.system_message),
        problem,
        "" if output.go_on else _capped(output.stop_reason or "no reason given"),
    )


def _decoded(stdout: str) -> tuple[_Output | None, str]:
    if not stdout.startswith("{"):
        return None, ""
    try:
        return msgspec.json.decode(stdout, type=_Output), ""
    except msgspec.DecodeError as error:
        return None, f"printed JSON that cannot be used: {error}"


def _capped(text: str | None) -> str:
    text = text or ""
    return text if len(text) <= MAX_TEXT else f"{text[:MAX_TEXT]}\n[cut at {MAX_TEXT:,} characters]"
