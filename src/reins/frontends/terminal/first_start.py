"""The first start, with no model set up: offer a login, a running Ollama, or the embedded model."""

import asyncio

import msgspec
import urllib3

from reins.core.errors import UsageError
from reins.frontends.commands import login
from reins.frontends.terminal import questions
from reins.frontends.terminal.paint import BAD, DIM
from reins.frontends.terminal.screen import Menu, Screen
from reins.models.endpoints import address_for
from reins.models.names import default_of
from reins.models.providers import PROVIDERS

_PROBE_SECONDS = 1.0
_MAX_LIST_BYTES = 1_000_000
_VENDORS = [prefix for prefix, row in PROVIDERS.items() if row.default_model and not row.cloud]


class _Model(msgspec.Struct):
    name: str


class _Installed(msgspec.Struct):
    models: list[_Model]


async def choose_model(screen: Screen, base_url: str | None) -> str | None:
    """Ask until the user has a model, and return its name, or None if they back out."""
    installed = await asyncio.to_thread(_ollama_models)
    options = {"k": "log in with an API key"}
    if installed:
        options["o"] = "use Ollama, which is running"
    options["e"] = "use the embedded model: no key, but a large download"
    options["n"] = "not now"
    screen.page.say("No model is set up, and no key such as ANTHROPIC_API_KEY is set.")
    if installed == []:
        screen.page.say("Ollama is running, but has no model. `ollama pull NAME` gets one.", DIM)
    menu = Menu("Which model?", list(options.values()), "".join(options))
    while (index := await screen.choose(menu)) is not None:
        model = None
        try:
            match menu.keys[index]:
                case "k":
                    model = await _log_in(screen, base_url)
                case "o":
                    model = await _pick_from_ollama(screen, installed or [])
                case "e":
                    if await questions.ensure_model(screen, "local"):
                        model = "local"
                case _:
                    break
        except UsageError as error:
            screen.page.say(str(error), BAD)
        if model:
            return model
    return None


async def _log_in(screen: Screen, base_url: str | None) -> str | None:
    if (index := await screen.choose(Menu("Whose key?", _VENDORS))) is None:
        return None
    prefix = _VENDORS[index]
    url = address_for(prefix, base_url)
    try:
        async with questions.blocking(screen):
            key = login.ask_for_key(prefix, url)
            told = login.store(prefix, url, key)  # a keyring may ask for its password
    except KeyboardInterrupt:
        return None
    screen.page.say(told, DIM)
    return default_of(prefix)


async def _pick_from_ollama(screen: Screen, installed: list[str]) -> str | None:
    if (index := await screen.choose(Menu("Which of its models?", installed))) is None:
        return None
    return f"ollama/{installed[index]}"


def _ollama_models() -> list[str] | None:
    """The models that Ollama has, or None if it does not answer."""
    try:
        url = address_for("ollama", None).removesuffix("/v1") + "/api/tags"
        with urllib3.PoolManager(timeout=_PROBE_SECONDS, retries=False) as pool:
            body = pool.request("GET", url, preload_content=False).read(_MAX_LIST_BYTES)
        installed = msgspec.json.decode(body, type=_Installed)
    except (UsageError, urllib3.exceptions.HTTPError, msgspec.DecodeError, ValueError):
        return None
    return [model.name for model in installed.models if "embed" not in model.name]
