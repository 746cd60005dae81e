"""A model that is known by its name, and its address if one was given."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from reins.core.errors import ModelError, UsageError
from reins.core.lazy import LazyModule
from reins.core.messages import Reply, Request
from reins.core.model import Model, OnDelta
from reins.models.endpoints import login_address, shown
from reins.models.factory import open_model
from reins.models.headers import HeaderSettings
from reins.models.hosted import HostedModel

if TYPE_CHECKING:
    from reins.models import embedded
else:
    embedded = LazyModule("reins.models.embedded")

NO_MODEL = """\
No model is set up. Choose one:
  a hosted model    reins login PROVIDER, or set ANTHROPIC_API_KEY or OPENAI_API_KEY
  your own server   --model ollama/NAME, or --model chat/NAME --base-url URL
  the embedded one  --model local (no key; a 6.2 GB download the first time)"""


class NamedModel:
    """A model that is opened when first needed, so that `reins undo` needs no key."""

    def __init__(
        self,
        name: str,
        base_url: str | None,
        headers: HeaderSettings | None = None,
        is_default: bool = False,
    ) -> None:
        self.name = name
        # A login's address is recorded as a flag's is, so that a resumed session stays there.
        self.base_url = base_url or login_address(name.partition("/")[0])
        self.headers = headers
        self.is_default = is_default

    @cached_property
    def opened(self) -> Model:
        """The real model behind the name. Raises `UsageError` if it cannot be used."""
        # The embedded model is never downloaded unasked.
        if self.is_default and self.name == "local" and not embedded.is_ready(self.name):
            raise UsageError(NO_MODEL)
        return open_model(self.name, self.base_url, self.headers)

    async def reply(self, request: Request, on_delta: OnDelta) -> Reply:
        return await send(self, request, on_delta)


async def send(
    model: Model, request: Request, on_delta: OnDelta, on_sent: Callable[[], None] | None = None
) -> Reply:
    """Make one attempt. `on_sent` is called once the request is in the model's hands."""
    if isinstance(model, NamedModel):
        try:
            model = model.opened
        except UsageError as error:
            raise ModelError(str(error)) from None
    if isinstance(model, HostedModel):
        return await model.reply(request, on_delta, on_sent)
    if on_sent:
        on_sent()
    return await model.reply(request, on_delta)


def describe_model(model: Model) -> str:
    """The model's name, and its address if that is not its provider's usual one."""
    url = base_url_of(model)
    return f"{model.name} at {shown(url)}" if url else model.name


def base_url_of(model: Model) -> str | None:
    if isinstance(model, NamedModel):
        return model.base_url
    return None
