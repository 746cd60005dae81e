"""Which model a run talks to."""

from functools import cached_property

from msgspec.structs import replace

from reins.core.errors import ModelError, UsageError
from reins.core.events import Events, Requested, latest
from reins.core.messages import Reply, Request
from reins.core.options import Options
from reins.models import default_model, model_info, open_model
from reins.models.model import Model, ModelInfo, OnDelta
from reins.run import Run
from reins.settings import Settings

NO_MODEL = """\
No model is set up. Choose one:
  a hosted model    set ANTHROPIC_API_KEY or OPENAI_API_KEY
  your own server   --model ollama/NAME, or --model chat/NAME --base-url URL
  the embedded one  --model local (no key; a 6.2 GB download the first time)"""


class NamedModel:
    """A model that is opened when first needed, so that `reins undo` needs no key."""

    def __init__(self, name: str, base_url: str | None, is_default: bool = False) -> None:
        self.name = name
        self.base_url = base_url
        self.is_default = is_default

    @cached_property
    def opened(self) -> Model:
        if self.is_default and self.name == "local":
            from reins.models.embedded import is_ready

            if not is_ready(self.name):  # it is never downloaded unasked
                raise UsageError(NO_MODEL)
        return open_model(self.name, self.base_url)

    async def reply(self, request: Request, on_delta: OnDelta) -> Reply:
        try:
            model = self.opened
        except UsageError as error:
            raise ModelError(str(error)) from None
        return await model.reply(request, on_delta)


def base_url_of(model: Model) -> str | None:
    return model.base_url if isinstance(model, NamedModel) else None


def first_model(asked: str | Model | None, options: Options, history: Events) -> Model:
    """The one asked for, else the session's own, else the settings', else by the keys set."""
    if asked is not None and not isinstance(asked, str):
        return asked
    last = latest(Requested, history)
    if not asked and last and ("/" in last.model or last.model == "local"):
        # With its address, or a conversation with a private server would go to the vendor.
        return NamedModel(last.model, options.base_url or last.base_url)
    name = asked or options.model
    return NamedModel(str(name or default_model()), options.base_url, is_default=not name)


def describe(model: Model, options: Options, settings: Settings) -> ModelInfo:
    info = model_info(model.name, settings.models)
    text_tools = info.text_tools if options.text_tools is None else options.text_tools
    return replace(info, window=options.context_window or info.window, text_tools=text_tools)


def require_usable(model: Model, options: Options, settings: Settings) -> None:
    """Raise `UsageError` now for what would otherwise fail in the middle of a task."""
    if isinstance(model, NamedModel):
        _ = model.opened
    if options.max_budget_usd is not None and describe(model, options, settings).price is None:
        raise UsageError(
            f"--max-budget-usd needs a price, and none is known for {model.name}. Add one under "
            "[models] in the settings, or limit the task with --max-turns."
        )


def another_model(run: Run, choice: str | Model) -> Model:
    """`--base-url` belongs to the provider that it was given for, and follows no other."""
    if not isinstance(choice, str):
        return choice
    same_provider = choice.partition("/")[0] == run.model.name.partition("/")[0]
    current = base_url_of(run.model)
    first = str(run.options.model or "").partition("/")[0] == choice.partition("/")[0]
    return NamedModel(choice, current if same_provider else run.options.base_url if first else None)


def use_model(run: Run, choice: str | Model) -> None:
    model = another_model(run, choice)
    require_usable(model, run.options, run.settings)
    run.model, run.info = model, describe(model, run.options, run.settings)
