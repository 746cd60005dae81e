"""Converts tool calls, approval questions and results to the JSON of the Agent Client Protocol."""

import os
import re
from pathlib import Path

from reins.core.actions import Kind, Outcome, Question
from reins.core.diffs import parse_diff
from reins.core.history import subject
from reins.core.messages import Call, Json
from reins.core.registry import BUILT_IN, SPELLINGS, kind_of_tool, names_one_file
from reins.core.text import printable, shorten

MAX_RESULT_LENGTH = 20_000  # characters that are shown
_KINDS: dict[Kind | None, str] = {  # ours, as the protocol names them
    "shell": "execute",
    "read": "read",
    "edit": "edit",
    "agent": "think",
    "fetch": "fetch",
}


def tool_call(call: Call, root: Path) -> Json:
    """A call that has been proposed, as a `tool_call` of the protocol."""
    title = shorten(subject(call).removeprefix(f"{root}/"), 160)
    if kind_of_tool(call.name) == "question":
        title = "Ask the user"
    elif kind_of_tool(call.name) != "shell":
        title = f"{call.name} {title}"
    path = _path(call, root)
    return {
        "toolCallId": call.id,
        "title": printable(title),
        "kind": _editor_kind(call.name),
        "status": "pending",
        "rawInput": call.arguments,
        "locations": [{"path": path}] if path else [],
    }


def _editor_kind(tool: str) -> str:
    if tool in SPELLINGS:
        tool = SPELLINGS[tool].stands_for[0]
    if tool in BUILT_IN and BUILT_IN[tool].searches:
        return "search"
    return _KINDS.get(kind_of_tool(tool), "other")


def permission_call(question: Question, root: Path) -> Json:
    """The `tool_call` of a permission request, with the whole command or diff and the reason."""
    call, preview = question.call, question.preview
    diffs = []
    if question.action.kind == "edit":
        diffs = _diffs(preview, root)
    shown = diffs or [text_content(preview or subject(call))]
    return tool_call(call, root) | {"content": [*shown, text_content(question.decision.reason)]}


def choices(question: Question) -> list[Json]:
    """The answers that the editor offers to a permission request."""
    options = [{"optionId": "once", "name": "Allow once", "kind": "allow_once"}]
    if rules := printable(", ".join(question.decision.suggestion)):
        name = f"Always allow {rules}"
        options.append({"optionId": "always", "name": name, "kind": "allow_always"})
    return [*options, {"optionId": "no", "name": "Deny", "kind": "reject_once"}]


def update(call_id: str, status: str, content: list[Json] | None = None) -> Json:
    """A `tool_call_update` that sets a call's status and, if given, its content."""
    changed = {"sessionUpdate": "tool_call_update", "toolCallId": call_id, "status": status}
    if content is None:
        return changed
    return changed | {"content": content}


def result_update(call: Call, outcome: Outcome, root: Path) -> Json:
    """The final update of a call: its diff, or else its text."""
    text = outcome.text
    if len(text) > MAX_RESULT_LENGTH:
        text = text[:MAX_RESULT_LENGTH] + "\n…"
    content = _diffs(outcome.diff, root) or [text_content(text)]
    return update(call.id, "failed" if outcome.is_error else "completed", content)


def text_content(text: str) -> Json:
    """A block of tool-call content that shows this text as it is."""
    return {"type": "content", "content": {"type": "text", "text": code_fence(text)}}


def code_fence(text: str, language: str = "") -> str:
    """Put text in a code fence that it cannot close, so that editors do not read it as Markdown."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{printable(text).rstrip()}\n{fence}"


def _path(call: Call, root: Path) -> str:
    """The absolute path of the file that a call names, or nothing."""
    argument = "file_path"
    if names_one_file(call.name):
        argument = BUILT_IN[call.name].subject
    given = call.arguments.get(argument)
    if not isinstance(given, str):
        return ""
    return os.path.normpath(root / os.path.expanduser(given))


def _diffs(unified: str, root: Path) -> list[Json]:
    """Convert a unified diff to the protocol's pairs of old and new text, one for each hunk."""
    return [
        {
            "type": "diff",
            "path": os.path.normpath(root / file.name),
            "oldText": None if "--- /dev/null" in file.header else hunk.text(" -"),
            "newText": hunk.text(" +"),
        }
        for file in parse_diff(unified)
        for hunk in file.hunks
    ]
