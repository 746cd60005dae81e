"""The flags that every way of starting an agent shares. Each is a keyword of `Agent`."""

import argparse
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, get_args

from reins.core.actions import Mode
from reins.core.errors import UsageError
from reins.core.evidence import Requirement
from reins.core.lazy import LazyModule
from reins.core.options import Options
from reins.frontends.claude_flags import absolute_path, add_claude_flags, file_or_json, split_names

if TYPE_CHECKING:
    from reins import agent
    from reins.sessions import store
    from reins.sessions.worktrees import lifetime
else:  # `reins --help` needs none of them
    agent = LazyModule("reins.agent")
    store = LazyModule("reins.sessions.store")
    lifetime = LazyModule("reins.sessions.worktrees.lifetime")

JSON_FORMATS = ("json", "stream-json", "claude-stream-json")


class Parser(argparse.ArgumentParser):
    """Raises `UsageError` where argparse would exit, so that JSON output can report it too."""

    def __init__(self, **settings: Any) -> None:
        # An abbreviation that works today would break when a later flag shares its start.
        super().__init__(**{"allow_abbrev": False, **settings})

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See `{self.prog} --help`.")


def add_session_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags of a subcommand that works on an existing session."""
    add = parser.add_argument
    add("--session", metavar="NAME", help="a session's name or id (default: this folder's latest)")
    add_folder_flags(parser)


def add_folder_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags that `root_of` reads."""
    add = parser.add_argument
    add("-w", "--worktree", metavar="NAME", help="the worktree of this name")
    add("-C", dest="cwd", default=".", metavar="DIR", help="the project's folder")


def add_output_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--output-format", choices=["text", *JSON_FORMATS], default="text")
    add("-q", "--quiet", action="store_true", help="print no trace")
    add("--verbose", action="store_true", help="show every request and result in full")


def add_verdict_flags(add: Callable[..., object]) -> None:
    """Add, through a parser's `add_argument`, the flags that say what a verdict needs."""
    add("--gate", dest="gates", action="append", metavar="CMD", help="a build or linter that binds")
    add("--allow-test-changes", action="store_true", help="accept a pass with changed tests")
    add(
        "--allow-old-failures",
        action=argparse.BooleanOptionalAction,
        help="accept tests that failed before the task too",
    )
    add("--require", choices=get_args(Requirement), help="exit 3 unless this is shown")


