"""The first start with no model: a login, or a running Ollama."""

import json
import termios

from support import keyrings
from support.provider import MockProvider
from support.provider.server import _Handler
from support.script import say
from support.terminal import ENTER, Terminal

KEY = "typed-dummy-for-this-test"


class Ollama(_Handler):
    def do_GET(self):
        body = json.dumps({"models": [{"name": "nomic-embed-text"}, {"name": "tiny:1b"}]}).encode()
        self.send_response(200 if self.path == "/api/tags" else 404)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def test_a_key_is_typed_unseen_and_used_at_once(reins):
    with MockProvider("anthropic", [say("Hi there.")]) as mock:
        env = keyrings.env_for("Working") | {"ANTHROPIC_BASE_URL": mock.base_url}
        with Terminal(reins, env=env) as terminal:
            terminal.see("log in with an API key")
            terminal.press("k")
            terminal.see("Whose key?")
            terminal.press(ENTER)
            terminal.see("it is not shown")
            assert not terminal.modes[3] & termios.ECHO
            terminal.press(KEY + ENTER)
            terminal.see("The model is now anthropic/claude-sonnet-5-6")
            terminal.do("Hello", "Hi there.")
            terminal.do("/model opus", "The model is now anthropic/claude-opus-5-6")
    assert mock.requests[0].headers["x-api-key"] == KEY and KEY.encode() not in terminal.raw
    assert list(keyrings.contents(reins.home).values()) == [KEY]


def test_a_running_ollama_is_offered_with_its_models(reins):
    with MockProvider("chat", [say("Hi there."), say("Again.")]) as mock:
        mock._server.RequestHandlerClass = Ollama
        with Terminal(reins, env={"OLLAMA_BASE_URL": mock.base_url}) as terminal:
            terminal.see("use Ollama, which is running")
            terminal.press("o")
            terminal.see("tiny:1b")
            terminal.press(ENTER)
            terminal.see("The model is now ollama/tiny:1b")
            terminal.do("Hello", "Hi there.")
        assert reins("-p", "Hello", env={"OLLAMA_BASE_URL": mock.base_url}).stdout == "Again.\n"
    assert mock.requests[-1].json["model"] == "tiny:1b" and "nomic" not in terminal.text
