"""`reins verify`: the verdict on a change that anyone made."""

import argparse
import asyncio
import json
import os
import signal
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from reins.assembly.validation import validate
from reins.checks.detection.ecosystems import in_folder
from reins.core.errors import ReinsError, UsageError
from reins.core.lazy import LazyModule
from reins.core.options import Options
from reins.core.text import printable
from reins.frontends.flags import add_verdict_flags, root_of
from reins.frontends.verify import formats, github
from reins.frontends.verify.progress import Progress
from reins.verify import git_hooks, stop_hook
from reins.verify.install import HOOK_FILES, install_hook
from reins.verify.judging import Report, Request, find_subject, judge, scratch_folder
from reins.verify.repository import Repository, find_root
from reins.verify.wording import describe

if TYPE_CHECKING:
    from reins.frontends.exports import masking
    from reins.frontends.verify import page
else:
    masking = LazyModule("reins.frontends.exports.masking")
    page = LazyModule("reins.frontends.verify.page")

MAX_REQUEST_BYTES = 1_000_000


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--base", metavar="REF", help="judge what came after this (default: the default branch)")
    add("-C", dest="cwd", default=".", metavar="DIR", help="a folder of the repository")
    add("--output-format", choices=["text", "json", "markdown", "html", "github"], default="text")
    add("-q", "--quiet", action="store_true", help="show no progress")

    add = parser.add_argument_group("what counts as done").add_argument
    add("--check", metavar="CMD", help="the command that must pass (default: the project's)")
    add_verdict_flags(add)

    add = parser.add_argument_group("where it runs").add_argument
    add("--disposable", action="store_true", help="this machine is thrown away: need no sandbox")
    add("--allow-network", action="store_true", help="let the check reach the network")
    add("--allow-host", action="append", default=[], metavar="HOST", help="or just this host")
    add("--forward", action="append", default=[], type=int, metavar="PORT", help="a host's port")
    add("--deny", action="append", default=[], metavar="RULE", help="such as 'Read(.env)'")
    add("--trust", action="store_true", help="obey all of the base's settings")

    add = parser.add_argument_group("the referee, which needs a model").add_argument
    add("--referee", action="store_true", help="it writes tests without seeing the change")
    add("--request", metavar="TEXT", help="what the change was meant to do")
    add("--request-file", metavar="FILE", help="the same, from a file; - is stdin")
    add("--model", "--referee-model", dest="referee_model", metavar="PROVIDER/NAME")
    add("--base-url", metavar="URL", help="the provider's address")
    add("--effort", metavar="LEVEL", help="how hard the model thinks, such as low or high")
    add("--context-window", type=int, metavar="N", help="the model's window, in tokens")
    add("--max-turns", type=int, metavar="N", help="model requests")
    add("--max-time", type=float, metavar="SECONDS", help="the referee's wall time")
    add("--max-budget-usd", type=float, metavar="X", help="spend")

    add = parser.add_argument_group("inside another agent").add_argument
    add("--hook", action="store_true", help="act as its SessionStart and Stop hook")
    add("--install-hook", choices=list(HOOK_FILES), help="add that hook, with the other flags")
    add("--check-retries", type=int, metavar="N", help="times the agent is sent back (3)")


def main(args: argparse.Namespace) -> int:
    git_hooks.restore_environment()
    _treat_signals_as_ctrl_c()
    try:
        return _verify(args)
    except (ReinsError, OSError) as error:  # its message may hold a name from the change
        if args.output_format != "github":
            raise
        kind = UsageError if isinstance(error, UsageError) else ReinsError
        raise kind(github.as_log_text(str(error))) from None


