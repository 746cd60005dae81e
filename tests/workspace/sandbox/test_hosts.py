"""`--allow-host`. Every host is a server of the test's own on loopback, or ends in .invalid."""

import asyncio
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.sandbox import outputs, python, run
from support.script import bash, say

from reins import Agent, Answer
from reins.core.policy.hosts import Host, parse_host
from reins.workspace import registries


@contextmanager
def site(address="127.0.0.2"):
    """A web server, which can also play the user's proxy. Gives its address and what it got."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            requests.append((self.command, self.path, self.headers["Proxy-Authorization"], body))
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\npage")

        do_POST = do_GET

        def do_CONNECT(self):
            requests.append((self.command, self.path, self.headers["Proxy-Authorization"], b""))
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((address, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"{address}:{server.server_port}", requests
        server.shutdown()


def get(host, flags=""):
    return f"curl -sSf {flags} http://{host}/"


def results(agent):
    return [event.outcome.text for event in agent.events if hasattr(event, "outcome")]


def agent_for(reins, commands, **options):
    model = reins.script([*map(bash, commands), say("Done.")])[1]
    return Agent(model=model, cwd=reins.project, no_check=True, **options)


def test_only_the_named_hosts_are_reached_and_a_refused_one_is_named(reins):
    with site() as (allowed, got), site() as (other, strayed), site("127.0.0.1") as (local, _):
        done = run(
            reins,
            get(allowed, "-d sent"),
            get(allowed, "--proxytunnel"),
            get(local),
            get(other, "--proxytunnel"),
            get("name.invalid"),
            get(allowed, "--noproxy '*'"),
            flags=("--allow-host", allowed, "--allow-host", local),
        )
    *pages, refused, by_name, direct = done.results
    assert pages == ["page"] * 3
    assert got == [("POST", "/", None, b"sent"), ("GET", "/", None, b"")]
    assert not strayed
    assert f"--allow-host {other}" in refused
    assert "refused a connection to name.invalid:80" in by_name
    assert "name.invalid" in done.stderr
    assert "exit code 7" in direct


def test_the_users_proxy_gets_allowed_requests_and_no_others(reins):
    two_in_one = python(
        "import os, socket\n"
        "s = socket.create_connection(('127.0.0.1', int(os.environ['http_proxy'].split(':')[2])))\n"
        "s.sendall(b'GET http://b.ok.invalid/ HTTP/1.1\\r\\n\\r\\n"
        "GET http://no.invalid/ HTTP/1.1\\r\\n\\r\\n'); s.recv(99)"
    )
    with site() as (proxy, got):
        plain, tunnel, apex, _, variables = outputs(
            reins,
            get("a.ok.invalid"),
            get("a.ok.invalid:81", "--proxytunnel"),
            get("ok.invalid"),
            two_in_one,
            "env",
            flags=("--allow-host", "*.ok.invalid"),
            env={"ALL_PROXY": f"http://me:hunter2@{proxy}"},
        )
    assert plain == tunnel == "page"
    assert "refused a connection to ok.invalid" in apex
    paths = ["http://a.ok.invalid/", "a.ok.invalid:81", "/", "http://b.ok.invalid/"]
    assert [request[1] for request in got] == paths
    assert got[0][2] == got[1][2] == "Basic bWU6aHVudGVyMg=="
    assert "hunter2" not in variables


def test_an_allowed_name_does_not_lead_to_this_machine(reins, in_process, monkeypatch):
    look_up, asked = socket.getaddrinfo, []

    def fake(name, *rest, **more):
        asked.append(name)
        return look_up("127.0.0.2" if name.endswith(".invalid") else name, *rest, **more)

    monkeypatch.setattr(socket, "getaddrinfo", fake)
    with site() as (named, _), site() as (other, strayed):
        commands = [get(each.replace("127.0.0.2", "a.invalid")) for each in (named, other)]
        with agent_for(reins, [*commands, get("b.invalid")], allow_host=["a.invalid", named]) as a:
            a.run("Fetch.")
    assert results(a)[0] == "page"
    assert "it leads to 127.0.0.2" in results(a)[1]
    assert not strayed
    assert "b.invalid" not in asked


def test_the_user_can_allow_a_host_while_the_command_waits(reins, in_process):
    def approve(question):
        reasons.append(question.decision.reason)
        return answers.pop(0)

    reasons, answers = [], [Answer(False, reason="not that"), True, Answer(True, always=True)]
    with site() as (host, _):
        commands = [get(host), f"{get(host)}; {get(host)}", get(host), get(host)]
        with agent_for(reins, commands, allow_host=["a.invalid"], approve=approve) as agent:
            agent.run("Fetch.")
        assert outputs(reins, get(host)) == ["page"]  # in a later session
    no, once, always, after = results(agent)
    assert "The user said no: not that" in no
    assert once == f"pagepage\n[the user allowed {host}]"
    assert (always[:4], after) == ("page", "page")
    assert len(reasons) == 3
    assert host in reasons[0]


def test_a_late_yes_holds_for_the_next_command(reins, in_process):
    async def approve(question):
        (reins.project / "asked").touch()
        while not (reins.project / "gone").exists():
            await asyncio.sleep(0.02)
        await asyncio.sleep(0.5)
        return True

    with site() as (host, _):
        give_up = f"{get(host)} & until test -e asked; do sleep 0.02; done; kill $!; touch gone"
        with agent_for(reins, [give_up, get(host)], allow_host=["a.invalid"], approve=approve) as a:
            a.run("Fetch.")
    assert "run it again" in results(a)[0]
    assert results(a)[1] == "page"


def test_plan_mode_has_no_use_of_the_proxy(reins, in_process):
    with site() as (host, got):
        script = [bash("echo $http_proxy >proxy"), say("."), bash(get(host, '-x "$(cat proxy)"'))]
        model = reins.script([*script, say(".")])[1]
        with Agent(model=model, cwd=reins.project, no_check=True, allow_host=[host]) as agent:
            agent.run("Note it.")
            agent.set_mode("plan")
            agent.run("Plan.")
    assert "403" in results(agent)[1]
    assert not got


def test_a_projects_hosts_wait_for_trust_and_a_deny_rule_wins(reins):
    with site() as (host, got):
        reins.write({".reins/settings.toml": f'allow_host = ["{host}"]'})
        assert "allow_host" in run(reins, get(host)).stderr
        [denied] = outputs(reins, get(host), flags=("--trust", "--deny", "Host(127.0.0.2)"))
        assert "a deny rule" in denied
        assert not got
        assert outputs(reins, get(host), flags=("--trust",)) == ["page"]


def test_a_url_is_not_a_host(reins):
    done = reins("-p", "Hi", "--allow-host", "https://a.invalid/x")
    assert done.code == 2
    assert "no scheme" in done.stderr


@pytest.mark.parametrize(
    ("pattern", "target", "covers"),
    [
        ("A.invalid.", "a.invalid:1", True),
        ("*.a.invalid", "c.b.a.invalid:1", True),
        ("*.a.invalid", "ba.invalid:1", False),
        ("a.invalid", "a.invalid.b.invalid:1", False),
        ("a.invalid:2", "a.invalid:1", False),
        ("::1", "[0::1]:1", True),
    ],
)
def test_patterns(pattern, target, covers):
    assert parse_host(pattern).covers(parse_host(target)) == covers


def test_registries_are_those_of_the_users_tools(reins, monkeypatch):
    monkeypatch.setattr(registries, "SYSTEM", str(reins.home))
    files = {
        ".npmrc": "registry=https://npm.invalid/\r\n@s:registry=http://scope.invalid:81\r\n",
        "etc/pip.conf": "[global]\nindex-url = https://replaced.invalid",
        ".config/pip/pip.conf": "[global]\nindex-url = https://u:p@pip.invalid/simple",
        ".config/uv/uv.toml": '[[index]]\nurl = "https://uv.invalid"\ndefault = true',
        ".cargo/config.toml": '[source.crates-io]\nreplace-with = "m"\n'
        '[source.m]\nregistry = "sparse+https://cargo.invalid/"',
    }
    reins.write(files, under=reins.home)
    found = registries.registry_hosts(reins.env | {"GOPROXY": "https://go.invalid,direct"})
    usual = {Host(f"{tool}.invalid", 443) for tool in ("npm", "pip", "uv", "cargo", "go")}
    assert set(found) == usual | {Host("scope.invalid", 81)}


def test_verify_keeps_the_exceptions_to_the_allowed_hosts(reins):
    reins.write({"a.py": ""})
    reins.commit_all()
    reins.write({"a.py": "a = 1"})
    own = 'allow_host = ["*.invalid"]\ndeny = ["Host(a.invalid)"]\n'
    reins.write({".config/reins/settings.toml": own}, under=reins.home)
    done = reins("verify", "--check", "curl -fs http://a.invalid/")
    assert "hint: The sandbox refused a connection to a.invalid:80: a deny rule" in done.stdout
