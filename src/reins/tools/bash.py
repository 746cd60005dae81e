"""Bash: run a command."""

import asyncio
import re
import time
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta
from msgspec.structs import replace

from reins.core.actions import Access, Action, Outcome
from reins.core.errors import Refusal
from reins.core.lazy import LazyModule
from reins.core.messages import Delta
from reins.core.registry import action_of
from reins.core.text import without_colours
from reins.run import Permit, Run
from reins.tools.tool import Arguments, define
from reins.workspace.confinement import Confinement
from reins.workspace.launcher import LaunchError
from reins.workspace.shell import CommandResult, Job

if TYPE_CHECKING:
    from reins.tools import bash_git
    from reins.workspace.sandbox import hints
else:
    bash_git = LazyModule("reins.tools.bash_git")
    hints = LazyModule("reins.workspace.sandbox.hints")

DEFAULT_TIMEOUT = 120_000  # ms
MAX_TIMEOUT = 3_600_000
SILENT_SECONDS, STARTING_SECONDS = 1.0, 3.0  # for a new job to print anything, and its address
MAX_FIRST_BYTES = 2_000
_HAS_STARTED = r"(?i)https?://\S|\bport \d|listening"
_WRITES_ONLY_FILES = r"\bgit\s.*\b(clean|checkout-index)\b"  # so they run without `git` access

DESCRIPTION = (
    "Run a bash command, with no stdin. The folder carries over; variables do not. "
    "timeout is in ms (default 120000). Use run_in_background for servers. "
    "Set access only if the sandbox blocks the command; it needs approval."
)


class Bash(Arguments, frozen=True):
    command: str
    timeout: Annotated[int, Meta(ge=0)] | None = None
    run_in_background: bool = False
    description: str = ""
    access: Access | None = None


def _action(call: Bash, run: Run) -> Action:
    if not call.command.strip():
        raise Refusal("The command is empty.")
    return action_of(
        "Bash",
        command=call.command,
        cwd=str(run.shell.cwd),
        access=call.access,
        background=call.run_in_background,
    )


async def _perform(call: Bash, permit: Permit) -> Outcome:
    run, decided = permit.run, permit.decided
    limits = run.permissions.confinement(decided.decision)
    if not limits and decided.decision.access == "full" and "git" in call.command:
        with bash_git.watching(run, decided.action):
            return await _run(call, permit, limits)
    if limits and re.search(_WRITES_ONLY_FILES, call.command):
        await bash_git.require_whole(run, decided.action, limits)
    if not limits or not (
        decided.decision.access == "git" or (limits.whole_host and "git" in call.command)
    ):
        return await _run(call, permit, limits)
    warnings: list[str] = []
    try:
        async with bash_git.around_git(run, decided.action, limits, warnings) as lifted:
            permit.variables.update(lifted.variables)
            outcome = await _run(call, permit, lifted.limits)
    finally:
        for warning in warnings:
            run.warn(warning)
    return replace(outcome, text="\n".join([outcome.text, *(f"[{each}]" for each in warnings)]))


async def _run(call: Bash, permit: Permit, limits: Confinement | None) -> Outcome:
    run = permit.run
    seconds = min(call.timeout or DEFAULT_TIMEOUT, MAX_TIMEOUT) / 1000
    cwd_before = run.shell.cwd

    def show(text: str) -> None:
        run.log.show(Delta("output", text, permit.call_id))

    try:
        if call.run_in_background:
            job = await run.shell.start(call.command, limits)
            for warning in job.warnings:
                run.warn(warning)
            text = f"Started; `stop_job {job.number}` ends it. Its output goes to {job.output_file}"
            if so_far := await _first_output(job):
                text = f"{so_far}\n\n{text}"
            return Outcome(text, output_file=str(job.output_file))
        decided = permit.decided
        async with run.permissions.asking_about_hosts(decided.call, decided.action, limits) as said:
            ran = await run.shell.run(
                call.command,
                limits,
                timeout=seconds,
                on_output=show,
                on_start=run.warm_up,
                variables=permit.variables,
            )
    except LaunchError as error:
        raise Refusal(str(error)) from None
    warnings = (*ran.warnings, *ran.refusals)
    for warning in warnings:
        run.warn(warning)
    notes = [*_status_notes(ran, seconds), *ran.notes, *said, *warnings]
    if limits and "git" in call.command and (hint := hints.unfinished_git(ran.output)):
        notes.append(hint)
        run.warn(hint)
    elif ran.exit_code != 0 or ran.failed_pipe:
        failure = hints.Failure(call.command, ran.output, (ran.exit_code, *ran.failed_pipe))
        if advice := run.shell.hint(failure, limits):
            notes.append(advice.for_command)
    if run.shell.cwd != cwd_before:
        notes.append(f"now in {run.shell.cwd}")
    lines = [without_colours(ran.output).rstrip("\n"), *(f"[{note}]" for note in notes)]
    return Outcome(
        "\n".join(filter(None, lines)) or "[no output]",
        is_error=ran.exit_code != 0,
        exit_code=ran.exit_code,
        output_file=str(ran.output_file or ""),
        stages=ran.stages,
    )


async def _first_output(job: Job) -> str:
    """Wait briefly for a job to name its address or to fail, which spares the model a turn."""
    started = time.monotonic()
    while True:
        has_ended = job.exit_code is not None
        await asyncio.sleep(0.03)
        with job.output_file.open("rb") as file:
            text = without_colours(file.read(MAX_FIRST_BYTES).decode(errors="replace")).strip()
        is_late = time.monotonic() - started > (STARTING_SECONDS if text else SILENT_SECONDS)
        if is_late or has_ended or re.search(_HAS_STARTED, text):
            return text


def _status_notes(ran: CommandResult, seconds: float) -> list[str]:
    if ran.exit_code is None:
        return [f"timed out after {seconds:g} s and was ended; raise timeout or run_in_background"]
    notes = []
    if ran.exit_code:
        notes.append(f"exit code {ran.exit_code}")
    if ran.failed_pipe:
        codes = " | ".join(map(str, ran.failed_pipe))
        notes.append(f"a stage of a pipe failed: exit codes {codes}")
    return notes


TOOL = define("Bash", DESCRIPTION, Bash, _action, _perform)
