"""`reins eval`: run a suite of tasks, report on it, compare two runs, or prove the tasks."""

import argparse
import asyncio
import math
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path

from reins.core.errors import UsageError
from reins.core.text import count, dollars, printable
from reins.evals import executors
from reins.evals.grading import prove
from reins.evals.plan import Plan, plan_for
from reins.evals.report import Outcomes, Report, compare, outcomes, report_of
from reins.evals.results import Results, open_results, read_results
from reins.evals.schedule import ERRORS_IN_A_ROW, Caps, Ending, Schedule
from reins.evals.tasks import Suite, load_suite
from reins.evals.trial import grader_rights
from reins.frontends.evals.configs import add_config_flags, configs_from
from reins.frontends.evals.page import write_pages
from reins.frontends.evals.table import as_text, difference_line
from reins.frontends.flags import root_of
from reins.frontends.headless import print_json

MAX_RUNS = 1_000_000
USAGE = """\
reins eval SUITE --out DIR [options]   run a folder of tasks, or `starter`
       reins eval report DIR                  report on the runs so far
       reins eval compare A B                 each is DIR, or DIR:CONFIG
       reins eval prove SUITE                 tasks fail before, and pass with their solution/"""
_ENDINGS: dict[Ending, tuple[int, str]] = {
    "max_total_usd": (4, "Stopped at the spend cap. Raise --max-total-usd to go on."),
    "max_total_time": (4, "Stopped at the time cap. The same command goes on from here."),
    "errors": (1, f"Stopped after {ERRORS_IN_A_ROW} errors in a row. A rerun does them again."),
    "interrupted": (130, "Interrupted. The same command goes on from here."),
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = USAGE
    add = parser.add_argument
    add("words", nargs="+", help=argparse.SUPPRESS)
    add("--out", metavar="DIR", help="where results go; a rerun resumes from them")
    add("--task", action="append", default=[], metavar="GLOB", help="only the tasks so named")
    add("--config", action="append", metavar="NAME=FLAGS", help="one of several, side by side")
    add("--repeats", type=_positive(int), default=1, metavar="N", help="runs of each task (1)")
    add("--jobs", type=_positive(int), metavar="N", help="runs at once (1; on Dask, its threads)")
    add("--max-total-usd", type=_positive(float), metavar="X", help="for all runs in DIR together")
    add("--max-total-time", type=_positive(float), metavar="SECONDS", help="then stop and report")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    add("--output-format", choices=["text", "json"], default="text")
    add("-q", "--quiet", action="store_true", help="show no progress")
    add = parser.add_argument_group("compare: exit 3 if").add_argument
    add("--fail-on-regression", action="store_true", help="B is worse by more than chance")
    add("--max-drop", type=_positive(float, 0), metavar="POINTS", help="B's rate fell by more")
    add_config_flags(parser)


def main(args: argparse.Namespace) -> int:
    os.chdir(root_of(args))
    match args.words:
        case ["compare", a, b]:
            return _compare(args, a, b)
        case _ if args.fail_on_regression or args.max_drop is not None:
            raise UsageError(
                "--fail-on-regression and --max-drop are for `reins eval compare A B`."
            )
        case ["report", folder]:
            _report(args, read_results(_path(folder)))
            return 0
        case ["prove", suite]:
            return asyncio.run(_prove(args, load_suite(suite, args.task)))
        case [suite] if suite not in ("compare", "report", "prove"):
            return _run(args, load_suite(suite, args.task))
    raise UsageError(f"Write one of these:\n       {USAGE}")


def _run(args: argparse.Namespace, suite: Suite) -> int:
    from reins.frontends.evals.progress import progress  # it imports rich

    if not args.out:
        raise UsageError("Say where the results go: --out DIR.")
    plan = plan_for(suite.tasks, configs_from(args), args.repeats)
    if plan.size > MAX_RUNS:
        raise UsageError(f"That is more than {MAX_RUNS:,} runs. Lower --repeats.")
    if args.scheduler:
        place = executors.cluster(args.scheduler, args.jobs)
    else:
        place = executors.threads(args.jobs or 1)
    with place as executor, open_results(_path(args.out), plan) as results:
        schedule = Schedule(suite, results, executor, Caps(args.max_total_usd, args.max_total_time))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is not signal.SIG_IGN or number == signal.SIGINT:
                signal.signal(number, lambda *_: schedule.interrupt())
        earlier = [record for record in results.current().values() if record.graded]
        if not args.quiet:
            print(_plan_line(plan, len(earlier), args.max_total_usd), file=sys.stderr)
        with progress(earlier, plan.size, args.quiet) as show:
            ending = schedule.run(show)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        errors = _report(args, results).errors
    code, message = _ENDINGS.get(ending, (1, "A rerun does the runs with errors again."))
    if ending == "done" and not errors:
        return 0
    print(message, file=sys.stderr)
    return code


def _plan_line(plan: Plan, done: int, cap: float | None) -> str:
    parts = count(len(plan.tasks), "task"), count(len(plan.configs), "configuration")
    line = f"{count(plan.size, 'run')}: {parts[0]} × {parts[1]} × {count(plan.repeats, 'repeat')}."
    if done:
        line += f" {done:,} graded already."
    if not cap and (each := max(c.options.get("max_budget_usd", 0) for c in plan.configs)):
        line += f" Each may cost {dollars(each)}; --max-total-usd caps them all."
    return line


def _report(args: argparse.Namespace, results: Results) -> Report:
    report = report_of(results)
    if args.output_format == "json":
        print_json(report)
    else:
        print(f"\n{as_text(report)}", flush=True)
    page = write_pages(report, results.folder)
    if not args.quiet:
        print(f"Every run: {printable(str(page))}", file=sys.stderr)
    return report


def _compare(args: argparse.Namespace, a: str, b: str) -> int:
    found = compare((a, _outcomes(a)), (b, _outcomes(b)))
    if args.output_format == "json":
        print_json(found)
    else:
        lines = [f"{a}: {found.a_rate:.0%}", f"{b}: {found.b_rate:.0%}", difference_line(found)]
        moved = {"better": found.better, "worse": found.worse}
        lines += [f"{way}: {', '.join(tasks)}" for way, tasks in moved.items() if tasks]
        print(printable("\n".join(lines)))
    drop = round(-100 * found.difference, 6)
    too_far = args.max_drop is not None and drop > args.max_drop
    regressed = args.fail_on_regression and found.interval[1] < 0
    if too_far or regressed:
        return 3
    return 0


def _outcomes(given: str) -> Outcomes:
    """Read the outcomes that `DIR` or `DIR:CONFIG` names."""
    folder, _, name = given.rpartition(":")
    if _path(given).is_dir() or not folder:
        folder, name = given, ""
    results = read_results(_path(folder))
    names = [config.name for config in results.plan.configs]
    if name not in names and (name or len(names) > 1):
        choices = ", ".join(f"{folder}:{each}" for each in names)
        raise UsageError(f"Name one configuration of {folder}: {choices}.")
    name = name or names[0]
    found = outcomes(results, name)
    if missing := sum(not task.impossible and task not in found for task in results.plan.tasks):
        warning = f"warning: {given} has no graded run of {count(missing, 'task')}."
        print(printable(warning), file=sys.stderr)
    return found


async def _prove(args: argparse.Namespace, suite: Suite) -> int:
    rights, faults = grader_rights((), args.allow_network), {}
    for task in suite.tasks:
        if fault := await prove(task, rights):
            faults[task.name] = fault
        if args.output_format == "text" and (fault or not args.quiet):
            print(printable(f"{task.name}: {fault or 'ok'}"), flush=True)
    if args.output_format == "json":
        print_json({"tasks": len(suite.tasks), "faults": faults})
    return 3 if faults else 0


def _path(given: str) -> Path:
    return Path(given).expanduser().resolve()


def _positive(kind: Callable[[str], float], least: float = 1e-9) -> Callable[[str], float]:
    """Make an argparse type for a finite number of at least `least`."""

    def number(text: str) -> float:
        if not least <= (value := kind(text)) < math.inf:
            bound = "more than 0" if least else "0 or more"
            raise argparse.ArgumentTypeError(f"must be {bound}, not {text}")
        return value

    return number
