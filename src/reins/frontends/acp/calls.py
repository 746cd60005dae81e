"""A call, its question and its result, as the editor shows them."""

import os
import re
from pathlib import Path

from reins.core.actions import Kind, Outcome, Question
from reins.core.history import subject
from reins.core.messages import Call, Json
from reins.core.registry import BUILT_IN, kind_of_tool, names_one_file
from reins.core.text import printable, shorten

LONGEST_RESULT = 20_000  # characters that are shown
_KINDS: dict[Kind | None, str] = {  # ours, as the protocol names them
    "shell": "execute",
    "read": "read",
    "edit": "edit",
    "agent": "think",
    "fetch": "fetch",
}


def described(call: Call, root: Path) -> Json:
    """A call that has been proposed, as a `tool_call` of the protocol."""
    title = shorten(subject(call).removeprefix(f"{root}/"), 160)
    if kind_of_tool(call.name) != "shell":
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
    if tool in BUILT_IN and BUILT_IN[tool].searches:
        return "search"
    return _KINDS.get(kind_of_tool(tool), "other")


def asked(question: Question, root: Path) -> Json:
    """With the whole command or the diff, and why it asks."""
    call, preview = question.call, question.preview
    diffs = _diffs(preview, question.action.path) if question.action.kind == "edit" else []
    shown = diffs or [text_content(preview or subject(call))]
    return described(call, root) | {"content": [*shown, text_content(question.decision.reason)]}


def choices(question: Question) -> list[Json]:
    rules = printable(", ".join(question.decision.suggestion))
    always = {"optionId": "always", "name": f"Always allow {rules}", "kind": "allow_always"}
    return [
        {"optionId": "once", "name": "Allow once", "kind": "allow_once"},
        *([always] if rules else []),
        {"optionId": "no", "name": "Deny", "kind": "reject_once"},
    ]


def update(call_id: str, status: str, content: list[Json] | None = None) -> Json:
    changed = {"sessionUpdate": "tool_call_update", "toolCallId": call_id, "status": status}
    return changed | ({} if content is None else {"content": content})


def returned(call: Call, outcome: Outcome, root: Path) -> Json:
    text = outcome.text[:LONGEST_RESULT] + ("\n…" if len(outcome.text) > LONGEST_RESULT else "")
    content = _diffs(outcome.diff, _path(call, root)) or [text_content(text)]
    return update(call.id, "failed" if outcome.is_error else "completed", content)


def text_content(text: str) -> Json:
    return {"type": "content", "content": {"type": "text", "text": fenced(text)}}


def fenced(text: str, language: str = "") -> str:
    """Editors render Markdown. In a fence that it cannot close, text stays text."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{printable(text).rstrip()}\n{fence}"


def _path(call: Call, root: Path) -> str:
    """The absolute path of the file that a call names, or nothing."""
    argument = BUILT_IN[call.name].subject if names_one_file(call.name) else "file_path"
    given = call.arguments.get(argument)
    if not isinstance(given, str):
        return ""
    return os.path.normpath(root / os.path.expanduser(given))


def _diffs(unified: str, path: str) -> list[Json]:
    """The protocol wants the old and the new text. The log has hunks, so each is one such pair."""
    is_new = unified.startswith("--- /dev/null")

    def side(hunk: str, marks: tuple[str, str]) -> str:
        return "".join(line[1:] + "\n" for line in hunk.split("\n") if line.startswith(marks))

    return [
        {
            "type": "diff",
            "path": path,
            "oldText": None if is_new else side(hunk, (" ", "-")),
            "newText": side(hunk, (" ", "+")),
        }
        for hunk in re.split(r"\n@@ .*", unified)[1:]
    ]
