"""Models on a cloud: Claude on Bedrock, Vertex and Foundry, and OpenAI's on Azure.

A cloud speaks the vendor's format, at an address and with credentials of its own. Each has a file,
loaded only when it is used. Signing, tokens and binary framing are left to its own library. This
file has what depends on a model's name alone, so that a logged request can be built again.
"""

import re
from collections.abc import Callable
from importlib import import_module
from typing import Protocol, cast

from reins.core.messages import Json

# From a request's URL, headers and body to the headers that prove who sent it. It may block.
Sign = Callable[[str, dict[str, str], bytes], dict[str, str]]


class Cloud(Protocol):
    """What the module of each cloud has. A `name` is a model's, and a `prefix` its provider."""

    CREDENTIALS: str  # what they are called in messages

    def is_located(self, prefix: str, /) -> bool:
        """Whether the environment says where the account is."""

    def address(self, name: str, given: str, /) -> str:
        """The base URL: the one given, if any, or else the account's."""

    def path(self, name: str, usual: str, /) -> str:
        """What follows the base URL, where the vendor has `usual`."""

    def model_id(self, prefix: str, vendors_id: str, /) -> str:
        """The cloud's id for one of Anthropic's."""

    def signer(self, prefix: str, /) -> Sign:
        """Raises `UsageError` if the library is missing. No credentials are looked for yet."""


def module(cloud: str) -> Cloud:
    return cast(Cloud, import_module(f"reins.models.clouds.{cloud}"))


def vendor_name(name: str) -> str:
    """The vendor's name for a model on a cloud. Any other name is returned as it is.

    `bedrock/us.anthropic.claude-sonnet-5-6-v1:0` is `anthropic/claude-sonnet-5-6`.
    """
    prefix, _, rest = name.partition("/")
    if prefix == "azure":
        return f"openai/{rest}"
    if prefix not in ("bedrock", "mantle", "vertex", "foundry"):
        return name
    if found := re.search(r"(claude-[^@/]+?)(-v\d+)?([:@][^/]*)?$", rest):
        return f"anthropic/{found[1]}"
    return name


def body_for(name: str, body: Json) -> Json:
    """The vendor's body as this model's provider takes it. Two have the model in the URL."""
    match name.partition("/")[0]:
        case "bedrock":
            version, left_out = "bedrock-2023-05-31", {"model", "stream"}
        case "vertex":
            version, left_out = "vertex-2023-10-16", {"model"}
        case _:
            return body
    return {"anthropic_version": version} | {k: v for k, v in body.items() if k not in left_out}
