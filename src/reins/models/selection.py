"""Which model a run talks to."""

from msgspec.structs import replace

from reins.core.errors import UsageError
from reins.core.events import Events, Requested, latest
from reins.core.options import Options
from reins.models import default_model, model_info
from reins.models.model import Model, ModelInfo
from reins.models.named import NamedModel, base_url_of
from reins.run import Run
from reins.settings import Settings


def first_model(
    asked: str | Model | None, options: Options, history: Events, asked_url: str | None = None
) -> Model:
    """The one asked for, else the session's own, else the settings', else by the keys set."""
    if asked is not None and not isinstance(asked, str):
        return asked
    last = latest(Requested, history)
    if not asked and last and ("/" in last.model or last.model == "local"):
        # With its address, or a conversation with a private server would go to the vendor.
        return NamedModel(last.model, asked_url or last.base_url or options.base_url)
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
