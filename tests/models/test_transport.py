"""Retries, cancellation, proxies and certificates, against servers on loopback."""

import asyncio
import base64
import json
import select
import socket
import socketserver
import ssl
import subprocess
import threading
import time
from contextlib import suppress
from email.utils import formatdate

import pytest
from support.command import wait_until
from support.provider import FORMATS, MockProvider

from reins.core.errors import Halt, ModelError, UsageError
from reins.core.messages import Prompt, Request, UserText
from reins.models.factory import open_model, request_body
from reins.models.failures import from_event, from_response
from reins.models.retry import RETRIES, reply_with_retries

REQUEST = Request(Prompt("Be brief.", (UserText("Hi."),)))
HELLO = {"text": "Hello."}


@pytest.fixture
def client(in_process, monkeypatch):
    class Client:
        def __init__(self):
            self.retries = []

        def open(self, mock):
            for name, value in mock.env.items():
                monkeypatch.setenv(name, value)
            return open_model(mock.model, mock.base_url)

        def ask(self, mock, on_delta=lambda delta: None):
            asking = reply_with_retries(self.open(mock), REQUEST, on_delta, self.on_retry)
            return asyncio.run(asking)

        def on_retry(self, error, *rest):
            self.retries.append((str(error), *rest))

    monkeypatch.setenv("REINS_RETRY_DELAY", "0.001")
    return Client()


@pytest.mark.parametrize("format", FORMATS)
def test_the_body_is_the_one_that_can_be_shown_and_has_the_key(client, format):
    deltas = []
    with MockProvider(format, [{"thinking": "Hm.", **HELLO, "calls": [{"name": "X"}]}]) as mock:
        client.ask(mock, deltas.append)
    [request], [key] = mock.requests, mock.env.values()
    assert request.body == request_body(mock.model, REQUEST)
    assert request.headers["authorization"] == f"Bearer {key}"
    assert request.headers["reins-purpose"] == "turn"
    assert [delta.kind for delta in deltas] == ["thinking", "text", "arguments"]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("fault", ["cut", "reset", "malformed", "error"])
def test_a_broken_reply_is_asked_for_again(client, format, fault):
    with MockProvider(format, [{"fault": fault}, HELLO]) as mock:
        assert client.ask(mock).text == "Hello."
    assert len(client.retries) == 1
    assert mock.requests[0].body == mock.requests[1].body


@pytest.mark.parametrize("fault", ["stalled", "silent", "pings"])
def test_a_stall_is_given_up_and_its_connection_closed(client, monkeypatch, fault):
    monkeypatch.setenv("REINS_IDLE_TIMEOUT", "0.1")
    with MockProvider("anthropic", [{"fault": fault}]) as mock:
        with pytest.raises(ModelError, match="stalled") as caught:
            asyncio.run(client.open(mock).reply(REQUEST, lambda delta: None))
        assert caught.value.transient
        wait_until(lambda: mock.requests and mock.requests[0].hung_up)


def test_retries_back_off_and_end(client):
    with MockProvider("chat", lambda request: {"status": 529}) as mock:
        with pytest.raises(ModelError, match=r"Gave up after 6 attempts\. HTTP 529"):
            client.ask(mock)
        assert len(mock.requests) == RETRIES + 1
    _, attempts, delays = zip(*client.retries, strict=True)
    assert attempts == (1, 2, 3, 4, 5)
    assert list(delays) == sorted(set(delays))


def test_retry_after_is_honoured(client):
    busy = {"status": 429, "headers": {"Retry-After": "7", "Retry-After-Ms": "50"}}
    with MockProvider("chat", [busy, HELLO]) as mock:
        client.ask(mock)
    assert client.retries == [("HTTP 429: scripted failure", 1, 0.05)]


def test_retry_after_may_be_a_date_or_nonsense():
    def wait(value):
        return from_response(429, {"retry-after": value}, b"").retry_after

    assert 0 < wait(formatdate(time.time() + 3_600, usegmt=True)) <= 3_600
    assert (wait("soon"), wait("-1"), wait("nan")) == (None, 0, 0)


RETRY_INFO = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "45.8s"}


@pytest.mark.parametrize(
    ("error", "seconds"),
    [
        (
            {"code": "rate_limit_exceeded", "message": "Please try again in 11.054s. Visit us"},
            11.054,
        ),
        ({"code": "slow_down", "message": "Try again in 280ms."}, 0.28),
        ({"message": "Limit 6000, Used 5900. Please try again in 1m2.5s."}, 62.5),
        ({"message": "Please retry after 20 seconds. Wait for 1 more thing"}, 20),
        ({"code": 429, "message": "You exceeded your quota.", "details": [RETRY_INFO]}, 45.8),
        ({"message": "Too many tokens, please wait before trying again."}, None),
    ],
)
def test_a_wait_is_read_from_the_words_or_the_body(error, seconds):
    for failure in (
        from_response(429, {}, json.dumps([{"error": error}]).encode()),
        from_event(error),
    ):
        assert (failure.retry_after, failure.transient, failure.overflow) == (seconds, True, False)


