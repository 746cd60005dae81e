"""Every choice that a user can make about an agent. Flags and keywords have the same names."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from reins.core.actions import Answer, Mode, Query, Question
from reins.core.events import Event
from reins.core.evidence import Requirement
from reins.core.messages import Delta
from reins.core.model import Model

Approver = Callable[[Question], bool | Answer | Awaitable[bool | Answer]]
CheckFunction = Callable[[], bool | Awaitable[bool]]


class InlineConfig(dict[str, Any]):
    """An MCP file's content that was typed as a flag. As in a file, `${...}` is a variable."""


class Options(Struct, kw_only=True):
    """The options of one agent. Unless noted, None means "the settings, or else the default"."""

    model: str | Model | None = None
    base_url: str | None = None
    fallback_model: Sequence[str | Model] = ()  # for a task whose model is overloaded or gone
    effort: str | None = None
    temperature: float | None = None
    context_window: int | None = None
    logprobs: bool = False
    text_tools: bool | None = None  # the model writes its calls as text
    guided: bool | None = None  # lead a small model step by step; see `strategies/guided/`

    cwd: str | Path = "."
    tools: Sequence[str | Callable[..., Any]] | None = None  # None: all the built-in ones
    mcp_config: Sequence[str | Path | Mapping[str, Any]] = ()  # files, or what such a file holds
    strict_mcp_config: bool = False  # no servers but those of `mcp_config`
    plugin_dir: Sequence[str | Path] = ()  # plugins, besides those enabled for Claude Code
    descriptions: Mapping[str, str] = {}  # by a tool's name: what the model is told it does
    system: str | None = None  # replaces the system prompt
    append_system: str | None = None  # follows the system prompt
    output: Any = None  # the type that the answer must have, or a JSON Schema as a dict
    agent: str | None = None  # a kind of subagent, whose prompt, tools and model the session takes
    bare: bool = False  # find no hooks, instructions, skills, plugins or MCP servers
    settings: str | Path | Mapping[str, Any] | None = None  # one more of Claude Code's files
    setting_sources: Sequence[str] | None = None  # which of its files count: user, project, local

    check: str | CheckFunction | None = None  # what must pass for the work to be verified
    no_check: bool = False
    check_retries: int | None = None
    allow_test_changes: bool = False
    allow_old_failures: bool | None = None  # tests that failed before the task may go on failing
    require: Requirement | None = None  # what must be shown for the exit code to be 0
    gates: Sequence[str] | None = None  # None: the builds and linters that the model ran
    referee: bool | None = None  # a subagent writes acceptance tests, without seeing the change
    referee_model: str | Model | None = None

    max_turns: int | None = None
    max_time: float | None = None  # seconds
    max_budget_usd: float | None = None
    attempts: int = 1
    escalate_to: str | Model | None = None
    owns_process: bool = False  # it may change what this whole process sees, to keep attempts apart

    session: str | None = None  # start or continue the session of this name
    resume: str | bool = False  # an id, or True for this folder's latest
    new_session_id: str | None = None  # a UUID, for a new session or a fork
    fork: bool = False  # continue in a copy of the session
    worktree: str | None = None  # work in the git worktree of this name, on a branch of its own

    permission_mode: Mode | None = None
    allow: Sequence[str] = ()  # permission rules, such as "Bash(npm test *)"
    deny: Sequence[str] = ()
    # Rules as Claude Code reads them. With either, the mode is `manual` unless one is named.
    allowed_tools: Sequence[str] | None = None
    disallowed_tools: Sequence[str] | None = None
    allow_network: bool = False
    allow_host: Sequence[str] = ()  # the hosts that commands may reach, or "registries"
    forward: Sequence[int] = ()  # ports to forward across the sandbox
    auto_forward: bool | None = None  # the user can reach a background job's server
    add_dir: Sequence[str | Path] = ()  # more folders that may be written
    trust: bool = False  # trust the project's own settings, hooks and MCP servers

    approve: Approver | None = None  # None: whatever needs approval is refused
    ask_user: Callable[[Query], Awaitable[str]] | None = None  # None: the model cannot ask
    on_event: Callable[[Event | Delta], None] | None = None

    def has_source(self, source: str) -> bool:
        """Whether Claude Code's files of this kind count: user, project or local."""
        return self.setting_sources is None or source in self.setting_sources

    @property
    def only_named_servers(self) -> bool:
        """Whether no file of settings adds an MCP server. Whoever chooses the tools gets none."""
        return self.tools is not None or self.strict_mcp_config or self.bare
