"""Claude Code's flags, so that a script needs only the program's name changed.

Most fill a keyword of `Agent`. One that Reins has no use for is accepted and named. One that would
move or restrict the work, and cannot be honoured, stops the start. `settings/claude_code.py` has
the words for both.
"""

import argparse
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reins.core.errors import UsageError
from reins.core.lazy import LazyModule
from reins.core.options import InlineConfig
from reins.core.registry import BUILT_IN, SPELLINGS
from reins.core.text import shorten

if TYPE_CHECKING:
    from reins.settings import claude_code
else:  # `reins --help` does not need it
    claude_code = LazyModule("reins.settings.claude_code")

MAX_PROMPT_FILE = 1_000_000  # characters
# The flags that take no effect, and the `nargs` of each.
UNUSED: dict[str, int | str] = {
    "--agents": 1,
    "--allow-account-switch": 0,
    "--allow-dangerously-skip-permissions": 0,
    "--autocompact": 1,
    "--ax-screen-reader": 0,
    "--betas": "+",
    "--brief": 0,
    "--chrome": 0,
    "--no-chrome": 0,
    "--debug": "?",
    "-d": "?",
    "--debug-file": 1,
    "--disable-slash-commands": 0,
    "--exclude-dynamic-system-prompt-sections": 0,
    "--file": "+",
    "--forward-subagent-text": 0,
    "--ide": 0,
    "--include-hook-events": 0,
    "--max-thinking-tokens": 1,
    "--mcp-debug": 0,
    "--name": 1,
    "-n": 1,
    "--permission-prompt-tool": 1,
    "--permission-prompts": 1,
    "--plugin-url": 1,
    "--prompt-suggestions": "?",
    "--remote-control": "?",
    "--remote-control-session-name-prefix": 1,
    "--system-prompt-snapshot": 1,
    "--tmux": 0,
}
REFUSED = (
    "--restricted",
    "--bg",
    "--background",
    "--cloud",
    "--environment",
    "--teleport",
    "--desktop",
    "--from-pr",
)
# Its tools that `--tools` may name and Reins lacks. Any other unknown name is a mistake.
_LACKING_TOOLS = (
    "Artifact BashOutput CronCreate CronDelete CronList EnterPlanMode EnterWorktree ExitPlanMode "
    "ExitWorktree KillBash KillShell ListAgents ListMcpResourcesTool LSP Monitor NotebookEdit "
    "NotebookRead PowerShell ReadMcpResourceTool ReportFindings ScheduleWakeup SendMessage Skill "
    "SlashCommand StructuredOutput TaskCreate TaskGet TaskList TaskOutput TaskStop TaskUpdate "
    "TodoRead TodoWrite ToolSearch WebSearch Workflow"
)
_SAME_WORK = {"Glob": "Grep", "LS": "Grep", "MultiEdit": "Edit", "Task": "Agent"}
_RULE = re.compile(r"(?:[^\s,(]|\((?:[^()]|\([^()]*\))*\)|\()+")  # brackets hold spaces and commas
_TOOL_NAME = re.compile(r"(?:[A-Z*]|mcp__)[\w*.-]*(?:\(.*\))?", re.DOTALL)


def add_claude_flags(parser: argparse.ArgumentParser) -> None:
    """Add those that every way of starting an agent shares."""
    add = parser.add_argument_group("as in Claude Code").add_argument
    rules: dict[str, Any] = {"nargs": "+", "action": _AddRules, "metavar": "RULE"}
    add(
        "--allowedTools",
        "--allowed-tools",
        dest="allowed_tools",
        help="only these, and reading",
        **rules,
    )
    add(
        "--disallowedTools",
        "--disallowed-tools",
        dest="disallowed_tools",
        help="never these",
        **rules,
    )
    add(
        "--dangerously-skip-permissions",
        dest="permission_mode",
        action="store_const",
        const="bypassPermissions",
        help="the mode bypassPermissions",
    )
    for flag, dest, does in (
        ("--system-prompt", "system", "replace the system prompt"),
        ("--append-system-prompt", "append_system", "add to it"),
    ):
        add(flag, dest=dest, metavar="TEXT", help=does)
        add(
            f"{flag}-file", dest=dest, type=_read_text, metavar="FILE", help="the same, from a file"
        )
    add("--agent", metavar="NAME", help="take the prompt, tools and model of this subagent")
    add("--settings", type=file_or_json, metavar="FILE|JSON", help="more of its settings")
    add("--setting-sources", type=split_names, metavar="A,B", help="of user, project and local")
    add("--bare", "--safe-mode", action="store_true", help="find no hooks, instructions or servers")
    add("--strict-mcp-config", action="store_true", help="no servers but those of --mcp-config")
    add(
        "--fallback-model",
        type=split_names,
        default=(),
        metavar="A,B",
        help="if the model is overloaded",
    )


def add_script_flags(parser: argparse.ArgumentParser, typed: Sequence[str]) -> None:
    """Add those of the main command alone. `typed` are the flags on this line."""
    add = parser.add_argument_group("for scripts, as in Claude Code").add_argument
    add("--session-id", dest="new_session_id", metavar="UUID", help="the id of the new session")
    add("--fork-session", action="store_true", help="--fork, if a session is continued")
    add("--no-session-persistence", action="store_true", help="delete the session afterwards")
    add(
        "--json-schema",
        dest="output",
        type=_schema,
        metavar="JSON",
        help="the answer must fit this",
    )
    add("--input-format", choices=["text", "stream-json"], default="text")
    add("--replay-user-messages", action="store_true", help="print each message that is read")
    add("--include-partial-messages", action="store_true", help="print replies as they stream")
    for flag in UNUSED.keys() & typed:
        if UNUSED[flag]:
            add(flag, dest="unused", nargs=UNUSED[flag])
        else:
            add(flag, dest="unused", action="store_true")


