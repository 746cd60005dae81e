"""The grammar that forces the embedded model to write well-formed calls, outside guided mode.

A small model writes few well-formed calls of its own accord, edits files that it has never seen,
and repeats itself. Under this grammar a call always parses and fits its tool, Edit exists only for
files that were read, and a tool that has just told the model nothing new is left out for a turn.
"""

import json

from reins.core.gbnf import literal, one_of
from reins.core.messages import Call, Json, Prompt, Reply, ToolResult, ToolSpec

_VALUES = r"""
string ::= "\"" ([^"\\\x00-\x1f] | "\\" (["\\/bfnrt] | "u" [0-9a-fA-F]{4}))* "\""
integer ::= "-"? ("0" | [1-9] [0-9]{0,14})
number ::= integer ("." [0-9]{1,15})?
boolean ::= "true" | "false"
array ::= "[" (value (", " value)*)? "]"
object ::= "{" (string ": " value (", " string ": " value)*)? "}"
value ::= string | number | boolean | array | object | "null"
"""
_KINDS = ("string", "integer", "number", "boolean", "array", "object")


def grammar_for(prompt: Prompt) -> str:
    """The GBNF grammar of the next reply: either a thought and one action, or an answer."""
    steps = _calls_with_results(prompt)
    seen = _files_seen(steps)
    left_out = {_repeated_tool(steps)}
    if not seen:
        left_out.add("Edit")
    calls = [_call_rule(tool, seen) for tool in prompt.tools if tool.name not in left_out]
    act = ""
    if calls:
        act = rf' | "Thought: " [^\n]{{1,300}} "\nAction: " ({" | ".join(calls)})'
    return rf'root ::= ("Answer: " | "BLOCKED: ") [^\x00]+{act}{_VALUES}'


def _calls_with_results(prompt: Prompt) -> list[tuple[Call, ToolResult]]:
    calls = {call.id: call for m in prompt.messages if isinstance(m, Reply) for call in m.calls}
    return [(calls[m.call_id], m) for m in prompt.messages if isinstance(m, ToolResult)]


def _files_seen(steps: list[tuple[Call, ToolResult]]) -> list[str]:
    used = [
        call for call, result in steps if call.name in ("Read", "Write") and not result.is_error
    ]
    return list(dict.fromkeys(str(call.arguments.get("file_path")) for call in used))


def _repeated_tool(steps: list[tuple[Call, ToolResult]]) -> str | None:
    """The tool of the last two calls, if they and their results were the same."""
    last = [(call.name, call.arguments, result.text) for call, result in steps[-2:]]
    if len(last) == 2 and last[0] == last[1]:
        return last[0][0]
    return None


def _call_rule(tool: ToolSpec, seen: list[str]) -> str:
    fields: dict[str, Json] = dict(tool.schema.get("properties", {}))
    if tool.name == "Edit" and "file_path" in fields:
        fields["file_path"] = {"enum": seen}
    pairs = {name: f"{literal(_json(name) + ': ')} {_value_rule(f)}" for name, f in fields.items()}
    required = [pairs.pop(name) for name in tool.schema.get("required", ()) if name in pairs]
    optional = list(pairs.values())
    if required:
        arguments = ' ", " '.join(required) + _optional_pairs(optional)
    elif optional:  # whichever comes first has no comma before it
        starts = [pair + _optional_pairs(optional[n + 1 :]) for n, pair in enumerate(optional)]
        arguments = f"({' | '.join(starts)})?"
    else:
        arguments = ""
    opening = literal(f'{{"name": {_json(tool.name)}, "arguments": {{')
    return f'{opening} {arguments} "}}}}"'


def _optional_pairs(pairs: list[str]) -> str:
    return "".join(f' (", " {pair})?' for pair in pairs)


def _value_rule(field: object) -> str:
    match field:
        case {"enum": [_, *_] as choices}:
            return one_of(map(_json, choices))
        case {"type": str(kind)} if kind in _KINDS:
            return kind
    return "value"


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
