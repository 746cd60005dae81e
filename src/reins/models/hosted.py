"""A model behind HTTP: a provider's endpoint, a wire format and a transport, put together."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Protocol, cast
from urllib.parse import urlsplit

from reins.core.errors import ModelError
from reins.core.messages import Json, Message, Reply, Request, starts_reply
from reins.core.model import OnDelta
from reins.core.version import VERSION
from reins.models import wire
from reins.models.prefix_cache import PrefixCache
from reins.models.providers import PROVIDERS, endpoint_for, seconds_from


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

    def __init__(self, name: str, base_url: str | None) -> None:
        from reins.models.transport import Transport  # loads urllib3, which only this model needs

        self.name = name
        self._format = format_of(name)
        self._convert = PrefixCache(self._format.convert_messages, starts_reply)
        self._endpoint = endpoint_for(name, base_url)
        base = urlsplit(self._endpoint.base_url)  # a query, such as Azure's version, stays last
        url = base._replace(path=base.path.rstrip("/") + self._format.PATH).geturl()
        self._transport = Transport(url, seconds_from("REINS_IDLE_TIMEOUT", 300.0) or None)

    async def reply(
        self, request: Request, on_delta: OnDelta, on_sent: Callable[[], None] | None = None
    ) -> Reply:
        converted = self._convert(request.prompt.messages, self.name, request.prompt.signed_from)
        body = wire.encode(self._format.body(self.name, request, converted))
        stream = self._format.Stream(self.name)
        try:
            return await self._transport.post(
                self._headers(request), body, stream, on_delta, on_sent
            )
        except ModelError as error:
            error.args = (self._message_with_advice(error),)
            stream.add_bill(error)
            raise

    def _headers(self, request: Request) -> dict[str, str]:
        headers = {
            "Content-Type": "application/json",
            "Accept": "text/event-stream",
            "User-Agent": f"reins/{VERSION}",
            "Reins-Purpose": request.purpose,
        }
        if key := self._endpoint.key:
            headers["Authorization"] = f"Bearer {key}"
        if self._endpoint.key_variable == "ANTHROPIC_API_KEY":
            headers["x-api-key"] = key  # gateways that predate the bearer form look here
        if self.name.startswith("anthropic/"):
            # Other vendors' Messages endpoints are not known to take a later version.
            headers["anthropic-version"] = "2023-06-01"
        return headers

    def _message_with_advice(self, error: ModelError) -> str:
        """The error's message, without the key, and with the likely fix."""
        message, endpoint = str(error), self._endpoint
        if len(endpoint.key) >= 8:  # some servers quote the key, and errors go into the log
            message = message.replace(endpoint.key, f"${endpoint.key_variable}")
        if error.status == 401:
            return f"{message} (check {endpoint.key_variable})"
        if error.status == 404:
            rule = "usually ends in /v1"
            if self.name.startswith("anthropic/"):
                rule = "has no /v1"
            return f"{message} (check the model's name, and the base URL, which {rule})"
        if error.no_tools:
            return f"{message} (--text-tools works without the server's support)"
        return message