@pytest.mark.parametrize(
    "words",
    [
        "Input is too long for requested model.",
        "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)",
        "This model's maximum prompt length is 131072 but the request contains 537812 tokens",
        "Please reduce the length of the messages or completion.",
        "The number of tokens to keep is greater than the context length",
        "The input (265330 tokens) is longer than the model's context length (262144 tokens).",
        "Your input exceeds the context window of this model",
        "invalid params, context window exceeds limit",
        "Your request exceeded model token limit: 262144",
        "Range of input length should be [1, 129024]",
        "Input length 9000 exceeds the maximum allowed input length of 8192 tokens.",
    ],
)
def test_every_known_wording_of_an_overflow(words):
    assert from_response(400, {}, json.dumps({"error": {"message": words}}).encode()).overflow


DAILY = {"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel-FreeTier"}]}
CAP = {"message": "cap", "details": {"error_code": "enforced_spend_limit_reached"}}


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ({"status": 400, "body": '[{"error": {"message": "in a list"}}]'}, "400: in a list"),
        ({"status": 401, "error": {"message": "dummy-key-for-the-mock?"}}, r": \$REINS_API_KEY\?"),
        ({"status": 404, "body": "<html>Not here</html>"}, "ends in /v1"),
        ({"status": 307, "headers": {"location": "/elsewhere"}}, "moved to /elsewhere"),
        ({"status": 200, "body": "{}"}, "Expected a stream"),
        ({"status": 429, "error": CAP}, "cap"),
        ({"status": 429, "error": {"code": "insufficient_quota"}}, "quota"),
        ({"status": 429, "error": {"message": "day", "details": [DAILY, RETRY_INFO]}}, "day"),
        ({"fault": "error", "error": {"code": "credit_balance_exhausted"}}, "credit"),
        ({"fault": "error", "error": {"code": "project_spend_limit_exceeded"}}, "spend"),
        ({"fault": "error", "error": {"code": "usage_not_included"}}, "usage"),
        ({"status": 429, "headers": {"retry-after": "7200"}}, "wait of 7,200 s"),
        ({"status": 500, "error": {"message": "tools param requires --jinja flag"}}, "jinja"),
        ({"status": 503, "headers": {"x-should-retry": "false"}}, "503"),
        ({"fault": "error", "error": {"type": "invalid_request_error", "message": "No."}}, "No."),
    ],
)
def test_what_cannot_heal_is_not_retried(client, reply, said):
    with MockProvider("chat", [reply]) as mock, pytest.raises(ModelError, match=said):
        client.ask(mock)
    assert len(mock.requests) == 1


def test_a_busy_gateways_error_under_a_200_is_retried(client):
    busy = {"status": 200, "error": {"code": 502, "message": "upstream is busy"}}
    with MockProvider("chat", [busy, HELLO]) as mock:
        assert client.ask(mock).text == "Hello."


@pytest.mark.parametrize("format", FORMATS)
def test_an_overflow_is_recognised(client, format):
    with MockProvider(format, [HELLO], window=3) as mock, pytest.raises(ModelError) as caught:
        client.ask(mock)
    assert caught.value.overflow and not client.retries


def test_a_server_that_is_not_there_is_named(client):
    with socket.socket() as unused:  # bound, so that it is ours, but not listening
        unused.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{unused.getsockname()[1]}"
        model = open_model("chat/any", f"http://{place}/v1")
        with pytest.raises(ModelError, match=f"connection to {place} failed"):
            asyncio.run(model.reply(REQUEST, lambda delta: None))


def is_quiet():
    return not any(thread.name == "reins-request" for thread in threading.enumerate())


def test_the_connection_is_kept_open(client):
    with MockProvider("responses", lambda request: HELLO) as mock:
        model = client.open(mock)
        for _ in range(3):
            asyncio.run(model.reply(REQUEST, lambda delta: None))
            wait_until(is_quiet)
    assert len({request.port for request in mock.requests}) == 1