def add_agent_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("model").add_argument
    add(
        "--model",
        metavar="PROVIDER/NAME",
        help="sonnet, opus, haiku, or a name after anthropic/, openai/, chat/, ollama/, "
        "openrouter/, gemini/, deepseek/, bedrock/, mantle/, vertex/, foundry/ or azure/; "
        "or local, or script/FILE",
    )
    add("--base-url", metavar="URL", help="the provider's address")
    add("--effort", metavar="LEVEL", help="how hard the model thinks, such as low or high")
    add("--temperature", type=float, metavar="T", help="for models that take one")
    add("--context-window", type=int, metavar="N", help="the model's window, in tokens")
    add("--logprobs", action="store_true", help="record each token's top five alternatives")
    add("--text-tools", action="store_true", default=None, help="for a model with no tool calls")
    add(
        "--guided",
        action=argparse.BooleanOptionalAction,
        help="a fixed repair workflow for small models",
    )

    add = parser.add_argument_group("what counts as done").add_argument
    add("--check", metavar="CMD", help="the command that must pass")
    add("--no-check", action="store_true", help="start no check")
    add("--check-retries", type=int, metavar="N", help="times a failure is fed back (3)")
    add_verdict_flags(add)
    add(
        "--referee",
        action=argparse.BooleanOptionalAction,
        help="a subagent writes tests without seeing the change",
    )
    add("--referee-model", metavar="MODEL", help="the model for --referee")
    add("--attempts", type=int, default=1, metavar="N", help="start afresh until verified")
    add("--escalate-to", metavar="MODEL", help="the model for the last attempt")

    add = parser.add_argument_group("limits, for each task").add_argument
    add("--max-turns", type=int, metavar="N", help="model requests (500 under -p)")
    add("--max-time", type=float, metavar="SECONDS", help="wall time")
    add("--max-budget-usd", type=float, metavar="X", help="spend")

    add = parser.add_argument_group("session").add_argument
    add("--session", metavar="NAME", help="start or continue the session of this name")
    add("-c", "--continue", dest="resume", action="store_true", help="continue the latest")
    add(
        "-r", "--resume", nargs="?", const="", default=False, metavar="ID", help="continue this one"
    )
    add("--fork", action="store_true", help="go on from a copy")
    add(
        "-w",
        "--worktree",
        nargs="?",
        const=f"task-{os.urandom(3).hex()}",
        metavar="NAME",
        help="work in a git worktree and branch of this name",
    )
    add("-C", dest="cwd", default=".", metavar="DIR", help="the project's folder")

    add = parser.add_argument_group("tools and permissions").add_argument
    add("--tools", type=split_names, metavar="A,B", help="only these built-in tools")
    add("--no-tools", dest="tools", action="store_const", const=[], help="just chat")
    add(
        "--mcp-config",
        action="append",
        default=[],
        type=file_or_json,
        metavar="FILE|JSON",
        help="more MCP servers",
    )
    add_plugin_dir(add)
    add("--permission-mode", type=_parse_mode, metavar="MODE", help=", ".join(get_args(Mode)))
    add("--allow", action="append", default=[], metavar="RULE", help="such as 'Bash(git commit *)'")
    add("--deny", action="append", default=[], metavar="RULE", help="such as 'Read(.env)'")
    add("--allow-network", action="store_true", help="let commands reach the network")
    add(
        "--allow-host",
        action="append",
        default=[],
        metavar="HOST",
        help="or just this host, *.domain, or `registries`",
    )
    add(
        "--no-auto-forward",
        dest="auto_forward",
        action="store_const",
        const=False,
        help="keep background jobs' servers inside the sandbox",
    )
    add(
        "--forward",
        action="append",
        default=[],
        type=int,
        metavar="PORT",
        help="join a sandbox port with the host's",
    )
    add(
        "--add-dir",
        action="append",
        default=[],
        type=absolute_path,
        metavar="DIR",
        help="one more writable folder",
    )
    add("--trust", action="store_true", help="obey this folder's settings, for this run")
    add_claude_flags(parser)


def _parse_mode(text: str) -> str:
    spelled = {mode.lower(): mode for mode in get_args(Mode)} | {
        "default": "manual",
        "auto": "sandbox",
    }
    return spelled.get(text.lower(), text)


def root_of(args: argparse.Namespace) -> Path:
    """The project's folder, as `-C` and `--worktree` name it, or a session that is in one."""
    root = store.project_root(args.cwd)
    if (name := worktree_of(args, getattr(args, "session", None))) is not None:
        return lifetime.find(root, name)
    return root


def worktree_of(args: argparse.Namespace, session: object) -> str | None:
    """The worktree that `--worktree` names, or else the one in which this session works."""
    name: str | None = getattr(args, "worktree", None)
    if name is None and session and isinstance(session, str):
        return store.worktree_of_session(store.project_root(args.cwd), session)
    return name


def add_plugin_dir(add: Callable[..., object]) -> None:
    add(
        "--plugin-dir",
        action="append",
        default=[],
        type=absolute_path,
        metavar="DIR",
        help="load the plugin in this folder",
    )


def agent_from(args: argparse.Namespace, **overrides: Any) -> "agent.Agent":
    """Make an agent from whichever of these flags the parser had."""
    keywords = {name: getattr(args, name) for name in Options.__struct_fields__ if name in args}
    if keywords.get("resume") == "":  # --resume with no id, where there is no picker
        keywords["resume"] = True
    return agent.Agent(**keywords | overrides)


def resumed_agent(args: argparse.Namespace, **overrides: Any) -> "agent.Agent":
    """Make an agent on the session that `--session` names, or the latest. It never starts one."""
    if (name := worktree_of(args, args.session)) is not None:
        store.find_log(root_of(args), args.session)  # so that no worktree is made in vain
    return agent_from(args, session=None, resume=args.session or True, worktree=name, **overrides)
