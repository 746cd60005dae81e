"""From a name such as `anthropic/claude-sonnet-5-6` to something that answers requests."""

from pathlib import Path
from typing import TYPE_CHECKING

from reins.core.errors import UsageError
from reins.core.lazy import LazyModule
from reins.core.messages import Request
from reins.core.model import Model
from reins.models import clouds
from reins.models.headers import HeaderSettings
from reins.models.hosted import HostedModel, format_of
from reins.models.providers import PROVIDERS
from reins.models.text_protocol import as_sent
from reins.models.wire import encode

if TYPE_CHECKING:
    from reins.models import embedded, script
else:
    embedded = LazyModule("reins.models.embedded")
    script = LazyModule("reins.models.script")


def open_model(
    name: str, base_url: str | None = None, headers: HeaderSettings | None = None
) -> Model:
    """Make the model with this name, or raise `UsageError`. Nothing is sent or started yet."""
    provider, _, rest = name.partition("/")
    if provider == "local":
        return embedded.EmbeddedModel(name)
    if provider == "script" and rest:
        return script.ScriptedModel(Path(rest))
    if provider in PROVIDERS and rest:
        return HostedModel(name, base_url, headers)
    raise UsageError(
        f"{name!r} is not a model's name. Write sonnet, opus, haiku, or PROVIDER/NAME, such as "
        f"ollama/qwen3. The providers are {', '.join(PROVIDERS)}, local and script."
    )


def request_body(name: str, request: Request) -> bytes:
    """The exact body that this model is sent. Needs no key and no network."""
    sent = as_sent(request)
    prompt = sent.prompt
    if name.partition("/")[0] in PROVIDERS:
        wire_format = format_of(name)
        converted = wire_format.convert_messages(prompt.messages, name, prompt.signed_from)
        return encode(clouds.body_for(name, wire_format.body(name, sent, converted)))
    # Any other model is in this process, and is handed the same things with no wire between.
    settings = {"model": name, "sampling": sent.sampling, "tools": prompt.tools}
    return encode(settings | {"system": prompt.system, "messages": prompt.messages})
