"""Naming whatever in front matter takes no effect, so that nothing is dropped in silence.

A set-up may have hundreds of files that say the same, so like is put with like.
"""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Literal

from msgspec import Struct

from reins.context.agent_types import AgentType, tools_meant
from reins.context.front_matter import Document
from reins.context.library import Library
from reins.context.skills import skills_named
from reins.context.sources import Source, display_path, some_of
from reins.core.registry import ALIASES, BUILT_IN, SPELLINGS
from reins.core.text import shorten
from reins.run import Run
from reins.settings import claude_code
from reins.tools.mcp import server_names

MAX_AT_START = 4  # sentences; past this, they no longer say which file has what

_Header = Literal["skill", "agent", "rule"]  # a field of such a file
_Value = Literal["tool", "parent", "specifier", "twin", "alone", "preload", "mode"]  # of a field
_Topic = _Header | _Value
_ABOUT_VALUES: dict[_Topic, str] = {
    "tool": "Reins has no tool for {}.",
    "parent": "a subagent starts no other and asks no questions, so it goes without {}.",
    "specifier": "a subagent has a whole tool or none of it, so what is in brackets is not used: "
    "{}. Narrow the tool with a permission rule.",
    "twin": "{} cannot be taken away without the tool that does the same work here.",
    "alone": "{} works only beside the tool that does its work here: Edit, or Read for Skill.",
    "preload": "there is no skill {} to give the subagent.",
    "mode": "Reins does not use the `permissionMode` {}. A subagent has its parent's, or `plan`.",
}
_ONLY_FOR_THE_PARENT = {"agent", "askuserquestion"}


class _Unused(Struct, frozen=True):
    topic: _Topic
    names: tuple[str, ...]


def warn(run: Run, library: Library) -> None:
    """Tell the user, once a session and in a few lines."""
    found = _gather(run, library)
    hint = ""
    if len(found) > MAX_AT_START:
        found, hint = _by_topic(found), " `reins doctor` says which file has which."
    for unused, files in found.items():
        run.warn_once(_sentence(some_of(files), unused) + (hint if len(files) > 1 else ""))


def in_full(run: Run, library: Library) -> list[str]:
    """The same, with every file named."""
    return [_sentence(", ".join(files), unused) for unused, files in _gather(run, library).items()]


def _sentence(where: str, unused: _Unused) -> str:
    match unused.topic:
        case "skill" | "agent" | "rule" as kind:
            return claude_code.notice(where, kind, unused.names)[0]
    names = ", ".join(f"`{shorten(name, 80)}`" for name in unused.names)
    return f"{where}: {_ABOUT_VALUES[unused.topic].format(names)}"


def _gather(run: Run, library: Library) -> dict[_Unused, list[str]]:
    """What is not used, and the files that have it."""
    found: dict[_Unused, list[str]] = {}
    for source, topic, names in _examine(run, library):
        if names:
            unused = _Unused(topic, tuple(sorted(set(names))))
            found.setdefault(unused, []).append(display_path(run, source.path))
    return found


def _by_topic(found: dict[_Unused, list[str]]) -> dict[_Unused, list[str]]:
    merged = {}
    for topic in dict.fromkeys(unused.topic for unused in found):
        alike = [unused for unused in found if unused.topic == topic]
        names = sorted({name for unused in alike for name in unused.names})
        merged[_Unused(topic, tuple(names))] = [file for unused in alike for file in found[unused]]
    return merged


def _examine(run: Run, library: Library) -> Iterator[tuple[Source, _Topic, list[str]]]:
    tools = _tool_names(run)
    for rule in library.rules:
        yield rule.source, "rule", _unused_fields("rule", rule.document)
    for skill in (*library.skills.values(), *library.commands.values()):
        yield skill.source, "skill", _unused_fields("skill", skill.document)
        yield skill.source, "tool", _lacking(skill.document.items("allowed-tools"), tools)
    for kind in library.agents:
        assert kind.source
        listed = kind.tools or []
        yield kind.source, "agent", _unused_fields("agent", kind.document)
        yield kind.source, "tool", _lacking(listed, tools)
        present = [entry for entry in listed if not _lacking([entry], tools)]
        withheld = [
            entry for entry in present if _ONLY_FOR_THE_PARENT.issuperset(tools_meant(entry))
        ]
        if not kind.leads(run):
            yield kind.source, "parent", [entry.partition("(")[0] for entry in withheld]
        has = kind.lists if kind.leads(run) else kind.may_use
        given = [entry for entry in present if has(entry.partition("(")[0])]
        yield kind.source, "specifier", [e for e in given + kind.disallowed if _is_narrowed(e)]
        yield kind.source, "twin", _not_taken_away(kind)
        yield kind.source, "alone", _without_their_tool(kind)
        others = (
            n
            for n in kind.skills
            if library.skills.keys().isdisjoint((n, kind.source.full_name(n)))
        )
        yield kind.source, "preload", [name for name in others if not skills_named(run, [name])]
        if (mode := kind.document.text("permissionmode")) not in ("", "plan"):
            yield kind.source, "mode", [mode]


def _unused_fields(kind: _Header, document: Document) -> list[str]:
    names = claude_code.TABLE[kind]
    spelled = {name.lower(): name for name in (*names.work, *names.advice)}
    return claude_code.unused(kind, (spelled.get(key.lower(), key) for key in document.keys))


def _tool_names(run: Run) -> set[str]:
    """The tools that exist, in lower case. An MCP server stands for its tools."""
    servers = (f"mcp__{name}" for name in server_names(run))
    return {name.lower() for name in (*BUILT_IN, *run.tools, *servers)}


def _lacking(entries: list[str], tools: set[str]) -> list[str]:
    """The entries of a list of tools that stand for none of these."""

    def exists(entry: str) -> bool:
        patterns = ("__".join(name.split("__")[:2]) for name in tools_meant(entry))
        return any(fnmatchcase(tool, pattern) for pattern in patterns for tool in tools)

    return [entry.partition("(")[0] for entry in entries if not exists(entry)]


def _is_narrowed(entry: str) -> bool:
    return "(" in entry and not entry.endswith("(*)")


def _not_taken_away(kind: AgentType) -> list[str]:
    """The disallowed tools, such as NotebookEdit, that are only a spelling of one that remains."""
    remaining = {name.lower() for name in BUILT_IN if kind.may_use(name)}
    return [entry for entry in kind.disallowed if remaining.intersection(tools_meant(entry))]


def _without_their_tool(kind: AgentType) -> list[str]:
    """The listed tools, such as NotebookEdit, that are only a spelling of one that is not."""
    names = (entry.partition("(")[0] for entry in kind.tools or ())
    spellings = (SPELLINGS[name] for name in names if name in SPELLINGS.keys() - ALIASES.keys())
    return [row.name for row in spellings if not any(map(kind.lists, row.stands_for))]
