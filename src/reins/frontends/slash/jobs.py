"""/jobs and /forward: what commands have left running, and the ports that the sandbox shares."""

from reins.core.errors import UsageError
from reins.frontends.slash.command import Frontend


async def jobs(frontend: Frontend, arguments: str) -> None:
    match arguments.split():
        case []:
            frontend.show(await frontend.agent.describe_jobs())
        case ["stop" | "end" | "kill", number] if number.isdecimal():
            frontend.show(frontend.agent.stop_job(int(number)))
        case _:
            raise UsageError("Write /jobs to list them, or /jobs stop NUMBER to end one.")


async def forward(frontend: Frontend, arguments: str) -> None:
    if not (arguments.isdecimal() and len(arguments) < 10):
        raise UsageError("Write /forward PORT, such as /forward 5432. /jobs lists the servers.")
    frontend.show(await frontend.agent.forward_port(int(arguments)))