def flags_in(words: list[str]) -> list[str]:
    """The flags among a line's words. Raises `UsageError` for one that cannot be honoured."""
    typed = [word.partition("=")[0] for word in words if word.startswith("-")]
    for flag in typed:
        if flag in REFUSED:
            raise UsageError(f"Reins has no {flag}: {claude_code.TABLE['flag'].advice[flag]}.")
    return typed


def adopt(args: argparse.Namespace, words: list[str]) -> list[str]:
    """Settle what depends on several flags. Returns what to tell the user before the start."""
    typed = flags_in(words)
    if args.fork_session and (args.resume is not False or args.session):
        args.fork = True
    if "--dangerously-skip-permissions" in typed and args.permission_mode != "plan":
        args.permission_mode = "bypassPermissions"  # wherever it stands
    notices = _adopt_tools(args) + _stray_values(args, words)
    if unused := [flag for flag in typed if flag in UNUSED]:
        notices += claude_code.notice("The command line", "flag", unused)
    if args.output_format == "stream-json" and _is_for_claude(typed):
        notices.append(
            "stream-json prints the events of Reins. For Claude Code's message lines, use "
            "--output-format claude-stream-json."
        )
    elif args.output_format != "claude-stream-json":
        for flag in sorted({"--include-partial-messages", "--replay-user-messages"} & {*typed}):
            notices.append(f"{flag} has no effect without --output-format claude-stream-json.")
    return notices


def _is_for_claude(typed: list[str]) -> bool:
    """Whether the line looks written for Claude Code, whose stream needs `--verbose`."""
    return any(flag in ("--verbose", *claude_code.TABLE["flag"].work, *UNUSED) for flag in typed)


def _adopt_tools(args: argparse.Namespace) -> list[str]:
    """Put the tools of Reins in the place of Claude Code's in `--tools`."""
    if args.tools is None:
        return []
    if args.tools == ["default"]:
        args.tools = None
        return []
    lacking = [name for name in args.tools if name in _LACKING_TOOLS.split() or "__" in name]
    notices = [
        f"--tools: {_SAME_WORK[name]} does the work of {name}."
        for name in args.tools
        if name in _SAME_WORK
    ]
    kept = [_SAME_WORK.get(name, name) for name in args.tools if name not in lacking]
    args.tools = list(BUILT_IN) if "default" in kept else kept
    # Such a one is accepted, though not listed, wherever the tool that it stands for is.
    covered = [name for name in SPELLINGS if set(SPELLINGS[name].stands_for) & set(args.tools)]
    if lacking := [name for name in lacking if name not in covered]:
        notices.append(f"--tools: Reins has no built-in {shorten(', '.join(lacking), 300)}.")
    return notices


def _stray_values(args: argparse.Namespace, words: list[str]) -> list[str]:
    """Name a word that Claude Code takes as a second value, and Reins as part of the prompt."""
    notices = []
    for flag, word in zip(words, words[2:], strict=False):
        if word not in args.prompt:
            continue
        is_path = flag in ("--add-dir", "--mcp-config") and os.path.exists(word)
        is_json = flag == "--mcp-config" and word.startswith("{")
        is_tool = flag == "--tools" and word in (*BUILT_IN, *_SAME_WORK) and len(args.prompt) > 1
        if is_path or is_json or is_tool:
            fix = "Join the names with commas" if is_tool else "Repeat the flag for each value"
            notices.append(f"{flag} takes one value, so the next is read as the prompt. {fix}.")
    return notices


class _AddRules(argparse.Action):
    """Adds rules, which commas or spaces separate, in any number of values."""

    def __call__(self, parser: Any, args: Any, values: Any, flag: str | None = None) -> None:
        rules = list(getattr(args, self.dest) or ())
        for index, value in enumerate(values):
            found = _RULE.findall(value)
            if index and not all(map(_TOOL_NAME.fullmatch, found)):
                parser.error(
                    f"{flag} took {shorten(value, 60)!r} as a list of tools. "
                    "Put the prompt before that flag, or after `--`"
                )
            rules += found
        setattr(args, self.dest, rules)


def split_names(text: str) -> list[str]:
    return text.replace(",", " ").split()


def absolute_path(text: str) -> Path:
    return Path(os.path.expanduser(text)).absolute()


def file_or_json(text: str) -> Path | InlineConfig:
    """A flag's value that is a JSON object, or else the path of a file that holds one."""
    if text.lstrip().startswith("{"):
        return InlineConfig(_json_object(text))
    return absolute_path(text)


def _schema(text: str) -> dict[str, Any]:
    if not text.lstrip().startswith("{") and os.path.isfile(text):
        text = _read_text(text)
    return _json_object(text)


def _json_object(text: str) -> dict[str, Any]:
    """No error repeats the text, which may hold a secret."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise argparse.ArgumentTypeError(f"this is not valid JSON: {error}") from None
    if not isinstance(value, dict):
        raise argparse.ArgumentTypeError("this must be a JSON object, in braces")
    return value


def _read_text(name: str) -> str:
    try:
        with open(os.path.expanduser(name), encoding="utf-8-sig") as file:
            text = file.read(MAX_PROMPT_FILE + 1)
    except OSError as error:
        raise argparse.ArgumentTypeError(f"cannot read {name}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise argparse.ArgumentTypeError(f"{name} is not UTF-8 text. Save it as UTF-8") from None
    if len(text) > MAX_PROMPT_FILE:
        raise argparse.ArgumentTypeError(f"{name} is over {MAX_PROMPT_FILE:,} characters")
    return text
