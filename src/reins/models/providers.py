"""Where each provider is, which format it speaks, and which key may be sent to it."""

import math
import os
from typing import Literal
from urllib.parse import urlsplit

from msgspec import Struct

from reins.core.errors import UsageError


class Provider(Struct, frozen=True):
    """One row of `PROVIDERS`, whose key is the part of a model's name before the slash."""

    format: Literal["anthropic", "responses", "chat"]  # the name of a module beside this one
    url: str
    url_variable: str  # the environment variable that overrides `url`
    key_variables: tuple[str, ...]  # the first that is set holds the key
    default_model: str = ""  # used when no model is named and this provider's key is set
    needs_key: bool = True


_OPENAI = "https://api.openai.com/v1"
PROVIDERS = {
    "anthropic": Provider(
        "anthropic",
        "https://api.anthropic.com",
        "ANTHROPIC_BASE_URL",
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        "claude-sonnet-5-6",
    ),
    "openai": Provider("responses", _OPENAI, "OPENAI_BASE_URL", ("OPENAI_API_KEY",), "gpt-6.2-sol"),
    "chat": Provider("chat", _OPENAI, "OPENAI_BASE_URL", ("REINS_API_KEY",), needs_key=False),
    "ollama": Provider(
        "chat", "http://localhost:11434/v1", "OLLAMA_BASE_URL", ("OLLAMA_API_KEY",), needs_key=False
    ),
    "openrouter": Provider(
        "chat",
        "https://openrouter.ai/api/v1",
        "OPENROUTER_BASE_URL",
        ("OPENROUTER_API_KEY",),
        "anthropic/claude-sonnet-5.5",
    ),
    "gemini": Provider(
        "chat",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "GEMINI_BASE_URL",
        ("GEMINI_API_KEY",),
        "gemini-3.5-flash",
    ),
    "deepseek": Provider(
        "chat",
        "https://api.deepseek.com",
        "DEEPSEEK_BASE_URL",
        ("DEEPSEEK_API_KEY",),
        "deepseek-flash",
    ),
}


class Endpoint(Struct, frozen=True):
    """Where a model's requests go, and with which key. Its repr leaves the key out."""

    base_url: str
    key_variable: str  # the one that holds the key, or else the one that could
    key: str

    def __repr__(self) -> str:
        return f"Endpoint({self.base_url!r}, key from {self.key_variable})"


def default_model() -> str:
    """The model of the provider whose key is set, or else `local`."""
    for prefix, provider in PROVIDERS.items():
        if provider.default_model and any(map(_read_env, provider.key_variables)):
            return f"{prefix}/{provider.default_model}"
    return "local"


def endpoint_for(name: str, base_url: str | None) -> Endpoint:
    """Find a hosted model's address and key. Raises `UsageError` if either is unusable."""
    prefix = name.partition("/")[0]
    provider = PROVIDERS[prefix]
    url = (base_url or _read_env(provider.url_variable) or provider.url).strip().rstrip("/")
    origin = _origin(url)
    # `chat/` can point anywhere, and OpenAI's key is not for anyone else to see.
    if prefix == "chat" and origin == _origin(_OPENAI):
        provider = PROVIDERS["openai"]
    variable = next(filter(_read_env, provider.key_variables), provider.key_variables[0])
    key = _read_env(variable)
    if provider.needs_key and not key:
        advice = f"set {variable}"
        if prefix == "chat":
            advice += ", or give another server's --base-url"
        raise UsageError(f"{name} needs a key: {advice}.")
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{variable} holds a line break or another character that no key has.")
    return Endpoint(url, variable, key)


def _read_env(name: str) -> str:
    return os.environ.get(name, "").strip()


def _origin(url: str) -> tuple[str, str]:
    """The scheme and host of a base URL. Raises `UsageError` for a malformed one."""
    try:
        parts = urlsplit(url)
        if parts.username is not None:
            raise UsageError(
                "The base URL holds a user name. Give the key in its variable instead."
            )
        usable = parts.scheme in ("http", "https") and parts.port != 0 and " " not in parts.netloc
        if usable and parts.hostname:
            return parts.scheme, parts.hostname
    except ValueError:
        pass
    raise UsageError(f"The base URL {url!r} is not like https://HOST/PATH or http://HOST:PORT.")


def seconds_from(variable: str, default: float) -> float:
    """The number of seconds in an environment variable. Raises `UsageError` for another value."""
    text = os.environ.get(variable, "").strip()
    try:
        seconds = float(text or default)
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds <= 86_400:
        raise UsageError(f"{variable} must be a number of seconds up to 86400, not {text!r}.")
    return seconds
