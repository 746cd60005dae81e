"""From a name such as `anthropic/claude-sonnet-5-6` to something that answers requests."""

from pathlib import Path

from reins.core.errors import UsageError
from reins.core.messages import Request
from reins.core.model import Model
from reins.models.catalogue import model_info
from reins.models.providers import PROVIDERS, default_model
from reins.models.text_protocol import as_sent

__all__ = ["default_model", "model_info", "open_model", "request_body"]


def open_model(name: str, base_url: str | None = None) -> Model:
    """Starts nothing and imports only what this model needs. Raises `UsageError`."""
    provider, _, rest = name.partition("/")
    if provider == "local":
        from reins.models.embedded import EmbeddedModel

        return EmbeddedModel(name)
    if provider == "script" and rest:
        from reins.models.script import ScriptedModel

        return ScriptedModel(Path(rest))
    if provider in PROVIDERS and rest:
        from reins.models.hosted import HostedModel

        return HostedModel(name, base_url)
    raise UsageError(
        f"{name!r} is not a model's name. Write PROVIDER/NAME, such as anthropic/claude-sonnet-5-6."
        f" The providers are {', '.join(PROVIDERS)}, local and script."
    )


def request_body(name: str, request: Request) -> bytes:
    """The exact body that this model is sent. Needs no key and no network."""
    from reins.models.hosted import format_of
    from reins.models.wire import encode

    sent = as_sent(request)
    if name.partition("/")[0] in PROVIDERS:
        wire_format = format_of(name)
        converted = wire_format.convert_messages(
            sent.prompt.messages, name, sent.prompt.signed_from
        )
        return encode(wire_format.body(name, sent, converted))
    # Any other model is in this process, and is handed the same things with no wire between.
    prompt = sent.prompt
    settings = {"model": name, "sampling": sent.sampling, "tools": prompt.tools}
    return encode(settings | {"system": prompt.system, "messages": prompt.messages})
