"""Going on with another model while the usual one is overloaded or gone."""

from collections.abc import Iterator
from contextlib import contextmanager

from reins.core.errors import ModelError
from reins.run import Run


def fall_back(run: Run, error: ModelError) -> bool:
    """Move to the next fallback model, if the error is one that another model may not have."""
    remaining = run.options.fallback_model[len(run.unavailable) :]
    if not (error.unavailable and remaining):
        return False
    failed = run.model.name
    run.use_model(remaining[0])
    run.unavailable.append(failed)
    run.warn(f"{failed} is unavailable, so this task goes on with {run.model.name}. {error}")
    return True


@contextmanager
def usual_model_afterwards(run: Run) -> Iterator[None]:
    """Put this around a task, so that the next one tries the usual model first."""
    usual = run.model, run.info
    try:
        yield
    finally:
        if run.unavailable:
            run.model, run.info = usual
            run.unavailable.clear()
