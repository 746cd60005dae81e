"""The `reins` command: reads the arguments, picks a front end, and turns errors into messages."""

import argparse
import os
import sys
from importlib import import_module

from reins.core.errors import ReinsError, Stop, UsageError
from reins.core.text import printable
from reins.frontends.flags import Parser, add_agent_flags, add_output_flags
from reins.version import VERSION

COMMANDS = {
    "demo": "watch the agent fix a small project",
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
    "doctor": "check the set-up",
}


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    try:
        args = parse(argv)
        code: int = args.main(args)
        sys.stdout.flush()
        return code
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (ReinsError, OSError) as error:
        print(f"reins: {printable(str(error))}", file=sys.stderr)
        code = 2 if isinstance(error, UsageError) else 1
        _report_as_json(argv, str(error), code)
        return code
    except KeyboardInterrupt:
        _report_as_json(argv, "Interrupted.", 130)
        return 130


def parse(argv: list[str]) -> argparse.Namespace:
    """The arguments, with the front end that takes them as `main`."""
    at = 2 if argv[:1] == ["-C"] else 0
    if len(argv) <= at or (name := argv[at]) not in COMMANDS:
        return _parser().parse_intermixed_args(argv, argparse.Namespace(main=_converse))
    module = import_module(f"reins.frontends.commands.{name}")
    parser = Parser(
        prog=f"reins {name}", description=COMMANDS[name][0].upper() + COMMANDS[name][1:] + "."
    )
    module.configure(parser)
    return parser.parse_args([*argv[:at], *argv[at + 1 :]], argparse.Namespace(main=module.main))


def _converse(args: argparse.Namespace) -> int:
    if args.print:
        from reins.frontends.headless import run_headless

        return run_headless(args)
    if args.output_format != "text":
        raise UsageError("--output-format is for one task: add -p.")
    from reins.frontends.terminal import run_terminal

    return run_terminal(args)


def _parser() -> Parser:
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
    add("--version", action="version", version=f"reins {VERSION}")
    add_output_flags(parser)
    add_agent_flags(parser)
    return parser


def _report_as_json(argv: list[str], message: str, code: int) -> None:
    """A script that asked for a JSON result gets one even if no task could start."""
    words = " ".join(argv).replace("--output-format=", "--output-format ")
    wants_json = "--output-format json" in words or "--output-format stream-json" in words
    if wants_json and {"-p", "--print", "demo"} & set(argv):
        from reins.core.result import Result
        from reins.frontends.headless import print_json

        stop: Stop = "interrupted" if code == 130 else "error"
        print_json(Result(text=printable(message), stop=stop, exit_code=code).to_json())
