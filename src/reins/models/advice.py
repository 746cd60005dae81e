"""A provider's error as the user should see it: without any secret, and with the likely fix."""

from collections.abc import Iterable

from reins.core.errors import ModelError
from reins.models.endpoints import Endpoint
from reins.models.providers import PROVIDERS

_MIN_SECRET = 8  # anything shorter would match ordinary words
_RECOGNISED = 16  # so many characters of a secret's start are taken for the secret
_WORKSPACE = "anthropic-workspace-id"
_BEDROCK_MODEL = ("model identifier is invalid", "on-demand throughput")
_NOT_FOUND = {
    "anthropic": "the model's name, and the base URL, which has no /v1",
    "bedrock": "the model's id and AWS_REGION",
    "mantle": "the model's id and AWS_REGION; Mantle has fewer models than bedrock/",
    "vertex": "the model's id, CLOUD_ML_REGION, and that the model is enabled in the project",
    "foundry": "the resource, and the name after foundry/, which is your deployment's",
    "azure": "the endpoint, and the name after azure/, which is your deployment's",
}


def explained(error: ModelError, name: str, endpoint: Endpoint, signed: Iterable[str] = ()) -> str:
    """The error's message, fit for the log. `signed` are the values that a cloud's library sent."""
    message = _without(endpoint.key, str(error), f"${endpoint.key_variable}")
    for value in (*endpoint.headers.values(), *signed):
        for secret in (value, value.rpartition(" ")[2]):  # also without a leading `Bearer`
            message = _without(secret, message, "[a header's value]")
    if fix := _fix(error, name.partition("/")[0], endpoint):
        return f"{message} ({fix})"
    return message


def is_about_the_account(error: ModelError) -> bool:
    """Whether a 400 is for the key's or the model's set-up, which no other prompt would cure."""
    return error.status == 400 and any(mark in str(error) for mark in (_WORKSPACE, *_BEDROCK_MODEL))


def _without(secret: str, message: str, mask: str) -> str:
    """Some servers quote what they were sent, and a long message is cut, even within a secret."""
    if len(secret) < _MIN_SECRET:
        return message
    start, rest = secret[:_RECOGNISED], secret[_RECOGNISED:]
    first, *others = message.split(start)
    return mask.join([first, *(text[_shared_length(rest, text) :] for text in others)])


def _shared_length(one: str, other: str) -> int:
    differing = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def _fix(error: ModelError, prefix: str, endpoint: Endpoint) -> str:
    if error.status == 400 and _WORKSPACE in str(error):
        return (
            f'name the key\'s workspace: put {_WORKSPACE} = "wrkspc_..." under [headers.{prefix}] '
            f"in the settings, or set ANTHROPIC_CUSTOM_HEADERS='{_WORKSPACE}: wrkspc_...'"
        )
    if is_about_the_account(error):
        return (
            "name an inference profile of your region, such as bedrock/us.anthropic.MODEL; "
            "`aws bedrock list-inference-profiles` lists them"
        )
    if error.status == 401:
        if endpoint.key and endpoint.source != endpoint.key_variable:
            return f"check the key from {endpoint.source}"
        return f"check {endpoint.source or endpoint.key_variable}"
    if error.status == 403 and PROVIDERS[prefix].cloud and endpoint.source:
        return f"check {endpoint.source}, and that the account may use this model in this region"
    if error.status == 404:
        usual = "the model's name, and the base URL, which usually ends in /v1"
        return f"check {_NOT_FOUND.get(prefix, usual)}"
    if error.no_tools:
        return "--text-tools works without the server's support"
    return ""
