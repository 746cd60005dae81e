"""Tells from a failed command whether its failures may have kept other tests from running.

It errs toward yes, since an old failure can be excused only if everything else ran.
"""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from reins.checks.commands.scripts import scripts_started
from reins.checks.commands.steps import Step, steps
from reins.checks.manifests import text_of
from reins.checks.runners import Runner, runner_for

_MAX_DEPTH = 8
# Commands and keywords that check nothing.
_NO_WORK = r"|cd|popd|echo|printf|true|exit|rm|fi|\}|coverage"
# Programs that run a list of commands, when that list could not be read.
_MAY_RUN_MORE = (
    r"(ba|z)?sh|[tn]ox|g?make|just|task|rake|npm|pnpm|yarn|turbo|nx|lerna|npm-run-all|run-[sp]"
    r"|concurrently|composer|hatch|poe"
)


def stopped_early(root: Path, started: Sequence[Step], reports: Counter[str]) -> bool:
    """`started` holds the command's steps, and `reports` how often each runner reported."""
    known = [(step, found[0]) for step in started if (found := runner_for(step.words))]
    passed_on = [step for step, runner in known if not runner.formats]  # as by `npm test -- -b`
    if any(_bails(root, step, runner, passed_on) for step, runner in known):
        return True
    if Counter(runner.name for _, runner in known if runner.formats) - reports:
        return True
    return not _ends_with_tests(root, [step for step in started if not step.nested], 0)


def _bails(root: Path, step: Step, runner: Runner, outer: Sequence[Step]) -> bool:
    line = " ".join(word for each in (step, *outer) for word in each.words)
    if runner.keep_going and runner.keep_going not in line.split():
        return True
    settings = (text_of(root / step.folder / name) for name in runner.settings.split())
    return any(re.search(runner.bail, text) for text in (line, *settings))


def _ends_with_tests(root: Path, script: Sequence[Step], depth: int) -> bool:
    """Whether nothing but a test run is the last thing that these steps do."""
    joints = ("", *(step.joint for step in script))
    work = [
        step
        for before, step in zip(joints, script, strict=False)
        if before not in ("|", "|&") and not re.fullmatch(_NO_WORK, "".join(step.words[:1]))
    ]
    if not work or depth > _MAX_DEPTH:
        return not work
    last = work[-1]
    found = runner_for(last.words)
    if found and found[0].formats:
        return True
    if inner := scripts_started(root, last):
        return all(_ends_with_tests(root, each, depth + 1) for each in inner)
    if text := _commands_of(root, last):
        hidden = steps(text, last.folder)  # whose reports have not been counted
        runs = sum(1 for step in hidden if runner_for(step.words))
        return runs <= 1 and _ends_with_tests(root, hidden, depth + 1)
    # A lone program, such as runtests.py, must be what printed the report.
    return len(work) == 1 and not re.fullmatch(_MAY_RUN_MORE, last.words[0])


def _commands_of(root: Path, step: Step) -> str:
    """The text of the shell script that a step starts, or the commands of tox."""
    folder = root / step.folder
    if step.words[0] == "tox":
        found = re.search(
            r"^\[testenv\]\n(?:(?!\[).*\n)*?commands *=(.*(?:\n[ \t]+\S.*)*)",
            text_of(folder / "tox.ini"),
            re.MULTILINE,
        )
        if found:
            return re.sub(r"\{env\w*python\}", "python", found[1])
    if step.words[0] in ("sh", "bash"):
        return text_of(folder / step.words[-1])
    text = text_of(folder / step.programs[-1])
    if re.match(r"#!.*\b(ba|da|z)?sh\b", text):
        return text
    return ""
