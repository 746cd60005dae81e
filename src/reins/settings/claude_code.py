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
    "setting",
    "managed setting",
    "hook",
    "hook output",
    "server",
    "flag",
    "skill",
    "agent",
    "plugin",
    "rule",
]


class Names(Struct, frozen=True):
    """The names of one kind. A nested setting is written with dots."""

    work: tuple[str, ...] = ()  # these take effect
    advice: dict[str, str] = {}  # these do not, and this is what to know or do instead


def words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


TABLE: dict[Kind, Names] = {
    "setting": Names(
        words("""
            $schema env model apiKeyHelper statusLine.type statusLine.command statusLine.padding
            hooks disableAllHooks
            permissions.allow permissions.ask permissions.deny permissions.defaultMode
            permissions.additionalDirectories permissions.disableBypassPermissionsMode
            sandbox.enabled sandbox.failIfUnavailable sandbox.allowUnsandboxedCommands
            sandbox.autoAllowBashIfSandboxed sandbox.filesystem.denyRead
            sandbox.filesystem.denyWrite sandbox.credentials.files sandbox.credentials.envVars
            sandbox.network.allowedDomains sandbox.network.deniedDomains
            sandbox.network.strictAllowlist
            enabledPlugins pluginConfigs
            enableAllProjectMcpServers enabledMcpjsonServers disabledMcpjsonServers
            allowedMcpServers deniedMcpServers
        """),
        {
            "effortLevel": "set `effort` in settings.toml",
            "outputStyle": "put the style in AGENTS.md",
            "awsAuthRefresh": "sign in before you start",
            "sandbox.excludedCommands": "they stay in the sandbox",
            "sandbox.filesystem.allowWrite": "use `add_dir`",
            "sandbox.filesystem.allowRead": "what is denied stays denied",
        },
    ),
    "managed setting": Names(
        words("""
            allowManagedHooksOnly allowManagedPermissionRulesOnly allowManagedMcpServersOnly
            strictKnownMarketplaces blockedMarketplaces
            sandbox.network.allowManagedDomainsOnly
        """)
    ),
    "hook": Names(
        words("matcher hooks type command args timeout if async onFailure"),
        {"asyncRewake": "it runs as an `async` hook"},
    ),
    "hook output": Names(
        words("""
            continue stopReason systemMessage suppressOutput decision reason hookSpecificOutput
            hookEventName additionalContext permissionDecision permissionDecisionReason
            updatedInput updatedToolOutput updatedMCPToolOutput
        """)
    ),
    "server": Names(
        words("type command args env cwd url headers oauth timeout disabled"),
        {"headersHelper": "give `headers` a variable"},
    ),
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
    # A plugin's manifest, and the parts that it has by their place.
    "plugin": Names(
        words("""
            name skills commands agents hooks mcpServers userConfig
            $schema displayName version description author homepage repository license keywords
            metadata defaultEnabled
        """),
        {
            "bin": "add it to PATH",
            "dependencies": "only those that are enabled themselves are loaded",
        },
    ),
}

# A setting that takes no effect is reported, and Reins goes on. But it stops at a managed one, or
# one under `sandbox`, which may be a restriction. These are known to be none: they are a matter of
# taste, widen rights, or restrict something that Reins does not have.
NO_RESTRICTION = words("""
    alwaysThinkingEnabled attribution auto* channelsEnabled cleanupPeriodDays companyAnnouncements
    editorMode effortLevel fallbackModel fastMode* feedbackSurveyRate fileSuggestion includeCo*
    includeGitInstructions language outputStyle plansDirectory preferredNotifChannel prUrlTemplate
    respectGitignore show* skip* spinner* statusLine.* subagentStatusLine teammateMode terminal*
    theme tui verbose viewMode voice* awsAuthRefresh gcpAuthRefresh otelHeadersHelper
    *Marketplaces pluginTrustMessage allowedChannelPlugins allowedHttpHookUrls
    httpHookAllowedEnvVars minimumVersion required*Version wslInheritsWindowsSettings
    disableAutoMode permissions.disableAutoMode disableAgentView disableArtifact
    disableBundledSkills disableClaudeAiConnectors disableDeepLinkRegistration
    disableRemoteControl disableWorkflows
    sandbox.excludedCommands sandbox.enableWeaker* sandbox.ignoreViolations sandbox.*Path
    sandbox.ripgrep sandbox.allowAppleEvents sandbox.filesystem.allow* sandbox.filesystem.disabled
    sandbox.network.allow*UnixSockets sandbox.network.allowLocalBinding
    sandbox.network.allowMachLookup sandbox.network.tlsTerminate*
""")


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
