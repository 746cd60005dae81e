"""`reins -p`: one task, no questions. The answer goes to stdout and the trace to stderr."""

import argparse
import asyncio
import os
import select
import signal
import sys
from contextlib import suppress
from typing import Any

from reins.agent import MAX_PROMPT_LENGTH, Agent
from reins.core.errors import UsageError
from reins.core.events import Ended, Event, Warned
from reins.core.messages import Delta
from reins.core.result import Result
from reins.core.text import printable
from reins.frontends.flags import agent_from
from reins.frontends.trace import Trace
from reins.sessions.log import encode

SILENT_PIPE_SECONDS = 3


def run_headless(args: argparse.Namespace) -> int:
    return run_task(args, _prompt(args)).exit_code


def run_task(args: argparse.Namespace, prompt: str, **overrides: Any) -> Result:
    """Do the task and print it as the output flags say. `overrides` are keywords of `Agent`."""
    trace = Trace(verbose=args.verbose)

    def show(item: Event | Delta) -> None:
        if isinstance(item, Delta):
            return
        if args.output_format == "stream-json":
            with suppress(OSError):  # a reader that has left is no reason to stop halfway
                print_json(item)
        lines = trace.lines(item)
        if lines and (not args.quiet or _is_news(item, args)):
            with suppress(OSError):
                print("\n".join(lines), file=sys.stderr, flush=True)

    result = asyncio.run(_run(agent_from(args, on_event=show, **overrides), prompt))
    if args.output_format != "text":
        print_json(result.to_json())
    elif result.stop in ("answered", "blocked", "declined"):
        answer = result.text
        if sys.stdout.isatty():
            answer = printable(answer)
        print(answer, flush=True)
    return result


def _is_news(event: Event, args: argparse.Namespace) -> bool:
    """Whether even -q shows this: a warning, a bad ending, or a check that could not judge."""
    if not isinstance(event, Ended):
        return isinstance(event, Warned)
    conclusion = event.conclusion
    is_unjudged = conclusion.check is not None and conclusion.verdict == "not_run"
    return conclusion.exit_code != 0 or (is_unjudged and not args.no_check)


async def _run(agent: Agent, prompt: str) -> Result:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN or number == signal.SIGINT:
            asyncio.get_running_loop().add_signal_handler(number, agent.interrupt)
    async with agent:
        return await agent.arun(prompt)


def print_json(value: object) -> None:
    """Print a value as one line of JSON, also for readers that would split at U+2028."""
    line = encode(value)
    for mark in "\x85\u2028\u2029":
        line = line.replace(mark.encode(), b"\\u%04x" % ord(mark))
    sys.stdout.buffer.write(line + b"\n")
    sys.stdout.buffer.flush()


def _prompt(args: argparse.Namespace) -> str:
    """Join the prompt's words and the piped input."""
    words = [word for word in args.prompt if word != "-"]
    piped = piped_text(wait="-" in args.prompt)
    if not words and not piped.strip():
        if isinstance(args.resume, str) and args.resume:
            raise UsageError(
                f"-p needs a prompt, and --resume took {args.resume!r} as its session. "
                "For the latest session, use --continue."
            )
        raise UsageError('-p needs a prompt: reins -p "Fix the failing test".')
    return "\n\n".join(part for part in (" ".join(words), piped.strip("\n")) if part)


def piped_text(wait: bool) -> str:
    """Read stdin. Without `wait`, give up on a terminal or on a pipe that stays silent."""
    if os.isatty(0) and not wait:
        return ""
    if not wait and not select.select([0], [], [], SILENT_PIPE_SECONDS)[0]:
        print(
            f"warning: stdin was silent for {SILENT_PIPE_SECONDS} s and was passed over. "
            "Use `-p -` to wait for it, or `< /dev/null` to skip the wait.",
            file=sys.stderr,
        )
        return ""
    with open(0, encoding="utf-8-sig", errors="replace", closefd=False) as stdin:
        return stdin.read(MAX_PROMPT_LENGTH + 2)  # just enough to be refused as too long
