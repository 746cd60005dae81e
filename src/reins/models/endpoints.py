"""Where a hosted model's requests go, and which key may be sent there."""

from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from msgspec import Struct

from reins.core.errors import UsageError
from reins.core.lazy import LazyModule
from reins.models import clouds, logins
from reins.models.headers import HeaderSettings, custom_headers, holds_key
from reins.models.providers import PROVIDERS
from reins.models.variables import is_on, text_of
from reins.settings.variables import KEY_HELPER

if TYPE_CHECKING:
    from reins.models import key_helper
else:
    key_helper = LazyModule("reins.models.key_helper")


class Endpoint(Struct, frozen=True):
    """Where a model's requests go, and with which key. Its repr leaves the secrets out."""

    base_url: str
    key_variable: str  # the one that holds the key, or else the one that could
    key: str
    source: str  # where the key or the credentials come from, in words; "" if there are none
    headers: dict[str, str] = {}  # the user's own
    sign: clouds.Sign | None = None  # a cloud's library, where that stands in for a key
    helper: "key_helper.KeyHelper | None" = None  # or a command that prints the key

    def __repr__(self) -> str:
        return f"Endpoint({self.base_url!r}, key from {self.source or 'nowhere'})"


def endpoint_for(
    name: str, base_url: str | None, settings: HeaderSettings | None = None
) -> Endpoint:
    """Find a hosted model's address and key. Raises `UsageError` if either is unusable.

    The key is the environment's, else that of a login for this very address, else a cloud's own.
    """
    prefix = name.partition("/")[0]
    url = address_for(name, base_url or login_address(prefix))
    headers = custom_headers(prefix, settings or {})
    owner = prefix
    # `chat/` can point anywhere, and OpenAI's key is not for anyone else to see.
    if prefix == "chat" and urlsplit(url)[:2] == urlsplit(PROVIDERS["openai"].url)[:2]:
        owner = "openai"
    provider = PROVIDERS[owner]
    variables = provider.key_variables
    # A company's gateway signs in to the cloud itself, and may want a token of its own.
    is_gateway = bool(provider.switch) and is_on(f"CLAUDE_CODE_SKIP_{prefix.upper()}_AUTH")
    if is_gateway:
        variables = ("ANTHROPIC_AUTH_TOKEN",)
    if variable := next(filter(text_of, variables), ""):
        return Endpoint(url, variable, checked_key(text_of(variable), variable), variable, headers)
    variable = next((each for each in variables if each.endswith("_KEY")), "".join(variables[:1]))
    known = [login for login in logins.stored() if login.provider in (prefix, owner)]
    if login := next((login for login in known if login.url == url), None):
        source = f"`reins login {login.provider}`, kept in {login.place}"
        return Endpoint(url, variable, checked_key(logins.key_of(login), source), source, headers)
    if holds_key(headers):
        return Endpoint(url, variable, "", "your headers", headers)
    if (prefix == "anthropic" or is_gateway) and (command := text_of(KEY_HELPER)):
        helper = key_helper.KeyHelper(command)
        return Endpoint(url, variable, "", "apiKeyHelper", headers, helper, helper)
    if is_gateway or not provider.needs_key:
        return Endpoint(url, variable, "", "", headers)
    if provider.cloud:
        cloud = clouds.module(provider.cloud)
        return Endpoint(url, variable, "", cloud.CREDENTIALS, headers, cloud.signer(prefix))
    advice = f"run `reins login {owner}` or set {variable}"
    if prefix == "chat":
        advice += ", or give another server's --base-url"
    elif known:
        advice = (
            f"the stored one is for {shown(known[0].url)}, and is not sent to {shown(url)}. "
            f"Run `reins login {owner} --base-url {shown(url)}`, or set {variable}"
        )
    raise UsageError(f"{name} needs a key: {advice}.")


def has_key(prefix: str) -> bool:
    return bool(text_of(*PROVIDERS[prefix].key_variables))


def login_address(prefix: str) -> str | None:
    """The address given to `reins login`, unless something else says where this provider is."""
    provider = PROVIDERS.get(prefix)
    # Whoever names an Ollama model expects it to run on this machine.
    if provider is None or prefix == "ollama" or has_key(prefix) or text_of(provider.url_variable):
        return None
    urls = [login.url for login in logins.stored(prefix)]
    if not urls or provider.url in urls:
        return None
    if provider.cloud and clouds.module(provider.cloud).is_located(prefix):
        return None
    return urls[0]


def address_for(name: str, base_url: str | None) -> str:
    """A model's or a provider's base URL, in one spelling. Raises `UsageError` for a bad one."""
    provider = PROVIDERS[name.partition("/")[0]]
    url = (base_url or text_of(provider.url_variable) or provider.url).strip()
    if provider.cloud:
        url = clouds.module(provider.cloud).address(name, url)
    try:
        parts = urlsplit(url)
        if parts.username is not None:
            raise UsageError(
                "The base URL holds a user name. Give the key in its variable instead."
            )
        usable = parts.scheme in ("http", "https") and parts.port != 0 and " " not in parts.netloc
        if usable and parts.hostname and url.isprintable():
            usual_port = {"http": ":80", "https": ":443"}[parts.scheme]
            host = parts.netloc.lower().removesuffix(usual_port)
            return parts._replace(netloc=host, path=parts.path.rstrip("/")).geturl()
    except ValueError:
        pass
    raise UsageError(f"The base URL {url!r} is not like https://HOST/PATH or http://HOST:PORT.")


def shown(url: str) -> str:
    """A URL without its query, which may hold a key."""
    return url.partition("?")[0]


def checked_key(key: str, source: str) -> str:
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{source} holds a line break or another character that no key has.")
    return key