def test_a_connection_that_the_server_has_closed_is_not_used_again(client):
    with MockProvider("chat", lambda request: HELLO) as mock:
        model = client.open(mock)
        asyncio.run(model.reply(REQUEST, lambda delta: None))
        wait_until(is_quiet)
        [idle] = model._transport.connections._idle
        idle.sock.shutdown(socket.SHUT_WR)  # at which the mock hangs up
        select.select([idle.sock], [], [], 30)
        assert asyncio.run(model.reply(REQUEST, lambda delta: None)).text == "Hello."


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """A server's TLS context, and the file that a client has to trust."""
    folder = tmp_path_factory.mktemp("tls")
    command = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out ca.pem -subj /CN=mock"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*command.split(), *names], cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "ca.pem", folder / "key.pem")
    return context, str(folder / "ca.pem")


@pytest.mark.parametrize("fault", ["silent", "stalled"])
@pytest.mark.parametrize("secure", [False, True])
def test_cancelling_hangs_up(client, certificate, monkeypatch, fault, secure):
    async def cancel(mock):
        task = asyncio.create_task(client.open(mock).reply(REQUEST, lambda delta: None))
        await asyncio.to_thread(wait_until, lambda: mock.requests)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    monkeypatch.setenv("SSL_CERT_FILE", certificate[1])
    with MockProvider("chat", [{"fault": fault}], tls=certificate[0] if secure else None) as mock:
        asyncio.run(cancel(mock))
        wait_until(lambda: mock.requests[0].hung_up and is_quiet())


def test_a_listener_that_raises_ends_the_stream(client):
    def stop(delta):
        raise Halt("max_budget", "enough")

    with MockProvider("anthropic", [{"fault": "endless"}]) as mock:
        with pytest.raises(Halt):
            client.ask(mock, stop)
        wait_until(lambda: mock.requests[0].hung_up)


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"])
def test_a_certificate_is_trusted_only_when_named(client, certificate, monkeypatch, variable):
    with MockProvider("chat", [HELLO], tls=certificate[0]) as mock:
        with pytest.raises(ModelError, match=r"not trusted.*SSL_CERT_FILE"):
            client.ask(mock)
        assert not mock.requests and not client.retries
        monkeypatch.setenv(variable, __file__)
        with pytest.raises(UsageError, match=variable):
            client.ask(mock)
        monkeypatch.setenv(variable, certificate[1])
        assert client.ask(mock).text == "Hello."


class Relay(socketserver.BaseRequestHandler):
    """A proxy that notes how it was addressed, and passes everything on to the mock."""

    def handle(self):
        head = b""
        while b"\r\n\r\n" not in head:
            head += self.request.recv(65_536)
        self.server.heads.append(head)
        with socket.create_connection(("127.0.0.1", self.server.mock.port)) as upstream:
            if head.startswith(b"CONNECT"):
                self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                upstream.sendall(head)
            other = {self.request: upstream, upstream: self.request}
            with suppress(OSError):
                while data := (ready := select.select(list(other), [], [])[0][0]).recv(65_536):
                    other[ready].sendall(data)


@pytest.mark.parametrize(
    ("variable", "exempt"),
    [
        ("http_proxy", "example.invalid, 127.0.0.1"),
        ("HTTPS_PROXY", "example.invalid 127.0.0.1 .other.invalid"),
        ("ALL_PROXY", "127.0.0.0/8"),
        ("https_proxy", "*"),  # and the proxy itself speaks TLS
    ],
)
def test_a_proxy_is_used_unless_the_host_is_exempt(
    client, certificate, monkeypatch, variable, exempt
):
    secure, scheme = variable.upper() == "HTTPS_PROXY", "https://" * (variable == "https_proxy")
    with (
        MockProvider("chat", [HELLO] * 2, tls=certificate[0] if secure else None) as mock,
        socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as proxy,
    ):
        proxy.mock, proxy.heads, proxy.daemon_threads = mock, [], True
        if scheme:
            proxy.socket = certificate[0].wrap_socket(proxy.socket, server_side=True)
        threading.Thread(target=proxy.handle_request, daemon=True).start()
        monkeypatch.setenv("SSL_CERT_FILE", certificate[1])
        monkeypatch.setenv(variable, f"{scheme}me:p%40ss@127.0.0.1:{proxy.server_address[1]}")
        assert client.ask(mock).text == "Hello."
        [head] = proxy.heads
        assert head.startswith(b"CONNECT 127.0.0.1:" if secure else b"POST http://127.0.0.1:")
        assert base64.b64encode(b"me:p@ss") in head

        monkeypatch.setenv(variable, "socks5://127.0.0.1:1")
        with pytest.raises(UsageError, match="SOCKS"):
            client.ask(mock)
        monkeypatch.setenv("NO_PROXY", exempt)
        assert client.ask(mock).text == "Hello."
