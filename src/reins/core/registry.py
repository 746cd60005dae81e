"""The registry of built-in tools: the one place that says which exist and what each one is.

Rules, snapshots, hooks, summaries, the trace and editors all ask here. To add a tool, write its
module and add a row. The table is plain data, so reading it loads no tool.
"""

from typing import Any

from msgspec import Struct

from reins.core.actions import Action, Kind


class BuiltIn(Struct, frozen=True):
    name: str
    kind: Kind  # what its calls do, which decides the rules and the snapshots that apply
    module: str  # below `reins`; it has the tool as `TOOL`
    subject: str  # the argument that says most about a call
    searches: bool = False  # it reads many files, and its subject is not one of them
    aliases: tuple[str, ...] = ()  # Claude Code's other names for it, in rules and hooks


_ROWS = (
    BuiltIn("Bash", "shell", "tools.bash", "command"),
    BuiltIn("Read", "read", "tools.read", "file_path"),
    BuiltIn("Edit", "edit", "tools.edit", "file_path", aliases=("MultiEdit",)),
    BuiltIn("Write", "edit", "tools.write", "file_path"),
    BuiltIn("Grep", "read", "tools.grep", "pattern", searches=True, aliases=("Glob",)),
    BuiltIn("Agent", "agent", "strategies.subagents", "description", aliases=("Task",)),
    BuiltIn("WebFetch", "fetch", "tools.web_fetch", "url"),
    BuiltIn("AskUserQuestion", "question", "tools.ask_user", "questions"),
)
BUILT_IN = {row.name: row for row in _ROWS}
ALIASES = {alias: row.name for row in _ROWS for alias in row.aliases}


class Spelling(Struct, frozen=True):
    """Another maker's tool. It is accepted without being listed; see `tools/spellings.py`."""

    name: str
    stands_for: tuple[str, ...]  # it exists where one of these does
    subject: str
    module: str = ""  # below `reins`, with a function `translate`; none if only the name differs


_SPELLINGS = (
    Spelling("Glob", ("Grep",), "pattern", "tools.glob"),
    Spelling("Task", ("Agent",), "description"),
    Spelling("Skill", ("Read",), "skill", "context.skill_calls"),
    Spelling("NotebookEdit", ("Edit",), "notebook_path", "tools.notebook_edit"),
    Spelling("apply_patch", ("Edit", "Write"), "input", "tools.apply_patch"),
)
SPELLINGS = {row.name: row for row in _SPELLINGS}
LOOKING: tuple[Kind, ...] = ("read", "fetch", "question")  # kinds of call that change nothing


def kind_of_tool(name: str) -> Kind | None:
    """The kind of a built-in tool. None for any other name."""
    if row := BUILT_IN.get(name):
        return row.kind
    return None


def is_edit(name: str) -> bool:
    """Whether this is the name of a tool that edits files, in any spelling."""
    tools = SPELLINGS[name].stands_for if name in SPELLINGS else (ALIASES.get(name, name),)
    return kind_of_tool(tools[0]) == "edit"


def names_one_file(name: str) -> bool:
    """Whether the subject of this tool's calls is the path of the file that they read or write."""
    return kind_of_tool(name) in ("read", "edit") and not BUILT_IN[name].searches


def action_of(name: str, **details: Any) -> Action:
    """Describe a call of a built-in tool. `details` are the other fields of `Action`."""
    kind = BUILT_IN[name].kind
    details.setdefault("overlaps", kind in LOOKING)
    return Action(name, kind, **details)
