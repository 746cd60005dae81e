"""`reins login` and `logout`: where the key is kept, who gets it, and who cannot read it."""

import io
import json
import stat

import keyring.core
import pytest
from support import keyrings
from support.provider import MockProvider
from support.script import bash, call, calls, read, say

from reins.core.errors import UsageError
from reins.frontends import cli
from reins.models import logins
from reins.models.endpoints import endpoint_for
from reins.models.names import default_model

KEY = "stored-dummy-for-this-test"
GATEWAY = "https://gateway.example.invalid/team"
SONNET = "anthropic/claude-sonnet-5-6"


@pytest.fixture
def command(in_process, monkeypatch, capsys):
    """The command line in this process, with piped input and a keyring of the given kind."""

    def run(*args, input=KEY, ring="Working"):
        monkeypatch.setattr(keyring.core, "_keyring_backend", getattr(keyrings, ring)())
        data = input.encode() if isinstance(input, str) else input
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
        code = cli.main(list(args))
        said = "".join(capsys.readouterr())
        assert KEY not in said
        return code, said

    return run


def files_with_the_key(folder):
    return [p for p in folder.rglob("*") if p.is_file() and KEY.encode() in p.read_bytes()]


def test_a_key_in_a_file_reaches_the_provider_and_nothing_else(reins):
    reins.env |= keyrings.env_for("Absent")
    folder = reins.home / ".local/state/reins/logins"
    with MockProvider("anthropic", []) as mock:
        assert reins("login", "anthropic", "--base-url", mock.base_url, input=f"{KEY}\n").code == 0
        (file,) = files_with_the_key(reins.folder)
        assert file.parent == folder and stat.S_IMODE(file.stat().st_mode) == 0o600
        assert not mock.requests
        (reins.project / "link").symlink_to(file)
        search = call("Grep", pattern="stored-dummy", path=str(reins.home))
        # In a script, where only the sandbox can stop it. It does see the rest of the home folder.
        reins.write({"peek.sh": f"cat {file} link ~/note; env"})
        reins.write({"note": "looked"}, under=reins.home)
        peek = "sh peek.sh"
        quoted = {"status": 401, "error": {"message": f"{KEY} is not valid"}}
        mock.replies += [calls(read(file), read("link"), search, bash(peek)), say("Done."), quoted]
        flags = ["--output-format", "json", "--add-dir", reins.home, "--check", f"{peek}; false"]
        done = reins("-p", "Look.", *flags, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert {request.headers["x-api-key"] for request in mock.requests} == {KEY}
    assert "Reins's own state" in done.results[0] and "looked" in done.results[3]
    assert "looked" in json.dumps(done.events("checked"))
    assert "check the key from `reins login anthropic`" in done.stderr
    assert " keyring" not in done.stderr  # it is not imported
    assert KEY not in done.stdout + done.stderr + "".join(r.text for r in mock.requests)
    (reins.project / "link").unlink()
    assert files_with_the_key(reins.folder) == [file]


def test_a_key_in_the_keyring_is_in_no_file_of_ours(command, in_process, monkeypatch):
    assert "keyring" in command("login", "OpenAI", input=f"\ufeff{KEY}\r\n\r\n")[1]
    assert files_with_the_key(in_process.folder) == [in_process.home / "keyring.json"]
    assert default_model() == "openai/gpt-6.2-sol"
    assert endpoint_for("openai/any", None).key == endpoint_for("chat/any", None).key == KEY
    assert "key from `reins login openai`, kept in the system's keyring" in command("doctor")[1]
    with monkeypatch.context() as patch:
        patch.setattr(keyring.core, "_keyring_backend", keyrings.Locked())
        with pytest.raises(UsageError, match="Unlock that, or run `reins login openai`"):
            endpoint_for("openai/any", None)
        patch.setenv("OPENAI_API_KEY", "from-the-environment")
        assert endpoint_for("openai/any", None).key == "from-the-environment"
    assert command("logout", "openai")[0] == 0
    assert not files_with_the_key(in_process.folder) and default_model() == "local"
    assert command("logout") == (0, "There is no stored key to remove.\n")


@pytest.mark.parametrize("ring", ["Absent", "Locked", "Forgetful"])
def test_a_keyring_that_does_not_keep_it_gives_way_to_a_file(command, ring):
    assert "only you can read" in command("login", "gemini", ring=ring)[1]
    assert endpoint_for("gemini/any", None).key == KEY
    assert command("logout", ring=ring)[0] == 0 and not logins.stored()


def test_logging_out_says_when_the_keyring_still_has_the_key(command):
    command("login", "gemini")
    code, said = command("logout", ring="Locked")
    assert code == 1 and "Delete it there" in said and not logins.stored()


@pytest.mark.parametrize(
    "other",
    [
        "https://api.anthropic.com",
        "http://gateway.example.invalid/team",
        "https://gateway.example.invalid:8443/team",
        "https://gateway.example.invalid/other",
        "https://gateway.example.invalid.example.invalid/team",
    ],
)
def test_a_key_is_for_one_address(command, monkeypatch, other):
    command("login", "anthropic", "--base-url", GATEWAY)
    for same in (None, "HTTPS://Gateway.example.invalid:443/team/"):
        endpoint = endpoint_for(SONNET, same)  # nothing is sent
        assert (endpoint.base_url, endpoint.key) == (GATEWAY, KEY)
    assert endpoint_for("chat/any", GATEWAY).key == ""
    with pytest.raises(UsageError, match="is not sent to"):
        endpoint_for(SONNET, other)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", other)
    with pytest.raises(UsageError, match="is not sent to"):
        endpoint_for(SONNET, None)


def test_a_logins_address_gets_no_other_key_and_no_local_model(command, monkeypatch):
    for provider in ("anthropic", "ollama"):
        command("login", provider, "--base-url", GATEWAY)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "from-the-environment")
    assert endpoint_for(SONNET, None).base_url == "https://api.anthropic.com"
    assert endpoint_for("ollama/any", None).base_url == "http://localhost:11434/v1"


def test_logins_stand_side_by_side_and_the_last_gives_the_default(command):
    command("login", "anthropic", input="first")
    command("login", "anthropic", "--base-url", GATEWAY)
    command("login", "deepseek")
    assert default_model().startswith("deepseek/") and endpoint_for(SONNET, None).key == "first"
    command("logout", "anthropic", "--base-url", "https://api.anthropic.com/")
    assert endpoint_for(SONNET, None).key == KEY
    newest = logins.stored()[0].file
    for damage in ("{", "[]", json.dumps({"provider": "openai", "url": GATEWAY, "made": 1})):
        newest.write_text(damage)
        assert default_model() == SONNET


@pytest.mark.parametrize(
    ("args", "input", "said"),
    [
        (["anthropic"], " \n", "No key was given"),
        (["anthropic"], f"{KEY}\nmore", "line break"),
        (["anthropic"], b"\xff\xfe", "no key has"),
        (["anthropic"], f"Bearer {KEY}", "Give the key alone"),
        (["anthropic"], "x" * 20_000, "too long"),
        (["anthropic", KEY], "", "at the prompt or on stdin"),
        ([KEY], "", "Name one of these providers"),
        (["vertex"], KEY, "gcloud auth"),
        (["azure"], KEY, "AZURE_OPENAI_ENDPOINT"),
        (["chat", "--base-url", "localhost"], KEY, "is not like"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_mistake_is_named_and_stores_nothing(command, args, input, said):
    code, output = command("login", *args, input=input)
    assert code == 2 and said in output and not logins.stored()
