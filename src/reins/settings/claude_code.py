"""What Reins knows of the names in Claude Code's files and command line.

Each name either takes effect or is reported to the user. One that is not in this table is
reported, so a key that Claude Code gains later is never passed over in silence.
A test holds docs/from-claude-code.md to this table.
"""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from reins.core.text import shorten

Kind = Literal[
    "setting", "hook", "hook output", "server", "flag", "skill", "agent", "rule", "plugin"
]


class Names(Struct, frozen=True):
    """The names of one kind. A nested setting is written with dots."""

    work: tuple[str, ...] = ()  # these take effect
    advice: dict[str, str] = {}  # these do not, and this is what to know or do instead


TABLE: dict[Kind, Names] = {
    "setting": Names(),
    "hook": Names(),
    "hook output": Names(),
    "server": Names(),
    # The command line.
    "flag": Names(
        work=(  # besides those that Reins spells the same way, such as --model
            "--allowedTools",
            "--allowed-tools",
            "--disallowedTools",
            "--disallowed-tools",
            "--dangerously-skip-permissions",
            "--system-prompt",
            "--system-prompt-file",
            "--append-system-prompt",
            "--append-system-prompt-file",
            "--settings",
            "--setting-sources",
            "--bare",
            "--safe-mode",
            "--strict-mcp-config",
            "--fallback-model",
            "--agent",
            "--session-id",
            "--fork-session",
            "--no-session-persistence",
            "--json-schema",
            "--input-format",
            "--replay-user-messages",
            "--include-partial-messages",
        ),
        advice={
            "--agents": "put each in a file in .claude/agents",
            "--autocompact": "--context-window sets when Reins makes room",
            "--betas": "set the header anthropic-beta in the settings",
            "--debug": "--verbose shows every request",
            "--disable-slash-commands": "skills and commands still load",
            "--max-thinking-tokens": "use --effort",
            "--name": "--session names a session",
            "--permission-prompt-tool": "under -p, what needs approval is refused",
            "--plugin-url": "unpack it, and use --plugin-dir",
            # These stop the start.
            "--restricted": "use --tools, --setting-sources and deny rules",
            **dict.fromkeys(("--bg", "--background"), "start it with -p, and end the line with &"),
            **dict.fromkeys(
                ("--cloud", "--environment", "--teleport", "--desktop"),
                "it works only here, in this terminal",
            ),
            "--from-pr": "use --resume",
        },
    ),
    # Front matter. A command is a skill.
    "skill": Names(
        work=(
            *("name", "description", "when_to_use", "argument-hint", "arguments"),
            *("disable-model-invocation", "user-invocable", "allowed-tools", "disallowed-tools"),
            *("license", "compatibility", "metadata"),  # these only describe, there as here
        ),
        advice={
            "hooks": "put them in the settings",
            "model": "the session's model is used",
            "effort": "the session's effort is used",
            "context": "a skill runs in the conversation",
            "paths": "the skill is always listed",
        },
    ),
    "agent": Names(
        work=(
            *("name", "description", "tools", "disallowedTools", "disallowed-tools", "model"),
            *("effort", "maxTurns", "skills", "permissionMode"),
        ),
        advice={
            "hooks": "put them in the settings",
            "mcpServers": "a subagent has the session's servers",
            "isolation": "a subagent works in the same folder",
        },
    ),
    "rule": Names(work=("paths",), advice={"globs": "write `paths`, or the rule always applies"}),
    # A plugin's manifest.
    "plugin": Names(),
}


def unused(kind: Kind, names: Iterable[str]) -> list[str]:
    """Those of these names that take no effect, each once."""
    return [name for name in dict.fromkeys(names) if name not in TABLE[kind].work]


def notice(where: str, kind: Kind, names: Iterable[str]) -> list[str]:
    """One sentence that names those of `names` that take no effect; none if all do."""
    shown = []
    for name in unused(kind, names):
        text = f"`{shorten(name, 80)}`"
        if advice := TABLE[kind].advice.get(name):
            text += f" ({advice})"
        shown.append(text)
    if not shown:
        return []
    return [f"{where}: Reins does not use {', '.join(shown)}."]
