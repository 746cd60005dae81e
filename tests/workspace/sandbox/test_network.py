"""The sandbox's own loopback, and the two ways out of it. Every server here is the test's own."""

import socket

from support.sandbox import CANARY, connect, free_port, listener, outputs, python, until
from support.script import bash


def serve(port):
    server = python(
        f"import socket\ns = socket.create_server(('127.0.0.1', {port})); open('up', 'w')\n"
        "while True:\n    with s.accept()[0] as c: c.sendall(b'inside')"
    )
    return bash(server, run_in_background=True), until("test -e up")


def test_the_host_is_out_of_reach_and_the_model_is_told_why(reins):
    with listener() as (port, callers):
        [text] = outputs(reins, connect(port))
    assert "--forward PORT" in text
    assert not callers


def test_it_has_no_interface_but_loopback(reins):
    names = python("import socket; print(socket.if_nameindex()[0][1])")
    routes = "tail -n +2 /proc/net/route"
    assert outputs(reins, names, routes) == ["lo", "[no output]"]


def test_a_server_answers_later_commands_even_under_other_mounts(reins):
    def new_secret():
        reins.write({".netrc": ""}, under=reins.home)
        return connect(8000)

    *_, first, second, _, stopped = outputs(
        reins,
        *serve(8000),
        connect(8000),
        new_secret,
        f"stop_job 1; {until(f'! {connect(8000)} >/dev/null 2>&1')}",
        connect(8000),
    )
    assert first == second == "inside"
    assert "Connection refused" in stopped


def test_forward_reaches_one_port_of_the_host(reins):
    with listener() as (joined, _), listener() as (other, callers):
        texts = outputs(reins, connect(joined), connect(other), flags=("--forward", joined))
    assert texts[0] == "hello"
    assert not callers


def test_forward_lets_the_host_reach_a_server_inside(reins):
    def visit():
        with socket.create_connection(("127.0.0.1", port), timeout=30) as browser:
            heard.append(browser.recv(99))
        return "true"

    port, heard = free_port(), []
    outputs(reins, *serve(port), visit, flags=("--forward", port))
    assert heard == [b"inside"]


def test_allow_network_lifts_that_limit_and_no_other(reins):
    reins.write({".ssh/id": CANARY}, under=reins.home)
    with listener() as (port, _):
        heard, files = outputs(
            reins,
            connect(port),
            python("import os; os.system('cat ~/.ssh/id; touch ~/new')"),
            flags=("--allow-network",),
        )
    assert heard == "hello"
    assert CANARY not in files
    assert not (reins.home / "new").exists()


def test_network_access_lasts_for_one_command(reins):
    with listener() as (port, callers):
        reins.write({"call.sh": connect(port)})
        asking = bash("sh call.sh", access="network")
        texts = outputs(reins, asking, "sh call.sh", flags=("--allow", "Bash(sh call.sh)"))
    assert texts[0] == "hello"
    assert len(callers) == 1


def test_the_hosts_sockets_are_hidden_also_those_that_come_later(reins):
    def start_late():
        late.bind(str(reins.home / "b"))
        late.listen()
        return connect(str(reins.home / "b"))

    with listener(reins.home / "a") as (path, callers), socket.socket(socket.AF_UNIX) as late:
        texts = outputs(reins, connect(path), start_late)
    assert not callers
    assert all("ConnectionRefusedError" in text for text in texts)
