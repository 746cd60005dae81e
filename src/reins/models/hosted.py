"""A model behind HTTP: a provider's endpoint, a wire format and a transport, put together."""

from importlib import import_module
from typing import Protocol, cast
from urllib.parse import urlsplit

from reins.core.errors import ModelError
from reins.core.messages import Json, Reply, Request
from reins.core.version import VERSION
from reins.models import wire
from reins.models.model import OnDelta
from reins.models.providers import PROVIDERS, endpoint_for
from reins.models.retry import seconds_from


class Format(Protocol):
    """What the module of each wire format has."""

    PATH: str
    Stream: type[wire.Stream]

    def body(self, name: str, request: Request) -> Json: ...


def format_of(name: str) -> Format:
    return cast(Format, import_module(f"reins.models.{PROVIDERS[name.partition('/')[0]].format}"))


class HostedModel:
    def __init__(self, name: str, base_url: str | None) -> None:
        from reins.models.transport import Transport

        self.name = name
        self._format = format_of(name)
        self._endpoint = endpoint_for(name, base_url)
        base = urlsplit(self._endpoint.base_url)  # a query, such as Azure's version, stays last
        url = base._replace(path=base.path.rstrip("/") + self._format.PATH).geturl()
        self._transport = Transport(url, seconds_from("REINS_IDLE_TIMEOUT", 300.0) or None)

    async def reply(self, request: Request, on_delta: OnDelta) -> Reply:
        body = wire.encode(self._format.body(self.name, request))
        stream = self._format.Stream(self.name)
        try:
            return await self._transport.post(self._headers(request), body, stream, on_delta)
        except ModelError as error:
            error.args = (self._advise(str(error)),)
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

    def _advise(self, message: str) -> str:
        endpoint = self._endpoint
        if len(endpoint.key) >= 8:  # some servers quote the key, and errors go into the log
            message = message.replace(endpoint.key, f"${endpoint.key_variable}")
        if message.startswith("HTTP 401"):
            return f"{message} (check {endpoint.key_variable})"
        if message.startswith("HTTP 404"):
            rule = "has no /v1" if self.name.startswith("anthropic/") else "usually ends in /v1"
            return f"{message} (check the model's name, and the base URL, which {rule})"
        if "does not support tools" in message or "--enable-auto-tool-choice" in message:
            return f"{message} (--text-tools works without the server's support)"
        return message
