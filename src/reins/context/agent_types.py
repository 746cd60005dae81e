"""The kinds of subagent: two built in, and more from `.claude/agents`."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from msgspec import Struct

from reins.context.front_matter import Document
from reins.context.sources import (
    Source,
    display_path,
    markdown_at,
    places_of,
    read_document,
    some_of,
    warn_skipped,
)
from reins.core.registry import ALIASES, BUILT_IN, LOOKING, SPELLINGS
from reins.run import Run
from reins.settings.plugin import fill_variables
from reins.tools.mcp import WRAPPERS

# Claude Code's names for what Reins does with another tool.
_TOOL_NAMES = {alias.lower(): name.lower() for alias, name in ALIASES.items()}
_TOOL_NAMES |= {"ls": "grep", "notebookread": "read"}
# Each of these comes and goes with the tools that it stands for, which can do more than it does.
_SPELLINGS = {row.name.lower(): [n.lower() for n in row.stands_for] for row in SPELLINGS.values()}
_READING_TOOLS = [row.name for row in BUILT_IN.values() if row.kind in LOOKING]


class AgentType(Struct, frozen=True):
    """A kind of subagent: its prompt, its model and the tools that it may use."""

    name: str
    description: str = ""
    prompt: str = ""
    tools: list[str] | None = None  # None: all of the parent's
    disallowed: list[str] = []
    skills: list[str] = []  # given in full from the start
    model: str = ""
    effort: str = ""
    read_only: bool = False
    max_turns: int | None = None
    source: Source | None = None  # None: built in
    document: Document = Document({}, "")

    def may_use(self, tool: str) -> bool:
        """Whether a subagent of this kind has the tool. None starts another."""
        return tool != "Agent" and self.lists(tool)

    def lists(self, tool: str) -> bool:
        """Whether its file gives it the tool."""
        if _matches(map(_tool_name, self.disallowed), tool):
            return False
        if self.tools and tool in WRAPPERS:  # each call through them is judged by its real name
            return any(entry.startswith(("mcp__", "*")) for entry in self.tools)
        return self.tools is None or _matches(map(_tool_name, self.tools), tool)

    def leads(self, run: Run) -> bool:
        """Whether `--agent` has made the session itself one of this kind."""
        return self.name.lower() == (run.options.agent or "").lower()

    def changes_nothing(self, run: Run) -> bool:
        """Whether it is read-only, or may use only those of the run's tools that read."""
        return self.read_only or not any(map(self.may_use, run.tools.keys() - _READING_TOOLS))


GENERAL = AgentType("general-purpose")
EXPLORE = AgentType(
    "Explore",
    prompt="You can only look, not change anything. Give paths and line numbers for what you find.",
    tools=[*_READING_TOOLS, "Bash"],
    read_only=True,
)


def tools_meant(entry: str) -> list[str]:
    """The lower-case names, or patterns, of the tools that an entry of `tools` stands for."""
    name = _tool_name(entry)
    return _SPELLINGS.get(name, [name])


def _tool_name(entry: str) -> str:
    name = entry.partition("(")[0].lower()
    return _TOOL_NAMES.get(name, name)


def _matches(patterns: Iterable[str], tool: str) -> bool:
    """Whether a pattern matches this tool, or the MCP server that it belongs to."""
    server = "__".join(tool.split("__")[:2])
    return any(fnmatchcase(name.lower(), p) for p in patterns for name in (tool, server))


def agent_types(run: Run) -> dict[str, AgentType]:
    """Return the built-in and the custom kinds of subagent, by lower-case name."""
    files = [found for place in places_of(run, "agents") for found in markdown_at(place)]
    kinds, bare = [GENERAL, EXPLORE], []
    for file, folders in files:
        if file.path.stem.lower() == "readme" or not (document := read_document(run, file)):
            continue
        if not (document.fields or file.plugin):  # such as notes that lie among the agents
            bare.append(display_path(run, file.path))
        elif kind := _agent_type(run, file, folders, document):
            kinds.append(kind)
    if bare:
        run.warn_once(f"Skipped {some_of(bare)}: an agent's file needs front matter.")
    return {kind.name.lower(): kind for kind in kinds}


def _agent_type(
    run: Run, file: Source, folders: tuple[str, ...], document: Document
) -> AgentType | None:
    turns = document.text("maxturns")
    if turns and not turns.isdecimal():
        warn_skipped(run, file, f"maxTurns must be a whole number, not {turns!r}")
        return None
    name, prompt = document.text("name") or file.path.stem, document.body
    if file.plugin:
        name = file.full_name(*folders, name)
        prompt = fill_variables(
            prompt, file.plugin.variables | {"CLAUDE_PROJECT_DIR": str(run.root)}
        )
    return AgentType(
        name=name,
        description=document.text("description") or document.first_line,
        prompt=prompt,
        tools=document.items("tools") if document.text("tools") else None,
        disallowed=document.items("disallowedtools") + document.items("disallowed-tools"),
        skills=document.items("skills"),
        model=document.text("model"),
        effort=document.text("effort").lower(),
        read_only=document.text("permissionmode") == "plan",  # other modes could widen rights
        max_turns=int(turns) if turns else None,
        source=file,
        document=document,
    )
