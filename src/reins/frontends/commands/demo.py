"""`reins demo`: copy a small project to a temporary folder, and run the ordinary agent on it."""

import argparse
import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from reins import demos
from reins.core.errors import UsageError
from reins.core.events import Ended, latest
from reins.core.text import printable
from reins.demos.outcome import EscapeDetector
from reins.frontends.flags import Parser, add_agent_flags, add_output_flags
from reins.frontends.headless import run_task
from reins.frontends.trace import Trace
from reins.models.embedded.store import prepare, require_runtime
from reins.models.names import default_model
from reins.sessions.log import read_log
from reins.settings import load_settings
from reins.workspace.places import cache_home, state_home


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("name", nargs="?", default="bill", help=f"{', '.join(demos.names())} (default: bill)")
    add("--list", action="store_true", help="say what each demo shows")
    add("--replay", action="store_true", help="show a recorded run; nothing is downloaded or run")
    add_output_flags(parser)
    add_agent_flags(parser)


def main(args: argparse.Namespace) -> int:
    if args.list:
        for name in demos.names():
            print(f"{name:<12}{demos.load(demos.find(name)).about}")
        return 0
    source = demos.find(args.name)
    if args.replay:
        return _replay(source, args)
    return _run(source, args)


def _run(source: Path, args: argparse.Namespace) -> int:
    if args.cwd != ".":
        raise UsageError("A demo runs in a temporary folder of its own. Leave out -C.")
    demo = demos.load(source)
    if missing := [need for need in demo.needs if not shutil.which(need)]:
        raise UsageError(f"This demo needs {missing[0]}. Install it, or try `reins demo result`.")
    if not (args.model or demo.script):
        # To run a demo is to ask for the embedded model, if there is no other.
        args.model = load_settings(source / "project").options.get("model") or default_model()
    if is_embedded := (args.model or "").partition("/")[0] == "local":
        _prepare_model(args.model)
    folder = Path(tempfile.mkdtemp(prefix=f"reins-{source.resolve().name}-")).resolve()
    demo, project = demos.set_up(source, folder), folder / "project"
    _add_flags(args, demo)
    if demo.env:  # it may move HOME, and the session should still be found afterwards
        os.environ.update(REINS_HOME=str(state_home()), XDG_CACHE_HOME=str(cache_home().parent))
        os.environ.update(demo.env)
    _say(args, f"demo: {demo.about}\nfolder: {project}\ntask: {demo.task}\n")
    if is_embedded:
        _say(args, "The model runs on this machine: a request can take a minute on two cores.\n")
    detector = EscapeDetector(folder) if demo.witness else None
    result = run_task(args, demo.task, cwd=project)
    if detector:
        _say(args, f"\n{detector.report(result)}")
    commands = [f"cd {shlex.quote(str(project))}", *(f"reins {word}" for word in demo.next)]
    if demo.after and result.stop == "answered":
        _say(args, f"\n{demo.after.strip()}")
    _say(args, "\n  ".join([f"\nThe project is in {project}. Try next:", *commands]))
    return result.exit_code


def _prepare_model(model: str) -> None:
    """Download the embedded model first, so that the task's time does not include that."""
    try:
        require_runtime()
    except UsageError as error:
        raise UsageError(f"{error} `reins demo --replay` needs none of it.") from None
    prepare(model)


def _add_flags(args: argparse.Namespace, demo: demos.Demo) -> None:
    """Add the demo's flags to `args` where the user gave none. Lists are joined."""
    flags = [*demo.flags, *(f"--allow={rule}" for rule in demo.allow)]
    if demo.check and not args.no_check:
        flags.append(f"--check={demo.check}")
    if demo.script:
        flags.append(f"--model=script/{demo.script}")
    parser = Parser(prog="reins demo")
    configure(parser)
    defaults = vars(parser.parse_args([]))
    for name, value in vars(parser.parse_args(flags)).items():
        if defaults[name] == []:
            setattr(args, name, [*value, *getattr(args, name)])
        elif getattr(args, name) == defaults[name]:
            setattr(args, name, value)


def _replay(source: Path, args: argparse.Namespace) -> int:
    recording = source / "replay.jsonl"
    if not recording.exists():
        raise UsageError(
            f"{args.name} has no recording. `reins demo --replay` shows the one there is."
        )
    if args.output_format != "text":
        raise UsageError("A replay is only text. Leave out --output-format.")
    events, _ = read_log(recording)
    took = events[-1].at - events[0].at
    print(f"REPLAY of a real run of the embedded model, which took {took:.0f} s. Nothing runs now.")
    print(f"task: {demos.load(source).task}\n")
    trace = Trace(verbose=args.verbose)
    for event in events:
        for line in trace.lines(event):
            print(line)
    if ended := latest(Ended, events):
        print(printable(ended.text))
    print("\nThat was a replay. To step through it in a browser:")
    print(printable(f"  reins view --session {shlex.quote(str(recording))}"))
    print("`reins demo` does it live; without a key it first downloads 6.2 GB.")
    return 0


def _say(args: argparse.Namespace, text: str) -> None:
    if not args.quiet:
        print(printable(text), file=sys.stderr, flush=True)
