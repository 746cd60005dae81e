"""A model behind HTTP: a provider's endpoint, a wire format and a transport, put together."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Protocol, cast
from urllib.parse import urlsplit

from reins.core.errors import ModelError
from reins.core.lazy import LazyModule
from reins.core.messages import Json, Message, Reply, Request, starts_reply
from reins.core.model import OnDelta
from reins.core.version import VERSION
from reins.models import clouds, wire
from reins.models.endpoints import endpoint_for
from reins.models.headers import HeaderSettings
from reins.models.prefix_cache import PrefixCache
from reins.models.providers import PROVIDERS, serves_claude
from reins.models.variables import seconds_from

if TYPE_CHECKING:
    from reins.models import advice
else:
    advice = LazyModule("reins.models.advice")

# The headers that a key goes in, by its variable. Any other is a bearer token.
_KEY_HEADERS = {
    "ANTHROPIC_API_KEY": ("authorization", "x-api-key"),  # older gateways look in the second
    "ANTHROPIC_FOUNDRY_API_KEY": ("x-api-key", "api-key"),
    "AZURE_OPENAI_API_KEY": ("api-key",),
}


class Format(Protocol):
    """What the module of each wire format has."""

    PATH: str
    Stream: type[wire.Stream]

    def convert_messages(
        self, messages: Sequence[Message], name: str, signed_from: int, /, start: int = 0
    ) -> list[Json]: ...

    def body(self, name: str, request: Request, converted: list[Json]) -> Json: ...


def format_of(name: str) -> Format:
    """Import the module of the wire format that this model's provider speaks."""
    provider = PROVIDERS[name.partition("/")[0]]
    return cast(Format, import_module(f"reins.models.{provider.format}"))


class HostedModel:
    """A model at a provider. Each `reply` is one attempt; `retry.py` makes more."""

    def __init__(
        self, name: str, base_url: str | None, headers: HeaderSettings | None = None
    ) -> None:
        from reins.models.transport import (
            Transport,  # loads `http.client`, which only this model needs
        )

        self.name = name
        self._format = format_of(name)
        self._convert = PrefixCache(self._format.convert_messages, starts_reply)
        self._prefix = name.partition("/")[0]
        self.endpoint = endpoint_for(name, base_url, headers)
        self._signed: set[str] = set()  # the tokens that a cloud's library has put in headers
        path = self._format.PATH
        if cloud := PROVIDERS[self._prefix].cloud:
            path = clouds.module(cloud).path(name, path)
        base = urlsplit(self.endpoint.base_url)  # a query, such as Azure's version, stays last
        url = base._replace(path=base.path + path).geturl()
        self._transport = Transport(
            url, seconds_from("REINS_IDLE_TIMEOUT", 300.0) or None, self._sign
        )

    async def reply(
        self, request: Request, on_delta: OnDelta, on_sent: Callable[[], None] | None = None
    ) -> Reply:
        converted = self._convert(request.prompt.messages, self.name, request.prompt.signed_from)
        body = wire.encode(
            clouds.body_for(self.name, self._format.body(self.name, request, converted))
        )
        stream = self._format.Stream(self.name)
        try:
            reply = await self._transport.post(
                self._headers(request), body, stream, on_delta, on_sent
            )
        except ModelError as error:
            stream.add_bill(error)
            if error.status == 401 and self.endpoint.helper:
                error.transient = self.endpoint.helper.refused()
            # Once a reply has begun, the request was taken, and each other form would be paid for.
            error.refused &= not (error.streamed or advice.is_about_the_account(error))
            error.args = (advice.explained(error, self.name, self.endpoint, tuple(self._signed)),)
            raise
        if self.endpoint.helper:
            self.endpoint.helper.accepted()
        return reply

    def _headers(self, request: Request) -> dict[str, str]:
        """By lower-case name, so that one of the user's own takes the place of ours."""
        headers = {
            "content-type": "application/json",
            "accept": "text/event-stream",
            "user-agent": f"reins/{VERSION}",
            "reins-purpose": request.purpose,
        }
        if self._prefix == "bedrock":
            headers["accept"] = "application/json"  # of the events inside its frames
        elif serves_claude(self._prefix):
            # Other vendors' Messages endpoints are not known to take a later version.
            headers["anthropic-version"] = "2023-06-01"
        if key := self.endpoint.key:
            for name in _KEY_HEADERS.get(self.endpoint.key_variable, ("authorization",)):
                headers[name] = f"Bearer {key}" if name == "authorization" else key
        return headers | self.endpoint.headers

    def _sign(self, url: str, headers: dict[str, str], body: bytes) -> dict[str, str]:
        if self.endpoint.sign is None:
            return {}
        added = self.endpoint.sign(url, headers, body)
        self._signed.update(value for name, value in added.items() if _holds_token(name, value))
        return added


def _holds_token(name: str, value: str) -> bool:
    return value.startswith("Bearer ") or name.lower().endswith("-token")
