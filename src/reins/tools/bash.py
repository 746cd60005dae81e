"""Bash: run a command."""

import re
from typing import Annotated

from msgspec import Meta

from reins import permissions
from reins.core.actions import Access, Action, Outcome
from reins.core.errors import Refusal
from reins.core.messages import Delta
from reins.run import Run
from reins.tools.tool import Arguments, Permit, define
from reins.workspace.confinement import Confinement
from reins.workspace.launcher import LaunchError
from reins.workspace.shell import Ran

TIMEOUT = 120_000  # ms
MAX_TIMEOUT = 3_600_000

DESCRIPTION = (
    "Run a bash command, with no stdin. The folder carries over; variables do not. "
    "timeout is in ms (default 120000). Use run_in_background for servers. "
    "Set access only if the sandbox blocks the command; it needs approval."
)

_NO_NETWORK = re.compile(
    r"Network is unreachable|resolve host|name resolution|Name or service not known|ENETUNREACH"
    r"|EAI_AGAIN|ENOTFOUND|dns error|dial (tcp|udp)|nodename nor servname",
    re.IGNORECASE,
)
_NO_SERVER = re.compile(r"Connection refused|ECONNREFUSED|Couldn't connect to server")
_READ_ONLY = re.compile(r"^.*(Read-only file system|EROFS|resource busy).*", re.I | re.M)
_FORBIDDEN = re.compile(r"Permission denied|Operation not permitted|no new privileges|\.sock\b")


class Bash(Arguments, frozen=True):
    command: str
    timeout: Annotated[int, Meta(ge=0)] | None = None
    run_in_background: bool = False
    description: str = ""
    access: Access | None = None


def _action(call: Bash, run: Run) -> Action:
    if not call.command.strip():
        raise Refusal("The command is empty.")
    return Action(
        "Bash",
        "shell",
        command=call.command,
        cwd=str(run.shell.cwd),
        access=call.access,
        background=call.run_in_background,
    )


async def _perform(call: Bash, permit: Permit) -> Outcome:
    run = permit.run
    limits = permissions.confinement(run, permit.decision)
    seconds = min(call.timeout or TIMEOUT, MAX_TIMEOUT) / 1000
    began_in = run.shell.cwd

    def show(text: str) -> None:
        run.log.show(Delta("output", text, permit.call_id))

    try:
        if call.run_in_background:
            job = await run.shell.start(call.command, limits)
            for note in job.notes:
                run.warn(note)
            return Outcome(
                f"Started; `stop_job {job.number}` ends it. Its output goes to {job.output_file}",
                output_file=str(job.output_file),
            )
        ran = await run.shell.run(call.command, limits, timeout=seconds, on_output=show)
    except LaunchError as error:
        raise Refusal(str(error)) from None
    for note in ran.notes:
        run.warn(note)
    notes = [*_status(ran, seconds), *ran.notes]
    if limits and (ran.exit_code != 0 or ran.failed_pipe) and (hint := _hint(ran.output, limits)):
        notes.append(hint)
    if run.shell.cwd != began_in:
        notes.append(f"now in {run.shell.cwd}")
    lines = [ran.output.rstrip("\n"), *(f"[{note}]" for note in notes)]
    return Outcome(
        "\n".join(filter(None, lines)) or "[no output]",
        is_error=ran.exit_code != 0,
        exit_code=ran.exit_code,
        output_file=str(ran.output_file or ""),
        stages=ran.stages,
    )


def _status(ran: Ran, seconds: float) -> list[str]:
    if ran.exit_code is None:
        return [f"timed out after {seconds:g} s and was ended; raise timeout or run_in_background"]
    said = [f"exit code {ran.exit_code}"] if ran.exit_code else []
    if ran.failed_pipe:
        said.append(f"a stage of a pipe failed: exit codes {' | '.join(map(str, ran.failed_pipe))}")
    return said


def _hint(output: str, limits: Confinement) -> str | None:
    """What to tell the model about a failure that the sandbox probably caused."""
    if not limits.network and _NO_NETWORK.search(output):
        return 'The sandbox has no network. If the command needs it, set access to "network".'
    if refused := _READ_ONLY.search(output):
        if not limits.writable:
            return "The sandbox is read-only in this mode."
        access = "git" if ".git/" in refused[0] and ".lock" in refused[0] else "full"
        return (
            "The sandbox lets commands write only in the workspace and $TMPDIR, and not to .git "
            f'or settings. If the command needs more, set access to "{access}".'
        )
    if not limits.network and _NO_SERVER.search(output):
        return (
            "The sandbox has its own loopback. A server outside it needs access "
            '"network", or the user\'s --forward PORT.'
        )
    if _FORBIDDEN.search(output):
        return "The sandbox may be the cause: it hides denied files, credentials and host sockets."
    return None


TOOL = define("Bash", DESCRIPTION, Bash, _action, _perform)
