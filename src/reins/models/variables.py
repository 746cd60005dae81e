"""Reading the environment variables that say where a model is and how to reach it."""

import math
import os

from reins.core.errors import UsageError


def text_of(*variables: str) -> str:
    """The value of the first of these variables that is not blank, or ""."""
    return next(filter(None, (os.environ.get(name, "").strip() for name in variables)), "")


def is_on(variable: str) -> bool:
    return text_of(variable).lower() in ("1", "true", "yes", "on")


def seconds_from(variable: str, default: float) -> float:
    """The number of seconds in an environment variable. Raises `UsageError` for another value."""
    text = text_of(variable)
    try:
        seconds = float(text or default)
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds <= 86_400:
        raise UsageError(f"{variable} must be a number of seconds up to 86400, not {text!r}.")
    return seconds
