"""/jobs and /forward: what commands have left running, and the ports that the sandbox shares."""

from reins.agent import run_of
from reins.core.errors import UsageError
from reins.core.text import printable, shorten
from reins.frontends.slash.command import Frontend
from reins.run import Run
from reins.workspace.launcher import LaunchError
from reins.workspace.servers import url
from reins.workspace.shell import Shell


async def jobs(frontend: Frontend, arguments: str) -> None:
    run = run_of(frontend.agent)
    match arguments.split():
        case []:
            frontend.show(await _describe(run.shell))
        case ["stop" | "end" | "kill", number]:
            frontend.show(_stop(run, number))
        case _:
            raise UsageError("Write /jobs to list them, or /jobs stop NUMBER to end one.")


async def _describe(shell: Shell) -> str:
    servers = (await shell.find_servers()).values()
    lines = []
    for number, job in shell.jobs.items():
        state = "running" if job.exit_code is None else f"ended ({job.exit_code})"
        lines.append(f"{number}  {state}  {shorten(job.command, 100)}")
        lines += [f"   {url(port)}" for owner, port in servers if owner == number]
        lines.append(f"   output: {job.output_file}")
    lines += [f"left running by a command: {url(port)}" for owner, port in servers if not owner]
    return printable("\n".join(lines)) or "There are no background jobs."


def _stop(run: Run, number: str) -> str:
    job = next((job for job in run.shell.jobs.values() if str(job.number) == number), None)
    if job is None:
        raise UsageError(f"There is no job {shorten(number, 20)}. /jobs lists them.")
    if job.exit_code is not None:
        return f"Job {number} has ended already."
    run.shell.stop_job(number)
    run.note("shell", f"The user stopped job {number}.")
    return f"Job {number} is stopped."


async def forward(frontend: Frontend, arguments: str) -> None:
    if not (arguments.isdecimal() and len(arguments) < 10):
        raise UsageError("Write /forward PORT, such as /forward 5432. /jobs lists the servers.")
    run, port = run_of(frontend.agent), int(arguments)
    if not 0 < port < 65_536:
        raise UsageError(f"A port is from 1 to 65535, not {port}.")
    try:
        host_listens = await run.shell.forward(port)
    except LaunchError as error:
        raise UsageError(str(error)) from None
    if host_listens:
        run.options.forward = (*run.options.forward, port)  # for /verify
        frontend.show(f"Commands now reach this machine's server at port {port}.")
    else:
        frontend.show(f"{url(port)} now leads to port {port} in the sandbox.")
