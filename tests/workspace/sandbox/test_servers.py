"""A background job's server, as the user meets it. Every server here is the test's own."""

import asyncio
import re
import socket

import pytest
from support.command import read_events, wait_until
from support.sandbox import connect, free_port, listener, python, run, until
from support.script import bash, say

from reins import Agent, UsageError
from reins.frontends.slash import COMMANDS
from reins.workspace.sandbox import forward


def server(port, address="127.0.0.1"):
    family = "AF_INET6" if ":" in address else "AF_INET"
    return python(
        f"import socket\ns = socket.create_server(({address!r}, {port}), family=socket.{family})\n"
        f"open('up{port}', 'w')\nwhile True:\n    with s.accept()[0] as c: c.sendall(b'inside')"
    )


def serve(port, address="127.0.0.1"):
    return bash(server(port, address), run_in_background=True), until(f"test -e up{port}")


def visit(port):
    try:
        with socket.create_connection(("127.0.0.1", port), timeout=30) as browser:
            return browser.recv(99).decode()
    except ConnectionRefusedError:
        return None


def warnings(reins):
    logs = reins.home.rglob("sessions/*/*.jsonl")
    return [event["text"] for log in logs for event in read_events(log, "warned")]


def test_the_user_is_told_of_a_jobs_server_and_reaches_it_while_it_runs(reins):
    def meanwhile():  # no command runs, as while the model thinks
        wait_until(lambda: warnings(reins))
        heard.append(visit(port))
        return "stop_job 1"

    def afterwards():
        wait_until(lambda: visit(port) is None)
        return "true"

    port, heard = free_port(), []
    done = run(reins, serve(port, "::1")[0], meanwhile, afterwards)
    assert heard == ["inside"]
    assert done.stderr.splitlines().count(f"Job 1 is serving http://localhost:{port}") == 1


def test_a_port_in_use_keeps_its_server_and_the_job_gets_another(reins):
    def look():
        other = int(re.search(r"localhost:(\d+)", warnings(reins)[0])[1])
        heard.extend([visit(port), visit(other), other])
        return "true"

    heard = []
    with listener() as (port, _):
        done = run(reins, *serve(port), look)
    assert heard[:2] == ["hello", "inside"]
    assert f"the user reaches port {port} at http://localhost:{heard[2]}" in done.results[1]


def test_reserved_ports_are_never_taken(monkeypatch):
    model, database = free_port(), free_port()
    assert {11434, 1234, 8000, 8080} <= forward.MODEL_PORTS
    assert {5432, 3306, 6379, 27017} <= forward.SERVICE_PORTS
    monkeypatch.setattr(forward, "MODEL_PORTS", {model})
    monkeypatch.setattr(forward, "SERVICE_PORTS", {database})
    forwarding = forward.Forwarding(socket.socket)
    forwarding.follow([model, database])
    ports = {port: relay.port for port, relay in forwarding.outward.items()}
    forwarding.close()
    assert list(ports) == [model]
    assert ports[model] != model


def test_a_server_that_a_command_leaves_counts_but_not_a_tests_own(reins):
    left, of_test = free_port(), free_port()
    run(
        reins,
        f"{server(left)} & {until(f'test -e up{left}')}",
        f"{server(of_test)} & {until(f'test -e up{of_test}')}; sleep 0.5; kill $!; wait $!",
    )
    assert warnings(reins) == [f"A command is serving http://localhost:{left}"]


def test_a_setting_turns_it_off(reins):
    def look():
        heard.append(visit(port))
        return connect(port)

    reins.write({".reins/settings.toml": "auto_forward = false"})
    port, heard = free_port(), []
    assert run(reins, *serve(port), look).results[-1] == "inside"
    assert heard == [None]
    assert not warnings(reins)


def test_the_slash_commands_forward_list_and_stop(reins, in_process):
    class Frontend:
        def show(self, text):
            shown.append(text)

    async def session():
        async with Agent(
            model=model, cwd=reins.project, no_check=True, auto_forward=False
        ) as agent:
            frontend.agent = agent
            await agent.arun("Serve.")
            await COMMANDS["forward"].run(frontend, str(port))
            assert visit(port) == "inside"
            await COMMANDS["jobs"].run(frontend, "")
            await COMMANDS["jobs"].run(frontend, "stop 1")
            wait_until(lambda: not visit(port))
            for name, wrong in [("jobs", "stop 9"), ("jobs", "x"), ("forward", "70000")]:
                with pytest.raises(UsageError):
                    await COMMANDS[name].run(frontend, wrong)

    port, shown, frontend = free_port(), [], Frontend()
    job, wait = serve(port)
    model = reins.script([job, bash(wait), say("Done.")])[1]
    asyncio.run(session())
    assert shown[1].startswith("1  running  python3")
    assert f"http://localhost:{port}" in shown[1]
    assert shown[2] == "Job 1 is stopped."
