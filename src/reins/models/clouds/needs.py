"""What a cloud needs before its first request, and what to say when that is missing."""

import re
from importlib import import_module

from reins.core.errors import UsageError


def require_extra(extra: str, module: str, purpose: str) -> None:
    try:
        import_module(module)
    except ImportError:
        raise UsageError(
            f"{purpose} needs the `{extra}` extra: "
            f"`uv tool install --force '.[{extra}]'` in a clone of Reins."
        ) from None


def host_label(value: str, variable: str, example: str) -> str:
    """A region's or a resource's name. It goes in a host's, so it must not lead to another."""
    if not value:
        raise UsageError(f"Set {variable}, to a name such as {example}.")
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9-]*", value):
        raise UsageError(f"{variable} must be a name such as {example}, not {value!r}.")
    return value