def _treat_signals_as_ctrl_c() -> None:
    """So that a cancelled job or a hook's timeout also removes the layers or the copy."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))


def _verify(args: argparse.Namespace) -> int:
    options = Options(
        **{key: getattr(args, key) for key in Options.__struct_fields__ if key in args}
    )
    options.model = options.referee_model  # which --base-url belongs to
    validate(options)
    with_diff = args.output_format in ("html", "markdown", "github")  # it may name a secret
    request = Request(options, args.base, args.disposable, _read_intent(args), with_diff)
    if args.hook:
        return _act_as_hook(request)
    folder = root_of(args)
    root = find_root(folder)
    _run_commands_in(folder, root, options)
    if args.install_hook:
        name = install_hook(root, args.install_hook, _flags_for_hook(args, options))
        print(f"Added the hooks to {name}. They count from the agent's next start.")
        return 0
    report = asyncio.run(_judge(args, root, request))
    _show(report, args.output_format)
    return report.conclusion.exit_code


def _read_intent(args: argparse.Namespace) -> str:
    """The words that the referee works from, or nothing if there is to be no referee."""
    given = [source for source in (args.request, args.request_file) if source is not None]
    if not args.referee:
        if given or args.referee_model:
            raise UsageError("--request, --request-file and --model are for --referee. Add it.")
        return ""
    if args.hook or args.install_hook:
        raise UsageError("--referee does not work in a hook. Run `reins verify --referee` by hand.")
    if len(given) != 1:
        raise UsageError("--referee needs one of --request TEXT and --request-file FILE.")
    try:
        if args.request is not None:
            data = os.fsencode(args.request)
        elif args.request_file == "-":
            data = sys.stdin.buffer.read(MAX_REQUEST_BYTES + 1)
        else:
            with open(args.request_file, "rb") as file:
                data = file.read(MAX_REQUEST_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {args.request_file}: {error.strerror}.") from None
    if len(data) > MAX_REQUEST_BYTES or b"\0" in data:
        raise UsageError("The request must be UTF-8 text of at most 1 MB.")
    if not (words := data.decode("utf-8-sig", "replace").replace("\r\n", "\n").strip()):
        raise UsageError("The request is empty. Say what the change was meant to do.")
    return words


async def _judge(args: argparse.Namespace, root: Path, request: Request) -> Report:
    progress = None if args.quiet else Progress(args.output_format == "github")
    request.options.on_event = progress.on_event if progress else None
    with scratch_folder() as scratch:
        repository = Repository(root, scratch)
        asked = args.base if args.base is not None else git_hooks.base_of_push(repository)
        subject = find_subject(repository, asked)
        async with progress.shown() if progress else nullcontext():
            return await judge(subject, request)


def _run_commands_in(folder: Path, root: Path, options: Options) -> None:
    """The whole repository is judged, but a command that was typed is meant for its folder."""
    inside = os.path.relpath(folder, root)
    if isinstance(options.check, str):
        options.check = in_folder(inside, options.check)
    if options.gates:
        options.gates = [in_folder(inside, gate) for gate in options.gates]


def _show(report: Report, output_format: str) -> None:
    if output_format in ("markdown", "github"):  # made to be shared, as is the page
        report, secrets = masking.masked(report)
        if secrets:
            report = replace(report, warnings=(*report.warnings, masking.notice(secrets)))
    warnings = [printable(f"warning: {text}") for text in report.warnings]
    match output_format:
        case "github":
            print(github.as_log_text("\n".join([*warnings, describe(report)])))
            github.publish(report)
            return
        case "json":
            text = json.dumps(formats.as_json(report))
        case "markdown":
            text = formats.as_markdown(report)
        case "html":
            text = page.as_html(report)
        case _:
            text = describe(report)
    for warning in warnings:
        print(warning, file=sys.stderr)
    print(text.rstrip("\n"))


def _act_as_hook(request: Request) -> int:
    if sys.stdin.isatty():
        raise UsageError("--hook is for an agent to run. Add it with --install-hook claude.")
    given = stop_hook.read_input(sys.stdin.buffer.read())
    if answer := asyncio.run(stop_hook.respond(given, request)):
        print(json.dumps(answer))
    return 0


def _flags_for_hook(args: argparse.Namespace, options: Options) -> list[str]:
    """The flags that were given beside --install-hook."""
    flags = [f"--gate={gate}" for gate in options.gates or ()]
    if options.check:
        flags.append(f"--check={options.check}")
    flags += [f"--forward={port}" for port in args.forward]
    flags += [f"--allow-host={host}" for host in args.allow_host]
    flags += [f"--deny={rule}" for rule in args.deny]
    for name in ("base", "require", "check_retries"):
        if (value := getattr(args, name)) is not None:
            flags.append(f"--{name.replace('_', '-')}={value}")
    for name in (
        "allow_test_changes",
        "allow_old_failures",
        "allow_network",
        "disposable",
        "trust",
    ):
        if getattr(args, name):
            flags.append(f"--{name.replace('_', '-')}")
    if args.allow_old_failures is False:
        flags.append("--no-allow-old-failures")
    return flags
