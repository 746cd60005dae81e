"""Names, keys, base URLs and the catalogue."""

import pytest

from reins.core.errors import UsageError
from reins.core.messages import Usage
from reins.models.catalogue import model_info
from reins.models.endpoints import endpoint_for
from reins.models.factory import open_model
from reins.models.names import default_model

pytestmark = pytest.mark.usefixtures("in_process")


def test_the_default_follows_the_key_that_is_set(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", " ")
    assert default_model() == "local"
    for provider in ("deepseek", "gemini", "openrouter", "openai", "anthropic"):
        monkeypatch.setenv(f"{provider.upper()}_API_KEY", "dummy")
        assert default_model().startswith(f"{provider}/")


@pytest.mark.parametrize(
    ("url", "key"),
    [
        (None, "openai"),
        ("https://API.openai.com/v1/", "openai"),
        ("http://api.openai.com/v1", "other"),
        ("https://api.openai.com.example.invalid/v1", "other"),
        ("http://127.0.0.1:8080/v1", "other"),
    ],
)
def test_chat_keeps_openais_key_for_openai(monkeypatch, url, key):
    monkeypatch.setenv("OPENAI_API_KEY", "openai\r\n")
    monkeypatch.setenv("REINS_API_KEY", "other")
    assert endpoint_for("chat/any", url).key == key  # nothing is sent


def test_the_flag_beats_the_variable(monkeypatch):
    monkeypatch.setenv("OLLAMA_BASE_URL", "http://127.0.0.1:1/v1")
    assert endpoint_for("ollama/any", None).base_url == "http://127.0.0.1:1/v1"
    assert endpoint_for("ollama/any", "http://127.0.0.1:2/").base_url == "http://127.0.0.1:2"


@pytest.mark.parametrize(
    ("name", "url", "said"),
    [
        ("anthropic/claude-sonnet-5-6", None, "set ANTHROPIC_API_KEY"),
        ("deepseek/any", None, "set DEEPSEEK_API_KEY"),
        ("chat/any", None, "OPENAI_API_KEY, or give another server's --base-url"),
        ("sonet", None, "PROVIDER/NAME"),
        ("openai/", None, "PROVIDER/NAME"),
        ("chat/any", "localhost:8080", "is not like"),
        ("chat/any", "http://localhost:port", "is not like"),
        ("chat/any", "http://local host/v1", "is not like"),
        ("chat/any", "http://[::1", "is not like"),
        ("chat/any", "http://me:secret@localhost", "holds a user name"),
    ],
)
def test_a_wrong_choice_is_a_usage_error(name, url, said):
    with pytest.raises(UsageError, match=said):
        open_model(name, url)


@pytest.mark.parametrize(
    ("variable", "value"),
    [("REINS_API_KEY", "a\nb"), ("REINS_API_KEY", "“a”"), ("REINS_IDLE_TIMEOUT", "soon")],
)
def test_a_wrong_variable_is_named(monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(UsageError, match=variable):
        open_model("chat/any", "http://127.0.0.1:1")


@pytest.mark.parametrize(
    ("name", "usage", "dollars"),
    [
        ("anthropic/claude-opus-5-5", Usage(100_000, 60_000, 30_000, 1_000), 0.222),
        ("anthropic/claude-haiku-4-5-20251001", Usage(1_000, output=1_000), 0.006),
        ("anthropic/claude-haiku-5-5", Usage(200_000), 0.1),
        ("openai/gpt-6.2-sol", Usage(100_000, 90_000, output=1_000), 0.039),
        ("local", Usage(1_000), 0),
        ("script/a.json", Usage(1_000), 0),
    ],
)
def test_prices(name, usage, dollars):
    assert model_info(name, {}).price.of(usage) == pytest.approx(dollars)


def test_a_price_is_never_guessed():
    for name in ("anthropic/claude-sonnet-9", "chat/any", "ollama/big:cloud", "my-own"):
        assert model_info(name, {}).price is None


def test_settings_change_only_what_they_name():
    name, table = "openai/gpt-6-luna", {"window": 40_000, "price": {"input": 1, "output": 2}}
    info = model_info(name, {name: table, "chat/other": {"vision": False}})
    assert (info.window, info.max_output, info.vision) == (40_000, 10_000, True)
    assert info.price.of(Usage(10**6, output=10**6)) == 3


@pytest.mark.parametrize(
    "table",
    [{"windw": 1}, {"window": 0}, {"window": "8k"}, {"price": {"input": 1}}, {"price": 3}, 7],
)
def test_a_wrong_setting_is_named(table):
    with pytest.raises(UsageError, match=r'\[models."chat/mine"\]'):
        model_info("local", {"chat/mine": table})
