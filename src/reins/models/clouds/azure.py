"""Microsoft's cloud: `foundry/` is Claude and `azure/` OpenAI's models, each by its deployment."""

import logging
from functools import cache
from typing import Any

from reins.core.errors import ModelError, UsageError
from reins.models.clouds import Sign
from reins.models.clouds.needs import host_label, require_extra
from reins.models.variables import text_of

CREDENTIALS = "your Microsoft Entra sign-in"
_SCOPE = "https://cognitiveservices.azure.com/.default"
_PLACES = {"foundry": "ANTHROPIC_FOUNDRY_RESOURCE", "azure": "AZURE_OPENAI_ENDPOINT"}
_KEYS = {"foundry": "ANTHROPIC_FOUNDRY_API_KEY", "azure": "AZURE_OPENAI_API_KEY"}


def is_located(prefix: str) -> bool:
    return bool(text_of(_PLACES[prefix]))


def address(name: str, given: str) -> str:
    prefix = name.partition("/")[0]
    variable = _PLACES[prefix]
    if prefix == "foundry":
        if given:
            return given
        resource = host_label(text_of(variable), variable, "my-resource")
        return f"https://{resource}.services.ai.azure.com/anthropic"
    url = (given or text_of(variable)).rstrip("/")
    if not url:
        raise UsageError(f"Set {variable}, to an address like https://NAME.openai.azure.com.")
    if url.count("/") == 2 and "?" not in url:  # the resource alone, as Azure's portal shows it
        return f"{url}/openai/v1"
    if url.endswith("/openai"):
        return f"{url}/v1"
    return url


def path(name: str, usual: str) -> str:
    return usual


def model_id(prefix: str, vendors_id: str) -> str:
    return vendors_id  # a deployment is named after its model, unless its owner chose otherwise


def signer(prefix: str) -> Sign:
    purpose = f"Without {_KEYS[prefix]} or `reins login {prefix}`, signing in to Azure"
    require_extra("azure", "azure.identity", purpose)
    from azure.identity import DefaultAzureCredential, get_bearer_token_provider

    # It would print each failure that it also raises.
    logging.getLogger("azure.identity").addHandler(logging.NullHandler())

    @cache
    def tokens() -> Any:  # it renews them
        return get_bearer_token_provider(DefaultAzureCredential(), _SCOPE)

    def sign(url: str, headers: dict[str, str], body: bytes) -> dict[str, str]:
        try:
            return {"authorization": f"Bearer {tokens()()}"}
        except Exception as error:  # each kind of credential fails in its own way
            raise ModelError(
                f"Azure's credentials cannot be had. Run `az login`, or set {_KEYS[prefix]}. "
                f"{error}"
            ) from None

    return sign
