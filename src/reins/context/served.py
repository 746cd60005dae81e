"""Holding a run to the window and the abilities that the user's own server gives its model."""

from typing import TYPE_CHECKING

from reins.core.lazy import LazyModule
from reins.models.catalogue import known_models
from reins.models.named import NamedModel
from reins.models.providers import PROVIDERS
from reins.run import Run

if TYPE_CHECKING:
    from reins.models import own_server
else:
    own_server = LazyModule("reins.models.own_server")


async def follow_server(run: Run, midway: bool = False) -> None:
    """Ask the server how it runs the model, correct `run.info`, and tell the user what matters.

    It is asked anew each time, since it may have been restarted with a larger window. `midway`
    through a task, one that has never answered is left alone.
    """
    model = run.model
    if not isinstance(model, NamedModel) or model.name in known_models():
        return
    if model.name.partition("/")[0] not in PROVIDERS:
        return
    server = own_server.server_of(model)
    if server and (server.has_answered or not midway) and (served := await server.ask()):
        run.info, warnings = served.correct(model, run.options, run.settings)
        for warning in warnings:
            run.warn_once(warning)
