"""`reins -p`: tasks with no questions. The answer goes to stdout and the trace to stderr."""

import argparse
import asyncio
import os
import select
import shutil
import signal
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from reins.agent import MAX_PROMPT_LENGTH
from reins.core.errors import UsageError
from reins.core.events import Ended, Event, Warned
from reins.core.lazy import LazyModule
from reins.core.messages import Delta, Json, UserText
from reins.core.result import Result
from reins.core.text import printable
from reins.frontends.flags import agent_from
from reins.frontends.trace import Trace
from reins.sessions.log import encode

if TYPE_CHECKING:
    from reins.frontends import claude_lines, message_input
else:
    claude_lines = LazyModule("reins.frontends.claude_lines")
    message_input = LazyModule("reins.frontends.message_input")

SILENT_PIPE_SECONDS = 3


def run_headless(args: argparse.Namespace) -> int:
    if args.input_format == "stream-json":
        return asyncio.run(_Headless(args).do_each_message())
    return run_task(args, _prompt(args)).exit_code


def run_task(args: argparse.Namespace, prompt: str, **overrides: Any) -> Result:
    """Do the task and print it as the output flags say. `overrides` are keywords of `Agent`."""
    headless = _Headless(args, **overrides)
    result = asyncio.run(headless.do_one(prompt))
    headless.print_result(result)  # last, after whatever closing the session prints
    return result


class _Headless:
    """An agent whose events and results are printed as the output flags say."""

    def __init__(self, args: argparse.Namespace, **overrides: Any) -> None:
        self.args = args
        self.trace = Trace(verbose=args.verbose)
        self.is_kept = not getattr(args, "no_session_persistence", False)
        if not self.is_kept and (args.resume is not False or args.session):
            overrides["fork"] = True  # only the copy is deleted
        self.agent = agent_from(args, on_event=self._show, **overrides)
        self.lines = None
        if args.output_format == "claude-stream-json":
            partial = getattr(args, "include_partial_messages", False)
            self.lines = claude_lines.MessageLines(self.agent, partial)

    async def do_one(self, prompt: str) -> Result:
        _on_signals(self.agent.interrupt)
        async with self._session():
            return await self.agent.arun(prompt)

    async def do_each_message(self) -> int:
        """Do a task for the prompt, if any, and for each message. Returns the last exit code."""
        messages = message_input.MessageInput(self.agent.interrupt, _print_line)
        signalled = asyncio.Event()

        def stop() -> None:
            signalled.set()
            messages.close()
            self.agent.interrupt()

        _on_signals(stop)
        code = None
        async with self._session():
            if words := [word for word in self.args.prompt if word != "-"]:
                code = await self._do_and_print(" ".join(words))
            while (message := await messages.next()) and not signalled.is_set():
                if self.lines and self.args.replay_user_messages:
                    _print_line(self.lines.replayed(message.line))
                code = await self._do_and_print(message.prompt, message.attached)
        if signalled.is_set():
            return 130
        if code is None:
            raise UsageError("--input-format stream-json got no message on stdin.")
        return code

    async def _do_and_print(self, prompt: str, attached: UserText | None = None) -> int:
        result = await self.agent.arun(prompt, attached=attached)
        self.print_result(result)
        return result.exit_code

    @asynccontextmanager
    async def _session(self) -> AsyncIterator[None]:
        folder = None if self.is_kept else self.agent.session_file.parent
        try:
            async with self.agent:
                yield
        finally:
            if folder:
                shutil.rmtree(folder, ignore_errors=True)

    def _show(self, item: Event | Delta) -> None:
        for line in self.lines.of(item) if self.lines else ():
            _print_line(line)
        if isinstance(item, Delta):
            return
        if self.args.output_format == "stream-json":
            _print_line(item)
        lines = self.trace.lines(item)
        if lines and (not self.args.quiet or _is_news(item, self.args)):
            with suppress(OSError):
                print("\n".join(lines), file=sys.stderr, flush=True)

    def print_result(self, result: Result) -> None:
        typed: Json = {}
        if self.agent.output is not None:
            typed["structured_output"] = result.output
            if result.stop == "answered":  # without the code fence that it may have had
                result = replace(result, text=encode(result.output).decode())
        if not self.is_kept:
            result = replace(result, session_file=None)
        if self.lines:
            print_json(self.lines.result(result) | typed)
        elif self.args.output_format != "text":
            print_json(result.to_json() | typed)
        elif result.stop in ("answered", "blocked", "declined"):
            answer = result.text
            if sys.stdout.isatty():
                answer = printable(answer)
            print(answer, flush=True)


def _on_signals(stop: Callable[[], object]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN or number == signal.SIGINT:
            asyncio.get_running_loop().add_signal_handler(number, stop)


def _print_line(value: object) -> None:
    with suppress(OSError):  # a reader that has left is no reason to stop halfway
        print_json(value)


def _is_news(event: Event, args: argparse.Namespace) -> bool:
    """Whether even -q shows this: a warning, a bad ending, or a check that could not judge."""
    if not isinstance(event, Ended):
        return isinstance(event, Warned)
    conclusion = event.conclusion
    is_unjudged = conclusion.check is not None and conclusion.verdict == "not_run"
    return conclusion.exit_code != 0 or (is_unjudged and not args.no_check)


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
