"""Which model a run talks to."""

from msgspec.structs import replace

from reins.core.errors import UsageError
from reins.core.events import Events, Requested, latest
from reins.core.model import Model, ModelInfo
from reins.core.options import Options
from reins.models.catalogue import model_info
from reins.models.named import NamedModel, base_url_of
from reins.models.names import default_model, full_name
from reins.settings import Settings


def initial_model(
    asked: str | Model | None,
    options: Options,
    settings: Settings,
    history: Events,
    asked_url: str | None = None,
) -> Model:
    """Choose the model that a run starts with.

    It is the one asked for, else the one that the session last used, else the project's, the last
    /model or the user's setting, else what the environment or a login sets up. So Claude Code's
    variables come last.
    """
    if asked is not None and not isinstance(asked, str):
        return asked
    last = latest(Requested, history)
    if not asked and last and ("/" in last.model or last.model == "local"):
        # With its address, or a conversation with a private server would go to the vendor.
        return NamedModel(
            last.model, asked_url or last.base_url or options.base_url, settings.headers
        )
    if not asked and (pick := settings.pick):
        url = options.base_url  # unless it is meant for another provider
        if options.model and not _same_provider(full_name(str(options.model)), pick.model):
            url = asked_url
        return NamedModel(pick.model, url or pick.base_url, settings.headers)
    if name := asked or options.model:
        return NamedModel(full_name(str(name)), options.base_url, settings.headers)
    return NamedModel(default_model(), options.base_url, settings.headers, is_default=True)


def model_info_for(model: Model, options: Options, settings: Settings) -> ModelInfo:
    """The model's window, price and abilities: the catalogue's, then the user's overrides."""
    info = model_info(model.name, settings.models)
    if options.text_tools is not None:
        info = replace(info, text_tools=options.text_tools)
    return replace(info, window=options.context_window or info.window)


def require_usable(model: Model, options: Options, settings: Settings) -> None:
    """Raise `UsageError` now for what would otherwise fail in the middle of a task."""
    if isinstance(model, NamedModel):
        _ = model.opened
    if (
        options.max_budget_usd is not None
        and model_info_for(model, options, settings).price is None
    ):
        raise UsageError(
            f"--max-budget-usd needs a price, and none is known for {model.name}. Add one under "
            "[models] in the settings, or limit the task with --max-turns."
        )


def another_model(
    current: Model, choice: str | Model, options: Options, settings: Settings
) -> Model:
    """The chosen model, with the base URL of the current or the first one if it has their provider.

    `--base-url` belongs to the provider that it was given for, and follows no other.
    """
    if not isinstance(choice, str):
        return choice
    name, base_url = full_name(choice, beside=current.name), None
    if _same_provider(name, current.name):
        base_url = base_url_of(current)
    elif _same_provider(name, full_name(str(options.model or ""))):
        base_url = options.base_url
    return NamedModel(name, base_url, settings.headers)


def _same_provider(one: str, other: str) -> bool:
    return one.partition("/")[0] == other.partition("/")[0]
