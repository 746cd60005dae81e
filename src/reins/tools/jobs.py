"""What the user can see of, and do to, the jobs that `Bash` starts in the background."""

from reins.core.errors import UsageError
from reins.core.text import printable, shorten
from reins.run import Run
from reins.workspace.launcher import LaunchError
from reins.workspace.servers import url
from reins.workspace.shell import Shell


async def describe(shell: Shell) -> str:
    servers = (await shell.find_servers()).values()
    lines = []
    for number, job in shell.jobs.items():
        state = "running" if job.exit_code is None else f"ended ({job.exit_code})"
        lines.append(f"{number}  {state}  {shorten(job.command, 100)}")
        lines += [f"   {url(port)}" for owner, port in servers if owner == number]
        lines.append(f"   output: {job.output_file}")
    lines += [f"left running by a command: {url(port)}" for owner, port in servers if not owner]
    return printable("\n".join(lines)) or "There are no background jobs."


def stop(run: Run, number: int) -> str:
    job = run.shell.jobs.get(number)
    if job is None:
        raise UsageError(f"There is no job {number}. /jobs lists them.")
    if job.exit_code is not None:
        return f"Job {number} has ended already."
    run.shell.stop_job(str(number))
    run.note("shell", f"The user stopped job {number}.")
    return f"Job {number} is stopped."


async def forward(shell: Shell, port: int) -> str:
    if not 0 < port < 65_536:
        raise UsageError(f"A port is from 1 to 65535, not {port}.")
    try:
        if await shell.forward(port):
            return f"Commands now reach this machine's server at port {port}."
    except LaunchError as error:
        raise UsageError(str(error)) from None
    return f"{url(port)} now leads to port {port} in the sandbox."
