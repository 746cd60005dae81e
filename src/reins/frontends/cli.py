"""The `reins` command: reads the arguments, picks a front end, and turns errors into messages."""

import argparse
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from io import TextIOWrapper
from types import ModuleType
from typing import TYPE_CHECKING

from reins.core.errors import ReinsError, Stop, UsageError
from reins.core.lazy import LazyModule
from reins.core.text import printable
from reins.core.version import VERSION
from reins.frontends import claude_flags
from reins.frontends.flags import (
    JSON_FORMATS,
    Parser,
    add_agent_flags,
    add_output_flags,
    worktree_of,
)

if TYPE_CHECKING:
    from reins.core import result
    from reins.frontends import headless, terminal
    from reins.settings import variables
else:  # `reins --help` needs none of them
    result = LazyModule("reins.core.result")
    headless = LazyModule("reins.frontends.headless")
    terminal = LazyModule("reins.frontends.terminal")
    variables = LazyModule("reins.settings.variables")

# Each subcommand and its line in the help. `command_module` finds its code.
COMMANDS = {
    "demo": "watch the agent fix a small project",
    "verify": "judge a change that anyone made, with no model",
    "sessions": "list this folder's sessions",
    "show": "print a session's trace",
    "raw": "print one reply or request as JSON",
    "check": "run the session's check now",
    "diff": "show what the last task changed",
    "undo": "revert what the last task changed",
    "context": "show what fills the model's window",
    "tokens": "split text into tokens",
    "compact": "replace the history with a checked summary",
    "handoff": "write a brief for a fresh session",
    "view": "step through a session in the browser",
    "export": "print a session as HTML, Markdown or ATIF",
    "audit": "say which instructions are enforced and which only ask",
    "trust": "let this folder's settings count",
    "mcp": "add, list or remove MCP servers",
    "eval": "run a suite of tasks and report",
    "acp": "serve an editor over the Agent Client Protocol",
    "login": "store a provider's key",
    "logout": "forget stored keys",
    "doctor": "check the set-up",
}


def main(argv: list[str] | None = None) -> int:
    """Run the command line, and return the exit code."""
    if argv is None:
        argv = sys.argv[1:]
    with _safe_streams():
        try:
            args = parse(argv)
            code: int = args.main(args)
            sys.stdout.flush()
            return code
        except SystemExit:  # argparse has printed the help or the version
            return 0
        except BrokenPipeError:  # the reader, such as `head`, has seen enough
            return 1
        except (ReinsError, OSError) as error:
            # To an agent, a hook that exits 2 means "keep working".
            code = 2 if isinstance(error, UsageError) and "--hook" not in argv else 1
            with suppress(OSError):
                print(f"reins: {printable(str(error))}", file=sys.stderr)
            _report_as_json(argv, str(error), code)
            return code
        except KeyboardInterrupt:
            _report_as_json(argv, "Interrupted.", 130, "interrupted")
            return 130
        except Exception as bug:
            _report_as_json(argv, f"{type(bug).__name__}: {bug}", 1)
            raise


@contextmanager
def _safe_streams() -> Iterator[None]:
    """Survive a standard stream that is closed, full, or cannot encode a character."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # its number is taken again, or the log could get it
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    if isinstance(sys.stdout, TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="replace")
    try:
        yield
    finally:
        for stream in (sys.stdout, sys.stderr):
            try:
                stream.flush()
            except OSError:  # Python would try again as it exits, and change the exit code
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def parse(argv: list[str]) -> argparse.Namespace:
    """Parse the arguments. `main` in the result is the function that runs them."""
    if argv and argv[0] in COMMANDS:
        return _parse_command(argv[0], argv[1:])
    # All after `--` is the prompt. Before Python 3.13, intermixed parsing forgets that.
    end = argv.index("--") if "--" in argv else len(argv)
    flags = argv[:end]
    if argv == ["help"]:
        flags = ["--help"]
    parser = _parser(claude_flags.flags_in(flags))
    args, unknown = parser.parse_known_intermixed_args(flags, argparse.Namespace(main=_run_agent))
    if not args.print and args.prompt and (name := args.prompt[0]) in COMMANDS:
        at = end - 1 - flags[::-1].index(name)
        return _parse_command(name, argv[:at] + argv[at + 1 :])
    if unknown:
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    args.notices = claude_flags.adopt(args, flags)
    args.prompt += argv[end + 1 :]
    return args


def command_module(name: str) -> ModuleType:
    """Import a subcommand's module, which has `configure(parser)` and `main(args)`."""
    if name == "acp":  # a front end of its own, which uses other subcommands
        return import_module("reins.frontends.acp.command")
    return import_module(f"reins.frontends.commands.{name}")


def _parse_command(name: str, argv: list[str]) -> argparse.Namespace:
    module = command_module(name)
    summary = COMMANDS[name]
    parser = Parser(prog=f"reins {name}", description=f"{summary[0].upper()}{summary[1:]}.")
    module.configure(parser)
    args, unknown = parser.parse_known_args(argv, argparse.Namespace(main=module.main))
    if unknown:
        message = f"unrecognized arguments: {' '.join(unknown)}"
        if not unknown[0].startswith("-"):
            message += f". Quote a prompt that starts with `{name}`"
        parser.error(message)
    if name not in ("acp", "eval", "demo"):  # these work in many folders
        variables.claim_process()
    return args


def _run_agent(args: argparse.Namespace) -> int:
    args.owns_process = True
    variables.claim_process()
    args.worktree = worktree_of(args, args.resume)
    for notice in args.notices:
        with suppress(OSError):
            print(f"warning: {printable(notice)}", file=sys.stderr)
    if args.print:
        return headless.run_headless(args)
    for flag, is_given in (
        ("--output-format", args.output_format != "text"),
        ("--input-format", args.input_format != "text"),
        ("--json-schema", args.output is not None),
        ("--no-session-persistence", args.no_session_persistence),
    ):
        if is_given:
            raise UsageError(f"{flag} is for one task: add -p.")
    return terminal.run_terminal(args)


def _parser(typed: Sequence[str] = ()) -> Parser:
    listing = "\n".join(f"  {name:<10}{summary}" for name, summary in COMMANDS.items())
    parser = Parser(
        prog="reins",
        usage="reins [-p] [PROMPT] [options]\n       reins COMMAND [options]",
        description="A coding agent. With no -p it is interactive.",
        epilog=f"commands:\n{listing}\n\nexit codes: 0 answered, 1 error, 2 usage, "
        "3 not shown to be done, 4 limit, 130 interrupted",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("prompt", nargs="*", metavar="PROMPT", help="the task; piped input is added to it")
    add("-p", "--print", action="store_true", help="do one task and never ask")
    add("-v", "--version", action="version", version=f"reins {VERSION}")
    add_output_flags(parser)
    add_agent_flags(parser)
    claude_flags.add_script_flags(parser, typed)
    return parser


def _report_as_json(argv: list[str], message: str, code: int, stop: Stop = "error") -> None:
    """Print a failure as a JSON result, if one was asked for but no task could start."""
    words = " ".join(argv).replace("--output-format=", "--output-format ")
    wants_json = any(f"--output-format {name}" in words for name in JSON_FORMATS)
    if wants_json and {"-p", "--print", "demo", "verify"} & set(argv):
        failure = result.Result(text=printable(message), stop=stop, exit_code=code)
        with suppress(OSError):
            headless.print_json(failure.to_json())
